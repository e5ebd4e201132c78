// The one check that a call writes no byte which another of its tensors holds.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"

namespace lockstep {

// No GPU addresses more, and byte offsets below it cannot overflow.
inline constexpr int64_t kMaxSpanBytes = int64_t{1} << 47;

// The bytes of a tensor: a contiguous run, repeated along up to three axes. Nothing is negative,
// and neither the run nor an axis spans more than kMaxSpanBytes.
struct Footprint {
  struct Axis {
    int64_t extent = 1;
    int64_t stride_bytes = 0;
  };

  std::string_view name;
  const void* data = nullptr;  // Null for a tensor that is absent.
  int64_t run_bytes = 0;
  std::array<Axis, 3> axes = {};
  bool is_output = false;
};

// Refuses an output that shares a byte with any other of the tensors, and names both. Views that
// interleave pass. Only tensors whose address ranges meet cost more than a comparison.
absl::Status CheckNoOverlap(std::span<const Footprint> tensors);

}  // namespace lockstep
