// How AITER's paged decode kernels are launched.
#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/aiter/file.h"

namespace lockstep::bench {

// Whether the kernel serves the problem. Needs only the file's name.
absl::Status CheckAiterDecode(const AiterFile& file, const AttentionProblem& problem);

absl::StatusOr<Job> PrepareAiterDecode(const AiterFile& file, const AttentionProblem& problem);

}  // namespace lockstep::bench
