// The interface of DeepSeek's multi-head attention, which every chip's package implements.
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

// Sequences of different lengths, end to end. Sequence b owns the tokens from cu_seqlens[b] up to
// cu_seqlens[b + 1]. Tokens that no sequence owns are neither read nor written.
struct PackedSequences {
  const int32_t* cu_seqlens_q = nullptr;   // [batch + 1]
  const int32_t* cu_seqlens_kv = nullptr;  // [batch + 1]
  int64_t total_q = 0;                     // Tokens in q, o and lse.
  int64_t total_kv = 0;                    // Tokens in k and v.
};

// o = softmax(sm_scale * q * k^T) * v for each sequence and head, where q and k are wider than v.
// Their rotary channels have been rotated by the caller. A query that sees no key gives o = 0 and
// lse = -infinity.
//
// Set fields by name. Later releases append fields, whose defaults keep today's meaning.
struct MhaArgs {
  int64_t batch = 1;
  int64_t q_heads = 0;
  int64_t kv_heads = 0;  // Divides q_heads. Query head h reads KV head h / (q_heads / kv_heads).
  int64_t qk_dim = 192;  // No other pair of widths is supported.
  int64_t v_dim = 128;

  // The lengths of every sequence of a dense batch, in which each tensor's outer_stride leads from
  // sequence to sequence. With `packed`, upper bounds on any one sequence's lengths.
  int64_t q_len = 0;
  int64_t kv_len = 0;
  std::optional<PackedSequences> packed = std::nullopt;

  DataType input_type = DataType::kBf16;   // bf16 or f16.
  DataType output_type = DataType::kBf16;  // Must be that of the input, or f32.

  InputHeads q;
  InputHeads k;
  InputHeads v;
  OutputHeads o;
  OutputLse lse;  // Optional.
  LseBase lse_base = LseBase::kNatural;

  std::optional<double> sm_scale = std::nullopt;  // 1 / sqrt(qk_dim) by default.
  bool causal = false;                            // Query i sees keys up to i + kv_len - q_len.

  KvSplit split;
  Numerics numerics = Numerics::kFast;
};

// Enqueues attention on `stream`, which must belong to the current device. Never allocates,
// synchronises or reads device memory, so it can be captured in a graph, and it trusts the contents
// of cu_seqlens. On an error nothing has been enqueued:
//   kInvalidArgument     a bad field, which the message names
//   kUnimplemented       a valid request that no kernel serves
//   kFailedPrecondition  no GPU, or the current device is another chip
using MhaFunction = absl::Status(const MhaArgs& args, hipStream_t stream);

// Says what the call would do on the current device with as large a workspace as it likes, or
// why it would fail. The pointers of q, k, v and o matter only for their alignment, and may be
// null.
using QueryMhaFunction = absl::StatusOr<KernelPlan>(const MhaArgs& args);

// Checks the arguments, then waits for `stream`, copies cu_seqlens to the host and checks their
// contents against the arguments' sizes and bounds. The message names the first bad entry.
absl::Status ValidateMhaIndices(const MhaArgs& args, hipStream_t stream);

}  // namespace lockstep
