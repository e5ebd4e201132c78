// How AITER's bf16 attention kernels are launched.
#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/aiter/file.h"

namespace lockstep::bench {

bool TakesRaggedBatches(const AiterFile& file);

// Whether the kernel serves the problem. Needs only the file's name.
absl::Status CheckAiterAttention(const AiterFile& file, const AttentionProblem& problem);

absl::StatusOr<Job> PrepareAiterAttention(const AiterFile& file, const AttentionProblem& problem);

}  // namespace lockstep::bench
