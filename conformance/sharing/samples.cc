#include "conformance/sharing/samples.h"

#include <utility>

#include "common/data_type.h"

namespace lockstep::conformance::sharing {
namespace {

using enum DataType;

constexpr int64_t kHeads = 2;
constexpr int64_t kDim = 64;
// Two sequences share these.
constexpr int64_t kTokens = 72;
constexpr int64_t kFirstLength = 7;
constexpr int64_t kQueries = 8;
constexpr int64_t kSide = 32;
constexpr int64_t kDepth = 256;
constexpr int64_t kState = kHeads * kDim * kDim;
constexpr int64_t kChunks = 3;

Operand Input(const char* name, HostTensor contents) {
  return {name, Role::kInput, std::move(contents)};
}

Operand Output(const char* name, DataType type, int64_t rows, int64_t columns) {
  return {name, Role::kOutput, {type, {rows, columns}}};
}

Operand Indices(const char* name, const std::vector<double>& values) {
  return Input(name, {kI32, {1, std::ssize(values)}, values});
}

Operand Vectors(const char* name, Random& random, int64_t tokens, int64_t channels = kDim) {
  return Input(name, random.Normals(kBf16, {tokens, kHeads * channels}, 0.125));
}

// Reads places into the fields of a call.
class At {
 public:
  explicit At(const Places& places) : places_(places) {}

  Place operator[](const char* name) const {
    return places_.contains(name) ? places_.at(name) : Place();
  }
  template <typename Element = int32_t>
  Element* Array(const char* name) const {
    return static_cast<Element*>((*this)[name].data);
  }
  template <typename Element = const void>
  Heads<Element> Tokens(const char* name, int64_t channels = kDim, int64_t outer_tokens = 0) const {
    const int64_t stride = (*this)[name].stride;
    return {Array<Element>(name), stride, channels, outer_tokens * stride};
  }
  KvSplit Split() const {
    const Place workspace = (*this)["split.workspace"];
    return {.parts = 2, .workspace = workspace.data, .workspace_bytes = workspace.stride};
  }

 private:
  const Places& places_;
};

Operands DrawCopy(Random& random) {
  return {Input("source", random.Integers(kI8, {40, 48}, 0, 127)),
          Output("destination", kI8, 40, 48)};
}

TileCopyArgs CopyArgs(const At& at) {
  return {.rows = 40,
          .row_bytes = 48,
          .source = at["source"].data,
          .source_stride = at["source"].stride,
          .destination = at["destination"].data,
          .destination_stride = at["destination"].stride};
}

Operands DrawGemm(Random& random) {
  return {Input("a", random.Normals(kBf16, {kSide, kDepth})),
          Input("b", random.Normals(kBf16, {kSide, kDepth})),
          Input("a_scale", random.Normals(kF32, {1, kSide})),
          Input("b_scale", random.Normals(kF32, {1, kSide})),
          Input("bias", random.Normals(kF32, {1, kSide})),
          Output("c", kBf16, kSide, kSide)};
}

GemmArgs GemmArgsAt(const At& at) {
  return {.m = kSide,
          .n = kSide,
          .k = kDepth,
          .a = at["a"].data,
          .lda = at["a"].stride,
          .b = at["b"].data,
          .ldb = at["b"].stride,
          .trans_b = true,
          .c = at["c"].data,
          .ldc = at["c"].stride,
          .a_scale = {Scaling::kPerRow, at["a_scale"].data},
          .b_scale = {Scaling::kPerRow, at["b_scale"].data},
          .bias = at["bias"].data,
          .split_k = 2,
          .workspace = at["workspace"].data,
          .workspace_bytes = at["workspace"].stride};
}

Operands DrawPreshuffle(Random& random) {
  return {Input("source", random.Normals(kBf16, {kSide, kDim})),
          Output("destination", kBf16, 1, kSide * kDim)};
}

PreshuffleArgs PreshuffleArgsAt(const At& at) {
  return {.rows = kSide,
          .columns = kDim,
          .tiles = GemmTiles::Aiter(kBf16),
          .source = at["source"].data,
          .ld = at["source"].stride,
          .destination = at["destination"].data};
}

Operands DrawPrefill(Random& random) {
  return {Vectors("q", random, kQueries),
          Vectors("k", random, kTokens),
          Vectors("v", random, kTokens),
          Indices("qo_indptr", {0, 3, kQueries}),
          Indices("kv_indptr", {0, 1, 9}),
          Indices("page_table.page_indices", {4, 8, 0, 1, 2, 7, 6, 5, 3}),
          Indices("page_table.last_page_len", {7, 8}),
          Input("custom_mask.bits", random.Integers(kU8, {1, 43}, 0, 255)),
          Indices("custom_mask.indptr", {0, 3, 43}),
          Input("rope.q_positions", random.Integers(kI32, {1, kQueries}, 0, 99)),
          Indices("rope.kv_position_offsets", {5, 9}),
          Input("sinks", random.Normals(kF32, {1, kHeads})),
          Output("o", kBf16, kQueries, kHeads * kDim),
          Output("lse", kF32, kQueries, kHeads)};
}

PrefillArgs PrefillArgsAt(const At& at) {
  constexpr int64_t kPageSize = 8;
  constexpr int64_t kPages = kTokens / kPageSize;
  return {.q_heads = kHeads,
          .kv_heads = kHeads,
          .head_dim = kDim,
          .total_q = kQueries,
          .requests = 2,
          .qo_indptr = at.Array("qo_indptr"),
          .kv_indptr = at.Array("kv_indptr"),
          .page_table = PageTable{kPageSize, kPages, at.Array("page_table.page_indices"), kPages,
                                  at.Array("page_table.last_page_len")},
          .q = at.Tokens("q"),
          .k = at.Tokens("k", kDim, kPageSize),
          .v = at.Tokens("v", kDim, kPageSize),
          .o = at.Tokens<void>("o"),
          .lse = at.Tokens<float>("lse", 1),
          .custom_mask =
              CustomMask{at.Array<uint8_t>("custom_mask.bits"), 43, at.Array("custom_mask.indptr")},
          .rope = Rope{.q_positions = at.Array("rope.q_positions"),
                       .kv_position_offsets = at.Array("rope.kv_position_offsets")},
          .sinks = at.Array<float>("sinks"),
          .split = at.Split()};
}

Operands DrawMerge(Random& random) {
  return {Vectors("part_o", random, 2 * kQueries),
          Input("part_lse", random.Normals(kF32, {2 * kQueries, kHeads})),
          Output("o", kBf16, kQueries, kHeads * kDim), Output("lse", kF32, kQueries, kHeads)};
}

MergeAttentionArgs MergeArgs(const At& at) {
  return {.parts = 2,
          .tokens = kQueries,
          .heads = kHeads,
          .head_dim = kDim,
          .part_o = at.Tokens("part_o", kDim, kQueries),
          .part_lse = at.Tokens<const float>("part_lse", 1, kQueries),
          .o = at.Tokens<void>("o"),
          .lse = at.Tokens<float>("lse", 1)};
}

Operands DrawMha(Random& random) {
  return {Vectors("q", random, kQueries, 192),
          Vectors("k", random, kTokens, 192),
          Vectors("v", random, kTokens, 128),
          Indices("packed.cu_seqlens_q", {0, 3, kQueries}),
          Indices("packed.cu_seqlens_kv", {0, kFirstLength, kTokens}),
          Output("o", kBf16, kQueries, kHeads * 128),
          Output("lse", kF32, kQueries, kHeads)};
}

MhaArgs MhaArgsAt(const At& at) {
  return {.batch = 2,
          .q_heads = kHeads,
          .kv_heads = kHeads,
          .q_len = kQueries,
          .kv_len = kTokens,
          .packed = PackedSequences{at.Array("packed.cu_seqlens_q"),
                                    at.Array("packed.cu_seqlens_kv"), kQueries, kTokens},
          .q = at.Tokens("q", 192),
          .k = at.Tokens("k", 192),
          .v = at.Tokens("v", 128),
          .o = at.Tokens<void>("o", 128),
          .lse = at.Tokens<float>("lse", 1),
          .split = at.Split()};
}

Operands WithGdnOperands(Random& random, Operands operands) {
  operands.insert(
      operands.end(),
      {Vectors("k", random, kTokens), Input("g", random.Uniforms(kF32, {kTokens, kHeads}, -0.1, 0)),
       Indices("batch.cu_seqlens", {0, kFirstLength, kTokens}), Indices("state.indices", {1, 0}),
       Input("state.input", random.Normals(kF32, {1, 2 * kState})),
       Output("state.output", kF32, 1, 2 * kState)});
  return operands;
}

GdnBatch BatchAt(const At& at) {
  return {.heads = kHeads,
          .key_heads = kHeads,
          .key_dim = kDim,
          .value_dim = kDim,
          .total_tokens = kTokens,
          .sequences = 2,
          .cu_seqlens = at.Array("batch.cu_seqlens")};
}

GdnState StateAt(const At& at) {
  return {.input = at["state.input"].data,
          .output = at["state.output"].data,
          .indices = at.Array("state.indices"),
          .pool_slots = 2};
}

Operands DrawGdn(Random& random) {
  return WithGdnOperands(random, {Vectors("q", random, kTokens), Vectors("v", random, kTokens),
                                  Input("beta", random.Uniforms(kF32, {kTokens, kHeads}, 0, 1)),
                                  Output("o", kBf16, kTokens, kHeads * kDim)});
}

GdnArgs GdnArgsAt(const At& at) {
  return {.batch = BatchAt(at),
          .q = at.Tokens("q"),
          .k = at.Tokens("k"),
          .v = at.Tokens("v"),
          .g = at.Tokens<const float>("g", 1),
          .beta = at.Tokens<const float>("beta", 1),
          .o = at.Tokens<void>("o"),
          .state = StateAt(at),
          .workspace = at["workspace"].data,
          .workspace_bytes = at["workspace"].stride};
}

Operands DrawScan(Random& random) {
  return WithGdnOperands(
      random, {Vectors("w", random, kTokens), Vectors("u", random, kTokens),
               Input("gk", random.Uniforms(kF32, {kTokens, kHeads * kDim}, -0.1, 0)),
               Output("v_new", kBf16, kTokens, kHeads * kDim), Output("h", kBf16, kChunks, kState),
               Output("chunk_offsets", kI32, 1, 3)});
}

GdnScanArgs ScanArgs(const At& at) {
  return {.batch = BatchAt(at),
          .k = at.Tokens("k"),
          .w = at.Tokens("w"),
          .u = at.Tokens("u"),
          .g = at.Tokens<const float>("g", 1),
          .gk = at.Tokens<const float>("gk"),
          .v_new = at.Tokens<void>("v_new"),
          .h = at["h"].data,
          .h_chunks = kChunks,
          .h_chunk_stride = at["h"].stride,
          .chunk_offsets = at.Array("chunk_offsets"),
          .state = StateAt(at)};
}

// These call a member of Package with the arguments that kArgs makes of the places.
template <auto kFunction, auto kArgs>
absl::Status Enqueue(const Package& package, const Places& places, hipStream_t stream) {
  return (package.*kFunction)(kArgs(At(places)), stream);
}

template <auto kFunction, auto kArgs>
absl::StatusOr<KernelPlan> Query(const Package& package, const Places& places) {
  return (package.*kFunction)(kArgs(At(places)));
}

}  // namespace

const std::vector<Sample>& Samples() {
  using P = Package;
  static const std::vector<Sample> samples = {
      {"async_copy", "tile_copy", DrawCopy, Enqueue<&P::tile_copy, CopyArgs>},
      {"gemm", "gemm", DrawGemm, Enqueue<&P::gemm, GemmArgsAt>, "workspace",
       Query<&P::query_gemm, GemmArgsAt>},
      {"gemm", "preshuffle", DrawPreshuffle, Enqueue<&P::preshuffle, PreshuffleArgsAt>},
      {"prefill", "prefill", DrawPrefill, Enqueue<&P::prefill, PrefillArgsAt>, "split.workspace",
       Query<&P::query_prefill, PrefillArgsAt>},
      {"prefill", "merge", DrawMerge, Enqueue<&P::merge_attention, MergeArgs>},
      {"mha", "mha", DrawMha, Enqueue<&P::mha, MhaArgsAt>, "split.workspace",
       Query<&P::query_mha, MhaArgsAt>},
      {"gdn", "gdn", DrawGdn, Enqueue<&P::gdn, GdnArgsAt>, "workspace",
       Query<&P::query_gdn, GdnArgsAt>},
      {"gdn_fwd_h", "scan", DrawScan, Enqueue<&P::gdn_scan, ScanArgs>}};
  return samples;
}

}  // namespace lockstep::conformance::sharing
