// Waits, barriers and buffer loads of the instruction encoding that has s_waitcnt (GFX9). A chip's
// package brings them into its own namespace.
#pragma once

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"

namespace lockstep::gfx9 {

// Waits until at most kPending of this wave's global loads and stores are unfinished.
template <int kPending>
LOCKSTEP_DEVICE void WaitVmem() {
  constexpr int kCount = Min(kPending, 63);  // The counter has six bits.
  __builtin_amdgcn_s_waitcnt((kCount >> 4) << 14 | 0x0F70 | (kCount & 15));
  CompilerFence();
}

// Waits for all but the latest kPending of this wave's LDS reads and writes.
template <int kPending = 0>
LOCKSTEP_DEVICE void WaitLds() {
  static_assert(kPending < 16);
  CompilerFence();
  __builtin_amdgcn_s_waitcnt(0xC07F | kPending << 8);
}

// Waits for the other waves, and for no memory access.
LOCKSTEP_DEVICE void Barrier() {
  CompilerFence();
  __builtin_amdgcn_s_barrier();
  CompilerFence();
}

// Waits for this wave's LDS accesses, and then for the other waves.
LOCKSTEP_DEVICE void LdsBarrier() {
  WaitLds();
  Barrier();
}

// LLVM lets a kernel have all 256 AGPRs only if assembly names the last. Compiled with
// ACCUMULATORS_IN_AGPRS (flags.bzl), it then keeps 256 accumulators a lane in place there.
LOCKSTEP_DEVICE void ReserveAllAgprs() { asm volatile("" ::: "a255"); }

LOCKSTEP_DEVICE __amdgpu_buffer_rsrc_t RawBuffer(const char* origin, int bytes) {
  constexpr int kRawBuffer = 0x00020000;
  return __builtin_amdgcn_make_buffer_rsrc(const_cast<char*>(origin), /*stride=*/0, bytes,
                                           kRawBuffer);
}

// The operands of a thread's buffer loads for the tile at a view's origin. The descriptor is
// rebased for each tile, which keeps offsets small however large the matrix is.
//
// kPlan gives SourceRows(), Pieces(), IsActive() and Source(), as a CopyPlan does.
template <auto kPlan>
struct BufferSource {
  static LOCKSTEP_DEVICE __amdgpu_buffer_rsrc_t Descriptor(const GlobalView& view) {
    return RawBuffer(view.origin, view.BufferBytes(kPlan.SourceRows()));
  }

  static LOCKSTEP_DEVICE int Offset(int piece, const GlobalView& view) {
    return kPlan.IsActive(ThreadId(), piece) ? view.BufferOffset(kPlan.Source(ThreadId(), piece))
                                             : GlobalView::kOutOfRange;
  }

  // Optional: computes the descriptor ahead of the loads, in ops that a matrix instruction hides.
  static constexpr int kDescriptorOps = 2;
  static LOCKSTEP_DEVICE void Prepare(int op, const GlobalView& view) {
    if (op == 0) Precompute(view.BufferBytes(kPlan.SourceRows()));
    if (op == 1) Precompute(Descriptor(view));
  }
};

// Has buffer loads write a tile straight into LDS. They write lanes to consecutive addresses, so
// the swizzle picks each lane's source. Load is the chip's instruction for kPlan.lane_bytes.
template <auto kPlan, typename Load>
class DirectCopy : public BufferSource<kPlan> {
 public:
  static_assert(kPlan.IsValid() && kPlan.threads % 64 == 0);
  static_assert(kPlan.layout.pad_bytes == 0, "The destination is contiguous; use a swizzle.");
  static constexpr int kPieces = kPlan.Pieces();

  // Masked lanes still take part, so a tile counts the same at an edge as anywhere else.
  LOCKSTEP_DEVICE void Issue(int piece, const GlobalView& view, LdsAddress tile) const {
    if (!kPlan.IsActive(ThreadId(), piece)) return;
    Load()(this->Descriptor(view), this->Offset(piece, view),
           tile + wave_offset_ + kPlan.Destination(0, piece));
  }

  LOCKSTEP_DEVICE void Issue(const GlobalView& view, LdsAddress tile) const {
    Unroll<kPieces>([&](int piece) { Issue(piece, view, tile); });
  }

  // Waits for this wave's share of all but the latest kPending tiles. A wave may sit out a partly
  // filled piece, so only full pieces are counted on.
  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    WaitVmem<kPending * kPlan.FullPieces()>();
  }

 private:
  int wave_offset_ = Uniform(ThreadId()) * kPlan.lane_bytes;
};

}  // namespace lockstep::gfx9
