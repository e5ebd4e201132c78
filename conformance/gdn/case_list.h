// What the gated delta net's case lists share.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "conformance/gdn/problem.h"
#include "conformance/support/case.h"

namespace lockstep::conformance::gdn_cases {

using enum DataType;
using enum GdnMemory;
using enum GdnStateLayout;
using Procedure = ProcedureOf<GdnProblem>;
using Problems = std::vector<GdnProblem>;
using Lengths = std::vector<int64_t>;

// In the identical tier a call is reproducible, whatever the problem says.
inline absl::Status InTier(const Procedure& procedure, GdnProblem problem, Trial& trial) {
  if (trial.tier == Tier::kIdentical) {
    problem.numerics = Numerics::kReproducible;
    problem.value_slice = problem.segment_tokens = 0;
  }
  return procedure(problem, trial);
}

// The cases of one entry point.
struct List {
  void Add(std::string name, Procedure procedure, Problems problems) {
    for (GdnProblem& problem : problems) problem.is_scan = is_scan;
    cases.push_back(CaseOf<GdnProblem>(std::move(name), Tier::kBounded,
                                       std::bind_front(InTier, std::move(procedure)),
                                       std::move(problems)));
  }

  void AddHeavy(std::string name, Procedure procedure, Problems problems) {
    Add(std::move(name), std::move(procedure), std::move(problems));
    cases.back().heavy = true;
  }

  bool is_scan = false;
  std::vector<Case> cases;
};

template <typename... Arguments>
Procedure With(absl::Status (*procedure)(const GdnProblem&, Trial&, Arguments...),
               std::type_identity_t<Arguments>... arguments) {
  return [=](const GdnProblem& problem, Trial& trial) {
    return procedure(problem, trial, arguments...);
  };
}

// The least work that still has several slices.
inline GdnProblem Small(GdnProblem problem) {
  problem.d_v = 64;
  return problem;
}

inline GdnProblem Pooled(GdnProblem problem, std::vector<int32_t> indices, int64_t slots) {
  problem.in_place = true;
  problem.indices = std::move(indices);
  problem.pool_slots = slots;
  return problem;
}

template <typename Values>
auto OneOf(Random& random, const Values& values) {
  return values.at(random.Integer(0, std::ssize(values) - 1));
}

// There is no initial state, which would hide the error in the one direction that a run writes.
inline GdnProblem Repeating(int64_t length, double beta, GdnRun run = {},
                            double log_decay = -1e-4) {
  return Small({.lengths = {length},
                .value_slice = 64,
                .keys = GdnKeys::kRepeated,
                .run = run,
                .log_decay = {log_decay, log_decay},
                .beta = {beta, beta},
                .has_initial_state = false,
                .l2norm_qk = true,
                .is_prepared = true});
}

// Decodes, gates in the kernel, checkpoints, splits, f16 and other sizes. Not for the scan.
void AddServing(List& list);
// Not for the scan either, whose updates are the caller's.
void AddOverwrites(List& list);

}  // namespace lockstep::conformance::gdn_cases
