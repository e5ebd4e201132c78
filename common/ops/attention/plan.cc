#include "common/ops/attention/plan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/status/status.h"
#include "common/device/layout.h"

namespace lockstep {
namespace {

constexpr int64_t kMostSplitBytes = 128 << 20;

// What every tuned kernel of prefill or MHA asks for.
bool IsUsual(const AttentionCall& call) {
  // A general kernel rounds differently, so with batch invariance a call's size must not decide.
  const auto is_aligned = call.numerics == Numerics::kBatchInvariant
                              ? &StoredHeads::IsAlignedAtAnyExtent
                              : &StoredHeads::IsAligned;
  const RareOptions& options = call.params.options;
  return call.params.logit_scale >= kLeastPlainScale && !options.rope && options.mask == nullptr &&
         options.alibi_heads == 0 && options.soft_cap <= kLargestUsualCap &&
         (call.k.*is_aligned)(kChunkBytes) && (call.v.*is_aligned)(kChunkBytes);
}

bool HasTypesOf(const AttentionKernel& kernel, const AttentionCall& call) {
  const RareOptions& options = call.params.options;
  const DataType output = call.params.result.type;
  return options.kv_type == kernel.config.kv_type &&
         (options.q_type == kernel.config.qk_type || options.q_type == options.kv_type) &&
         (SizeOf(output) > 1 || output == kernel.chip_fp8);
}

// Rows must not overlap, and a stage's offsets must stay below 2^31.
bool HasDenseRows(const AttentionCall& call) {
  const auto is_dense = [&](const HeadsParams& heads, int dim) {
    return heads.token >= dim * SizeOf(call.params.options.kv_type) &&
           heads.token < (int64_t{1} << 31) / kIterationKeys;
  };
  return is_dense(call.params.k, call.qk_dim) && is_dense(call.params.v, call.v_dim);
}

// The first kind of loader that serves the call.
KvLoader LeastLoader(const AttentionCall& call) {
  const AttentionParams& params = call.params;
  if (!HasDenseRows(call)) return KvLoader::kPaged;
  if (!params.IsPaged()) return KvLoader::kDense;
  return params.page_size.value % kRunKeys == 0 ? KvLoader::kRuns : KvLoader::kPaged;
}

// Only kernels of the lowest rank that serves a call are worth an estimate. Those that round
// differently have different ranks, so that the size of a batch cannot choose between them.
int RankOf(const AttentionConfig& config, const AttentionCall& call) {
  const int64_t rows = call.max_q_len * call.params.group.value;
  if (config.IsLatent()) return rows > config.Rows() ? kAllKeys - config.Rows() : config.Rows();
  if (config.tile.streams) return rows <= config.Rows() ? 0 : kAllKeys;
  return config.IsGeneral() ? kAllKeys - 1
                            : config.QueryBytes() + 2 * config.v_dim - (config.tile.caps ? 1 : 0);
}

// With batch invariance, paging must not decide the rank either. So it is that of a kernel which
// would serve the call in pages of any size.
bool DependsOnPaging(const AttentionConfig& config, const AttentionCall& call) {
  return call.numerics == Numerics::kBatchInvariant && call.may_be_paged && !config.IsLatent() &&
         config.loader < KvLoader::kPaged;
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
int64_t LongestTileKeys(const AttentionCall& call, const AttentionConfig& config) {
  const AttentionParams& params = call.params;
  const int64_t tokens = std::min<int64_t>(call.max_q_len, config.Rows() / params.group.value + 1);
  return std::min(call.max_kv_len,
                  params.window_left + std::min(call.max_q_len, params.window_right + tokens));
}

// Whether a request's first tiles may see fewer keys than its last.
bool IsTriangular(const AttentionCall& call, const AttentionConfig& config) {
  return call.max_q_len * call.params.group.value > config.Rows() &&
         call.params.window_right < call.max_q_len && call.params.window_left >= call.max_kv_len;
}

// In units that only compare kernels. It takes the requests to be as long as the bounds allow.
double EstimateTime(const AttentionCall& call, const AttentionConfig& config,
                    const BalancedSplit& split, int even_parts, const AttentionChip& chip) {
  const auto tiles = static_cast<double>(Tiles(call, config.Rows()).Count() * call.kv_heads);
  auto longest = static_cast<double>(LongestTileKeys(call, config));
  double shortest =
      IsTriangular(call, config) ? std::max<double>(longest - call.max_q_len, 0) : longest;
  const double keys = tiles * (longest + shortest) / 2;
  double workgroups = tiles * even_parts;
  longest /= even_parts;
  shortest /= even_parts;
  if (split.shares != 0) {
    const double share = std::max<double>(tiles * longest / (split.shares * call.kv_heads),
                                          kIterationKeys / split.most_per_iteration);
    const double parts = std::max(std::floor(1.01 * longest / share), 1.0);
    longest /= parts;
    shortest = std::min(shortest, longest);
    workgroups = std::max(tiles, keys / longest);
  }
  // The long tiles go first, so the last round of workgroups takes only as long as the shortest.
  const AttentionTiling& tile = config.tile;
  const double rounds = workgroups / chip.compute_units;
  const double busy = keys / chip.compute_units + rounds * tile.start_keys +
                      (std::ceil(rounds) - rounds) * (shortest + tile.start_keys);
  const int percent_alone = tile.percent_alone != 0 ? tile.percent_alone : tile.percent_of_peak;
  const double time = config.Rows() * std::max(busy / tile.percent_of_peak,
                                               (longest + tile.start_keys) / percent_alone);
  if (split.shares == 0 && even_parts == 1) return time;
  // Shares come out uneven, and each part's result passes through memory in f32.
  const double unevenness = split.shares != 0 ? 1.3 : 1;
  constexpr int kPartKeys = 600;
  return unevenness * time +
         (rounds * config.Rows() * kPartKeys + 128.0 * chip.costs.merge_keys) / 100;
}

int64_t PartBytes(const AttentionCall& call) {
  return call.Rows() * (call.v_dim + 1) * int64_t{sizeof(float)};
}

// See AttentionResult::offset_distance.
int64_t OffsetBytes(const AttentionCall& call) {
  return call.params.options.alibi_heads != 0 ? call.Rows() * int64_t{sizeof(float)} : 0;
}

int64_t SlotBytes(const AttentionCall& call, int slot_rows) {
  return int64_t{slot_rows} * (call.v_dim + 2) * int64_t{sizeof(float)};
}

// The host sees only the longest request, which may be far longer than the rest.
bool MayBeSkewed(const AttentionCall& call, const AttentionConfig& config) {
  constexpr int kTolerableKeys = 1024;
  const int64_t keys = LongestTileKeys(call, config);
  return call.params.qo_indptr != nullptr && call.params.requests > 1 && keys > kTolerableKeys &&
         keys > 2 * call.max_q_len;
}

// Gives each compute unit `per_unit` shares. It has none if the keys are too few to split.
BalancedSplit BalanceOf(const AttentionCall& call, const AttentionConfig& config, int per_unit,
                        const AttentionChip& chip, int64_t workspace_bytes) {
  const int64_t keys = LongestTileKeys(call, config);
  const int least_keys = config.OnlyStreams() ? 2 * kIterationKeys : chip.costs.least_part_keys;
  if (keys < 2 * least_keys || call.split.parts != 0 ||
      call.params.requests > kMostBalancedRequests)
    return {};
  BalancedSplit split = {.most_per_iteration = static_cast<float>(kIterationKeys) / least_keys,
                         .most_tile_keys = static_cast<int>(keys),
                         .tile_rows = Divisor::Of(config.Rows()),
                         .slot_rows = static_cast<int>(std::min<int64_t>(
                             config.Rows(), call.max_q_len * call.params.group.value))};
  const int64_t most_work = Tiles(call, config.Rows()).Count() * CeilDiv<int64_t>(keys, least_keys);
  split.shares =
      static_cast<int>(std::min<int64_t>(per_unit * chip.compute_units / call.kv_heads, most_work));
  const int64_t most_slots = std::min(workspace_bytes, kMostSplitBytes) /
                             (SlotBytes(call, split.slot_rows) * call.kv_heads);
  while (split.shares > 1 && split.Slots() > most_slots) split.shares -= CeilDiv(split.shares, 16);
  return split.shares > 1 ? split : BalancedSplit();
}

struct Choice {
  const AttentionKernel* kernel = nullptr;
  BalancedSplit split;
  double time = std::numeric_limits<double>::infinity();
  int even_parts = 1;
};

// The tiles of a prompt have every length, and shares would leave some whole at nearly two. So each
// is cut into the same number of parts.
Choice ChooseEvenSplit(const AttentionKernel& kernel, const AttentionCall& call,
                       const AttentionChip& chip, int64_t workspace_bytes) {
  constexpr int kMostParts = 4;
  Choice best;
  for (int parts = 1; parts <= kMostParts; ++parts) {
    const bool fits =
        parts * PartBytes(call) + OffsetBytes(call) <= std::min(workspace_bytes, kMostSplitBytes);
    if (parts > 1 && (call.split.parts != 0 || !fits)) break;
    const double time = EstimateTime(call, kernel.config, {}, parts, chip);
    if (time < best.time) best = {&kernel, {}, time, parts};
  }
  return best;
}

Choice ChooseSplit(const AttentionKernel& kernel, const AttentionCall& call,
                   const AttentionChip& chip, int64_t workspace_bytes) {
  const AttentionConfig& config = kernel.config;
  const auto split = [&](int per_unit) {
    return BalanceOf(call, config, per_unit, chip, workspace_bytes);
  };
  if (config.OnlyStreams()) {
    // Tiles that share their keys are limited by arithmetic, which takes all the waves that fit.
    const bool shares_keys = call.max_q_len * call.params.group.value > config.Rows();
    const int streams = shares_keys ? config.tile.waves_per_simd : config.tile.streams_per_unit;
    const bool is_full =
        Tiles(call, config.Rows()).Count() * call.kv_heads >= streams * chip.compute_units;
    return {&kernel, is_full && !MayBeSkewed(call, config) ? BalancedSplit() : split(streams), 0};
  }
  if (IsTriangular(call, config) && LongestTileKeys(call, config) <= 2 * call.max_q_len)
    return ChooseEvenSplit(kernel, call, chip, workspace_bytes);
  const bool has_few_rows = call.max_q_len * call.params.group.value <= config.tile.wave_rows;
  const int least = has_few_rows ? config.tile.streams_per_unit : MayBeSkewed(call, config) ? 6 : 0;
  Choice best;
  for (int per_unit = least; per_unit <= (least == 0 ? 2 : least); ++per_unit) {
    const BalancedSplit each = split(per_unit);
    const double time = EstimateTime(call, config, each, 1, chip);
    if (time < best.time) best = {&kernel, each, time};
  }
  return best;
}

absl::StatusOr<AttentionPlan> Complete(const AttentionKernel& kernel, int parts,
                                       const BalancedSplit& balance, const AttentionCall& call,
                                       const AttentionChip& chip) {
  const Tiles tiles(call, kernel.config.Rows());
  constexpr int64_t kMaxTiles = int64_t{1} << 28;
  if (tiles.Count() > kMaxTiles / call.kv_heads / parts) {
    return InvalidField("the problem needs more than ", kMaxTiles, " workgroups");
  }
  const bool through = tiles.numbered_through < tiles.of_equal_requests;
  AttentionGrid::Extents extents = {
      .kv_heads = call.kv_heads,
      .requests = through ? 1 : call.params.requests,
      .tiles = static_cast<int>(through ? tiles.numbered_through : tiles.of_longest_request),
      .parts = parts};
  int64_t workspace_bytes = parts > 1 ? parts * PartBytes(call) + OffsetBytes(call) : 0;
  if (balance.shares != 0) {
    extents = {call.kv_heads, 1, static_cast<int>(tiles.Count()) + balance.Slots(), 1};
    workspace_bytes = SlotBytes(call, balance.slot_rows) * balance.Slots() * call.kv_heads;
  }
  const int xcds = chip.costs.xcds;
  const AttentionGrid grid = AttentionGrid::Of(
      extents, xcds, chip.costs.tiles_to_balance * CeilDiv(chip.compute_units, xcds));
  return AttentionPlan{.kernel = &kernel,
                       .parts = parts,
                       .balance = balance,
                       .workspace_bytes = workspace_bytes,
                       .tiles_numbered_through = through,
                       .grid = grid,
                       .workgroups = xcds * grid.WorkgroupsPerXcd()};
}

}  // namespace

bool Serves(const AttentionKernel& kernel, const AttentionCall& call) {
  const AttentionConfig& config = kernel.config;
  if (call.numerics == Numerics::kReproducible || config.type != call.type ||
      config.Width() != call.Width()) {
    return false;
  }
  if (config.IsGeneral()) return true;
  if (!HasTypesOf(kernel, call)) return false;
  if (config.IsLatent()) return true;
  const bool fits = config.IsTrimmed() ? call.qk_dim <= Min(config.qk_dim, config.v_dim)
                                       : call.qk_dim == config.qk_dim;
  // A streaming kernel has an order of summation of its own.
  if (config.tile.streams && call.numerics == Numerics::kBatchInvariant) return false;
  if (config.tile.caps && call.params.options.soft_cap == 0) return false;
  return fits && IsUsual(call) && config.loader >= LeastLoader(call);
}

absl::StatusOr<AttentionPlan> PlanAttention(std::span<const AttentionKernel> kernels,
                                            const AttentionCall& call, const AttentionChip& chip,
                                            int64_t workspace_bytes) {
  if (!call.HasWork()) return AttentionPlan{};
  std::pair least = {true, std::numeric_limits<int>::max()};
  for (const AttentionKernel& kernel : kernels) {
    if (!Serves(kernel, call)) continue;
    least = std::min(least, {DependsOnPaging(kernel.config, call), RankOf(kernel.config, call)});
  }
  const int rank = least.second;
  Choice best;
  for (const AttentionKernel& kernel : kernels) {
    if (RankOf(kernel.config, call) != rank || !Serves(kernel, call)) continue;
    const Choice choice = ChooseSplit(kernel, call, chip, workspace_bytes);
    if (choice.time < best.time) best = choice;  // A tie goes to the earlier row of the table.
  }
  if (best.kernel == nullptr) return absl::UnimplementedError("no kernel serves these arguments");
  return Complete(*best.kernel,
                  static_cast<int>(std::max<int64_t>(call.split.parts, best.even_parts)),
                  best.split, call, chip);
}

}  // namespace lockstep
