#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/reporting/merge.h"
#include "conformance/reporting/report.h"

namespace lockstep::conformance {

// A line for each finding.
struct Comparison {
  // Another verdict or tier, or other bits where the tier forbids that.
  std::vector<std::string> differences;
  // What only one report has, and what failed in both.
  std::vector<std::string> gaps;
  // What the contract allows: other kernels, and other bits within a bound.
  std::vector<std::string> changes;
  // Which chips were held to each other.
  std::vector<std::string> pairs;

  Verdict Judge() const;
};

// Holds each chip to the other report's of the same arch. If no arch is in both, it holds the chips
// to each other across archs. Having no case in common is an error.
absl::StatusOr<Comparison> CompareReports(const ReportFile& first, const ReportFile& second);

}  // namespace lockstep::conformance
