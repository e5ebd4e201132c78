// The file that `lockstep bench --calls` reads. docs/performance.md describes the format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

inline constexpr int64_t kMaxCallListBytes = 1 << 20;
inline constexpr int64_t kMaxCalls = 2048;
// Requests, sequences or groups of one call, and of all together.
inline constexpr int64_t kMaxCallEntries = 1 << 16;
inline constexpr int64_t kMaxListEntries = 1 << 20;

struct Call {
  std::string name;
  std::string op;
  Problem problem;
  // Set if the call asks for something that the library has no argument for, or is beyond the
  // bench's limits. `problem` must then not be used.
  std::string refusal;
};

// In the order of the text. `arch` decides the format of fp8.
absl::StatusOr<std::vector<Call>> ParseCallList(std::string_view text, Arch arch);

}  // namespace lockstep::bench
