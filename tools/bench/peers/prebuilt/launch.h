// A described kernel with its code object, as a contender.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/prebuilt/description.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {

inline constexpr int64_t kMaxPrebuiltWorkgroups = 1 << 24;

struct LoadedKernel {
  // Fails, naming the key, if the description does not fit the code object.
  static absl::StatusOr<LoadedKernel> Of(PrebuiltKernel description, std::string image);

  // kUnimplemented, with the reason, if it does not serve the problem.
  absl::Status Serves(const Problem& problem) const;
  // Whether the bench should time it on the problem.
  absl::StatusOr<bool> IsTried(const Problem& problem) const;
  absl::StatusOr<Job> Prepare(const Problem& problem) const;

  PrebuiltKernel description;
  std::string image;
  std::vector<sim::KernelArgument> slots;  // One for each argument of the description.
};

}  // namespace lockstep::bench
