// Which queries a workgroup of an attention kernel serves. For host and device.
//
// Each KV head has the same list of work: the parts of the tiles of the requests, with a request's
// last tile first, since under a causal mask it is the longest. Consecutive workgroups go to
// different XCDs, and each XCD gets whole heads, so that a head's keys stay in one L2. If the heads
// do not divide among the XCDs, each list is dealt out into several shards, which take their
// place.
//
// An XCD hands out work in order, so the work should end with short tiles. A few requests and heads
// are therefore interleaved, tile by tile: enough to even out the load, and few enough for the L2.
#pragma once

#include <cstdint>

#include "common/device/divisor.h"
#include "common/device/layout.h"

namespace lockstep {

struct TilePart {
  int kv_head = 0;
  int request = 0;  // Past the last one in a spare workgroup.
  int tile = 0;
  int part = 0;
};

class AttentionGrid {
 public:
  struct Extents {
    int kv_heads = 0;
    int requests = 0;
    int tiles = 0;  // Of each request.
    int parts = 0;  // Of each tile.
  };

  // `interleaved` is the least number of workgroups that should be interleaved on an XCD. The
  // product of the extents must be below 2^29.
  static constexpr AttentionGrid Of(const Extents& extents, int xcds, int interleaved) {
    AttentionGrid grid;
    while ((extents.kv_heads << grid.shard_bits_) % xcds != 0) ++grid.shard_bits_;
    grid.xcd_shards_ = (extents.kv_heads << grid.shard_bits_) / xcds;
    grid.tiles_ = extents.tiles;
    grid.parts_ = Divisor::Of(extents.parts);

    const int per_request = extents.tiles * extents.parts;
    const int enough = CeilDiv(interleaved << grid.shard_bits_, per_request);
    const int request_groups = Max(extents.requests / enough, 1);
    const int requests_together = CeilDiv(extents.requests, request_groups);
    grid.requests_together_ = Divisor::Of(requests_together);
    grid.request_group_ = Divisor::Of(requests_together * extents.tiles);

    const int padded_requests = CeilDiv(extents.requests, requests_together) * requests_together;
    const int per_shard = CeilDiv(padded_requests * per_request, 1 << grid.shard_bits_);
    int shards_together = Min(CeilDiv(interleaved, per_shard), grid.xcd_shards_);
    while (grid.xcd_shards_ % shards_together != 0) ++shards_together;
    grid.shards_together_ = Divisor::Of(shards_together);
    grid.shard_group_ = Divisor::Of(shards_together * per_shard);
    return grid;
  }

  constexpr int Tiles() const { return tiles_; }
  constexpr int64_t WorkgroupsPerXcd() const {
    return int64_t{xcd_shards_ / shards_together_.value} * shard_group_.value;
  }

  template <int kXcds>
  constexpr TilePart Find(unsigned workgroup) const {
    const auto xcd = static_cast<int>(workgroup % kXcds);
    const RoundRobin shards =
        Deal(static_cast<int>(workgroup / kXcds), shard_group_, shards_together_);
    const int shard = xcd * xcd_shards_ + shards.member;
    const int in_list = shards.position << shard_bits_ | (shard & ((1 << shard_bits_) - 1));
    const RoundRobin requests = Deal(parts_.Quotient(in_list), request_group_, requests_together_);
    return {.kv_head = shard >> shard_bits_,
            .request = requests.member,
            .tile = tiles_ - 1 - requests.position,
            .part = parts_.Remainder(in_list)};
  }

 private:
  struct RoundRobin {
    int member;
    int position;
  };

  // Deals indices out to members in groups of `together`. Each group gets `group` indices in all.
  static constexpr RoundRobin Deal(int index, const Divisor& group, const Divisor& together) {
    const int in_group = group.Remainder(index);
    return {group.Quotient(index) * together.value + together.Remainder(in_group),
            together.Quotient(in_group)};
  }

  int shard_bits_ = 0;  // A head has 2^shard_bits_ shards.
  int xcd_shards_ = 0;
  int tiles_ = 0;
  Divisor parts_;
  Divisor requests_together_;
  Divisor request_group_;
  Divisor shards_together_;
  Divisor shard_group_;
};

// Where lengths differ widely, a grid with the longest request's tiles for each would be mostly
// spare. The tiles are then numbered through, and this is a request's first, given the rows before
// it. It wastes at most one number a request, and needs no sum over the requests.
constexpr int FirstTileOfRequest(int request, int rows_before, int tile_rows) {
  return rows_before / tile_rows + request;
}

}  // namespace lockstep
