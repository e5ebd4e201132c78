#include "tools/bench/problem.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <initializer_list>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/layout.h"
#include "conformance/gdn_reference.h"

namespace lockstep::bench {
namespace {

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
  return CheckLargestTensor(std::max({p.m * p.k, p.n * p.k, p.m * p.n}));
}

absl::Status ValidateOne(const AttentionProblem& p) {
  absl::Status extents = CheckExtents({{"the batch", p.batch, kMaxExtent},
                                       {"the number of heads", p.heads, kMaxHeads},
                                       {"the number of KV heads", p.kv_heads, kMaxHeads},
                                       {"the number of queries", p.queries, kMaxExtent},
                                       {"the number of keys", p.keys, kMaxExtent},
                                       {"d_qk", p.d_qk, kMaxHeadChannels},
                                       {"d_v", p.d_v, kMaxHeadChannels}});
  if (!extents.ok()) return extents;
  if (p.heads % p.kv_heads != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(p.heads, " heads cannot share ", p.kv_heads, " KV heads evenly"));
  }
  return CheckLargestTensor(p.batch * std::max(p.queries * p.heads, p.keys * p.kv_heads) *
                            std::max(p.d_qk, p.d_v));
}

absl::Status ValidateOne(const GdnScanProblem& p) {
  if (std::ranges::any_of(p.lengths, [](int64_t n) { return n < 0 || n > kMaxExtent; })) {
    return absl::InvalidArgumentError(absl::StrCat("each length must be from 0 to ", kMaxExtent));
  }
  absl::Status extents =
      CheckExtents({{"the number of sequences", std::ssize(p.lengths), kMaxExtent},
                    {"the number of tokens", p.Tokens(), kMaxExtent},
                    {"the number of heads", p.heads, kMaxHeads},
                    {"the number of key heads", p.key_heads, kMaxHeads},
                    {"d_k", p.d_k, kMaxHeadChannels},
                    {"d_v", p.d_v, kMaxHeadChannels}});
  if (!extents.ok()) return extents;
  if (p.heads % p.key_heads != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(p.heads, " heads cannot share ", p.key_heads, " key heads evenly"));
  }
  const int64_t states = std::max(p.Chunks(), std::ssize(p.lengths));
  return CheckLargestTensor(p.heads *
                            std::max(states * p.d_k * p.d_v, p.Tokens() * std::max(p.d_k, p.d_v)));
}

absl::Status ValidateOne(const CopyProblem& p) {
  return CheckExtents(
      {{"the number of rows", p.rows, kMaxTensorElements / std::max<int64_t>(p.source_stride, 1)},
       {"the length of a row", p.row_bytes, p.source_stride}});
}

std::string DescribeOne(const CopyProblem& p) {
  return absl::StrCat(p.rows, " x ", p.row_bytes, " bytes, stride ", p.source_stride);
}

absl::Status ValidateOne(const GdnProblem& p) { return ValidateOne(p.sizes); }

std::string DescribeOne(const GemmProblem& p) {
  std::string text = absl::StrCat(std::string(GemmTypeName(p.type)), " ", p.m, "x", p.n, "x", p.k);
  if (p.output == DataType::kF32) text += " to f32";
  return text;
}

std::string DescribeOne(const AttentionProblem& p) {
  return absl::StrCat(p.causal ? "causal " : "full ",
                      p.lengths.empty() ? absl::StrCat(p.batch, " x ", p.queries, " on ", p.keys)
                                        : absl::StrJoin(p.lengths, "+"),
                      ", heads ", p.heads, "/", p.kv_heads, ", d ", p.d_qk, "/", p.d_v,
                      p.page_size > 0 ? absl::StrCat(", pages of ", p.page_size) : "");
}

std::string DescribeOne(const GdnScanProblem& p) {
  const bool even = std::ranges::adjacent_find(p.lengths, std::not_equal_to()) == p.lengths.end();
  return absl::StrCat(even && !p.lengths.empty()
                          ? absl::StrCat(p.lengths.size(), " x ", p.lengths[0])
                          : absl::StrJoin(p.lengths, "+"),
                      ", heads ", p.heads, "/", p.key_heads, ", d ", p.d_k, "/", p.d_v);
}

std::string DescribeOne(const GdnProblem& p) { return "whole " + DescribeOne(p.sizes); }

}  // namespace

std::string_view GemmTypeName(GemmType type) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"f16", "bf16", "int8", "scaled i8", "scaled fp8",
                                       "foreign fp8", "block-scaled fp8", "mxfp8", "mxfp4"});
  return kNames.at(static_cast<size_t>(type));
}

double AttentionProblem::Scale() const { return 1 / std::sqrt(static_cast<double>(d_qk)); }

AttentionProblem AttentionProblem::StandIn() const {
  AttentionProblem small = *this;
  small.heads = heads / kv_heads;
  small.kv_heads = 1;
  if (!lengths.empty()) return small;
  small.batch = std::min<int64_t>(batch, 2);
  small.queries = std::min<int64_t>(queries, 80);
  small.keys = std::min<int64_t>(keys, 2100);
  return small;
}

int64_t GdnScanProblem::Tokens() const { return std::reduce(lengths.begin(), lengths.end()); }

int64_t GdnScanProblem::Chunks() const {
  int64_t chunks = 0;
  for (const int64_t length : lengths) chunks += CeilDiv(length, conformance::kGdnChunk);
  return chunks;
}

absl::Status Validate(const Problem& problem) {
  return std::visit([](const auto& p) { return ValidateOne(p); }, problem);
}

std::string Describe(const Problem& problem) {
  return std::visit([](const auto& p) { return DescribeOne(p); }, problem);
}

}  // namespace lockstep::bench
