// Finds the tokens that replace a value far larger than their own. In bf16, the rounding errors of
// the old value would stay behind and outweigh the new one.
//
// A wave decides for its own columns, by the RMS of what a token recalls there. That takes sums
// across lanes, so the loop over chunks only marks the tokens that are too large in a single lane.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/chunk_wave.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/prefix_sum.h"
#include "common/ops/gdn/kernel/square.h"

namespace lockstep::gdn {

// Shifts in a bit for each token of the nth pair, once for all tiles of columns.
template <typename Mma, Config kConfig, typename Feed>
LOCKSTEP_DEVICE void ChunkWave<Mma, kConfig, Feed>::Mark(const Chunk& now, int n,
                                                         const TokenScales& limits,
                                                         uint32_t& marks) {
  const Pair at = Pair::Number(n);
  if (at.tile > 0) return;
  Unroll<2>([&](int i) {
    float room = limits[at.of][at.row + i];
    Unroll<kTiles>([&](int tile) {
      const float recalled = now.recalled[at.of][tile][at.row + i];
      room = __builtin_fmaf(-recalled, recalled, room);
    });
    marks = __builtin_amdgcn_alignbit(marks, BitCast<uint32_t>(room), 31);
  });
  marks = Here(marks);
}

// The first such token, if it comes before `first_refined`.
template <typename Mma, Config kConfig, typename Feed>
LOCKSTEP_DEVICE int ChunkWave<Mma, kConfig, Feed>::FirstOverwriting(const Chunk& now,
                                                                    uint32_t marks,
                                                                    int first_refined) {
  // What this branch did not use, the compiler would compute only after it, where nothing hides it.
  // Pinning each value would confine it to the first 256 registers.
  Operand used = {};
  Unroll<kTokenFragments * kTiles>([&](int i) { used ^= now.residuals[i / kTiles][i % kTiles]; });
  Unroll<kDecaysEarly ? kKeyTiles * kTiles : 0>(
      [&](int i) { used ^= BitCast<Operand>(state_.tiles[i / kTiles][i % kTiles]); });
  Here(__builtin_reduce_xor(used));
  feed_.ForgetAddresses();
  const Place<Mma::kLayout> place = place_.Fresh();
  int first = first_refined;
  Unroll<kTokenTiles>([&](int of) __attribute__((flatten)) {
    const auto is_marked = [&](int row, int rows) {
      return (marks >> (kChunkValues - of * kRun - row - rows) & ((1 << rows) - 1)) != 0;
    };
    if (kTile * of >= first_refined || !AnyLane(is_marked(0, kRun))) return;
    TokenScales limits;
    TokenScales key_scales;
    Unroll<kRun / 4>([&](int i) {
      ReadScales(kRecallLimit, of * kRun / 4 + i, limits);
      ReadScales(kKeyScale, of * kRun / 4 + i, key_scales);
    });
    if constexpr (Feed::kBringsValues)
      Unroll<kRun>([&](int row) { ReadValue(0, of * kRun + row); });
    const Accumulator most = limits[of] * key_scales[of] * key_scales[of] * (kTile * kTiles);
    float squares[kRun] = {};
    Unroll<kRun * kTiles>([&](int n) {
      const float recalled = ValueOf(of, n % kRun, n / kRun) - now.recalled[of][n / kRun][n % kRun];
      squares[n % kRun] = __builtin_fmaf(recalled, recalled, squares[n % kRun]);
    });
    reproducible::SumAcrossRow(squares);
    // Without its own mark, a token that passes by a rounding would depend on a later one's.
    Unroll<kRun>([&](int row) {
      if (squares[row] > most[row] && is_marked(row, 1))
        first = Min(first, kTile * of + place.FirstRow() + row);
    });
  });
  if (!AnyLane(first != first_refined)) return first_refined;
  return Uniform(AcrossWave<Mma::kLayout.wave_size>(first, [](int a, int b) { return Min(a, b); }));
}

}  // namespace lockstep::gdn
