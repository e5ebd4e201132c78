#include "tools/bench/gemm_cases.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>

#include "common/gemm.h"
#include "common/status_macros.h"
#include "gfx1250/gemm.h"
#include "gfx1250/gemm_code.h"
#include "gfx942/gemm.h"
#include "gfx942/gemm_code.h"
#include "gfx950/gemm.h"
#include "gfx950/gemm_code.h"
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
constexpr std::array kTokenCounts = {1, 16, 128, 1024, 8192};

struct Package {
  GemmFunction* gemm;
  QueryGemmFunction* query;
  std::string_view (*code)();
};

constexpr std::array<Package, kArchs.size()> kPackages = {{
    {gfx942::Gemm, gfx942::QueryGemm, gfx942::GemmCode},
    {gfx950::Gemm, gfx950::QueryGemm, gfx950::GemmCode},
    {gfx1250::Gemm, gfx1250::QueryGemm, gfx1250::GemmCode},
}};

absl::StatusOr<DataType> InputType(GemmType type) {
  if (type == GemmType::kF16) return DataType::kF16;
  if (type == GemmType::kBf16) return DataType::kBf16;
  if (type == GemmType::kI8) return DataType::kI8;
  return absl::UnimplementedError("the library's GEMM takes no scales");
}

absl::StatusOr<Job> Prepare(Arch arch, const GemmProblem& problem) {
  const Package& package = kPackages.at(static_cast<size_t>(arch));
  LOCKSTEP_ASSIGN_OR_RETURN(const DataType input, InputType(problem.type));
  const auto data = std::make_shared<const GemmData>(problem, arch);
  Job job = {.code_object = std::string(package.code())};
  const Output c = job.memory.Poisoned(problem.output, problem.m, problem.n);
  const GemmArgs args = {.m = problem.m,
                         .n = problem.n,
                         .k = problem.k,
                         .input_type = input,
                         .output_type = problem.output,
                         .a = job.memory.Upload(data->a),
                         .lda = problem.k,
                         .b = job.memory.Upload(data->b),
                         .ldb = problem.k,
                         .trans_b = true,
                         .c = c.data,
                         .ldc = problem.n};
  LOCKSTEP_RETURN_IF_ERROR(job.memory.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, package.query(args));
  job.kernel = plan.kernel;
  job.launch = [gemm = package.gemm, args] { return gemm(args, nullptr); };
  job.check = [data, c](const CheckOptions& options) { return data->Check(c, {}, options); };
  return job;
}

Contender Library(Arch arch) {
  return {.name = "lockstep", .prepare = [arch](const Problem& problem) {
            return Prepare(arch, std::get<GemmProblem>(problem));
          }};
}

void AddShape(const Mnk& shape, bool is_default, std::vector<BenchCase>& cases) {
  const auto [m, n, k] = shape;
  cases.push_back({GemmProblem{GemmType::kBf16, m, n, k, DataType::kBf16}, is_default});
  cases.push_back({GemmProblem{GemmType::kI8, m, n, k, DataType::kI32}, is_default,
                   GemmProblem{GemmType::kScaledI8, m, n, k, DataType::kBf16},
                   "it applies scales and writes bf16, where ours writes int32"});
}

}  // namespace

BenchOperator GemmCases() {
  BenchOperator gemm = {.name = "gemm", .library = Library};
  for (const Mnk& shape : kDefaultShapes) AddShape(shape, true, gemm.cases);
  for (const auto [m, n, k] : kDefaultShapes) {
    gemm.cases.push_back({GemmProblem{GemmType::kF16, m, n, k, DataType::kF16}});
  }
  for (const auto& [n, k] : kWeightShapes) {
    for (const int m : kTokenCounts) {
      const Mnk shape = {m, n, k};
      if (std::ranges::count(kDefaultShapes, shape) == 0) AddShape(shape, false, gemm.cases);
    }
  }
  return gemm;
}

}  // namespace lockstep::bench
