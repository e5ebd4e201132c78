// Reports on disk.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "conformance/reporting/merge.h"
#include "conformance/reporting/report.h"

namespace lockstep::conformance {

inline constexpr const char* kReportJson = "report.json";

// `path` is a JSON file, or a directory with a report.json.
absl::StatusOr<ReportFile> ReadReport(const std::string& path);

// Whether WriteReport could succeed. Creates nothing, so a run that never starts leaves no trace.
absl::Status CheckReportDirectory(std::filesystem::path directory);

// Writes report.html, report.json and report.xml: all of them whole, or none.
absl::Status WriteReport(const Report& report, const std::filesystem::path& directory);

}  // namespace lockstep::conformance
