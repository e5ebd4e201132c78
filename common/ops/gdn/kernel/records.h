// A chunk's factors and scales, in the workspace and on their way to LDS.
#pragma once

#include <cstdint>

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"

namespace lockstep::gdn {

// A record is a view of one row, which ends with the sequence. Past its last chunk there is none.
template <typename Bytes>
LOCKSTEP_DEVICE GlobalView RecordOf(const GlobalView& all_tokens, int chunk,
                                    const Bytes& bytes_of_tokens) {
  const GlobalView tokens = AtChunk(all_tokens, chunk);
  const int bytes = bytes_of_tokens(Min(tokens.rows, kChunk));
  return GlobalView::Of(tokens.origin, bytes, tokens.rows, bytes);
}

LOCKSTEP_DEVICE Buffer AsBuffer(const GlobalView& record) {
  return {record.origin, record.BufferBytes(1)};
}

LOCKSTEP_DEVICE GlobalView FactorPlane(const WholeParams& params, const Sequence& sequence,
                                       Factor factor) {
  GlobalView view = sequence.View(params.factors, sequence.head, 0);
  view.origin += factor * params.factor_plane_bytes;
  view.stride = kFactorBytes;
  return view;
}

LOCKSTEP_DEVICE GlobalView FactorOf(const GlobalView& plane, int chunk) {
  return RecordOf(plane, chunk, FactorRowOffset);
}

// A lane's part of the tile in that row and column, as an operand has it.
template <typename Place>
LOCKSTEP_DEVICE int FactorOffset(const Place& place, int row, int column) {
  return FactorRowOffset(kTile * row) + 2 * kTile * ((row + 1) * place.index + column) +
         2 * place.FirstRow();
}

constexpr int ScaleOffset(int token, int scale) {
  return kScaleGroupBytes * (token + 1) + 4 * scale;
}

LOCKSTEP_DEVICE GlobalView ScalePlane(const WholeParams& params, const Sequence& sequence) {
  GlobalView view = sequence.View(params.scales, sequence.head, 0);
  view.stride = kScaleBytes;
  return view;
}

LOCKSTEP_DEVICE GlobalView ScalesOf(const GlobalView& plane, int chunk) {
  return RecordOf(plane, chunk, [](int tokens) { return ScaleOffset(tokens, 0); });
}

// Copies a triangle tile by tile. In LDS a tile has the first halves of its rows and then the
// second, so that reads have no bank conflicts.
struct FactorPlan : CopyPlan {
  static constexpr int kBytes = kFactorTiles * kFactorTileBytes;

  static constexpr FactorPlan For(int threads) { return {{{1, kBytes}, threads}}; }
  static constexpr int TileNumber(int row, int column) { return row * (row + 1) / 2 + column; }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): copies know the plan's type.
  constexpr Coord Source(int thread, int piece) const {
    const int unit = piece * threads + thread;
    const int tile = unit / (2 * kTile);
    const int row = tile >= TileNumber(3, 0) ? 3 : tile >= TileNumber(2, 0) ? 2 : Min(tile, 1);
    const int halves = 2 * (tile - TileNumber(row, 0)) + unit / kTile % 2;
    return {0, FactorRowOffset(kTile * row + unit % kTile) + kChunkBytes * halves};
  }

  template <typename Place>
  static LOCKSTEP_DEVICE auto Read(LdsAddress triangle, const Place& place, int row, int column) {
    const int byte = 2 * place.FirstRow();
    return ReadLds<2 * Place::kRun>(triangle + kFactorTileBytes * TileNumber(row, column) +
                                    kChunkBytes * (kTile * (byte / kChunkBytes) + place.index) +
                                    byte % kChunkBytes);
  }
};

// Copies the scales so that each kind has a row of LDS. The last row starts with the chunk's own.
struct ScalePlan : CopyPlan {
  static constexpr int kRowBytes = 4 * kChunk;

  static constexpr ScalePlan For(int threads) { return {{{1, kScaleTileBytes}, threads, 4}}; }
  static constexpr int At(TokenScale scale, int token) { return scale * kRowBytes + 4 * token; }
  static constexpr int At(ChunkScale scale) { return kTokenScales * kRowBytes + 4 * scale; }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): copies know the plan's type.
  constexpr Coord Source(int thread, int piece) const {
    const int unit = piece * threads + thread;
    const int row = unit / kChunk;
    return {0, row < kTokenScales ? ScaleOffset(unit % kChunk, row) : 4 * (unit % kChunk)};
  }
};

// The chunks of a workgroup's segment. Those past its end are empty.
class ChunkViews {
 public:
  LOCKSTEP_DEVICE ChunkViews(const WholeParams& params, const Sequence& tokens, int first_column,
                             int value_columns)
      : tokens_(tokens),
        k_(tokens.View(params.k, tokens.key_head, 0)),
        q_(tokens.View(params.q, tokens.key_head, 0)),
        v_(Channels(tokens.View(params.v, tokens.head, 0), first_column, value_columns)),
        o_(Channels(tokens.View(params.o, tokens.head, 0), first_column, value_columns)),
        t_(FactorPlane(params, tokens, kT)),
        plane_bytes_(params.factor_plane_bytes),
        scales_(ScalePlane(params, tokens)) {}

  LOCKSTEP_DEVICE int Chunks() const { return tokens_.Chunks(); }

  // So many channels, from that one on.
  LOCKSTEP_DEVICE GlobalView K(int chunk, int first, int channels) const {
    return Channels(AtChunk(k_, chunk), first, channels);
  }
  LOCKSTEP_DEVICE GlobalView Q(int chunk, int first, int channels) const {
    return Channels(AtChunk(q_, chunk), first, channels);
  }
  LOCKSTEP_DEVICE GlobalView V(int chunk) const { return AtChunk(v_, chunk); }
  LOCKSTEP_DEVICE GlobalView O(int chunk) const { return AtChunk(o_, chunk); }
  LOCKSTEP_DEVICE GlobalView Triangle(int chunk, Factor factor) const {
    GlobalView record = FactorOf(t_, chunk);
    record.origin += factor * plane_bytes_;
    return record;
  }
  LOCKSTEP_DEVICE GlobalView Scales(int chunk) const { return ScalesOf(scales_, chunk); }

  // For the rare paths, without holding registers.
  LOCKSTEP_DEVICE ChunkViews Fresh() const {
    return {FreshKernelArgument<WholeParams>(), tokens_, 0, 0};
  }

 private:
  static LOCKSTEP_DEVICE GlobalView Channels(const GlobalView& view, int first, int channels) {
    return GlobalView::Of(view.origin + 2 * first, view.stride, view.rows, 2 * channels);
  }

  Sequence tokens_;
  GlobalView k_, q_, v_, o_;
  GlobalView t_;
  int64_t plane_bytes_;
  GlobalView scales_;
};

}  // namespace lockstep::gdn
