// Which sequence, chunk or segment a workgroup of the whole operator has.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"

namespace lockstep::gdn {

struct GridItem {
  template <int kXcds>
  static LOCKSTEP_DEVICE GridItem Find(const Grid& grid) {
    const auto in_xcd = static_cast<int>(WorkgroupId() / kXcds);
    const auto xcd = static_cast<int>(WorkgroupId() % kXcds);
    const int run = grid.together.Quotient(in_xcd);
    const int index = (run * (kXcds - 1) + xcd) * grid.together.value + in_xcd;
    const int in_place = grid.per_place.Remainder(index);
    return {grid.per_place.Quotient(index), grid.slices.Quotient(in_place),
            grid.slices.Remainder(in_place)};
  }

  int place;  // The last workgroups may be past the grid's places.
  int head;
  int slice;
};

// The last sequence for which key(sequence), which does not fall, is at most `bound`; or the first.
template <typename Key>
LOCKSTEP_DEVICE int LastSequenceUpTo(const Batch& batch, int bound, const Key& key) {
  int number = 0;
  for (int end = batch.sequences; end - number > 1;) {
    const int middle = (number + end) >> 1;
    (key(middle) <= bound ? number : end) = middle;
  }
  return number;
}

// For the passes that take each chunk alone.
struct ChunkWork {
  // Packed sequence n has its chunks from place start / kChunk + n on. That leaves gaps, but needs
  // no sum over the other sequences.
  template <int kXcds>
  static LOCKSTEP_DEVICE ChunkWork Find(const WholeParams& params) {
    const Batch& batch = params.batch;
    const GridItem item = GridItem::Find<kXcds>(params.grid);
    const auto first_place = [&](int n) {
      return batch.starts == nullptr ? n * CeilDiv(batch.tokens, kChunk)
                                     : (FirstToken(batch, n) >> __builtin_ctz(kChunk)) + n;
    };
    const int number = LastSequenceUpTo(batch, item.place, first_place);
    const Sequence sequence = Sequence::Find(batch, number, item.head);
    const int chunk = item.place - first_place(number);
    return {sequence, chunk,
            chunk >= 0 && chunk < sequence.Chunks() && sequence.length > params.longest_decode};
  }

  Sequence sequence;
  int chunk;
  bool exists;
};

// A sequence as its segments.
//
// Cut c of the batch belongs to the sequence that has token (c + 1) * cuts.tokens, if that sequence
// has need of it. Each is so given at least the cuts that it needs, in a row, and the grid grows
// only with the tokens.
struct CutSequence {
  static LOCKSTEP_DEVICE CutSequence Find(const WholeParams& params, int number, int head) {
    const Batch& batch = params.batch;
    const Sequence whole = Sequence::Find(batch, number, head);
    const int start = batch.starts == nullptr ? number * batch.tokens : whole.start;
    const bool has_cuts = whole.length > Max(params.longest_decode, 0);
    return {whole, params.cuts.tokens.Quotient(start),
            has_cuts ? params.cuts.tokens.Quotient(whole.length - 1) : 0};
  }

  static LOCKSTEP_DEVICE int OwnerOf(const WholeParams& params, int cut) {
    return LastSequenceUpTo(params.batch, (cut + 1) * params.cuts.tokens.value,
                            [&](int n) { return FirstToken(params.batch, n); });
  }

  // The state after that segment, as [value_dim, key_dim].
  LOCKSTEP_DEVICE char* StateAfter(const WholeParams& params, int segment) const {
    const Batch& batch = params.batch;
    const int64_t record = int64_t{first_cut + segment} * batch.heads + whole.head;
    return params.cuts.records + record * CutRecordBytes(batch.key_dim, batch.value_dim);
  }
  // M, if the segment takes each column s of the state to M s + b.
  LOCKSTEP_DEVICE char* MapOf(const WholeParams& params, int segment) const {
    return StateAfter(params, segment) + 4 * params.batch.key_dim * params.batch.value_dim;
  }
  // In the pool, the last segment may replace it before the first has read it.
  LOCKSTEP_DEVICE char* InitialCopy(const WholeParams& params) const { return MapOf(params, 0); }
  LOCKSTEP_DEVICE CutPrecision* PrecisionAfter(const WholeParams& params, int segment) const {
    const int bytes = CutRecordBytes(params.batch.key_dim, params.batch.value_dim);
    return reinterpret_cast<CutPrecision*>(StateAfter(params, segment) + bytes) - 1;
  }

  // Whether the chain could not find the state after that segment. The first needs no map.
  LOCKSTEP_DEVICE bool IsImpreciseAfter(const WholeParams& params, int segment) const {
    if (segment < 1 || segment >= cuts) return false;
    const uint32_t* const words = PrecisionAfter(params, segment)->imprecise;
    const int last = params.batch.value_dim / (4 * kTile) - 1;
    uint32_t any = 0;
    Unroll<4>([&](int i) { any |= ReadConstant(words, Min(i, last)); });
    return any != 0;
  }

  Sequence whole;
  int first_cut;
  int cuts;
};

// For the passes that run along the chunks: some columns of a segment's state, or of its map.
struct SegmentWork {
  // The outputs have a place for the segment after each cut, and then for each first segment. So
  // the segments of long sequences start first. The maps are those of the segments before the cuts.
  template <Pass kPass, int kXcds>
  static LOCKSTEP_DEVICE SegmentWork Find(const WholeParams& params) {
    const Batch& batch = params.batch;
    const GridItem item = GridItem::Find<kXcds>(params.grid);
    const bool is_at_cut = item.place < params.cuts.count;
    const int number = is_at_cut ? CutSequence::OwnerOf(params, item.place)
                                 : Min(item.place - params.cuts.count, batch.sequences - 1);
    SegmentWork work = {.sequence = CutSequence::Find(params, number, item.head)};
    const int cut = item.place - work.sequence.first_cut;
    work.exists = item.place < params.grid.places &&
                  (is_at_cut ? cut >= 0 && cut < work.sequence.cuts
                             : work.sequence.whole.length > params.longest_decode);
    work.segment = kPass == Pass::kMaps ? cut : is_at_cut ? cut + 1 : 0;
    work.first_token = work.segment * params.cuts.tokens.value;
    work.tokens = work.sequence.whole;
    work.tokens.start += work.first_token;
    // For the outputs, a segment runs on past imprecise cuts.
    int last = work.segment;
    if (kPass == Pass::kOutputs && work.exists) {
      work.exists = !work.sequence.IsImpreciseAfter(params, work.segment - 1);
#pragma nounroll
      while (work.exists && work.sequence.IsImpreciseAfter(params, last)) ++last;
    }
    work.is_last = last == work.sequence.cuts;
    work.tokens.length =
        (work.is_last ? work.tokens.length : (last + 1) * params.cuts.tokens.value) -
        work.first_token;

    work.first_column = item.slice * params.slice;
    int columns = batch.value_dim;
    if (kPass == Pass::kMaps && work.first_column >= batch.value_dim) {
      work.is_map = true;
      work.exists &= work.segment > 0;
      work.first_column -= Max(batch.value_dim, params.slice);
      columns = batch.key_dim;
    }
    work.columns = Min(params.slice, columns - work.first_column);
    return work;
  }

  CutSequence sequence;
  Sequence tokens = {};  // The segment's.
  int segment = 0;
  int first_token = 0;  // In the sequence.
  bool is_last = false;
  int first_column = 0;
  int columns = 0;
  // The columns of a map are states that start as the identity's, and whose values are 0.
  bool is_map = false;
  bool exists = false;
};

}  // namespace lockstep::gdn
