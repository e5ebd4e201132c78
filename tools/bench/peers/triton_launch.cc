#include "tools/bench/peers/triton_launch.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/device.h"
#include "common/layout.h"
#include "common/status_macros.h"
#include "conformance/gdn_reference.h"
#include "tools/bench/attention_data.h"
#include "tools/bench/gdn_scan_data.h"
#include "tools/bench/gemm_data.h"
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

using Pointers = TritonPointers;

Call CallFor(const TritonKernel& kernel, const GemmProblem& p) {
  const int64_t operand_bits = BitsOf(FormatOf(p, kernel.arch).operand);
  Call call = {
      .op = "gemm",
      .integers = {{"m", p.m}, {"n", p.n}, {"k", p.k}},
      .grid = {CeilDiv(p.m, kernel.Extent("block_m")) * CeilDiv(p.n, kernel.Extent("block_n")), 1,
               1},
      .largest_tensor_bytes =
          std::max(std::max(p.m, p.n) * p.k * operand_bits / 8, p.m * p.n * SizeOf(p.output))};
  const absl::StatusOr<GemmProblem> types = kernel.GemmTypes();
  if (!types.ok() || types->type != p.type || types->output != p.output) {
    call.objection = "other types";
  } else if (kernel.Constant("even_k") != 0 && p.k % kernel.Extent("block_k") != 0) {
    call.objection = "k to be a multiple of its step";
  }
  return call;
}

Call CallFor(const TritonKernel& kernel, const AttentionProblem& p) {
  Call call = {
      .op = "attention",
      .integers = {{"queries", p.queries},
                   {"keys", p.keys},
                   {"heads", p.heads},
                   {"kv_heads", p.kv_heads},
                   {"d_qk", p.d_qk},
                   {"d_v", p.d_v},
                   {"causal", p.causal},
                   {"page_size", p.page_size},
                   {"merging", 0}},
      .reals = {{"scale", static_cast<float>(p.Scale())}},
      .grid = {p.heads, CeilDiv(p.queries, kernel.Extent("block_m")), p.batch},
      .largest_tensor_bytes = 2 * p.batch * std::max(p.d_qk, p.d_v) *
                              std::max(p.queries * p.heads, (p.keys + p.page_size) * p.kv_heads)};
  if (!p.lengths.empty()) call.objection = "sequences of equal length";
  if (const int64_t parts = kernel.Constant("parts"); parts > 0) {
    call.grid = {p.kv_heads, parts, p.batch};
    call.merging_grid = {p.kv_heads, 1, p.batch};
    if (p.queries * p.heads / p.kv_heads > kernel.Extent("block_m"))
      call.objection = "fewer queries";
  }
  return call;
}

Call CallFor(const TritonKernel& kernel, const GdnScanProblem& p) {
  const int64_t sequences = std::ssize(p.lengths);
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
  if (is_dense && std::ranges::count(p.lengths, p.lengths[0]) != sequences) {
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

// No single kernel computes it; see triton_gdn.h.
Call CallFor(const TritonKernel& /*kernel*/, const GdnProblem& /*p*/) { return {}; }
Pointers Stage(const GdnProblem& /*p*/, const TritonKernel& /*kernel*/, Job& /*job*/) { return {}; }

Call CallForAny(const TritonKernel& kernel, const Problem& problem) {
  return std::visit([&](const auto& p) { return CallFor(kernel, p); }, problem);
}

// These three put the operands on the device, and give the job its check.

Pointers Stage(const GemmProblem& p, const TritonKernel& kernel, Job& job) {
  const auto data = std::make_shared<const GemmData>(p, kernel.arch);
  const Output c = job.memory.Poisoned(p.output, p.m, p.n);
  job.check = [data, c](const CheckOptions& options) { return data->Check(c, {}, options); };
  const void* b = kernel.Constant("b_by_k") != 0 ? job.memory.UploadTransposed(data->b)
                                                 : job.memory.Upload(data->b);
  Pointers pointers = {{"a", job.memory.Upload(data->a)}, {"b", b}, {"c", c.data}};
  if (data->format.scale_depth > 0) {
    pointers["a_scale"] = job.memory.Upload(data->a_scale);
    pointers["b_scale"] = job.memory.Upload(data->b_scale);
  }
  return pointers;
}

Pointers Stage(const AttentionProblem& p, const TritonKernel& kernel, Job& job) {
  const auto data = std::make_shared<const AttentionData>(p);
  const AttentionOutputs outputs = data->PoisonedOutputs(job.memory);
  job.check = [data, outputs](const CheckOptions& options) {
    return data->Check(outputs, Rounding::kNearest, options);
  };
  Pointers pointers = {{"q", job.memory.Upload(data->q)},
                       {"k", job.memory.Upload(data->k)},
                       {"v", job.memory.Upload(data->v)},
                       {"o", outputs.o.data},
                       {"lse", outputs.lse.data}};
  if (p.page_size > 0) pointers["page_table"] = job.memory.Upload(data->page_table);
  if (const int64_t parts = kernel.Constant("parts"); parts > 0) {
    const int64_t rows = p.batch * p.kv_heads * parts * kernel.Extent("block_m");
    pointers["part_o"] = job.memory.Poisoned(DataType::kF32, rows, p.d_v).data;
    pointers["part_lse"] = job.memory.Poisoned(DataType::kF32, rows, 1).data;
    job.stand_in = p.StandIn();
  }
  return pointers;
}

Pointers Stage(const GdnScanProblem& p, const TritonKernel& /*kernel*/, Job& job) {
  const auto data = std::make_shared<const GdnScanData>(p);
  const GdnScanOutputs outputs = data->PoisonedOutputs(job.memory);
  job.check = [data, outputs](const CheckOptions& options) {
    return data->Check(outputs, options);
  };
  return {{"k", data->k.Upload(job.memory)},
          {"w", data->w.Upload(job.memory)},
          {"v", data->u.Upload(job.memory)},
          {"g", data->g.Upload(job.memory)},
          {"h0", data->initial_state.Upload(job.memory)},
          {"cu_seqlens", job.memory.Upload(data->first_tokens)},
          {"chunk_offsets", job.memory.Upload(data->first_chunks)},
          {"h", outputs.h.data},
          {"v_new", outputs.v_new.data},
          {"ht", outputs.final_state.data}};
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
  LOCKSTEP_RETURN_IF_ERROR(job.memory.status());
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
  std::vector<int32_t> actual(expected.size());
  LOCKSTEP_RETURN_IF_ERROR(
      HipStatus(hipMemcpy(actual.data(), output.data, output.RowBytes(), hipMemcpyDeviceToHost),
                "reading the output"));
  CheckReport report;
  Comparison comparison(report);
  for (int64_t i = 0; i < output.columns; ++i) {
    LOCKSTEP_RETURN_IF_ERROR(comparison.Add(0, i, actual[i], expected[i], 0));
  }
  return report;
}

}  // namespace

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
  const Output outputs = job.memory.Poisoned(DataType::kI32, 1, std::ssize(kernel.expected));
  job.check = [outputs, expected = kernel.expected](const CheckOptions& /*options*/) {
    return CompareWords(outputs, expected);
  };
  const Pointers pointers = {{"inputs", job.memory.Upload(kernel.inputs)},
                             {"outputs", outputs.data}};
  return Bind(kernel, {.grid = {kernel.Extent("workgroups"), 1, 1}}, pointers, std::move(job));
}

}  // namespace lockstep::bench
