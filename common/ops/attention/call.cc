#include "common/ops/attention/call.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/runtime/real_parameter.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

// Rows are counted in 32 bits, with room to spare.
constexpr int64_t kMaxRows = int64_t{1} << 30;

Footprint Entries(const char* name, const void* data, int64_t count) {
  return {name, data, count * int64_t{sizeof(int32_t)}};
}

absl::Status CheckHeads(int64_t q_heads, int64_t kv_heads) {
  LOCKSTEP_RETURN_IF_ERROR(CheckCounts({{"q_heads", q_heads, 1, kMaxAttentionHeads},
                                        {"kv_heads", kv_heads, 1, kMaxAttentionHeads}}));
  if (q_heads % kv_heads == 0) return absl::OkStatus();
  return InvalidField("kv_heads = ", kv_heads, " does not divide q_heads = ", q_heads);
}

absl::Status CheckSplit(const KvSplit& split) {
  LOCKSTEP_RETURN_IF_ERROR(
      CheckCounts({{"split.parts", split.parts, 0, kMaxKvSplits},
                   {"split.workspace_bytes", split.workspace_bytes, 0, INT64_MAX}}));
  return CheckAlignment("split.workspace", split.workspace, kChunkBytes);
}

// Completes a call from the fields that both operators have. `kv` gives the extents of k and v
// but for their channels.
template <typename Args>
absl::Status AddSharedFields(const Args& args, HeadsExtents kv, double dequantise,
                             AttentionCall& call) {
  LOCKSTEP_RETURN_IF_ERROR(CheckRows(call.sequences * call.tokens, args.q_heads));
  LOCKSTEP_RETURN_IF_ERROR(CheckModes(args.lse_base, args.numerics));
  LOCKSTEP_RETURN_IF_ERROR(CheckSplit(args.split));
  call.q_heads = static_cast<int>(args.q_heads);
  call.kv_heads = static_cast<int>(args.kv_heads);
  call.split = args.split;
  call.numerics = args.numerics;
  if (args.numerics == Numerics::kBatchInvariant) {
    if (args.split.parts > 1) {
      return absl::UnimplementedError(
          absl::StrCat("split.parts = ", args.split.parts,
                       " needs fast or reproducible numerics; batch-invariant ones never split"));
    }
    call.split.parts = 1;
  }

  AttentionParams& params = call.params;
  double sm_scale = 1 / std::sqrt(call.qk_dim);
  if (args.sm_scale) {
    LOCKSTEP_ASSIGN_OR_RETURN(sm_scale, NarrowToF32("sm_scale", *args.sm_scale));
  }
  // Underflow is harmless: it moves the logit of a finite score by less than 2^-22.
  params.logit_scale = static_cast<float>(sm_scale * dequantise * std::numbers::log2e);
  if (!std::isfinite(params.logit_scale)) {
    return InvalidField(
        "sm_scale = ", sm_scale,
        dequantise == 1 ? "" : absl::StrCat(" with q_scale * k_scale = ", dequantise),
        " does not give a finite scale of the logits");
  }
  params.group = Divisor::Of(call.q_heads / call.kv_heads);
  params.result.lse_scale = args.lse_base == LseBase::kNatural ? kLogOf2 : 1;

  const auto of_queries = [&](int64_t channels) {
    return HeadsExtents{call.sequences, call.tokens, args.q_heads, channels};
  };
  params.options.qk_dim = call.qk_dim;
  params.options.v_dim = call.v_dim;
  const int kv_bytes = SizeOf(params.options.kv_type);
  call.q = {"q", args.q, of_queries(call.qk_dim), SizeOf(params.options.q_type)};
  const bool is_latent = call.v_dim == kLatentValueDim;
  call.k = {is_latent ? "kv" : "k", args.k, {kv.outer, kv.tokens, kv.heads, call.qk_dim}, kv_bytes};
  call.v = {is_latent ? "kv" : "v", args.v, {kv.outer, kv.tokens, kv.heads, call.v_dim}, kv_bytes};
  call.o = {"o", args.o, of_queries(call.v_dim), SizeOf(params.result.type)};
  if (args.lse.data != nullptr) call.lse = {"lse", args.lse, of_queries(1), sizeof(float)};
  for (const StoredHeads* input : {&call.q, &call.k, &call.v}) {
    LOCKSTEP_RETURN_IF_ERROR(input->CheckAsInput());
  }
  LOCKSTEP_RETURN_IF_ERROR(call.o.CheckAsOutput());
  LOCKSTEP_RETURN_IF_ERROR(call.lse.CheckAsOutput());

  const auto kv_outer = params.IsPaged() ? &HeadsParams::page_or_part : &HeadsParams::request;
  params.q = call.q.Params(&HeadsParams::request);
  params.k = call.k.Params(kv_outer);
  params.v = call.v.Params(kv_outer);
  params.result.o = call.o.Params(&HeadsParams::request);
  params.result.lse = call.lse.Params(&HeadsParams::request);
  return absl::OkStatus();
}

absl::Status AddTypes(const PrefillArgs& args, AttentionCall& call) {
  using enum DataType;
  RareOptions& options = call.params.options;
  options.q_type = args.q_type;
  options.kv_type = args.kv_type.value_or(args.q_type);
  LOCKSTEP_RETURN_IF_ERROR(CheckType("q_type", args.q_type, {kF16, kBf16, kF8E4M3, kF8E4M3Fnuz}));
  DataType& output = call.params.result.type;
  if (SizeOf(args.q_type) == 1) {
    output = args.output_type.value_or(kBf16);
    call.type = output == kF16 ? kF16 : kBf16;
    LOCKSTEP_RETURN_IF_ERROR(CheckType("kv_type", options.kv_type, {kF8E4M3, kF8E4M3Fnuz}));
    return CheckType("output_type", output, {kF16, kBf16, kF32, kF8E4M3, kF8E4M3Fnuz});
  }
  call.type = args.q_type;
  output = args.output_type.value_or(args.q_type);
  LOCKSTEP_RETURN_IF_ERROR(
      CheckType("kv_type", options.kv_type, {call.type, kF8E4M3, kF8E4M3Fnuz}));
  return CheckType("output_type", output, {call.type, kF32, kF8E4M3, kF8E4M3Fnuz});
}

absl::Status AddRequests(const PrefillArgs& args, AttentionCall& call) {
  LOCKSTEP_RETURN_IF_ERROR(CheckCounts({{"requests", args.requests},
                                        {"total_q", args.total_q},
                                        {"total_kv", args.total_kv},
                                        {"max_q_len", args.max_q_len.value_or(0)},
                                        {"max_kv_len", args.max_kv_len.value_or(0)}}));
  const bool single = args.requests == 1 && args.qo_indptr == nullptr &&
                      args.kv_indptr == nullptr && !args.page_table && !args.block_table;
  LOCKSTEP_RETURN_IF_ERROR(CheckArray("qo_indptr", args.qo_indptr, !single && args.requests > 0));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckArray("kv_indptr", args.kv_indptr, !single && args.requests > 0 && !args.block_table));
  call.tokens = args.total_q;
  call.max_q_len = std::min(args.max_q_len.value_or(args.total_q), args.total_q);
  call.max_kv_len = std::min(args.max_kv_len.value_or(args.total_kv), args.total_kv);
  if (single) {
    LOCKSTEP_RETURN_IF_ERROR(CheckCounts({{"max_q_len", call.max_q_len, args.total_q},
                                          {"max_kv_len", call.max_kv_len, args.total_kv}}));
  }
  AttentionParams& params = call.params;
  params.requests = static_cast<int>(args.requests);
  params.qo_indptr = args.qo_indptr;
  params.kv_indptr = args.kv_indptr;
  params.q_len = static_cast<int>(args.total_q);
  params.kv_len = static_cast<int>(args.total_kv);
  return absl::OkStatus();
}

absl::Status AddPages(const PrefillArgs& args, const PageTable& table, AttentionCall& call) {
  if (args.total_kv != 0) {
    return InvalidField("total_kv = ", args.total_kv, " must be 0 with a page_table");
  }
  LOCKSTEP_RETURN_IF_ERROR(
      CheckCounts({{"page_table.page_size", table.page_size, 1},
                   {"page_table.pages", table.pages},
                   {"page_table.page_indices_size", table.page_indices_size}}));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckArray("page_table.page_indices", table.page_indices, table.page_indices_size > 0));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckArray("page_table.last_page_len", table.last_page_len, args.requests > 0));
  call.max_kv_len = std::min(args.max_kv_len.value_or(kMaxAttentionTokens),
                             table.page_indices_size * table.page_size);
  call.params.page_size = Divisor::Of(static_cast<int>(table.page_size));
  call.params.page_indices = table.page_indices;
  call.params.kv_lengths = table.last_page_len;
  return absl::OkStatus();
}

int64_t TableEntries(const BlockTable& table, int64_t requests) {
  return requests == 0 ? 0 : (requests - 1) * table.RowStride() + table.width;
}

absl::Status AddBlocks(const PrefillArgs& args, const BlockTable& table, AttentionCall& call) {
  if (args.total_kv != 0) {
    return InvalidField("total_kv = ", args.total_kv, " must be 0 with a block_table");
  }
  if (args.page_table || args.kv_indptr != nullptr) {
    return InvalidField("block_table takes the place of ",
                        args.page_table ? "page_table" : "kv_indptr", ", which must not be set");
  }
  LOCKSTEP_RETURN_IF_ERROR(
      CheckCounts({{"block_table.page_size", table.page_size, 1},
                   {"block_table.pages", table.pages},
                   {"block_table.width", table.width},
                   {"block_table.row_stride", table.RowStride(), table.width}}));
  const int64_t entries = TableEntries(table, args.requests);
  LOCKSTEP_RETURN_IF_ERROR(CheckCounts({{"the size of block_table.entries", entries}}));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckArray("block_table.entries", table.entries, args.requests > 0 && table.width > 0));
  LOCKSTEP_RETURN_IF_ERROR(CheckArray("block_table.kv_lens", table.kv_lens, args.requests > 0));
  call.max_kv_len =
      std::min(args.max_kv_len.value_or(kMaxAttentionTokens), table.width * table.page_size);
  call.params.page_size = Divisor::Of(static_cast<int>(table.page_size));
  call.params.page_indices = table.entries;
  call.params.kv_lengths = table.kv_lens;
  call.params.table_stride = static_cast<int>(table.RowStride());
  return absl::OkStatus();
}

void AddArrays(const PrefillArgs& args, AttentionCall& call) {
  const PageTable table = args.page_table.value_or(PageTable());
  const CustomMask mask = args.custom_mask.value_or(CustomMask());
  const Rope rope = args.rope.value_or(Rope());
  const BlockTable blocks = args.block_table.value_or(BlockTable());
  const auto scale = [&](const char* name, const DeviceScale& of) {
    return Footprint{
        name,
        of.data,
        4,
        {{{args.requests, 4 * of.request_stride}, {args.kv_heads, 4 * of.head_stride}}}};
  };
  call.arrays = {Entries("qo_indptr", args.qo_indptr, args.requests + 1),
                 Entries("kv_indptr", args.kv_indptr, args.requests + 1),
                 Entries("page_table.page_indices", table.page_indices, table.page_indices_size),
                 Entries("page_table.last_page_len", table.last_page_len, args.requests),
                 Footprint{"custom_mask.bits", mask.bits, std::min(mask.bytes, kMaxSpanBytes)},
                 Entries("custom_mask.indptr", mask.indptr, args.requests + 1),
                 Entries("rope.q_positions", rope.q_positions, args.total_q),
                 Entries("rope.kv_position_offsets", rope.kv_position_offsets, args.requests),
                 Entries("sinks", args.sinks, args.q_heads),
                 Footprint{"block_table.entries",
                           blocks.entries,
                           4 * blocks.width,
                           {{{args.requests, 4 * blocks.RowStride()}}}},
                 Entries("block_table.kv_lens", blocks.kv_lens, args.requests),
                 Entries("alibi_slopes", args.alibi_slopes, args.q_heads),
                 scale("q_descale", args.q_descale),
                 scale("k_descale", args.k_descale),
                 scale("v_descale", args.v_descale),
                 scale("o_descale", args.o_descale)};
}

absl::StatusOr<AttentionCall> DescribeWithWidths(const PrefillArgs& args, int qk_dim, int v_dim) {
  AttentionCall call = {.qk_dim = qk_dim, .v_dim = v_dim, .may_be_paged = true};
  LOCKSTEP_RETURN_IF_ERROR(AddTypes(args, call));
  LOCKSTEP_RETURN_IF_ERROR(AddRequests(args, call));
  HeadsExtents kv = {.tokens = args.total_kv, .heads = args.kv_heads};
  if (args.block_table) {
    LOCKSTEP_RETURN_IF_ERROR(AddBlocks(args, *args.block_table, call));
    kv = {args.block_table->pages, args.block_table->page_size, args.kv_heads};
  } else if (args.page_table) {
    LOCKSTEP_RETURN_IF_ERROR(AddPages(args, *args.page_table, call));
    kv = {args.page_table->pages, args.page_table->page_size, args.kv_heads};
  }
  LOCKSTEP_RETURN_IF_ERROR(AddOptions(args, call));
  AddArrays(args, call);
  LOCKSTEP_ASSIGN_OR_RETURN(const float q_scale, NarrowToF32("q_scale", args.q_scale));
  LOCKSTEP_ASSIGN_OR_RETURN(const float k_scale, NarrowToF32("k_scale", args.k_scale));
  LOCKSTEP_RETURN_IF_ERROR(AddSharedFields(args, kv, double{q_scale} * k_scale, call));
  return call;
}

absl::Status CheckWidths(int64_t qk_dim, int64_t v_dim, int only_qk_dim, int only_v_dim) {
  LOCKSTEP_RETURN_IF_ERROR(
      CheckCounts({{"qk_dim", qk_dim, 1, INT64_MAX}, {"v_dim", v_dim, 1, INT64_MAX}}));
  if (qk_dim == only_qk_dim && v_dim == only_v_dim) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat("qk_dim = ", qk_dim, " with v_dim = ", v_dim,
                                               " is not supported; only ", only_qk_dim, " with ",
                                               only_v_dim));
}

absl::Status AddPacking(const MhaArgs& args, const PackedSequences& packed, AttentionCall& call) {
  LOCKSTEP_RETURN_IF_ERROR(
      CheckCounts({{"packed.total_q", packed.total_q}, {"packed.total_kv", packed.total_kv}}));
  LOCKSTEP_RETURN_IF_ERROR(CheckArray("packed.cu_seqlens_q", packed.cu_seqlens_q, args.batch > 0));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckArray("packed.cu_seqlens_kv", packed.cu_seqlens_kv, args.batch > 0));
  call.sequences = 1;
  call.tokens = packed.total_q;
  call.max_q_len = std::min(args.q_len, packed.total_q);
  call.max_kv_len = std::min(args.kv_len, packed.total_kv);
  call.params.qo_indptr = packed.cu_seqlens_q;
  call.params.kv_indptr = packed.cu_seqlens_kv;
  call.arrays = {Entries("packed.cu_seqlens_q", packed.cu_seqlens_q, args.batch + 1),
                 Entries("packed.cu_seqlens_kv", packed.cu_seqlens_kv, args.batch + 1)};
  return absl::OkStatus();
}

}  // namespace

int64_t EntriesOf(const DeviceScale& scale, const PrefillArgs& args) {
  if (scale.data == nullptr || args.requests == 0) return 0;
  return (args.requests - 1) * scale.request_stride + (args.kv_heads - 1) * scale.head_stride + 1;
}

absl::Status CheckArray(const char* name, const void* data, bool needed) {
  if (needed && data == nullptr) return InvalidField(name, " is null");
  return CheckAlignment(name, data, sizeof(int32_t));
}

absl::Status CheckType(const char* name, DataType type, std::initializer_list<DataType> allowed) {
  if (std::ranges::count(allowed, type) > 0) return absl::OkStatus();
  std::string names;
  for (const DataType each : allowed) {
    absl::StrAppend(&names, names.empty() ? "" : ", ", DataTypeName(each));
  }
  return InvalidField(name, " ", DataTypeName(type), " is not supported; supported: ", names);
}

absl::Status CheckModes(LseBase lse_base, Numerics numerics) {
  if (lse_base != LseBase::kNatural && lse_base != LseBase::kTwo) {
    return InvalidField("lse_base = ", static_cast<int>(lse_base), " names no base");
  }
  if (numerics <= Numerics::kBatchInvariant) return absl::OkStatus();
  return InvalidField("numerics = ", static_cast<int>(numerics), " names no mode");
}

absl::Status CheckHeadDim(int64_t head_dim) {
  LOCKSTEP_RETURN_IF_ERROR(CheckCounts({{"head_dim", head_dim, 1, INT64_MAX}}));
  if (head_dim % kMergeChannels == 0 && head_dim <= kMaxHeadDim) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat(
      "head_dim = ", head_dim, " is not supported; supported: multiples of 8 up to 256"));
}

absl::Status CheckRows(int64_t tokens, int64_t heads) {
  if (heads == 0 || tokens <= kMaxRows / heads) return absl::OkStatus();
  return InvalidField(tokens, " query tokens times ", heads, " heads is above the limit of ",
                      kMaxRows);
}

absl::StatusOr<AttentionCall> DescribeCall(const PrefillArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(CheckHeads(args.q_heads, args.kv_heads));
  LOCKSTEP_RETURN_IF_ERROR(CheckHeadDim(args.head_dim));
  const auto dim = static_cast<int>(args.head_dim);
  return DescribeWithWidths(args, dim, dim);
}

PrefillArgs AsPrefill(const MlaArgs& args) {
  return {.q_heads = args.q_heads,
          .kv_heads = 1,
          .total_q = args.total_q,
          .requests = args.requests,
          .qo_indptr = args.qo_indptr,
          .kv_indptr = args.kv_indptr,
          .page_table = args.page_table,
          .max_q_len = args.max_q_len,
          .max_kv_len = args.max_kv_len,
          .q_type = args.q_type,
          .kv_type = args.kv_type,
          .output_type = args.output_type,
          .q = args.q,
          .k = args.kv,
          .v = args.kv,
          .o = args.o,
          .lse = args.lse,
          .lse_base = args.lse_base,
          .sm_scale = args.sm_scale,
          .q_scale = args.q_scale,
          .k_scale = args.k_scale,
          .v_scale = args.v_scale,
          .causal = args.causal,
          .split = args.split,
          .numerics = args.numerics,
          .block_table = args.block_table,
          .q_descale = args.q_descale,
          .k_descale = args.k_descale,
          .v_descale = args.v_descale};
}

absl::StatusOr<AttentionCall> DescribeCall(const MlaArgs& args) {
  using enum DataType;
  LOCKSTEP_RETURN_IF_ERROR(CheckHeads(args.q_heads, 1));
  LOCKSTEP_RETURN_IF_ERROR(CheckWidths(args.qk_dim, args.v_dim, kLatentKeyDim, kLatentValueDim));
  LOCKSTEP_RETURN_IF_ERROR(CheckType("kv_type", args.kv_type, {kBf16, kF8E4M3, kF8E4M3Fnuz}));
  LOCKSTEP_RETURN_IF_ERROR(args.kv_type == kBf16
                               ? CheckType("q_type", args.q_type, {kBf16})
                               : CheckType("q_type", args.q_type, {kBf16, args.kv_type}));
  LOCKSTEP_RETURN_IF_ERROR(CheckType("output_type", args.output_type, {kBf16, kF32}));
  if (!args.block_table && !args.page_table)
    return InvalidField("neither block_table nor page_table is set");
  return DescribeWithWidths(AsPrefill(args), kLatentKeyDim, kLatentValueDim);
}

absl::StatusOr<AttentionCall> DescribeCall(const MhaArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(CheckHeads(args.q_heads, args.kv_heads));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckCounts({{"batch", args.batch}, {"q_len", args.q_len}, {"kv_len", args.kv_len}}));
  LOCKSTEP_RETURN_IF_ERROR(CheckWidths(args.qk_dim, args.v_dim, kMhaKeyDim, 128));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckType("input_type", args.input_type, {DataType::kF16, DataType::kBf16}));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckType("output_type", args.output_type, {args.input_type, DataType::kF32}));
  AttentionCall call = {
      .type = args.input_type,
      .qk_dim = static_cast<int>(args.qk_dim),
      .v_dim = static_cast<int>(args.v_dim),
      .sequences = args.batch,
      .tokens = args.q_len,
      .max_q_len = args.q_len,
      .max_kv_len = args.kv_len,
      .params = {.requests = static_cast<int>(args.batch),
                 .q_len = static_cast<int>(args.q_len),
                 .kv_len = static_cast<int>(args.kv_len),
                 .window_right = args.causal ? 0 : kAllKeys,
                 .result = {.type = args.output_type},
                 .options = {.q_type = args.input_type, .kv_type = args.input_type}}};
  HeadsExtents kv = {args.batch, args.kv_len, args.kv_heads};
  if (args.packed) {
    LOCKSTEP_RETURN_IF_ERROR(AddPacking(args, *args.packed, call));
    kv = {1, args.packed->total_kv, args.kv_heads};
  }
  LOCKSTEP_RETURN_IF_ERROR(AddSharedFields(args, kv, 1, call));
  return call;
}

}  // namespace lockstep
