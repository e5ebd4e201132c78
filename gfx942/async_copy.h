// Copies tiles from global memory into LDS. Bytes of a tile outside the view become zeros.
//
// Every thread of the workgroup takes part in every piece. Before any wave reads the tile, each
// waits for its own share and then calls Barrier(); before the tile is refilled, each calls
// WaitLds() and then Barrier().
//
// An aligned copy needs a view whose origin, stride and row length are multiples of the plan's
// lane_bytes, and a tile whose rows span less than 2 GiB.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/device/builtins.h"
#include "common/device/gfx9.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/device/unaligned_fetch.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

enum class Alignment : uint8_t { kAligned, kAny };

// The first half of a staged copy: a tile on its way into registers.
template <auto kPlan, Alignment kAlignment>
class Staging {
  using Source = gfx9::BufferSource<kPlan>;

 public:
  static constexpr bool kAligned = kAlignment == Alignment::kAligned;
  static constexpr int kFetches = kAligned ? kPlan.Pieces() : 1;
  static constexpr int kPreparations = kAligned ? Source::kDescriptorOps : 0;

  // Optional: builds the descriptor ahead of the first fetch, an op at a time.
  static LOCKSTEP_DEVICE void Prepare(int op, const GlobalView& view) { Source::Prepare(op, view); }

  // Starts a load. The compiler waits for it where a commit needs the data.
  LOCKSTEP_DEVICE void Fetch(int fetch, const GlobalView& view) {
    if constexpr (kAligned) {
      pieces_[fetch] =
          LoadBuffer<kPlan.lane_bytes>(Source::Descriptor(view), Source::Offset(fetch, view));
    } else {
      pieces_.Fetch(view);
    }
  }

  // Not public. For a source that is not row-major, the caller gives the lane's offset.
  LOCKSTEP_DEVICE void FetchAt(int piece, const GlobalView& view, int offset)
    requires kAligned
  {
    pieces_[piece] = LoadBuffer<kPlan.lane_bytes>(Source::Descriptor(view), offset);
  }

  LOCKSTEP_DEVICE void Fetch(const GlobalView& view) {
    Unroll<kFetches>([&](int fetch) { Fetch(fetch, view); });
  }

  LOCKSTEP_DEVICE Words<kPlan.lane_bytes> Get(int piece) const {
    if constexpr (kAligned) {
      return pieces_[piece];
    } else {
      return pieces_.Get(piece);
    }
  }

 protected:
  LOCKSTEP_DEVICE void BeforeFirstCommit() {
    if constexpr (!kAligned) pieces_.ZeroPastEdges();
  }

 private:
  std::conditional_t<kAligned, Words<kPlan.lane_bytes>[kPlan.Pieces()], UnalignedFetch<kPlan>>
      pieces_;
};

// Loads into registers now and writes LDS later, so that registers serve as a second buffer.
// Commits run in order, and WaitLds() covers them.
template <CopyPlan kPlan, Alignment kAlignment = Alignment::kAligned>
class StagedCopy : public Staging<kPlan, kAlignment> {
 public:
  static constexpr int kCommits = kPlan.Pieces();

  LOCKSTEP_DEVICE void Commit(int piece, LdsAddress tile) {
    if (piece == 0) this->BeforeFirstCommit();
    CommitPiece<kPlan>(*this, piece, tile);
  }
  LOCKSTEP_DEVICE void Commit(LdsAddress tile) {
    Unroll<kCommits>([&](int piece) { Commit(piece, tile); });
  }
};

// A staged copy that transposes the tile's elements on the way.
template <TransposePlan kPlan, Alignment kAlignment = Alignment::kAligned>
class TransposingCopy : public Staging<kPlan, kAlignment> {
 public:
  static_assert(kPlan.IsValid());
  // A commit builds one dword, which is little enough to hide under a matrix instruction. They
  // must run in order; every fourth writes a chunk.
  static constexpr int kCommits = 4 * kPlan.Columns();

  LOCKSTEP_DEVICE void Commit(int commit, LdsAddress tile) {
    if (commit == 0) this->BeforeFirstCommit();
    const int column = commit / 4;
    const int word = commit % 4;
    chunk_[word] = Gather(column, word);
    if (word < 3) return;
    const LdsAddress first = Opaque(tile + kPlan.layout.Offset(kPlan.Destination(ThreadId())));
    WriteLds(kPlan.layout.Advance(first, {column, 0}), chunk_);
  }
  LOCKSTEP_DEVICE void Commit(LdsAddress tile) {
    Unroll<kCommits>([&](int commit) { Commit(commit, tile); });
  }

 private:
  // One dword of a column of the thread's block.
  LOCKSTEP_DEVICE uint32_t Gather(int column, int word) const {
    constexpr int kPerWord = 4 / kPlan.element_bytes;
    const auto row = [&](int i) { return this->Get(word * kPerWord + i)[column / kPerWord]; };
    const uint32_t halves = column % 2 == 0 ? 0x05040100 : 0x07060302;
    if constexpr (kPerWord == 2) {
      return PickBytes(row(0), row(1), halves);
    } else {
      // Neighbouring columns share the inner two picks.
      const uint32_t pairs = column % 4 < 2 ? 0x05010400 : 0x07030602;
      return PickBytes(PickBytes(row(0), row(1), pairs), PickBytes(row(2), row(3), pairs), halves);
    }
  }

  Words<kChunkBytes> chunk_ = {};
};

// Loads a dword a lane straight into LDS. It needs no registers, but four times the instructions
// of a staged copy. Wait() covers it.
template <CopyPlan kPlan>
  requires(kPlan.lane_bytes == 4)
using DirectCopy = gfx9::DirectCopy<kPlan, LoadDwordToLds>;

}  // namespace lockstep::gfx942
