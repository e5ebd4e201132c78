// The kernel of the async copy tests: one workgroup streams tiles through a ring and writes out
// what it finds there.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "conformance/machine_code/copy_shapes.h"

namespace lockstep::test {

// Copy has Issue(view, tile) and Wait<kPending>(). `lds_barrier` calls the chip's LdsBarrier().
template <CopyShape kShape, typename Copy>
LOCKSTEP_DEVICE void StreamTiles(const CopyParams& params, const auto& lds_barrier) {
  static constexpr TileLayout kLayout = kShape.layout;
  constexpr int kAhead = kShape.slots - 1;
  constexpr int kRingBytes = kShape.slots * kShape.SlotBytes();
  const LdsAddress ring = AllocateLds<kRingBytes>();
  const auto slot = [&](int tile) { return ring + tile % kShape.slots * kShape.SlotBytes(); };
  // Threads take chunks in reverse, so that each wave reads what another copied.
  const auto each_chunk = [](int bytes, const auto& body) {
#pragma nounroll
    for (int byte = (kShape.threads - 1 - ThreadId()) * kChunkBytes; byte < bytes;
         byte += kShape.threads * kChunkBytes) {
      body(byte);
    }
  };

  each_chunk(kRingBytes,
             [&](int byte) { WriteLds(ring + byte, Words<kChunkBytes>(kOldLds * 0x01010101U)); });
  lds_barrier();

  Copy copy;
  char* output = params.output;
#pragma nounroll
  for (int tile = -kAhead; tile < params.tiles; ++tile) {
    if (tile >= 0) {
      Copy::template Wait<kAhead - 1>();
      lds_barrier();  // This tile has landed, and every wave has read the one before.
    }
    copy.Issue(params.source.From({(tile + kAhead) * kShape.SourceRows(), 0}), slot(tile + kAhead));
    if (tile < 0) continue;
    if (Uniform(ThreadId()) == 0) __builtin_amdgcn_s_sleep(16);  // The first wave lags.
    each_chunk(kShape.TileBytes(), [&](int byte) {
      const Coord at = {byte / kLayout.row_bytes, byte % kLayout.row_bytes};
      WriteGlobal(output + byte, ReadLds<kChunkBytes>(slot(tile) + kLayout.Offset(at)));
    });
    output += kShape.TileBytes();
  }

  Copy::template Wait<0>();
  lds_barrier();
  for (int i = 0; i < kShape.slots; ++i, output += kShape.marker_bytes) {
    each_chunk(kShape.marker_bytes, [&](int byte) {
      WriteGlobal(output + byte, ReadLds<kChunkBytes>(slot(i) + kLayout.Bytes() + byte));
    });
  }
}

// Gives a copy that passes through registers the interface above. `lds_barrier` covers its writes.
template <typename Staged>
struct ThroughRegisters {
  LOCKSTEP_DEVICE void Issue(const GlobalView& view, LdsAddress tile) {
    staged.Fetch(view);
    staged.Commit(tile);
  }
  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {}

  Staged staged;
};

}  // namespace lockstep::test

// For use in a chip's namespace. Copy is a template over a CopyShape.
// NOLINTBEGIN(bugprone-macro-parentheses): a template's name takes none.
#define LOCKSTEP_COPY_TEST_KERNEL(name, Copy, shape)                      \
  LOCKSTEP_KERNEL((shape).threads) copy_##name(test::CopyParams params) { \
    test::StreamTiles<shape, Copy<shape>>(params, [] { LdsBarrier(); });  \
  }
// NOLINTEND(bugprone-macro-parentheses)

// The kernels that primitive_tests.cc expects of each way to copy.
#define LOCKSTEP_COPY_TEST_KERNELS(name, Copy)                           \
  LOCKSTEP_COPY_TEST_KERNEL(name##_four_slots, Copy, test::kFourSlots)   \
  LOCKSTEP_COPY_TEST_KERNEL(name##_three_slots, Copy, test::kThreeSlots) \
  LOCKSTEP_COPY_TEST_KERNEL(name##_long_row, Copy, test::kLongRow)       \
  LOCKSTEP_COPY_TEST_KERNEL(name##_forty_dwords, Copy, test::kFortyDwords)
