// Tells the chain at which cuts the maps have lost too much.
//
// A map is found without the state, so no chunk of it is refined when a token overwrites a large
// value. Its errors are relative to the state that it multiplies, and then fade as ordinary vectors
// do. They are too large if that state passes the segment's state limit.
#pragma once

#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/ops/gdn/config.h"

namespace lockstep::gdn {

template <typename Tile, int kCount>
LOCKSTEP_DEVICE float SumOfSquares(const Tile (&tiles)[kCount]) {
  constexpr int kPairs = sizeof(Tile) / 8;
  Vector<float, 2> sums = 0;
  Unroll<kCount * kPairs>([&](int i) {
    const auto pair = BitCast<Vector<float, 2>>(Part<8>(tiles[i / kPairs], i % kPairs));
    sums = __builtin_elementwise_fma(pair, pair, sums);
  });
  return sums[0] + sums[1];
}

// For a tile of columns. Each wave has a tile of their key channels, and those rows of the map.
template <int kWaveSize, int kKeys>
class MapError {
  static constexpr int kKeyTiles = kKeys / kTile;

 public:
  static constexpr int kLdsBytes = 2 * kKeyTiles * 8;

  // A lane's sums of squares, of a segment's map and of the state before it.
  struct Squares {
    float map;
    float state;
  };

  LOCKSTEP_DEVICE explicit MapError(LdsAddress lds) : lds_(lds) {}

  // Before the step's barrier.
  LOCKSTEP_DEVICE void Share(int segment, int wave, Squares squares) const {
    WriteLds(At(segment, wave), Vector<float, 2>{SumOfWave<kWaveSize>(squares.map),
                                                 SumOfWave<kWaveSize>(squares.state)});
  }

  // After it.
  LOCKSTEP_DEVICE void Advance(int segment, float inverse_state_limit) {
    const auto parts = BitCast<Vector<float, 2>>(ReadLds<8>(At(segment, ThreadId() % kKeyTiles)));
    const float fading = OfLane(kKeyTiles - 1, SumsInRow(parts[0])) / kKeys;
    const float state = OfLane(kKeyTiles - 1, SumsInRow(parts[1])) / (kKeys * kTile);
    excess_ = __builtin_fmaxf(excess_, state * inverse_state_limit) * fading;
  }

  // So is a state whose squares have overflowed.
  LOCKSTEP_DEVICE bool IsTooLarge() const { return !(excess_ <= 1); }

 private:
  LOCKSTEP_DEVICE LdsAddress At(int segment, int wave) const {
    return lds_ + 8 * ((segment & 1) * kKeyTiles + wave);
  }

  LdsAddress lds_;
  float excess_ = 0;
};

}  // namespace lockstep::gdn
