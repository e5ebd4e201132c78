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
std::vector<int64_t> Strides(GdnMemory memory, DataType type, const Shape& shape) {
  if (shape.size() == 2) {
    if (memory == GdnMemory::kViews) return {shape[1] + kGap, 1};
    if (memory == GdnMemory::kFar) return {kFarStateBytes / SizeOf(type), 1};
  }
  if (shape.size() != 4) return {};
  const int64_t tokens = shape[1];
  const int64_t channels = shape[3];
  if (memory == GdnMemory::kHeadMajor) {
    return {tokens * shape[2] * channels, channels, tokens * channels, 1};
  }
  if (memory != GdnMemory::kViews && memory != GdnMemory::kFar) return {};
  const int64_t token = memory == GdnMemory::kFar ? kFarTokenBytes / SizeOf(type)
                                                  : shape[2] * (channels + kGap) + 3 * kGap;
  return {tokens * token + kGap, token, channels + kGap, 1};
}

Placement PlacementOf(GdnMemory memory, DataType type, const Shape& shape) {
  return {.strides = Strides(memory, type, shape),
          .offset = memory == GdnMemory::kViews ? 5 * kGap : 0,
          .straddles_4gib = memory == GdnMemory::kStraddling && shape.size() > 1};
}

// Between states, as the library takes it: 0 if there is no gap.
int64_t StateStride(const View& states) {
  return states.stride(-2) == states.shape.back() ? 0 : states.stride(-2);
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
  const auto output = [&](const std::string& name, DataType type, const Shape& shape) {
    operands.Output(name, type, shape, PlacementOf(p.memory, type, shape));
  };
  // Packed sequences count as one.
  const auto tokens = [&](int64_t heads, int64_t channels) -> Shape {
    if (!p.is_dense) return {1, p.Tokens(), heads, channels};
    return {p.Sequences(), p.lengths.empty() ? 0 : p.lengths[0], heads, channels};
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
    input("g", inputs.log_decay, tokens(p.heads, 1));
    input("beta", inputs.beta, tokens(p.heads, 1));
    output("o", DataType::kBf16, tokens(p.heads, p.d_v));
  }
  if (!p.is_dense) input("cu_seqlens", IndexTensor(p.FirstTokens()), {p.Sequences() + 1});
  input("state_indices", IndexTensor(p.indices), {std::ssize(p.indices)});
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
                    .numerics = p.numerics},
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
