#include "conformance/attention/operands.h"

#include <algorithm>
#include <array>
#include <vector>

#include "common/device/layout.h"

namespace lockstep::conformance {
namespace {

// For a tensor that is stored in the order of `place`.
Placement PlacementOf(const Shape& shape, const HeadsPlace& place) {
  const std::array least = {place.head_major ? place.min_token_stride : place.min_head_stride,
                            place.head_major ? place.min_head_stride : place.min_token_stride,
                            place.min_outer_stride};
  Placement placement = {{1}, place.offset, place.straddles_4gib};
  int64_t span = shape.back() + place.pad;
  for (size_t i = 0; i + 1 < shape.size(); ++i) {
    const int64_t stride = std::max(least.at(i), span);
    placement.strides.insert(placement.strides.begin(), stride);
    span = SaturatingProduct(stride, std::max<int64_t>(shape.rbegin()[i + 1], 1));
  }
  return placement;
}

// The hidden keys, and the pages between those that exist, are allocated but never touched.
Placement CachePlacement(const AttentionProblem& p, const Shape& shape, const HeadsPlace& place) {
  Placement placement = PlacementOf(shape, place);
  placement.offset += p.hidden_keys * placement.strides.rbegin()[place.head_major ? 1 : 2];
  placement.strides[0] *= p.page_spread;
  return placement;
}

InputHeads CacheHeads(const AttentionProblem& p, const View& view, const HeadsPlace& place) {
  InputHeads heads = view.AsHeads(place.head_major);
  heads.data = view.As<char>() - p.hidden_keys * heads.token_stride * SizeOf(p.CacheType());
  heads.outer_stride /= p.page_spread;
  return heads;
}

void AddOutputs(HeadsShape o, DataType type, bool with_lse, const HeadsPlace& place,
                Operands& operands) {
  operands.Output("o", type, o.In(place), PlacementOf(o.In(place), place));
  o.channels = 1;
  if (with_lse)
    operands.Output("lse", DataType::kF32, o.In(place), PlacementOf(o.In(place), place));
}

// An entry that no query needs is -1.
void UploadBlockTable(const AttentionProblem& p, const std::vector<int32_t>& pages,
                      Operands& operands) {
  const int64_t width = CeilDiv<int64_t>(p.Longest().keys, p.page_size) + (p.loose_bounds ? 3 : 0);
  const std::vector<int32_t> first_pages = p.FirstPages();
  std::vector<int32_t> entries(p.requests.size() * width, -1);
  std::vector<int32_t> lengths;
  for (size_t i = 0; i < p.requests.size(); ++i) {
    const auto [queries, keys] = p.requests[i];
    lengths.push_back(keys);
    if (queries == 0) continue;
    const int64_t unseen = p.window_left < 0 ? 0 : keys - queries - std::min(p.window_left, keys);
    for (int64_t page = std::max<int64_t>(unseen, 0) / p.page_size; page * p.page_size < keys;
         ++page)
      entries[i * width + page] = pages[first_pages[i] + page] * p.page_spread;
  }
  operands.Input("block_table", IndexTensor(entries), {std::ssize(p.requests), width},
                 {.strides = {width + p.k.pad, 1}});
  operands.Input("kv_lens", IndexTensor(lengths));
}

void UploadIndices(const AttentionProblem& p, std::vector<int32_t> pages, Operands& operands) {
  const auto starts = [&](int64_t Request::* length) {
    std::vector<int32_t> indptr = p.Starts(length);
    for (int32_t& start : indptr) start += p.spare_tokens;
    return indptr;
  };
  operands.Input("qo_indptr", IndexTensor(starts(&Request::queries)));
  if (p.block_table) {
    UploadBlockTable(p, pages, operands);
    return;
  }
  operands.Input("kv_indptr",
                 IndexTensor(p.page_size > 0 ? p.FirstPages() : starts(&Request::keys)));
  if (p.page_size == 0) return;
  for (int32_t& page : pages) page *= p.page_spread;
  operands.Input("page_indices", IndexTensor(pages));
  std::vector<int32_t> last_lengths;
  last_lengths.reserve(p.requests.size());
  // The entry of a request without pages must not matter.
  for (const Request& r : p.requests)
    last_lengths.push_back(r.keys == 0 ? 77 : (r.keys - 1) % p.page_size + 1);
  operands.Input("last_page_len", IndexTensor(last_lengths));
}

void UploadMask(const AttentionProblem& p, const AttentionInputs& stored, Operands& operands) {
  if (!p.dense) operands.Input("mask_indptr", IndexTensor(stored.mask_starts));
  if (p.hidden_keys == 0) {
    operands.Input("custom_mask", stored.mask, {.offset = p.k.offset});
    return;
  }
  const auto [queries, keys] = p.requests[0];
  operands.Input("custom_mask", stored.mask, {queries, keys / 8},
                 {.strides = {(p.hidden_keys + keys) / 8, 1}, .offset = p.hidden_keys / 8});
}

template <typename Args>
Args SharedArgs(const AttentionProblem& p, const Views& at) {
  return {.q_heads = p.q_heads,
          .kv_heads = p.kv_heads,
          .q = at["q"].AsHeads(p.q.head_major),
          .k = CacheHeads(p, at["k"], p.k),
          .v = CacheHeads(p, at["v"], p.v),
          .o = at["o"].AsHeads<void>(p.o.head_major),
          .lse = at["lse"].AsHeads<float>(p.o.head_major),
          .lse_base = p.lse.value_or(LseBase::kNatural),
          .sm_scale = p.sm_scale,
          .causal = p.causal,
          .split = {p.parts, at["workspace"].data, at["workspace"].size()},
          .numerics = p.numerics};
}

}  // namespace

HeadsShape HeadsShape::Of(const Shape& shape, const HeadsPlace& place) {
  const auto last = shape.rbegin();
  return {shape.size() == 4 ? shape[0] : 1, last[place.head_major ? 1 : 2],
          last[place.head_major ? 2 : 1], last[0]};
}

Shape HeadsShape::In(const HeadsPlace& place) const {
  return {outer, place.head_major ? heads : tokens, place.head_major ? tokens : heads, channels};
}

void Upload(const AttentionProblem& problem, const AttentionInputs& stored, Operands& operands) {
  UploadTensors(problem, stored, operands);
  if (!problem.dense) UploadIndices(problem, stored.page_indices, operands);
  if (problem.custom_mask) UploadMask(problem, stored, operands);
}

void UploadTensors(const AttentionProblem& problem, const AttentionInputs& stored,
                   Operands& operands) {
  const AttentionProblem& p = problem;
  operands.Input("q", stored.q, PlacementOf(stored.q.shape(), p.q));
  operands.Input("k", stored.k, CachePlacement(p, stored.k.shape(), p.k));
  if (!p.IsMla()) operands.Input("v", stored.v, CachePlacement(p, stored.v.shape(), p.v));
  operands.Input("alibi_slopes", stored.alibi_slopes);
  for (size_t i = 0; i < kDescaleNames.size(); ++i)
    operands.Input(kDescaleNames.at(i), stored.descales.at(i));
  operands.Input("sinks", stored.sinks);
  operands.Input("q_positions", IndexTensor(stored.q_positions));
  operands.Input("kv_position_offsets", IndexTensor(stored.kv_position_offsets));
  HeadsShape o = HeadsShape::Of(stored.q.shape(), p.q);
  o.channels = p.ValueDim();
  AddOutputs(o, p.OutputType(), p.lse.has_value(), p.o, operands);
}

PrefillArgs PrefillArgsOf(const AttentionProblem& problem, const Views& at) {
  const AttentionProblem& p = problem;
  const HeadsShape k = HeadsShape::Of(at["k"].shape, p.k);
  auto args = SharedArgs<PrefillArgs>(p, at);
  args.head_dim = p.dim;
  args.total_q = HeadsShape::Of(at["q"].shape, p.q).tokens;
  args.requests = p.dense ? 1 : std::ssize(p.requests);
  args.qo_indptr = at["qo_indptr"].As();
  args.kv_indptr = at["kv_indptr"].As();
  const int64_t pages = (k.outer - 1) * p.page_spread + 1;
  if (at.Has("block_table")) {
    const View& table = at["block_table"];
    args.block_table = {k.tokens,          pages, table.As(), table.shape[1], table.stride(-2),
                        at["kv_lens"].As()};
  } else if (at.Has("page_indices")) {
    args.page_table = {k.tokens, pages, at["page_indices"].As(), at["page_indices"].size(),
                       at["last_page_len"].As()};
  } else {
    args.total_kv = p.hidden_keys + k.tokens;
  }
  if (!p.dense && !p.loose_bounds) {
    args.max_q_len = p.Longest().queries;
    args.max_kv_len = p.Longest().keys;
  }
  args.q_type = p.type;
  args.kv_type = p.kv_type;
  args.output_type = p.output;
  ForEachScalarOption([&](const char*, auto field, auto in_args) { args.*in_args = p.*field; });
  if (at.Has("custom_mask")) {
    const View& mask = at["custom_mask"];
    args.custom_mask = {mask.As<uint8_t>() - p.hidden_keys / 8,
                        mask.size() + args.total_q * p.hidden_keys / 8, at["mask_indptr"].As()};
  }
  if (p.rope)
    args.rope = {p.rope->theta, p.rope->scale, at["q_positions"].As(),
                 at["kv_position_offsets"].As()};
  args.sinks = at["sinks"].As<float>();
  args.alibi_slopes = at["alibi_slopes"].As<float>();
  const auto descale = [&](Descale which) {
    const View& view = at[kDescaleNames.at(which)];
    if (view.data == nullptr) return DeviceScale();
    return DeviceScale{view.As<float>(), view.shape[0] > 1 ? view.stride(-2) : 0,
                       view.shape[1] > 1 ? view.stride(-1) : 0};
  };
  args.q_descale = descale(kOfQ);
  args.k_descale = descale(kOfK);
  args.v_descale = descale(kOfV);
  args.o_descale = descale(kOfO);
  return args;
}

MlaArgs MlaArgsOf(const AttentionProblem& problem, const Views& at) {
  const PrefillArgs args = PrefillArgsOf(problem, at);
  return {.q_heads = args.q_heads,
          .qk_dim = problem.dim,
          .v_dim = problem.ValueDim(),
          .total_q = args.total_q,
          .requests = args.requests,
          .qo_indptr = args.qo_indptr,
          .block_table = args.block_table,
          .kv_indptr = args.kv_indptr,
          .page_table = args.page_table,
          .max_q_len = args.max_q_len,
          .max_kv_len = args.max_kv_len,
          .q_type = problem.type,
          .kv_type = problem.CacheType(),
          .output_type = problem.OutputType(),
          .q = args.q,
          .kv = args.k,
          .o = args.o,
          .lse = args.lse,
          .lse_base = args.lse_base,
          .sm_scale = args.sm_scale,
          .q_scale = args.q_scale,
          .k_scale = args.k_scale,
          .v_scale = args.v_scale,
          .q_descale = args.q_descale,
          .k_descale = args.k_descale,
          .v_descale = args.v_descale,
          .causal = args.causal,
          .split = args.split,
          .numerics = args.numerics};
}

MhaArgs MhaArgsOf(const AttentionProblem& problem, const Views& at) {
  const AttentionProblem& p = problem;
  const HeadsShape q = HeadsShape::Of(at["q"].shape, p.q);
  const HeadsShape k = HeadsShape::Of(at["k"].shape, p.k);
  auto args = SharedArgs<MhaArgs>(p, at);
  args.batch = p.dense ? q.outer : std::ssize(p.requests);
  args.qk_dim = p.dim;
  args.v_dim = p.ValueDim();
  args.q_len = q.tokens;
  args.kv_len = k.tokens;
  args.input_type = p.type;
  args.output_type = p.OutputType();
  if (p.dense) return args;
  args.packed = {at["qo_indptr"].As(), at["kv_indptr"].As(), q.tokens, k.tokens};
  args.q_len = p.loose_bounds ? q.tokens : p.Longest().queries;
  args.kv_len = p.loose_bounds ? p.Starts(&Request::keys).back() : p.Longest().keys;
  return args;
}

void Upload(const MergeProblem& problem, const HostTensor& part_o, const HostTensor& part_lse,
            Operands& operands) {
  const MergeProblem& p = problem;
  operands.Input("part_o", part_o, PlacementOf(part_o.shape(), p.place));
  operands.Input("part_lse", part_lse, PlacementOf(part_lse.shape(), p.place));
  AddOutputs({1, p.tokens, p.heads, p.dim}, p.output, p.with_lse, p.place, operands);
}

MergeAttentionArgs ArgsOf(const MergeProblem& problem, const Views& at) {
  const MergeProblem& p = problem;
  const bool head_major = p.place.head_major;
  return {.parts = at["part_o"].shape[0],
          .tokens = p.tokens,
          .heads = p.heads,
          .head_dim = p.dim,
          .part_type = p.part_type,
          .output_type = p.output,
          .lse_base = p.base,
          .part_o = at["part_o"].AsHeads(head_major),
          .part_lse = at["part_lse"].AsHeads<const float>(head_major),
          .o = at["o"].AsHeads<void>(head_major),
          .lse = at["lse"].AsHeads<float>(head_major),
          .accumulate = p.accumulate,
          .numerics = p.numerics};
}

AttentionArgs ArgsOf(const AttentionProblem& problem, const Views& at) {
  if (problem.IsMla()) return MlaArgsOf(problem, at);
  if (problem.IsMha()) return MhaArgsOf(problem, at);
  return PrefillArgsOf(problem, at);
}

absl::Status Enqueue(const Package& package, const AttentionArgs& args, hipStream_t stream) {
  if (const auto* mha = std::get_if<MhaArgs>(&args)) return package.mha(*mha, stream);
  if (const auto* mla = std::get_if<MlaArgs>(&args)) return package.mla(*mla, stream);
  return package.prefill(std::get<PrefillArgs>(args), stream);
}

absl::StatusOr<KernelPlan> Query(const Package& package, const AttentionArgs& args) {
  if (const auto* mha = std::get_if<MhaArgs>(&args)) return package.query_mha(*mha);
  if (const auto* mla = std::get_if<MlaArgs>(&args)) return package.query_mla(*mla);
  return package.query_prefill(std::get<PrefillArgs>(args));
}

absl::Status ValidateIndices(const AttentionArgs& args) {
  if (const auto* mha = std::get_if<MhaArgs>(&args)) return ValidateMhaIndices(*mha, nullptr);
  if (const auto* mla = std::get_if<MlaArgs>(&args)) return ValidateMlaIndices(*mla, nullptr);
  return ValidatePrefillIndices(std::get<PrefillArgs>(args), nullptr);
}

}  // namespace lockstep::conformance
