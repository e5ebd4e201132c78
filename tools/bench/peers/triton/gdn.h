// fla-core's chunk_gated_delta_rule as a contender: a chain of Triton kernels.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "common/runtime/device.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/triton/manifest.h"
#include "tools/bench/peers/triton/set.h"
#include "tools/bench/timing/timer.h"

namespace lockstep::bench {

// Times each configuration of each stage alone, as fla-core's autotuner does, and chains the
// fastest. Empty if the set lacks a stage for the problem. `device` must be the current one.
absl::StatusOr<std::optional<Contender>> TunedTritonGdn(const TritonSet& set,
                                                        const GdnProblem& problem,
                                                        const Device& device,
                                                        const TimerOptions& options);

// Whether the kernel is a stage that can be checked only as part of the chain.
bool IsTritonGdnStage(const TritonKernel& kernel);

// A small problem for that stage, and a chain that has it.
GdnProblem TritonGdnTrial(const TritonKernel& stage);
absl::StatusOr<Contender> TritonGdnWith(const TritonSet& set, const TritonKernel& stage);

}  // namespace lockstep::bench
