// A wave's share of a GEMM: its fragments and its accumulators.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/scales.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// Where a lane reads one operand's fragments.
//
// kPlan is the chip's plan for reading them: `operand`, `fragment`, Layout(), ReadBytes(),
// LaneOrigin(lane, first) and ReadOrigin(index, half, read).
template <auto kPlan>
class FragmentAddresses {
  static constexpr TileLayout kLayout = kPlan.Layout();
  static_assert(kLayout.IsValid());

  // The address bits that the swizzle flips between one read and another. Each combination of them
  // has its address in a register, so that a read is a single instruction.
  static constexpr int kXorBits = [] {
    const int reads = kGemmHalfBytes / kPlan.fragment.Groups() / kPlan.ReadBytes();
    int bits = 0;
    for (int index = 0; index < kPlan.operand.wave_extent; index += kPlan.fragment.extent) {
      for (int i = 0; i < 2 * reads; ++i)
        bits |= kLayout.XorOf(kPlan.ReadOrigin(index, i % 2, i / 2));
    }
    return bits;
  }();
  static constexpr int kXorShift = kXorBits == 0 ? 0 : __builtin_ctz(kXorBits);

 public:
  static constexpr int kCount = (kXorBits >> kXorShift) + 1;

  // `first` is the wave's first row or column in the tile at `tile`.
  LOCKSTEP_DEVICE FragmentAddresses(int lane, int first, LdsAddress tile, StorageOrder /*source*/) {
    const LdsAddress origin = tile + kLayout.Offset(kPlan.LaneOrigin(lane, first));
    Unroll<kCount>([&](int i) { registers[i] = Opaque(origin ^ i << kXorShift); });
  }

  LOCKSTEP_DEVICE LdsAddress Of(int index, int half, int read) const {
    const Coord step = kPlan.ReadOrigin(index, half, read);
    return registers[kLayout.XorOf(step) >> kXorShift] + kLayout.AddendOf(step);
  }

  LdsAddress registers[kCount];
};

// A wave's fragments of one operand, for both halves of a step, and their scales. Read is the
// chip's LDS instruction.
template <GemmConfig kConfig, typename Mma, auto kPlan, typename Read,
          typename Addresses = FragmentAddresses<kPlan>>
class OperandFragments {
  static constexpr int kLaneBytes = kGemmHalfBytes / kPlan.fragment.Groups();
  static constexpr int kOperandBytes = Mma::kOperandBytes;

 public:
  static constexpr int kCount = kPlan.operand.wave_extent / kPlan.fragment.extent;
  // A step has so many slices of k, each of which feeds one Mma::Multiply() a fragment.
  static constexpr int kSlices = 2 * kLaneBytes / kOperandBytes;
  using Scales = ScaleFragments<kConfig, Mma, kCount, kSlices>;
  static constexpr int kAddresses = Addresses::kCount + Scales::kAddresses;

  LOCKSTEP_DEVICE OperandFragments(int lane, int first, LdsAddress tile, StorageOrder source,
                                   const Scales& scales)
      : addresses_(lane, first, tile, source), scales_(scales) {}

  LOCKSTEP_DEVICE void MoveAddress(int i, int bytes) {
    if (i >= Addresses::kCount) return scales_.MoveAddress(bytes);
    addresses_.registers[i] = PinnedPerLane(addresses_.registers[i] + bytes);
  }

  LOCKSTEP_DEVICE void ReadFragment(int half, int index) {
    Unroll<kLaneBytes / kPlan.ReadBytes()>([&](int read) {
      SetPart(stored_[half][index], read,
              Read()(addresses_.Of(index * kPlan.fragment.extent, half, read)));
    });
    if constexpr (Scales::kAddresses > 0) {
      if (half * kSlices % 2 != 0) return;
      Unroll<CeilDiv(kSlices, 2)>([&](int i) { scales_.Read(index, half * kSlices / 2 + i); });
    }
  }

  LOCKSTEP_DEVICE void KeepScalesWide() { scales_.KeepWide(); }

  // From here on, that part of the fragment may be read again.
  LOCKSTEP_DEVICE void Decode(int index, int slice) {
    Words<kOperandBytes> bytes;
    if constexpr (kSlices == 1) {
      Unroll<2>([&](int half) { SetPart(bytes, half, stored_[half][index]); });
    } else {
      bytes = Part<kOperandBytes>(stored_[slice / (kSlices / 2)][index], slice % (kSlices / 2));
    }
    decoded_[index][slice] = Mma::Decode(bytes, scales_.Get(index, slice));
    if constexpr (Scales::kGathers) decoded_[index][slice].scale_byte = slice;
    if constexpr (kConfig.scaling == StepScaling::kBlock)
      block_scales_[index] = BitCast<float>(scales_.Get(index, 0));
  }

  LOCKSTEP_DEVICE const Mma::Operand& Get(int index, int slice) const {
    return decoded_[index][slice];
  }
  LOCKSTEP_DEVICE float BlockScale(int index) const { return block_scales_[index]; }

 private:
  Addresses addresses_;
  Scales scales_;
  Words<kLaneBytes> stored_[2][kCount];
  Mma::Operand decoded_[kCount][kSlices];
  float block_scales_[kCount];
};

// Each block of k is accumulated from zero, then scaled and added two blocks later, when the matrix
// unit has long finished it. The additions are dealt out among the slices.
template <typename Accumulator, int kFragments, int kSlices, int kPack>
class BlockScaledAccumulators {
 public:
  LOCKSTEP_DEVICE BlockScaledAccumulators() {
    Unroll<kFragments>([&](int fragment) { scaled_[fragment] = BitCast<Packs>(Accumulator{}); });
  }

  // Call it beside each of a block's matrix instructions.
  LOCKSTEP_DEVICE void AddEarlier(int fragment, int slice) {
    Add(blocks_[0], scales_[0], Earlier(fragment, 2), slice);
  }

  // Call it after the last of them.
  LOCKSTEP_DEVICE void Keep(Accumulator block, float scale) {
    blocks_[0] = blocks_[1];
    scales_[0] = scales_[1];
    blocks_[1] = block;
    scales_[1] = scale;
  }

  LOCKSTEP_DEVICE void Finish() {
    Unroll<2 * kSlices>([&](int i) {
      Add(blocks_[i / kSlices], scales_[i / kSlices], Earlier(i / kSlices, 2), i % kSlices);
    });
  }

  LOCKSTEP_DEVICE Accumulator Get(int fragment) const {
    return BitCast<Accumulator>(scaled_[fragment]);
  }

 private:
  using Pack = std::conditional_t<kPack == 1, float, Vector<float, kPack>>;
  static constexpr int kPacks = sizeof(Accumulator) / sizeof(Pack);
  struct Packs {
    Pack packs[kPacks];
  };

  static constexpr int Earlier(int fragment, int by) {
    return (fragment + by * kFragments - by) % kFragments;
  }

  LOCKSTEP_DEVICE void Add(Accumulator block, float scale, int fragment, int slice) {
    Unroll<kPacks>([&](int i) {
      if (i * kSlices / kPacks != slice) return;
      Pack& acc = scaled_[fragment].packs[i];
      acc =
          __builtin_elementwise_fma(BitCast<Pack>(Part<sizeof(Pack)>(block, i)), Pack(scale), acc);
      // Keeps neighbours from being paired. Packed ones are too many for assembly to name.
      if constexpr (kPack == 1) asm volatile("" : "+v"(acc));
    });
  }

  Packs scaled_[kFragments];
  Accumulator blocks_[2] = {};
  float scales_[2] = {};
};

// When a chip scales the result of a block of k, and with how many floats an instruction.
struct BlockScaling {
  bool before_multiply = false;
  int floats_at_once = 1;
};

// The wave's accumulators and the fragments that feed them.
//
// A step's reads form two sets. The early one must be in registers when the step begins, and may be
// read again from its middle on; the late one is read during its first part. Usually they are the
// two halves of k. Where an MMA or a scale spans the step, the early set is the first half of the
// rows and columns instead, and the MMAs go a quadrant at a time.
template <GemmConfig kConfig, BlockScaling kScaling, typename Mma, typename A, typename B>
class WaveTile {
 public:
  static constexpr FragmentLayout kFragment = Mma::kLayout;
  static constexpr int kRows = A::kCount;
  static constexpr int kColumns = B::kCount;

 private:
  static constexpr int kSlices = A::kSlices;
  static constexpr bool kHasBlocks = kConfig.scaling == StepScaling::kBlock;
  static constexpr bool kByQuadrant = kHasBlocks || kSlices == 1;
  static constexpr int kEarlyRows = CeilDiv(kRows, 2);
  static constexpr int kEarlyColumns = CeilDiv(kColumns, 2);

 public:
  static constexpr int kEarlyReads =
      kByQuadrant ? 2 * (kEarlyRows + kEarlyColumns) : kRows + kColumns;
  static constexpr int kLateReads = 2 * (kRows + kColumns) - kEarlyReads;
  static constexpr int kAddresses = A::kAddresses + B::kAddresses;
  static constexpr int kAccumulatorRegisters = kRows * kColumns * kFragment.ResultRegisters();
  static constexpr int kMmas = kSlices * kRows * kColumns;  // Per step.

  // The operands and their scales lie at these addresses in the first slot.
  LOCKSTEP_DEVICE WaveTile(const GemmParams& params, const GemmWork& work, LdsAddress a,
                           LdsAddress b, LdsAddress scales)
      : a_(work.lane, work.in_tile.row, a, params.a.order,
           {work.lane, work.in_tile.row, scales, /*is_b=*/false, params.a_scales}),
        b_(work.lane, work.in_tile.column, b, params.b.order,
           {work.lane, work.in_tile.column, scales, /*is_b=*/true, params.b_scales}) {
    // An initialiser would be a loop, which keeps the accumulators out of registers.
    if constexpr (!kHasBlocks) Unroll<kRows * kColumns>([&](int fragment) { acc_[fragment] = 0; });
  }

  // For accumulators in AGPRs. Call it while the first loads are under way: the compiler would
  // clear them once those are in.
  LOCKSTEP_DEVICE void ClearAccumulatorsHere() {
    if constexpr (!kHasBlocks) {
      SchedBarrier();
      Unroll<kRows * kColumns>([&](int fragment) { asm volatile("" : "+a"(acc_[fragment])); });
      SchedBarrier();
    }
  }

  // The early reads of the first step.
  LOCKSTEP_DEVICE void ReadFirstStep() {
    Unroll<kEarlyReads>([&](int i) { ReadEarly(i); });
    a_.KeepScalesWide();
    b_.KeepScalesWide();
  }

  // Both sets are in the order in which their registers are wanted.
  LOCKSTEP_DEVICE void ReadEarly(int i) {
    if constexpr (kByQuadrant) {
      i / 2 < kEarlyRows ? a_.ReadFragment(i % 2, i / 2)
                         : b_.ReadFragment(i % 2, i / 2 - kEarlyRows);
    } else {
      ReadHalf(0, i);
    }
  }
  LOCKSTEP_DEVICE void ReadLate(int i) {
    if constexpr (kByQuadrant) {
      const int column = kEarlyColumns + i / 2;
      column < kColumns ? b_.ReadFragment(i % 2, column)
                        : a_.ReadFragment(i % 2, kEarlyRows + column - kColumns);
    } else {
      ReadHalf(1, i);
    }
  }

  // Once all kAddresses have moved, reads take the slot that is `bytes` further on.
  LOCKSTEP_DEVICE void MoveAddress(int i, int bytes) {
    i < B::kAddresses ? b_.MoveAddress(i, bytes) : a_.MoveAddress(i - B::kAddresses, bytes);
  }

  // One of a step's MMAs. B is the first operand, which transposes the result: a lane holds runs
  // along a row of C.
  LOCKSTEP_DEVICE void Multiply(int index) {
    const auto [row, column, slice, fragment] = kOrder.mmas[index];
    if constexpr (kByQuadrant) {
      if (slice == 0 && row == 0) Unroll<kSlices>([&](int i) { b_.Decode(column, i); });
      if (slice == 0 && column == 0) Unroll<kSlices>([&](int i) { a_.Decode(row, i); });
    } else {
      if (row == 0) b_.Decode(column, slice);
      if (column == 0) a_.Decode(row, slice);
    }
    if constexpr (kHasBlocks) {
      if constexpr (kScaling.before_multiply) {
        acc_.AddEarlier(fragment, slice);
        SchedBarrier();
      }
      block_ = Mma::Multiply(b_.Get(column, slice), a_.Get(row, slice), slice > 0 ? block_ : 0);
      constexpr bool kOneBlockWide = kScaleBlock % kConfig.B().wave_extent == 0;
      const float scale = a_.BlockScale(row) * b_.BlockScale(kOneBlockWide ? 0 : column);
      if constexpr (!kScaling.before_multiply) acc_.AddEarlier(fragment, slice);
      if (slice == kSlices - 1) acc_.Keep(block_, scale);
    } else {
      acc_[fragment] = Mma::Multiply(b_.Get(column, slice), a_.Get(row, slice), acc_[fragment]);
    }
  }

  // Call it once, between the last step and Result().
  LOCKSTEP_DEVICE void Finish() {
    if constexpr (kHasBlocks) acc_.Finish();
  }

  LOCKSTEP_DEVICE Mma::Accumulator Result(int row, int column) const {
    const int fragment = kOrder.fragments[row][column];
    typename Mma::Accumulator acc;
    if constexpr (kHasBlocks) {
      acc = acc_.Get(fragment);
    } else {
      acc = acc_[fragment];
    }
    if constexpr (Mma::kAccumulatorFactor != 1) acc *= Mma::kAccumulatorFactor;
    return acc;
  }

 private:
  // The fragments of C are numbered in the order of their first MMAs.
  struct Order {
    struct Entry {
      int row;
      int column;
      int slice;
      int fragment;
    } mmas[kMmas];
    int fragments[kRows][kColumns];
  };
  // A fragment's slices are consecutive. Only then does LLVM keep 256 accumulators in place.
  static constexpr Order kOrder = [] {
    constexpr int kRun = kByQuadrant ? kSlices : kSlices / 2;
    Order order = {};
    int fragment = 0;
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      for (int i = 0; i < kRows * kColumns; ++i) {
        const int row = i / kColumns;
        const int column = i % kColumns;
        const int its = (row < kEarlyRows ? 0 : 2) + (column < kEarlyColumns ? 0 : 1);
        if (quadrant != (kByQuadrant ? its : 0)) continue;
        for (int slice = 0; slice < kSlices; ++slice) {
          order.mmas[(slice / kRun * kRows * kColumns + fragment) * kRun + slice % kRun] = {
              row, column, slice, fragment};
        }
        order.fragments[row][column] = fragment++;
      }
    }
    return order;
  }();

  LOCKSTEP_DEVICE void ReadHalf(int half, int i) {
    i < kColumns ? b_.ReadFragment(half, i) : a_.ReadFragment(half, i - kColumns);
  }

  using Blocks = BlockScaledAccumulators<typename Mma::Accumulator, kRows * kColumns, kSlices,
                                         kScaling.floats_at_once>;

  A a_;
  B b_;
  Mma::Accumulator block_ = {};
  std::conditional_t<kHasBlocks, Blocks, typename Mma::Accumulator[kRows * kColumns]> acc_;
};

}  // namespace lockstep
