// Copies a chunk of q, k and v to the workspace, where the copies into LDS need more alignment than
// the caller's tensors have.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/work.h"

namespace lockstep::gdn {

template <int kXcds>
LOCKSTEP_DEVICE void AlignChunk(const AlignParams& params) {
  const WholeParams& whole = params.whole;
  const ChunkWork work = ChunkWork::Find<kXcds>(whole);
  if (!work.exists) return;
  const Sequence& sequence = work.sequence;
  // A pass takes 128 bytes of every row, so each thread has two loads in flight.
  const auto copy = [&](const Tensor& source, const Tensor& target, int head, int channels) {
    if (source.data == nullptr) return;
    constexpr int kRowThreads = 8;
    constexpr int kPassRows = kAlignThreads / kRowThreads;
    constexpr int kLoads = kChunk / kPassRows;
    const GlobalView from = AtChunk(sequence.View(source, head, 2 * channels), work.chunk);
    const GlobalRows to = {AtChunk(sequence.View(target, head, 2 * channels), work.chunk)};
    const int row = ThreadId() / kRowThreads;
    for (int first = 0; first < 2 * channels; first += kRowThreads * kChunkBytes) {
      const int byte = first + ThreadId() % kRowThreads * kChunkBytes;
      Words<kChunkBytes> pieces[kLoads];
      Unroll<kLoads>([&](int i) {
        const Coord inside = {Min(row + i * kPassRows, from.rows - 1), byte};
        pieces[i] = ReadGlobal<Words<kChunkBytes>>(from.From(inside).origin);
      });
      Unroll<kLoads>([&](int i) { to.Write<kChunkBytes>({row + i * kPassRows, byte}, pieces[i]); });
    }
  };
  copy(params.v, whole.v, sequence.head, whole.batch.value_dim);
  if (whole.batch.heads_per_key.Remainder(sequence.head) != 0) return;
  copy(params.q, whole.q, sequence.key_head, whole.batch.key_dim);
  copy(params.k, whole.k, sequence.key_head, whole.batch.key_dim);
}

}  // namespace lockstep::gdn
