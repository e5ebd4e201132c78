// Runs cases on chips. The report and the tests are two front ends of this.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "conformance/support/case.h"
#include "conformance/support/package.h"
#include "conformance/support/row.h"

namespace lockstep::conformance {

// Every operator with its cases, the same for every chip.
const std::vector<Operator>& Operators();

Row RunCase(const Operator& op, const Case& test_case, const Package& package, int64_t seed);

// Of the operator's kernels in that package, those that none of the rows launched.
std::vector<std::string> KernelsNotLaunched(const Operator& op, const Package& package,
                                            std::span<const Row> rows);

}  // namespace lockstep::conformance
