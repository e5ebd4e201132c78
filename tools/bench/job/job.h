// The interface between the benchmarks and whatever they run, be it our library or a peer.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/operator.h"
#include "conformance/support/operands.h"
#include "tools/bench/job/output_check.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

// A problem whose operands lie on the current device, ready to run.
struct Job {
  // A further operand. Kernels that follow a sample of workgroups find no NaN in it.
  void* Zeros(const std::string& name, int64_t bytes);

  // The kernel that does the bulk of the work, and the file that has it.
  std::string kernel;
  std::string code_object;
  conformance::Operands operands;
  // Enqueues the work on the null stream. May be called again.
  std::function<absl::Status()> launch;
  // So many of the first launches write data that steers the later ones, so a model must run all
  // their workgroups.
  int steering_launches = 0;
  std::function<absl::StatusOr<CheckReport>(const CheckOptions&)> check;
  // Set if several workgroups contribute to each output element, so that a sample of them leaves
  // nothing to check. This small problem is then run in full and checked instead.
  std::optional<Problem> stand_in;
};

// What a comparison with a peer is worth, the most first. Only strong ones enter a headline.
enum class Standing : uint8_t {
  kStrong,     // Its authors tuned it on this chip, and ship it to users.
  kNeighbour,  // Likewise, but it solves a neighbouring problem.
  kWeak,
};

// One implementation, with its settings.
struct Contender {
  std::string name;
  Standing standing = Standing::kStrong;
  std::string remark;  // How it differs from our call, or why it is weak. It starts with "it".
  // Gives kUnimplemented, with the reason, for a problem that it does not serve.
  std::function<absl::StatusOr<Job>(const Problem&)> prepare;
};

// The library's query, with any refusal as kUnimplemented.
absl::StatusOr<KernelPlan> PlanOrRefusal(absl::StatusOr<KernelPlan> plan);

// Runs every workgroup, and checks that the whole output is written and right.
absl::StatusOr<CheckReport> RunInFull(const Job& job);
absl::StatusOr<CheckReport> RunInFull(const Contender& contender, const Problem& problem);

}  // namespace lockstep::bench
