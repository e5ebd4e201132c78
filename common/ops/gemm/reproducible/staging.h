// Takes pieces from memory to LDS through registers, for a chip that has no better way.
#pragma once

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"

namespace lockstep::reproducible::gemm {

// Up to kPieces may be on their way. A piece has kBytes for each lane, and they land side by side.
template <int kWaveSize, int kPieces>
class RegisterStaging {
 public:
  template <int kBytes>
  LOCKSTEP_DEVICE void Fetch(int piece, const char* origin, int offset, LdsAddress /*to*/) {
    SetPart(pieces_[piece], 0, Buffer(origin, INT32_MAX).Load<kBytes>(offset));
  }

  template <int kBytes>
  LOCKSTEP_DEVICE void Commit(int piece, LdsAddress to) const {
    WriteLds(to + LaneId<kWaveSize>() * kBytes, Part<kBytes>(pieces_[piece], 0));
  }

  // Follows the last commit. The wave has issued kLater other loads since the last fetch.
  template <int kLater>
  static LOCKSTEP_DEVICE void Wait() {}

 private:
  Words<kChunkBytes> pieces_[kPieces] = {};
};

}  // namespace lockstep::reproducible::gemm
