// Which queries a workgroup of an attention kernel serves. For host and device.
//
// Each KV head has the same list of work: the parts of the tiles of the requests, with a request's
// last tile first, since under a causal mask it is the longest. Consecutive workgroups go to
// different XCDs, and each XCD gets whole heads, so that a head's keys stay in one L2. If the heads
// do not divide among the XCDs, each list is dealt out into several strands, which take their
// place.
//
// An XCD hands out work in order, so the work should end with short tiles. A few requests and heads
// therefore take turns, tile by tile: enough to even out the load, and no more, to spare the L2.
#pragma once

#include <cstdint>

#include "common/divisor.h"
#include "common/layout.h"
#include "common/tile_order.h"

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

  // `turn_taking` is the least number of workgroups that should take turns on an XCD. The product
  // of the extents must be below 2^29.
  static constexpr AttentionGrid Of(const Extents& extents, int turn_taking) {
    AttentionGrid grid;
    while ((extents.kv_heads << grid.strand_bits_) % kXcds != 0) ++grid.strand_bits_;
    grid.xcd_strands_ = (extents.kv_heads << grid.strand_bits_) / kXcds;
    grid.tiles_ = extents.tiles;
    grid.parts_ = Divisor::Of(extents.parts);

    const int per_request = extents.tiles * extents.parts;
    const int enough = CeilDiv(turn_taking << grid.strand_bits_, per_request);
    const int request_groups = Max(extents.requests / enough, 1);
    const int requests_together = CeilDiv(extents.requests, request_groups);
    grid.requests_together_ = Divisor::Of(requests_together);
    grid.request_group_ = Divisor::Of(requests_together * extents.tiles);

    const int padded_requests = CeilDiv(extents.requests, requests_together) * requests_together;
    const int per_strand = CeilDiv(padded_requests * per_request, 1 << grid.strand_bits_);
    int strands_together = Min(CeilDiv(turn_taking, per_strand), grid.xcd_strands_);
    while (grid.xcd_strands_ % strands_together != 0) ++strands_together;
    grid.strands_together_ = Divisor::Of(strands_together);
    grid.strand_group_ = Divisor::Of(strands_together * per_strand);
    return grid;
  }

  constexpr int64_t Workgroups() const {
    return int64_t{kXcds} * (xcd_strands_ / strands_together_.value) * strand_group_.value;
  }

  constexpr TilePart Find(unsigned workgroup) const {
    const auto xcd = static_cast<int>(workgroup % kXcds);
    const Turn strands =
        TurnOf(static_cast<int>(workgroup / kXcds), strand_group_, strands_together_);
    const int strand = xcd * xcd_strands_ + strands.member;
    const int in_list = strands.round << strand_bits_ | (strand & ((1 << strand_bits_) - 1));
    const Turn requests = TurnOf(parts_.Quotient(in_list), request_group_, requests_together_);
    return {.kv_head = strand >> strand_bits_,
            .request = requests.member,
            .tile = tiles_ - 1 - requests.round,
            .part = parts_.Remainder(in_list)};
  }

 private:
  struct Turn {
    int member;
    int round;
  };

  // Members take turns in groups of `together`, and each group has `group` turns in all.
  static constexpr Turn TurnOf(int index, const Divisor& group, const Divisor& together) {
    const int in_group = group.Remainder(index);
    return {group.Quotient(index) * together.value + together.Remainder(in_group),
            together.Quotient(in_group)};
  }

  int strand_bits_ = 0;  // A head has 2^strand_bits_ strands.
  int xcd_strands_ = 0;
  int tiles_ = 0;
  Divisor parts_;
  Divisor requests_together_;
  Divisor request_group_;
  Divisor strands_together_;
  Divisor strand_group_;
};

// Where lengths differ widely, a grid with the longest request's tiles for each would be mostly
// spare. The tiles are then numbered through, and this is a request's first, given the rows before
// it. It wastes at most one number a request, and needs no sum over the requests.
constexpr int FirstTileOfRequest(int request, int rows_before, int tile_rows) {
  return rows_before / tile_rows + request;
}

}  // namespace lockstep
