// The interface between the benchmarks and whatever they run, be it our library or a peer.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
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
  std::function<absl::StatusOr<CheckReport>(const CheckOptions&)> check;
  // Set if several workgroups contribute to each output element, so that a sample of them leaves
  // nothing to check. This small problem is then run in full and checked instead.
  std::optional<Problem> stand_in;
};

// One implementation, with its settings.
struct Contender {
  std::string name;
  std::string caveat;  // Why it is a weak peer, if it is.
  // It rounds more cheaply than Lockstep may, so it is shown beside the peer and sets no target.
  bool is_aside = false;
  // Gives kUnimplemented, with the reason, for a problem that it does not serve.
  std::function<absl::StatusOr<Job>(const Problem&)> prepare;
};

// Runs every workgroup, and checks that the whole output is written and right.
absl::StatusOr<CheckReport> RunInFull(const Job& job);
absl::StatusOr<CheckReport> RunInFull(const Contender& contender, const Problem& problem);

}  // namespace lockstep::bench
