// Runs cases on chips. The report and the tests are two front ends of this.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/arch.h"
#include "conformance/case.h"
#include "conformance/package.h"

namespace lockstep::conformance {

inline constexpr int64_t kDefaultSeed = 1;

// Every operator with its cases, the same for every chip.
const std::vector<Operator>& Operators();

// The result of one case on one chip.
struct Row {
  Arch arch = Arch::kGfx942;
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

Row RunCase(const Operator& op, const Case& test_case, const Package& package, int64_t seed);

// Of the operator's kernels in that package, those that none of the rows launched.
std::vector<std::string> KernelsNotLaunched(const Operator& op, const Package& package,
                                            std::span<const Row> rows);

// Whether these rows, of one case on several chips, have the same output bits.
bool SameBits(std::span<const Row> rows);

}  // namespace lockstep::conformance
