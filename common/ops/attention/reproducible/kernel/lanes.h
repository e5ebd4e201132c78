// What a lane holds in reproducible attention, on either size of wave.
//
// Both products are transposed, so a lane belongs to one of the wave's 16 rows, and to one of the
// groups that share the row. A block's keys are cut into panels, in which each group has eight
// adjacent keys. A lane's weights are then already an operand of PV.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/attention/kernel/work.h"
#include "common/ops/attention/reproducible/config.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(reproducible_attention.h)

namespace lockstep::reproducible::attention {

// It has the instructions, the pace, and the copy of a stage: Begin() says whether there is one and
// where it goes, each Step() may load a part and may be repeated, and after Finish() all waves see
// it.
using Chip = LOCKSTEP_CHIP::ReproducibleAttention;
using LOCKSTEP_CHIP::kChipFp8;
using LOCKSTEP_CHIP::kWaveSize;
using LOCKSTEP_CHIP::kXcds;
using LOCKSTEP_CHIP::LdsBarrier;

inline constexpr int kGroups = kWaveSize / kWaveRows;
// A lane's results of one matrix instruction, which are adjacent rows of its tile.
inline constexpr int kResults = kWaveRows / kGroups;
inline constexpr int kPanelKeys = kGroups * kRun;
inline constexpr int kPanelTiles = kPanelKeys / kWaveRows;
inline constexpr int kPanels = kBlock / kPanelKeys;

using Run = Floats<kRun>;
using Results = Floats<kResults>;

struct Lane {
  // For a path that seldom runs. What follows from it then takes no register elsewhere.
  static LOCKSTEP_DEVICE Lane Fresh() { return {FreshLaneId<kWaveSize>()}; }

  LOCKSTEP_DEVICE int Row() const { return number % kWaveRows; }
  LOCKSTEP_DEVICE int Group() const { return number / kWaveRows; }
  // The first of its eight keys in that panel.
  LOCKSTEP_DEVICE int FirstKey(int panel) const { return panel * kPanelKeys + Group() * kRun; }
  // The key whose channels it supplies to that tile of scores.
  LOCKSTEP_DEVICE int OperandKey(int tile) const {
    return tile / kPanelTiles * kPanelKeys + tile % kPanelTiles * kResults +
           Row() / kResults * kRun + Row() % kResults;
  }

  int number = LaneId<kWaveSize>();
};

LOCKSTEP_DEVICE uint32_t Bits(float value) { return BitCast<uint32_t>(value); }
LOCKSTEP_DEVICE uint32_t LargerBits(uint32_t a, uint32_t b) { return a < b ? b : a; }

template <typename T>
LOCKSTEP_DEVICE T Fma(T a, T b, T c) {
  return __builtin_elementwise_fma(a, b, c);
}

// `?:` would choose between the operands' addresses, which puts both in memory.
template <typename T>
LOCKSTEP_DEVICE T Either(bool is_first, T first, T second) {
  return is_first ? first : second;
}

// A factor for packed instructions. Outside a loop, the compiler would keep a copy for each float.
LOCKSTEP_DEVICE float Unhoisted(float factor) {
  return BitCast<float>(PinnedPerLane(BitCast<int>(factor)));
}

// The floats of a lane's keys in a table in LDS. `own` is that of its first in panel 0.
LOCKSTEP_DEVICE Run ReadTable(LdsAddress own, int panel) {
  Words<sizeof(Run)> words;
  Unroll<2>([&](int i) { SetPart(words, i, ReadLds<16>(own + 4 * panel * kPanelKeys + 16 * i)); });
  return BitCast<Run>(words);
}

// Combines the values of a row's groups: those 16 keys apart, and then 8.
template <int kDistance = kWaveSize / 2, typename T, typename Combine>
LOCKSTEP_DEVICE T AcrossGroups(T value, const Combine& combine) {
  const Floats<2> both = Chip::BothLanes<kDistance>(BitCast<float>(value));
  const T combined = combine(BitCast<T, float>(both[0]), BitCast<T, float>(both[1]));
  if constexpr (kDistance == kWaveRows) {
    return combined;
  } else {
    return AcrossGroups<kDistance / 2>(combined, combine);
  }
}

// Combines each of the values over a group's 16 lanes. They take turns, which hides the delays.
template <int kDistance = kWaveRows / 2, int kCount, typename Combine>
LOCKSTEP_DEVICE void WithinGroup(uint32_t (&values)[kCount], const Combine& combine) {
  constexpr int kRotateRow = 0x120 + kDistance;
  Unroll<kCount>([&](int i) {
    values[i] =
        combine(values[i], __builtin_amdgcn_update_dpp(0U, values[i], kRotateRow, 15, 15, true));
  });
  SchedBarrier();
  if constexpr (kDistance > 1) WithinGroup<kDistance / 2>(values, combine);
}

// The value of that lane of the group.
template <int kRow>
LOCKSTEP_DEVICE uint32_t FromRow(uint32_t value) {
  constexpr int kShareRow = 0x150 + kRow;
  return __builtin_amdgcn_update_dpp(0U, value, kShareRow, 15, 15, true);
}

// Lets a loop that is not unrolled take an array's entries in turn, always as the first.
template <typename T, int kCount>
LOCKSTEP_DEVICE void Rotate(T (&entries)[kCount]) {
  const T first = entries[0];
  Unroll<kCount - 1>([&](int i) { entries[i] = entries[i + 1]; });
  entries[kCount - 1] = first;
}

}  // namespace lockstep::reproducible::attention
