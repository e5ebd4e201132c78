// Finds the queries of a workgroup, and the keys that they see.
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
  int first_row = 0;  // Within the request.
  int end_row = 0;    // Not above first_row in a spare workgroup.
  KeyRange keys;      // Those of this part that some row sees. No other is needed.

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
};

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

LOCKSTEP_DEVICE void FindLengths(const AttentionParams& params, AttentionWork& work) {
  work.q_len = params.q_len;
  work.kv_len = params.kv_len;
  if (params.qo_indptr == nullptr) return;
  work.q_begin = ReadConstant(params.qo_indptr, work.request);
  work.q_len = ReadConstant(params.qo_indptr, work.request + 1) - work.q_begin;
  work.kv_begin = ReadConstant(params.kv_indptr, work.request);
  work.kv_len = ReadConstant(params.kv_indptr, work.request + 1) - work.kv_begin;
  if (!params.IsPaged()) return;
  const int last = ReadConstant(params.last_page_len, work.request);
  if (work.kv_len > 0) work.kv_len = (work.kv_len - 1) * params.page_size.value + last;
}

template <int kRows, int kWaveSize, int kXcds>
LOCKSTEP_DEVICE AttentionWork FindAttentionWork(const AttentionParams& params) {
  TilePart at = params.grid.Find<kXcds>(WorkgroupId());
  if (at.request >= (params.tiles_numbered_through ? 1 : params.requests)) return {};
  if (params.tiles_numbered_through) FindRequestOfTile<kRows>(params, at);
  if (at.tile < 0) return {};
  AttentionWork work = {.request = at.request,
                        .kv_head = at.kv_head,
                        .part = at.part,
                        .wave = Uniform(ThreadId() / kWaveSize)};
  FindLengths(params, work);
  const int rows = work.q_len * params.group.value;
  if (at.tile >= CeilDiv(rows, kRows)) return {};
  work.first_row = at.tile * kRows;
  work.end_row = Min(work.first_row + kRows, rows);
  work.keys = {work.SeenBy(params, work.first_row).begin,
               work.SeenBy(params, work.end_row - 1).end};

  const int part_keys =
      params.parts.Quotient(work.Iterations() + params.parts.value - 1) * kIterationKeys;
  const int part_begin = work.FirstBlockKey() + work.part * part_keys;
  work.keys = {Max(work.keys.begin, part_begin), Min(work.keys.end, part_begin + part_keys)};
  return work;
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
