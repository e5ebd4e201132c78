// Shares out the workspace and the parts of a split by the requests' real lengths. Every wave works
// this out for itself, a request to a lane, so nothing is planned or cleared beforehand. A request
// for which there is no room does without.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/work.h"
#include "common/ops/attention/reproducible/config.h"
#include "common/ops/attention/reproducible/kernel/lanes.h"

namespace lockstep::reproducible::attention {

LOCKSTEP_DEVICE int RowsOf(const AttentionParams& call, const AttentionWork& work) {
  return work.q_len * call.group.value;
}

LOCKSTEP_DEVICE bool IsDecode(const Params& params, const AttentionWork& work) {
  return RowsOf(params.call, work) <= params.most_decode_rows;
}

// Those that any of the request's rows sees. Its last row sees the last key.
LOCKSTEP_DEVICE KeyRange KeysOfRequest(const AttentionParams& call, const AttentionWork& work) {
  return {work.SeenBy(call, 0).begin, work.kv_len};
}

// The blocks or segments that hold those keys.
template <unsigned kSpan>
LOCKSTEP_DEVICE int SpansOf(KeyRange keys) {
  return keys.end > keys.begin ? (keys.end - 1) / kSpan - keys.begin / kSpan + 1 : 0;
}

// A lane beyond the batch gets a request without rows.
LOCKSTEP_DEVICE AttentionWork RequestOfLane(const AttentionParams& call, int first) {
  const int request = first + Lane::Fresh().number;
  AttentionWork work = {.request = Min(request, call.requests - 1)};
  FindLengths(call, work);
  work.q_len = request < call.requests ? work.q_len : 0;
  return work;
}

template <typename Count>
LOCKSTEP_DEVICE int SumOverRequests(const AttentionParams& call, const Count& count) {
  int sum = 0;
#pragma nounroll
  for (int first = 0; first < call.requests; first += kWaveSize)
    sum += count(RequestOfLane(call, first));
  return SumOfWave<kWaveSize>(sum);
}

// Each request has count() of the grid's tiles, in turn. Gives the lengths of the owner of that
// one, with `part` as its place among the owner's. It has no rows if there is none.
template <typename Count>
LOCKSTEP_DEVICE AttentionWork OwnerOf(const AttentionParams& call, const TilePart& at,
                                      const Count& count) {
  int number = call.grid.Tiles() - 1 - at.tile;
#pragma nounroll
  for (int first = 0; first < call.requests; first += kWaveSize) {
    const AttentionWork own = RequestOfLane(call, first);
    const int numbers = count(own);
    const int up_to = SumUpToLane<kWaveSize>(numbers);
    if (const uint64_t owners = __builtin_amdgcn_ballot_w64(up_to > number); owners != 0) {
      const int owner = __builtin_ctzll(owners);
      return {.request = first + owner,
              .kv_head = at.kv_head,
              .part = number - OfLane(owner, up_to - numbers),
              .q_begin = OfLane(owner, own.q_begin),
              .kv_begin = OfLane(owner, own.kv_begin),
              .q_len = OfLane(owner, own.q_len),
              .kv_len = OfLane(owner, own.kv_len)};
    }
    number -= OfLane(kWaveSize - 1, up_to);
  }
  return {};
}

// Of a prompt that is worth slicing ahead. One that can never fit takes no room.
LOCKSTEP_DEVICE int SlicedBlocksOf(const Params& params, const AttentionWork& work) {
  const int blocks = SpansOf<kBlock>(KeysOfRequest(params.call, work));
  return RowsOf(params.call, work) > kMostUnslicedRows && blocks <= params.capacity ? blocks : 0;
}

// Where the request's sliced blocks start, after so many of others. Null if it has none.
template <Widths kWidths>
LOCKSTEP_DEVICE char* SlicedBlocksAfter(const Params& params, const AttentionWork& work,
                                        int others) {
  const int blocks = SlicedBlocksOf(params, work);
  if (blocks == 0 || others + blocks > params.capacity) return nullptr;
  return params.workspace +
         (work.kv_head * params.capacity + others) * (kWidths.Stages() * kWidths.StageBytes());
}

// How the decodes are divided. A part is a run of segments, each of which has a slot for each row.
class Split {
 public:
  LOCKSTEP_DEVICE explicit Split(const Params& params) : params_(params) {
    if (params.parts > 1) return;
    const unsigned all = SumOverRequests(params.call, [&](const AttentionWork& each) {
      // The sum must not overflow. A request with more has no room in any workspace.
      constexpr int kMost = INT32_MAX / kMostBalancedRequests;
      const int64_t own = int64_t{SegmentsOf(each)} * TilesOf(each);
      return own < kMost ? static_cast<int>(own) : kMost;
    });
    part_segments_ = Max(CeilDiv(all, params.shares), 1);
  }

  // A decode without keys has one too, since its rows must be stored.
  LOCKSTEP_DEVICE int SegmentsOf(const AttentionWork& work) const {
    if (work.q_len <= 0 || !IsDecode(params_, work)) return 0;
    return Max(SpansOf<kSegment>(KeysOfRequest(params_.call, work)), 1);
  }
  LOCKSTEP_DEVICE int PartSegmentsOf(const AttentionWork& work) const {
    if (params_.parts <= 1) return part_segments_;
    return Max(CeilDiv<unsigned>(SegmentsOf(work), params_.parts), 1);
  }
  LOCKSTEP_DEVICE int TilesOf(const AttentionWork& work) const {
    return CeilDiv<unsigned>(RowsOf(params_.call, work), kWaveRows);
  }
  // Of all its tiles.
  LOCKSTEP_DEVICE int PartsOf(const AttentionWork& work) const {
    const int segments = SegmentsOf(work);
    return TilesOf(work) * (SlotCountOf(work) == 0
                                ? Min(segments, 1)
                                : CeilDiv<unsigned>(segments, PartSegmentsOf(work)));
  }
  // The workgroups that join it.
  LOCKSTEP_DEVICE int PiecesOf(const AttentionWork& work) const {
    if (SlotCountOf(work) == 0) return 0;
    return CeilDiv<unsigned>(RowsOf(params_.call, work) * params_.widths.v, kJoinThreads);
  }

  // The request's slots, by row and then segment. Null if it stays whole. The first requests get
  // theirs first.
  LOCKSTEP_DEVICE char* SlotsOf(const AttentionWork& work) const {
    if (SlotCountOf(work) == 0) return nullptr;
    const int others = SumOverRequests(params_.call, [&](const AttentionWork& each) {
      return each.request < work.request ? SlotCountOf(each) : 0;
    });
    if (others + SlotCountOf(work) > params_.capacity) return nullptr;
    return params_.workspace +
           (work.kv_head * params_.capacity + others) * params_.widths.SlotBytes();
  }

 private:
  LOCKSTEP_DEVICE int SlotCountOf(const AttentionWork& work) const {
    const int segments = SegmentsOf(work);
    const int64_t slots = int64_t{segments} * RowsOf(params_.call, work);
    const bool has_parts = segments > (params_.parts > 1 ? 1 : part_segments_);
    return has_parts && slots <= params_.capacity ? static_cast<int>(slots) : 0;
  }

  const Params& params_;
  int part_segments_ = 0;
};

}  // namespace lockstep::reproducible::attention
