// Calls take real numbers as doubles, and kernels as f32. They are narrowed here and nowhere else,
// since one that became 0 or infinity on the way would change what the call means.
#pragma once

#include <cmath>
#include <limits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace lockstep {

// Refuses a value that would lose more than the usual rounding.
inline absl::StatusOr<float> NarrowToF32(const char* name, double value) {
  if (std::abs(value) <= std::numeric_limits<float>::max()) {
    const auto narrow = static_cast<float>(value);
    if (std::isnormal(narrow) || narrow == value) return narrow;
  }
  return absl::InvalidArgumentError(
      absl::StrCat(name, " = ", value, " is not a finite number in the range of f32"));
}

// For a value that a kernel inverts, or multiplies into a factor that must itself stay in range.
inline absl::StatusOr<float> NarrowWithHeadroom(const char* name, double value) {
  const double size = std::abs(value);
  if (size == 0 || (size >= 0x1p-100 && size <= 0x1p100)) return static_cast<float>(value);
  return absl::InvalidArgumentError(
      absl::StrCat(name, " = ", value, " is neither 0 nor of a size from 2^-100 to 2^100"));
}

}  // namespace lockstep
