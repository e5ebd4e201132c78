// Makes a report by running cases.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/reporting/report.h"
#include "conformance/support/case.h"
#include "conformance/support/package.h"

namespace lockstep::conformance {

// The operators, cut down to the selected cases. Selecting none is an error.
absl::StatusOr<std::vector<Operator>> SelectCases(const Selection& selection);

// A report without rows. Skips the packages whose chip is absent, and fails if all are.
absl::StatusOr<Report> FindChips(const Selection& selection, const std::vector<Package>& packages);

// For a report that has all rows of that operator on that chip.
void AddCoverage(const Operator& op, const Package& package, size_t chip, Report& report);

// Hears of each case as it finishes, with the report so far and the number of cases in all.
using Progress = std::function<void(const Report& report, int64_t cases)>;

absl::StatusOr<Report> RunSuite(const Selection& selection, const std::vector<Package>& packages,
                                const Progress& progress = nullptr);

}  // namespace lockstep::conformance
