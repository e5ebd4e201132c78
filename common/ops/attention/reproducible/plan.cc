#include "common/ops/attention/reproducible/plan.h"

#include <algorithm>

#include "absl/status/status.h"
#include "common/device/layout.h"
#include "common/ops/attention/grid.h"
#include "common/ops/attention/tensor.h"
#include "common/runtime/status_macros.h"

namespace lockstep::reproducible::attention {
namespace {

#define LOCKSTEP_PROMPT(name, qk, v)                          \
  Kernel{"reproducible_slice_" #name, Role::kSlice, {qk, v}}, \
      Kernel{"reproducible_prompt_" #name, Role::kPrompt, {qk, v}},
#define LOCKSTEP_DECODE(name, qk, v, cache_bytes) \
  Kernel{"reproducible_decode_" #name, Role::kDecode, {qk, v}, cache_bytes},
constexpr std::array kKernels = {LOCKSTEP_REPRODUCIBLE_PROMPTS(LOCKSTEP_PROMPT)
                                     LOCKSTEP_REPRODUCIBLE_DECODES(LOCKSTEP_DECODE)};
#undef LOCKSTEP_PROMPT
#undef LOCKSTEP_DECODE

// It has no name if there is none. Every valid call has one for decodes.
Kernel KernelFor(const AttentionCall& call, Role role) {
  const auto* const found = std::ranges::find_if(kKernels, [&](const Kernel& each) {
    return each.role == role && each.widths.qk == call.Width() &&
           (each.cache_bytes == 0 || each.cache_bytes == SizeOf(call.params.options.kv_type));
  });
  return found != kKernels.end() ? *found : Kernel{};
}

constexpr int64_t kMostWorkspaceBytes = 128 << 20;
constexpr int64_t kMostWorkgroups = int64_t{1} << 28;
// In a batch with prompts, a request with more rows is one of them.
constexpr int kUsualDecodeRows = 2 * kWaveRows;

class Planner {
 public:
  Planner(const AttentionCall& call, const AttentionChip& chip, int64_t workspace_bytes)
      : call_(call),
        chip_(chip),
        widths_(KernelFor(call, Role::kDecode).widths),
        requests_(call.params.requests),
        rows_(call.max_q_len * call.params.group.value) {
    // Each workgroup that uses the workspace reads all lengths.
    if (call.split.parts == 1 || requests_ > kMostBalancedRequests) return;
    head_bytes_ =
        std::min(call.split.parts > 1 ? INT64_MAX : workspace_bytes, kMostWorkspaceBytes) /
        call.kv_heads;
  }

  absl::StatusOr<Plan> Make() && {
    const bool is_mixed = call_.params.qo_indptr != nullptr && requests_ > 1;
    most_decode_rows_ = TakesAllAsDecodes() ? rows_ : is_mixed ? kUsualDecodeRows : 0;
    if (most_decode_rows_ < rows_) LOCKSTEP_RETURN_IF_ERROR(AddPrompts());
    if (most_decode_rows_ > 0) LOCKSTEP_RETURN_IF_ERROR(AddDecodes());
    plan_.kernel = NameOf(most_decode_rows_ < rows_ ? Role::kPrompt : Role::kDecode);
    return plan_;
  }

 private:
  std::string_view NameOf(Role role) const { return KernelFor(call_, role).name; }

  // The most blocks or segments that hold the keys which a request sees.
  int64_t MostSpans(int span) const {
    const int64_t in_window = call_.params.window_left + call_.max_q_len;
    return std::max<int64_t>(std::min(CeilDiv(call_.max_kv_len, span), in_window / span + 2), 1);
  }

  // Of one KV head.
  int64_t AllRows() const { return call_.sequences * call_.tokens * call_.params.group.value; }
  int64_t Tiles(int64_t rows, int tile_rows) const {
    const int64_t if_equal = CeilDiv(rows, tile_rows) * requests_;
    if (call_.params.qo_indptr == nullptr) return if_equal;
    return std::min(if_equal, AllRows() / tile_rows + requests_);
  }

  // A prompt's tile is never split, so a few short prompts would leave the chip idle.
  bool TakesAllAsDecodes() const {
    if (NameOf(Role::kPrompt).empty() || rows_ <= kUsualDecodeRows || call_.split.parts > 1)
      return true;
    const int64_t prompts = std::clamp<int64_t>(AllRows() / rows_, 1, requests_);
    const auto rounds = [&](int tile_rows) {
      return static_cast<double>(prompts * CeilDiv(rows_, tile_rows) * call_.kv_heads) /
             chip_.compute_units;
    };
    const double shortest_part = head_bytes_ > 0 ? 1.0 / MostSpans(kSegment) : 1;
    // A decode's workgroup takes about half as long for a block.
    return std::max(rounds(kWaveRows), shortest_part) / 2 <
               std::max(rounds(widths_.PromptRows()), 1.0) &&
           MostSpans(kSegment) > 1;
  }

  Params Common() const {
    return {.call = call_.params,
            .most_decode_rows = static_cast<int>(most_decode_rows_),
            .workspace = static_cast<char*>(call_.split.workspace),
            .widths = widths_};
  }

  // Its workgroups have `each` times `tiles` places for each request.
  absl::Status Add(std::string_view kernel, int waves, Params params, int64_t requests,
                   int64_t tiles, int64_t each) {
    if (requests * tiles > kMostWorkgroups / call_.kv_heads / each)
      return InvalidField("the problem needs more than ", kMostWorkgroups, " workgroups");
    const int xcds = chip_.costs.xcds;
    params.call.grid =
        AttentionGrid::Of({call_.kv_heads, static_cast<int>(requests), static_cast<int>(tiles),
                           static_cast<int>(each)},
                          xcds, chip_.costs.tiles_to_balance * CeilDiv(chip_.compute_units, xcds));
    plan_.steps.at(plan_.step_count++) = {
        {kernel, xcds * params.call.grid.WorkgroupsPerXcd(), waves * chip_.costs.wave_size},
        params};
    return absl::OkStatus();
  }

  // A workgroup for each tile of the requests with up to so many rows.
  absl::Status AddTiles(std::string_view kernel, int waves, Params params, int64_t rows,
                        int tile_rows) {
    const int64_t tiles = Tiles(rows, tile_rows);
    params.call.tiles_numbered_through = tiles < CeilDiv(rows, tile_rows) * requests_;
    const int64_t requests = params.call.tiles_numbered_through ? 1 : requests_;
    return Add(kernel, waves, params, requests, tiles / requests, 1);
  }

  // Claims room for up to `wanted` things of that size for each KV head, and says for how many.
  int Reserve(int64_t wanted, int bytes) {
    const int64_t count = std::min(wanted, head_bytes_ / bytes);
    plan_.workspace_bytes = std::max(plan_.workspace_bytes, count * bytes * call_.kv_heads);
    return static_cast<int>(count);
  }

  absl::Status AddPrompts() {
    Params params = Common();
    if (rows_ > kMostUnslicedRows) {
      const int64_t prompts = std::min(requests_, AllRows() / (kMostUnslicedRows + 1));
      params.capacity =
          Reserve(prompts * MostSpans(kBlock), widths_.Stages() * widths_.StageBytes());
    }
    plan_.slices = params.capacity > 0;
    if (plan_.slices) {
      LOCKSTEP_RETURN_IF_ERROR(
          Add(NameOf(Role::kSlice), kSlicingWaves, params, 1, params.capacity, widths_.Stages()));
    }
    return AddTiles(NameOf(Role::kPrompt), widths_.PromptWaves(), params, rows_,
                    widths_.PromptRows());
  }

  absl::Status AddDecodes() {
    constexpr int kPartsPerUnit = 8;
    Params params = Common();
    const int64_t rows = most_decode_rows_;
    const int64_t all_rows = std::min(requests_ * rows, AllRows());
    const int64_t segments = MostSpans(kSegment);
    params.parts = static_cast<int>(call_.split.parts);
    params.shares = static_cast<int>(kPartsPerUnit * chip_.compute_units / call_.kv_heads);
    if (segments > 1 && (params.parts > 1 || params.shares > CeilDiv(rows, kWaveRows)))
      params.capacity = Reserve(all_rows * segments, widths_.SlotBytes());
    if (params.capacity == 0)
      return AddTiles(NameOf(Role::kDecode), kDecodeWaves, params, rows, kWaveRows);

    const int64_t tiles = Tiles(rows, kWaveRows);
    const int64_t parts =
        std::min(tiles * segments, params.parts > 1 ? tiles * params.parts : tiles + params.shares);
    LOCKSTEP_RETURN_IF_ERROR(Add(NameOf(Role::kDecode), kDecodeWaves, params, 1, parts, 1));
    // A row that is split has at least two slots.
    const int64_t split_rows = std::clamp<int64_t>(params.capacity / 2, 1, all_rows);
    const int64_t pieces = split_rows * widths_.v / kJoinThreads + std::min(requests_, split_rows);
    plan_.joins = true;
    return Add(kJoinKernel, kJoinThreads / chip_.costs.wave_size, params, 1, pieces, 1);
  }

  const AttentionCall& call_;
  const AttentionChip& chip_;
  Widths widths_;
  int64_t requests_;
  int64_t rows_;            // The most that a request has for one KV head.
  int64_t head_bytes_ = 0;  // Of the workspace, for each KV head.
  int64_t most_decode_rows_ = 0;
  Plan plan_;
};

}  // namespace

std::span<const Kernel> Kernels() { return kKernels; }

absl::StatusOr<Plan> PlanCall(const AttentionCall& call, const AttentionChip& chip,
                              int64_t workspace_bytes) {
  if (!call.HasWork()) return Plan{};
  return Planner(call, chip, workspace_bytes).Make();
}

}  // namespace lockstep::reproducible::attention
