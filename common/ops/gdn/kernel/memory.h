// Which part of the gated delta net's tensors a workgroup has, and how its lanes reach them.
#pragma once

#include <cstdint>

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/device/tile_order.h"
#include "common/ops/gdn/config.h"

namespace lockstep::gdn {

// A chunk's rows of some tensor, where they lie or as copied to LDS. Read() takes a lane's place
// and a move from it that is known when compiling. Outside the view both give zeros.
struct GlobalRows {
  template <int kBytes>
  LOCKSTEP_DEVICE Registers<kBytes> Read(Coord place, Coord by = {}) const {
    return AsBuffer().Load<kBytes>(view.BufferOffset(place + by));
  }
  template <int kBytes>
  LOCKSTEP_DEVICE void Write(Coord at, Registers<kBytes> words) const {
    AsBuffer().Store<kBytes>(view.BufferOffset(at), words);
  }
  LOCKSTEP_DEVICE Buffer AsBuffer() const { return {view.origin, view.BufferBytes(kChunk)}; }

  GlobalView view;
};

// The same, for reads that stay within their rows. Those that differ only in the byte then share an
// address.
struct WholeRows {
  template <int kBytes>
  LOCKSTEP_DEVICE Registers<kBytes> Read(Coord place, Coord by) const {
    const unsigned row = (place.row + by.row) * static_cast<int>(view.stride) + place.byte;
    return GlobalRows{view}.AsBuffer().Load<kBytes>(row + by.byte);
  }

  GlobalView view;
};

template <TileLayout kLayout>
struct LdsRows {
  LOCKSTEP_DEVICE LdsAddress Address(Coord place, Coord by) const {
    return kLayout.Advance(kLayout.Offset(place), by) + tile;
  }
  template <int kBytes>
  LOCKSTEP_DEVICE Registers<kBytes> Read(Coord place, Coord by = {}) const {
    return ReadLds<kBytes>(Address(place, by));
  }

  LdsAddress tile;
};

// The same, from byte `first` of a slot that the compiler cannot foresee. Opaque, so that a lane
// has one address for each swizzle and the rest is the reads' offsets.
template <TileLayout kLayout>
struct SlotRows {
  LOCKSTEP_DEVICE LdsAddress Address(Coord place, Coord by) const {
    return Opaque(slot + (kLayout.Offset(place) ^ kLayout.XorOf(by))) +
           (first + kLayout.AddendOf(by));
  }
  template <int kBytes>
  LOCKSTEP_DEVICE Words<kBytes> Read(Coord place, Coord by) const {
    return ReadLds<kBytes>(Address(place, by));
  }

  LdsAddress slot;
  int first;
};

// Copies a chunk of u or v so that the tokens which a wave reads at once, one from each run, lie
// side by side. In their own order those would share banks.
struct InterleavedPlan : CopyPlan {
  constexpr int RowOf(int token) const {
    return token / kTile * kTile + token % run * (kTile / run) + token % kTile / run;
  }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): copies know the plan's type.
  constexpr Coord Source(int thread, int piece) const {
    const Coord at = CopyPlan::Source(thread, piece);
    const InterleavedPlan inverse = {*this, kTile / run};
    return {inverse.RowOf(at.row), at.byte};
  }

  int run = 0;
};

template <InterleavedPlan kPlan>
struct InterleavedRows {
  // The place is at the start of a run, and the move stays within it.
  template <int kBytes>
  LOCKSTEP_DEVICE Registers<kBytes> Read(Coord place, Coord by) const {
    return LdsRows<kPlan.layout>{tile}.template Read<kBytes>({kPlan.RowOf(place.row), place.byte},
                                                             {kPlan.RowOf(by.row), by.byte});
  }

  LdsAddress tile;
};

// Where a sequence starts, if all are counted end to end.
LOCKSTEP_DEVICE int FirstToken(const Batch& batch, int sequence) {
  return batch.starts == nullptr ? sequence * batch.tokens
                                 : ReadConstant(batch.starts, sequence * batch.start_stride);
}

// One sequence, or some chunks of it, for one value head.
struct Sequence {
  // Lengths that break their promise are cut to the tensors.
  static LOCKSTEP_DEVICE Sequence Find(const Batch& batch, int number, int head) {
    Sequence sequence = {.number = number,
                         .head = head,
                         .key_head = batch.heads_per_key.Quotient(head),
                         .length = batch.tokens};
    if (batch.starts == nullptr) return sequence;
    sequence.start = Max(0, Min(FirstToken(batch, number), batch.tokens));
    const int end = Max(sequence.start, Min(FirstToken(batch, number + 1), batch.tokens));
    sequence.length = Uniform(end - sequence.start);
    sequence.start = Uniform(sequence.start);
    return sequence;
  }

  LOCKSTEP_DEVICE int Chunks() const { return (length + kChunk - 1) >> __builtin_ctz(kChunk); }
  // Within that chunk.
  LOCKSTEP_DEVICE int LastToken(int chunk) const {
    return Min(length - chunk * kChunk, kChunk) - 1;
  }

  LOCKSTEP_DEVICE GlobalView View(const Tensor& tensor, int of_head, int row_bytes) const {
    return GlobalView::Of(
        tensor.data + (number * tensor.sequence_stride + of_head * tensor.head_stride +
                       int64_t{start} * tensor.token_stride),
        tensor.token_stride, length, row_bytes);
  }

  int number = 0;
  int head = 0;
  int key_head = 0;
  int start = 0;
  int length = 0;
};

// Where the scan stores the states at which a sequence's chunks start.
class Snapshots {
 public:
  LOCKSTEP_DEVICE Snapshots(const ScanParams& params, const Sequence& sequence)
      : bytes_(2 * params.batch.key_dim * params.batch.value_dim), stride_(params.h_chunk_stride) {
    const int first_chunk = params.chunk_offsets == nullptr
                                ? sequence.number * sequence.Chunks()
                                : ReadConstant(params.chunk_offsets, sequence.number);
    first_ = params.h + (first_chunk * stride_ + int64_t{sequence.head} * bytes_);
    chunks_ = Uniform(Min(sequence.Chunks(), params.h_chunks - first_chunk));
  }

  // Empty past the end.
  LOCKSTEP_DEVICE Buffer Of(int chunk) const {
    return {first_ + chunk * stride_, chunk < chunks_ ? bytes_ : 0};
  }

 private:
  int bytes_;
  int64_t stride_;
  const char* first_;
  int chunks_;
};

// The view from that chunk on. Past the sequence's end it is empty.
LOCKSTEP_DEVICE GlobalView AtChunk(GlobalView view, int chunk) {
  const unsigned chunk_bytes = kChunk * static_cast<unsigned>(view.stride);
  view.origin += uint64_t{chunk_bytes} * static_cast<unsigned>(chunk);
  view.rows -= chunk * kChunk;
  return view;
}

// Calls body(chunk, chunk % kPeriod) for each chunk. The loop is unrolled to make that a constant.
template <int kPeriod, typename Body>
LOCKSTEP_DEVICE void ForEachChunk(int chunks, const Body& body) {
  static_assert(kPeriod == 1 || kPeriod == 2);
  // With an exit in its middle, the compiler would lose count of the loads in flight.
  int chunk = 0;
#pragma nounroll
  for (; chunk + kPeriod <= chunks; chunk += kPeriod) {
    Unroll<kPeriod>([&](int parity) __attribute__((flatten)) { body(chunk + parity, parity); });
  }
  if (kPeriod == 2 && chunk < chunks) body(chunk, 0);
}

// A workgroup of the scan has one sequence, and kSlice value channels of one head.
template <int kSlice>
struct Work {
  // A head's slices read the same keys, as do neighbouring heads, so they share an XCD. Each
  // sequence is spread over all XCDs, because lengths may differ.
  template <int kXcds>
  static LOCKSTEP_DEVICE Work Find(const Batch& batch) {
    const unsigned slices = static_cast<unsigned>(batch.value_dim) / kSlice;
    const unsigned per_sequence = batch.heads * slices;
    const unsigned index = GroupByXcd<kXcds>(WorkgroupId() % per_sequence, per_sequence);
    return {Sequence::Find(batch, static_cast<int>(WorkgroupId() / per_sequence),
                           static_cast<int>(index >> __builtin_ctz(slices))),
            static_cast<int>(index & (slices - 1)) * kSlice};
  }

  LOCKSTEP_DEVICE GlobalView Values(const Tensor& tensor) const {
    GlobalView view = sequence.View(tensor, sequence.head, 2 * kSlice);
    view.origin += 2 * first_column;
    return view;
  }

  Sequence sequence;
  int first_column;
};

// A thread's place in its workgroup and in the tiles of matrix instructions.
template <FragmentLayout kLayout>
struct Place {
  static constexpr int kRun = kLayout.run;

  // A lane's rows of an accumulator, or its depths of an operand, are the kRun from here on.
  LOCKSTEP_DEVICE int FirstRow() const { return kRun * group; }
  // In the scan, its token in a first operand, and the first of its tokens in an accumulator.
  LOCKSTEP_DEVICE int OperandToken() const { return kTile * wave + index; }
  LOCKSTEP_DEVICE int FirstToken() const { return kTile * wave + FirstRow(); }

  // For rare paths. What they derive from this takes no register anywhere else.
  LOCKSTEP_DEVICE Place Fresh() const {
    const unsigned low = __builtin_amdgcn_mbcnt_lo(Pinned(~0U), 0);
    const unsigned all = kLayout.wave_size == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0U, low);
    return {.wave = wave, .lane = static_cast<int>(all % kLayout.wave_size)};
  }

  int wave = Uniform(ThreadId() / kLayout.wave_size % kWaves);
  int lane = ThreadId() % kLayout.wave_size;
  int index = kLayout.Index(lane);
  int group = kLayout.Group(lane);
};

}  // namespace lockstep::gdn
