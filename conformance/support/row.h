#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "common/runtime/arch.h"
#include "conformance/support/case.h"

namespace lockstep::conformance {

inline constexpr int64_t kDefaultSeed = 1;

// The result of one case on one chip.
struct Row {
  Arch arch = Arch::kGfx942;
  size_t chip = 0;  // Its place among the chips of a report.
  std::string op;
  std::string name;
  Tier tier = Tier::kIdentical;
  std::string evidence;
  std::string failure;  // Empty if the case passed.
  std::string command;  // Repeats this row alone.
  Findings findings;
  double seconds = 0;

  bool Passed() const { return failure.empty(); }
};

}  // namespace lockstep::conformance
