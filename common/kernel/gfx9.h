// Waits, barriers and buffer descriptors of the instruction encoding that has s_waitcnt (GFX9).
// A chip's isa.h brings them into its own namespace.
#pragma once

#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/layout.h"

namespace lockstep::gfx9 {

// Waits until at most kPending of this wave's global loads and stores are unfinished.
template <int kPending>
LOCKSTEP_DEVICE void WaitVmem() {
  constexpr int kCount = Min(kPending, 63);  // The counter has six bits.
  __builtin_amdgcn_s_waitcnt((kCount >> 4) << 14 | 0x0F70 | (kCount & 15));
  CompilerFence();
}

// Waits for all of this wave's LDS reads and writes.
LOCKSTEP_DEVICE void WaitLds() {
  CompilerFence();
  __builtin_amdgcn_s_waitcnt(0xC07F);
}

// Waits for the other waves, and for no memory access.
LOCKSTEP_DEVICE void Barrier() {
  CompilerFence();
  __builtin_amdgcn_s_barrier();
  CompilerFence();
}

// LLVM gives a kernel AGPRs for its sums only if assembly names them. Without that, a kernel with
// 256 sums a lane keeps moving them between the register files.
LOCKSTEP_DEVICE void ReserveAllAgprs() { asm volatile("" ::: "a255"); }

// A descriptor for the tile at the view's origin, to be used with view.BufferOffset(). Rebasing it
// for each tile keeps offsets small however large the matrix is.
LOCKSTEP_DEVICE __amdgpu_buffer_rsrc_t TileBuffer(const GlobalView& view, int tile_rows) {
  constexpr int kRawBuffer = 0x00020000;
  return __builtin_amdgcn_make_buffer_rsrc(const_cast<char*>(view.origin), /*stride=*/0,
                                           view.BufferBytes(tile_rows), kRawBuffer);
}

}  // namespace lockstep::gfx9
