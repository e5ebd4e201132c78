// Tells the chain at which cuts the maps have lost too much.
//
// A map is found without the state, so no chunk of it is refined when a token overwrites a large
// value. Its errors are relative to the state that it multiplies, which is harmless while that is
// within the segment's state limit. Only the decay is sure to make them fade.
#pragma once

#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/ops/gdn/config.h"

namespace lockstep::gdn {

// For a tile of columns, of which each wave has a tile of the key channels. Sizes are mean squares.
template <typename Mma, int kKeys>
class MapError {
  static constexpr int kKeyTiles = kKeys / kTile;
  // Or one token whose v is 0 would outlast any decay.
  static constexpr float kMostExcess = 0x1p40F;
  static constexpr float kMostShrinkage = 6;

 public:
  static constexpr int kLdsBytes = 2 * kKeyTiles * 4;

  LOCKSTEP_DEVICE explicit MapError(LdsAddress lds) : lds_(lds) {}

  // The wave's tile of the state at that cut. A barrier must follow before Size().
  LOCKSTEP_DEVICE void Share(int cut, int wave, Mma::Accumulator tile) const {
    float squares = 0;
    Unroll<Mma::kLayout.run>(
        [&](int row) { squares = __builtin_fmaf(tile[row], tile[row], squares); });
    WriteLds(At(cut, wave), SumOfWave<Mma::kLayout.wave_size>(squares));
  }
  LOCKSTEP_DEVICE float Size(int cut) const {
    const auto part = BitCast<float>(ReadLds<4>(At(cut, ThreadId() % kKeyTiles)));
    return OfLane(kKeyTiles - 1, SumsInRow(part)) / (kKeys * kTile);
  }

  // Adds the errors of a segment that starts from a state of that size.
  LOCKSTEP_DEVICE void Add(float size, const MapLimits& map) {
    const float excess = __builtin_fminf(size * map.inverse_state_limit, kMostExcess);
    const float fading = map.decay * map.decay;
    excess_ = __builtin_fmaxf(excess_, excess) * fading;
    source_ = __builtin_fmaxf(source_, excess > 1 ? size : 0) * fading;
  }

  // Beside the values that tokens write, or beside a state of that size, which may have faded too.
  LOCKSTEP_DEVICE bool IsTooLarge(float size) const {
    return excess_ > 1 || source_ > kMostShrinkage * size;
  }

 private:
  LOCKSTEP_DEVICE LdsAddress At(int cut, int wave) const {
    return lds_ + 4 * ((cut & 1) * kKeyTiles + wave);
  }

  LdsAddress lds_;
  float excess_ = 0;  // Of a state over its limit.
  float source_ = 0;  // The size of a state that was over its limit.
};

}  // namespace lockstep::gdn
