// How Triton's kernels are launched, and what our own ones take.
#pragma once

#include <array>
#include <functional>
#include <span>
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

// Puts the operands on the device with row-major scales, and gives the job its check.
void StageGemm(const GemmProblem& problem, bool b_by_k, Job& job);

// The result makes one launch. `values` are those of the parameters that are no constants.
absl::StatusOr<std::function<absl::Status()>> BindTriton(const TritonKernel& kernel,
                                                         const std::string& image,
                                                         const std::array<int64_t, 3>& grid,
                                                         std::span<const TritonValue> values);

// A probe brings its own inputs and expected results.
absl::StatusOr<Job> PrepareTritonProbe(const TritonKernel& kernel, const std::string& image);

}  // namespace lockstep::bench
