// The queries of a workgroup, and the keys that they see.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/grid.h"

namespace lockstep {

template <typename T>
LOCKSTEP_DEVICE T ReadEntry(const T* array, int index) {
  return GlobalPointer<const T>(array)[index];
}

// The lane's number, computed here. The compiler would keep it, and all that follows from it, in
// registers throughout the main loop.
template <int kWaveSize>
LOCKSTEP_DEVICE int FreshLaneId() {
  const unsigned all = Pinned(~0U);
  unsigned lane = __builtin_amdgcn_mbcnt_lo(all, 0);
  if (kWaveSize == 64) lane = __builtin_amdgcn_mbcnt_hi(all, lane);
  __builtin_assume(lane < kWaveSize);
  return static_cast<int>(lane);
}

LOCKSTEP_DEVICE float UniformFloat(float value) {
  return BitCast<float>(Uniform(BitCast<int>(value)));
}

// The keys from `begin` up to `end`.
struct KeyRange {
  int begin = 0;
  int end = 0;
};

// One part of one tile. It is the same in every lane, and but for `wave` in every wave.
struct AttentionWork {
  int request = 0;
  int kv_head = 0;
  int part = 0;
  int wave = 0;
  int q_begin = 0;   // The request's first token.
  int kv_begin = 0;  // Its first token, or its first entry in the page table.
  int q_len = 0;
  int kv_len = 0;
  int first_row = 0;      // Within the request.
  int end_row = 0;        // Not above first_row in a spare workgroup.
  int slot = -1;          // Of the workspace, in a part of a balanced split.
  float logit_scale = 0;  // With the scales on the device.
  KeyRange keys;          // Those of this part that some row sees. No other is needed.

  LOCKSTEP_DEVICE bool IsSpare() const { return end_row <= first_row; }

  // Blocks start at multiples of their size, wherever the tile does.
  LOCKSTEP_DEVICE int FirstBlockKey() const { return keys.begin & -kBlockKeys; }
  LOCKSTEP_DEVICE int IterationsUpTo(int end_key) const {
    const int end = Min(end_key, keys.end);
    return end > keys.begin ? CeilDiv<unsigned>(end - FirstBlockKey(), kIterationKeys) : 0;
  }
  LOCKSTEP_DEVICE int Iterations() const { return IterationsUpTo(keys.end); }

  // The mask is aligned bottom-right. With 3 queries, 5 keys, causal and window_left = 1:
  //   . x x . .
  //   . . x x .
  //   . . . x x
  LOCKSTEP_DEVICE int Diagonal(int token) const { return token + kv_len - q_len; }
  LOCKSTEP_DEVICE KeyRange SeenBy(const AttentionParams& params, int row) const {
    const int diagonal = Diagonal(params.group.Quotient(row));
    return {Max(diagonal - params.window_left, 0), Min(diagonal + params.window_right + 1, kv_len)};
  }

  LOCKSTEP_DEVICE void TakeTile(const AttentionParams& params, int tile, int tile_rows) {
    first_row = tile * tile_rows;
    end_row = Min(first_row + tile_rows, q_len * params.group.value);
    keys = {SeenBy(params, first_row).begin, SeenBy(params, Max(end_row - 1, 0)).end};
  }

  // Leaves this part its share of the iterations.
  LOCKSTEP_DEVICE void TakePart(int parts) {
    const float each =
        static_cast<float>(Iterations()) * __builtin_amdgcn_rcpf(static_cast<float>(parts));
    const auto first_key = [&](int of_part) {
      return FirstBlockKey() +
             Uniform(static_cast<int>(__builtin_fmaf(each, static_cast<float>(of_part), 0.5F))) *
                 kIterationKeys;
    };
    keys = {Max(keys.begin, first_key(part)),
            part + 1 < parts ? Min(keys.end, first_key(part + 1)) : keys.end};
  }
};

// Each lane may have a request of its own.
LOCKSTEP_DEVICE void FindLengths(const AttentionParams& params, AttentionWork& work) {
  work.q_len = params.q_len;
  work.kv_len = params.kv_len;
  if (params.qo_indptr == nullptr) return;
  work.q_begin = ReadConstant(params.qo_indptr, work.request);
  const int q_end = ReadConstant(params.qo_indptr, work.request + 1);
  if (params.kv_indptr == nullptr) {
    work.kv_begin = work.request * params.table_stride;
    work.kv_len = ReadConstant(params.kv_lengths, work.request);
  } else {
    work.kv_begin = ReadConstant(params.kv_indptr, work.request);
    const int count = ReadConstant(params.kv_indptr, work.request + 1) - work.kv_begin;
    work.kv_len = count;
    if (params.IsPaged()) {
      const int last = ReadConstant(params.kv_lengths, work.request);
      work.kv_len = count > 0 ? (count - 1) * params.page_size.value + last : 0;
    }
  }
  work.q_len = q_end - work.q_begin;
}

LOCKSTEP_DEVICE float ScaleOf(const ScaleParams& scale, const AttentionWork& work) {
  if (scale.data == nullptr) return 1;
  return ReadConstant(scale.data,
                      work.request * scale.request_stride + work.kv_head * scale.head_stride);
}

// Params are those of attention or of its merge.
template <typename Params>
LOCKSTEP_DEVICE float OutputScaleOf(float scale, const Params& params, const AttentionWork& work) {
  scale *= ScaleOf(params.v_descale, work);
  if (params.o_descale.data == nullptr) return scale;
  return scale * __builtin_amdgcn_rcpf(ScaleOf(params.o_descale, work));
}

LOCKSTEP_DEVICE float OutputScaleOf(const AttentionParams& params, const AttentionWork& work) {
  const float scale = params.result.output_scale;
  return params.has_device_scales ? OutputScaleOf(scale, params, work) : scale;
}

// Where a workgroup's results go: to the call's outputs, or unscaled to its slot.
LOCKSTEP_DEVICE AttentionResult ResultOf(const AttentionParams& params, const AttentionWork& work) {
  AttentionResult result = params.result;
  if (work.slot < 0) {
    result.output_scale = OutputScaleOf(params, work);
    return result;
  }
  const BalancedSplit& split = params.balance;
  const int group = params.group.value;
  // Such that Query::In() leads to the row's place in the slot.
  const int64_t first = int64_t{work.slot} * split.slot_rows -
                        (int64_t{work.q_begin + work.kv_head} * group + work.first_row);
  const auto rows = [&](char* data, int64_t bytes) {
    return HeadsParams{.data = data + first * bytes, .token = group * bytes, .head = bytes};
  };
  return {.o = rows(split.o, params.options.v_dim * 4),
          .lse = rows(split.lse, 4),
          .sinks = result.sinks,
          .saturation = {__FLT_MAX__, __FLT_MAX__},
          .type = DataType::kF32,
          .offset_distance = split.offset_distance};
}

// The query of one row.
struct Query {
  int token = 0;  // Within the request.
  int head = 0;

  static LOCKSTEP_DEVICE Query OfRow(const AttentionParams& params, const AttentionWork& work,
                                     int row) {
    return {params.group.Quotient(row),
            work.kv_head * params.group.value + params.group.Remainder(row)};
  }

  LOCKSTEP_DEVICE char* In(const HeadsParams& heads, const AttentionWork& work) const {
    return heads.At(work.request, work.q_begin + token, head);
  }
};

}  // namespace lockstep
