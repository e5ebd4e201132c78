// A wave's share of a GEMM: its fragments and its sums.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/gemm_config.h"
#include "common/gemm_params.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gemm_scales.h"
#include "common/kernel/gemm_work.h"
#include "common/layout.h"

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
        bits |= kLayout.StepXor(kPlan.ReadOrigin(index, i % 2, i / 2));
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
    return registers[kLayout.StepXor(step) >> kXorShift] + kLayout.StepAdd(step);
  }

  LdsAddress registers[kCount];
};

// A wave's fragments of one operand, for both halves of a step, and their scales. Read is the
// chip's LDS instruction.
template <GemmConfig kConfig, typename Product, auto kPlan, typename Read,
          typename Addresses = FragmentAddresses<kPlan>>
class OperandFragments {
  static constexpr int kLaneBytes = kGemmHalfBytes / kPlan.fragment.Groups();
  static constexpr int kOperandBytes = Product::kOperandBytes;

 public:
  static constexpr int kCount = kPlan.operand.wave_extent / kPlan.fragment.extent;
  // Calls of the product that a step of one fragment feeds.
  static constexpr int kCalls = 2 * kLaneBytes / kOperandBytes;
  using Scales = ScaleFragments<kConfig, Product, kCount, kCalls>;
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
      if (half * kCalls % 2 != 0) return;
      Unroll<CeilDiv(kCalls, 2)>([&](int i) { scales_.Read(index, half * kCalls / 2 + i); });
    }
  }

  LOCKSTEP_DEVICE void KeepScalesWide() { scales_.KeepWide(); }

  // From here on, that part of the fragment may be read again.
  LOCKSTEP_DEVICE void Decode(int index, int call) {
    Words<kOperandBytes> bytes;
    if constexpr (kCalls == 1) {
      Unroll<2>([&](int half) { SetPart(bytes, half, stored_[half][index]); });
    } else {
      bytes = Part<kOperandBytes>(stored_[call / (kCalls / 2)][index], call % (kCalls / 2));
    }
    decoded_[index][call] = Product::Decode(bytes, scales_.Get(index, call));
    if constexpr (Scales::kGathers) decoded_[index][call].scale_byte = call;
    if constexpr (kConfig.scaling == StepScaling::kBlock)
      block_scales_[index] = BitCast<float>(scales_.Get(index, 0));
  }

  LOCKSTEP_DEVICE const Product::Operand& Get(int index, int call) const {
    return decoded_[index][call];
  }
  LOCKSTEP_DEVICE float BlockScale(int index) const { return block_scales_[index]; }

 private:
  Addresses addresses_;
  Scales scales_;
  Words<kLaneBytes> stored_[2][kCount];
  Product::Operand decoded_[kCount][kCalls];
  float block_scales_[kCount];
};

// Sums of block-scaled products. Each block is summed from zero, then scaled and added two blocks
// later, when the matrix unit has long finished it. The additions are dealt out among the calls.
template <typename Sums, int kUnits, int kCalls, int kPack>
class BlockSums {
 public:
  LOCKSTEP_DEVICE BlockSums() {
    Unroll<kUnits>([&](int unit) { totals_[unit] = BitCast<Total>(Sums{}); });
  }

  // Call it beside each of a block's matrix instructions.
  LOCKSTEP_DEVICE void AddEarlier(int unit, int call) {
    Add(blocks_[0], scales_[0], Earlier(unit, 2), call);
  }

  // Call it after the last of them.
  LOCKSTEP_DEVICE void Keep(Sums block, float scale) {
    blocks_[0] = blocks_[1];
    scales_[0] = scales_[1];
    blocks_[1] = block;
    scales_[1] = scale;
  }

  LOCKSTEP_DEVICE void Finish() {
    Unroll<2 * kCalls>([&](int i) {
      Add(blocks_[i / kCalls], scales_[i / kCalls], Earlier(i / kCalls, 2), i % kCalls);
    });
  }

  LOCKSTEP_DEVICE Sums Get(int unit) const { return BitCast<Sums>(totals_[unit]); }

 private:
  using Pack = std::conditional_t<kPack == 1, float, Vector<float, kPack>>;
  static constexpr int kPacks = sizeof(Sums) / sizeof(Pack);
  struct Total {
    Pack packs[kPacks];
  };

  static constexpr int Earlier(int unit, int by) { return (unit + by * kUnits - by) % kUnits; }

  LOCKSTEP_DEVICE void Add(Sums block, float scale, int unit, int call) {
    Unroll<kPacks>([&](int i) {
      if (i * kCalls / kPacks != call) return;
      Pack& total = totals_[unit].packs[i];
      total = __builtin_elementwise_fma(BitCast<Pack>(Part<sizeof(Pack)>(block, i)), Pack(scale),
                                        total);
      // Keeps neighbours from being paired. Packed sums are too many for assembly to name.
      if constexpr (kPack == 1) asm volatile("" : "+v"(total));
    });
  }

  Total totals_[kUnits];
  Sums blocks_[2] = {};
  float scales_[2] = {};
};

// The wave's sums and the fragments that feed them.
//
// A step's reads form two sets. The early one must be in registers when the step begins, and may be
// read again from its middle on; the late one is read during its first part. Usually they are the
// two halves of k. Where a product or a scale spans the step, the early set is the first half of
// the rows and columns instead, and the sums are taken a quadrant at a time.
template <GemmConfig kConfig, typename Product, typename A, typename B>
class WaveTile {
 public:
  static constexpr FragmentLayout kFragment = Product::kLayout;
  static constexpr int kRows = A::kCount;
  static constexpr int kColumns = B::kCount;

 private:
  static constexpr int kCalls = A::kCalls;
  static constexpr bool kHasBlocks = kConfig.scaling == StepScaling::kBlock;
  static constexpr bool kByQuadrant = kHasBlocks || kCalls == 1;
  static constexpr int kEarlyRows = CeilDiv(kRows, 2);
  static constexpr int kEarlyColumns = CeilDiv(kColumns, 2);

 public:
  static constexpr int kEarlyReads =
      kByQuadrant ? 2 * (kEarlyRows + kEarlyColumns) : kRows + kColumns;
  static constexpr int kLateReads = 2 * (kRows + kColumns) - kEarlyReads;
  static constexpr int kAddresses = A::kAddresses + B::kAddresses;
  static constexpr int kSumRegisters = kRows * kColumns * kFragment.ResultRegisters();
  static constexpr int kMultiplies = kCalls * kRows * kColumns;  // Per step.

  // The operands and their scales lie at these addresses in the first slot.
  LOCKSTEP_DEVICE WaveTile(const GemmParams& params, const GemmWork& work, LdsAddress a,
                           LdsAddress b, LdsAddress scales)
      : a_(work.lane, work.in_tile.row, a, params.a.order,
           {work.lane, work.in_tile.row, scales, /*is_b=*/false, params.a_scales.interleaved}),
        b_(work.lane, work.in_tile.column, b, params.b.order,
           {work.lane, work.in_tile.column, scales, /*is_b=*/true, params.b_scales.interleaved}) {
    // An initialiser would be a loop, which keeps the sums out of registers.
    if constexpr (!kHasBlocks) Unroll<kRows * kColumns>([&](int unit) { sums_[unit] = 0; });
  }

  // For sums in AGPRs. Call it while the first loads are under way: the compiler would clear the
  // sums once those are in.
  LOCKSTEP_DEVICE void ClearSumsHere() {
    if constexpr (!kHasBlocks) {
      __builtin_amdgcn_sched_barrier(0);
      Unroll<kRows * kColumns>([&](int unit) { asm volatile("" : "+a"(sums_[unit])); });
      __builtin_amdgcn_sched_barrier(0);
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

  // One of a step's calls of the product. B is the first operand, which transposes the result: a
  // lane holds runs along a row of C.
  LOCKSTEP_DEVICE void Multiply(int index) {
    const auto [row, column, call, unit] = kOrder.turns[index];
    if constexpr (kByQuadrant) {
      if (call == 0 && row == 0) Unroll<kCalls>([&](int i) { b_.Decode(column, i); });
      if (call == 0 && column == 0) Unroll<kCalls>([&](int i) { a_.Decode(row, i); });
    } else {
      if (row == 0) b_.Decode(column, call);
      if (column == 0) a_.Decode(row, call);
    }
    if constexpr (kHasBlocks) {
      // The first cycles of a WMMA are closed to arithmetic, so they are left to the reads.
      constexpr bool kAddsFirst = kFragment.wave_size == 32;
      if constexpr (kAddsFirst) {
        sums_.AddEarlier(unit, call);
        __builtin_amdgcn_sched_barrier(0);
      }
      block_ = Product::Multiply(b_.Get(column, call), a_.Get(row, call), call > 0 ? block_ : 0);
      constexpr bool kOneBlockWide = kScaleBlock % kConfig.B().wave_extent == 0;
      const float scale = a_.BlockScale(row) * b_.BlockScale(kOneBlockWide ? 0 : column);
      if constexpr (!kAddsFirst) sums_.AddEarlier(unit, call);
      if (call == kCalls - 1) sums_.Keep(block_, scale);
    } else {
      sums_[unit] = Product::Multiply(b_.Get(column, call), a_.Get(row, call), sums_[unit]);
    }
  }

  // Call it once, between the last step and Sums().
  LOCKSTEP_DEVICE void Finish() {
    if constexpr (kHasBlocks) sums_.Finish();
  }

  LOCKSTEP_DEVICE Product::Sums Sums(int row, int column) const {
    const int unit = kOrder.units[row][column];
    typename Product::Sums sums;
    if constexpr (kHasBlocks) {
      sums = sums_.Get(unit);
    } else {
      sums = sums_[unit];
    }
    if constexpr (Product::kSumFactor != 1) sums *= Product::kSumFactor;
    return sums;
  }

 private:
  // A unit is a fragment of C, numbered in the order of its first turn.
  struct Order {
    struct Turn {
      int row;
      int column;
      int call;
      int unit;
    } turns[kMultiplies];
    int units[kRows][kColumns];
  };
  // A unit's calls are consecutive. With every AGPR in use, LLVM keeps sums in place only then.
  static constexpr Order kOrder = [] {
    constexpr int kRun = kByQuadrant ? kCalls : kCalls / 2;
    Order order = {};
    int unit = 0;
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      for (int i = 0; i < kRows * kColumns; ++i) {
        const int row = i / kColumns;
        const int column = i % kColumns;
        const int its = (row < kEarlyRows ? 0 : 2) + (column < kEarlyColumns ? 0 : 1);
        if (quadrant != (kByQuadrant ? its : 0)) continue;
        for (int call = 0; call < kCalls; ++call) {
          order.turns[(call / kRun * kRows * kColumns + unit) * kRun + call % kRun] = {row, column,
                                                                                       call, unit};
        }
        order.units[row][column] = unit++;
      }
    }
    return order;
  }();

  LOCKSTEP_DEVICE void ReadHalf(int half, int i) {
    i < kColumns ? b_.ReadFragment(half, i) : a_.ReadFragment(half, i - kColumns);
  }

  // Packed f32 arithmetic runs under a matrix instruction only in waves of 32 lanes.
  using Blocks = BlockSums<typename Product::Sums, kRows * kColumns, kCalls,
                           kFragment.wave_size == 32 ? 2 : 1>;

  A a_;
  B b_;
  Product::Sums block_ = {};
  std::conditional_t<kHasBlocks, Blocks, typename Product::Sums[kRows * kColumns]> sums_;
};

}  // namespace lockstep
