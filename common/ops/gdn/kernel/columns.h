// Some columns of a state, with all their key channels, in one wave's accumulators.
//
// Column i of a wave's tile j is its value channel i * tiles + j, which makes a lane's values of
// one token adjacent in memory.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "common/ops/gdn/kernel/slots.h"

namespace lockstep::gdn {

// Key channels lie in LDS in panels of kPanel.
template <typename Mma, Config kConfig, int kPanel>
struct Columns {
  using Accumulator = Mma::Accumulator;
  static constexpr int kRun = Mma::kLayout.run;
  static constexpr int kTiles = kConfig.tiles;
  static constexpr int kKeyTiles = kConfig.key_dim / kTile;
  static constexpr KeyOrder kOrder = Mma::KeyOrderOf(kPanel);

  // A lane has kRun adjacent channels of a tile of keys. These start here, from its first.
  static constexpr int KeyOffset(int key_tile) {
    const int in_panel = key_tile % (kPanel / kTile);
    return (key_tile - in_panel) * kTile + in_panel / 2 * kOrder.per_fragment +
           in_panel % 2 * kOrder.per_run;
  }

  // Where a lane has its entries.
  struct Corner {
    static LOCKSTEP_DEVICE Corner Of(const Place<Mma::kLayout>& place, int first_column) {
      return {place.group * kOrder.per_group,
              first_column + kTiles * (kTile * place.wave + place.index)};
    }

    int key;
    int column;
  };

  // A map only shrinks, and old contents that are large enough make its small entries count. So in
  // f16 it starts as a multiple of the identity, which keeps those clear of the subnormals.
  static constexpr float kMapUnit = kConfig.type == DataType::kF16 ? 0x1p10F : 1;

  LOCKSTEP_DEVICE void StartMap(Corner corner) {
    ForEach([&](Entry at) {
      Set(at,
          KeyOffset(at.key_tile) + at.row - at.tile == corner.column - corner.key ? kMapUnit : 0);
    });
  }
  LOCKSTEP_DEVICE void EndMap() {
    ForEach([&](Entry at) { Set(at, Get(at) * (1 / kMapUnit)); });
  }

  // `width` is the number of columns that the matrix has.
  LOCKSTEP_DEVICE void Load(const StateMatrix& matrix, int width, Corner corner) {
    if (matrix.data == nullptr) {
      ForEach([&](Entry at) { Set(at, 0); });
      return;
    }
    if (matrix.is_bf16) {
      ForRuns<2>(matrix, width, corner, [&]<int kCount>(const char* address, const auto& at) {
        const auto words = ReadRegisters<2 * kCount>(address);
        Unroll<kCount>([&](int i) { Set(at(i), WidenBf16(words, i)); });
      });
    } else {
      ForRuns<4>(matrix, width, corner, [&]<int kCount>(const char* address, const auto& at) {
        const auto words = ReadRegisters<4 * kCount>(address);
        Unroll<kCount>([&](int i) { Set(at(i), BitCast<float>(words[i])); });
      });
    }
    ForEach([&](Entry at) { Set(at, Canonical(Get(at))); });
  }

  LOCKSTEP_DEVICE void Store(const StateMatrix& matrix, int width, Corner corner) const {
    if (matrix.data == nullptr) return;
    if (matrix.is_bf16) {
      ForRuns<2>(matrix, width, corner, [&]<int kCount>(char* address, const auto& at) {
        const auto words = Narrowed<Mma, kCount>([&](int i) { return Get(at(i)); });
        if constexpr (kCount == 1) {
          WriteGlobal(address, static_cast<uint16_t>(words[0]));
        } else {
          WriteGlobal(address, words);
        }
      });
    } else {
      ForRuns<4>(matrix, width, corner, [&]<int kCount>(char* address, const auto& at) {
        Words<4 * kCount> words;
        Unroll<kCount>([&](int i) { words[i] = BitCast<uint32_t>(Get(at(i))); });
        WriteGlobal(address, words);
      });
    }
  }

  LOCKSTEP_DEVICE bool IsDoubtful() const {
    FiniteProbe probe;
    Unroll<kKeyTiles * kTiles>([&](int i) { probe.Add(tiles[i / kTiles][i % kTiles]); });
    return probe.FiredInAnyLane();
  }

  Accumulator tiles[kKeyTiles][kTiles];

 private:
  struct Entry {
    int key_tile;
    int row;
    int tile;
  };

  LOCKSTEP_DEVICE float Get(Entry at) const { return tiles[at.key_tile][at.tile][at.row]; }
  LOCKSTEP_DEVICE void Set(Entry at, float value) { tiles[at.key_tile][at.tile][at.row] = value; }

  template <typename Visit>
  static LOCKSTEP_DEVICE void ForEach(const Visit& visit) {
    Unroll<kKeyTiles * kTiles>(
        [&](int i) { Unroll<kRun>([&](int row) { visit(Entry{i / kTiles, row, i % kTiles}); }); });
  }

  // Calls visit<count>(address, at) for each run of the lane's entries that is adjacent in memory;
  // at(i) is its ith entry. Pinned, or all offsets would be computed before the loop over chunks.
  template <int kElementBytes, typename Visit>
  static LOCKSTEP_DEVICE void ForRuns(const StateMatrix& matrix, int width, Corner corner,
                                      const Visit& visit) {
    if (matrix.is_value_major) {
      const unsigned first =
          kElementBytes * PinnedPerLane(corner.column * kConfig.key_dim + corner.key);
      Unroll<kKeyTiles * kTiles>([&](int n) {
        const int tile = n / kKeyTiles;
        const int key_tile = n % kKeyTiles;
        visit.template operator()<kRun>(
            matrix.data + first + kElementBytes * (tile * kConfig.key_dim + KeyOffset(key_tile)),
            [&](int i) { return Entry{key_tile, i, tile}; });
      });
    } else {
      const unsigned first = kElementBytes * PinnedPerLane(corner.key * width + corner.column);
      const unsigned pitch = kElementBytes * Pinned(width);
      Unroll<kKeyTiles * kRun>([&](int n) {
        visit.template operator()<kTiles>(
            matrix.data + (first + (KeyOffset(n / kRun) + n % kRun) * pitch),
            [&](int i) { return Entry{n / kRun, n % kRun, i}; });
      });
    }
  }
};

// For a chip's feed: a fragment of a tile of tokens of k or q, from a panel in LDS.
template <typename Mma, int kPanel, typename Rows>
LOCKSTEP_DEVICE Mma::Operand ReadKeyFragment(const Rows& from, const Place<Mma::kLayout>& place,
                                             int token_tile, int fragment) {
  constexpr int kRun = Mma::kLayout.run;
  constexpr KeyOrder kOrder = Mma::KeyOrderOf(kPanel);
  constexpr int kBytes = Min(kOrder.per_run == kRun ? 4 * kRun : 2 * kRun, kChunkBytes);
  typename Mma::Operand operand;
  Unroll<4 * kRun / kBytes>([&](int i) {
    SetPart(operand, i,
            from.template Read<kBytes>(
                {place.index, 2 * place.group * kOrder.per_group},
                {kTile * token_tile, 2 * (fragment * kOrder.per_fragment + i * kOrder.per_run)}));
  });
  return operand;
}

}  // namespace lockstep::gdn
