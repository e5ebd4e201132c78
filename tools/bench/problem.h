// What is to be computed, apart from who computes it and how the operands are laid out.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "common/data_type.h"

namespace lockstep::bench {

// The operands' type and their scales. fp8 is e4m3 in the chip's native format.
enum class GemmType : uint8_t {
  kF16,
  kBf16,
  kI8,
  kScaledI8,        // One f32 per row of A and of B.
  kScaledFp8,       // Likewise.
  kForeignFp8,      // Likewise, in the e4m3 format that the chip lacks.
  kBlockScaledFp8,  // One f32 per 1x128 block of A and per 128x128 block of B.
  kMxfp8,           // One e8m0 per 32 elements of a row. Always OCP.
  kMxfp4,
};

std::string_view GemmTypeName(GemmType type);

// C[m, n] = A[m, k] * B[n, k] transposed.
struct GemmProblem {
  GemmType type = GemmType::kBf16;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  DataType output = DataType::kBf16;
};

// bf16 attention. Tensors are [batch, token, head, channel], the scale is 1 / sqrt(d_qk), and a
// causal mask is aligned at the last query and key.
struct AttentionProblem {
  int64_t batch = 1;
  int64_t heads = 1;
  int64_t kv_heads = 1;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t d_qk = 128;
  int64_t d_v = 128;
  bool causal = false;
  bool lse = false;  // Also gives the natural-log LSE, as f32 [batch, head, query].
  // If not 0, k and v are [page, token, head, channel], and a page table lists shuffled pages.
  int64_t page_size = 0;
  // If not empty, each sequence has this many queries and keys, up to `queries` and `keys`, and the
  // sequences lie end to end. Not with pages or the LSE.
  std::vector<int64_t> lengths;

  double Scale() const;
  int64_t QueriesOf(int64_t request) const { return lengths.empty() ? queries : lengths[request]; }
  int64_t KeysOf(int64_t request) const { return lengths.empty() ? keys : lengths[request]; }
  // The same kind of problem, small enough to run in full on the simulator.
  AttentionProblem StandIn() const;
};

// The gated delta rule's scan over chunks, in bf16 with a gate g and an f32 state in and out. The
// sequences lie end to end, and tensors are [token, head, channel].
struct GdnScanProblem {
  std::vector<int64_t> lengths;
  int64_t heads = 1;
  int64_t key_heads = 1;
  int64_t d_k = 128;
  int64_t d_v = 128;

  int64_t Tokens() const;
  int64_t Chunks() const;
};

// The whole gated delta rule, with q and k normalised and an f32 state in and out.
struct GdnProblem {
  GdnScanProblem sizes;
  int64_t value_slice = 0;  // As in GdnArgs. It means nothing to a peer.
};

// Rows of bytes, copied to a destination without gaps.
struct CopyProblem {
  int64_t rows = 0;
  int64_t row_bytes = 0;
  int64_t source_stride = 0;
};

using Problem =
    std::variant<CopyProblem, GemmProblem, AttentionProblem, GdnScanProblem, GdnProblem>;

inline constexpr int64_t kMaxExtent = int64_t{1} << 20;
inline constexpr int64_t kMaxHeads = 1024;
inline constexpr int64_t kMaxHeadChannels = 1024;
inline constexpr int64_t kMaxTensorElements = int64_t{1} << 33;

// Checks the limits above. Everything else in this package takes a valid problem.
absl::Status Validate(const Problem& problem);

// Such as "bf16 8192x8192x8192".
std::string Describe(const Problem& problem);

}  // namespace lockstep::bench
