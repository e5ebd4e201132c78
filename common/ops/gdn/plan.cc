#include "common/ops/gdn/plan.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>

#include "common/attention.h"
#include "common/data_type.h"
#include "common/device/divisor.h"
#include "common/device/layout.h"
#include "common/gdn.h"
#include "common/operator.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/ops/gdn/validation.h"

namespace lockstep {
namespace {

using Stage = GdnPlan::Stage;

constexpr double kNoTime = std::numeric_limits<double>::infinity();

int64_t ChunksOf(int64_t tokens) { return std::max<int64_t>(CeilDiv(tokens, gdn::kChunk), 1); }
int64_t Parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

int64_t MeanLength(const GdnBatch& batch) {
  return batch.total_tokens / std::max<int64_t>(batch.sequences, 1);
}

int64_t LengthBound(const GdnBatch& batch) {
  return std::min(batch.max_length.value_or(batch.total_tokens), GdnTokensPerRun(batch));
}

int64_t LikelyLongest(const GdnBatch& batch) {
  return std::min(batch.max_length.value_or(2 * MeanLength(batch)), GdnTokensPerRun(batch));
}

// One sequence's chunks follow each other, so time is at least the longest sequence's. Beyond that
// the compute units share the work, which wide slices do with fewer loads of the keys.
double ScanCycles(const GdnBatch& batch, const gdn::ScanKernel& kernel, double contention,
                  int compute_units) {
  const int64_t workgroups = batch.sequences * batch.heads * (batch.value_dim / kernel.slice);
  const int64_t chunks = std::max(ChunksOf(LikelyLongest(batch)),
                                  CeilDiv(workgroups, compute_units) * ChunksOf(MeanLength(batch)));
  const double busy_share = std::min(1.0, static_cast<double>(workgroups) / compute_units);
  return static_cast<double>(chunks * kernel.cycles_per_chunk) * (1 + contention * busy_share);
}

class Planner {
 public:
  Planner(const GdnTables& tables, const GdnArgs& args, int compute_units, bool may_split)
      : tables_(tables),
        args_(args),
        batch_(args.batch),
        units_(compute_units),
        chooses_freely_(args.numerics == Numerics::kFast && args.value_slice == 0),
        may_split_(may_split && chooses_freely_ && args.segment_tokens == 0) {}

  GdnPlan Plan() && {
    if (batch_.sequences == 0) return {};
    plan_.longest_decode = LongestDecode();
    if (plan_.longest_decode < gdn::kNever) AddChunks();
    if (plan_.longest_decode >= 0) AddTokens();
    return std::move(plan_);
  }

 private:
  int LongestDecode() const {
    const bool speculates = args_.checkpoints.every == 1;
    const int64_t with_checkpoints = speculates ? args_.checkpoints.width : -1;
    const int64_t longest = std::max(with_checkpoints, chooses_freely_ ? kMaxGdnDecodeTokens : -1);
    if (args_.numerics == Numerics::kReproducible || args_.token_by_token ||
        (speculates && args_.numerics == Numerics::kBatchInvariant) ||
        LengthBound(batch_) <= longest) {
      return gdn::kNever;
    }
    if (batch_.cu_seqlens == nullptr) return -1;
    // The decodes among prompts take a launch, which only many of them can repay.
    const int64_t most_decodes =
        batch_.sequences -
        Parts(batch_.total_tokens - batch_.sequences * longest, LengthBound(batch_) - longest);
    const bool pays =
        2 * std::min(most_decodes, batch_.sequences) * batch_.heads >= 3 * int64_t{units_};
    return static_cast<int>(pays ? longest : with_checkpoints);
  }

  void AddTokens() {
    const bool is_decode =
        args_.value_slice == 0 &&
        std::min<int64_t>(plan_.longest_decode, LikelyLongest(batch_)) <= 2 * kMaxGdnDecodeTokens;
    const reproducible::GdnKernel& kernel =
        SelectGdnTokenKernel(reproducible::kGdnKernels, batch_,
                             is_decode ? reproducible::kGdnDecodeSlice : args_.value_slice, units_);
    Add(Stage::kTokens, {kernel.name, 0, reproducible::kThreads}, batch_.sequences,
        batch_.value_dim / kernel.slice, kernel.slice);
  }

  void AddChunks() {
    const int64_t segment_chunks = ChooseSegmentChunks();
    if (batch_.total_tokens > 0) AddFactors();
    if (segment_chunks > 0 && segment_chunks < ChunksOf(LengthBound(batch_)))
      AddSplit(segment_chunks);
    Add(Stage::kOutputs, LaunchOf(Outputs()), plan_.cuts + batch_.sequences,
        batch_.value_dim / OutputSlice(), OutputSlice());
  }

  void AddFactors() {
    const int64_t places = batch_.cu_seqlens == nullptr
                               ? batch_.sequences * ChunksOf(GdnTokensPerRun(batch_))
                               : batch_.total_tokens / gdn::kChunk + batch_.sequences;
    const int64_t records = batch_.total_tokens * batch_.heads;
    plan_.factors = Reserve(records * gdn::kFactors * gdn::kFactorBytes);
    plan_.scales = Reserve(records * gdn::kScaleBytes);
    const auto copy_of = [&](const InputHeads& tensor, int64_t heads, int64_t channels) {
      return IsAligned(tensor, heads) ? GdnPlan::kAbsent
                                      : Reserve(2 * batch_.total_tokens * heads * channels);
    };
    plan_.q = copy_of(args_.q, batch_.key_heads, batch_.key_dim);
    plan_.k = copy_of(args_.k, batch_.key_heads, batch_.key_dim);
    plan_.v = copy_of(args_.v, batch_.heads, batch_.value_dim);
    if (std::max({plan_.q, plan_.k, plan_.v}) != GdnPlan::kAbsent) {
      Add(Stage::kAlign, {gdn::kAlignKernel, 0, gdn::kAlignThreads}, places, 1);
    }
    const char* const name = gdn::kFactorKernels[args_.type == DataType::kF16 ? 1 : 0];
    Add(Stage::kFactors, {name, 0, tables_.chip.wave_size}, places, 1);
  }

  void AddSplit(int64_t segment_chunks) {
    plan_.segment_tokens = static_cast<int>(segment_chunks * gdn::kChunk);
    plan_.cuts = static_cast<int>((batch_.total_tokens - 1) / plan_.segment_tokens);
    plan_.cut_records = Reserve(
        plan_.cuts * batch_.heads *
        gdn::CutRecordBytes(static_cast<int>(batch_.key_dim), static_cast<int>(batch_.value_dim)));
    Add(Stage::kMaps, LaunchOf(Maps()), plan_.cuts, MapSlices(), Maps().config.Slice());
    if (LengthBound(batch_) <= 2 * int64_t{plan_.segment_tokens}) return;
    plan_.chains_by_sequence = batch_.sequences <= plan_.cuts;
    Add(Stage::kChain,
        {gdn::kChainKernels[gdn::KeyDimIndex(batch_.key_dim)], 0,
         static_cast<int>(batch_.key_dim / gdn::kTile) * tables_.chip.wave_size},
        std::min<int64_t>(batch_.sequences, plan_.cuts), batch_.value_dim / gdn::kTile);
  }

  // A stride that the call never takes does not count.
  bool IsAligned(const InputHeads& tensor, int64_t heads) const {
    constexpr int kElements = kChunkBytes / 2;
    const bool has_outer = batch_.cu_seqlens == nullptr && batch_.sequences > 1;
    return reinterpret_cast<uintptr_t>(tensor.data) % kChunkBytes == 0 &&
           (GdnTokensPerRun(batch_) <= 1 || tensor.token_stride % kElements == 0) &&
           (heads == 1 || tensor.head_stride % kElements == 0) &&
           (!has_outer || tensor.outer_stride % kElements == 0);
  }

  int64_t Reserve(int64_t bytes) {
    constexpr int kLineBytes = 128;
    const int64_t start = CeilDiv(plan_.workspace_bytes, kLineBytes) * kLineBytes;
    plan_.workspace_bytes = start + bytes;
    return start;
  }

  // Workgroups that read the same keys share an XCD, if there are enough such groups to go round.
  // Otherwise each place is spread evenly over all XCDs, because lengths may differ.
  int Together(int64_t places, int64_t slices) const {
    const int xcds = tables_.chip.xcds;
    const int64_t sharers = slices * batch_.heads / batch_.key_heads;
    const bool has_many = sharers <= xcds && places * batch_.key_heads >= 2 * int64_t{xcds};
    return static_cast<int>(has_many ? sharers
                                     : std::max<int64_t>(1, slices * batch_.heads / xcds));
  }

  void Add(Stage stage, Launch launch, int64_t places, int64_t slices, int slice = 0) {
    const int together = Together(places, slices);
    const int round = together * tables_.chip.xcds;
    launch.workgroups = CeilDiv(places * batch_.heads * slices, round) * round;
    const auto divisor = [](int64_t value) { return Divisor::Of(static_cast<int>(value)); };
    plan_.steps.push_back({stage,
                           launch,
                           {divisor(together), divisor(batch_.heads * slices), divisor(slices),
                            static_cast<int>(places)},
                           slice});
  }

  Launch LaunchOf(const gdn::ChunkKernel& kernel) const {
    return {kernel.name, 0, 2 * gdn::kWaves * tables_.chip.wave_size, kernel.lds_bytes};
  }

  const gdn::ChunkKernel& KernelOf(gdn::Pass pass) const {
    return *std::ranges::find_if(tables_.chunks, [&](const gdn::ChunkKernel& each) {
      const gdn::Config& config = each.config;
      return config.pass == pass && config.type == args_.type && config.key_dim == batch_.key_dim;
    });
  }
  const gdn::ChunkKernel& Maps() const { return KernelOf(gdn::Pass::kMaps); }
  const gdn::ChunkKernel& Outputs() const { return KernelOf(gdn::Pass::kOutputs); }
  int64_t MapSlices() const {
    return CeilDiv(batch_.value_dim, Maps().config.Slice()) +
           CeilDiv(batch_.key_dim, Maps().config.Slice());
  }
  // Some waves of a workgroup sit out a narrower slice.
  int OutputSlice() const {
    return args_.value_slice != 0 ? static_cast<int>(args_.value_slice) : Outputs().config.Slice();
  }

  // 0 for whole sequences.
  int64_t ChooseSegmentChunks() const {
    if (!may_split_) return args_.segment_tokens / gdn::kChunk;
    // More would only lengthen the chain, or give workgroups more to set up than to do.
    constexpr int kMostSegments = 128;
    constexpr int kFewestChunks = 2;
    const int64_t longest = ChunksOf(LengthBound(batch_));
    int64_t best = 0;
    double least = kNoTime;
    for (int segments = 1; segments <= std::min<int64_t>(kMostSegments, longest / kFewestChunks);
         ++segments) {
      // Without a bound, one sequence may have nearly all the tokens.
      constexpr double kChanceOfSkew = 0.1;
      const int64_t chunks = segments == 1 ? 0 : CeilDiv(longest, segments);
      const double time = Nanoseconds(chunks, LikelyLongest(batch_)) +
                          kChanceOfSkew * Nanoseconds(chunks, LengthBound(batch_));
      if (time >= least) continue;
      least = time;
      best = chunks;
    }
    return best;
  }

  // Supposes that as many sequences as can have that length, and that the others are short.
  double Nanoseconds(int64_t segment_chunks, int64_t longest) const {
    const gdn::Chip& chip = tables_.chip;
    const int64_t chunks = ChunksOf(longest);
    const int64_t long_ones =
        std::min(batch_.sequences, batch_.total_tokens / std::max<int64_t>(longest, 1));
    const int64_t others = batch_.sequences - long_ones;
    const int64_t other_chunks =
        (batch_.total_tokens - long_ones * longest) / gdn::kChunk + others / 2;
    const int64_t length = segment_chunks == 0 ? chunks : std::min(chunks, segment_chunks);
    const int64_t segments = Parts(chunks, length);

    // So many places of that length, beside shorter ones.
    const auto pass = [&](const gdn::ChunkKernel& kernel, int64_t slices, int64_t full_places,
                          int64_t places, int64_t all_chunks) {
      const int64_t per_place = batch_.heads * slices;
      const int together = Together(places, slices);
      const int64_t runs_at_once = std::max(1, units_ / chip.xcds / together) * chip.xcds;
      const auto rounds =
          static_cast<double>(Parts(Parts(full_places * per_place, together), runs_at_once));
      const double share = static_cast<double>(per_place) / units_;
      const double load = share * static_cast<double>(all_chunks);
      const double chunk_ns = std::lerp(kernel.config.idle_ns, kernel.config.busy_ns,
                                        std::min(1.0, load / static_cast<double>(length)));
      return chip.launch_ns +
             std::max(rounds * (static_cast<double>(length) * chunk_ns + chip.workgroup_ns),
                      load * chunk_ns + share * static_cast<double>(places * chip.workgroup_ns));
    };
    const double outputs = pass(Outputs(), batch_.value_dim / OutputSlice(), long_ones * segments,
                                long_ones * segments + others, long_ones * chunks + other_chunks);
    if (segment_chunks == 0) return outputs;
    const int64_t cuts = long_ones * (segments - 1);
    const double chains =
        static_cast<double>(long_ones * batch_.heads * batch_.value_dim) / gdn::kTile;
    const double map_size = std::pow(static_cast<double>(batch_.key_dim) / 128, 2);
    const double chain_steps = static_cast<double>(std::max<int64_t>(segments - 2, 0));
    return outputs + pass(Maps(), MapSlices(), cuts, cuts, cuts * length) +
           (segments == 2 ? 0 : chip.launch_ns + chip.workgroup_ns / 2.0) +
           chain_steps * chip.chain_step_ns * std::max(0.5, map_size) *
               std::max(1.0, chains / units_);
  }

  const GdnTables& tables_;
  const GdnArgs& args_;
  const GdnBatch& batch_;
  int units_;
  bool chooses_freely_;
  bool may_split_;
  GdnPlan plan_;
};

}  // namespace

const gdn::ScanKernel& SelectGdnScanKernel(const GdnTables& tables, const GdnBatch& batch,
                                           int64_t value_slice, int compute_units) {
  return *std::ranges::min_element(tables.scan, {}, [&](const gdn::ScanKernel& kernel) {
    return value_slice == 0 || kernel.slice == value_slice
               ? ScanCycles(batch, kernel, tables.chip.scan_contention, compute_units)
               : kNoTime;
  });
}

const reproducible::GdnKernel& SelectGdnTokenKernel(
    std::span<const reproducible::GdnKernel> kernels, const GdnBatch& batch, int64_t value_slice,
    int compute_units) {
  using reproducible::kGdnNarrowSlice, reproducible::kGdnSlice;
  const auto with_slice = [&](int64_t slice) {
    return std::ranges::find_if(kernels, [&](const reproducible::GdnKernel& kernel) {
      return kernel.key_dim == batch.key_dim && kernel.slice == slice;
    });
  };
  if (value_slice != 0) return *with_slice(value_slice);
  const int64_t long_ones = batch.total_tokens / std::max<int64_t>(LikelyLongest(batch), 1);
  const auto narrow = with_slice(kGdnNarrowSlice);
  const bool has_room =
      long_ones * batch.heads * batch.value_dim <= int64_t{kGdnNarrowSlice} * compute_units;
  return narrow != kernels.end() && has_room ? *narrow : *with_slice(kGdnSlice);
}

const GdnPlan::Step* GdnPlan::Main() const {
  const auto main =
      std::ranges::find_if(steps, [](const Step& each) { return each.stage >= Stage::kOutputs; });
  return main == steps.end() ? nullptr : &*main;
}

GdnPlan PlanGdn(const GdnTables& tables, const GdnArgs& args, int compute_units, bool may_split) {
  return Planner(tables, args, compute_units, may_split).Plan();
}

}  // namespace lockstep
