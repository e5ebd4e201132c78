#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/data_type.h"
#include "common/status_macros.h"
#include "conformance/tensor.h"
#include "lockstep.h"
#include "tools/cli/custom_mask.h"
#include "tools/cli/operands.h"
#include "tools/cli/run_operators.h"

namespace lockstep::cli {
namespace {

using conformance::HostTensor;
using conformance::Shape;

// The extents of q, k, v or o, whose axes are [outer,] tokens and heads in either order, channels.
struct Extents {
  int64_t outer = 1;
  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t channels = 0;
  bool head_major = false;

  static Extents Of(const Shape& shape, bool head_major) {
    const auto last = shape.rbegin();
    return {shape.size() == 4 ? shape[0] : 1, last[head_major ? 1 : 2], last[head_major ? 2 : 1],
            last[0], head_major};
  }

  template <typename Element>
  Heads<Element> At(Element* data) const {
    // The extents of an empty tensor may be large enough to overflow.
    if (data == nullptr) return {};
    return (head_major ? Heads<Element>::HeadMajor : Heads<Element>::TokenMajor)(data, tokens,
                                                                                 heads, channels);
  }
};

DataType OutputType(Operands& in, DataType fallback) {
  // In the order of DataType.
  const std::optional<size_t> index = in.Choice("out_dtype", {"f16", "bf16", "f32"});
  return index ? static_cast<DataType>(*index) : fallback;
}

LseBase BaseOf(Operands& in) {
  return static_cast<LseBase>(in.Choice("lse_base", {"e", "2"}).value_or(0));
}

// Of the steps of an index array, which may not have been validated yet.
int64_t LongestStep(const HostTensor& indptr, int64_t most) {
  double longest = 0;
  for (int64_t i = 1; i < indptr.size(); ++i)
    longest = std::max(longest, indptr.Get(i) - indptr.Get(i - 1));
  return std::min(static_cast<int64_t>(longest), most);
}

// What prefill and MHA read alike.
struct Inputs {
  Extents q;
  Extents k;
  Extents v;
  Shape lse_shape;
  DataType q_type;
  DataType kv_type;
  // Both are absent, or both are there.
  const HostTensor* qo_indptr = nullptr;
  const HostTensor* kv_indptr = nullptr;
};

template <typename Args>
Inputs ReadShared(Operands& in, size_t q_rank, size_t kv_rank, Args& args) {
  const bool dense = q_rank == 4;
  const bool kv_head_major = in.Choice("kv_layout", {"NHD", "HND"}).value_or(dense ? 1 : 0) == 1;
  const HostTensor& q = in.Host("q", Shape(q_rank, kAny));
  const HostTensor& k = in.Host("k", Shape(kv_rank, kAny));
  Shape v_shape = k.shape();
  v_shape.back() = kAny;
  const HostTensor& v = in.Host("v", v_shape, k.type());
  Inputs inputs = {Extents::Of(q.shape(), dense),
                   Extents::Of(k.shape(), kv_head_major),
                   Extents::Of(v.shape(), kv_head_major),
                   Shape(q.shape().begin(), q.shape().end() - 1),
                   q.type(),
                   k.type()};
  in.Require(inputs.q.channels == inputs.k.channels, "q has ", inputs.q.channels,
             " channels but k has ", inputs.k.channels);
  if (in.Has("qo_indptr") || in.Has("kv_indptr")) {
    inputs.qo_indptr = &in.HostIndices("qo_indptr", kAny);
    inputs.kv_indptr = &in.HostIndices("kv_indptr", inputs.qo_indptr->size());
    const HostTensor& starts = *inputs.qo_indptr;
    // The output would be undefined at other tokens.
    in.Require(
        starts.size() > 0 && starts.Get(0) == 0 && starts.Get(starts.size() - 1) == inputs.q.tokens,
        "qo_indptr must run from 0 to the ", inputs.q.tokens, " tokens of q");
  }
  args.q_heads = inputs.q.heads;
  args.kv_heads = inputs.k.heads;
  args.q = inputs.q.At(in.Upload<const void>(q));
  args.k = inputs.k.At(in.Upload<const void>(k));
  args.v = inputs.v.At(in.Upload<const void>(v));
  args.lse_base = BaseOf(in);
  args.sm_scale = in.Param<double>("sm_scale");
  args.causal = in.Param<bool>("causal").value_or(false);
  args.split.parts = in.Integer("kv_splits", 0);
  return inputs;
}

template <typename Args>
struct Functions {
  absl::StatusOr<KernelPlan> (*query)(const Args&);
  absl::Status (*validate)(const Args&, hipStream_t);
  absl::Status (*run)(const Args&, hipStream_t);
};

template <typename Args>
void AddOutputs(Operands& in, const Inputs& inputs, Args& args) {
  const DataType output_type = OutputType(in, inputs.q_type);
  args.output_type = output_type;
  Extents o = inputs.q;
  Shape o_shape = inputs.lse_shape;
  o_shape.push_back(o.channels = inputs.v.channels);
  args.o = o.At(in.Output("o", output_type, o_shape));
  o.channels = 1;
  args.lse = o.At(static_cast<float*>(in.Output("lse", DataType::kF32, inputs.lse_shape)));
}

template <typename Args>
absl::StatusOr<CallResult> Attend(Operands& in, Args args, const Functions<Args>& functions) {
  LOCKSTEP_RETURN_IF_ERROR(in.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, functions.query(args));
  args.split.workspace = in.Workspace(args.split.workspace_bytes = plan.workspace_bytes);
  LOCKSTEP_RETURN_IF_ERROR(in.status());
  LOCKSTEP_RETURN_IF_ERROR(functions.validate(args, nullptr));
  LOCKSTEP_RETURN_IF_ERROR(functions.run(args, nullptr));
  return in.Finish(plan);
}

void ReadBatch(Operands& in, const Inputs& inputs, bool paged, PrefillArgs& args) {
  args.total_q = inputs.q.tokens;
  args.total_kv = paged ? 0 : inputs.k.tokens;
  in.Require(!paged || inputs.qo_indptr != nullptr, "a paged cache needs qo_indptr and kv_indptr");
  if (inputs.qo_indptr == nullptr) return;
  args.requests = inputs.qo_indptr->size() - 1;
  args.qo_indptr = in.Upload<int32_t>(*inputs.qo_indptr);
  args.kv_indptr = in.Upload<int32_t>(*inputs.kv_indptr);
  args.max_q_len = LongestStep(*inputs.qo_indptr, args.total_q);
  if (!paged) {
    args.max_kv_len = LongestStep(*inputs.kv_indptr, args.total_kv);
    return;
  }
  const HostTensor& pages = in.HostIndices("page_indices", kAny);
  const int64_t page_size = inputs.k.tokens;
  args.page_table = {page_size, inputs.k.outer, in.Upload<int32_t>(pages), pages.size(),
                     in.Upload<int32_t>(in.HostIndices("last_page_len", args.requests))};
  args.max_kv_len = std::min(
      LongestStep(*inputs.kv_indptr, pages.size()) * std::min(page_size, kMaxAttentionTokens),
      kMaxAttentionTokens);
}

void ReadOptions(Operands& in, PrefillArgs& args) {
  args.q_scale = in.Param<double>("q_scale").value_or(1);
  args.k_scale = in.Param<double>("k_scale").value_or(1);
  args.v_scale = in.Param<double>("v_scale").value_or(1);
  args.window_left = in.Integer("window_left", -1);
  args.logits_soft_cap = in.Param<double>("logits_soft_cap").value_or(0);
  args.alibi = in.Param<bool>("alibi").value_or(false);
  if (in.Has("sinks"))
    args.sinks = in.Upload<float>(in.Host("sinks", {args.q_heads}, DataType::kF32));
  const std::optional<double> scale = in.Param<double>("rope_scale");
  if (const std::optional<double> theta = in.Param<double>("rope_theta")) {
    args.rope = {*theta, scale.value_or(1), in.Indices("q_positions", args.total_q),
                 in.Indices("kv_position_offsets", args.requests)};
  } else {
    in.Require(!scale && !in.Has("q_positions") && !in.Has("kv_position_offsets"),
               "rope_scale, q_positions and kv_position_offsets need rope_theta");
  }
}

// The index arrays must have been validated.
std::vector<RequestLengths> LengthsOf(Operands& in, const Inputs& inputs, const PrefillArgs& args) {
  if (inputs.qo_indptr == nullptr) return {{args.total_q, args.total_kv}};
  const auto step = [](const HostTensor& indptr, int64_t i) {
    return static_cast<int64_t>(indptr.Get(i + 1) - indptr.Get(i));
  };
  const HostTensor* last = args.page_table ? &in.HostIndices("last_page_len", kAny) : nullptr;
  std::vector<RequestLengths> requests;
  for (int64_t i = 0; i < args.requests; ++i) {
    int64_t keys = step(*inputs.kv_indptr, i);
    if (last != nullptr && keys > 0)
      keys = (keys - 1) * args.page_table->page_size + static_cast<int64_t>(last->Get(i));
    requests.push_back({step(*inputs.qo_indptr, i), keys});
  }
  return requests;
}

absl::Status AddMask(const CallFile& call, Operands& in, const Inputs& inputs, PrefillArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(in.status());
  LOCKSTEP_RETURN_IF_ERROR(ValidatePrefillIndices(args, nullptr));
  LOCKSTEP_ASSIGN_OR_RETURN(const PackedMask mask,
                            ReadCustomMask(call, LengthsOf(in, inputs, args)));
  // Where no query has a key, there is nothing to mask.
  if (mask.bits.size() == 0) return absl::OkStatus();
  args.custom_mask = {in.Upload<uint8_t>(mask.bits), mask.bits.size(),
                      args.requests > 1 ? in.Upload<int32_t>(mask.indptr) : nullptr};
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CallResult> RunPrefill(const CallFile& call, Numerics numerics) {
  LOCKSTEP_RETURN_IF_ERROR(call.AcceptOnly(
      {"q", "k", "v", "qo_indptr", "kv_indptr", "page_indices", "last_page_len", "custom_mask",
       "mask_indptr", "sinks", "q_positions", "kv_position_offsets"},
      {"causal", "sm_scale", "kv_layout", "out_dtype", "lse_base", "kv_splits", "window_left",
       "logits_soft_cap", "alibi", "rope_theta", "rope_scale", "q_scale", "k_scale", "v_scale"}));
  Operands in(call);
  PrefillArgs args = {.numerics = numerics};
  const bool paged = in.Has("page_indices") || in.Has("last_page_len");
  const Inputs inputs = ReadShared(in, 3, paged ? 4 : 3, args);
  in.Require(inputs.v.channels == inputs.q.channels, "q has ", inputs.q.channels,
             " channels but v has ", inputs.v.channels);
  LOCKSTEP_RETURN_IF_ERROR(in.status());
  args.head_dim = inputs.q.channels;
  args.q_type = inputs.q_type;
  args.kv_type = inputs.kv_type;
  ReadBatch(in, inputs, paged, args);
  ReadOptions(in, args);
  AddOutputs(in, inputs, args);
  if (in.Has("custom_mask") || in.Has("mask_indptr"))
    LOCKSTEP_RETURN_IF_ERROR(AddMask(call, in, inputs, args));
  return Attend(in, args, {QueryPrefill, ValidatePrefillIndices, Prefill});
}

absl::StatusOr<CallResult> RunMha(const CallFile& call, Numerics numerics) {
  LOCKSTEP_RETURN_IF_ERROR(
      call.AcceptOnly({"q", "k", "v", "qo_indptr", "kv_indptr"},
                      {"causal", "sm_scale", "kv_layout", "out_dtype", "lse_base", "kv_splits"}));
  Operands in(call);
  MhaArgs args = {.numerics = numerics};
  const size_t rank = in.Has("qo_indptr") || in.Has("kv_indptr") ? 3 : 4;
  const Inputs inputs = ReadShared(in, rank, rank, args);
  in.Require(inputs.q_type == inputs.kv_type, "q is ", DataTypeName(inputs.q_type), " but k is ",
             DataTypeName(inputs.kv_type));
  in.Require(inputs.q.outer == inputs.k.outer, "q has a batch of ", inputs.q.outer, " but k of ",
             inputs.k.outer);
  LOCKSTEP_RETURN_IF_ERROR(in.status());
  args.batch = inputs.q.outer;
  args.qk_dim = inputs.q.channels;
  args.v_dim = inputs.v.channels;
  args.q_len = inputs.q.tokens;
  args.kv_len = inputs.k.tokens;
  args.input_type = inputs.q_type;
  if (inputs.qo_indptr != nullptr) {
    args.batch = inputs.qo_indptr->size() - 1;
    args.packed = {in.Upload<int32_t>(*inputs.qo_indptr), in.Upload<int32_t>(*inputs.kv_indptr),
                   args.q_len, args.kv_len};
    args.q_len = LongestStep(*inputs.qo_indptr, args.q_len);
    args.kv_len = LongestStep(*inputs.kv_indptr, args.kv_len);
  }
  AddOutputs(in, inputs, args);
  return Attend(in, args, {QueryMha, ValidateMhaIndices, Mha});
}

absl::StatusOr<CallResult> RunMergeAttention(const CallFile& call, Numerics numerics) {
  LOCKSTEP_RETURN_IF_ERROR(
      call.AcceptOnly({"part_o", "part_lse", "o", "lse"}, {"out_dtype", "lse_base"}));
  Operands in(call);
  const HostTensor& part_o = in.Host("part_o", Shape(4, kAny));
  const Extents o = Extents::Of(part_o.shape(), false);
  const Extents lse = {o.outer, o.tokens, o.heads, 1};
  in.Require(in.Has("o") == in.Has("lse"), "an earlier result needs both o and lse");
  MergeAttentionArgs args = {.parts = o.outer,
                             .tokens = o.tokens,
                             .heads = o.heads,
                             .head_dim = o.channels,
                             .part_type = part_o.type(),
                             .output_type = OutputType(in, part_o.type()),
                             .lse_base = BaseOf(in),
                             .part_o = o.At(in.Upload<const void>(part_o)),
                             .part_lse = lse.At(in.Upload<const float>(in.Host(
                                 "part_lse", {o.outer, o.tokens, o.heads}, DataType::kF32))),
                             .accumulate = in.Has("o"),
                             .numerics = numerics};
  args.o = o.At(in.Output("o", args.output_type, {o.tokens, o.heads, o.channels}));
  args.lse = lse.At(static_cast<float*>(in.Output("lse", DataType::kF32, {o.tokens, o.heads})));
  LOCKSTEP_RETURN_IF_ERROR(in.status());
  LOCKSTEP_RETURN_IF_ERROR(MergeAttention(args, nullptr));
  return in.Finish({.kernel = args.o.data == nullptr ? "" : "the merge"});
}

}  // namespace lockstep::cli
