#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "conformance/attention/operands.h"
#include "lockstep.h"
#include "tools/bench/calls/attention_params.h"
#include "tools/cli/run/custom_mask.h"
#include "tools/cli/run/operators.h"
#include "tools/cli/run/reader.h"

namespace lockstep::cli {
namespace {

using conformance::HeadsShape;
using conformance::IndexTensor;
using conformance::Request;

struct Call {
  conformance::AttentionProblem problem;
  conformance::AttentionInputs inputs;
  // As the file has them, for the library to validate.
  std::map<std::string, std::vector<int32_t>> indices;
  std::optional<HostTensor> block_table;

  HeadsShape Queries() const { return HeadsShape::Of(inputs.q.shape(), problem.q); }
  HeadsShape Keys() const { return HeadsShape::Of(inputs.k.shape(), problem.k); }
};

bool HasBlockTable(const Reader& in) { return in.Has("block_table") || in.Has("kv_lens"); }
bool HasPageLists(const Reader& in) { return in.Has("page_indices") || in.Has("last_page_len"); }

// What the operators read alike. A latent cache has rank 3.
Call ReadShared(Reader& in, size_t q_rank, size_t kv_rank, Numerics numerics,
                bool is_latent = false) {
  Call call = {.problem = {.numerics = numerics}};
  auto& [p, inputs, indices, block_table] = call;
  p.q.head_major = p.o.head_major = q_rank == 4;
  bench::ReadAttentionParams(in, p);

  inputs.q = in.Tensor("q", Shape(q_rank, kAny));
  inputs.k = in.Tensor(is_latent ? "kv" : "k", Shape(kv_rank, kAny));
  Shape shape = inputs.k.shape();
  if (is_latent) {
    inputs.k = Resized(std::move(inputs.k), HeadsShape{shape[0], shape[1], 1, shape[2]}.In(p.k));
  } else {
    shape.back() = kAny;
    inputs.v = in.Tensor("v", shape, inputs.k.type());
  }
  const HeadsShape q = call.Queries();
  const HeadsShape k = call.Keys();
  in.Require(q.channels == k.channels, "q has ", q.channels, " channels but ",
             is_latent ? "kv" : "k", " has ", k.channels);
  p.q_heads = q.heads;
  p.kv_heads = k.heads;
  p.dim = q.channels;
  p.v_dim = is_latent ? conformance::kMlaValueDim : inputs.v.shape().back();
  p.type = inputs.q.type();
  p.kv_type = inputs.k.type();

  const bool has_qo_indptr = in.Takes("qo_indptr");
  p.dense = !in.Takes("kv_indptr") && !has_qo_indptr && !HasBlockTable(in);
  if (p.dense) return call;
  const std::vector<int32_t>& starts = indices["qo_indptr"] = in.Indices("qo_indptr");
  if (!HasBlockTable(in)) indices["kv_indptr"] = in.Indices("kv_indptr", std::ssize(starts));
  // The output would be undefined at other tokens.
  in.Require(!starts.empty() && starts.front() == 0 && starts.back() == q.tokens,
             "qo_indptr must run from 0 to the ", q.tokens, " tokens of q");
  return call;
}

void ReadPages(Reader& in, Call& call) {
  for (const char* name : {"page_indices", "last_page_len", "block_table", "kv_lens"})
    in.Takes(name);
  if (!HasPageLists(in) && !HasBlockTable(in)) return;
  in.Require(!call.problem.dense, "a paged cache needs qo_indptr and kv_indptr");
  call.problem.page_size = call.Keys().tokens;
  const int64_t requests = std::ssize(call.indices["qo_indptr"]) - 1;
  if (!HasBlockTable(in)) {
    call.inputs.page_indices = call.indices["page_indices"] = in.Indices("page_indices");
    call.indices["last_page_len"] = in.Indices("last_page_len", requests);
    return;
  }
  in.Require(!HasPageLists(in) && !in.Has("kv_indptr"),
             "block_table and kv_lens take the place of kv_indptr, page_indices and last_page_len");
  call.block_table = in.IndexMatrix("block_table", requests);
  call.indices["kv_lens"] = in.Indices("kv_lens", requests);
}

// Each is a scalar, or has an entry for each KV head, or for each request and KV head.
void ReadDescales(Reader& in, Call& call, size_t count) {
  const int64_t requests = call.problem.dense ? 1 : std::ssize(call.indices["qo_indptr"]) - 1;
  for (size_t i = 0; i < count; ++i) {
    const char* const name = conformance::kDescaleNames.at(i);
    if (!in.Takes(name)) continue;
    HostTensor scales = in.Tensor(name);
    Shape shape = scales.shape();
    if (shape.size() < 2) shape.insert(shape.begin(), 2 - shape.size(), 1);
    const bool fits = scales.type() == DataType::kF32 && shape.size() == 2 &&
                      (shape[0] == 1 || shape[0] == requests) &&
                      (shape[1] == 1 || shape[1] == call.problem.kv_heads);
    in.Require(fits, name, " is ", DataTypeName(scales.type()), ShapeText(scales.shape()),
               ", but must be f32 and broadcast to ", ShapeText({requests, call.problem.kv_heads}));
    if (fits) call.inputs.descales.at(i) = Resized(std::move(scales), shape);
  }
}

void ReadOptions(Reader& in, Call& call) {
  auto& [p, inputs, indices, block_table] = call;
  bench::ReadPrefillParams(in, p);
  in.Require(p.rope || (!in.Has("q_positions") && !in.Has("kv_position_offsets")),
             "q_positions and kv_position_offsets need rope_theta");

  const int64_t requests = p.dense ? 1 : std::ssize(indices["qo_indptr"]) - 1;
  if (in.Takes("sinks")) inputs.sinks = in.Tensor("sinks", {p.q_heads}, DataType::kF32);
  if (in.Takes("alibi_slopes"))
    inputs.alibi_slopes = in.Tensor("alibi_slopes", {p.q_heads}, DataType::kF32);
  ReadDescales(in, call, conformance::kDescaleNames.size());
  if (in.Takes("q_positions"))
    inputs.q_positions = in.Indices("q_positions", call.Queries().tokens);
  if (in.Takes("kv_position_offsets"))
    inputs.kv_position_offsets = in.Indices("kv_position_offsets", requests);
}

// A request's last page counts as full.
std::vector<Request> RequestsOf(const Call& call) {
  if (call.problem.dense) return {{call.Queries().tokens, call.Keys().tokens}};
  const bool paged = call.indices.contains("page_indices");
  const std::vector<int64_t> queries = StepsOf(call.indices.at("qo_indptr"), call.Queries().tokens);
  std::vector<Request> requests(queries.size());
  if (call.indices.contains("kv_lens")) {
    for (size_t i = 0; i < requests.size(); ++i)
      requests[i] = {queries[i],
                     std::clamp<int64_t>(call.indices.at("kv_lens")[i], 0, kMaxAttentionTokens)};
    return requests;
  }
  const std::vector<int64_t> keys =
      StepsOf(call.indices.at("kv_indptr"),
              paged ? std::ssize(call.inputs.page_indices) : call.Keys().tokens);
  for (size_t i = 0; i < requests.size(); ++i) {
    const int64_t slots = conformance::SaturatingProduct(keys[i], call.problem.page_size);
    requests[i] = {queries[i], paged ? std::min(slots, kMaxAttentionTokens) : keys[i]};
  }
  return requests;
}

// This ends the reading.
absl::Status UploadCall(Reader& in, Call& call, Operands& operands) {
  Shape shape = call.inputs.q.shape();
  shape.back() = call.problem.ValueDim();
  in.RequireOutput("o", call.problem.OutputType(), shape);
  shape.pop_back();
  in.RequireOutput("lse", DataType::kF32, shape);
  LOCKSTEP_RETURN_IF_ERROR(in.CallVerdict());
  call.problem.requests = RequestsOf(call);
  UploadTensors(call.problem, call.inputs, operands);
  for (const auto& [name, values] : call.indices) operands.Input(name, IndexTensor(values));
  if (call.block_table) operands.Input("block_table", *call.block_table);
  return operands.status();
}

// Its size follows from the index arrays, so they must be valid.
absl::Status UploadMask(const Reader& in, const Call& call, Operands& operands) {
  const conformance::AttentionProblem& p = call.problem;
  LOCKSTEP_RETURN_IF_ERROR(ValidatePrefillIndices(PrefillArgsOf(p, operands.views()), nullptr));
  std::vector<Request> requests = p.requests;
  for (size_t i = 0; call.indices.contains("page_indices") && i < requests.size(); ++i) {
    const int64_t pages = call.indices.at("kv_indptr")[i + 1] - call.indices.at("kv_indptr")[i];
    if (pages > 0)
      requests[i].keys = (pages - 1) * p.page_size + call.indices.at("last_page_len")[i];
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const PackedMask mask, ReadCustomMask(in.call(), requests));
  // Where no query has a key, there is nothing to mask.
  if (mask.bits.size() == 0) return absl::OkStatus();
  operands.Input("custom_mask", mask.bits);
  if (requests.size() > 1) operands.Input("mask_indptr", IndexTensor(mask.indptr));
  return operands.status();
}

template <auto kValidate, auto kEnqueue>
constexpr auto kValidated = [](const auto& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(kValidate(args, stream));
  return kEnqueue(args, stream);
};

}  // namespace

absl::StatusOr<CallResult> RunPrefill(Reader& in, Numerics numerics) {
  const bool paged = HasPageLists(in) || HasBlockTable(in);
  Call call = ReadShared(in, 3, paged ? 4 : 3, numerics);
  const conformance::AttentionProblem& p = call.problem;
  in.Require(p.v_dim == p.dim, "q has ", p.dim, " channels but v has ", *p.v_dim);
  ReadPages(in, call);
  const bool has_bits = in.Takes("custom_mask");
  const bool has_mask = in.Takes("mask_indptr") || has_bits;
  ReadOptions(in, call);
  Operands operands;
  LOCKSTEP_RETURN_IF_ERROR(UploadCall(in, call, operands));
  if (has_mask) LOCKSTEP_RETURN_IF_ERROR(UploadMask(in, call, operands));
  return in.Run(
      operands, [&] { return PrefillArgsOf(p, operands.views()); }, QueryPrefill,
      kValidated<ValidatePrefillIndices, Prefill>);
}

absl::StatusOr<CallResult> RunMha(Reader& in, Numerics numerics) {
  const size_t rank = in.Has("qo_indptr") || in.Has("kv_indptr") ? 3 : 4;
  Call call = ReadShared(in, rank, rank, numerics);
  const conformance::AttentionProblem& p = call.problem;
  in.Require(p.type == p.CacheType(), "q is ", DataTypeName(p.type), " but k is ",
             DataTypeName(p.CacheType()));
  in.Require(call.Queries().outer == call.Keys().outer, "q has a batch of ", call.Queries().outer,
             " but k of ", call.Keys().outer);
  Operands operands;
  LOCKSTEP_RETURN_IF_ERROR(UploadCall(in, call, operands));
  return in.Run(
      operands, [&] { return MhaArgsOf(p, operands.views()); }, QueryMha,
      kValidated<ValidateMhaIndices, Mha>);
}

absl::StatusOr<CallResult> RunMla(Reader& in, Numerics numerics) {
  Call call = ReadShared(in, 3, 3, numerics, /*is_latent=*/true);
  const conformance::AttentionProblem& p = call.problem;
  in.Require(p.IsMla(), "q has ", p.dim, " channels, but MLA takes ", conformance::kMlaDim);
  in.Require(HasPageLists(in) || HasBlockTable(in),
             "MLA needs block_table and kv_lens, or page lists");
  ReadPages(in, call);
  bench::ReadScales(in, call.problem);
  ReadDescales(in, call, conformance::kOfO);
  Operands operands;
  LOCKSTEP_RETURN_IF_ERROR(UploadCall(in, call, operands));
  return in.Run(
      operands, [&] { return MlaArgsOf(p, operands.views()); }, QueryMla,
      kValidated<ValidateMlaIndices, Mla>);
}

absl::StatusOr<CallResult> RunMergeAttention(Reader& in, Numerics numerics) {
  const HostTensor part_o = in.Tensor("part_o", Shape(4, kAny));
  const auto [parts, tokens, heads, dim] = HeadsShape::Of(part_o.shape(), {});
  in.Require(in.Has("o") == in.Has("lse"), "an earlier result needs both o and lse");
  const conformance::MergeProblem p = {.parts = parts,
                                       .tokens = tokens,
                                       .heads = heads,
                                       .dim = dim,
                                       .part_type = part_o.type(),
                                       .output = bench::ReadOutputType(in).value_or(part_o.type()),
                                       .base = bench::ReadLseBase(in),
                                       .accumulate = in.Has("o"),
                                       .numerics = numerics};
  HostTensor part_lse = in.Tensor("part_lse", {parts, tokens, heads}, DataType::kF32);
  std::map<std::string, HostTensor> earlier;
  const auto output = [&](const std::string& name, DataType type, const Shape& shape) {
    in.RequireOutput(name, type, shape);
    if (in.Takes(name)) earlier[name] = in.Tensor(name, shape, type);
  };
  output("o", p.output, {tokens, heads, dim});
  output("lse", DataType::kF32, {tokens, heads});
  LOCKSTEP_RETURN_IF_ERROR(in.CallVerdict());

  Operands operands;
  Upload(p, part_o, Resized(std::move(part_lse), {parts, tokens, heads, 1}), operands);
  for (const auto& [name, tensor] : earlier) operands.Input(name, tensor);
  LOCKSTEP_RETURN_IF_ERROR(operands.status());
  const MergeAttentionArgs args = ArgsOf(p, operands.views());
  LOCKSTEP_RETURN_IF_ERROR(MergeAttention(args, nullptr));
  return in.Results(operands, {.kernel = args.o.data == nullptr ? "" : "the merge"});
}

}  // namespace lockstep::cli
