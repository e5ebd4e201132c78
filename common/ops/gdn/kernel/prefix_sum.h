// Running sums and extremes over a chunk's worth of items, by one wave.
#pragma once

#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/ops/gdn/config.h"

namespace lockstep::gdn {

// A wave's LDS accesses run in order, so only the compiler has to be kept from swapping them.
template <typename T>
LOCKSTEP_DEVICE void Share(LdsAddress address, T value) {
  CompilerFence();
  WriteLds(address, value);
  CompilerFence();
}

// Gives every lane the same, if the order of combine() does not matter.
template <int kWaveSize, typename T, typename Combine>
LOCKSTEP_DEVICE T AcrossWave(T value, const Combine& combine) {
  Unroll<__builtin_ctz(kWaveSize)>([&](int level) {
    value = combine(value, FromLane(LaneId<kWaveSize>() ^ (1 << level), value));
  });
  return value;
}

// A value for each of kChunk items, dealt out to the lanes.
template <typename T, int kWaveSize>
struct PerItem {
  static constexpr int kPerLane = kChunk / kWaveSize;
  static constexpr int kScanBytes = 4 * (kChunk / 2 + kChunk);

  template <typename Value>
  static LOCKSTEP_DEVICE PerItem Of(const Value& value) {
    PerItem items;
    ForEach([&](int reg, int item) { items.values[reg] = value(reg, item); });
    return items;
  }

  template <typename Body>
  static LOCKSTEP_DEVICE void ForEach(const Body& body) {
    Unroll<kPerLane>([&](int reg) { body(reg, reg * kWaveSize + ThreadId()); });
  }

  LOCKSTEP_DEVICE void ShareAt(LdsAddress table) const {
    ForEach([&](int reg, int item) { Share(table + 4 * item, values[reg]); });
  }

  // Adds to each value all that come before it, through kScanBytes of LDS. Returns where it left
  // the sums.
  LOCKSTEP_DEVICE LdsAddress PrefixSum(LdsAddress area) {
    const LdsAddress table = area + 4 * (kChunk / 2);
    Share(area + 4 * ThreadId(), T{0});
    Unroll<__builtin_ctz(kChunk)>([&](int level) {
      ShareAt(table);
      ForEach([&](int reg, int item) {
        values[reg] += BitCast<T>(ReadLds<4>(table + 4 * (item - (1 << level))));
      });
    });
    ShareAt(table);
    return table;
  }

  T values[kPerLane];
};

}  // namespace lockstep::gdn
