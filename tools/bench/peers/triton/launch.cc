#include "tools/bench/peers/triton/launch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "conformance/gemm/operands.h"
#include "tools/bench/ops/attention/data.h"
#include "tools/bench/ops/gemm/data.h"
#include "tools/bench/peers/prebuilt_kernel.h"

namespace lockstep::bench {
namespace {

// Every pointer is compiled with the promise that offsets from it fit in 31 bits.
constexpr int64_t kMaxTensorBytes = (int64_t{1} << 31) - 1;

// A launch in the kernel's own names. Whether an integer is an argument or was fixed when the
// kernel was compiled is the manifest's to say.
struct Call {
  std::string op;
  std::map<std::string, int64_t> integers;
  std::map<std::string, float> reals;
  std::array<int64_t, 3> grid = {1, 1, 1};
  int64_t largest_tensor_bytes = 0;
  std::string objection;  // Empty if there is none.
};

using conformance::IndexTensor;
using Pointers = std::map<std::string, const void*>;

Call CallFor(const TritonKernel& kernel, const GemmProblem& p) {
  const int64_t operand_bits = BitsOf(p.input);
  Call call = {
      .op = "gemm",
      .integers = {{"m", p.m}, {"n", p.n}, {"k", p.k}},
      .grid = {CeilDiv(p.m, kernel.Extent("block_m")) * CeilDiv(p.n, kernel.Extent("block_n")), 1,
               1},
      .largest_tensor_bytes =
          std::max(std::max(p.m, p.n) * p.k * operand_bits / 8, p.m * p.n * SizeOf(p.output))};
  const absl::StatusOr<GemmProblem> types = kernel.GemmTypes();
  if (!types.ok() || types->input != p.input || types->a_scale != p.a_scale ||
      types->output != p.output) {
    call.objection = "other types";
  } else if (kernel.Constant("even_k") != 0 && p.k % kernel.Extent("block_k") != 0) {
    call.objection = "k to be a multiple of its step";
  }
  return call;
}

bool IsPlainBf16(const AttentionProblem& p) {
  const bool has_options = p.window_left >= 0 || p.custom_mask || p.soft_cap != 0 || p.alibi ||
                           p.rope || p.sinks || p.k.head_major;
  const bool has_scales = p.q_scale != 1 || p.k_scale != 1 || p.v_scale != 1;
  return !has_options && !has_scales && p.type == DataType::kBf16 && p.CacheType() == p.type &&
         p.OutputType() == p.type;
}

Call CallFor(const TritonKernel& kernel, const AttentionProblem& p) {
  const auto [queries, keys] = p.Longest();
  const int64_t batch = std::ssize(p.requests);
  Call call = {
      .op = "attention",
      .integers = {{"queries", queries},
                   {"keys", keys},
                   {"heads", p.q_heads},
                   {"kv_heads", p.kv_heads},
                   {"d_qk", p.dim},
                   {"d_v", p.ValueDim()},
                   {"causal", p.causal},
                   {"page_size", p.page_size}},
      .reals = {{"scale", static_cast<float>(p.SmScale())}},
      .grid = {p.q_heads, CeilDiv(queries, kernel.Extent("block_m")), batch},
      .largest_tensor_bytes = 2 * batch * std::max(p.dim, p.ValueDim()) *
                              std::max(queries * p.q_heads, (keys + p.page_size) * p.kv_heads)};
  if (!HasEqualRequests(p)) call.objection = "sequences of equal length";
  if (!IsPlainBf16(p)) call.objection = "bf16 without options";
  return call;
}

// Empty for the operators that have no kernel of ours.
Call CallForAny(const TritonKernel& kernel, const Problem& problem) {
  if (const auto* gemm = std::get_if<GemmProblem>(&problem)) return CallFor(kernel, *gemm);
  if (const auto* p = std::get_if<AttentionProblem>(&problem)) return CallFor(kernel, *p);
  return {};
}

void StageAttention(const AttentionProblem& problem, Job& job) {
  const auto data = std::make_shared<const AttentionData>(problem);
  job.check = [data, outputs = data->Upload(job.operands)](const CheckOptions& options) {
    return data->Check(outputs, Rounding::kNearest, options);
  };
}

// The job's operands by the kernels' names for them.
Pointers PointersOf(const Job& job) {
  const std::map<std::string, std::string> aliases = {{"head-major lse", "lse"},
                                                      {"page_indices", "page_table"}};
  Pointers pointers;
  for (const auto& [name, view] : job.operands.views().by_name) {
    if (view.data == nullptr || name == "lse") continue;
    pointers[aliases.contains(name) ? aliases.at(name) : name] = view.data;
  }
  return pointers;
}

absl::StatusOr<Job> Bind(const TritonKernel& kernel, const Call& call, Job job) {
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  const Pointers pointers = PointersOf(job);
  std::vector<TritonValue> values;
  for (const auto& [name, type, multiple_of] : kernel.arguments) {
    if (type.starts_with('*') && pointers.contains(name)) {
      values.emplace_back(pointers.at(name));
    } else if (type == "i32" && call.integers.contains(name)) {
      values.emplace_back(static_cast<int32_t>(call.integers.at(name)));
    } else if (type == "fp32" && call.reals.contains(name)) {
      values.emplace_back(call.reals.at(name));
    } else {
      return absl::InvalidArgumentError(absl::StrCat("unknown argument ", name, " of type ", type));
    }
  }
  LOCKSTEP_ASSIGN_OR_RETURN(job.launch, BindTriton(kernel, job.code_object, call.grid, values));
  return job;
}

// At the next multiple of its size.
template <typename Value>
void Append(Value value, KernelArguments& arguments) {
  constexpr int64_t kSize = sizeof(Value);
  const int64_t offset = CeilDiv(std::ssize(arguments.bytes()), kSize) * kSize;
  const auto words = std::bit_cast<std::array<uint32_t, kSize / 4>>(value);
  for (int64_t i = 0; i < std::ssize(words); ++i) arguments.Set(offset + 4 * i, 0, words.at(i));
}

absl::StatusOr<CheckReport> CompareWords(const Output& output,
                                         const std::vector<int32_t>& expected) {
  conformance::HostTensor actual(output.type, {output.columns});
  LOCKSTEP_RETURN_IF_ERROR(output.Read(0, 0, actual.bytes()));
  CheckReport report;
  Comparison comparison(report);
  for (int64_t i = 0; i < output.columns; ++i) {
    LOCKSTEP_RETURN_IF_ERROR(comparison.Add(0, i, actual.Get(i), expected[i], 0));
  }
  return report;
}

}  // namespace

absl::Status CheckTriton(const TritonKernel& kernel, const Problem& problem) {
  const auto needs = [](const auto&... words) {
    return absl::UnimplementedError(absl::StrCat("the kernel needs ", words...));
  };
  const Call call = CallForAny(kernel, problem);
  if (call.op.empty() || call.op != kernel.op) return needs("another kind of problem");
  if (!call.objection.empty()) return needs(call.objection);
  if (call.largest_tensor_bytes > kMaxTensorBytes) return needs("tensors of less than 2 GiB");
  for (const auto& [name, value] : call.integers) {
    if (const TritonArgument* argument = kernel.FindArgument(name)) {
      const int64_t step = argument->multiple_of;
      if (value % step != 0) return needs(name, " to be a multiple of ", step);
    } else if (value != kernel.Constant(name)) {
      return needs(name, " to be ", kernel.Constant(name));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Job> PrepareTriton(const TritonKernel& kernel, const std::string& image,
                                  const Problem& problem) {
  LOCKSTEP_RETURN_IF_ERROR(Validate(problem));
  LOCKSTEP_RETURN_IF_ERROR(CheckTriton(kernel, problem));
  Job job = {.kernel = kernel.symbol, .code_object = image};
  if (const auto* gemm = std::get_if<GemmProblem>(&problem)) {
    StageGemm(*gemm, kernel.Constant("b_by_k") != 0, job);
  } else {
    StageAttention(std::get<AttentionProblem>(problem), job);
  }
  return Bind(kernel, CallForAny(kernel, problem), std::move(job));
}

void StageGemm(const GemmProblem& problem, bool b_by_k, Job& job) {
  const auto data = std::make_shared<const GemmData>(problem);
  GemmProblem stored = problem;
  stored.trans_b = !b_by_k;
  stored.a_scale_order = stored.b_scale_order = ScaleOrder::kRowMajor;
  Upload(stored, conformance::StoredGemm::Of(stored, data->inputs), job.operands);
  const Output c = Output::Of(job.operands.views()["c"], problem.n);
  job.check = [data, c](const CheckOptions& options) { return data->Check(c, {}, options); };
}

absl::StatusOr<std::function<absl::Status()>> BindTriton(const TritonKernel& kernel,
                                                         const std::string& image,
                                                         const std::array<int64_t, 3>& grid,
                                                         std::span<const TritonValue> values) {
  KernelArguments arguments(0);
  for (const TritonValue& value : values)
    std::visit([&](auto each) { Append(each, arguments); }, value);
  // Triton adds pointers to a workspace and to a profiler's buffer.
  Append<const void*>(nullptr, arguments);
  Append<const void*>(nullptr, arguments);
  return BindKernel({.kernel = kernel.symbol, .code_object = image},
                    {grid, kernel.threads, kernel.lds_bytes}, arguments, kernel.waivers);
}

absl::StatusOr<Job> PrepareTritonProbe(const TritonKernel& kernel, const std::string& image) {
  if (kernel.inputs.empty() || kernel.expected.empty()) {
    return absl::InvalidArgumentError("the manifest gives no data for " + kernel.name);
  }
  Job job = {.kernel = kernel.symbol, .code_object = image};
  const Output outputs =
      Output::Poisoned(job.operands, "outputs", DataType::kI32, 1, std::ssize(kernel.expected));
  job.check = [outputs, expected = kernel.expected](const CheckOptions& /*options*/) {
    return CompareWords(outputs, expected);
  };
  job.operands.Input("inputs", IndexTensor(kernel.inputs));
  return Bind(kernel, {.grid = {kernel.Extent("workgroups"), 1, 1}}, std::move(job));
}

}  // namespace lockstep::bench
