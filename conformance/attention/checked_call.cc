#include "conformance/attention/checked_call.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"

namespace lockstep::conformance {
namespace {

TokenSlots Unpaged(const AttentionProblem& p, int64_t Request::* length) {
  return p.dense ? TokenSlots::InOrder(std::ssize(p.requests),
                                       p.requests.empty() ? 0 : p.requests[0].*length)
                 : TokenSlots::InOrder(1, p.Starts(length).back(), p.spare_tokens);
}

TokenSlots Paged(const AttentionProblem& p, std::span<const int32_t> pages) {
  const std::vector<int32_t> first_pages = p.FirstPages();
  TokenSlots map = {first_pages.back() + 1, p.page_size};
  for (size_t request = 0; request < p.requests.size(); ++request) {
    for (int64_t j = 0; j < p.requests[request].keys; ++j)
      map.slots.push_back(pages[first_pages[request] + j / p.page_size] * p.page_size +
                          j % p.page_size);
  }
  return map;
}

absl::Status CheckAnswer(const char* name, const HostTensor& actual, std::span<const double> answer,
                         double tolerance) {
  for (int64_t i = 0; i < actual.size() && !answer.empty(); ++i) {
    const double known = answer[i % answer.size()];
    if (std::abs(actual.Get(i) - known) <= tolerance * std::abs(known)) continue;
    return absl::DataLossError(absl::StrFormat("%s%s is %.10g where the known answer is %.10g",
                                               name, ShapeText(CoordinateOf(i, actual.shape())),
                                               actual.Get(i), known));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ExpectSameBits(const AttentionOutputs& wanted, const AttentionOutputs& actual) {
  Accuracy unused;
  LOCKSTEP_RETURN_IF_ERROR(Compare({.name = "o", .model = wanted.o}, actual.o, unused));
  if (actual.lse.size() == 0) return absl::OkStatus();
  return Compare({.name = "lse", .model = wanted.lse}, actual.lse, unused);
}

absl::StatusOr<CheckedAttention> CheckedAttention::Create(const AttentionProblem& problem,
                                                          Trial& trial) {
  CheckedAttention call;
  AttentionProblem& p = call.problem_ = problem;
  if (trial.tier == Tier::kIdentical) p.numerics = Numerics::kReproducible;
  LOCKSTEP_RETURN_IF_ERROR(call.Fill(trial));
  const auto bind = [&] {
    call.args_ = ArgsOf(p, call.operands_.views());
    const auto alias = [&](auto& args) {
      if constexpr (requires { args.v; }) p.alias(args.k, args.v);
    };
    if (p.alias) std::visit(alias, call.args_);
  };
  bind();
  if (p.no_workspace) return call;
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, Query(trial.package, call.args_));
  call.operands_.Workspace(plan.workspace_bytes);
  LOCKSTEP_RETURN_IF_ERROR(call.operands_.status());
  bind();
  return call;
}

absl::Status CheckedAttention::Refill(Trial& trial) {
  std::ranges::rotate(problem_.requests, problem_.requests.begin() + 1);
  return Fill(trial);
}

absl::Status CheckedAttention::Fill(Trial& trial) {
  const AttentionProblem& p = problem_;
  std::vector<int32_t> pages;
  if (p.page_size > 0) pages = trial.random.Permutation(p.FirstPages().back());
  // Page 0, which a masked lane is likeliest to read, belongs to no request.
  for (int32_t& page : pages) ++page;
  AttentionInputs inputs = p.Draw(trial.random);
  if (p.any_bits == 0) expected_ = ExpectAttention(p, inputs);
  if (p.numerics == Numerics::kReproducible) reproducible_ = ReproducibleAttention(p, inputs);

  queries_ = Unpaged(p, &Request::queries);
  const TokenSlots keys = p.page_size > 0 ? Paged(p, pages) : Unpaged(p, &Request::keys);
  inputs.q = queries_.Scatter(inputs.q, p.q);
  inputs.k = keys.Scatter(inputs.k, p.k);
  if (!p.IsMla()) inputs.v = keys.Scatter(inputs.v, p.v);
  inputs.page_indices = std::move(pages);
  std::vector<int32_t> positions(inputs.q_positions.empty() ? 0 : queries_.tokens);
  for (size_t i = 0; i < inputs.q_positions.size(); ++i)
    positions[queries_.slots[i]] = inputs.q_positions[i];
  inputs.q_positions = std::move(positions);
  Upload(p, inputs, operands_);
  return operands_.status();
}

absl::StatusOr<AttentionOutputs> CheckedAttention::TakeResult(Trial& trial) const {
  const AttentionProblem& p = problem_;
  AttentionOutputs outputs;
  LOCKSTEP_ASSIGN_OR_RETURN(outputs.o, queries_.Gather(operands_, "o", p.o));
  LOCKSTEP_ASSIGN_OR_RETURN(outputs.lse, queries_.Gather(operands_, "lse", p.o));
  LOCKSTEP_RETURN_IF_ERROR(operands_.Poison());
  if (reproducible_) LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits(*reproducible_, outputs));
  if (p.any_bits > 0) return outputs;
  LOCKSTEP_RETURN_IF_ERROR(Compare(expected_.o, outputs.o, trial.findings.accuracy));
  LOCKSTEP_RETURN_IF_ERROR(CheckAnswer("o", outputs.o, p.answer, p.answer_tolerance));
  if (!p.lse) return outputs;
  LOCKSTEP_RETURN_IF_ERROR(Compare(expected_.lse, outputs.lse, trial.findings.accuracy));
  if (p.lse_answer) {
    const double known = *p.lse_answer * (p.lse == LseBase::kTwo ? std::numbers::log2e : 1);
    LOCKSTEP_RETURN_IF_ERROR(CheckAnswer("lse", outputs.lse, {&known, 1}, 1e-6));
  }
  return outputs;
}

}  // namespace lockstep::conformance
