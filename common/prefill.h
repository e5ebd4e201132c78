// The prefill attention interface, which every chip's package implements.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "common/operator.h"

namespace lockstep {

// A paged KV cache. Request b owns page_indices[kv_indptr[b]] up to page_indices[kv_indptr[b + 1]],
// and its key j is in slot j % page_size of the (j / page_size)th of them. Unused slots and pages
// are never read.
struct PageTable {
  int64_t page_size = 0;  // Any size from 1.
  int64_t pages = 0;      // In the pool, that is, in k and in v.
  const int32_t* page_indices = nullptr;
  int64_t page_indices_size = 0;
  // [requests]: the slots used in each request's last page, 1 to page_size. It means nothing for a
  // request without pages.
  const int32_t* last_page_len = nullptr;
};

// A paged KV cache as vLLM describes it. Key j of request b is in slot j % page_size of page
// entries[b * row_stride + j / page_size]. An entry that no query needs may hold anything.
struct BlockTable {
  int64_t page_size = 0;  // Any size from 1.
  int64_t pages = 0;      // In the pool, that is, in k and in v.
  const int32_t* entries = nullptr;
  int64_t width = 0;                 // Of each request's row.
  int64_t row_stride = 0;            // 0 for `width`.
  const int32_t* kv_lens = nullptr;  // [requests]

  int64_t RowStride() const { return row_stride != 0 ? row_stride : width; }
};

// A further scale, which is read on the device, so that it may change between replays of a graph.
// That of request b and KV head h is data[b * request_stride + h * head_stride]. Strides are not
// negative, and neither are the scales of q and k.
struct DeviceScale {
  const float* data = nullptr;  // Null for 1.
  int64_t request_stride = 0;
  int64_t head_stride = 0;
};

// Bit p % 8 of byte p / 8, with p = i * kv_len + j, is 1 if query i sees key j, in every head.
struct CustomMask {
  const uint8_t* bits = nullptr;
  int64_t bytes = 0;
  // [requests + 1]: the byte at which each request's mask starts. A single request needs none.
  const int32_t* indptr = nullptr;
};

// Llama's rotary embedding, applied to q and k inside the kernel. At position p, channels d and
// d + head_dim / 2 turn by the angle (p / scale) * theta^(-2 d / head_dim).
struct Rope {
  double theta = 10000;
  double scale = 1;
  // [total_q]: each query's position, in place of i + kv_len - q_len.
  const int32_t* q_positions = nullptr;
  // [requests]: added to the position j of each key of that request.
  const int32_t* kv_position_offsets = nullptr;
};

// o = softmax(logits) * v for each request and head. With i and j counted within a request, and
// i' = i + kv_len - q_len:
//
//   logit(i, j) = sm_scale * q_i . k_j  [+ slope * (j - i)], then [cap * tanh(logit / cap)],
//                 then [- alibi_slopes[head] * |j - i'|]
//   i sees j if   (custom_mask ? its bit : !causal || j <= i')
//                 and i' - window_left <= j <= i' + window_right
//
// A query that sees no key gives o = 0 and, without a sink, lse = -infinity. Options combine.
// Set fields by name. Later releases append fields, whose defaults keep today's meaning.
struct PrefillArgs {
  int64_t q_heads = 0;
  int64_t kv_heads = 0;  // Divides q_heads. Query head h reads KV head h / (q_heads / kv_heads).
  int64_t head_dim = 0;  // A multiple of 8, up to 256.

  int64_t total_q = 0;   // Tokens in q, o and lse.
  int64_t total_kv = 0;  // Tokens in k and v. Must be 0 with a page or block table.

  // Without qo_indptr and kv_indptr there is a single request, which has all the tokens. With
  // them, request b owns the tokens from indptr[b] up to indptr[b + 1]. Tokens that no request owns
  // are neither read nor written.
  int64_t requests = 1;
  const int32_t* qo_indptr = nullptr;                  // [requests + 1]
  const int32_t* kv_indptr = nullptr;                  // [requests + 1]
  std::optional<PageTable> page_table = std::nullopt;  // Needs both indptr arrays.
  // Upper bounds on any one request's lengths. By default, all tokens. Tight ones run faster.
  std::optional<int64_t> max_q_len = std::nullopt;
  std::optional<int64_t> max_kv_len = std::nullopt;

  // f16, bf16, or with an fp8 cache either e4m3 format. fp8 is widened exactly, to the type of q,
  // or if that is fp8 too, to f16 for an f16 output and otherwise to bf16.
  DataType q_type = DataType::kBf16;
  std::optional<DataType> kv_type = std::nullopt;  // The type of q by default, or either e4m3.
  // The type of q by default, or f32, or either e4m3, which saturates. For fp8 queries it is bf16
  // by default, and may be f16 too.
  std::optional<DataType> output_type = std::nullopt;

  InputHeads q;
  InputHeads k;  // With a page table, outer_stride leads from page to page.
  InputHeads v;
  OutputHeads o;
  OutputLse lse;  // Optional.
  LseBase lse_base = LseBase::kNatural;

  std::optional<double> sm_scale = std::nullopt;  // 1 / sqrt(head_dim) by default.
  // What each stored tensor is multiplied by, as for a quantised cache.
  double q_scale = 1;
  double k_scale = 1;
  double v_scale = 1;

  bool causal = false;
  int64_t window_left = -1;                              // -1 for no window.
  std::optional<CustomMask> custom_mask = std::nullopt;  // Takes the place of `causal`.
  double logits_soft_cap = 0;                            // 0 for no cap.
  // With n the largest power of two up to q_heads, head h has the slope 2^(-8 (h + 1) / n) if
  // h < n, and otherwise 2^(-4 (2 (h - n) + 1) / n). The bias is the slope times j - i, for key j
  // and query i of the request.
  bool alibi = false;
  std::optional<Rope> rope = std::nullopt;  // Only with a head_dim of 64, 128 or 256.
  // [q_heads]: one more logit for each head, in natural-log units, whose value vector is zero.
  const float* sinks = nullptr;

  KvSplit split;
  Numerics numerics = Numerics::kFast;

  // Takes the place of kv_indptr and page_table, and needs qo_indptr.
  std::optional<BlockTable> block_table = std::nullopt;
  int64_t window_right = -1;            // -1 for no window.
  const float* alibi_slopes = nullptr;  // [q_heads], as in flash-attn. Not with `alibi`.
  // They multiply q_scale, k_scale and v_scale. All are finite, and the first two not negative.
  DeviceScale q_descale;
  DeviceScale k_descale;
  DeviceScale v_descale;
  DeviceScale o_descale;  // The result is divided by it, as for an fp8 output.
};

// Enqueues attention on `stream`, which must belong to the current device. Never allocates,
// synchronises or reads device memory, so it can be captured in a graph, and it trusts the contents
// of the index arrays. On an error nothing has been enqueued:
//   kInvalidArgument     a bad field, which the message names
//   kUnimplemented       a valid request that no kernel serves
//   kFailedPrecondition  no GPU, or the current device is another chip
using PrefillFunction = absl::Status(const PrefillArgs& args, hipStream_t stream);

// Says what the call would do on the current device with as large a workspace as it likes, or
// why it would fail. The pointers of q, k, v and o matter only for their alignment, and may be
// null.
using QueryPrefillFunction = absl::StatusOr<KernelPlan>(const PrefillArgs& args);

// Checks the arguments, then waits for `stream`, copies the index arrays to the host and checks
// their contents against the arguments' sizes and bounds. The message names the first bad entry.
absl::Status ValidatePrefillIndices(const PrefillArgs& args, hipStream_t stream);

// Combines attention over several disjoint sets of keys into attention over their union. A part
// whose lse is -infinity is empty, and its o has no effect. If all are, o = 0 and lse = -infinity.
// Sinks belong in one part only, and RoPE needs explicit positions. ALiBi and windows count within
// a call, so results that used them cannot be merged.
struct MergeAttentionArgs {
  int64_t parts = 0;
  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t head_dim = 0;  // A multiple of 8, up to 256.

  DataType part_type = DataType::kBf16;    // f16, bf16 or f32.
  DataType output_type = DataType::kBf16;  // Likewise.
  LseBase lse_base = LseBase::kNatural;    // Of the parts and of the result.

  InputHeads part_o;  // outer_stride leads from part to part.
  InputLse part_lse;
  OutputHeads o;
  OutputLse lse;  // Optional, unless `accumulate` is set.
  // What o and lse hold counts as one more part. That merges results from separate allocations.
  bool accumulate = false;

  Numerics numerics = Numerics::kFast;
};

// Behaves as PrefillFunction does.
using MergeAttentionFunction = absl::Status(const MergeAttentionArgs& args, hipStream_t stream);

}  // namespace lockstep
