// Where each sequence's chunks start in the scan's h. One wave finds them all.
#pragma once

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/prefix_sum.h"

namespace lockstep::gdn {

template <int kWaveSize>
LOCKSTEP_DEVICE void WriteChunkOffsets(const OffsetsParams& params) {
  using Counts = PerItem<int, kWaveSize>;
  const Batch& batch = params.batch;
  const LdsAddress area = AllocateLds<Counts::kScanBytes>();
  const Buffer starts(reinterpret_cast<const char*>(batch.starts), 4 * (batch.sequences + 1));
  const Buffer offsets(reinterpret_cast<char*>(params.chunk_offsets), 4 * (batch.sequences + 1));
  int before = 0;
  for (int first = 0; first <= batch.sequences; first += kChunk) {
    // Entry n sums the sequences that end at entries 1 to n of `starts`.
    Counts counts = Counts::Of([&](int, int item) {
      const auto start = [&](int n) { return BitCast<int>(starts.Load<4>(4 * Max(n, 0))); };
      return CeilDiv(Max(start(first + item) - start(first + item - 1), 0), kChunk);
    });
    const LdsAddress sums = counts.PrefixSum(area);
    Counts::ForEach([&](int reg, int item) {
      offsets.Store<4>(4 * (first + item), BitCast<Words<4>>(before + counts.values[reg]));
    });
    before += BitCast<int>(ReadLds<4>(sums + 4 * (kChunk - 1)));
  }
}

}  // namespace lockstep::gdn
