#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "conformance/reporting/report.h"

namespace lockstep::conformance {

struct ReportFile {
  std::string path;
  Report report;
};

// Digests of different seeds are those of different data.
absl::Status RequireSameSeed(const ReportFile& first, const ReportFile& second);

// One report with a chip for each device. Several files may share a device if they hold different
// cases from one build. Whatever the files lack between them shows in the result's Gaps().
absl::StatusOr<Report> Merge(std::span<const ReportFile> files);

}  // namespace lockstep::conformance
