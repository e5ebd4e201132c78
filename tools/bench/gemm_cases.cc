#include "tools/bench/gemm_cases.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/device.h"
#include "common/gemm.h"
#include "common/gemm_call.h"
#include "common/gemm_dispatch.h"
#include "common/status_macros.h"
#include "gfx1250/gemm_dispatcher.h"
#include "gfx1250/reproducible_gemm_code.h"
#include "gfx942/gemm_dispatcher.h"
#include "gfx942/reproducible_gemm_code.h"
#include "gfx950/gemm_dispatcher.h"
#include "gfx950/reproducible_gemm_code.h"
#include "tools/bench/gemm_data.h"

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

constexpr std::array kDispatchers = {gfx942::GetGemmDispatcher, gfx950::GetGemmDispatcher,
                                     gfx1250::GetGemmDispatcher};
constexpr std::array kReproducibleCodes = {
    gfx942::ReproducibleGemmCode, gfx950::ReproducibleGemmCode, gfx1250::ReproducibleGemmCode};

// Weights are row-major, and block scales in the orders that AITER also asks for.
GemmArgs Upload(const GemmData& data, JobMemory& memory) {
  // In the order of Element.
  constexpr std::array kTypes = {DataType::kF16,    DataType::kBf16,       DataType::kI8,
                                 DataType::kF8E4M3, DataType::kF8E4M3Fnuz, DataType::kF4E2M1x2};
  const GemmProblem& problem = data.problem;
  const DataType input = kTypes.at(static_cast<size_t>(data.format.operand));
  const int64_t ld = data.a.row_bytes() / SizeOf(input);
  GemmArgs args = {.m = problem.m,
                   .n = problem.n,
                   .k = problem.k,
                   .input_type = input,
                   .output_type = problem.output,
                   .a = memory.Upload(data.a),
                   .lda = ld,
                   .b = memory.Upload(data.b),
                   .ldb = ld,
                   .trans_b = true,
                   .ldc = problem.n,
                   .split_k = kAutoSplitK};
  if (data.format.scale == Element::kE8m0Scale) {
    args.a_scale = {Scaling::kMx, memory.Upload(data.a_scale, kTiled<32, 4>),
                    ScaleOrder::kTiled32x4};
    args.b_scale = {Scaling::kMx, memory.Upload(data.b_scale, kTiled<32, 4>),
                    ScaleOrder::kTiled32x4};
  } else if (problem.type == GemmType::kBlockScaledFp8) {
    args.a_scale = {Scaling::kBlock128, memory.UploadTransposed(data.a_scale),
                    ScaleOrder::kTransposed};
    args.b_scale = {Scaling::kBlock128, memory.Upload(data.b_scale)};
  } else if (data.format.scale_depth > 0) {
    args.a_scale = {Scaling::kPerRow, memory.Upload(data.a_scale)};
    args.b_scale = {Scaling::kPerRow, memory.Upload(data.b_scale)};
  }
  return args;
}

absl::StatusOr<Job> Prepare(Arch arch, Numerics numerics, const GemmProblem& problem) {
  GemmDispatcher* const dispatcher = &kDispatchers.at(static_cast<size_t>(arch))();
  const auto data = std::make_shared<const GemmData>(problem, arch);
  Job job;
  GemmArgs args = Upload(*data, job.memory);
  const Output c = job.memory.Poisoned(problem.output, problem.m, problem.n);
  args.c = c.data;
  args.numerics = numerics;
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, dispatcher->Query(args));
  const GemmKernel* const kernel =
      std::to_address(std::ranges::find(dispatcher->kernels(), plan.kernel, &GemmKernel::name));
  job.kernel = plan.kernel;
  job.code_object = UsesFmaChains(args)
                        ? kReproducibleCodes.at(static_cast<size_t>(arch))()
                        : dispatcher->code_objects().at(CodeObjectOf(kernel->config));
  job.check = [data, c](const CheckOptions& options) { return data->Check(c, {}, options); };

  if (plan.workspace_bytes > 0) {
    args.workspace = job.memory.Zeros(plan.workspace_bytes);
    args.workspace_bytes = plan.workspace_bytes;
    // A sample of workgroups leaves sums unfinished, so the same kernel and split run again in full
    // on the first column of tiles.
    const Output strip = job.memory.Poisoned(problem.output, problem.m, problem.n);
    GemmArgs narrow = args;
    narrow.c = strip.data;
    narrow.n = std::min<int64_t>(args.n, kernel->config.tile.n);
    narrow.split_k = static_cast<int>(plan.workspace_bytes / (4 * args.m * args.n));
    job.check = [=](const CheckOptions& options) -> absl::StatusOr<CheckReport> {
      if (options.least_share == 1) return data->Check(c, {}, options);
      LOCKSTEP_RETURN_IF_ERROR(dispatcher->RunKernel(*kernel, narrow, nullptr));
      LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
      return data->Check(strip, {}, {static_cast<double>(narrow.n) / args.n, options.budget});
    };
  }
  LOCKSTEP_RETURN_IF_ERROR(job.memory.status());
  job.launch = [=] { return dispatcher->Run(args, nullptr); };
  return job;
}

Contender Library(Arch arch, Numerics numerics) {
  return {.name = "lockstep", .prepare = [=](const Problem& problem) {
            return Prepare(arch, numerics, std::get<GemmProblem>(problem));
          }};
}

BenchCase CaseOf(GemmType type, const Mnk& shape, bool is_default) {
  const auto [m, n, k] = shape;
  const DataType output = type == GemmType::kI8    ? DataType::kI32
                          : type == GemmType::kF16 ? DataType::kF16
                                                   : DataType::kBf16;
  BenchCase bench_case = {GemmProblem{type, m, n, k, output}, is_default};
  if (type == GemmType::kI8) {
    bench_case.peer_problem = GemmProblem{GemmType::kScaledI8, m, n, k};
    bench_case.peer_difference = "it applies scales and writes bf16, where ours writes int32";
  } else if (type == GemmType::kScaledFp8 || type == GemmType::kBlockScaledFp8) {
    bench_case.peer_problem = GemmProblem{GemmType::kMxfp8, m, n, k};
    bench_case.peer_difference = "it has MX scales, which the matrix instruction applies";
  }
  return bench_case;
}

void AddModel(std::span<const std::pair<int64_t, int64_t>> weights,
              const std::vector<GemmType>& types, std::vector<BenchCase>& cases) {
  for (const auto& [n, k] : weights) {
    for (const int m : kTokenCounts) {
      const Mnk shape = {m, n, k};
      if (std::ranges::count(kDefaultShapes, shape) > 0) continue;
      for (const GemmType type : types) cases.push_back(CaseOf(type, shape, false));
    }
  }
}

}  // namespace

BenchOperator GemmCases() {
  using enum GemmType;
  BenchOperator gemm = {.name = "gemm", .library = Library};
  for (const Mnk& shape : kDefaultShapes) {
    for (const GemmType type : {kBf16, kI8, kScaledI8, kScaledFp8, kBlockScaledFp8, kMxfp4})
      gemm.cases.push_back(CaseOf(type, shape, true));
    gemm.cases.push_back(CaseOf(kForeignFp8, shape, shape == kDefaultShapes[0]));
    for (const GemmType type : {kF16, kMxfp8}) gemm.cases.push_back(CaseOf(type, shape, false));
  }
  AddModel(kWeightShapes, {kBf16, kI8, kScaledI8, kScaledFp8}, gemm.cases);
  AddModel(kDeepSeekShapes, {kBlockScaledFp8, kMxfp4}, gemm.cases);
  AddModel(kQwenShapes, {kBlockScaledFp8}, gemm.cases);
  return gemm;
}

}  // namespace lockstep::bench
