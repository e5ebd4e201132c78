// What the gated delta net's kernels and their host code share.
#pragma once

#include <cstdint>
#include <numbers>

#include "common/data_type.h"
#include "common/device/divisor.h"
#include "common/device/layout.h"

namespace lockstep::gdn {

inline constexpr int kChunk = 64;
// The scan's kernels are built for its larger key dimension. With the smaller, half of it is zeros.
inline constexpr int kKeyDim = 128;
inline constexpr int kKeyBytes = 2 * kKeyDim;

// Matrix instructions give square tiles. A fragment of an operand is two of them deep.
inline constexpr int kTile = 16;
inline constexpr int kDepth = 2 * kTile;
inline constexpr int kKeyFragments = kKeyDim / kDepth;
inline constexpr int kTokenFragments = kChunk / kDepth;

inline constexpr int kTokenTiles = kChunk / kTile;

// The waves of a workgroup that multiply.
inline constexpr int kWaves = 4;

// The workspace has a plane for each of these lower triangles. The last three have what bf16 drops
// of T and P. Only a chunk with a first refined token in its scales has kLowT.
enum Factor : uint8_t { kT, kP, kMiddleT, kLowT, kLowP, kFactors };
inline constexpr int kFactorTiles = kTokenTiles * (kTokenTiles + 1) / 2;
inline constexpr int kFactorTileBytes = 2 * kTile * kTile;
inline constexpr int kFactorBytes = kFactorTiles * kFactorTileBytes / kChunk;  // For each token.

// Where a token's row starts in its chunk's triangle. A row ends with the tile that has its
// diagonal, so a short chunk stays within its own tokens' share of the plane.
constexpr int FactorRowOffset(int token) {
  const int tile = token >> 4;
  return (tile + 1) * (kFactorTileBytes / 2 * tile + 2 * kTile * (token & (kTile - 1)));
}
static_assert(FactorRowOffset(kChunk) == kChunk * kFactorBytes);

// A chunk's scales are a group of words for the chunk, and then one for each token. The limits are
// on squares: of a token's k S, and of the entries of a state that a map of the chunk multiplies.
enum ChunkScale : uint8_t { kDecay, kFirstRefined, kUpdateUnit, kInverseStateLimit };
enum TokenScale : uint8_t { kKeyScale, kQueryScale, kUpdateScale, kRecallLimit, kTokenScales };
inline constexpr int kScaleGroupBytes = 4 * kTokenScales;
inline constexpr int kScaleBytes = 2 * kScaleGroupBytes;                 // For each token.
inline constexpr int kScaleTileBytes = 4 * kChunk * (kTokenScales + 1);  // In LDS.
// As a first refined token, kChunk refines only the state, and this nothing.
inline constexpr int kUnrefined = kChunk + 1;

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
  int start_stride = 1;
  int sequences = 0;
  int tokens = 0;  // Of all sequences if they are packed, and otherwise of each.
  int heads = 0;
  Divisor heads_per_key;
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
  int index_stride = 1;
};

// Deals out places, each with some slices of each head, to workgroups. Runs of `together` of them
// share an XCD, and so its L2 cache.
struct Grid {
  Divisor together;
  Divisor per_place;
  Divisor slices;
  int places = 0;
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

// As GdnGates. Types are values of DataType.
struct Gates {
  Tensor a, b;
  const char* a_log = nullptr;
  const char* dt_bias = nullptr;
  int a_type = 0;
  int b_type = 0;
  int a_log_type = 0;
  int dt_bias_type = 0;
  float softplus_beta = 0;
  float softplus_threshold = 0;
  float inverse_softplus_beta = 0;
  float sigmoid_scale = 0;  // 0 if b is beta.
};

// Longer than any sequence.
inline constexpr int kNever = 1 << 29;

// As GdnCheckpoints.
struct Checkpoints {
  char* states = nullptr;
  int64_t slot_stride = 0;
  const int32_t* indices = nullptr;
  const int32_t* accepted = nullptr;
  Divisor every = Divisor::Of(kNever);
  int slots = 0;
  int width = 0;
  int is_consecutive = 0;
  int row_stride = 0;
  int entry_stride = 0;
  int accepted_stride = 0;
};

// A sequence is cut after every so many tokens. Each cut has a record for each head: the state at
// the cut, and then the map of the segment before it, both in f32.
struct Cuts {
  char* records = nullptr;
  Divisor tokens = Divisor::Of(kNever);
  int count = 0;  // The most that the batch can have.
};

// What the errors of a segment's map depend on.
struct MapLimits {
  float inverse_state_limit = 0;  // The most of its chunks.
  float decay = 1;
};

// A record's last cache line.
struct CutPrecision {
  MapLimits map;
  // A byte for each tile of columns, which is 0 unless the maps have lost too much up to here.
  uint32_t imprecise[30];
};

// A first segment needs no map, and keeps a copy of the initial state there.
constexpr int CutRecordBytes(int key_dim, int value_dim) {
  return 4 * key_dim * (value_dim + Max(key_dim, value_dim)) + int{sizeof(CutPrecision)};
}

// For every kernel of the whole operator.
struct WholeParams {
  Grid grid;
  Batch batch;
  States states;
  const uint8_t* has_initial_state = nullptr;
  int least_index = 0;     // Those below it are padding.
  int longest_decode = 0;  // Sequences up to this length run token by token, and others in chunks.
  int is_f16 = 0;
  int normalises = 0;
  float scale = 0;
  int slice = 0;  // Value channels per workgroup.
  Checkpoints checkpoints;
  Gates gates;
  Tensor q, k, v, o;

  Tensor scales, factors;
  int64_t factor_plane_bytes = 0;
  Cuts cuts;
  int chains_by_sequence = 0;  // Whether the chain's places are sequences, rather than cuts.
};

// For the pass that aligns q, k and v. It copies those that have a source.
struct AlignParams {
  WholeParams whole;
  Tensor q, k, v;
};

// A row of a chip's table of the scan's kernels.
struct ScanKernel {
  const char* name = nullptr;
  int slice = 0;  // Value channels per workgroup.
  int threads = 0;
  int lds_bytes = 0;
  int cycles_per_chunk = 0;  // Roughly, and modelled. It only ranks the slices.
};

// What a kernel that runs along the chunks gives: the outputs, or a segment's affine map.
enum class Pass : uint8_t { kOutputs, kMaps };

// One of those kernels.
struct Config {
  Pass pass = Pass::kOutputs;
  DataType type = DataType::kBf16;
  int key_dim = 0;
  int tiles = 0;  // Of the state's columns, for each wave. 1 if it has outputs.
  // A chunk's time, roughly and modelled, on an idle chip and on a full one. They only rank plans.
  int idle_ns = 0;
  int busy_ns = 0;

  constexpr int Slice() const { return kWaves * kTile * tiles; }
  constexpr bool HasOutputs() const { return pass == Pass::kOutputs; }
};

// Where a chunk's tensors lie in a slot of LDS, on a chip that has room for whole chunks. k is
// first.
struct SlotLayout {
  static constexpr SlotLayout Of(const Config& config, int key_bytes, int value_bytes) {
    const int sides = config.HasOutputs() ? 2 : 1;
    const int factors = sides * key_bytes + value_bytes;
    const int scales = factors + sides * kChunk * kFactorBytes;
    return {key_bytes, sides * key_bytes, factors, scales, scales + kScaleTileBytes};
  }

  int queries;
  int values;
  int factors;
  int scales;
  int bytes;
};

struct ChunkKernel {
  const char* name = nullptr;
  Config config;
  int lds_bytes = 0;
};

// What else a chip's plans depend on. Times are as in Config.
struct Chip {
  int wave_size = 0;
  int xcds = 0;
  int launch_ns = 0;
  int workgroup_ns = 0;   // To start and end one that runs along the chunks.
  int chain_step_ns = 0;  // With a key dimension of 128.
  // How much longer a chunk of the scan takes when all compute units wait for memory.
  double scan_contention = 0;
};

// Each chip also has these. The factors are by type, bf16 and f16, and the chains by key dimension.
inline constexpr const char* kOffsetsKernel = "gdn_chunk_offsets";
inline constexpr const char* kAlignKernel = "gdn_align";
inline constexpr const char* kFactorKernels[] = {"gdn_factors_bf16", "gdn_factors_f16"};
inline constexpr const char* kChainKernels[] = {"gdn_chain_64", "gdn_chain_128", "gdn_chain_256"};
inline constexpr int kAlignThreads = 256;

// 0, 1 or 2, for tables by key dimension.
constexpr int KeyDimIndex(int64_t key_dim) { return static_cast<int>(key_dim / 128); }

// The LDS through which the scan's waves pass each other the state, and two values for each token.
constexpr int ExchangeBytes(int slice) { return 2 * slice * (kKeyDim + 2 * kChunk); }

}  // namespace lockstep::gdn
