// A workgroup that runs along the chunks of a segment. Its first four waves are producers, which
// only copy, so that no wait for memory holds up a product. The others each multiply some columns.
//
// Besides what chunk_wave.h asks of it, the chip's Feed has Produce(), the producers' whole work.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/chunk_wave.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/overwriting.h"
#include "common/ops/gdn/kernel/records.h"
#include "common/ops/gdn/kernel/refined_chunk.h"
#include "common/ops/gdn/kernel/repair.h"
#include "common/ops/gdn/kernel/shield.h"
#include "common/ops/gdn/kernel/slots.h"
#include "common/ops/gdn/kernel/work.h"

namespace lockstep::gdn {

LOCKSTEP_DEVICE StateMatrix InWorkspace(char* state) {
  return {.data = state, .is_value_major = true};
}

// A first segment starts from the sequence's state, so it ends with the true state at its cut.
// Others start from zeros, and leave the rest to their maps.
template <typename Wave, typename Corner>
LOCKSTEP_DEVICE void FindMap(const SegmentWork& work, Wave& wave, typename Wave::State& state,
                             Corner corner) {
  const auto& params = KernelArgument<WholeParams>();
  const CutSequence& sequence = work.sequence;
  if (work.is_map) {
    state.StartMap(corner);
  } else {
    state.Load(work.segment == 0 ? InitialState(params, sequence.whole) : StateMatrix{},
               params.batch.value_dim, corner);
    if (work.segment == 0) state.Store(InWorkspace(sequence.InitialCopy(params)), 0, corner);
  }
  wave.Start();
#pragma nounroll
  for (int chunk = 0; chunk < work.tokens.Chunks(); ++chunk) wave.Run(chunk);
  if (work.is_map) state.EndMap();
  const auto& fresh = FreshKernelArgument<WholeParams>();
  state.Store(work.is_map ? StateMatrix{sequence.MapOf(fresh, work.segment)}
                          : InWorkspace(sequence.StateAfter(fresh, work.segment)),
              fresh.batch.key_dim, corner);
  if (work.is_map && corner.key == 0 && corner.column == 0)
    WriteGlobal(&sequence.PrecisionAfter(fresh, work.segment)->map,
                BitCast<Words<8>>(wave.Limits()));
}

template <typename Repairer, typename Place, typename Wave, typename Corner>
LOCKSTEP_DEVICE void FindOutputs(const SegmentWork& work, const Place& place, Wave& wave,
                                 typename Wave::State& state, Corner corner) {
  const auto& params = KernelArgument<WholeParams>();
  const CutSequence& sequence = work.sequence;
  state.Load(sequence.cuts == 0
                 ? InitialState(params, sequence.whole)
                 : InWorkspace(work.segment == 0 ? sequence.InitialCopy(params)
                                                 : sequence.StateAfter(params, work.segment - 1)),
             params.batch.value_dim, corner);
  wave.Start();
  // The outer loop goes from one checkpoint to the next.
#pragma nounroll
  for (int chunk = 0; chunk < work.tokens.Chunks();) {
    const Divisor every = FreshKernelArgument<WholeParams>().checkpoints.every;
    const int token = work.first_token + chunk * kChunk;
    const int next = every.value > 1 ? (every.Quotient(token) + 1) * every.value : kNever;
    const int stop = Min((next - work.first_token) >> __builtin_ctz(kChunk), work.tokens.Chunks());
#pragma nounroll
    do {
      wave.Run(chunk);
    } while (++chunk < stop);
    if (next > work.first_token + work.tokens.length) break;
    const auto& fresh = FreshKernelArgument<WholeParams>();
    state.Store(CheckpointAfter(fresh, sequence.whole, next), fresh.batch.value_dim, corner);
  }

  const auto store_final = [&] {
    const auto& fresh = FreshKernelArgument<WholeParams>();
    if (work.is_last)
      state.Store(SlotsOf(fresh, sequence.whole).Output(), fresh.batch.value_dim, corner);
  };
  // Whatever was not finite in the state has stayed so.
  if (wave.IsDoubtful() || state.IsDoubtful()) [[unlikely]] {
    Repairer repairer(work, place);
    store_final();
    repairer.Run();
    return;
  }
  store_final();
}

template <typename Mma, Config kConfig, template <Config> class FeedOf, int kXcds>
LOCKSTEP_DEVICE void RunAlongChunks() {
  using Feed = FeedOf<kConfig>;
  using Wave = ChunkWave<Mma, kConfig, Feed>;
  PrefetchKernelArgument<sizeof(WholeParams)>();
  const auto& params = KernelArgument<WholeParams>();
  const SegmentWork work = SegmentWork::Find<kConfig.pass, kXcds>(params);
  if (!work.exists) return;
  const ChunkViews views(params, work.tokens, work.first_column, work.is_map ? 0 : work.columns);
  const Place<Mma::kLayout> place;
  Feed feed(place);
  if (Uniform(ThreadId()) < kWaves * Mma::kLayout.wave_size) {
    feed.Produce(views);
    return;
  }
  if (kTile * kConfig.tiles * place.wave >= work.columns) return;

  __builtin_amdgcn_s_setprio(1);
  typename Wave::State state;
  const auto corner = Wave::State::Corner::Of(place, work.first_column);
  Wave wave(views, place, feed, state, work.is_map);
  if constexpr (kConfig.HasOutputs()) {
    FindOutputs<RepairingWave<Mma, kConfig, Feed::kPanel>>(work, place, wave, state, corner);
  } else {
    FindMap(work, wave, state, corner);
  }
}

}  // namespace lockstep::gdn
