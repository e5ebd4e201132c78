// A workgroup as a square of threads, on any size of wave.
#pragma once

#include "common/device/builtins.h"
#include "common/device/reproducible/config.h"
#include "common/device/reproducible/elements.h"

namespace lockstep::reproducible {

// The threads of a row are adjacent lanes.
LOCKSTEP_DEVICE int ThreadRow() { return ThreadId() / kSide; }
LOCKSTEP_DEVICE int ThreadColumn() { return ThreadId() % kSide; }

// Adds each of the values across a row of threads as a tree: those 8 apart, then 4, 2 and 1. The
// trees advance together, since a step has to wait for the one before it.
template <int kCount, int kDistance = kSide / 2>
LOCKSTEP_DEVICE void SumAcrossRow(float (&values)[kCount]) {
  constexpr int kRotateRow = 0x120 + kDistance;
  Unroll<kCount>([&](int i) {
    values[i] += BitCast<float>(
        __builtin_amdgcn_update_dpp(0, BitCast<int>(values[i]), kRotateRow, 15, 15, true));
  });
  if (kCount > 1) SchedBarrier();
  if constexpr (kDistance > 1) SumAcrossRow<kCount, kDistance / 2>(values);
}

// Each thread takes the value of the next in its row, and the last takes `entering`.
LOCKSTEP_DEVICE float ShiftIntoRow(float value, float entering) {
  constexpr int kShiftRowLeft = 0x101;
  return BitCast<float>(__builtin_amdgcn_update_dpp(BitCast<int>(entering), BitCast<int>(value),
                                                    kShiftRowLeft, 15, 15, false));
}

// A float that packed FMAs take for both their halves. gfx950 now and then drops a product if that
// float is the high half of a pair of registers, so there it is moved to a register of its own.
LOCKSTEP_DEVICE float ForBroadcast(float value) {
#ifdef LOCKSTEP_BROADCAST_LOW_HALVES_ONLY
  asm("" : "+v"(value));
#endif
  return value;
}

// Floats in LDS: for each token k, kCount for each of kSide threads. The threads are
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

  LOCKSTEP_DEVICE LdsAddress At(int k, int position) const {
    return first + k * kPitch + 4 * position;
  }

  LdsAddress first;
};

}  // namespace lockstep::reproducible
