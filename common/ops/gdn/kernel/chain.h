// Chains the segments of a sequence. At each cut but the first, the state so far holds only what
// the segment before it added. This pass adds the map of that segment times the state before it.
//
// A workgroup has a tile of one head's columns, and each wave a tile of the key channels. Both
// factors count as a high and a low bf16, since a map that forgets little would pile up errors.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/map_error.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "common/ops/gdn/kernel/work.h"

namespace lockstep::gdn {

template <typename Mma, int kKeys, int kXcds, typename LdsBarrier>
LOCKSTEP_DEVICE void ChainSegments(const WholeParams& params, const LdsBarrier& lds_barrier) {
  using Accumulator = Mma::Accumulator;
  using Operand = Mma::Operand;
  using Error = MapError<Mma, kKeys>;
  constexpr int kRun = Mma::kLayout.run;
  constexpr int kWaveSize = Mma::kLayout.wave_size;
  constexpr int kKeyTiles = kKeys / kTile;
  // A tile, as a lane's high part and then its low part.
  using Parts = Words<4 * kRun>;
  constexpr int kUnits = sizeof(Parts) / kChunkBytes;
  constexpr int kUnitBytes = kChunkBytes * kWaveSize;
  constexpr int kStateBytes = kKeyTiles * kUnits * kUnitBytes;

  PrefetchKernelArgument<sizeof(WholeParams)>();
  const GridItem item = GridItem::Find<kXcds>(params.grid);
  if (item.place >= params.grid.places) return;
  const bool by_sequence = params.chains_by_sequence != 0;
  const CutSequence sequence = CutSequence::Find(
      params, by_sequence ? item.place : CutSequence::OwnerOf(params, item.place), item.head);
  if (sequence.cuts < 2 || (!by_sequence && item.place != sequence.first_cut)) return;

  const Place<Mma::kLayout> place = {.wave = Uniform(ThreadId() / kWaveSize)};
  const unsigned in_state =
      4 * ((kTile * item.slice + place.index) * kKeys + kTile * place.wave + place.FirstRow());
  const unsigned in_map = 4 * ((kTile * place.wave + place.index) * kKeys + place.FirstRow());
  const LdsAddress all = AllocateLds<2 * kStateBytes + Error::kLdsBytes>();
  const LdsAddress lds = all + kChunkBytes * place.lane;
  Error error(all + 2 * kStateBytes);
  const auto split = [](const Accumulator& tile) {
    Parts parts;
    Unroll<kRun / 2>([&](int i) {
      parts[i] = Mma::NarrowOperand(tile[2 * i], tile[2 * i + 1]);
      parts[kRun / 2 + i] = LowPair<Mma, DataType::kBf16>(tile[2 * i], tile[2 * i + 1], parts[i]);
    });
    return parts;
  };
  const auto operand = [](const Parts& first, const Parts& second, int part) {
    Operand fragment;
    SetPart(fragment, 0, Part<2 * kRun>(first, part));
    SetPart(fragment, 1, Part<2 * kRun>(second, part));
    return fragment;
  };

  Accumulator map[kKeyTiles];
  Accumulator added;
  Words<sizeof(MapLimits)> next_limits;
  const auto fetch = [&](int segment) {
    added = ReadGlobal<Accumulator>(sequence.StateAfter(params, segment) + in_state);
    next_limits = ReadGlobal<Words<sizeof(MapLimits)>>(
        reinterpret_cast<char*>(&sequence.PrecisionAfter(params, segment)->map));
    const char* const rows = sequence.MapOf(params, segment) + in_map;
    Unroll<kKeyTiles>([&](int i) { map[i] = ReadGlobal<Accumulator>(rows + 4 * kTile * i); });
  };
  // One wave judges each cut, once its size has passed a barrier.
  const auto judge = [&](int cut) {
    const float size = error.Size(cut);
    char* const verdicts = reinterpret_cast<char*>(sequence.PrecisionAfter(params, cut)->imprecise);
    if (place.lane == 0)
      WriteGlobal(verdicts + item.slice, static_cast<uint8_t>(error.IsTooLarge(size)));
    return size;
  };
  auto state = ReadGlobal<Accumulator>(sequence.StateAfter(params, 0) + in_state);
  // A step takes as long as its map needs to reach the compute unit, so one ahead is enough. The
  // largest leaves no registers for that.
  constexpr bool kFetchesAhead = kKeys < 256;
  if (kFetchesAhead) fetch(1);
#pragma nounroll
  for (int segment = 1; segment < sequence.cuts; ++segment) {
    if (!kFetchesAhead) fetch(segment);
    const LdsAddress shared = lds + (segment & 1) * kStateBytes;
    const Parts own = split(state);
    Unroll<kUnits>([&](int unit) {
      WriteLds(shared + (place.wave * kUnits + unit) * kUnitBytes, Part<kChunkBytes>(own, unit));
    });
    error.Share(segment - 1, place.wave, state);
    Parts rows[kKeyTiles];
    Unroll<kKeyTiles>([&](int i) { rows[i] = split(map[i]); });
    const auto limits = BitCast<MapLimits>(next_limits);
    state = added;
    if (kFetchesAhead && segment + 1 < sequence.cuts) fetch(segment + 1);
    lds_barrier();
    Unroll<kKeyTiles / 2>([&](int fragment) {
      if (!kFetchesAhead) SchedBarrier();
      Parts columns[2];
      Unroll<2 * kUnits>([&](int i) {
        SetPart(columns[i / kUnits], i % kUnits,
                ReadLds<kChunkBytes>(shared + (2 * kUnits * fragment + i) * kUnitBytes));
      });
      // The low parts' product is too small to count.
      Unroll<3>([&](int i) {
        state = Product<Mma>(operand(rows[2 * fragment], rows[2 * fragment + 1], i / 2),
                             operand(columns[0], columns[1], i % 2), state);
      });
    });
    WriteGlobal(sequence.StateAfter(params, segment) + in_state, state);
    if (place.wave == 0) error.Add(judge(segment - 1), limits);
  }
  error.Share(sequence.cuts - 1, place.wave, state);
  lds_barrier();
  if (place.wave == 0) judge(sequence.cuts - 1);
}

}  // namespace lockstep::gdn
