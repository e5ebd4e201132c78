// How Triton's kernels are launched.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/triton/manifest.h"

namespace lockstep::bench {

// kUnimplemented, with the reason, unless the problem keeps every promise made to the compiler.
absl::Status CheckTriton(const TritonKernel& kernel, const Problem& problem);

absl::StatusOr<Job> PrepareTriton(const TritonKernel& kernel, const std::string& image,
                                  const Problem& problem);

using TritonPointers = std::map<std::string, const void*>;

// The job's operands by their own names, and some by the kernels' names for them too.
TritonPointers PointersOf(const Job& job, const std::map<std::string, std::string>& aliases);

// Values by the kernel's names for them. Those that it does not take are ignored.
struct TritonLaunch {
  std::map<std::string, int64_t> integers;
  std::map<std::string, float> reals;
  TritonPointers pointers;
  std::array<int64_t, 3> grid = {1, 1, 1};
};

// One launch of a job that has several.
absl::StatusOr<std::function<absl::Status()>> BindTriton(const TritonKernel& kernel,
                                                         const std::string& image,
                                                         const TritonLaunch& launch);

// A probe brings its own inputs and expected results.
absl::StatusOr<Job> PrepareTritonProbe(const TritonKernel& kernel, const std::string& image);

}  // namespace lockstep::bench
