#include "tools/bench/job/problem.h"

#include <algorithm>
#include <array>
#include <functional>
#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "conformance/support/random.h"

namespace lockstep::bench {
namespace {

struct GemmFormat {
  std::string_view name;
  DataType input;
  Scaling scaling = Scaling::kNone;
};

// In the order of GemmType, for a chip whose own fp8 is OCP's.
constexpr auto kGemmFormats = std::to_array<GemmFormat>({
    {"f16", DataType::kF16},
    {"bf16", DataType::kBf16},
    {"int8", DataType::kI8},
    {"scaled i8", DataType::kI8, Scaling::kPerRow},
    {"scaled fp8", DataType::kF8E4M3, Scaling::kPerRow},
    {"foreign fp8", DataType::kF8E4M3Fnuz, Scaling::kPerRow},
    {"block-scaled fp8", DataType::kF8E4M3, Scaling::kBlock128},
    {"mxfp8", DataType::kF8E4M3, Scaling::kMx},
    {"mxfp4", DataType::kF4E2M1x2, Scaling::kMx},
});

GemmFormat FormatOf(GemmType type, Arch arch) {
  GemmFormat format = kGemmFormats.at(static_cast<size_t>(type));
  if (arch != Arch::kGfx942) return format;
  if (type == GemmType::kScaledFp8 || type == GemmType::kBlockScaledFp8)
    format.input = DataType::kF8E4M3Fnuz;
  if (type == GemmType::kOtherFp8) format.input = DataType::kF8E4M3;
  return format;
}

template <typename Values>
bool AllEqual(const Values& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

// The first two, and the first of up to two further kinds, once `shortened` has made them so.
template <typename Values, typename Shortened>
Values FewOfEachKind(const Values& values, const Shortened& shortened) {
  Values few;
  for (const auto& value : values) {
    if (few.size() < 2 || (few.size() < 4 && std::ranges::count(few, shortened(value)) == 0))
      few.push_back(shortened(value));
  }
  return few;
}

struct Extent {
  const char* name;
  int64_t value;
  int64_t most;
};

absl::Status CheckExtents(std::initializer_list<Extent> extents) {
  for (const auto& [name, value, most] : extents) {
    if (value < 1 || value > most) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, " is ", value, "; it must be from 1 to ", most));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckLargestTensor(int64_t elements) {
  return CheckExtents({{"the size of the largest tensor", elements, kMaxTensorElements}});
}

absl::Status ValidateOne(const GemmProblem& p) {
  absl::Status extents =
      CheckExtents({{"M", p.m, kMaxExtent}, {"N", p.n, kMaxExtent}, {"K", p.k, kMaxExtent}});
  if (!extents.ok()) return extents;
  const int64_t weights = std::max<int64_t>(std::ssize(p.groups), 1) * p.n * p.k;
  return CheckLargestTensor(std::max({p.m * p.k, weights, p.m * p.n}));
}

absl::Status ValidateOne(const AttentionProblem& p) {
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t slots = 0;
  for (const conformance::Request& request : p.requests) {
    queries += request.queries;
    keys += request.keys;
    slots += request.keys + p.page_size;
  }
  const int64_t batch = std::ssize(p.requests);
  absl::Status extents = CheckExtents({{"the batch", batch, kMaxExtent},
                                       {"the number of heads", p.q_heads, kMaxHeads},
                                       {"the number of KV heads", p.kv_heads, kMaxHeads},
                                       {"the number of queries", queries, kMaxExtent},
                                       {"the number of keys", keys, kMaxKeys},
                                       {"the number of slots", slots, kMaxKeys},
                                       {"the longest request", p.Longest().keys, kMaxExtent},
                                       {"d_qk", p.dim, kMaxHeadChannels},
                                       {"d_v", p.ValueDim(), kMaxHeadChannels}});
  if (!extents.ok()) return extents;
  if (p.q_heads % p.kv_heads != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(p.q_heads, " heads cannot share ", p.kv_heads, " KV heads evenly"));
  }
  return CheckLargestTensor(std::max(queries * p.q_heads, slots * p.kv_heads) *
                            std::max(p.dim, p.ValueDim()));
}

absl::Status ValidateOne(const GdnProblem& p) {
  if (std::ranges::any_of(p.lengths, [](int64_t n) { return n < 0 || n > kMaxExtent; })) {
    return absl::InvalidArgumentError(absl::StrCat("each length must be from 0 to ", kMaxExtent));
  }
  absl::Status extents = CheckExtents({{"the number of sequences", p.Sequences(), kMaxExtent},
                                       {"the number of tokens", p.Tokens(), kMaxExtent},
                                       {"the number of heads", p.heads, kMaxHeads},
                                       {"the number of key heads", p.key_heads, kMaxHeads},
                                       {"the number of slots", p.Slots(), kMaxExtent},
                                       {"d_k", p.d_k, kMaxHeadChannels},
                                       {"d_v", p.d_v, kMaxHeadChannels}});
  if (!extents.ok()) return extents;
  if (p.heads % p.key_heads != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(p.heads, " heads cannot share ", p.key_heads, " key heads evenly"));
  }
  const int64_t states = std::max(p.is_scan ? p.Chunks() : 0, p.Slots());
  return CheckLargestTensor(p.heads *
                            std::max(states * p.d_k * p.d_v, p.Tokens() * std::max(p.d_k, p.d_v)));
}

absl::Status ValidateOne(const CopyProblem& p) {
  return CheckLargestTensor(conformance::SaturatingProduct(p.rows, p.SourceStride()));
}

std::string DescribeOne(const CopyProblem& p) {
  return absl::StrCat(p.rows, " x ", p.row_bytes, " bytes, stride ", p.SourceStride());
}

// Either e4m3 format counts as the chip's own.
std::string DescribeOne(const GemmProblem& p) {
  const DataType input = p.input == DataType::kF8E4M3Fnuz ? DataType::kF8E4M3 : p.input;
  std::string type = DataTypeName(input);
  for (const GemmFormat& format : kGemmFormats) {
    if (format.input == input && format.scaling == p.a_scale) type = format.name;
  }
  if (p.weights) absl::StrAppend(&type, " by ", DataTypeName(*p.weights));
  return absl::StrCat(type, " ", p.m, "x", p.n, "x", p.k,
                      p.groups.empty() ? "" : absl::StrCat(" in ", p.groups.size(), " groups"),
                      p.output == DataType::kF32 ? " to f32" : "");
}

std::string DescribeOne(const AttentionProblem& p) {
  const auto [queries, keys] = p.Longest();
  const auto length = [](std::string* text, const conformance::Request& request) {
    absl::StrAppend(text, request.queries);
  };
  return absl::StrCat(p.causal ? "causal " : "full ",
                      HasEqualRequests(p)
                          ? absl::StrCat(p.requests.size(), " x ", queries, " on ", keys)
                          : absl::StrJoin(p.requests, "+", length),
                      ", heads ", p.q_heads, "/", p.kv_heads, ", d ", p.dim, "/", p.ValueDim(),
                      p.page_size > 0 ? absl::StrCat(", pages of ", p.page_size) : "");
}

std::string DescribeOne(const GdnProblem& p) {
  return absl::StrCat(p.is_scan ? "" : "whole ",
                      AllEqual(p.lengths) && !p.lengths.empty()
                          ? absl::StrCat(p.lengths.size(), " x ", p.lengths[0])
                          : absl::StrJoin(p.lengths, "+"),
                      ", heads ", p.heads, "/", p.key_heads, ", d ", p.d_k, "/", p.d_v);
}

}  // namespace

DataType NativeFp8(Arch arch) { return FormatOf(GemmType::kScaledFp8, arch).input; }

std::string_view GemmTypeName(GemmType type) {
  return kGemmFormats.at(static_cast<size_t>(type)).name;
}

GemmProblem GemmOf(GemmType type, Arch arch, int64_t m, int64_t n, int64_t k, DataType output) {
  const GemmFormat format = FormatOf(type, arch);
  GemmProblem problem = {.m = m,
                         .n = n,
                         .k = k,
                         .input = format.input,
                         .output = output,
                         .trans_b = true,
                         .a_scale = format.scaling,
                         .b_scale = format.scaling,
                         .split_k = kAutoSplitK};
  if (format.scaling == Scaling::kBlock128) problem.a_scale_order = ScaleOrder::kTransposed;
  if (format.scaling == Scaling::kMx)
    problem.a_scale_order = problem.b_scale_order = ScaleOrder::kTiled32x4;
  return problem;
}

bool HasType(const GemmProblem& problem, GemmType type, Arch arch) {
  const GemmFormat format = FormatOf(type, arch);
  return problem.input == format.input && problem.a_scale == format.scaling &&
         problem.b_scale == format.scaling && !problem.weights && problem.groups.empty();
}

int BitsOf(DataType type) { return type == DataType::kF4E2M1x2 ? 4 : 8 * SizeOf(type); }

AttentionProblem AttentionOf(AttentionProblem problem, bool lse) {
  if (!lse) problem.lse.reset();
  problem.parts = 0;
  problem.dense = problem.page_size == 0 &&
                  (problem.IsMha() ? HasEqualRequests(problem) : problem.requests.size() == 1);
  return problem;
}

bool HasEqualRequests(const AttentionProblem& problem) { return AllEqual(problem.requests); }

AttentionProblem StandIn(AttentionProblem problem) {
  problem.q_heads /= problem.kv_heads;
  problem.kv_heads = 1;
  problem.requests = FewOfEachKind(problem.requests, [](conformance::Request request) {
    return conformance::Request{std::min<int64_t>(request.queries, 80),
                                std::min<int64_t>(request.keys, 2100)};
  });
  return problem;
}

GdnProblem GdnOf(GdnProblem problem) {
  problem.is_dense = AllEqual(problem.lengths);
  problem.l2norm_qk = true;
  problem.g_base = GdnGateBase::kTwo;
  return problem;
}

GdnProblem InPool(GdnProblem problem) {
  GdnProblem& p = problem;
  conformance::GdnCheckpointTable& table = p.checkpoints;
  const int64_t longest = p.lengths.empty() ? 0 : std::ranges::max(p.lengths);
  table.width = table.every > 0 ? std::clamp<int64_t>(longest / table.every, 0, kMaxExtent) : 0;
  p.pool_slots = p.Sequences() * (1 + table.width);
  if (p.pool_slots > kMaxExtent) return problem;  // Validate() refuses it.
  p.indices = conformance::Random(1, "slots").Permutation(p.pool_slots);
  table.indices.assign(p.indices.begin() + p.Sequences(), p.indices.end());
  p.indices.resize(p.Sequences());
  return problem;
}

// Three chunks are enough for a chain of segments.
GdnProblem StandIn(GdnProblem problem) {
  problem.lengths =
      FewOfEachKind(problem.lengths, [](int64_t n) { return std::min<int64_t>(n, 134); });
  problem.heads /= problem.key_heads;
  problem.key_heads = 1;
  problem.checkpoints.every = std::min(problem.checkpoints.every, kGdnChunkTokens);
  return problem.indices.empty() ? problem : InPool(problem);
}

absl::Status Validate(const Problem& problem) {
  return std::visit([](const auto& p) { return ValidateOne(p); }, problem);
}

std::string Describe(const Problem& problem) {
  return std::visit([](const auto& p) { return DescribeOne(p); }, problem);
}

}  // namespace lockstep::bench
