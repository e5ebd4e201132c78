// Sums across a wave, all of whose lanes must be active.
#pragma once

#include "common/device/builtins.h"

namespace lockstep {

template <typename T>
LOCKSTEP_DEVICE T FromLane(int lane, T value) {
  return BitCast<T>(__builtin_amdgcn_ds_bpermute(lane * 4, BitCast<int>(value)));
}

// `lane` is the same in every lane.
template <typename T>
LOCKSTEP_DEVICE T OfLane(int lane, T value) {
  return BitCast<T>(__builtin_amdgcn_readlane(BitCast<int>(value), lane));
}

// Within each row of 16 lanes, the sum of the values up to a lane's own.
template <int kShift = 1, typename T>
LOCKSTEP_DEVICE T SumsInRow(T value) {
  constexpr int kRowShiftRight = 0x110;
  value += BitCast<T>(
      __builtin_amdgcn_update_dpp(0, BitCast<int>(value), kRowShiftRight + kShift, 15, 15, true));
  if constexpr (kShift < 8) return SumsInRow<2 * kShift>(value);
  return value;
}

template <int kWaveSize, typename T>
LOCKSTEP_DEVICE T SumUpToLane(T value) {
  const T in_row = SumsInRow(value);
  T sum = in_row;
  UnrollRange<1, kWaveSize / 16>(
      [&](int row) { sum += LaneId<kWaveSize>() >= 16 * row ? OfLane(16 * row - 1, in_row) : 0; });
  return sum;
}

template <int kWaveSize, typename T>
LOCKSTEP_DEVICE T SumOfWave(T value) {
  const T in_row = SumsInRow(value);
  T sum = OfLane(15, in_row);
  UnrollRange<1, kWaveSize / 16>([&](int row) { sum += OfLane(16 * row + 15, in_row); });
  return sum;
}

}  // namespace lockstep
