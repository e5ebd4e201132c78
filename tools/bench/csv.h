#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep::bench {

struct CsvRecord {
  int line = 0;  // Where it starts, from 1.
  std::vector<std::string> fields;
};

inline constexpr size_t kMaxCsvRecords = 10'000;
inline constexpr size_t kMaxCsvFields = 256;
inline constexpr size_t kMaxCsvFieldBytes = 1024;

// Reads RFC 4180, with either line ending. A byte order mark and empty lines are skipped. All
// records must have as many fields as the first. An error names the line.
absl::StatusOr<std::vector<CsvRecord>> ParseCsv(std::string_view text);

}  // namespace lockstep::bench
