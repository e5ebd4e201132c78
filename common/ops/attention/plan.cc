#include "common/ops/attention/plan.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/status/status.h"
#include "common/device/layout.h"
#include "common/ops/attention/reproducible_config.h"

namespace lockstep {
namespace {

// The first kind of loader that serves the call.
KvLoader LeastLoader(const AttentionCall& call) {
  const AttentionParams& params = call.params;
  // The others take a row's maximum before they scale, and divide by the scale.
  const bool plain_scale = params.logit_scale >= 0x1p-100F;
  // A general kernel rounds differently, so with batch invariance a call's size must not decide.
  const auto is_aligned = call.numerics == Numerics::kBatchInvariant
                              ? &StoredHeads::IsAlignedAtAnyExtent
                              : &StoredHeads::IsAligned;
  if (!plain_scale || params.options.Any(call.type) || !(call.k.*is_aligned)(kChunkBytes) ||
      !(call.v.*is_aligned)(kChunkBytes)) {
    return KvLoader::kGeneral;
  }
  // Rows must not overlap, and a stage's offsets must stay below 2^31.
  const auto is_dense = [&](const HeadsParams& heads, int dim) {
    return heads.token >= dim * SizeOf(call.type) &&
           heads.token < (int64_t{1} << 31) / kIterationKeys;
  };
  const bool dense =
      !params.IsPaged() && is_dense(params.k, call.qk_dim) && is_dense(params.v, call.v_dim);
  if (dense) return KvLoader::kDense;
  return params.page_size.value % kRunKeys == 0 ? KvLoader::kRuns : KvLoader::kPaged;
}

// The tiles of one KV head.
struct Tiles {
  int64_t of_longest_request;
  int64_t of_equal_requests;
  int64_t numbered_through;

  Tiles(const AttentionCall& call, int tile_rows) {
    const AttentionParams& params = call.params;
    of_longest_request = CeilDiv(call.max_q_len * params.group.value, tile_rows);
    of_equal_requests = of_longest_request * params.requests;
    numbered_through = params.qo_indptr == nullptr
                           ? of_equal_requests
                           : call.tokens * params.group.value / tile_rows + params.requests;
  }
  int64_t Count() const { return std::min(of_equal_requests, numbered_through); }
};

// The most keys that a tile can see.
int64_t LongestTileKeys(const AttentionCall& call) {
  return std::min(call.max_kv_len, call.params.window_left + call.max_q_len);
}

// The workgroups that the chip runs at once. Those with one wave's rows only stream their keys.
int ConcurrentWorkgroups(const AttentionCall& call, const AttentionConfig& config,
                         const AttentionChip& chip) {
  const bool streams = call.max_q_len * call.params.group.value <= config.tile.wave_rows;
  return chip.compute_units * (streams ? config.tile.streams_per_unit : 1);
}

double EstimateTime(const AttentionCall& call, const AttentionConfig& config, int parts,
                    const AttentionChip& chip) {
  const AttentionParams& params = call.params;
  const auto tiles = static_cast<double>(Tiles(call, config.Rows()).Count() * call.kv_heads);
  const double tile_rows = static_cast<double>(call.Rows()) / tiles;
  const double start =
      chip.costs.tile_start_keys + (parts > 1 ? chip.costs.part_keys_per_row * tile_rows : 0);
  const bool causal = params.window_right == 0;
  const int64_t window = params.window_left + config.Rows() / params.group.value;
  const auto longest =
      static_cast<double>(causal ? std::min(call.max_kv_len, window) : LongestTileKeys(call));
  const double shortest =
      causal ? std::clamp<double>(call.max_kv_len - call.max_q_len, 0, longest) : longest;
  // The long tiles go first, so the last batch of workgroups takes only as long as the shortest.
  const double batches = tiles * parts / ConcurrentWorkgroups(call, config, chip);
  const double in_batches = batches * ((longest + shortest) / 2 / parts + start) +
                            (std::ceil(batches) - batches) * (shortest / parts + start);
  const double keys = std::max(in_batches, longest / parts + start) +
                      (parts > 1 ? chip.costs.merge_launch_keys : 0);
  return keys * config.Rows() / config.tile.percent_of_peak;
}

int64_t PartBytes(const AttentionCall& call) {
  return call.Rows() * (call.v_dim + 1) * int64_t{sizeof(float)};
}

// See AttentionResult::offsets_apart.
int64_t OffsetBytes(const AttentionCall& call) {
  return call.params.options.alibi_heads != 0 ? call.Rows() * int64_t{sizeof(float)} : 0;
}

// Only a call that leaves compute units idle is split.
int MostUsefulParts(const AttentionCall& call, const AttentionConfig& config,
                    const AttentionChip& chip, int64_t workspace_bytes) {
  const int64_t tiles = Tiles(call, config.Rows()).Count() * call.kv_heads;
  if (tiles >= ConcurrentWorkgroups(call, config, chip)) return 1;
  const int64_t most = std::min({LongestTileKeys(call) / chip.costs.least_part_keys,
                                 chip.costs.tiles_to_balance * chip.compute_units / tiles,
                                 (workspace_bytes - OffsetBytes(call)) / PartBytes(call)});
  return static_cast<int>(std::clamp<int64_t>(most, 1, kMaxKvSplits));
}

absl::StatusOr<AttentionPlan> Complete(const AttentionKernel& kernel, int parts,
                                       const AttentionCall& call, const AttentionChip& chip) {
  const Tiles tiles(call, kernel.config.Rows());
  constexpr int64_t kMaxTiles = int64_t{1} << 28;
  if (tiles.Count() > kMaxTiles / call.kv_heads / parts) {
    return InvalidField("the problem needs more than ", kMaxTiles, " workgroups");
  }
  const bool through = tiles.numbered_through < tiles.of_equal_requests;
  const AttentionGrid::Extents extents = {
      .kv_heads = call.kv_heads,
      .requests = through ? 1 : call.params.requests,
      .tiles = static_cast<int>(through ? tiles.numbered_through : tiles.of_longest_request),
      .parts = parts};
  const int xcds = chip.costs.xcds;
  const AttentionGrid grid = AttentionGrid::Of(
      extents, xcds, chip.costs.tiles_to_balance * CeilDiv(chip.compute_units, xcds));
  return AttentionPlan{
      .kernel = &kernel,
      .parts = parts,
      .workspace_bytes = parts > 1 ? parts * PartBytes(call) + OffsetBytes(call) : 0,
      .tiles_numbered_through = through,
      .grid = grid,
      .workgroups = xcds * grid.WorkgroupsPerXcd()};
}

}  // namespace

bool Serves(const AttentionKernel& kernel, const AttentionCall& call) {
  const AttentionConfig& config = kernel.config;
  return call.numerics != Numerics::kReproducible && config.type == call.type &&
         config.qk_dim == call.qk_dim && config.v_dim == call.v_dim &&
         config.loader >= LeastLoader(call);
}

absl::StatusOr<AttentionPlan> PlanAttention(std::span<const AttentionKernel> kernels,
                                            const AttentionCall& call, const AttentionChip& chip,
                                            int64_t workspace_bytes) {
  if (!call.HasWork()) return AttentionPlan{};
  if (call.numerics == Numerics::kReproducible) {
    return Complete(reproducible::kAttentionKernels[call.v_dim / 128], 1, call, chip);
  }
  const AttentionKernel* best = nullptr;
  int best_parts = 1;
  double best_time = std::numeric_limits<double>::infinity();
  const auto least_parts = static_cast<int>(std::max<int64_t>(call.split.parts, 1));
  // A general kernel is never the fastest where another serves, whatever its tile.
  const bool general_only = std::ranges::none_of(kernels, [&](const AttentionKernel& kernel) {
    return !kernel.config.IsGeneral() && Serves(kernel, call);
  });
  for (const AttentionKernel& kernel : kernels) {
    if (kernel.config.IsGeneral() != general_only || !Serves(kernel, call)) continue;
    const int most_parts = call.split.parts == 0
                               ? MostUsefulParts(call, kernel.config, chip, workspace_bytes)
                               : least_parts;
    for (int parts = least_parts; parts <= most_parts; ++parts) {
      const double time = EstimateTime(call, kernel.config, parts, chip);
      if (time >= best_time) continue;  // A tie goes to the earlier row of the table.
      best = &kernel;
      best_parts = parts;
      best_time = time;
    }
  }
  if (best == nullptr) return absl::UnimplementedError("no kernel serves these arguments");
  return Complete(*best, best_parts, call, chip);
}

}  // namespace lockstep
