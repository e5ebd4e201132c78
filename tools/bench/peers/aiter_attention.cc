#include "tools/bench/peers/aiter_attention.h"

#include <memory>
#include <vector>

#include "common/layout.h"
#include "common/status_macros.h"
#include "tools/bench/attention_data.h"
#include "tools/bench/peers/prebuilt_kernel.h"

namespace lockstep::bench {
namespace {

// In bytes.
struct Strides {
  Strides(int64_t tokens, int64_t heads, int64_t channels)
      : head(2 * channels), token(heads * head), batch(tokens * token) {}

  int64_t head;
  int64_t token;
  int64_t batch;
};

struct Tensors {
  Tensors(const AttentionData& data, JobMemory& memory)
      : outputs(data.PoisonedOutputs(memory)),
        q_data(memory.Upload(data.q)),
        k_data(memory.Upload(data.k)),
        v_data(memory.Upload(data.v)),
        q(data.problem.queries, data.problem.heads, data.problem.d_qk),
        k(data.problem.keys, data.problem.kv_heads, data.problem.d_qk),
        v(data.problem.keys, data.problem.kv_heads, data.problem.d_v),
        o(data.problem.queries, data.problem.heads, data.problem.d_v) {}

  AttentionOutputs outputs;
  void* q_data;
  void* k_data;
  void* v_data;
  Strides q;
  Strides k;
  Strides v;
  Strides o;
};

struct Description {
  KernelArguments arguments;
  LaunchShape shape;
};

// The fields that both generations of kernels start with, in the same order.
KernelArguments LeadingArguments(size_t size, size_t pitch, const AttentionProblem& p,
                                 const Tensors& t, int64_t query_tile, int options) {
  KernelArguments arguments(size);
  arguments.Set(0, pitch, t.outputs.o.data, t.q_data, t.k_data, t.v_data, t.outputs.lse.data,
                p.Scale(), p.queries, t.q.token, query_tile * t.q.token, t.q.head, t.q.batch,
                p.heads / p.kv_heads, t.k.token, t.k.head, t.k.batch, options, p.lse, p.keys);
  return arguments;
}

Description DescribeGfx9(const AiterFile& file, const AttentionData& data, const Tensors& t,
                         JobMemory& memory) {
  const AttentionProblem& p = data.problem;
  constexpr int kSlot = 16;
  const bool wide = p.d_qk == 192;
  const int query_tile = wide ? 128 : 256;
  // The other causal kernels give each workgroup an early and a late tile of queries.
  const bool plain_order = wide && file.arch == Arch::kGfx942;
  const int64_t tiles = CeilDiv(CeilDiv(p.queries, query_tile), p.causal && !plain_order ? 2 : 1);
  // Selects how workgroups are renumbered, as AITER's host code does.
  int options = p.causal && (p.heads % 8 != 0 || p.queries > 16384) ? 3 : 5;
  if (plain_order) options = 0;

  KernelArguments arguments = LeadingArguments(512, kSlot, p, t, query_tile, options);
  arguments.Set(0x120, kSlot, p.d_qk, p.d_v, p.heads, t.v.token, t.v.head, t.v.batch, t.o.token,
                t.o.head, t.o.batch);
  arguments.Set(0x1d0, kSlot, t.outputs.lse.RowBytes());
  LaunchShape shape = {.grid = {tiles, p.heads, p.batch}, .threads = wide ? 256 : 512};
  if (plain_order) shape.grid = {p.heads, tiles, p.batch};
  if (file.Has("group")) {
    void* query_starts = memory.Upload(data.first_queries);
    void* key_starts = memory.Upload(data.first_keys);
    arguments.Set(0x1b0, kSlot, query_starts, key_starts, p.batch * t.outputs.lse.RowBytes(),
                  query_starts, key_starts);
    shape.grid = {p.heads, p.batch, tiles};
  }
  return {arguments, shape};
}

Description DescribeGfx1250(const AttentionProblem& p, const Tensors& t, JobMemory& memory) {
  constexpr int kQueryTile = 128;
  // Keys in reverse, two tiles of queries to a workgroup, and heads along x.
  constexpr int kOptions = 7;
  KernelArguments arguments = LeadingArguments(132, 0, p, t, kQueryTile, kOptions);
  arguments.Set(0x5c, 0, p.heads, t.v.token, t.v.head, t.v.batch, t.o.token, t.o.head, t.o.batch,
                t.outputs.lse.RowBytes(), /*sinks=*/memory.Zeros(4 * p.heads));
  return {arguments,
          {.grid = {p.heads, CeilDiv(p.queries, 2 * kQueryTile), p.batch}, .threads = 128}};
}

}  // namespace

absl::Status CheckAiterAttention(const AiterFile& file, const AttentionProblem& p) {
  const bool gfx1250 = file.arch == Arch::kGfx1250;
  const bool wide = file.Has("hd192") || file.Has("hd192x128");
  return Require({
      {file.family == (gfx1250 ? "fmha_fwd_bf16" : "fmha_v3_fwd") && file.Has("bf16"),
       "another kind of problem"},
      {(wide || file.Has("hd128")) && p.d_qk == (wide ? 192 : 128) && p.d_v == 128,
       "other head dimensions"},
      {p.causal == (file.Has("causal") || file.Has("mask")), "another mask"},
      {p.page_size == 0, "keys without pages"},
      {p.lengths.empty() || file.Has("group"), "sequences of equal length"},
      Multiple("the number of keys", p.keys, gfx1250 && !p.causal ? 256 : 1),
      // These kernels lay the LSE out by head first, which is the same only for one sequence.
      {!file.Has("group") || !p.lse || p.batch == 1, "a batch of one to give the LSE"},
  });
}

absl::StatusOr<Job> PrepareAiterAttention(const AiterFile& file, const AttentionProblem& problem) {
  LOCKSTEP_RETURN_IF_ERROR(CheckAiterAttention(file, problem));
  const auto data = std::make_shared<const AttentionData>(problem);
  Job job = {.kernel = file.Symbol(), .code_object = file.image};
  const Tensors tensors(*data, job.memory);
  const Description description = file.arch == Arch::kGfx1250
                                      ? DescribeGfx1250(problem, tensors, job.memory)
                                      : DescribeGfx9(file, *data, tensors, job.memory);
  LOCKSTEP_RETURN_IF_ERROR(job.memory.status());
  LOCKSTEP_ASSIGN_OR_RETURN(
      job.launch, BindKernel(job, description.shape, description.arguments, file.waivers));
  const Rounding rounding = file.Has("rtz") ? Rounding::kTowardZero : Rounding::kNearest;
  job.check = [data, outputs = tensors.outputs, rounding](const CheckOptions& options) {
    return data->Check(outputs, rounding, options);
  };
  return job;
}

}  // namespace lockstep::bench
