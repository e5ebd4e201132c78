// The products of a chunk in their order. Each takes one fragment from LDS.
#pragma once

#include <cstdint>

#include "common/ops/gdn/config.h"

namespace lockstep::gdn {

template <Config kConfig, int kPanel>
struct ChunkOrder {
  enum Kind : uint8_t { kKeys, kQueries, kSolve, kMix, kUpdate };
  struct Step {
    Kind kind;
    int panel;
    int tile;      // Of tokens, or in an update of the panel's keys.
    int fragment;  // Of the panel's keys, or else of tokens.

    // A row of T or P ends with the tile on its diagonal.
    constexpr bool IsHalfEmpty() const {
      return (kind == kSolve || kind == kMix) && tile == 2 * fragment;
    }
  };

  static constexpr int kPanels = kConfig.key_dim / kPanel;
  static constexpr int kFragments = kPanel / kDepth;
  static constexpr int kSides = kConfig.HasOutputs() ? 2 : 1;
  static constexpr int kPerPanel = kTokenTiles * kFragments;
  static constexpr int kPerTriangle = 6;

  // Where the last panel's keys, the triangles and the updates begin.
  static constexpr int kLastKeys = (kPanels - 1) * kSides * kPerPanel;
  static constexpr int kTriangles = kPanels * kSides * kPerPanel;
  static constexpr int kUpdates = kTriangles + kSides * kPerTriangle;
  static constexpr int kEnd = kUpdates + kPanels * kPerPanel;

  static constexpr Step At(int n) {
    if (n < kTriangles) {
      return {n / kPerPanel % kSides == 0 ? kKeys : kQueries, n / kPerPanel / kSides,
              n % kPerPanel / kFragments, n % kFragments};
    }
    if (n < kUpdates) {
      const int i = (n - kTriangles) % kPerTriangle;
      return {n - kTriangles < kPerTriangle ? kSolve : kMix, 0, i < 4 ? i : i - 2, i / 4};
    }
    const int i = (n - kUpdates) % kPerPanel;
    return {kUpdate, (n - kUpdates) / kPerPanel, i % (2 * kFragments), i / (2 * kFragments)};
  }

  // The number of a product among those with its triangle.
  static constexpr int InTriangle(Step step) { return step.tile + 2 * step.fragment; }

  static constexpr bool StartsStep(int n) {
    if (n <= kTriangles) return n > 0 && n % (kSides * kPerPanel) == 0;
    return n > kUpdates && (n - kUpdates) % kPerPanel == 0;
  }
};

}  // namespace lockstep::gdn
