// How Triton's kernels are launched.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/bench/job.h"
#include "tools/bench/peers/triton_manifest.h"
#include "tools/bench/problem.h"

namespace lockstep::bench {

// kUnimplemented, with the reason, unless the problem keeps every promise made to the compiler.
absl::Status CheckTriton(const TritonKernel& kernel, const Problem& problem);

absl::StatusOr<Job> PrepareTriton(const TritonKernel& kernel, const std::string& image,
                                  const Problem& problem);

// A probe brings its own inputs and expected results.
absl::StatusOr<Job> PrepareTritonProbe(const TritonKernel& kernel, const std::string& image);

}  // namespace lockstep::bench
