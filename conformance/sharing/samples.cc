#include "conformance/sharing/samples.h"

#include <utility>

#include "common/data_type.h"
#include "conformance/async_copy/problem.h"
#include "conformance/attention/operands.h"
#include "conformance/gdn/operands.h"
#include "conformance/gemm/operands.h"

namespace lockstep::conformance::sharing {
namespace {

using enum DataType;
using Tensors = std::vector<Operand>;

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

// Its rows are those of its first axis, unless it has only that.
Operand Input(const char* name, HostTensor contents) {
  const int64_t rows = contents.shape().size() > 1 ? contents.shape()[0] : 1;
  return {name, name, Role::kInput, std::move(contents), rows};
}

Operand Output(const char* name, DataType type, const Shape& shape) {
  Operand operand = Input(name, {type, shape});
  operand.role = Role::kOutput;
  return operand;
}

Operand As(const char* field, Operand operand) {
  operand.field = field;
  return operand;
}

Operand Indices(const char* name, const std::vector<int32_t>& values) {
  return Input(name, IndexTensor(values));
}

Operand Vectors(const char* name, Random& random, int64_t tokens, int64_t channels = kDim) {
  return Input(name, random.Normals(kBf16, {tokens, kHeads, channels}, 0.125));
}

// Cuts the tokens into that many pages or parts.
Operand InGroups(int64_t groups, Operand operand) {
  const Shape shape = operand.contents.shape();
  operand.contents = Resized(operand.contents, {groups, shape[0] / groups, shape[1], shape[2]});
  return operand;
}

Tensors DrawCopy(Random& random) {
  return {Input("source", random.Integers(kI8, {40, 48}, 0, 127)),
          Output("destination", kI8, {40, 48})};
}

TileCopyArgs CopyAt(const Views& at) { return ArgsOf(CopyProblem{40, 48}, at); }

Tensors DrawGemm(Random& random) {
  return {Input("a", random.Normals(kBf16, {kSide, kDepth})),
          Input("b", random.Normals(kBf16, {kSide, kDepth})),
          Input("a_scale", random.Normals(kF32, {kSide})),
          Input("b_scale", random.Normals(kF32, {kSide})),
          Input("bias", random.Normals(kF32, {kSide})),
          Output("c", kBf16, {kSide, kSide})};
}

GemmArgs GemmAt(const Views& at) {
  return ArgsOf(GemmProblem{.m = kSide,
                            .n = kSide,
                            .k = kDepth,
                            .trans_b = true,
                            .a_scale = Scaling::kPerRow,
                            .b_scale = Scaling::kPerRow,
                            .bias = kF32,
                            .split_k = 2},
                at);
}

Tensors DrawPreshuffle(Random& random) {
  return {Input("source", random.Normals(kBf16, {kSide, kDim})),
          Output("destination", kBf16, {kSide * kDim})};
}

PreshuffleArgs PreshuffleAt(const Views& at) {
  return {.rows = kSide,
          .columns = kDim,
          .tiles = GemmTiles::Aiter(kBf16),
          .source = at["source"].data,
          .ld = at["source"].stride(-2),
          .destination = at["destination"].data};
}

Tensors DrawPrefill(Random& random) {
  return {Vectors("q", random, kQueries),
          InGroups(9, Vectors("k", random, kTokens)),
          InGroups(9, Vectors("v", random, kTokens)),
          Indices("qo_indptr", {0, 3, kQueries}),
          Indices("kv_indptr", {0, 1, 9}),
          As("page_table.page_indices", Indices("page_indices", {4, 8, 0, 1, 2, 7, 6, 5, 3})),
          As("page_table.last_page_len", Indices("last_page_len", {7, 8})),
          As("custom_mask.bits", Input("custom_mask", random.Integers(kU8, {43}, 0, 255))),
          As("custom_mask.indptr", Indices("mask_indptr", {0, 3, 43})),
          As("rope.q_positions", Input("q_positions", random.Integers(kI32, {kQueries}, 0, 99))),
          As("rope.kv_position_offsets", Indices("kv_position_offsets", {5, 9})),
          Input("alibi_slopes", random.Uniforms(kF32, {kHeads}, 0, 1)),
          Input("o_descale", random.Uniforms(kF32, {1, kHeads}, 1, 2)),
          Input("sinks", random.Normals(kF32, {kHeads})),
          Output("o", kBf16, {kQueries, kHeads, kDim}),
          Output("lse", kF32, {kQueries, kHeads, 1})};
}

AttentionProblem TwoRequests(int64_t dim) {
  return {.requests = {{3, kFirstLength}, {kQueries - 3, kTokens - kFirstLength}},
          .q_heads = kHeads,
          .kv_heads = kHeads,
          .dim = dim,
          .parts = 2,
          .rope = RopeProblem{},
          .loose_bounds = true};
}

PrefillArgs PrefillAt(const Views& at) { return PrefillArgsOf(TwoRequests(kDim), at); }

Tensors DrawMerge(Random& random) {
  return {InGroups(2, Vectors("part_o", random, 2 * kQueries)),
          InGroups(2, Input("part_lse", random.Normals(kF32, {2 * kQueries, kHeads, 1}))),
          Output("o", kBf16, {kQueries, kHeads, kDim}), Output("lse", kF32, {kQueries, kHeads, 1})};
}

MergeAttentionArgs MergeAt(const Views& at) {
  return ArgsOf(MergeProblem{2, kQueries, kHeads, kDim}, at);
}

Tensors DrawMha(Random& random) {
  return {Vectors("q", random, kQueries, kMhaDim),
          Vectors("k", random, kTokens, kMhaDim),
          Vectors("v", random, kTokens, 128),
          As("packed.cu_seqlens_q", Indices("qo_indptr", {0, 3, kQueries})),
          As("packed.cu_seqlens_kv", Indices("kv_indptr", {0, kFirstLength, kTokens})),
          Output("o", kBf16, {kQueries, kHeads, 128}),
          Output("lse", kF32, {kQueries, kHeads, 1})};
}

MhaArgs MhaAt(const Views& at) { return MhaArgsOf(TwoRequests(kMhaDim), at); }

Tensors DrawMla(Random& random) {
  const auto descale = [&](const char* name) {
    return Input(name, random.Uniforms(kF32, {2, 1}, 1, 2));
  };
  return {Vectors("q", random, kQueries, kMlaDim),
          As("kv", InGroups(3, Input("k", random.Normals(kBf16, {kTokens, 1, kMlaDim}, 0.125)))),
          Indices("qo_indptr", {0, 3, kQueries}),
          As("block_table.entries",
             Input("block_table", Resized(IndexTensor(std::vector{2, -1, 0, 1}), {2, 2}))),
          As("block_table.kv_lens", Indices("kv_lens", {kFirstLength, 40})),
          descale("q_descale"),
          descale("k_descale"),
          descale("v_descale"),
          Output("o", kBf16, {kQueries, kHeads, kMlaValueDim}),
          Output("lse", kF32, {kQueries, kHeads, 1})};
}

MlaArgs MlaAt(const Views& at) { return MlaArgsOf(TwoRequests(kMlaDim), at); }

Tensors WithGdnOperands(Random& random, Tensors operands) {
  operands.insert(operands.end(),
                  {Vectors("k", random, kTokens),
                   Input("g", random.Uniforms(kF32, {kTokens, kHeads, 1}, -0.1, 0)),
                   As("batch.cu_seqlens", Indices("cu_seqlens", {0, kFirstLength, kTokens})),
                   As("state.indices", Indices("state_indices", {1, 0})),
                   As("state.input", Input("initial_state", random.Normals(kF32, {2 * kState}))),
                   As("state.output", Output("final_state", kF32, {2 * kState}))});
  return operands;
}

GdnProblem TwoSequences() {
  return {.lengths = {kFirstLength, kTokens - kFirstLength},
          .heads = kHeads,
          .key_heads = kHeads,
          .d_k = kDim,
          .d_v = kDim,
          .pool_slots = 2};
}

Tensors DrawGdn(Random& random) {
  return WithGdnOperands(random, {Vectors("q", random, kTokens), Vectors("v", random, kTokens),
                                  Input("beta", random.Uniforms(kF32, {kTokens, kHeads, 1}, 0, 1)),
                                  Output("o", kBf16, {kTokens, kHeads, kDim})});
}

GdnArgs GdnAt(const Views& at) { return ArgsOf(TwoSequences(), at).whole; }

Tensors DrawScan(Random& random) {
  return WithGdnOperands(
      random, {Vectors("w", random, kTokens), Vectors("u", random, kTokens),
               Input("gk", random.Uniforms(kF32, {kTokens, kHeads, kDim}, -0.1, 0)),
               Output("v_new", kBf16, {kTokens, kHeads, kDim}),
               Output("h", kBf16, {kChunks, kState}), Output("chunk_offsets", kI32, {3})});
}

GdnScanArgs ScanAt(const Views& at) { return ArgsOf(TwoSequences(), at).scan; }

// These call a member of Package with the arguments that kArgs makes of the views.
template <auto kFunction, auto kArgs>
absl::Status Enqueue(const Package& package, const Views& at, hipStream_t stream) {
  return (package.*kFunction)(kArgs(at), stream);
}

template <auto kFunction, auto kArgs>
absl::StatusOr<KernelPlan> Query(const Package& package, const Views& at) {
  return (package.*kFunction)(kArgs(at));
}

}  // namespace

const std::vector<Sample>& Samples() {
  using P = Package;
  static const std::vector<Sample> samples = {
      {"async_copy", "tile_copy", DrawCopy, Enqueue<&P::tile_copy, CopyAt>},
      {"gemm", "gemm", DrawGemm, Enqueue<&P::gemm, GemmAt>, "workspace",
       Query<&P::query_gemm, GemmAt>},
      {"gemm", "preshuffle", DrawPreshuffle, Enqueue<&P::preshuffle, PreshuffleAt>},
      {"prefill", "prefill", DrawPrefill, Enqueue<&P::prefill, PrefillAt>, "split.workspace",
       Query<&P::query_prefill, PrefillAt>},
      {"prefill", "merge", DrawMerge, Enqueue<&P::merge_attention, MergeAt>},
      {"mha", "mha", DrawMha, Enqueue<&P::mha, MhaAt>, "split.workspace",
       Query<&P::query_mha, MhaAt>},
      {"mla", "mla", DrawMla, Enqueue<&P::mla, MlaAt>, "split.workspace",
       Query<&P::query_mla, MlaAt>},
      {"gdn", "gdn", DrawGdn, Enqueue<&P::gdn, GdnAt>, "workspace", Query<&P::query_gdn, GdnAt>},
      {"gdn_fwd_h", "scan", DrawScan, Enqueue<&P::gdn_scan, ScanAt>}};
  return samples;
}

}  // namespace lockstep::conformance::sharing
