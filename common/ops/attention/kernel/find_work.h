// Finds a workgroup's work from its number.
#pragma once

#include <cstddef>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/grid.h"
#include "common/ops/attention/kernel/balance.h"
#include "common/ops/attention/kernel/mask_range.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

// Bisects for the request that owns a tile's number, and makes the number count within it.
template <int kRows>
LOCKSTEP_DEVICE void FindRequestOfTile(const AttentionParams& params, TilePart& at) {
  const auto first_tile = [&](int request) {
    return FirstTileOfRequest(request, ReadConstant(params.qo_indptr, request) * params.group.value,
                              kRows);
  };
  int low = 0;
  int high = params.requests;
  while (high - low > 1) {
    const int middle = (low + high) >> 1;
    (first_tile(middle) <= at.tile ? low : high) = middle;
  }
  at.request = low;
  at.tile -= first_tile(low);
}

template <AttentionConfig kConfig, int kWaveSize, int kXcds, bool kSplitsKeys = true>
LOCKSTEP_DEVICE AttentionWork FindAttentionWork(const AttentionParams& params) {
  constexpr int kRows = kConfig.Rows();
  PrefetchKernelArgument<offsetof(AttentionParams, options.rope_steps)>();
  TilePart at = params.grid.Find<kXcds>(WorkgroupId());
  const bool is_balanced = kSplitsKeys && params.balance.shares != 0;
  if (at.request >= (params.tiles_numbered_through || is_balanced ? 1 : params.requests)) return {};
  AttentionWork work;
  int parts = params.parts.value;
  if (is_balanced) {
    if constexpr (kSplitsKeys) {
      constexpr PartOrder kOrder = kConfig.OnlyStreams() ? PartOrder::kAll : PartOrder::kMixed;
      const BalancedPart part = Balancer<kWaveSize>(params).template Find<kOrder>(
          params.grid.Tiles() - 1 - at.tile, at.kv_head);
      work = part.work;
      parts = part.parts;
    }
  } else {
    if (params.tiles_numbered_through) FindRequestOfTile<kRows>(params, at);
    if (at.tile < 0) return {};
    work = {.request = at.request, .kv_head = at.kv_head, .part = at.part};
    FindLengths(params, work);
    if (at.tile >= CeilDiv(work.q_len * params.group.value, kRows)) return {};
    work.TakeTile(params, at.tile, kRows);
  }
  if (work.IsSpare()) return {};
  work.wave = kConfig.tile.streams ? 0 : Uniform(ThreadId() / kWaveSize);
  if constexpr (kConfig.HasRareOptions()) {
    if (params.options.mask != nullptr) work.keys = KeysInMask<kWaveSize>(params, work);
  }
  if (kSplitsKeys && parts > 1) work.TakePart(parts);

  work.logit_scale = params.logit_scale;
  if (params.has_device_scales) {
    const auto& all = KernelArgument<AttentionParams>();
    work.logit_scale = UniformFloat(params.logit_scale * ScaleOf(all.q_descale, work) *
                                    ScaleOf(all.k_descale, work));
  }
  return work;
}

}  // namespace lockstep
