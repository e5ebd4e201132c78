// The interfaces of the gated delta net, which every chip's package implements. docs/gdn.md has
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

// Sequences of up to so many tokens count as decodes, which the default mode may run token by
// token.
inline constexpr int64_t kMaxGdnDecodeTokens = 8;

inline constexpr int64_t kMaxGdnTokens = int64_t{1} << 28;
inline constexpr int64_t kMaxGdnHeads = 4096;
inline constexpr int64_t kMaxGdnStates = (int64_t{1} << 21) - 1;  // Sequences times heads.
inline constexpr int64_t kMaxGdnTokenStrideBytes = (int64_t{1} << 25) - 1;

// The state index of a sequence that only pads a batch.
inline constexpr int32_t kGdnPaddingIndex = -1;

// The sizes of a call, and which tokens belong to which sequence.
//
// Every token stride must be at least the length of the tensor's vectors. GdnScan needs the
// addresses and strides of vectors and states to be multiples of 16 bytes. Gdn takes any, but for
// prompts it first copies a q, k or v that is not so aligned. Set fields by name in all structs.
struct GdnBatch {
  int64_t heads = 0;      // Of the values, the gates and the state.
  int64_t key_heads = 0;  // Of q and k. Divides `heads`; head h reads h / (heads / key_heads).
  int64_t key_dim = 0;    // 64, 128 or, in Gdn, 256.
  int64_t value_dim = 0;  // 64, 128 or 256.

  int64_t total_tokens = 0;
  int64_t sequences = 1;
  // [sequences + 1], on the device. Sequence n owns the tokens from entry n up to entry n + 1, and
  // tokens that none owns are neither read nor written. If it is null, the sequences are equally
  // long, and each tensor's outer_stride leads from one to the next.
  const int32_t* cu_seqlens = nullptr;
  // An upper bound on any one sequence's length. A tight one helps to choose the kernel for
  // uneven batches. With one of at most kMaxGdnDecodeTokens, Gdn is one launch without a workspace.
  // Numerics::kBatchInvariant needs GdnArgs::token_by_token for that.
  std::optional<int64_t> max_length = std::nullopt;
};

enum class GdnStateLayout : uint8_t {
  kKeyByValue,  // [key_dim, value_dim]
  kValueByKey,  // [value_dim, key_dim]
};

// The recurrent state. A slot holds one sequence's: a dense matrix for each head.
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
  int64_t pool_slots = 0;  // Only with `indices`, which also need `output` or checkpoints.
};

enum class GdnBetaActivation : uint8_t { kSigmoid, kTwiceSigmoid, kNone };

// What a layer's projections give, for the kernels to make g and beta of. `a` takes the place of
// GdnArgs::g, and `b` that of GdnArgs::beta. Each tensor is f32, bf16 or f16.
struct GdnGates {
  // One channel. With a_log, g = -exp(a_log) softplus(a + dt_bias). Without, g = a.
  InputHeads a;
  DataType a_type = DataType::kBf16;
  const void* a_log = nullptr;  // [heads]
  DataType a_log_type = DataType::kF32;
  const void* dt_bias = nullptr;  // [heads]. Optional, and only with a_log.
  DataType dt_bias_type = DataType::kF32;
  // softplus(x) is log(1 + exp(softplus_beta x)) / softplus_beta, or x where softplus_beta x is
  // above the threshold.
  double softplus_beta = 1;
  double softplus_threshold = 20;

  InputHeads b;  // One channel. beta is its activation.
  DataType b_type = DataType::kBf16;
  GdnBetaActivation b_activation = GdnBetaActivation::kSigmoid;
};

// States from within the sequences, in the type and layout of GdnArgs::state. A sequence's
// checkpoint j is its state after (j + 1) * every tokens, if it has that many.
struct GdnCheckpoints {
  // 0 for none, 1 for speculative decoding, or a multiple of kGdnChunkTokens for prefix caching.
  // With 1, a sequence of more than `width` tokens is a prompt, and has no checkpoints.
  int64_t every = 0;

  // A pool. It may equal state.input or state.output, but may not overlap them otherwise.
  void* states = nullptr;
  int64_t slot_stride = 0;  // As in GdnState.
  int64_t pool_slots = 0;

  // [sequences, width], on the device: each checkpoint's slot, or kGdnPaddingIndex to leave it out.
  // A sequence that pads the batch has none. No slot may occur twice, or be a sequence's own. But
  // if `every` is 1, a checkpoint may take its own sequence's slot, in place of the final state.
  const int32_t* indices = nullptr;
  int64_t width = 0;
  // If set, `indices` is [sequences] instead. Entry i stands for the `width` slots from i * width.
  bool consecutive = false;

  // [sequences], on the device. Optional, and only if `every` is 1. A sequence whose entry is n > 0
  // starts from its checkpoint n - 1, which an earlier call stored, and not from `state`. If that
  // has no slot, it starts from zeros.
  const int32_t* accepted = nullptr;
};

// How far apart the entries of the index arrays lie, in units of 32 bits, or 0 for no gaps. So 2
// reads an array of int64, and a table's row stride reads a column of it.
struct GdnIndexStrides {
  int64_t cu_seqlens = 0;
  int64_t state_indices = 0;
  int64_t checkpoint_rows = 0;     // From one sequence to the next.
  int64_t checkpoint_entries = 0;  // From one checkpoint to the next.
  int64_t accepted = 0;
};

// The whole operator. With S the state of one sequence and head as [value_dim, key_dim], for each
// token in turn:
//
//   S = exp(g) S;   S = S + beta (v - S k) k^T;   o = scale S q
//
// Set fields by name. Later releases append fields, whose defaults keep today's meaning.
struct GdnArgs {
  GdnBatch batch;

  InputHeads q;  // Of `type`, as are k, v and o.
  InputHeads k;
  InputHeads v;
  Heads<const float> g;     // One channel: the natural log of the token's decay, at most 0.
  Heads<const float> beta;  // One channel.
  OutputHeads o;
  GdnState state;

  std::optional<double> scale = std::nullopt;  // 1 / sqrt(key_dim) by default.
  bool l2norm_qk = false;  // Divides each vector x of q and k by sqrt(x . x + 1e-6).

  // Device memory, aligned to 16 bytes and as large as the query says. Its contents do not matter.
  // One that lacks only the room for segments that the library chose keeps the sequences whole.
  void* workspace = nullptr;
  int64_t workspace_bytes = 0;

  // The value channels that one workgroup owns: 16, 32 or 64, or 0 to let the library choose. Any
  // but 0 gives the bits of kBatchInvariant, and so runs decodes as prompts. Reproducible numerics
  // take only 32.
  int64_t value_slice = 0;
  Numerics numerics = Numerics::kFast;

  DataType type = DataType::kBf16;  // bf16 or f16.
  GdnGates gates;
  GdnCheckpoints checkpoints;
  // [sequences], on the device, and optional. A sequence whose byte is 0 starts from zeros.
  const uint8_t* has_initial_state = nullptr;
  // Whether an index of 0 means the same as kGdnPaddingIndex, as for vLLM's null block.
  bool zero_is_padding = false;
  GdnIndexStrides index_strides;

  // Runs every sequence as a decode, whatever its length: in one launch, without a workspace, and
  // with the bits of kReproducible. That is slow for prompts.
  bool token_by_token = false;
  // Longer sequences are split into segments of so many tokens, which run side by side. A multiple
  // of kGdnChunkTokens, or 0 to let the library choose. A split changes the last bits, so only
  // Numerics::kFast makes or accepts one.
  int64_t segment_tokens = 0;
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

  int64_t value_slice = 0;  // As in GdnArgs. It changes no bit of the results.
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
