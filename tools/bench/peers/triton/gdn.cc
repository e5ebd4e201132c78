#include "tools/bench/peers/triton/gdn.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <numbers>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/reference.h"
#include "tools/bench/ops/gdn/data.h"
#include "tools/bench/peers/triton/launch.h"

namespace lockstep::bench {
namespace {

using conformance::kGdnChunk;

// In the order in which they run.
constexpr auto kStages = std::to_array<std::string_view>(
    {"gdn_l2norm", "gdn_cumsum", "gdn_invert", "gdn_solve", "gdn_fwd_h", "gdn_output"});
constexpr std::string_view kScan = "gdn_fwd_h";

struct Link {
  TritonKernel kernel;
  std::string image;
};

// The operands and everything that passes between the stages, by the kernels' names for them.
TritonPointers StageTensors(const GdnProblem& p, Job& job) {
  StageGdn(p, job);
  TritonPointers tensors = PointersOf(job, {{"raw q", "q"},
                                            {"raw k", "k"},
                                            {"raw g", "g"},
                                            {"h0", "initial_state"},
                                            {"ht", "final_state"}});
  const int64_t keys = p.Tokens() * p.key_heads;
  const int64_t values = p.Tokens() * p.heads;
  for (const auto& [name, bytes] :
       std::map<std::string, int64_t>{{"q", keys * 2 * p.d_k},
                                      {"k", keys * 2 * p.d_k},
                                      {"rstd", keys * 4},
                                      {"g", values * 4},
                                      {"A", values * 2 * kGdnChunk},
                                      {"Ai", values * 4 * kGdnChunk / 2},
                                      {"w", values * 2 * p.d_k},
                                      {"u", values * 2 * p.d_v},
                                      {"v_new", values * 2 * p.d_v},
                                      {"h", 2 * p.Chunks() * p.heads * p.d_k * p.d_v}}) {
    tensors[name] = job.Zeros("staged " + name, bytes);
  }
  return tensors;
}

std::vector<TritonLaunch> LaunchesOf(const TritonKernel& kernel, const GdnProblem& p,
                                     const TritonPointers& tensors) {
  const int64_t sequences = std::ssize(p.lengths);
  const auto launch = [&](std::array<int64_t, 3> grid, int64_t tokens, double scale,
                          const std::vector<std::pair<const char*, const char*>>& aliases) {
    TritonLaunch result = {{{"B", sequences}, {"T", tokens}},
                           {{"eps", 1e-6F}, {"scale", static_cast<float>(scale)}},
                           tensors,
                           grid};
    for (const auto& [name, tensor] : aliases) result.pointers[name] = tensors.at(tensor);
    return result;
  };
  const int64_t length = p.lengths[0];
  const int64_t chunks = p.Chunks() * p.heads;
  const int64_t slices = CeilDiv(p.d_v, kernel.Extent("BV"));
  if (kernel.op == "gdn_l2norm") {
    const int64_t rows = p.Tokens() * p.key_heads;
    const std::array<int64_t, 3> grid = {CeilDiv(rows, kernel.Extent("BT")), 1, 1};
    return {launch(grid, rows, 0, {{"x", "raw q"}, {"y", "q"}}),
            launch(grid, rows, 0, {{"x", "raw k"}, {"y", "k"}})};
  }
  if (kernel.op == "gdn_cumsum") {
    return {launch({chunks, 1, 1}, p.Tokens(), std::numbers::log2e, {{"s", "raw g"}, {"o", "g"}})};
  }
  if (kernel.op == "gdn_invert") return {launch({2 * chunks, 1, 1}, length, 0, {})};
  if (kernel.op == "gdn_solve") return {launch({chunks, 1, 1}, length, 0, {})};
  if (kernel.op == kScan)
    return {launch({slices * sequences * p.heads, 1, 1}, length, 0, {{"v", "u"}})};
  return {launch({slices * CeilDiv(length, kGdnChunk), sequences * p.heads, 1}, length,
                 1 / std::sqrt(p.d_k), {{"v", "v_new"}})};
}

absl::StatusOr<std::function<absl::Status()>> Bind(const std::vector<Link>& chain,
                                                   const GdnProblem& p,
                                                   const TritonPointers& tensors) {
  std::vector<std::function<absl::Status()>> steps;
  for (const auto& [kernel, image] : chain) {
    for (const TritonLaunch& launch : LaunchesOf(kernel, p, tensors)) {
      LOCKSTEP_ASSIGN_OR_RETURN(steps.emplace_back(), BindTriton(kernel, image, launch));
    }
  }
  return [steps] {
    for (const auto& step : steps) LOCKSTEP_RETURN_IF_ERROR(step());
    return absl::OkStatus();
  };
}

absl::StatusOr<Job> Prepare(const std::vector<Link>& chain, const Problem& problem) {
  const auto& whole = std::get<GdnProblem>(problem);
  const Link& scan = chain.at(std::ranges::find(kStages, kScan) - kStages.begin());
  Job job = {.kernel = scan.kernel.symbol, .code_object = scan.image};
  const TritonPointers tensors = StageTensors(whole, job);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  LOCKSTEP_ASSIGN_OR_RETURN(job.launch, Bind(chain, whole, tensors));
  return job;
}

Contender AsContender(const std::vector<Link>& chain) {
  return {.name = "Triton, the sum of fla-core's stages",
          .standing = Standing::kWeak, .remark = "it is the best of a small sweep, which nobody tuned on the chip",
          .prepare = std::bind_front(Prepare, chain)};
}

bool Serves(const TritonKernel& kernel, const GdnProblem& p) {
  // The scan has the largest tensors, and needs equal lengths as all do.
  if (kernel.op == kScan) {
    GdnProblem scan = p;
    scan.is_scan = true;
    return kernel.Constant("IS_VARLEN") == 0 && CheckTriton(kernel, scan).ok();
  }
  if (kernel.op == "gdn_cumsum" && p.lengths.size() > 1 && p.lengths[0] % kGdnChunk != 0)
    return false;
  return kernel.Constant("HV") == p.heads && kernel.Constant("key_heads") == p.key_heads &&
         kernel.Constant("K") == p.d_k && kernel.Constant("V") == p.d_v;
}

// The configurations of each stage. Empty if one has none.
absl::StatusOr<std::vector<std::vector<Link>>> Candidates(const TritonSet& set, Arch arch,
                                                          const GdnProblem& p) {
  std::vector<std::vector<Link>> stages;
  for (const std::string_view stage : kStages) {
    std::vector<Link>& links = stages.emplace_back();
    for (const TritonKernel& kernel : set.kernels()) {
      if (kernel.arch != arch || kernel.op != stage || !Serves(kernel, p)) continue;
      LOCKSTEP_ASSIGN_OR_RETURN(const std::string image, set.ReadImage(kernel));
      links.push_back({kernel, image});
    }
    if (links.empty()) return decltype(stages)();
  }
  return stages;
}

}  // namespace

absl::StatusOr<std::optional<Contender>> TunedTritonGdn(const TritonSet& set,
                                                        const GdnProblem& problem,
                                                        const Device& device,
                                                        const TimerOptions& options) {
  LOCKSTEP_ASSIGN_OR_RETURN(const auto stages, Candidates(set, *device.arch, problem));
  if (stages.empty()) return std::nullopt;
  Job job;
  const TritonPointers tensors = StageTensors(problem, job);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  std::vector<Link> chain;
  for (const std::vector<Link>& links : stages) {
    std::vector<double> cycles;
    for (const Link& link : links) {
      LOCKSTEP_ASSIGN_OR_RETURN(job.launch, Bind({link}, problem, tensors));
      const absl::StatusOr<Timing> timing = Time(job, device, options);
      LOCKSTEP_RETURN_IF_ERROR(Within(link.kernel.name, timing.status()));
      absl::FPrintF(stderr, "    Triton %s: %.0f cycles\n", link.kernel.name, timing->cycles);
      cycles.push_back(timing->cycles);
    }
    chain.push_back(links[std::ranges::min_element(cycles) - cycles.begin()]);
  }
  return AsContender(chain);
}

bool IsTritonGdnStage(const TritonKernel& kernel) {
  return kernel.op != kScan && std::ranges::count(kStages, kernel.op) > 0;
}

GdnProblem TritonGdnTrial(const TritonKernel& stage) {
  return GdnOf(
      {{70}, stage.Extent("HV"), stage.Extent("key_heads"), stage.Extent("K"), stage.Extent("V")});
}

absl::StatusOr<Contender> TritonGdnWith(const TritonSet& set, const TritonKernel& stage) {
  LOCKSTEP_ASSIGN_OR_RETURN(const auto stages, Candidates(set, stage.arch, TritonGdnTrial(stage)));
  if (stages.empty()) {
    return absl::InvalidArgumentError(
        "the set lacks a stage; compile it with --sweep --op gdn --op gdn_fwd_h");
  }
  std::vector<Link> chain;
  chain.reserve(stages.size());
  for (const std::vector<Link>& links : stages) chain.push_back(links.front());
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string image, set.ReadImage(stage));
  chain.at(std::ranges::find(kStages, stage.op) - kStages.begin()) = {stage, image};
  return AsContender(chain);
}

}  // namespace lockstep::bench
