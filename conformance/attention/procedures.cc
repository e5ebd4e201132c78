#include "conformance/attention/procedures.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/ops/attention/dispatch.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/attention/checked_call.h"
#include "conformance/support/graph.h"

namespace lockstep::conformance::attention {
namespace {

using ByKernel = std::map<std::string, AttentionOutputs>;

// Those that the call launches besides the one that its query names.
std::vector<std::string> FurtherKernels(const Package& package, const AttentionArgs& args) {
  const AttentionDispatcher& dispatcher = package.attention_dispatcher();
  const AttentionCall call = *std::visit([](const auto& own) { return DescribeCall(own); }, args);
  if (call.numerics == Numerics::kReproducible) {
    const ReproduciblePlan plan = dispatcher.PlanReproducible(call).value();
    std::vector<std::string> names;
    for (const auto& step : plan.Steps()) names.emplace_back(step.launch.kernel);
    return names;
  }
  const AttentionPlan plan = dispatcher.Plan(call).value();
  if (plan.workspace_bytes == 0) return {};
  return {plan.balance.shares != 0 ? kMergeSlotsKernel : kMergeKernel};
}

absl::StatusOr<ByKernel> PublicCall(const CheckedAttention& call, Trial& trial) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateIndices(call.args()));
  // A query assumes a workspace.
  AttentionArgs asked = call.args();
  std::visit(
      [](auto& args) {
        if (args.split.workspace == nullptr) args.split.parts = 1;
      },
      asked);
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, Query(trial.package, asked));
  const std::string kernel(plan.kernel);
  if (!kernel.empty()) trial.findings.kernels.insert(kernel);
  for (const std::string& further : FurtherKernels(trial.package, asked))
    trial.findings.kernels.insert(further);

  LOCKSTEP_RETURN_IF_ERROR(Enqueue(trial.package, call.args(), nullptr));
  absl::StatusOr<AttentionOutputs> outputs = call.TakeResult(trial);
  LOCKSTEP_RETURN_IF_ERROR(Within(kernel, outputs.status()));
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipGetLastError(), "the call left an error behind"));
  trial.findings.digest.Add(outputs->o, trial.tier);
  trial.findings.digest.Add(outputs->lse, trial.tier);
  return ByKernel{{kernel, *std::move(outputs)}};
}

// With `alike`, only the general kernel if the public call chooses that, and else only the others.
absl::StatusOr<ByKernel> RunEveryKernel(const AttentionProblem& problem, Trial& trial,
                                        bool alike = false) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedAttention call, CheckedAttention::Create(problem, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(ByKernel results, PublicCall(call, trial));
  if (results.contains("")) return results;
  const bool chose_general = results.begin()->first.ends_with("general");
  AttentionDispatcher& dispatcher = trial.package.attention_dispatcher();
  for (const AttentionKernel& kernel : dispatcher.kernels()) {
    if (alike && kernel.config.IsGeneral() != chose_general) continue;
    const auto serves = [&](const auto& args) { return Serves(kernel, args); };
    if (results.contains(kernel.name) || !std::visit(serves, call.args())) continue;
    const auto run = [&](const auto& args) { return dispatcher.RunKernel(kernel, args, nullptr); };
    LOCKSTEP_RETURN_IF_ERROR(Within(kernel.name, std::visit(run, call.args())));
    trial.findings.kernels.insert(kernel.name);
    absl::StatusOr<AttentionOutputs> outputs = call.TakeResult(trial);
    LOCKSTEP_RETURN_IF_ERROR(Within(kernel.name, outputs.status()));
    results[kernel.name] = *std::move(outputs);
  }
  return results;
}

// Another call around the same request.
struct Setting {
  const char* name;
  std::vector<Request> requests;
  int64_t first_token = 0;      // The request's, of queries and of keys.
  int64_t skipped_queries = 0;  // Its first ones, which the call leaves out.
  int64_t page_size = 0;
};

std::vector<Setting> SettingsOf(const AttentionProblem& problem, int64_t more_tokens) {
  const auto [queries, keys] = problem.requests.at(0);
  const std::vector<Request> batch = {{7, 7}, {0, 0},  {30, 30}, {queries, keys}, {1, 90},
                                      {5, 0}, {64, 3}, {2, 2},   {9, 33}};
  std::vector<Setting> settings = {
      {"alone", problem.requests},
      {"among other requests", batch, 37},
      {"in a longer request", {{queries + more_tokens, keys + more_tokens}}},
      {"for its last query alone", {{1, keys}}, 0, queries - 1}};
  if (problem.IsMha()) return settings;
  for (Setting& setting : settings) setting.page_size = problem.page_size;
  settings.push_back({"in pages of 16", batch, 37, 0, 16});
  settings.push_back({"in pages of 5", problem.requests, 0, 0, 5});
  return settings;
}

absl::StatusOr<ByKernel> RunIn(const Setting& setting, AttentionProblem problem,
                               const AttentionInputs& own, Trial& trial) {
  const int64_t queries = own.q.shape()[0] - setting.skipped_queries;
  problem.requests = setting.requests;
  problem.page_size = setting.page_size;
  problem.edit = [&](AttentionInputs& inputs) {
    const auto put = [&](const HostTensor& from, HostTensor& to) {
      std::ranges::copy(from.bytes(),
                        &to.bytes()[setting.first_token * std::ssize(to.bytes()) / to.shape()[0]]);
    };
    put(TokensOf(own.q, setting.skipped_queries, queries), inputs.q);
    put(own.k, inputs.k);
    if (!problem.IsMla()) put(own.v, inputs.v);
    inputs.sinks = own.sinks;
    inputs.alibi_slopes = own.alibi_slopes;
  };
  LOCKSTEP_ASSIGN_OR_RETURN(ByKernel results, RunEveryKernel(problem, trial, /*alike=*/true));
  for (auto& [kernel, outputs] : results) outputs = outputs.Tokens(setting.first_token, queries);
  return results;
}

// Runs `call`, and gives the kernels that it launched.
absl::StatusOr<std::set<std::string>> KernelsOf(Trial& trial,
                                                const std::function<absl::Status()>& call) {
  std::set<std::string> earlier = std::exchange(trial.findings.kernels, {});
  const absl::Status status = call();
  std::set<std::string> own = trial.findings.kernels;
  trial.findings.kernels.merge(earlier);
  LOCKSTEP_RETURN_IF_ERROR(status);
  return own;
}

bool HasPrefix(const std::set<std::string>& kernels, std::string_view prefix) {
  return std::ranges::any_of(kernels, [&](const auto& each) { return each.starts_with(prefix); });
}

constexpr std::string_view kPrompt = "reproducible_prompt";

// One way to compute a reproducible request.
struct Route {
  Setting setting;
  std::vector<std::string_view> kernels;  // How their names start.
  int64_t parts = 0;
  bool no_workspace = false;
};

std::vector<Route> RoutesOf(const AttentionProblem& problem) {
  constexpr const char* kDecode = "reproducible_decode";
  constexpr const char* kJoin = reproducible::attention::kJoinKernel;
  const auto [queries, keys] = problem.requests.at(0);
  const int64_t page_size = problem.page_size;
  const int64_t in_pages = problem.IsMha() ? 0 : 16;
  std::vector<Route> routes = {
      {{"in parts", problem.requests, 0, 0, page_size}, {kDecode, kJoin}, 2},
      {{"decoded", {{1, keys}}, 0, queries - 1, in_pages}, {kDecode, kJoin}},
      {{"decoded without a workspace", {{2, keys}}, 0, queries - 2, page_size},
       {kDecode},
       0,
       true}};
  if (problem.IsMla()) return routes;
  routes.push_back(
      {{"as a prompt", problem.requests, 0, 0, in_pages}, {"reproducible_slice", kPrompt}});
  routes.push_back(
      {{"as a prompt without a workspace", problem.requests, 0, 0, page_size}, {kPrompt}, 0, true});
  return routes;
}

}  // namespace

Case MakeCase(std::string name, Procedure procedure, Problems problems) {
  return CaseOf(std::move(name), Tier::kBounded, std::move(procedure), std::move(problems));
}

void ClaimManyRows(AttentionProblem& problem) {
  problem.loose_bounds = true;
  problem.spare_tokens = 5000 / problem.q_heads;
}

absl::Status CallOnce(const AttentionProblem& problem, Trial& trial) {
  return CallRepeatedly(1)(problem, trial);
}

absl::Status CallEveryKernel(const AttentionProblem& problem, Trial& trial) {
  return RunEveryKernel(problem, trial).status();
}

Procedure CallRepeatedly(int calls) {
  return [calls](const AttentionProblem& problem, Trial& trial) -> absl::Status {
    LOCKSTEP_ASSIGN_OR_RETURN(const CheckedAttention call,
                              CheckedAttention::Create(problem, trial));
    LOCKSTEP_ASSIGN_OR_RETURN(const ByKernel first, PublicCall(call, trial));
    for (int number = 2; number <= calls; ++number) {
      LOCKSTEP_ASSIGN_OR_RETURN(const ByKernel again, PublicCall(call, trial));
      if (again != first)
        return absl::DataLossError(
            absl::StrCat("call ", number, " gave other bits than the first"));
    }
    return absl::OkStatus();
  };
}

absl::Status ExpectSplit(const AttentionProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const auto kernels,
                            KernelsOf(trial, [&] { return CallOnce(problem, trial); }));
  if (HasPrefix(kernels, kMergeKernel) || HasPrefix(kernels, reproducible::attention::kJoinKernel))
    return absl::OkStatus();
  return absl::InternalError("the keys were not split, though that leaves the chip all but idle");
}

absl::Status ReplayGraph(const AttentionProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(CheckedAttention call, CheckedAttention::Create(problem, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream capturing, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream other, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(const Graph graph, Capture(capturing.get(), [&] {
                              return Enqueue(trial.package, call.args(), capturing.get());
                            }));
  LOCKSTEP_RETURN_IF_ERROR(Within("after the capture", call.ExpectUntouched()));
  absl::StatusOr<AttentionOutputs> replayed;
  for (int replay = 1; replay <= 30; ++replay) {
    LOCKSTEP_RETURN_IF_ERROR(call.Refill(trial));
    const Stream& stream = replay % 2 == 0 ? other : capturing;
    LOCKSTEP_RETURN_IF_ERROR(
        HipStatus(hipGraphLaunch(graph.get(), stream.get()), "launching the graph"));
    replayed = call.TakeResult(trial);
    LOCKSTEP_RETURN_IF_ERROR(Within(absl::StrCat("replay ", replay), replayed.status()));
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const ByKernel eager, PublicCall(call, trial));
  if (eager.begin()->second == *replayed) return absl::OkStatus();
  return absl::DataLossError("the last replay and an eager call gave different bits");
}

Procedure ChangeNeighbours(int64_t more_tokens) {
  return [=](const AttentionProblem& problem, Trial& trial) -> absl::Status {
    const AttentionInputs own = problem.Draw(trial.random);
    std::optional<AttentionOutputs> first;
    for (const Setting& setting : SettingsOf(problem, more_tokens)) {
      LOCKSTEP_ASSIGN_OR_RETURN(const ByKernel results, RunIn(setting, problem, own, trial));
      for (const auto& [kernel, outputs] : results) {
        if (!first) first = outputs;
        LOCKSTEP_RETURN_IF_ERROR(Within(
            absl::StrCat(kernel, " ", setting.name),
            ExpectSameBits(first->Tokens(setting.skipped_queries, outputs.o.shape()[0]), outputs)));
      }
    }
    return absl::OkStatus();
  };
}

absl::Status ChangePlan(const AttentionProblem& problem, Trial& trial) {
  const AttentionInputs own = problem.Draw(trial.random);
  std::optional<AttentionOutputs> first;
  for (const Route& route : RoutesOf(problem)) {
    AttentionProblem routed = problem;
    routed.parts = route.parts;
    routed.no_workspace = route.no_workspace;
    if (route.kernels.back() == kPrompt) ClaimManyRows(routed);
    const auto run = [&]() -> absl::Status {
      LOCKSTEP_ASSIGN_OR_RETURN(const ByKernel results, RunIn(route.setting, routed, own, trial));
      const AttentionOutputs& outputs = results.begin()->second;
      if (!first) first = outputs;
      return ExpectSameBits(first->Tokens(route.setting.skipped_queries, outputs.o.shape()[0]),
                            outputs);
    };
    LOCKSTEP_ASSIGN_OR_RETURN(const auto kernels,
                              KernelsOf(trial, [&] { return Within(route.setting.name, run()); }));
    for (const std::string_view kernel : route.kernels) {
      if (!HasPrefix(kernels, kernel))
        return absl::InternalError(
            absl::StrCat(route.setting.name, ": no ", std::string(kernel), " ran"));
    }
  }
  return absl::OkStatus();
}

absl::Status ShrinkWorkspace(const AttentionProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedAttention call, CheckedAttention::Create(problem, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const auto kernels,
                            KernelsOf(trial, [&] { return PublicCall(call, trial).status(); }));
  if (kernels.size() < 4) return absl::InternalError("the call does not both slice and split");
  // It keeps its end, beyond which an access is a fault.
  PrefillArgs args = std::get<PrefillArgs>(call.args());
  KvSplit& split = args.split;
  for (const int64_t bytes : {160'000 * problem.kv_heads, 4'000 * problem.kv_heads}) {
    if (split.workspace_bytes <= bytes) return absl::InternalError("the call asks for too little");
    split.workspace = static_cast<char*>(split.workspace) + (split.workspace_bytes - bytes);
    split.workspace_bytes = bytes;
    LOCKSTEP_RETURN_IF_ERROR(Enqueue(trial.package, args, nullptr));
    LOCKSTEP_RETURN_IF_ERROR(
        Within(absl::StrCat("with ", bytes, " bytes"), call.TakeResult(trial).status()));
  }
  return absl::OkStatus();
}

Procedure PoisonKeys(Edit poison) {
  return [poison = std::move(poison)](AttentionProblem problem, Trial& trial) -> absl::Status {
    AttentionInputs own = problem.Draw(trial.random);
    problem.edit = [&](AttentionInputs& inputs) { inputs = own; };
    LOCKSTEP_ASSIGN_OR_RETURN(const ByKernel clean, RunEveryKernel(problem, trial));
    poison(own);
    LOCKSTEP_ASSIGN_OR_RETURN(const ByKernel poisoned, RunEveryKernel(problem, trial));
    for (const auto& [kernel, actual] : poisoned) {
      // The reference has said which elements may not be finite.
      AttentionOutputs wanted = clean.at(kernel);
      for (const auto tensor : {&AttentionOutputs::o, &AttentionOutputs::lse}) {
        const int bytes = SizeOf((actual.*tensor).type());
        const int64_t width = trial.tier == Tier::kIdentical ? (actual.*tensor).shape()[2] : 1;
        for (int64_t i = 0; i < (actual.*tensor).size(); ++i) {
          if (std::isfinite((actual.*tensor).Get(i))) continue;
          const int64_t first = i / width * width * bytes;
          std::ranges::copy((actual.*tensor).bytes().subspan(first, width * bytes),
                            &(wanted.*tensor).bytes()[first]);
        }
      }
      LOCKSTEP_RETURN_IF_ERROR(Within(kernel + " beside poison", ExpectSameBits(wanted, actual)));
    }
    return absl::OkStatus();
  };
}

absl::Status FiniteLikeReproducible(const AttentionProblem& problem, Trial& trial) {
  const AttentionInputs own = problem.Draw(trial.random);
  const HostTensor reproducible = ReproducibleAttention(problem, own).o;
  AttentionProblem fixed = problem;
  fixed.edit = [&](AttentionInputs& inputs) { inputs = own; };
  LOCKSTEP_ASSIGN_OR_RETURN(const ByKernel results, RunEveryKernel(fixed, trial));
  int64_t finite = 0;
  for (int64_t i = 0; i < reproducible.size(); ++i) {
    if (!std::isfinite(reproducible.Get(i))) continue;
    ++finite;
    for (const auto& [kernel, outputs] : results) {
      if (std::isfinite(outputs.o.Get(i))) continue;
      return absl::DataLossError(absl::StrFormat(
          "%s: o%s is %g where reproducible mode gives %g", kernel,
          ShapeText(CoordinateOf(i, reproducible.shape())), outputs.o.Get(i), reproducible.Get(i)));
    }
  }
  if (finite >= reproducible.size() / 10) return absl::OkStatus();
  return absl::InternalError("too few results are finite for the case to show anything");
}

Procedure ReportWorstError(double upstream, double limit) {
  return [=](const AttentionProblem& problem, Trial& trial) -> absl::Status {
    LOCKSTEP_ASSIGN_OR_RETURN(const CheckedAttention call,
                              CheckedAttention::Create(problem, trial));
    LOCKSTEP_ASSIGN_OR_RETURN(const ByKernel results, PublicCall(call, trial));
    const HostTensor& o = results.begin()->second.o;
    double worst = 0;
    for (int64_t i = 0; i < o.size(); ++i)
      worst = std::max(worst, std::abs(o.Get(i) - call.expected().o.exact[i]));
    trial.findings.remark =
        absl::StrFormat("worst error %.2e, beside upstream's %.2e on its own data; the limit is %g",
                        worst, upstream, limit);
    return worst <= limit ? absl::OkStatus() : absl::DataLossError(trial.findings.remark);
  };
}

}  // namespace lockstep::conformance::attention
