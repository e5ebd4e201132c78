// A workgroup as a square of threads that multiplies matrices with FMAs, on any size of wave.
#pragma once

#include "common/device/builtins.h"
#include "common/device/reproducible/config.h"
#include "common/device/reproducible/elements.h"

// A kernel that keeps to the registers with which two workgroups fit a compute unit.
#define LOCKSTEP_TWO_WAVES_A_SIMD LOCKSTEP_KERNEL(kThreads) __attribute__((amdgpu_waves_per_eu(2)))

namespace lockstep::reproducible {

// The threads of a row are adjacent lanes.
LOCKSTEP_DEVICE int ThreadRow() { return ThreadId() / kSide; }
LOCKSTEP_DEVICE int ThreadColumn() { return ThreadId() % kSide; }

// A barrier that orders LDS, and lets global loads stay in flight.
LOCKSTEP_DEVICE void LdsBarrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// Combines the values of a row of threads as a tree: those 8 apart, then 4, 2 and 1. `combine`
// must commute, so that every thread gets the same.
template <int kDistance = kSide / 2, typename Combine>
LOCKSTEP_DEVICE float AcrossRow(float value, const Combine& combine) {
  if constexpr (kDistance == 0) {
    return value;
  } else {
    constexpr int kRotateRow = 0x120 + kDistance;
    const int other = __builtin_amdgcn_update_dpp(0, BitCast<int>(value), kRotateRow, 15, 15, true);
    return AcrossRow<kDistance / 2>(combine(value, BitCast<float>(other)), combine);
  }
}

LOCKSTEP_DEVICE float SumAcrossRow(float part) {
  return AcrossRow(part, [](float a, float b) { return a + b; });
}

// A float that packed FMAs take for both their halves. gfx950 now and then drops a product if that
// float is the high half of a pair of registers, so there it is moved to a register of its own.
LOCKSTEP_DEVICE float ForBroadcast(float value) {
#ifdef LOCKSTEP_BROADCAST_LOW_HALVES_ONLY
  asm("" : "+v"(value));
#endif
  return value;
}

// Element `i` of `values`, of which the even ones are low halves already.
template <typename Values>
LOCKSTEP_DEVICE float ForBroadcast(const Values& values, int i) {
  return i % 2 == 0 ? values[i] : ForBroadcast(values[i]);
}

// Floats in LDS: for each k of a product, kCount for each of kSide threads. The threads are
// interleaved four floats at a time, so that they read without bank conflicts.
template <int kCount>
struct Panel {
  static constexpr int kWidth = kSide * kCount;
  // The padding spreads the writes of threads that each have a k of their own.
  static constexpr int kPitch = 4 * kWidth + 16;

  // Where a thread's `i`th float lies among those of one k.
  static constexpr int Position(int thread, int i) {
    return i / 4 * 4 * kSide + thread * 4 + i % 4;
  }

  LOCKSTEP_DEVICE Floats<kCount> Read(int k, int thread) const {
    Words<4 * kCount> words;
    Unroll<kCount / 4>(
        [&](int i) { SetPart(words, i, *LdsPointer<Words<16>>(At(k, Position(thread, 4 * i)))); });
    return BitCast<Floats<kCount>>(words);
  }
  LOCKSTEP_DEVICE void Write(int k, int thread, Floats<kCount> values) const {
    Unroll<kCount / 4>(
        [&](int i) { WriteLds(At(k, Position(thread, 4 * i)), Part<16>(values, i)); });
  }

  LOCKSTEP_DEVICE void WriteAlongK(int k, int position, Floats<kRun> run) const {
    Unroll<kRun>([&](int i) { WriteLds<float>(At(k + i, position), run[i]); });
  }
  LOCKSTEP_DEVICE void WriteAtK(int k, int position, Floats<kRun> run) const {
    Unroll<kRun / 4>([&](int i) { WriteLds(At(k, position + 4 * i), Part<16>(run, i)); });
  }

  LOCKSTEP_DEVICE LdsAddress At(int k, int position) const {
    return first + k * kPitch + 4 * position;
  }

  LdsAddress first;
};

template <int kLines, int kWidth>
struct Factors {
  Floats<kLines> x;
  Floats<kWidth> y;
};

// Calls add(read(i)) for each i of a step, with the reads one ahead.
//
// Of two waves on a SIMD, one should do this while the other stages its next step. So staging goes
// first, and a wave that has begun its FMAs goes before one that has not.
template <int kCount, typename Read, typename Add>
LOCKSTEP_DEVICE void MultiplyWithPriority(const Read& read, const Add& add) {
  auto next = read(0);
  __builtin_amdgcn_s_setprio(0);
  Unroll<kCount>([&](int i) __attribute__((always_inline, flatten)) {
    const auto factors = next;
    if (i + 1 < kCount) next = read(i + 1);
    SchedBarrier();
    add(factors);
    SchedBarrier();
    if (i == 0) __builtin_amdgcn_s_setprio(1);
  });
  __builtin_amdgcn_s_setprio(2);
}

// A thread's accumulators. Each is a chain of FMAs in the order of the calls, in any shape of tile.
template <int kLines, int kWidth>
struct FmaTile {
  using Line = Floats<kWidth>;

  LOCKSTEP_DEVICE void Add(const Factors<kLines, kWidth>& factors) {
    Unroll<kLines / 2>([&](int i) {
      auto pair = BitCast<Floats<2>>(Part<8>(factors.x, i));
      asm("" : "+v"(pair));  // A packed FMA takes either half, but the compiler would copy some.
      Unroll<2>([&](int j) {
        lines[2 * i + j] =
            __builtin_elementwise_fma(Line(ForBroadcast(pair, j)), factors.y, lines[2 * i + j]);
      });
    });
  }

  // As ElementAt() and SetElement().
  LOCKSTEP_DEVICE Line LineAt(int index) const {
    Line line = lines[0];
    UnrollRange<1, kLines>([&](int i) { line = i == index ? lines[i] : line; });
    return line;
  }
  LOCKSTEP_DEVICE Floats<kLines> ColumnAt(int index) const {
    return FloatsOf<kLines>([&](int i) { return ElementAt(lines[i], index); });
  }
  LOCKSTEP_DEVICE void SetColumn(int index, Floats<kLines> column) {
    Unroll<kLines>([&](int i) { SetElement(lines[i], index, column[i]); });
  }

  Line lines[kLines] = {};
};

}  // namespace lockstep::reproducible
