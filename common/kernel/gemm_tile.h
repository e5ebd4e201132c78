// A wave's share of a GEMM: where it lies, its fragments and its sums.
#pragma once

#include "common/gemm_config.h"
#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/layout.h"
#include "common/tile_order.h"

namespace lockstep {

struct GemmWork {
  // The operands from the workgroup's first row or column on.
  GlobalView a;
  GlobalView b;
  int steps;  // At least one: with k = 0 the step multiplies zeros.
  int wave;
  int lane;
  TileIndex in_tile;    // The wave's first element, within the workgroup's tile.
  TileIndex in_output;  // The same element in C.
};

LOCKSTEP_DEVICE GlobalView OperandView(GemmOperand operand, const char* data, int64_t stride,
                                       int extent, int k, int first) {
  const Coord end = operand.At(extent, k);
  return GlobalView::Of(data, stride, end.row, end.byte).From(operand.At(first, 0));
}

template <GemmConfig kConfig, int kWaveSize>
LOCKSTEP_DEVICE GemmWork FindGemmWork(const GemmParams& params) {
  constexpr GemmTiling kTile = kConfig.tile;
  const TileIndex tile =
      TileOfWorkgroup(WorkgroupId(), CeilDiv(params.m, kTile.m), CeilDiv(params.n, kTile.n));
  const int m = Uniform(tile.row) * kTile.m;
  const int n = Uniform(tile.column) * kTile.n;
  const int wave = Uniform(ThreadId() / kWaveSize);
  __builtin_assume(wave >= 0 && wave < kTile.waves_m * kTile.waves_n);
  const TileIndex in_tile = {wave / kTile.waves_n * kConfig.A().wave_extent,
                             wave % kTile.waves_n * kConfig.B().wave_extent};
  return {.a = OperandView(kConfig.A(), params.a, params.a_stride, params.m, params.k, m),
          .b = OperandView(kConfig.B(), params.b, params.b_stride, params.n, params.k, n),
          .steps = Max(1, CeilDiv(params.k, kConfig.StepK())),
          .wave = wave,
          .lane = ThreadId() % kWaveSize,
          .in_tile = in_tile,
          .in_output = {m + in_tile.row, n + in_tile.column}};
}

// Moves a view to the next step of k, at this point of the schedule.
template <Coord kStep>
LOCKSTEP_DEVICE void StepView(GlobalView& view) {
  view = view.From(kStep);
  view.origin = Pinned(view.origin);
  if constexpr (kStep.row != 0) view.rows = Pinned(view.rows);
  if constexpr (kStep.byte != 0) view.row_bytes = Pinned(view.row_bytes);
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

// A wave's fragments of one operand, for both halves of a step.
//
// kPlan is the chip's plan for reading them: `operand`, `fragment`, Layout(), ReadBytes(),
// LaneOrigin(lane, first) and ReadOrigin(index, half, read). Read is its LDS instruction.
template <auto kPlan, typename Read>
class OperandFragments {
  static constexpr TileLayout kLayout = kPlan.Layout();
  static_assert(kLayout.IsValid());

 public:
  static constexpr int kCount = kPlan.operand.wave_extent / kPlan.fragment.extent;
  static constexpr int kLaneBytes = kGemmHalfBytes / kPlan.fragment.Groups();
  static constexpr int kReadsPerFragment = kLaneBytes / kPlan.ReadBytes();

 private:
  // The address bits that the swizzle flips between one read and another. Each combination of them
  // has its address in a register, so that a read is a single instruction.
  static constexpr int kXorBits = [] {
    int bits = 0;
    for (int i = 0; i < 2 * kCount * kReadsPerFragment; ++i) {
      bits |= kLayout.StepXor(
          kPlan.ReadOrigin(i / 2 % kCount * kPlan.fragment.extent, i % 2, i / 2 / kCount));
    }
    return bits;
  }();
  static constexpr int kXorShift = kXorBits == 0 ? 0 : __builtin_ctz(kXorBits);

 public:
  static constexpr int kAddresses = (kXorBits >> kXorShift) + 1;

  // `first` is the wave's first row or column in the tile at `tile`.
  LOCKSTEP_DEVICE OperandFragments(int lane, int first, LdsAddress tile) {
    const LdsAddress origin = tile + kLayout.Offset(kPlan.LaneOrigin(lane, first));
    Unroll<kAddresses>([&](int i) { addresses_[i] = Opaque(origin ^ i << kXorShift); });
  }

  LOCKSTEP_DEVICE void MoveAddress(int i, int bytes) {
    addresses_[i] = PinnedPerLane(addresses_[i] + bytes);
  }

  LOCKSTEP_DEVICE void ReadFragment(int half, int index) {
    Unroll<kReadsPerFragment>([&](int read) {
      const Coord step = kPlan.ReadOrigin(index * kPlan.fragment.extent, half, read);
      SetPart(fragments_[half][index], read,
              Read()(addresses_[kLayout.StepXor(step) >> kXorShift] + kLayout.StepAdd(step)));
    });
  }

  LOCKSTEP_DEVICE Words<kLaneBytes> Get(int half, int index) const {
    return fragments_[half][index];
  }

 private:
  LdsAddress addresses_[kAddresses];
  Words<kLaneBytes> fragments_[2][kCount];
};

// The wave's sums and the fragments that feed them. Mma is the chip's matrix instruction.
template <typename Mma, typename A, typename B>
class WaveTile {
 public:
  static constexpr FragmentLayout kFragment = Mma::kLayout;
  static constexpr int kRows = A::kCount;
  static constexpr int kColumns = B::kCount;
  static constexpr int kFragments = kRows + kColumns;  // Per half.
  static constexpr int kAddresses = A::kAddresses + B::kAddresses;
  static constexpr int kSumRegisters = kRows * kColumns * kFragment.ResultRegisters();
  // A fragment may be several instructions deep.
  static constexpr int kDepth = A::kLaneBytes / Mma::kOperandBytes;
  static constexpr int kMultiplies = 2 * kDepth * kRows * kColumns;  // Per step.

  LOCKSTEP_DEVICE WaveTile(const GemmWork& work, LdsAddress tile_a, LdsAddress tile_b)
      : a_(work.lane, work.in_tile.row, tile_a), b_(work.lane, work.in_tile.column, tile_b) {}

  // Reads one of a half's fragments from LDS, in the order of first use.
  LOCKSTEP_DEVICE void Read(int half, int i) {
    i < kColumns ? b_.ReadFragment(half, i) : a_.ReadFragment(half, i - kColumns);
  }

  // Once all kAddresses have moved, reads take the slot that is `bytes` further on.
  LOCKSTEP_DEVICE void MoveAddress(int i, int bytes) {
    i < B::kAddresses ? b_.MoveAddress(i, bytes) : a_.MoveAddress(i - B::kAddresses, bytes);
  }

  // One of a step's matrix instructions; the first half of them use the first half of the step.
  // B is the first operand, which transposes the result: a lane holds runs along a row of C.
  LOCKSTEP_DEVICE void Multiply(int index) {
    // Depth comes first. With every AGPR in use, LLVM keeps each sum in place only in this order.
    const int depth = index % kDepth;
    const int column = index / kDepth % kColumns;
    const int row = index / (kDepth * kColumns) % kRows;
    const int half = index / (kMultiplies / 2);
    sums_[row][column] =
        Mma::Multiply(Part<Mma::kOperandBytes>(b_.Get(half, column), depth),
                      Part<Mma::kOperandBytes>(a_.Get(half, row), depth), sums_[row][column]);
  }

  LOCKSTEP_DEVICE Mma::Sums Sums(int row, int column) const { return sums_[row][column]; }

 private:
  A a_;
  B b_;
  Mma::Sums sums_[kRows][kColumns] = {};
};

}  // namespace lockstep
