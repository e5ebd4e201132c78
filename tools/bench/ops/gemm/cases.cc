#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/match.h"
#include "common/ops/gemm/call.h"
#include "common/ops/gemm/dispatch.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/gemm/operands.h"
#include "tools/bench/ops/gemm/data.h"
#include "tools/bench/ops/operators.h"

namespace lockstep::bench {
namespace {

using Mnk = std::array<int64_t, 3>;

constexpr auto kDefaultShapes =
    std::to_array<Mnk>({{8192, 8192, 8192}, {1024, 6144, 4096}, {16, 28672, 4096}});

// (N, K) of the projections of Llama 3: 8B, 70B, and 70B split over eight devices.
constexpr auto kWeightShapes = std::to_array<std::pair<int64_t, int64_t>>({
    {6144, 4096},
    {4096, 4096},
    {28672, 4096},
    {4096, 14336},
    {10240, 8192},
    {8192, 8192},
    {57344, 8192},
    {8192, 28672},
    {1280, 8192},
    {8192, 1024},
    {7168, 8192},
    {8192, 3584},
});
// Of the quantised ones of DeepSeek-V3, whole and split over eight devices, and of Qwen3-Next.
constexpr auto kDeepSeekShapes = std::to_array<std::pair<int64_t, int64_t>>({{2112, 7168},
                                                                             {24576, 1536},
                                                                             {32768, 512},
                                                                             {7168, 16384},
                                                                             {36864, 7168},
                                                                             {7168, 18432},
                                                                             {3072, 1536},
                                                                             {4096, 512},
                                                                             {7168, 2048},
                                                                             {4608, 7168},
                                                                             {7168, 2304}});
constexpr auto kQwenShapes = std::to_array<std::pair<int64_t, int64_t>>(
    {{12288, 2048}, {9216, 2048}, {2048, 4096}, {1024, 2048}, {2048, 512}});
constexpr std::array kTokenCounts = {1, 16, 128, 1024, 8192};

absl::StatusOr<Job> Prepare(const conformance::Package& package, const Problem& problem) {
  const auto& p = std::get<GemmProblem>(problem);
  const auto data = std::make_shared<const GemmData>(p);
  Job job;
  Upload(p, data->Stored(), job.operands);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan,
                            PlanOrRefusal(package.query_gemm(ArgsOf(p, job.operands.views()))));
  job.Zeros("workspace", plan.workspace_bytes);
  const GemmArgs args = ArgsOf(p, job.operands.views());
  Output c = Output::Of(job.operands.views()["c"], p.n);
  if (args.numerics == Numerics::kReproducible && !IsSliced(args))
    LOCKSTEP_RETURN_IF_ERROR(c.PoisonWithoutNan());
  job.kernel = plan.kernel;
  job.launch = [&package, args] { return package.gemm(args, nullptr); };
  const GemmRounding rounding = {.has_free_tiles =
                                     args.groups || absl::StrContains(plan.kernel, "_stream_")};
  job.check = [=](const CheckOptions& options) { return data->Check(c, rounding, options); };
  if (plan.workspace_bytes == 0) return job;

  // A sample of workgroups leaves sums or digits unfinished, so the same kernel and split run again
  // in full on the first tiles.
  GemmDispatcher* const dispatcher = &package.gemm_dispatcher();
  const Output strip = Output::Poisoned(job.operands, "strip", p.output, p.m, p.n);
  GemmArgs narrow = args;
  narrow.c = strip.data;
  std::function<absl::Status()> run;
  if (IsSliced(args)) {
    constexpr int64_t kSide = 256;
    narrow.n = std::min(args.n, kSide);
    if (!args.groups) narrow.m = std::min(args.m, kSide);
    LOCKSTEP_ASSIGN_OR_RETURN(const auto plans, dispatcher->SlicedPlans(narrow));
    const auto tiled =
        *std::ranges::max_element(plans, {}, &reproducible::gemm::Plan::workspace_bytes);
    run = [=] { return dispatcher->RunSliced(tiled, narrow, nullptr); };
  } else {
    const GemmKernel* const kernel =
        &*std::ranges::find(dispatcher->kernels(), plan.kernel, &GemmKernel::name);
    narrow.n = std::min<int64_t>(args.n, kernel->config.tile.n);
    narrow.split_k = static_cast<int>(plan.workspace_bytes / (4 * args.m * args.n));
    run = [=] { return dispatcher->RunKernel(*kernel, narrow, nullptr); };
  }
  const GemmRounding of_strip = {.has_free_tiles = args.groups.has_value()};
  job.check = [=](const CheckOptions& options) -> absl::StatusOr<CheckReport> {
    if (options.least_share == 1) return data->Check(c, of_strip, options);
    LOCKSTEP_RETURN_IF_ERROR(run());
    LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
    const double share = static_cast<double>(narrow.m * narrow.n) / (args.m * args.n);
    return data->Check(strip, of_strip, {share, options.budget});
  };
  return job;
}

BenchCase CaseOf(GemmType type, Arch arch, const Mnk& shape, bool is_default) {
  const auto [m, n, k] = shape;
  const DataType output = type == GemmType::kI8    ? DataType::kI32
                          : type == GemmType::kF16 ? DataType::kF16
                                                   : DataType::kBf16;
  BenchCase bench_case = {GemmOf(type, arch, m, n, k, output), is_default};
  if (type == GemmType::kOtherFp8) {
    bench_case.name.replace(0, bench_case.name.rfind(' '), GemmTypeName(type));
  } else if (type == GemmType::kI8) {
    bench_case.peer_problem = GemmOf(GemmType::kScaledI8, arch, m, n, k);
    bench_case.peer_difference = "it applies scales and writes bf16, where ours writes int32";
  } else if (type == GemmType::kScaledFp8 || type == GemmType::kBlockScaledFp8) {
    bench_case.peer_problem = GemmOf(GemmType::kMxfp8, arch, m, n, k);
    bench_case.peer_difference = "it has MX scales, which the matrix instruction applies";
  }
  return bench_case;
}

void AddModel(std::span<const std::pair<int64_t, int64_t>> weights,
              const std::vector<GemmType>& types, Arch arch, std::vector<BenchCase>& cases) {
  for (const auto& [n, k] : weights) {
    for (const int m : kTokenCounts) {
      const Mnk shape = {m, n, k};
      if (std::ranges::count(kDefaultShapes, shape) > 0) continue;
      for (const GemmType type : types) cases.push_back(CaseOf(type, arch, shape, false));
    }
  }
}

std::vector<BenchCase> Cases(Arch arch) {
  using enum GemmType;
  std::vector<BenchCase> cases;
  for (const Mnk& shape : kDefaultShapes) {
    for (const GemmType type : {kBf16, kI8, kScaledI8, kScaledFp8, kBlockScaledFp8, kMxfp4})
      cases.push_back(CaseOf(type, arch, shape, true));
    cases.push_back(CaseOf(kOtherFp8, arch, shape, shape == kDefaultShapes[0]));
    for (const GemmType type : {kF16, kMxfp8}) cases.push_back(CaseOf(type, arch, shape, false));
  }
  AddModel(kWeightShapes, {kBf16, kI8, kScaledI8, kScaledFp8}, arch, cases);
  AddModel(kDeepSeekShapes, {kBlockScaledFp8, kMxfp4}, arch, cases);
  AddModel(kQwenShapes, {kBlockScaledFp8}, arch, cases);
  return cases;
}

}  // namespace

BenchOperator GemmCases() { return {"gemm", Cases, Prepare}; }

}  // namespace lockstep::bench
