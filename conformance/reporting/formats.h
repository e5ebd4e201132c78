// The files that a report is written as. docs/conformance.md describes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "conformance/reporting/report.h"

namespace lockstep::conformance {

// Adding a key keeps the version. Removing one or changing its meaning does not.
inline constexpr int kFormatVersion = 1;

inline constexpr int64_t kMaxReportBytes = 32 << 20;
inline constexpr size_t kMaxReportChips = 16;
inline constexpr size_t kMaxReportOperators = 64;

std::string ToJson(const Report& report);

// Reads the JSON of any release so far. Keys that it does not know are passed over.
absl::StatusOr<Report> FromJson(std::string_view text);

// One page that needs no script and no other file.
std::string ToHtml(const Report& report);

std::string ToJunit(const Report& report);

}  // namespace lockstep::conformance
