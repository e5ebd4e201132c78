// What the host and the attention kernels agree on.
#pragma once

#include <cstdint>
#include <numbers>

#include "common/data_type.h"
#include "common/device/divisor.h"
#include "common/device/layout.h"
#include "common/ops/attention/grid.h"

namespace lockstep {

// A step takes a block of keys, and an iteration of a main loop has two steps.
inline constexpr int kBlockKeys = 32;
inline constexpr int kIterationKeys = 2 * kBlockKeys;
inline constexpr int kRunKeys = 16;
inline constexpr int kMaxHeadDim = 256;
inline constexpr int kMhaKeyDim = 192;
inline constexpr int kLatentKeyDim = 576;
inline constexpr int kLatentValueDim = 512;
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
  int stage_keys = 0;  // The keys in one LDS slot: one block or two.
  // These only rank tiles: the matrix unit's share in the main loop, the same for a workgroup that
  // has its compute unit to itself, and the keys that the time of a tile's start and end would
  // serve.
  int percent_of_peak = 0;
  int percent_alone = 0;  // 0 if it always has.
  int start_keys = 0;
  // Workgroups with few rows that a compute unit needs to keep memory busy.
  int streams_per_unit = 1;
  int waves_per_simd = 1;  // The compiler must leave registers for so many.
  // It serves only a soft cap, which it takes between the matrix instructions.
  bool caps = false;
  // One wave reads K and V straight into its registers, `stage_keys` ahead.
  bool streams = false;
};

constexpr AttentionTiling WithCap(AttentionTiling tiling) {
  tiling.caps = true;
  return tiling;
}

enum class KvSide : uint8_t { kKeys, kValues };

struct AttentionConfig {
  DataType type = DataType::kBf16;  // Of P and V as operands.
  // The channels that the matrix instructions take. A call may have fewer: see MayPad().
  int qk_dim = 0;
  int v_dim = 0;
  KvLoader loader = KvLoader::kDense;
  AttentionTiling tile;
  DataType kv_type = type;  // As stored. A general kernel takes any.
  DataType qk_type = type;  // Of Q and K as operands.

  constexpr bool IsGeneral() const { return loader == KvLoader::kGeneral; }
  constexpr bool IsLatent() const { return v_dim == kLatentValueDim; }
  constexpr bool IsPrefill() const { return !IsLatent() && qk_dim != kMhaKeyDim; }
  // The kernels of one width share a code object.
  constexpr int Width() const { return IsLatent() ? kLatentKeyDim : CeilDiv(qk_dim, 64) * 64; }
  // It has the loaders and LDS of its width, but multiplies fewer channels.
  constexpr bool IsTrimmed() const { return qk_dim < Width(); }
  constexpr bool MayPad() const { return HasRareOptions() || qk_dim != Width(); }

  // The waves of a latent kernel have the same rows, and each a share of the channels.
  constexpr int Shares() const { return IsLatent() ? tile.waves : 1; }
  constexpr int Rows() const { return tile.waves / Shares() * tile.wave_rows; }
  constexpr int StageBlocks() const { return tile.stage_keys / kBlockKeys; }
  // The keys of each stage that one wave loads.
  constexpr int WaveKeys() const { return tile.stage_keys / tile.waves; }
  // Of one row of a wave's Q.
  constexpr int QueryBytes() const { return qk_dim / Shares() * SizeOf(qk_type); }
  // Of one row in LDS.
  constexpr int RowBytes(KvSide side) const {
    return side == KvSide::kKeys ? Width() * SizeOf(qk_type) : CeilDiv(v_dim, 64) * 128;
  }

  // It has too few rows to be limited by anything but memory.
  constexpr bool OnlyStreams() const { return tile.streams || IsLatent(); }
  constexpr bool HasRareOptions() const { return IsGeneral() && IsPrefill(); }
  // The tuned kernels have a usual soft cap and given slopes: see kernel/score_options.h.
  constexpr bool HasScoreOptions() const { return !IsGeneral() && IsPrefill(); }
  // Whether scores become logits before their row max is taken, which serves any scale.
  constexpr bool MakesLogits() const { return IsGeneral() || IsLatent(); }
  constexpr bool TakesMaxLate() const { return MakesLogits() || tile.streams; }
  constexpr bool Widens(KvSide side) const {
    return kv_type != (side == KvSide::kKeys ? qk_type : type);
  }
  // Whether K and V cannot be copied to LDS as they are.
  constexpr bool Converts() const { return IsGeneral() || kv_type != type; }
};

// A latent kernel's LDS has a block of padded keys, and then each wave's share of their scores.
inline constexpr int kLatentBlockBytes = kBlockKeys * (2 * kLatentKeyDim + 2 * kChunkBytes);

constexpr int LatentLdsBytes(const AttentionConfig& config) {
  return kLatentBlockBytes + kBlockKeys * config.tile.waves * config.tile.wave_rows * 4;
}

// A row of a chip's kernel table.
struct AttentionKernel {
  const char* name = nullptr;
  AttentionConfig config;
  int threads = 0;
  int lds_bytes = 0;
  DataType chip_fp8 = DataType::kF8E4M3;  // The format that the chip converts itself.
};

// What plans know of a chip. Rough costs are counted in the time that a tile takes for one key.
struct AttentionCosts {
  int xcds = 0;
  int merge_keys = 0;  // Splitting, and the launch that merges, on a tile of 128 rows.
  int least_part_keys = 0;
  // Each compute unit should get about this many tiles to even out its load with.
  int tiles_to_balance = 0;
  int wave_size = 0;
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

// What not every kernel reads.
struct RareOptions {
  const uint8_t* mask = nullptr;
  const int32_t* mask_indptr = nullptr;
  const float* alibi_slopes = nullptr;
  const int32_t* q_positions = nullptr;
  const int32_t* kv_position_offsets = nullptr;
  DataType q_type = DataType::kBf16;
  DataType kv_type = DataType::kBf16;
  bool rope = false;
  int alibi_heads = 0;  // The power of two from which the slopes follow; 0 without ALiBi.
  float soft_cap = 0;   // In log2 units.
  // Where these are less than the kernel's, it reads the last channels again in place of the rest.
  int qk_dim = 0;
  int v_dim = 0;
  RopeStep rope_steps[kMaxHeadDim / 2] = {};  // For each pair of channels.

  constexpr bool ChangesLogits() const {
    return mask != nullptr || alibi_slopes != nullptr || alibi_heads != 0 || soft_cap != 0;
  }
};

struct ScaleParams {
  const float* data = nullptr;
  int request_stride = 0;
  int head_stride = 0;
};

// A kernel that takes a row's maximum before it scales needs at least this scale.
inline constexpr float kLeastPlainScale = 0x1p-100F;

// The tuned kernels hold a capped logit to 2^-23 of the cap. This is in log2 units.
inline constexpr float kLargestUsualCap = 192;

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
  // weights. It is then stored so many bytes after the first part's lse, and added after the merge.
  int64_t offset_distance = 0;
};

// Every workgroup of a balanced split reads all lengths.
inline constexpr int kMostBalancedRequests = 1024;

// A split that follows the requests' real lengths: see kernel/balance.h. Each part of a split tile
// has a slot of the workspace.
struct BalancedSplit {
  int shares = 0;  // Into which each KV head's work is divided. 0 without such a split.
  float most_per_iteration = 0;  // Parts.
  int most_tile_keys = 0;
  Divisor tile_rows;
  int slot_rows = 0;
  // f32 [kv_heads, Slots(), slot_rows], with v_dim channels in the first.
  char* o = nullptr;
  char* lse = nullptr;
  int64_t offset_distance = 0;  // See AttentionResult.

  constexpr int Slots() const { return shares + shares / 64 + 1; }
};

// The run-time argument of a kernel.
struct AttentionParams {
  AttentionGrid grid;
  int requests = 0;
  bool tiles_numbered_through = false;  // See FirstTileOfRequest().
  bool has_device_scales = false;
  Divisor group;  // Query heads per KV head.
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
  const int32_t* kv_indptr = nullptr;  // Null with a block table.
  const int32_t* page_indices = nullptr;
  // Of each request's last page, or with a block table of the request.
  const int32_t* kv_lengths = nullptr;
  int table_stride = 0;
  BalancedSplit balance;
  HeadsParams q;
  HeadsParams k;
  HeadsParams v;
  AttentionResult result;
  ScaleParams q_descale;
  ScaleParams k_descale;
  ScaleParams v_descale;
  ScaleParams o_descale;
  RareOptions options;

  constexpr bool IsPaged() const { return kv_lengths != nullptr; }
};

inline constexpr const char* kMergeSlotsKernel = "merge_attention_slots";

// Latency is all that a short merge costs, so a lane reads several parts at once.
inline constexpr int kPartsAtOnce = 4;

struct MergeSlotsParams {
  Divisor kv_heads;
  Divisor waves_per_slot;
  Divisor runs;  // Of kMergeChannels, in a row.
  AttentionParams call;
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
  int channels = 0;
  Divisor heads;
  Divisor tokens;
  float to_log2 = 1;    // From the parts' lse.
  float from_log2 = 1;  // And back.
  float lse_scale = 1;  // From the parts' base to the result's.
  float output_scale = 1;
  // These two need `group`.
  ScaleParams v_descale;
  ScaleParams o_descale;
  Divisor group;
  Saturation saturation;
  DataType part_type = DataType::kF32;
  DataType output = DataType::kF32;
  bool accumulate = false;
  int64_t offset_distance = 0;  // See AttentionResult.
};

inline constexpr float kLog2OfE = std::numbers::log2e_v<float>;
inline constexpr float kLogOf2 = std::numbers::ln2_v<float>;

}  // namespace lockstep
