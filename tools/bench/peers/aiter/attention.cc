#include "tools/bench/peers/aiter/attention.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "tools/bench/ops/attention/data.h"
#include "tools/bench/peers/conditions.h"
#include "tools/bench/peers/prebuilt_kernel.h"

namespace lockstep::bench {
namespace {

using conformance::IndexTensor;
using conformance::Request;

// In bytes.
struct Strides {
  Strides(int64_t tokens, int64_t heads, int64_t channels)
      : head(2 * channels), token(heads * head), batch(tokens * token) {}

  int64_t head;
  int64_t token;
  int64_t batch;
};

// A batch of requests that are all as long as the longest.
struct Tensors {
  Tensors(const AttentionData& data, conformance::Operands& operands)
      : outputs(data.Upload(operands)),
        at(operands.views()),
        batch(std::ssize(data.problem.requests)),
        queries(data.problem.Longest().queries),
        keys(data.problem.Longest().keys),
        q(queries, data.problem.q_heads, data.problem.dim),
        k(keys, data.problem.kv_heads, data.problem.dim),
        v(keys, data.problem.kv_heads, data.problem.ValueDim()),
        o(queries, data.problem.q_heads, data.problem.ValueDim()) {}

  AttentionOutputs outputs;
  conformance::Views at;
  int64_t batch;
  int64_t queries;
  int64_t keys;
  Strides q;
  Strides k;
  Strides v;
  Strides o;
};

struct Description {
  KernelArguments arguments;
  LaunchShape shape;
};

// Of the queries and of the keys. A dense batch comes without them.
std::pair<void*, void*> UploadStarts(const AttentionProblem& p, Job& job) {
  return {job.operands.Input("qo_indptr", IndexTensor(p.Starts(&Request::queries))),
          job.operands.Input("kv_indptr", IndexTensor(p.Starts(&Request::keys)))};
}

// The fields that both generations of kernels start with, in the same order.
KernelArguments LeadingArguments(size_t size, size_t pitch, const AttentionProblem& p,
                                 const Tensors& t, int64_t query_tile, int options) {
  KernelArguments arguments(size);
  arguments.Set(0, pitch, t.outputs.o.data, t.at["q"].data, t.at["k"].data, t.at["v"].data,
                t.outputs.lse.data, p.SmScale(), t.queries, t.q.token, query_tile * t.q.token,
                t.q.head, t.q.batch, p.q_heads / p.kv_heads, t.k.token, t.k.head, t.k.batch,
                options, p.lse.has_value(), t.keys);
  return arguments;
}

Description DescribeGfx9(const AiterFile& file, const AttentionProblem& p, const Tensors& t,
                         Job& job) {
  constexpr int kSlot = 16;
  const bool wide = p.dim == 192;
  const int query_tile = wide ? 128 : 256;
  // The other causal kernels give each workgroup an early and a late tile of queries.
  const bool plain_order = wide && file.arch == Arch::kGfx942;
  const int64_t tiles = CeilDiv(CeilDiv(t.queries, query_tile), p.causal && !plain_order ? 2 : 1);
  // Selects how workgroups are renumbered, as AITER's host code does.
  int options = p.causal && (p.q_heads % 8 != 0 || t.queries > 16384) ? 3 : 5;
  if (plain_order) options = 0;

  KernelArguments arguments = LeadingArguments(512, kSlot, p, t, query_tile, options);
  arguments.Set(0x120, kSlot, p.dim, p.ValueDim(), p.q_heads, t.v.token, t.v.head, t.v.batch,
                t.o.token, t.o.head, t.o.batch);
  arguments.Set(0x1d0, kSlot, t.outputs.lse.RowBytes());
  LaunchShape shape = {.grid = {tiles, p.q_heads, t.batch}, .threads = wide ? 256 : 512};
  if (plain_order) shape.grid = {p.q_heads, tiles, t.batch};
  if (file.Has("group")) {
    const auto [query_starts, key_starts] = UploadStarts(p, job);
    arguments.Set(0x1b0, kSlot, query_starts, key_starts, t.batch * t.outputs.lse.RowBytes(),
                  query_starts, key_starts);
    shape.grid = {p.q_heads, t.batch, tiles};
  }
  return {arguments, shape};
}

constexpr int kGfx1250QueryTile = 128;
// Keys in reverse, two tiles of queries to a workgroup, and heads along x.
constexpr int kGfx1250Options = 7;

LaunchShape Gfx1250Shape(const AttentionProblem& p, const Tensors& t) {
  return {.grid = {p.q_heads, CeilDiv(t.queries, 2 * kGfx1250QueryTile), t.batch}, .threads = 128};
}

Description DescribeGfx1250(const AttentionProblem& p, const Tensors& t, Job& job) {
  KernelArguments arguments = LeadingArguments(132, 0, p, t, kGfx1250QueryTile, kGfx1250Options);
  arguments.Set(0x5c, 0, p.q_heads, t.v.token, t.v.head, t.v.batch, t.o.token, t.o.head, t.o.batch,
                t.outputs.lse.RowBytes(), /*sinks=*/job.Zeros("sinks of zero", 4 * p.q_heads));
  return {arguments, Gfx1250Shape(p, t)};
}

Description DescribeGfx1250Ragged(const AttentionProblem& p, const Tensors& t, Job& job) {
  const auto [query_starts, key_starts] = UploadStarts(p, job);
  KernelArguments arguments(88);
  arguments.Set(0, 0, t.outputs.o.data, t.at["q"].data, t.at["k"].data, t.at["v"].data,
                t.outputs.lse.data, query_starts, key_starts, p.SmScale(), p.q_heads / p.kv_heads,
                p.q_heads, kGfx1250Options, /*lse=*/0, t.queries);
  return {arguments, Gfx1250Shape(p, t)};
}

Description DescriptionOf(const AiterFile& file, const AttentionProblem& p, const Tensors& t,
                          Job& job) {
  if (file.arch != Arch::kGfx1250) return DescribeGfx9(file, p, t, job);
  return TakesRaggedBatches(file) ? DescribeGfx1250Ragged(p, t, job) : DescribeGfx1250(p, t, job);
}

}  // namespace

bool TakesRaggedBatches(const AiterFile& file) { return file.Has("group") || file.Has("varlen"); }

absl::Status CheckAiterAttention(const AiterFile& file, const AttentionProblem& p) {
  const bool gfx1250 = file.arch == Arch::kGfx1250;
  const bool wide = file.Has("hd192") || file.Has("hd192x128");
  const bool is_ragged = TakesRaggedBatches(file);
  const auto has_whole_tiles = [](const Request& request) { return request.keys % 256 == 0; };
  LOCKSTEP_RETURN_IF_ERROR(Require(
      {{file.family.starts_with(gfx1250 ? "fmha_fwd_bf16" : "fmha_v3_fwd") && file.Has("bf16"),
        "another kind of problem"}}));
  LOCKSTEP_RETURN_IF_ERROR(RequirePlainUnpagedAttention(p));
  return Require({
      {(wide || file.Has("hd128")) && p.dim == (wide ? 192 : 128) && p.ValueDim() == 128,
       "other head dimensions"},
      {p.causal == (file.Has("causal") || file.Has("mask")), "another mask"},
      {HasEqualRequests(p) || is_ragged, "sequences of equal length"},
      {!gfx1250 || p.causal || std::ranges::all_of(p.requests, has_whole_tiles),
       "the number of keys to be a multiple of 256"},
      // gfx942's and gfx950's lay the LSE out by head first, which is the same only for one
      // sequence. gfx1250's lay it out by token.
      {!is_ragged || !p.lse || (p.requests.size() == 1 && !gfx1250), "a call without the LSE"},
  });
}

absl::StatusOr<Job> PrepareAiterAttention(const AiterFile& file, const AttentionProblem& problem) {
  LOCKSTEP_RETURN_IF_ERROR(CheckAiterAttention(file, problem));
  const auto data = std::make_shared<const AttentionData>(problem);
  Job job = {.kernel = file.Symbol(), .code_object = file.image};
  const Tensors tensors(*data, job.operands);
  const Description description = DescriptionOf(file, problem, tensors, job);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  LOCKSTEP_ASSIGN_OR_RETURN(
      job.launch, BindKernel(job, description.shape, description.arguments, file.waivers));
  const Rounding rounding = file.Has("rtz") ? Rounding::kTowardZero : Rounding::kNearest;
  job.check = [data, outputs = tensors.outputs, rounding](const CheckOptions& options) {
    return data->Check(outputs, rounding, options);
  };
  return job;
}

}  // namespace lockstep::bench
