// Which part of a GEMM a workgroup and a wave compute, and where its operands lie.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/device/tile_order.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/groups.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

struct GemmWork {
  int batch;
  int output_batch;  // Counts the parts of k too.
  int first_step;
  int steps;  // At least one: with k = 0 the step multiplies zeros.
  int k_end;
  int m_end;
  const int32_t* a_indices;  // See SourceRow().
  int wave;
  int lane;
  TileIndex origin;   // The tile's first element in C.
  TileIndex in_tile;  // The wave's first element, within the tile.

  LOCKSTEP_DEVICE bool IsSpare() const { return steps == 0; }
};

// Batches and parts of k are stacked as further rows of tiles, `rows` for each. Sets the batch and
// the steps, and gives the tile within its product.
template <int kXcds>
LOCKSTEP_DEVICE TileIndex FindLayer(const GemmParams& params, unsigned rows, int columns,
                                    int step_k, GemmWork& work) {
  const int layers = params.batch * params.parts;
  const TileIndex tile = TileOfWorkgroup<kXcds>(WorkgroupId(), layers * rows, columns);
  int row = Uniform(tile.row);
  if (layers > 1) {
    work.output_batch = Uniform(row / rows);
    row -= work.output_batch * rows;
    work.batch = Uniform(static_cast<unsigned>(work.output_batch) / params.parts);
    const int part = work.output_batch - work.batch * params.parts;
    work.first_step = part * params.part_steps + Min(part, params.longer_parts);
    work.steps = Uniform(work.steps + (part < params.longer_parts ? 1 : 0));
    work.k_end = Min(params.k, (work.first_step + work.steps) * step_k);
  }
  return {row, Uniform(tile.column)};
}

// A workgroup's tile is `extent`, and so many of them cover a product. Those of a group have
// kGroupRows rows.
template <int kWaveSize, int kXcds, int kGroupRows>
LOCKSTEP_DEVICE GemmWork FindTile(const GemmParams& params, TileIndex extent, TileIndex count,
                                  int step_k) {
  GemmWork work = {.steps = params.part_steps, .k_end = params.k, .m_end = params.m};
  if (params.is_grouped) [[unlikely]] {
    const GroupParams& groups = FreshKernelArgument<GemmParams>().groups;
    const GroupTile tile = FindGroupTile<kWaveSize, kXcds, kGroupRows>(groups, count.column);
    if (tile.IsSpare()) work.steps = 0;
    work.batch = tile.group;
    work.m_end = tile.end_row;
    work.a_indices = groups.a_indices;
    work.origin = {tile.first_row, tile.column * extent.column};
  } else [[likely]] {
    __builtin_assume(params.part_steps > 0);
    const TileIndex tile = FindLayer<kXcds>(params, count.row, count.column, step_k, work);
    work.origin = {tile.row * extent.row, tile.column * extent.column};
  }
  work.wave = Uniform(ThreadId() / kWaveSize);
  work.lane = ThreadId() % kWaveSize;
  return work;
}

template <GemmConfig kConfig, int kWaveSize, int kXcds>
LOCKSTEP_DEVICE GemmWork FindGemmWork(const GemmParams& params) {
  constexpr GemmTiling kTile = kConfig.tile;
  // The arguments span several cache lines, whose misses should overlap.
  Precompute(params.a_scales.data);
  Precompute(params.b_scales.last_word);
  Precompute(params.c.row_scale.data);
  Precompute(params.c.bias.data);
  GemmWork work = FindTile<kWaveSize, kXcds, kTile.m>(
      params, {kTile.m, kTile.n}, {CeilDiv(params.m, kTile.m), CeilDiv(params.n, kTile.n)},
      kConfig.StepK());
  if (!kConfig.GathersRows()) work.a_indices = nullptr;
  constexpr int kWaves = kTile.Waves();
  __builtin_assume(work.wave >= 0 && work.wave < kWaves);
  work.in_tile = {work.wave / kTile.waves_n * kConfig.A().wave_extent,
                  work.wave % kTile.waves_n * kConfig.B().wave_extent};
  return work;
}

// What remains of an operand from a workgroup's current step on. It may be stored in tiles.
template <GemmOperand kOperand>
struct OperandCursor {
  GlobalView view;
  StorageOrder order;
  // If not null, the tile's rows, of which there are `count`. The view is then one row that holds
  // the whole matrix, whose rows lie `row_stride` apart.
  struct Gathered {
    const int32_t* indices = nullptr;
    int count = 0;
    int row_stride = 0;
  } gathered;

  // `extent` is m or n, and `first` the tile's place in it.
  static LOCKSTEP_DEVICE OperandCursor Of(const GemmInput& input, const GemmWork& work, int extent,
                                          int first) {
    const Coord end = kOperand.At(extent, work.k_end);
    const char* const data = input.data + work.batch * input.batch_stride;
    OperandCursor cursor = {GlobalView::Of(data, input.stride, end.row, end.byte), input.order};
    cursor.Move(kOperand.At(first, work.first_step * kOperand.StepK()));
    return cursor;
  }

  // By whole tiles.
  LOCKSTEP_DEVICE void Move(Coord by) {
    view.origin += by.row * view.stride + (int64_t{by.byte} << order.row_bits);
    view.rows -= by.row;
    view.row_bytes -= by.byte;
  }

  // Moves to the next step of k, at this point of the schedule.
  LOCKSTEP_DEVICE void Step() {
    Move(kOperand.Step());
    view.origin = Pinned(view.origin);
    if constexpr (kOperand.k_is_row) {
      view.rows = Pinned(view.rows);
    } else {
      view.row_bytes = Pinned(view.row_bytes);
    }
  }
};

// The offsets of a thread's buffer loads from a cursor's origin, as GlobalView::BufferOffset()
// gives them for a row-major matrix. kPlan gives Pieces() and Source().
template <auto kPlan, GemmOperand kOperand>
class PieceOffsets {
 public:
  LOCKSTEP_DEVICE explicit PieceOffsets(const OperandCursor<kOperand>& cursor) {
    // A thread's pieces mostly differ in whole bands of tiles, so they share the rest of the sum.
    constexpr int kTallestTile = kOperand.k_is_row ? kOperand.StepK() : 32;
    const auto stride = static_cast<int>(cursor.view.stride);
    if (const auto [indices, count, row_stride] = cursor.gathered; indices != nullptr)
        [[unlikely]] {
      Unroll<kPlan.Pieces()>([&](int piece) {
        const Coord at = kPlan.Source(ThreadId(), piece);
        offsets_[piece] = ReadIndex(indices, Min(at.row, count - 1)) * row_stride + at.byte;
      });
      Unroll<kPlan.Pieces()>([&](int piece) { PrecomputePerLane(offsets_[piece]); });
      return;
    }
    Unroll<kPlan.Pieces()>([&](int piece) {
      const Coord at = kPlan.Source(ThreadId(), piece);
      const int offset = (at.row & -kTallestTile) * stride +
                         cursor.order.Offset({at.row & (kTallestTile - 1), at.byte}, stride);
      offsets_[piece] = Opaque(kOperand.k_is_row ? offset | Mask(piece, cursor.view) : offset);
    });
  }

  LOCKSTEP_DEVICE int Of(int piece, const GlobalView& view) const {
    return kOperand.k_is_row ? offsets_[piece] : offsets_[piece] | Mask(piece, view);
  }

  // The same in two parts. A piece that has left the view never returns, so it is masked in place.
  LOCKSTEP_DEVICE void CutOff(int piece, const GlobalView& view) {
    offsets_[piece] = Of(piece, view);
  }
  LOCKSTEP_DEVICE int Of(int piece) const { return offsets_[piece]; }

 private:
  static LOCKSTEP_DEVICE int Mask(int piece, const GlobalView& view) {
    const int byte = kPlan.Source(ThreadId(), kOperand.k_is_row ? piece : 0).byte;
    return (view.row_bytes - 1 - byte) & GlobalView::kOutOfRange;
  }
  static_assert(kOperand.k_is_row ||
                kPlan.Source(0, kPlan.Pieces() - 1).byte == kPlan.Source(0, 0).byte);

  int offsets_[kPlan.Pieces()];
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto CursorA(const GemmParams& params, const GemmWork& work) {
  using Cursor = OperandCursor<kConfig.A()>;
  if (work.a_indices == nullptr) [[likely]] {
    return Cursor::Of(params.a, work, work.m_end, work.origin.row);
  }
  Cursor cursor = Cursor::Of(params.a, work, 1, 0);
  cursor.gathered = {work.a_indices + work.origin.row, work.m_end - work.origin.row,
                     static_cast<int>(params.a.stride)};
  cursor.view.stride *= FreshKernelArgument<GemmParams>().groups.a_rows;
  return cursor;
}

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto CursorB(const GemmParams& params, const GemmWork& work) {
  return OperandCursor<kConfig.B()>::Of(params.b, work, params.n, work.origin.column);
}

// The slot of a ring in LDS that holds the current step.
template <int kSlots, int kSlotBytes>
struct RingPosition {
  int offset = 0;
  int to_next = 0;

  // Finds the distance to the next slot, at this point of the schedule.
  LOCKSTEP_DEVICE void LookAhead() {
    constexpr int kLast = (kSlots - 1) * kSlotBytes;
    to_next = Pinned(offset == kLast ? -kLast : kSlotBytes);
  }
  LOCKSTEP_DEVICE void Advance() { offset = Pinned(offset + to_next); }
};

}  // namespace lockstep
