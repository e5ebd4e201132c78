// How AITER's GEMM kernels are launched.
#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/aiter/file.h"

namespace lockstep::bench {

inline constexpr int kMostAiterSplits = 16;

// Whether the kernel serves the problem with k cut into `splits` parts. Needs only the file's name.
absl::Status CheckAiterGemm(const AiterFile& file, int splits, const GemmProblem& problem);

absl::StatusOr<Job> PrepareAiterGemm(const AiterFile& file, int splits, const GemmProblem& problem);

}  // namespace lockstep::bench
