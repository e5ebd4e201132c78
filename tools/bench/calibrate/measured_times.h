// Tables of times that were measured on hardware with other people's kernels.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

inline constexpr int64_t kMaxMeasuredTimesBytes = 8 << 20;

struct MeasuredTime {
  int line = 0;
  std::string arch;
  std::string device;  // Such as "MI300X", or "MI350X or MI355X".
  int64_t compute_units = 0;
  std::string op;
  std::string kernel;  // Relative to an AITER checkout, or "prebuilt:" and a name.
  // Set if the kernel has changed since it was measured: the commit that has the old file.
  std::string older_commit;
  int splits = 1;
  double microseconds = 0;
  std::optional<double> megahertz;  // Where the clock was measured too.
  bool is_fitted = false;           // Whether the model's constants rest on it.
  // kUnimplemented for a well-formed row of a kind that cannot be posed.
  absl::StatusOr<Problem> problem = absl::UnimplementedError("the op is not supported");
};

// The columns are described in docs/internals/timing-model.md. An error names the line and the
// column.
absl::StatusOr<std::vector<MeasuredTime>> ParseMeasuredTimes(std::string_view csv);

}  // namespace lockstep::bench
