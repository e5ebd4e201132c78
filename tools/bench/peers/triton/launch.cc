#include "tools/bench/peers/triton/launch.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/reference.h"
#include "conformance/gemm/operands.h"
#include "tools/bench/ops/attention/data.h"
#include "tools/bench/ops/gdn/data.h"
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
  // The grid of a second launch, in which the argument `merging` is 1.
  std::optional<std::array<int64_t, 3>> merging_grid;
};

using conformance::IndexTensor;
using Pointers = TritonPointers;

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
                   {"page_size", p.page_size},
                   {"merging", 0}},
      .reals = {{"scale", static_cast<float>(p.SmScale())}},
      .grid = {p.q_heads, CeilDiv(queries, kernel.Extent("block_m")), batch},
      .largest_tensor_bytes = 2 * batch * std::max(p.dim, p.ValueDim()) *
                              std::max(queries * p.q_heads, (keys + p.page_size) * p.kv_heads)};
  if (!HasEqualRequests(p)) call.objection = "sequences of equal length";
  if (const int64_t parts = kernel.Constant("parts"); parts > 0) {
    call.grid = {p.kv_heads, parts, batch};
    call.merging_grid = {p.kv_heads, 1, batch};
    if (queries * p.q_heads / p.kv_heads > kernel.Extent("block_m"))
      call.objection = "fewer queries";
  }
  return call;
}

Call CallFor(const TritonKernel& kernel, const GdnProblem& p) {
  if (!p.is_scan) return {};  // It takes a chain of kernels; see gdn.h.
  const int64_t sequences = p.Sequences();
  const bool is_dense = kernel.Constant("IS_VARLEN") == 0;
  Call call = {.op = "gdn_fwd_h",
               .integers = {{"T", is_dense ? p.lengths[0] : p.Tokens()},
                            {"H", p.key_heads},
                            {"HV", p.heads},
                            {"K", p.d_k},
                            {"V", p.d_v},
                            {"BT", conformance::kGdnChunk}},
               .grid = {CeilDiv(p.d_v, kernel.Extent("BV")) * sequences * p.heads, 1, 1},
               .largest_tensor_bytes =
                   p.heads * std::max(p.d_k * p.d_v * std::max(2 * p.Chunks(), 4 * sequences),
                                      2 * p.Tokens() * std::max(p.d_k, p.d_v))};
  if (is_dense && !p.is_dense) {
    call.objection = "sequences of equal length";
  }
  return call;
}

// No kernel is of this kind.
Call CallFor(const TritonKernel& /*kernel*/, const CopyProblem& /*p*/) {
  return {.op = "async_copy"};
}
Pointers Stage(const CopyProblem& /*p*/, const TritonKernel& /*kernel*/, Job& /*job*/) {
  return {};
}

Call CallForAny(const TritonKernel& kernel, const Problem& problem) {
  return std::visit([&](const auto& p) { return CallFor(kernel, p); }, problem);
}

// These three put the operands on the device, and give the job its check.

Pointers Stage(const GemmProblem& p, const TritonKernel& kernel, Job& job) {
  const auto data = std::make_shared<const GemmData>(p);
  GemmProblem stored = p;
  stored.trans_b = kernel.Constant("b_by_k") == 0;
  stored.a_scale_order = stored.b_scale_order = ScaleOrder::kRowMajor;
  Upload(stored, conformance::StoredGemm::Of(stored, data->inputs), job.operands);
  job.check = [data, c = Output::Of(job.operands.views()["c"], p.n)](const CheckOptions& options) {
    return data->Check(c, {}, options);
  };
  return PointersOf(job, {});
}

Pointers Stage(const AttentionProblem& p, const TritonKernel& kernel, Job& job) {
  const auto data = std::make_shared<const AttentionData>(p);
  const AttentionOutputs outputs = data->Upload(job.operands);
  job.check = [data, outputs](const CheckOptions& options) {
    return data->Check(outputs, Rounding::kNearest, options);
  };
  if (const int64_t parts = kernel.Constant("parts"); parts > 0) {
    const int64_t rows = std::ssize(p.requests) * p.kv_heads * parts * kernel.Extent("block_m");
    job.operands.Output("part_o", DataType::kF32, {rows, p.ValueDim()});
    job.operands.Output("part_lse", DataType::kF32, {rows});
    job.stand_in = StandIn(p);
  }
  return PointersOf(job, {{"lse", "head-major lse"}, {"page_table", "page_indices"}});
}

Pointers Stage(const GdnProblem& p, const TritonKernel& /*kernel*/, Job& job) {
  StageGdn(p, job);
  job.operands.Input("cu_seqlens", IndexTensor(p.FirstTokens()));
  job.operands.Input("chunk_offsets", IndexTensor(p.FirstChunks()));
  return PointersOf(job, {{"v", "u"}, {"h0", "initial_state"}, {"ht", "final_state"}});
}

absl::StatusOr<KernelArguments> Pack(const TritonKernel& kernel, const Call& call,
                                     const Pointers& pointers) {
  KernelArguments arguments(0);
  const auto append = [&arguments](auto field, int64_t size) {
    arguments.Set(CeilDiv(std::ssize(arguments.bytes()), size) * size, 0, field);
  };
  for (const auto& [name, type, multiple_of] : kernel.arguments) {
    if (type.starts_with('*') && pointers.contains(name)) {
      append(pointers.at(name), sizeof(void*));
    } else if (type == "i32" && call.integers.contains(name)) {
      append(call.integers.at(name), sizeof(int32_t));
    } else if (type == "fp32" && call.reals.contains(name)) {
      append(call.reals.at(name), sizeof(float));
    } else {
      return absl::InvalidArgumentError(absl::StrCat("unknown argument ", name, " of type ", type));
    }
  }
  // Triton adds pointers to a workspace and to a profiler's buffer.
  constexpr const void* kNone = nullptr;
  append(kNone, sizeof kNone);
  append(kNone, sizeof kNone);
  return arguments;
}

absl::StatusOr<Job> Bind(const TritonKernel& kernel, Call call, const Pointers& pointers, Job job) {
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  const auto bind =
      [&](const std::array<int64_t, 3>& grid) -> absl::StatusOr<decltype(job.launch)> {
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelArguments arguments, Pack(kernel, call, pointers));
    return BindKernel(job, {grid, kernel.threads, kernel.lds_bytes}, arguments, kernel.waivers);
  };
  LOCKSTEP_ASSIGN_OR_RETURN(job.launch, bind(call.grid));
  if (!call.merging_grid) return job;
  call.integers["merging"] = 1;
  LOCKSTEP_ASSIGN_OR_RETURN(const auto merge, bind(*call.merging_grid));
  job.launch = [split = job.launch, merge] {
    LOCKSTEP_RETURN_IF_ERROR(split());
    return merge();
  };
  return job;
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

TritonPointers PointersOf(const Job& job, const std::map<std::string, std::string>& aliases) {
  TritonPointers pointers;
  for (const auto& [name, view] : job.operands.views().by_name) {
    if (view.data != nullptr) pointers[name] = view.data;
  }
  for (const auto& [alias, name] : aliases) {
    if (pointers.contains(name)) pointers[alias] = pointers.at(name);
  }
  return pointers;
}

absl::Status CheckTriton(const TritonKernel& kernel, const Problem& problem) {
  const auto needs = [](const auto&... words) {
    return absl::UnimplementedError(absl::StrCat("the kernel needs ", words...));
  };
  const Call call = CallForAny(kernel, problem);
  if (call.op != kernel.op) return needs("another kind of problem");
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
  const Pointers pointers =
      std::visit([&](const auto& p) { return Stage(p, kernel, job); }, problem);
  return Bind(kernel, CallForAny(kernel, problem), pointers, std::move(job));
}

absl::StatusOr<std::function<absl::Status()>> BindTriton(const TritonKernel& kernel,
                                                         const std::string& image,
                                                         const TritonLaunch& launch) {
  const Call call = {.integers = launch.integers, .reals = launch.reals, .grid = launch.grid};
  LOCKSTEP_ASSIGN_OR_RETURN(const Job job, Bind(kernel, call, launch.pointers,
                                                {.kernel = kernel.symbol, .code_object = image}));
  return job.launch;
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
  const Pointers pointers = {{"inputs", job.operands.Input("inputs", IndexTensor(kernel.inputs))},
                             {"outputs", outputs.data}};
  return Bind(kernel, {.grid = {kernel.Extent("workgroups"), 1, 1}}, pointers, std::move(job));
}

}  // namespace lockstep::bench
