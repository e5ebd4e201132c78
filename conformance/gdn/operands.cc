#include "conformance/gdn/operands.h"

#include <algorithm>
#include <string>
#include <vector>

namespace lockstep::conformance {
namespace {

constexpr int64_t kGap = 8;  // Elements; the least that keeps bf16 vectors aligned.
constexpr int64_t kFarTokenBytes = 16 << 20;
constexpr int64_t kFarStateBytes = int64_t{9} << 28;

// Tensors of tokens have four axes, and those of states two.
std::vector<int64_t> Strides(GdnMemory memory, int64_t gap, DataType type, const Shape& shape) {
  if (shape.size() == 2) {
    if (gap > 0) return {shape[1] + gap, 1};
    if (memory == GdnMemory::kFar) return {kFarStateBytes / SizeOf(type), 1};
  }
  if (shape.size() != 4) return {};
  const int64_t tokens = shape[1];
  const int64_t channels = shape[3];
  if (memory == GdnMemory::kHeadMajor) {
    return {tokens * shape[2] * channels, channels, tokens * channels, 1};
  }
  if (memory == GdnMemory::kFar) {
    const int64_t token = kFarTokenBytes / SizeOf(type);
    return {tokens * token + kGap, token, channels + kGap, 1};
  }
  if (gap == 0) return {};
  const int64_t token = shape[2] * (channels + gap) + 3 * gap;
  return {tokens * token + gap, token, channels + gap, 1};
}

Placement PlacementOf(GdnMemory memory, DataType type, const Shape& shape) {
  const int64_t gap = memory == GdnMemory::kViews ? kGap : memory == GdnMemory::kUnaligned ? 1 : 0;
  return {.strides = Strides(memory, gap, type, shape),
          .offset = 5 * gap,
          .straddles_4gib = memory == GdnMemory::kStraddling && shape.size() > 1};
}

// An int64 is its low word and then its sign.
HostTensor IndicesOf(const GdnProblem& p, const std::vector<int32_t>& indices) {
  if (!p.has_int64_indices) return IndexTensor(indices);
  std::vector<int32_t> words;
  for (const int32_t index : indices) words.insert(words.end(), {index, index < 0 ? -1 : 0});
  return IndexTensor(words);
}

GdnGates GatesOf(const GdnGateTypes& gates, const Views& at) {
  return {.a = at["a"].AsHeads(),
          .a_type = gates.a.value_or(DataType::kBf16),
          .a_log = at["a_log"].data,
          .a_log_type = gates.a_log.value_or(DataType::kF32),
          .dt_bias = at["dt_bias"].data,
          .dt_bias_type = gates.dt_bias.value_or(DataType::kF32),
          .softplus_beta = gates.softplus_beta,
          .softplus_threshold = gates.softplus_threshold,
          .b = at["b"].AsHeads(),
          .b_type = gates.b.value_or(DataType::kBf16),
          .b_activation = gates.b_activation};
}

// Between states, as the library takes it: 0 if there is no gap.
int64_t StateStride(const View& states) {
  return states.stride(-2) == states.shape.back() ? 0 : states.stride(-2);
}

GdnCheckpoints CheckpointsOf(const GdnCheckpointTable& table, const Views& at) {
  if (table.every == 0) return {};
  const View& pool = at[table.own_slots > 0 ? "checkpoints" : "final_state"];
  return {.every = table.every,
          .states = pool.data,
          .slot_stride = StateStride(pool),
          .pool_slots = pool.shape[0],
          .indices = at["checkpoint_indices"].As(),
          .width = table.width,
          .consecutive = table.consecutive,
          .accepted = at["accepted"].As()};
}

}  // namespace

absl::Status EitherGdnArgs::Run(const Package& package, hipStream_t stream) const {
  return is_scan ? package.gdn_scan(scan, stream) : package.gdn(whole, stream);
}

absl::StatusOr<KernelPlan> EitherGdnArgs::Query(const Package& package) const {
  return is_scan ? package.query_gdn_scan(scan) : package.query_gdn(whole);
}

absl::Status EitherGdnArgs::ValidateIndices() const {
  return is_scan ? ValidateGdnScanIndices(scan, nullptr) : ValidateGdnIndices(whole, nullptr);
}

void Upload(const GdnInputs& inputs, Operands& operands) {
  const GdnProblem& p = inputs.problem;
  const auto input = [&](const std::string& name, const HostTensor& tensor, const Shape& shape) {
    operands.Input(name, tensor, shape, PlacementOf(p.memory, tensor.type(), shape));
  };
  const auto array = [&](const std::string& name, const HostTensor& tensor) {
    if (tensor.size() > 0) input(name, tensor, {tensor.size()});
  };
  const auto output = [&](const std::string& name, DataType type, const Shape& shape) {
    operands.Output(name, type, shape, PlacementOf(p.memory, type, shape));
  };
  // Packed sequences count as one.
  const auto tokens = [&](int64_t heads, int64_t channels) -> Shape {
    if (!p.is_dense) return {1, p.Tokens(), heads, channels};
    return {p.Sequences(), p.lengths.empty() ? 0 : p.lengths[0], heads, channels};
  };
  const auto gate = [&](bool is_raw, const char* raw_name, const HostTensor& raw, const char* name,
                        const HostTensor& given) {
    is_raw ? input(raw_name, raw, tokens(p.heads, 1)) : input(name, given, tokens(p.heads, 1));
  };
  const int64_t state = ElementCount({p.heads, p.d_k, p.d_v});

  input("k", inputs.k, tokens(p.key_heads, p.d_k));
  if (p.is_scan) {
    input("w", inputs.w, tokens(p.heads, p.d_k));
    input("u", inputs.u, tokens(p.heads, p.d_v));
    if (p.has_g) input("g", inputs.g, tokens(p.heads, 1));
    if (p.has_gk) input("gk", inputs.gk, tokens(p.heads, p.d_k));
    if (p.has_v_new) output("v_new", DataType::kBf16, tokens(p.heads, p.d_v));
    output("h", DataType::kBf16, {p.Chunks(), state});
    if (!p.is_dense) output("chunk_offsets", DataType::kI32, {p.Sequences() + 1});
  } else {
    input("q", inputs.q, tokens(p.key_heads, p.d_k));
    input("v", inputs.v, tokens(p.heads, p.d_v));
    gate(p.gates.a.has_value(), "a", inputs.a, "g", inputs.log_decay);
    gate(p.gates.b.has_value(), "b", inputs.b, "beta", inputs.beta);
    array("a_log", inputs.a_log);
    array("dt_bias", inputs.dt_bias);
    array("has_initial_state", {DataType::kU8,
                                {std::ssize(p.resumes)},
                                std::vector<double>(p.resumes.begin(), p.resumes.end())});
    array("checkpoint_indices", IndicesOf(p, p.checkpoints.indices));
    array("accepted", IndicesOf(p, p.checkpoints.accepted));
    if (p.checkpoints.own_slots > 0)
      input("checkpoints", inputs.checkpoints, {p.checkpoints.own_slots, state});
    output("o", p.type, tokens(p.heads, p.d_v));
  }
  if (!p.is_dense) array("cu_seqlens", IndicesOf(p, p.FirstTokens()));
  array("state_indices", IndicesOf(p, p.indices));
  if (p.has_final_state) output("final_state", p.state_type, {p.Slots(), state});
  if (p.has_initial_state)
    input(p.in_place ? "final_state" : "initial_state", inputs.state, {p.Slots(), state});
}

EitherGdnArgs ArgsOf(const GdnProblem& problem, const Views& at) {
  const GdnProblem& p = problem;
  GdnBatch batch = {p.heads,       p.key_heads,          p.d_k, p.d_v, p.Tokens(),
                    p.Sequences(), at["cu_seqlens"].As()};
  if (p.has_max_length) batch.max_length = p.lengths.empty() ? 0 : std::ranges::max(p.lengths);
  const GdnState state = {
      .type = p.state_type,
      .layout = p.state_layout,
      .input = at[p.in_place ? "final_state" : "initial_state"].data,
      .output = at["final_state"].data,
      .slot_stride = std::max(StateStride(at["initial_state"]), StateStride(at["final_state"])),
      .indices = at["state_indices"].As(),
      .pool_slots = p.pool_slots};
  const int64_t words = p.has_int64_indices ? 2 : 0;
  return {.is_scan = p.is_scan,
          .whole = {.batch = batch,
                    .q = at["q"].AsHeads(),
                    .k = at["k"].AsHeads(),
                    .v = at["v"].AsHeads(),
                    .g = at["g"].AsHeads<const float>(),
                    .beta = at["beta"].AsHeads<const float>(),
                    .o = at["o"].AsHeads<void>(),
                    .state = state,
                    .scale = p.scale,
                    .l2norm_qk = p.l2norm_qk,
                    .workspace = at["workspace"].data,
                    .workspace_bytes = at["workspace"].size(),
                    .value_slice = p.value_slice,
                    .numerics = p.numerics,
                    .type = p.type,
                    .gates = GatesOf(p.gates, at),
                    .checkpoints = CheckpointsOf(p.checkpoints, at),
                    .has_initial_state = at["has_initial_state"].As<const uint8_t>(),
                    .zero_is_padding = p.zero_is_padding,
                    .index_strides = {.cu_seqlens = words,
                                      .state_indices = words,
                                      .checkpoint_rows = p.checkpoints.consecutive ? words : 0,
                                      .checkpoint_entries = words,
                                      .accepted = words},
                    .token_by_token = p.token_by_token,
                    .segment_tokens = p.segment_tokens},
          .scan = {.batch = batch,
                   .k = at["k"].AsHeads(),
                   .w = at["w"].AsHeads(),
                   .u = at["u"].AsHeads(),
                   .g = at["g"].AsHeads<const float>(),
                   .gk = at["gk"].AsHeads<const float>(),
                   .g_base = p.g_base,
                   .gk_base = p.gk_base,
                   .v_new = at["v_new"].AsHeads<void>(),
                   .h = at["h"].data,
                   .h_chunks = p.Chunks(),
                   .h_chunk_stride = StateStride(at["h"]),
                   .chunk_offsets = at["chunk_offsets"].As(),
                   .state = state,
                   .value_slice = p.value_slice,
                   .numerics = p.numerics}};
}

}  // namespace lockstep::conformance
