// Leaves out the keys at either end that a custom mask hides from a whole tile.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

// Every wave reads the tile's mask for itself, and each lane a piece of every token's row.
template <int kWaveSize>
LOCKSTEP_DEVICE KeyRange KeysInMask(const AttentionParams& params, const AttentionWork& work) {
  constexpr int kPieceKeys = 56;  // Eight bytes hold them wherever they start.
  constexpr int kTokensAtOnce = 8;
  const RareOptions& options = params.options;
  if (work.keys.end - work.keys.begin <= 2 * kIterationKeys) return work.keys;
  const char* const mask =
      reinterpret_cast<const char*>(options.mask) +
      (options.mask_indptr != nullptr ? ReadConstant(options.mask_indptr, work.request) : 0);
  const int last_token = params.group.Quotient(work.end_row - 1);
  KeyRange seen = {work.keys.end, work.keys.begin};
#pragma nounroll
  for (int first = work.keys.begin; first < work.keys.end; first += kWaveSize * kPieceKeys) {
    const int key = Min(first + FreshLaneId<kWaveSize>() * kPieceKeys, work.keys.end - 1);
    // The last pieces are read from further back, so that no read leaves the row.
    const int from = Min(key, work.kv_len - 57);
    uint64_t bits = 0;
#pragma nounroll
    for (int token = params.group.Quotient(work.first_row); token <= last_token;
         token += kTokensAtOnce) {
      Unroll<kTokensAtOnce>([&](int i) {
        const int64_t bit = int64_t{Min(token + i, last_token)} * work.kv_len + from;
        bits |= ReadGlobal<uint64_t>(mask + (bit >> 3)) >> (bit & 7);
      });
    }
    bits = bits >> (key - from) & ((uint64_t{1} << Min(kPieceKeys, work.keys.end - key)) - 1);
    const uint64_t lanes = __builtin_amdgcn_ballot_w64(bits != 0);
    if (lanes == 0) continue;
    const int begin = key + __builtin_ctzg(bits, 0);
    const int end = key + 64 - __builtin_clzg(bits, 0);
    seen = {Min(seen.begin, __builtin_amdgcn_readlane(begin, __builtin_ctzll(lanes))),
            __builtin_amdgcn_readlane(end, 63 - __builtin_clzll(lanes))};
  }
  return {Min(seen.begin, seen.end), seen.end};
}

}  // namespace lockstep
