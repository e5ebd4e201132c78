// What the host and the attention kernels agree on.
#pragma once

#include <cstdint>
#include <numbers>

#include "common/data_type.h"
#include "common/device/divisor.h"
#include "common/ops/attention/grid.h"

namespace lockstep {

// A step takes a block of keys, and an iteration of a main loop has two steps.
inline constexpr int kBlockKeys = 32;
inline constexpr int kIterationKeys = 2 * kBlockKeys;
inline constexpr int kRunKeys = 16;
inline constexpr int kMaxHeadDim = 256;
// A window or a page that no request fills.
inline constexpr int kAllKeys = 1 << 29;

// How keys and values reach LDS. Each kind serves what the one before it does, and more.
enum class KvLoader : uint8_t {
  kDense,    // Evenly spaced, aligned rows.
  kRuns,     // The same within each page, whose size is a multiple of kRunKeys.
  kPaged,    // Aligned rows, each from an address of its own.
  kGeneral,  // Any alignment and type, through registers. Only these kernels have the rare options.
};

// A tile's rows are its tokens times the heads of one GQA group, with the head changing fastest.
struct AttentionTiling {
  int waves = 0;
  int wave_rows = 0;
  int stage_keys = 0;       // The keys in one LDS slot: one block or two.
  int percent_of_peak = 0;  // A guess at the matrix unit's share, which only ranks tiles.
  // Workgroups with few rows that a compute unit needs to keep memory busy.
  int streams_per_unit = 1;
};

struct AttentionConfig {
  DataType type = DataType::kBf16;
  int qk_dim = 0;
  int v_dim = 0;
  KvLoader loader = KvLoader::kDense;
  AttentionTiling tile;

  constexpr int Rows() const { return tile.waves * tile.wave_rows; }
  constexpr int StageBlocks() const { return tile.stage_keys / kBlockKeys; }
  // The keys of each stage that one wave loads.
  constexpr int WaveKeys() const { return tile.stage_keys / tile.waves; }
  constexpr bool IsGeneral() const { return loader == KvLoader::kGeneral; }
  // MHA has none of prefill's rare options.
  constexpr bool HasOptions() const { return IsGeneral() && qk_dim == v_dim; }
};

// A row of a chip's kernel table.
struct AttentionKernel {
  const char* name = nullptr;
  AttentionConfig config;
  int threads = 0;
  int lds_bytes = 0;
};

// What plans know of a chip. Rough costs are counted in the time that a tile takes for one key.
struct AttentionCosts {
  int xcds = 0;
  int tile_start_keys = 0;    // Loading the queries and storing the output.
  int part_keys_per_row = 0;  // Writing a part's f32 results and reading them back.
  int merge_launch_keys = 0;
  int least_part_keys = 0;
  // Each compute unit should get about this many tiles to even out its load with.
  int tiles_to_balance = 0;
};

// A tensor as kernels see it. Strides are in bytes.
struct HeadsParams {
  char* data = nullptr;
  int64_t token = 0;
  int64_t head = 0;
  int64_t request = 0;
  int64_t page_or_part = 0;

  constexpr char* At(unsigned at_request, unsigned at_token, unsigned at_head) const {
    return data + (at_request * request + at_token * token + at_head * head);
  }
};

// An angle per position. Integer products of the coarse part wrap at a full turn, so the angle is
// as accurate at position 10^8 as at position 1.
struct RopeStep {
  uint32_t coarse = 0;  // In 2^-32 turns.
  float fine = 0;       // In turns.
};

// What only the general kernels read.
struct RareOptions {
  const uint8_t* mask = nullptr;
  const int32_t* mask_indptr = nullptr;
  const int32_t* q_positions = nullptr;
  const int32_t* kv_position_offsets = nullptr;
  DataType kv_type = DataType::kBf16;
  bool rope = false;
  int alibi_heads = 0;  // The power of two from which the slopes follow; 0 without ALiBi.
  float soft_cap = 0;   // In log2 units.
  RopeStep rope_steps[kMaxHeadDim / 2] = {};  // For each pair of channels.

  // Whether a call with these options and that type of q needs a general kernel.
  constexpr bool Any(DataType type) const {
    return kv_type != type || mask != nullptr || rope || alibi_heads != 0 || soft_cap != 0;
  }
};

inline constexpr float kLargestF16 = 65504;

// P is rounded, so a result that fits its type can be computed as one that does not.
// Such a result is stored as the type's largest value.
struct Saturation {
  float largest = 0;
  // Half of the largest result that may be of that kind. Whole, it may overflow.
  float half_reach = -1;

  constexpr float Product(float acc, float factor) const {
    const float value = acc * factor;
    const bool may_fit = __builtin_fabsf(acc * (factor / 2)) <= half_reach;
    return may_fit ? __builtin_fminf(__builtin_fmaxf(value, -largest), largest) : value;
  }
};

// What a kernel needs only after its main loop.
struct AttentionResult {
  HeadsParams o;
  HeadsParams lse;
  const float* sinks = nullptr;
  float output_scale = 1;
  Saturation saturation;
  float lse_scale = 1;  // From log2 units.
  DataType type = DataType::kBf16;
  // ALiBi adds the same large offset to the lse of all of a row's parts, which would blur their
  // weights. It is then stored as the lse of one part more, and added after the merge.
  bool offsets_apart = false;
};

// The run-time argument of a kernel.
struct AttentionParams {
  AttentionGrid grid;
  int requests = 0;
  bool tiles_numbered_through = false;  // See FirstTileOfRequest().
  Divisor group;                        // Query heads per KV head.
  Divisor parts;
  Divisor page_size = Divisor::Of(kAllKeys);

  // Without indptr arrays, every request has these lengths.
  int q_len = 0;
  int kv_len = 0;
  // How many keys a query sees before and after the one that it is aligned with.
  int window_left = kAllKeys;
  int window_right = kAllKeys;
  float logit_scale = 0;  // From q . k to log2 units.

  const int32_t* qo_indptr = nullptr;
  const int32_t* kv_indptr = nullptr;
  const int32_t* page_indices = nullptr;
  const int32_t* last_page_len = nullptr;
  HeadsParams q;
  HeadsParams k;
  HeadsParams v;
  AttentionResult result;
  RareOptions options;

  constexpr bool IsPaged() const { return last_page_len != nullptr; }
};

inline constexpr const char* kMergeKernel = "merge_attention";
inline constexpr int kMergeThreads = 256;
inline constexpr int kMergeChannels = 8;  // For each thread.

struct MergeParams {
  HeadsParams part_o;
  HeadsParams part_lse;
  HeadsParams o;
  HeadsParams lse;
  // If given, only the tokens from qo_indptr[0] up to qo_indptr[requests] are merged.
  const int32_t* qo_indptr = nullptr;
  int requests = 0;
  int parts = 0;
  int rows = 0;      // Requests times tokens times heads.
  int row_bits = 0;  // A row has 2^row_bits threads.
  Divisor heads;
  Divisor tokens;
  float to_log2 = 1;    // From the parts' lse.
  float from_log2 = 1;  // And back.
  float lse_scale = 1;  // From the parts' base to the result's.
  float output_scale = 1;
  Saturation saturation;
  DataType part_type = DataType::kF32;
  DataType output = DataType::kF32;
  bool accumulate = false;
  bool offsets_apart = false;  // See AttentionResult.
};

inline constexpr float kLog2OfE = std::numbers::log2e_v<float>;
inline constexpr float kLogOf2 = std::numbers::ln2_v<float>;

}  // namespace lockstep
