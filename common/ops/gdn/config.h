// What the gated delta net's kernels and their host code share.
#pragma once

#include <cstdint>
#include <numbers>

#include "common/device/layout.h"

namespace lockstep::gdn {

inline constexpr int kChunk = 64;
// Kernels are built for the larger key dimension. With the smaller, half of it is zeros.
inline constexpr int kKeyDim = 128;
inline constexpr int kKeyBytes = 2 * kKeyDim;

// Matrix instructions give square tiles. A fragment of an operand is two of them deep.
inline constexpr int kTile = 16;
inline constexpr int kDepth = 2 * kTile;
inline constexpr int kKeyFragments = kKeyDim / kDepth;
inline constexpr int kTokenFragments = kChunk / kDepth;

// Of a chunk, each wave has one tile of tokens. Of the state, it has kDepth key channels.
inline constexpr int kWaves = 4;

// The workspace has three records for each token and head. One is the token's rows of the chunk's
// two triangular factors, in bf16, tile by tile. One is four floats. Only a refined chunk writes
// the last, which has a further byte of each entry of P.
inline constexpr int kFactorBytes = 2 * 2 * kChunk;
inline constexpr int kScaleBytes = 16;
inline constexpr int kPExtensionBytes = kChunk;
inline constexpr int kDecayInScales = 12;  // After the scales of k S, q S and the update.

inline constexpr float kLog2E = std::numbers::log2e_v<float>;
// Normalisation adds this to a squared length. If that overflows, the vector shrinks first.
inline constexpr float kNormEpsilon = 1e-6F;
inline constexpr float kOverlongShrink = 0x1p-70F;

// Strides count bytes. An absent tensor is all zeros.
struct Tensor {
  char* data = nullptr;
  int64_t head_stride = 0;
  int64_t sequence_stride = 0;  // 0 if the sequences are packed.
  int token_stride = 0;
};

struct Batch {
  const int32_t* starts = nullptr;  // Null unless the sequences are packed.
  int sequences = 0;
  int tokens = 0;  // Of all sequences if they are packed, and otherwise of each.
  int heads = 0;
  int heads_per_key = 0;
  int key_dim = 0;
  int value_dim = 0;
};

struct States {
  const char* input = nullptr;
  char* output = nullptr;
  const int32_t* indices = nullptr;
  int64_t slot_stride = 0;
  int slots = 0;
  int is_bf16 = 0;
  int is_value_major = 0;
};

struct OffsetsParams {
  Batch batch;
  int32_t* chunk_offsets = nullptr;
};

struct ScanParams {
  Batch batch;
  States states;
  Tensor k, w, u, g, gk, v_new;
  char* h = nullptr;
  int64_t h_chunk_stride = 0;
  const int32_t* chunk_offsets = nullptr;
  int h_chunks = 0;
  float g_to_log2 = 0;
  float gk_to_log2 = 0;
};

// For every kernel of the whole operator.
struct FusedParams {
  Batch batch;
  States states;
  Tensor q, k, v, factors, scales, o, g, beta;
  float scale = 0;
  int normalises = 0;
  Tensor p_extensions;
};

// The kernels that run the recurrence over chunks: the scan, and the scan fused with the output.
enum class Variant : uint8_t { kScan, kFused };

// A row of a chip's kernel table.
struct Kernel {
  const char* name = nullptr;
  Variant variant = Variant::kScan;
  int slice = 0;  // Value channels per workgroup.
  int threads = 0;
  int wave_size = 0;
  int lds_bytes = 0;
  int cycles_per_chunk = 0;  // Roughly, and modelled. It only ranks the slices.
  double contention = 0;     // How much longer that is when all compute units wait for memory.
};

// Each chip also has these two, of one wave a workgroup.
inline constexpr const char* kOffsetsKernel = "gdn_chunk_offsets";
inline constexpr const char* kFactorKernel = "gdn_factors";

// The LDS through which waves pass each other the state, and two values for each token.
constexpr int ExchangeBytes(int slice) { return 2 * slice * (kKeyDim + 2 * kChunk); }

}  // namespace lockstep::gdn
