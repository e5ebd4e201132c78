// The interfaces of gated delta net prefill, which every chip's package implements. docs/gdn.md has
// examples, and docs/numerics.md the rounding points.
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

// Tokens in a chunk. Chunks are counted from the start of each sequence.
inline constexpr int64_t kGdnChunkTokens = 64;

inline constexpr int64_t kMaxGdnTokens = int64_t{1} << 28;
inline constexpr int64_t kMaxGdnHeads = 4096;
inline constexpr int64_t kMaxGdnStates = (int64_t{1} << 21) - 1;  // Sequences times heads.
inline constexpr int64_t kMaxGdnTokenStrideBytes = (int64_t{1} << 25) - 1;

// The state index of a sequence that only pads a batch.
inline constexpr int32_t kGdnPaddingIndex = -1;

// The sizes of a call, and which tokens belong to which sequence.
//
// A bf16 tensor's address and strides must be multiples of 16 bytes. Every token stride must be at
// least the length of the tensor's vectors. Set fields by name, here and in GdnState.
struct GdnBatch {
  int64_t heads = 0;      // Of the values, the gates and the state.
  int64_t key_heads = 0;  // Of q and k. Divides `heads`; head h reads h / (heads / key_heads).
  int64_t key_dim = 0;    // 64 or 128.
  int64_t value_dim = 0;  // 64 or 128.

  int64_t total_tokens = 0;
  int64_t sequences = 1;
  // [sequences + 1], on the device. Sequence n owns the tokens from entry n up to entry n + 1, and
  // tokens that none owns are neither read nor written. If it is null, the sequences are equally
  // long, and each tensor's outer_stride leads from one to the next.
  const int32_t* cu_seqlens = nullptr;
  // An upper bound on any one sequence's length. A tight one helps to choose the kernel for
  // uneven batches; a loose one may choose a slower kernel than none.
  std::optional<int64_t> max_length = std::nullopt;
};

enum class GdnStateLayout : uint8_t {
  kKeyByValue,  // [key_dim, value_dim]
  kValueByKey,  // [value_dim, key_dim]
};

// The recurrent state. A slot holds one sequence's: a dense matrix for each head. Addresses and the
// stride must be multiples of 16 bytes.
struct GdnState {
  DataType type = DataType::kF32;  // f32 or bf16. Between chunks it is always f32.
  GdnStateLayout layout = GdnStateLayout::kKeyByValue;
  const void* input = nullptr;  // Null for zeros.
  // Null if it is not wanted. It may equal `input`, but may not overlap it otherwise.
  void* output = nullptr;
  int64_t slot_stride = 0;  // In elements; 0 if there is no gap between slots.

  // [sequences], on the device: each sequence's slot in a pool. No slot may occur twice. A sequence
  // with kGdnPaddingIndex starts from zeros and touches no slot. If null, sequence n has slot n.
  const int32_t* indices = nullptr;
  int64_t pool_slots = 0;  // Only with `indices`, which also need `output`.
};

// The whole operator. With S the state of one sequence and head as [value_dim, key_dim], for each
// token in turn:
//
//   S = exp(g) S;   S = S + beta (v - S k) k^T;   o = scale S q
//
// Set fields by name. Later releases append fields, whose defaults keep today's meaning.
struct GdnArgs {
  GdnBatch batch;

  InputHeads q;  // bf16, as are k, v and o.
  InputHeads k;
  InputHeads v;
  Heads<const float> g;     // One channel: the natural log of the token's decay, at most 0.
  Heads<const float> beta;  // One channel.
  OutputHeads o;
  GdnState state;

  std::optional<double> scale = std::nullopt;  // 1 / sqrt(key_dim) by default.
  bool l2norm_qk = false;  // Divides each vector x of q and k by sqrt(x . x + 1e-6).

  // Device memory, aligned to 16 bytes and at least as large as the query says. Its contents do not
  // matter.
  void* workspace = nullptr;
  int64_t workspace_bytes = 0;

  // The value channels that one workgroup owns: 16, 32 or 64, or 0 to let the library choose. It
  // changes no bit of the results. Reproducible numerics have only 32.
  int64_t value_slice = 0;
  Numerics numerics = Numerics::kFast;
};

enum class GdnGateBase : uint8_t { kNatural, kTwo };

// The scan over chunks alone, also known as chunk_gated_delta_rule_fwd_h. For each chunk in turn,
// with L its last token and E the gate's exponential:
//
//   h = S;   v_new_i = u_i - S w_i;   S = S E(g_L) diag(E(gk_L)) + sum_i E(g_L - g_i) v_new_i k_i^T
//
// Set fields by name. Later releases append fields, whose defaults keep today's meaning.
struct GdnScanArgs {
  GdnBatch batch;

  InputHeads k;  // bf16, as are w, u, v_new and h.
  InputHeads w;  // Has `heads` heads of key_dim channels.
  InputHeads u;
  // Both gates are optional, and are logarithms that have been summed from the start of each chunk.
  // They must be finite: after minus infinity, the differences within the chunk are NaN.
  Heads<const float> g;   // One channel.
  Heads<const float> gk;  // Has `heads` heads of key_dim channels.
  GdnGateBase g_base = GdnGateBase::kNatural;
  GdnGateBase gk_base = GdnGateBase::kNatural;

  OutputHeads v_new;  // Optional.
  // The state before each chunk, in the state's layout: a matrix for each chunk and head. The
  // sequences' chunks follow each other. Its address and stride must be multiples of 16 bytes.
  void* h = nullptr;
  int64_t h_chunks = 0;        // How many chunks h has room for.
  int64_t h_chunk_stride = 0;  // In elements; 0 if there is no gap between chunks.
  // [sequences + 1], on the device, if and only if there is cu_seqlens. The call writes here where
  // each sequence's chunks start in h, and then their total.
  int32_t* chunk_offsets = nullptr;
  GdnState state;

  int64_t value_slice = 0;  // As in GdnArgs.
  Numerics numerics = Numerics::kFast;
};

// Enqueue the work on `stream`, which must belong to the current device. They never allocate,
// synchronise or read device memory, so they can be captured in a graph, and they trust the
// contents of the index arrays. On these errors nothing has been enqueued:
//   kInvalidArgument     a bad field, which the message names
//   kUnimplemented       a valid request that no kernel serves
//   kFailedPrecondition  no GPU, or the current device is another chip
using GdnFunction = absl::Status(const GdnArgs& args, hipStream_t stream);
using GdnScanFunction = absl::Status(const GdnScanArgs& args, hipStream_t stream);

// Say what the call would do on the current device, or why it would fail. The pointers to tensors
// matter only for their alignment, and may be null. But cu_seqlens and state.indices, which are not
// read, must be null exactly if they will be in the call.
using QueryGdnFunction = absl::StatusOr<KernelPlan>(const GdnArgs& args);
using QueryGdnScanFunction = absl::StatusOr<KernelPlan>(const GdnScanArgs& args);

// Check the arguments, then wait for `stream`, copy the index arrays to the host and check their
// contents against the arguments' sizes and bounds. The message names the first bad entry.
absl::Status ValidateGdnIndices(const GdnArgs& args, hipStream_t stream);
absl::Status ValidateGdnScanIndices(const GdnScanArgs& args, hipStream_t stream);

}  // namespace lockstep
