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

// Reads RFC 4180 with any line ending, from text that starts on `first_line` of its file. A byte
// order mark, spaces around a field, and records whose fields are all empty are dropped. The others
// must have as many fields as the first. An error names the line.
absl::StatusOr<std::vector<CsvRecord>> ParseCsv(std::string_view text, char separator = ',',
                                                int first_line = 1);

}  // namespace lockstep::bench
