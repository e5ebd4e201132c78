#include "conformance/gdn/procedures.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/checked_call.h"
#include "conformance/support/graph.h"

namespace lockstep::conformance::gdn_cases {
namespace {

absl::Status ExpectSameBits(const char* name, const HostTensor& first, const HostTensor& again) {
  Accuracy unused;
  return Compare({.name = name, .tier = Tier::kExact, .model = first}, again, unused);
}

absl::Status ExpectSameBits(const GdnOutputs& first, const GdnOutputs& again) {
  LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits("the values", first.values, again.values));
  LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits("the state", first.state, again.state));
  LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits("h", first.h, again.h));
  LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits("the checkpoints", first.checkpoints, again.checkpoints));
  return ExpectSameBits("chunk_offsets", first.chunk_offsets, again.chunk_offsets);
}

// Makes the problem's own call, and then one with each of these slices.
absl::Status CallAgain(const GdnProblem& problem, Trial& trial,
                       const std::vector<int64_t>& slices) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs first, JudgedCall(call, inputs, trial));
  for (int number = 2; const int64_t slice : slices) {
    LOCKSTEP_RETURN_IF_ERROR(call.Refill(inputs));
    const EitherGdnArgs args = call.args().With([&](auto& each) { each.value_slice = slice; });
    LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs again, Call(call, args, trial));
    LOCKSTEP_RETURN_IF_ERROR(
        Within(absl::StrCat("call ", number++, ", with value_slice ", slice, ", against the first"),
               ExpectSameBits(first, again)));
  }
  return absl::OkStatus();
}

// The same data, of which one sequence has these tokens.
GdnInputs Recut(GdnInputs inputs, int64_t start, int64_t length) {
  GdnProblem& p = inputs.problem;
  p.tokens_after = p.Tokens() - start - length;
  p.tokens_before = start;
  p.lengths = {length};
  return inputs;
}

}  // namespace

absl::Status CallOnce(const GdnProblem& problem, Trial& trial) {
  return CallAgain(problem, trial, {});
}

absl::Status CallEverySlice(const GdnProblem& problem, Trial& trial) {
  if (problem.numerics == Numerics::kReproducible) return CallAgain(problem, trial, {32});
  GdnProblem narrowest = problem;
  narrowest.value_slice = 16;
  return CallAgain(narrowest, trial, {32, 64});
}

absl::Status CallRepeatedly(const GdnProblem& problem, Trial& trial, int calls) {
  return CallAgain(problem, trial, std::vector(calls - 1, problem.value_slice));
}

absl::Status ReplayGraph(const GdnProblem& problem, Trial& trial, int replays) {
  GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream even, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream odd, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs before, call.Read());
  const auto enqueue = [&] { return call.args().Run(trial.package, even.get()); };
  LOCKSTEP_ASSIGN_OR_RETURN(const Graph graph, Capture(even.get(), enqueue));
  LOCKSTEP_ASSIGN_OR_RETURN(GdnOutputs replayed, call.Read());
  if (replayed != before) return absl::DataLossError("capturing the call changed an output");

  for (int i = 0; i < replays; ++i) {
    // The lengths lie on the device, so they may change as well.
    GdnProblem next = inputs.problem;
    std::ranges::rotate(next.lengths, next.lengths.begin() + 1);
    inputs = GdnInputs::Draw(next, trial.random);
    LOCKSTEP_RETURN_IF_ERROR(call.Refill(inputs));
    LOCKSTEP_RETURN_IF_ERROR(HipStatus(
        hipGraphLaunch(graph.get(), i % 2 == 0 ? even.get() : odd.get()), "launching the graph"));
    LOCKSTEP_ASSIGN_OR_RETURN(replayed, call.Read());
    LOCKSTEP_RETURN_IF_ERROR(
        Within(absl::StrCat("replay ", i + 1), Judge(call, inputs, replayed, trial)));
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs eager, JudgedCall(inputs, trial));
  return Within("the last replay against an eager call", ExpectSameBits(eager, replayed));
}

absl::Status Resume(const GdnProblem& problem, Trial& trial, int64_t first) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs at_once, JudgedCall(inputs, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs begun, JudgedCall(Recut(inputs, 0, first), trial));
  GdnInputs rest = Recut(inputs, first, problem.Tokens() - first);
  rest.state = begun.state;
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs resumed, JudgedCall(rest, trial));
  if (first % kGdnChunk == 0 || problem.numerics == Numerics::kReproducible)
    return ExpectSameBits("the resumed state", at_once.state, resumed.state);
  LOCKSTEP_RETURN_IF_ERROR(ExpectNearRecurrence("the resumed state", resumed.state.Values(),
                                                at_once.state.Values(), problem.state_type));
  return ExpectNearRecurrence("the resumed o", rest.Rows(resumed.values, 0, 0),
                              rest.Rows(at_once.values, 0, 0), problem.state_type);
}

absl::Status ResumeAtCheckpoint(const GdnProblem& problem, Trial& trial) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs at_once, JudgedCall(inputs, trial));
  const int64_t first = problem.checkpoints.every;
  GdnInputs rest = Recut(inputs, first, problem.Tokens() - first);
  rest.state = at_once.checkpoints;
  rest.problem.checkpoints = {};
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs resumed, JudgedCall(rest, trial));
  if (rest.Rows(resumed.values, 0, 0) != rest.Rows(at_once.values, 0, 0)) {
    return absl::DataLossError("o differs after the checkpoint");
  }
  return ExpectSameBits("the resumed state", at_once.state, resumed.state);
}

absl::Status VaryNeighbours(const GdnProblem& problem, Trial& trial) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs among, JudgedCall(inputs, trial));
  const int64_t start = problem.Start(1);
  for (const int64_t length : {problem.lengths[1], problem.Tokens() - start}) {
    LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs other,
                              JudgedCall(Recut(inputs, start, length), trial));
    if (inputs.Rows(among.values, 1, 0) != inputs.Rows(other.values, 1, 0)) {
      return absl::DataLossError(absl::StrCat(
          "the second sequence's values differ at the start of one of ", length, " tokens"));
    }
  }
  return absl::OkStatus();
}

absl::Status SpoilToken(const GdnProblem& problem, Trial& trial, int64_t token) {
  using In = GdnInputs;
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr int64_t kChannel = 5;
  struct Spoiler {
    const char* name;
    HostTensor In::* tensor;
    double value;
  };
  const std::vector<Spoiler> spoilers =
      problem.is_scan ? std::vector<Spoiler>{{"w", &In::w, kNan}, {"u", &In::u, kInfinity}}
                      : std::vector<Spoiler>{{"q", &In::q, kNan},       {"k", &In::k, kNan},
                                             {"k", &In::k, kInfinity},  {"v", &In::v, kNan},
                                             {"v", &In::v, -kInfinity}, {"g", &In::log_decay, kNan},
                                             {"beta", &In::beta, kNan}};
  const GdnInputs clean = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs wanted, JudgedCall(clean, trial));
  for (const auto& [name, member, value] : spoilers) {
    GdnInputs inputs = clean;
    HostTensor& tensor = inputs.*member;
    const int64_t channels = tensor.shape()[2];
    tensor.Set(token * channels + kChannel % channels, value);
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
    LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs got, Call(call, call.args(), trial));
    const std::string cause = absl::StrCat(value, " in ", name, " of token ", token);
    for (int64_t i = 0; i < token * problem.d_v; ++i) {
      if (got.values.Bits(i) == wanted.values.Bits(i)) continue;
      return absl::DataLossError(absl::StrCat(cause, " reaches token ", i / problem.d_v));
    }
    // A query leaves no trace in the state, and the scan's tokens do not see each other.
    const int64_t end = member == &In::q || problem.is_scan ? token + 1 : problem.Tokens();
    for (int64_t later = token; later < end; ++later) {
      if (!std::isfinite(got.values.Get(later * problem.d_v + kChannel))) continue;
      return absl::DataLossError(absl::StrCat(cause, " does not reach token ", later));
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep::conformance::gdn_cases
