#include "c/arguments.h"

#include <optional>

namespace lockstep::c {
namespace {

using enum DataType;

template <typename Element, typename Tensor>
Heads<Element> HeadsOf(const Tensor& tensor) {
  return {static_cast<Element*>(tensor.data), tensor.token_stride, tensor.head_stride,
          tensor.outer_stride};
}

constexpr auto kInput = HeadsOf<const void, lockstep_input>;
constexpr auto kOutput = HeadsOf<void, lockstep_output>;
constexpr auto kFloatInput = HeadsOf<const float, lockstep_input>;
constexpr auto kFloatOutput = HeadsOf<float, lockstep_output>;

Numerics NumericsOf(Reader& read, lockstep_numerics numerics) {
  return read.Constant("numerics", numerics, Numerics::kBatchInvariant);
}

GemmScale ScaleOf(Reader& read, const char* kind, const char* order,
                  const lockstep_gemm_scale& scale, std::optional<DataType> type) {
  return {.kind = read.Constant(kind, scale.kind, Scaling::kMx),
          .data = scale.data,
          .order = read.Constant(order, scale.order, ScaleOrder::kInterleaved32x8),
          .ld = scale.ld,
          .batch_stride = scale.batch_stride,
          .type = type.value_or(kF32)};
}

std::optional<GemmGroups> GroupsOf(Reader& read, const lockstep_gemm_groups* given) {
  if (given == nullptr) return std::nullopt;
  const lockstep_gemm_groups groups = read.Tagged("groups", given, /*first_size=*/40);
  return GemmGroups{groups.count, groups.offsets, groups.a_indices, groups.a_rows};
}

GemmTiles TilesOf(Reader& read, const char* name, const lockstep_gemm_tiles& tiles) {
  return {read.Int(name, tiles.extent), read.Int(name, tiles.depth)};
}

std::optional<MatrixShape> InstructionOf(Reader& read, const lockstep_matrix_shape& given) {
  const MatrixShape shape = {read.Int("instruction.m", given.m), read.Int("instruction.n", given.n),
                             read.Int("instruction.k", given.k)};
  return shape == MatrixShape() ? std::nullopt : std::optional(shape);
}

KvSplit SplitOf(const lockstep_kv_split& split) {
  return {split.parts, split.workspace, split.workspace_bytes};
}

std::optional<PageTable> PageTableOf(Reader& read, const lockstep_page_table* given) {
  if (given == nullptr) return std::nullopt;
  const lockstep_page_table table = read.Tagged("page_table", given, /*first_size=*/48);
  return PageTable{.page_size = table.page_size,
                   .pages = table.pages,
                   .page_indices = table.page_indices,
                   .page_indices_size = table.page_indices_size,
                   .last_page_len = table.last_page_len};
}

std::optional<BlockTable> BlockTableOf(Reader& read, const lockstep_block_table* given) {
  if (given == nullptr) return std::nullopt;
  const lockstep_block_table table = read.Tagged("block_table", given, /*first_size=*/56);
  return BlockTable{.page_size = table.page_size,
                    .pages = table.pages,
                    .entries = table.entries,
                    .width = table.width,
                    .row_stride = table.row_stride,
                    .kv_lens = table.kv_lens};
}

DeviceScale DescaleOf(const lockstep_device_scale& scale) {
  return {scale.data, scale.request_stride, scale.head_stride};
}

std::optional<CustomMask> MaskOf(Reader& read, const lockstep_custom_mask* given) {
  if (given == nullptr) return std::nullopt;
  const lockstep_custom_mask mask = read.Tagged("custom_mask", given, /*first_size=*/32);
  return CustomMask{.bits = mask.bits, .bytes = mask.bytes, .indptr = mask.indptr};
}

std::optional<Rope> RopeOf(Reader& read, const lockstep_rope* given) {
  if (given == nullptr) return std::nullopt;
  const lockstep_rope rope = read.Tagged("rope", given, /*first_size=*/56);
  return Rope{.theta = read.Optional("rope.theta", rope.theta).value_or(Rope().theta),
              .scale = read.Optional("rope.scale", rope.scale).value_or(1),
              .q_positions = rope.q_positions,
              .kv_position_offsets = rope.kv_position_offsets};
}

std::optional<PackedSequences> PackingOf(Reader& read, const lockstep_packed_sequences* given) {
  if (given == nullptr) return std::nullopt;
  const lockstep_packed_sequences packed = read.Tagged("packed", given, /*first_size=*/40);
  return PackedSequences{.cu_seqlens_q = packed.cu_seqlens_q,
                         .cu_seqlens_kv = packed.cu_seqlens_kv,
                         .total_q = packed.total_q,
                         .total_kv = packed.total_kv};
}

GdnBatch BatchOf(Reader& read, const lockstep_gdn_batch& batch) {
  return {.heads = batch.heads,
          .key_heads = batch.key_heads,
          .key_dim = batch.key_dim,
          .value_dim = batch.value_dim,
          .total_tokens = batch.total_tokens,
          .sequences = read.Optional("batch.sequences", batch.sequences).value_or(1),
          .cu_seqlens = batch.cu_seqlens,
          .max_length = read.Optional("batch.max_length", batch.max_length)};
}

GdnGates GatesOf(Reader& read, const lockstep_gdn_gates* given) {
  if (given == nullptr) return {};
  const lockstep_gdn_gates gates = read.Tagged("gates", given, /*first_size=*/160);
  return {.a = kInput(gates.a),
          .a_type = read.Type("gates.a_type", gates.a_type).value_or(kBf16),
          .a_log = gates.a_log,
          .a_log_type = read.Type("gates.a_log_type", gates.a_log_type).value_or(kF32),
          .dt_bias = gates.dt_bias,
          .dt_bias_type = read.Type("gates.dt_bias_type", gates.dt_bias_type).value_or(kF32),
          .softplus_beta = read.Optional("gates.softplus_beta", gates.softplus_beta).value_or(1),
          .softplus_threshold = read.Optional("gates.softplus_threshold", gates.softplus_threshold)
                                    .value_or(GdnGates().softplus_threshold),
          .b = kInput(gates.b),
          .b_type = read.Type("gates.b_type", gates.b_type).value_or(kBf16),
          .b_activation =
              read.Constant("gates.b_activation", gates.b_activation, GdnBetaActivation::kNone)};
}

GdnCheckpoints CheckpointsOf(Reader& read, const lockstep_gdn_checkpoints* given) {
  if (given == nullptr) return {};
  const lockstep_gdn_checkpoints table = read.Tagged("checkpoints", given, /*first_size=*/72);
  return {.every = table.every,
          .states = table.states,
          .slot_stride = table.slot_stride,
          .pool_slots = table.pool_slots,
          .indices = table.indices,
          .width = table.width,
          .consecutive = read.Flag("checkpoints.consecutive", table.consecutive),
          .accepted = table.accepted};
}

GdnIndexStrides StridesOf(const lockstep_gdn_index_strides& strides) {
  return {strides.cu_seqlens, strides.state_indices, strides.checkpoint_rows,
          strides.checkpoint_entries, strides.accepted};
}

GdnState StateOf(Reader& read, const lockstep_gdn_state& state) {
  return {.type = read.Type("state.type", state.type).value_or(kF32),
          .layout = read.Constant("state.layout", state.layout, GdnStateLayout::kValueByKey),
          .input = state.input,
          .output = state.output,
          .slot_stride = state.slot_stride,
          .indices = state.indices,
          .pool_slots = state.pool_slots};
}

}  // namespace

TileCopyArgs Convert(Reader& read, const lockstep_tile_copy_args* given) {
  const auto args = read.Tagged("args", given, /*first_size=*/64);
  return {.rows = args.rows,
          .row_bytes = args.row_bytes,
          .source = args.source,
          .source_stride = args.source_stride,
          .destination = args.destination,
          .destination_stride = args.destination_stride,
          .numerics = NumericsOf(read, args.numerics)};
}

GemmArgs Convert(Reader& read, const lockstep_gemm_args* given) {
  const auto args = read.Tagged("args", given, /*first_size=*/368);
  return {.m = args.m,
          .n = args.n,
          .k = args.k,
          .input_type = read.Type("input_type", args.input_type).value_or(kBf16),
          .output_type = read.Type("output_type", args.output_type).value_or(kBf16),
          .a = args.a,
          .lda = args.lda,
          .trans_a = read.Flag("trans_a", args.trans_a),
          .b = args.b,
          .ldb = args.ldb,
          .trans_b = read.Flag("trans_b", args.trans_b),
          .c = args.c,
          .ldc = args.ldc,
          .numerics = NumericsOf(read, args.numerics),
          .instruction = InstructionOf(read, args.instruction),
          .k_pack = read.OptionalInt("k_pack", args.k_pack),
          .a_scale = ScaleOf(read, "a_scale.kind", "a_scale.order", args.a_scale,
                             read.Type("a_scale_type", args.a_scale_type)),
          .b_scale = ScaleOf(read, "b_scale.kind", "b_scale.order", args.b_scale,
                             read.Type("b_scale_type", args.b_scale_type)),
          .bias = args.bias,
          .bias_type = read.Type("bias_type", args.bias_type).value_or(kF32),
          .a_tiles = TilesOf(read, "a_tiles", args.a_tiles),
          .b_tiles = TilesOf(read, "b_tiles", args.b_tiles),
          .batch = read.Optional("batch", args.batch).value_or(1),
          .a_batch_stride = args.a_batch_stride,
          .b_batch_stride = args.b_batch_stride,
          .c_batch_stride = args.c_batch_stride,
          .bias_batch_stride = args.bias_batch_stride,
          .split_k = read.OptionalInt("split_k", args.split_k).value_or(1),
          .workspace = args.workspace,
          .workspace_bytes = args.workspace_bytes,
          .b_type = read.Type("b_type", args.b_type),
          .groups = GroupsOf(read, args.groups)};
}

PreshuffleArgs Convert(Reader& read, const lockstep_preshuffle_args* given) {
  const auto args = read.Tagged("args", given, /*first_size=*/80);
  return {.type = read.Type("type", args.type).value_or(kBf16),
          .rows = args.rows,
          .columns = args.columns,
          .k_is_row = read.Flag("k_is_row", args.k_is_row),
          .tiles = TilesOf(read, "tiles", args.tiles),
          .source = args.source,
          .ld = args.ld,
          .destination = args.destination};
}

PrefillArgs Convert(Reader& read, const lockstep_prefill_args* given) {
  const auto args = read.Tagged("args", given, /*first_size=*/472);
  return {.q_heads = args.q_heads,
          .kv_heads = args.kv_heads,
          .head_dim = args.head_dim,
          .total_q = args.total_q,
          .total_kv = args.total_kv,
          .requests = read.Optional("requests", args.requests).value_or(1),
          .qo_indptr = args.qo_indptr,
          .kv_indptr = args.kv_indptr,
          .page_table = PageTableOf(read, args.page_table),
          .max_q_len = read.Optional("max_q_len", args.max_q_len),
          .max_kv_len = read.Optional("max_kv_len", args.max_kv_len),
          .q_type = read.Type("q_type", args.q_type).value_or(kBf16),
          .kv_type = read.Type("kv_type", args.kv_type),
          .output_type = read.Type("output_type", args.output_type),
          .q = kInput(args.q),
          .k = kInput(args.k),
          .v = kInput(args.v),
          .o = kOutput(args.o),
          .lse = kFloatOutput(args.lse),
          .lse_base = read.Constant("lse_base", args.lse_base, LseBase::kTwo),
          .sm_scale = read.Optional("sm_scale", args.sm_scale),
          .q_scale = read.Optional("q_scale", args.q_scale).value_or(1),
          .k_scale = read.Optional("k_scale", args.k_scale).value_or(1),
          .v_scale = read.Optional("v_scale", args.v_scale).value_or(1),
          .causal = read.Flag("causal", args.causal),
          .window_left = read.Optional("window_left", args.window_left).value_or(-1),
          .custom_mask = MaskOf(read, args.custom_mask),
          .logits_soft_cap = args.logits_soft_cap,
          .alibi = read.Flag("alibi", args.alibi),
          .rope = RopeOf(read, args.rope),
          .sinks = args.sinks,
          .split = SplitOf(args.split),
          .numerics = NumericsOf(read, args.numerics),
          .block_table = BlockTableOf(read, args.block_table),
          .window_right = read.Optional("window_right", args.window_right).value_or(-1),
          .alibi_slopes = args.alibi_slopes,
          .q_descale = DescaleOf(args.q_descale),
          .k_descale = DescaleOf(args.k_descale),
          .v_descale = DescaleOf(args.v_descale),
          .o_descale = DescaleOf(args.o_descale)};
}

MergeAttentionArgs Convert(Reader& read, const lockstep_merge_attention_args* given) {
  const auto args = read.Tagged("args", given, /*first_size=*/208);
  return {.parts = args.parts,
          .tokens = args.tokens,
          .heads = args.heads,
          .head_dim = args.head_dim,
          .part_type = read.Type("part_type", args.part_type).value_or(kBf16),
          .output_type = read.Type("output_type", args.output_type).value_or(kBf16),
          .lse_base = read.Constant("lse_base", args.lse_base, LseBase::kTwo),
          .part_o = kInput(args.part_o),
          .part_lse = kFloatInput(args.part_lse),
          .o = kOutput(args.o),
          .lse = kFloatOutput(args.lse),
          .accumulate = read.Flag("accumulate", args.accumulate),
          .numerics = NumericsOf(read, args.numerics)};
}

MhaArgs Convert(Reader& read, const lockstep_mha_args* given) {
  const auto args = read.Tagged("args", given, /*first_size=*/320);
  const DataType input_type = read.Type("input_type", args.input_type).value_or(kBf16);
  return {.batch = read.Optional("batch", args.batch).value_or(1),
          .q_heads = args.q_heads,
          .kv_heads = args.kv_heads,
          .qk_dim = args.qk_dim != 0 ? args.qk_dim : MhaArgs().qk_dim,
          .v_dim = args.v_dim != 0 ? args.v_dim : MhaArgs().v_dim,
          .q_len = args.q_len,
          .kv_len = args.kv_len,
          .packed = PackingOf(read, args.packed),
          .input_type = input_type,
          .output_type = read.Type("output_type", args.output_type).value_or(input_type),
          .q = kInput(args.q),
          .k = kInput(args.k),
          .v = kInput(args.v),
          .o = kOutput(args.o),
          .lse = kFloatOutput(args.lse),
          .lse_base = read.Constant("lse_base", args.lse_base, LseBase::kTwo),
          .sm_scale = read.Optional("sm_scale", args.sm_scale),
          .causal = read.Flag("causal", args.causal),
          .split = SplitOf(args.split),
          .numerics = NumericsOf(read, args.numerics)};
}

MlaArgs Convert(Reader& read, const lockstep_mla_args* given) {
  const auto args = read.Tagged("args", given, /*first_size=*/456);
  return {.q_heads = args.q_heads,
          .qk_dim = args.qk_dim != 0 ? args.qk_dim : MlaArgs().qk_dim,
          .v_dim = args.v_dim != 0 ? args.v_dim : MlaArgs().v_dim,
          .total_q = args.total_q,
          .requests = read.Optional("requests", args.requests).value_or(1),
          .qo_indptr = args.qo_indptr,
          .block_table = BlockTableOf(read, args.block_table),
          .kv_indptr = args.kv_indptr,
          .page_table = PageTableOf(read, args.page_table),
          .max_q_len = read.Optional("max_q_len", args.max_q_len),
          .max_kv_len = read.Optional("max_kv_len", args.max_kv_len),
          .q_type = read.Type("q_type", args.q_type).value_or(kBf16),
          .kv_type = read.Type("kv_type", args.kv_type).value_or(kBf16),
          .output_type = read.Type("output_type", args.output_type).value_or(kBf16),
          .q = kInput(args.q),
          .kv = kInput(args.kv),
          .o = kOutput(args.o),
          .lse = kFloatOutput(args.lse),
          .lse_base = read.Constant("lse_base", args.lse_base, LseBase::kTwo),
          .sm_scale = read.Optional("sm_scale", args.sm_scale),
          .q_scale = read.Optional("q_scale", args.q_scale).value_or(1),
          .k_scale = read.Optional("k_scale", args.k_scale).value_or(1),
          .v_scale = read.Optional("v_scale", args.v_scale).value_or(1),
          .q_descale = DescaleOf(args.q_descale),
          .k_descale = DescaleOf(args.k_descale),
          .v_descale = DescaleOf(args.v_descale),
          .causal = read.Flag("causal", args.causal),
          .split = SplitOf(args.split),
          .numerics = NumericsOf(read, args.numerics)};
}

GdnArgs Convert(Reader& read, const lockstep_gdn_args* given) {
  const auto args = read.Tagged("args", given, /*first_size=*/392);
  return {.batch = BatchOf(read, args.batch),
          .q = kInput(args.q),
          .k = kInput(args.k),
          .v = kInput(args.v),
          .g = kFloatInput(args.g),
          .beta = kFloatInput(args.beta),
          .o = kOutput(args.o),
          .state = StateOf(read, args.state),
          .scale = read.Optional("scale", args.scale),
          .l2norm_qk = read.Flag("l2norm_qk", args.l2norm_qk),
          .workspace = args.workspace,
          .workspace_bytes = args.workspace_bytes,
          .value_slice = args.value_slice,
          .numerics = NumericsOf(read, args.numerics),
          .type = read.Type("type", args.type).value_or(kBf16),
          .gates = GatesOf(read, args.gates),
          .checkpoints = CheckpointsOf(read, args.checkpoints),
          .has_initial_state = args.has_initial_state,
          .zero_is_padding = read.Flag("zero_is_padding", args.zero_is_padding),
          .index_strides = StridesOf(args.index_strides),
          .token_by_token = read.Flag("token_by_token", args.token_by_token),
          .segment_tokens = args.segment_tokens};
}

GdnScanArgs Convert(Reader& read, const lockstep_gdn_scan_args* given) {
  const auto args = read.Tagged("args", given, /*first_size=*/400);
  return {.batch = BatchOf(read, args.batch),
          .k = kInput(args.k),
          .w = kInput(args.w),
          .u = kInput(args.u),
          .g = kFloatInput(args.g),
          .gk = kFloatInput(args.gk),
          .g_base = read.Constant("g_base", args.g_base, GdnGateBase::kTwo),
          .gk_base = read.Constant("gk_base", args.gk_base, GdnGateBase::kTwo),
          .v_new = kOutput(args.v_new),
          .h = args.h,
          .h_chunks = args.h_chunks,
          .h_chunk_stride = args.h_chunk_stride,
          .chunk_offsets = args.chunk_offsets,
          .state = StateOf(read, args.state),
          .value_slice = args.value_slice,
          .numerics = NumericsOf(read, args.numerics)};
}

}  // namespace lockstep::c
