// Feeds the operands of a GEMM to LDS on gfx1250. Tensor DMA may have too few bytes in flight to
// bring both (docs/internals/errata.md), so it brings A, and the lanes copy B.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/gemm_config.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

// An operand from the workgroup's first step on. If it is preshuffled it keeps its order in LDS, so
// a row of tiles is one long row of the view.
template <OperandPlan kPlan>
struct OperandSource {
  int row_bits;
  GlobalView view;

  LOCKSTEP_DEVICE explicit OperandSource(const OperandCursor<kPlan.operand>& cursor)
      : row_bits(kPlan.takes_tiles ? cursor.order.row_bits : 0),
        view(GlobalView::Of(cursor.view.origin, cursor.view.stride << row_bits,
                            cursor.view.rows >> row_bits, cursor.view.row_bytes << row_bits)) {}

  LOCKSTEP_DEVICE GlobalView From(int row, int step) const {
    const Coord k = kPlan.operand.Step();
    return view.From({(row >> row_bits) + step * k.row, step * (k.byte << row_bits)});
  }

  // Has tensor DMA copy so many rows of a slot.
  template <int kRows>
  LOCKSTEP_DEVICE void Copy(const GlobalView& from, LdsAddress to) const {
    static_assert(TensorRequests(kRows, kPlan.SlotRowBytes()) <= kMostRequestsPerCopy);
    SpaceCopyFromWmma();
    TensorCopy::Of(kRows >> row_bits, kPlan.SlotRowBytes() << row_bits, kPlan.Layout().row_bytes,
                   kPlan.Layout().pad_bytes)
        .Issue(from, to);
  }
};

// Fills a slot a step by tensor DMA, with zeros past the end of k. Each wave copies a quarter. If
// halves are small enough, pairs of waves take turns instead, which keeps more steps in flight.
template <OperandPlan kPlan>
class TensorLoader {
  static constexpr int kTurns =
      TensorRequests(kPlan.SlotRows() / 2, kPlan.SlotRowBytes()) <= kMostRequestsPerCopy ? 2 : 1;
  static constexpr int kRows = kPlan.SlotRows() * kTurns / 4;

 public:
  LOCKSTEP_DEVICE TensorLoader(const OperandCursor<kPlan.operand>& cursor, int wave,
                               LdsAddress ring)
      : source_(cursor),
        turn_(wave % kTurns),
        destination_(ring + wave / kTurns * kPlan.BytesOf(kRows)) {
    GlobalView& view = source_.view;
    view = source_.From(wave / kTurns * kRows, 0);
    const GlobalView second_half = source_.From(kPlan.SlotRows(), 0);
    to_other_half_ = second_half.origin - view.origin;
    rows_of_both_ = view.rows + second_half.rows;
  }

  // The workgroup's `index`th fill. Each after the first follows an Advance().
  LOCKSTEP_DEVICE void Fill(int index, int slot_offset) const {
    if ((index & (kTurns - 1)) != turn_) return;
    source_.template Copy<kRows>(source_.view, destination_ + slot_offset);
  }
  LOCKSTEP_DEVICE void Advance(bool is_first = false) {
    GlobalView& view = source_.view;
    if (kPlan.steps == 1 || !is_first) view = source_.From(0, 1);
    if (kPlan.steps == 2) {
      view.origin += to_other_half_;
      to_other_half_ = Pinned(-to_other_half_);
      view.rows = rows_of_both_ - view.rows;
    }
    view.origin = Pinned(view.origin);
    Precompute(Max(view.rows, 0));
    Precompute(Max(view.row_bytes, 0));
  }

  // Waits for this wave's share of all but the latest kPending fills.
  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    TensorCopy::Wait<kPending / kTurns>();
  }

 private:
  OperandSource<kPlan> source_;
  int64_t to_other_half_;
  int rows_of_both_;
  int turn_;
  LdsAddress destination_;
};

// Fills a slot a step by per-lane copies, each of which is one instruction. They have no range
// check, so a lane past the operand's edge repeats what lies at it, and steps past the last whole
// one repeat that. A step that is not whole is therefore copied again, by Refill().
template <OperandPlan kPlan>
class LaneLoader {
  static constexpr CopyPlan kCopy = {kPlan.Layout(), 4 * kWaveSize};
  static_assert(kPlan.steps == 1 && kCopy.Pieces() == kCopy.FullPieces());

 public:
  static constexpr int kPieces = kCopy.Pieces();

  LOCKSTEP_DEVICE LaneLoader(const OperandCursor<kPlan.operand>& cursor, LdsAddress ring)
      : source_(cursor),
        whole_steps_(CountWholeSteps(cursor.view)),
        first_destination_(ring + kCopy.Destination(ThreadId(), 0)),
        destination_(first_destination_) {
    const GlobalView& view = source_.view;
    const bool reads = whole_steps_ > 0;
    origin_ = (reads ? view.origin : kZeroChunk) - kCopy.Destination(0, kPieces);
    step_bytes_ = source_.From(0, 1).origin - view.origin;
    const int row_bits = __builtin_ctz(kPlan.SlotRowBytes()) + source_.row_bits;
    const int last_row = reads ? view.rows - 1 : 0;
    const int last_byte = reads ? view.row_bytes - kChunkBytes : 0;
    Unroll<kPieces>([&](int piece) {
      const int dense = (piece * kCopy.threads + ThreadId()) * kChunkBytes;
      // The instruction's offset picks the piece in LDS, but moves the source as well.
      offsets_[piece] = Min(dense >> row_bits, last_row) * static_cast<uint32_t>(view.stride) +
                        Min(dense & ((1 << row_bits) - 1), last_byte) +
                        kCopy.Destination(0, kPieces - piece);
    });
  }

  // They are the workgroup's first.
  LOCKSTEP_DEVICE int WholeSteps() const { return whole_steps_; }

  // Each step after the first takes an Aim(), and each step a Fill() for every piece.
  LOCKSTEP_DEVICE void Aim(int step, int slot_offset) {
    origin_ = Pinned(origin_ + (step < whole_steps_ ? step_bytes_ : 0));
    destination_ = first_destination_ + slot_offset;
  }
  template <int kPiece = 0>
  LOCKSTEP_DEVICE void Fill(int piece) const {
    if constexpr (kPiece < kPieces) {
      if (piece != kPiece) return Fill<kPiece + 1>(piece);
      // The annotation keeps the compiler from widening the offset before the loop, and then adding
      // in vector registers. Pinning would too, but takes one of the scarce first 256 registers.
      AsyncLoadToLds<kChunkBytes, kCopy.Destination(0, kPiece)>(
          origin_ + __builtin_annotation(offsets_[kPiece], ""), destination_);
    }
  }

  // By tensor DMA, which supplies the zeros. Every wave calls it, and a barrier must follow.
  LOCKSTEP_DEVICE void Refill(int step, int wave, LdsAddress slot) const {
    constexpr int kRows = kMostRequestsPerCopy / TensorRequests(1, kPlan.SlotRowBytes());
    static_assert(kPlan.SlotRows() % kRows == 0);
    WaitAsync<0>();
    WaitLds();
    Barrier();
#pragma nounroll
    for (int i = wave; i < kPlan.SlotRows() / kRows; i += 4)
      source_.template Copy<kRows>(source_.From(i * kRows, step), slot + i * kPlan.BytesOf(kRows));
    TensorCopy::Wait<0>();
  }

 private:
  // None is whole if a lane's offset could pass 32 bits, or the operand's edge cuts a chunk.
  static LOCKSTEP_DEVICE int CountWholeSteps(const GlobalView& view) {
    if (view.stride > INT32_MAX / kPlan.SlotRows()) return 0;
    if (!kPlan.operand.k_is_row) return view.row_bytes / kGemmStepBytes;
    const bool cuts_chunk = Min(view.row_bytes, kPlan.SlotRowBytes()) % kChunkBytes != 0;
    return cuts_chunk ? 0 : view.rows / kPlan.SlotRows();
  }

  OperandSource<kPlan> source_;
  int whole_steps_;
  LdsAddress first_destination_;
  LdsAddress destination_;
  const char* origin_;
  uint32_t step_bytes_;
  uint32_t offsets_[kPieces];
};

}  // namespace lockstep::gfx1250
