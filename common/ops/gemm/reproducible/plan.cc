#include "common/ops/gemm/reproducible/plan.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/device/layout.h"
#include "common/ops/gemm/call.h"
#include "common/ops/gemm/plan.h"

namespace lockstep::reproducible::gemm {
namespace {

// The tiled kernel reaches a tile's digits by offsets of 32 bits.
constexpr int64_t kLongestTiledK = 1 << 20;
// In cycles: of a further launch, of a workgroup outside its main loop, and of the waits in a
// round of a streaming kernel.
constexpr double kLaunch = 5000;
constexpr double kStartAndEnd = 6000;
constexpr double kRoundWaits = 1000;
constexpr int kSimds = 4;

int64_t BlocksOf(const GemmArgs& args) { return CeilDiv(args.k, kBlock); }

// In the workspace. A double holds any count that is small enough to be used.
double FragmentsOfA(const GemmArgs& args) {
  return static_cast<double>(args.batch * CeilDiv(args.m, kFragmentRows)) * BlocksOf(args);
}
double FragmentsOfB(const GemmArgs& args) {
  const int64_t count = args.groups ? args.groups->count : args.batch;
  return static_cast<double>(count * CeilDiv(args.n, kFragmentRows)) * BlocksOf(args);
}

double StoredBytes(DataType type) {
  return kFragmentRows * kBlock * SizeOf(type) / (type == DataType::kF4E2M1x2 ? 2.0 : 1.0);
}

struct Timed {
  double cycles;
  Plan plan;
};

class Planner {
 public:
  Planner(const ChipConfig& chip, const GemmArgs& args, int compute_units)
      : chip_(chip), args_(args), units_(compute_units) {}

  Timed Streaming(const char* kernel, ChipConfig::Tile most) const {
    std::optional<Timed> best;
    const int rows =
        CeilDiv(static_cast<int>(std::min<int64_t>(RowsOfProduct(), most.rows)), kFragmentRows);
    // A round takes as long if some of its waves have no block.
    const double rounds = CeilDiv(BlocksOf(args_), most.waves);
    for (int columns = most.columns / kFragmentRows; columns > 0; --columns) {
      const double work = BlockCycles(rows, columns);
      const double loads = columns * StoredBytes(KindOf(args_).weights) / chip_.bytes_per_cycle;
      const Timed timed = Product(kernel, {most.rows, columns * kFragmentRows, most.waves},
                                  rounds * (kRoundWaits + most.waves * std::max(work, loads)));
      if (!best || timed.cycles < best->cycles) best = timed;
    }
    return *best;
  }

  Timed Direct() const {
    const ChipConfig::Tile tile = chip_.direct;
    return Product(
        kDirectKernel, tile,
        BlocksOf(args_) * BlockCycles(tile.rows / kFragmentRows, tile.columns / kFragmentRows));
  }

  std::optional<Timed> Tiled() const {
    constexpr double kMostFragments = 1 << 24;
    const double fragments = FragmentsOfA(args_) + FragmentsOfB(args_);
    if (args_.k == 0 || args_.k > kLongestTiledK || fragments >= kMostFragments) return {};
    const double products =
        chip_.tiled.rows * chip_.tiled.columns / (1.0 * kFragmentRows * kFragmentRows);
    Timed timed = Product(kTiledKernel, chip_.tiled,
                          BlocksOf(args_) * products * chip_.product_cycles / kSimds);
    const double bytes = StoredBytes(KindOf(args_).weights) + kFragmentBytes;
    timed.cycles += kLaunch + fragments * bytes / chip_.bytes_per_cycle / units_;
    const auto count = static_cast<int64_t>(fragments);
    timed.plan.slicing = {.kernel = kSliceKernel,
                          .workgroups = CeilDiv(count, kSlicingWaves),
                          .threads = kSlicingWaves * chip_.wave_size};
    timed.plan.workspace_bytes = count * kFragmentBytes;
    return timed;
  }

 private:
  // To slice and multiply so many fragments.
  double BlockCycles(int rows, int columns) const {
    return ((rows + columns) * chip_.slice_cycles + rows * columns * chip_.product_cycles) /
           double{kSimds};
  }

  // The host does not see the groups' offsets, so it takes them to be even.
  int64_t RowsOfProduct() const {
    return args_.groups ? CeilDiv(args_.m, static_cast<int>(args_.groups->count)) : args_.m;
  }

  Timed Product(const char* kernel, ChipConfig::Tile tile, double tile_cycles) const {
    const int64_t across = CeilDiv(args_.n, tile.columns);
    const int64_t most = MostTileRows(args_, tile.rows);
    const int64_t down =
        args_.groups ? std::min(most, args_.groups->count * CeilDiv(RowsOfProduct(), tile.rows))
                     : most;
    return {
        CeilDiv(down * across, units_) * (tile_cycles + kStartAndEnd),
        {.product = {.kernel = kernel, .workgroups = most * across, .threads = chip_.Threads(tile)},
         .tile_columns = tile.columns}};
  }

  const ChipConfig& chip_;
  const GemmArgs& args_;
  int units_;
};

bool IsChunked(const GemmSide& side, bool is_gathered) {
  const int64_t rows = is_gathered ? side.matrix.rows + 1 : kBlock;
  return side.matrix.IsAlignedTo(kChunkBytes) && side.matrix.StrideBytes() < INT32_MAX / rows;
}

// What a block's sum of |a b| must be on average, in the units of the block. The digits lose less
// than 67 such units in a full block, and a result may lose k 2^-22 of its sum of |a b|. The rest
// pays for the roundings in f32. That bound is loose for a long k, where it would let one huge
// value cost the other results of its block more than their rounding to 16 bits.
float ThresholdOf(int64_t k) {
  constexpr int64_t kLost = 72;
  constexpr int64_t kLongestK = 2048;
  const int64_t terms = std::min<int64_t>(k + 4, kBlock);
  const int64_t threshold =
      kLost + (kLost << 22) / kBlock * terms / std::clamp<int64_t>(k, 1, kLongestK);
  return static_cast<float>(threshold);
}

}  // namespace

std::vector<Plan> RankPlans(const ChipConfig& chip, const GemmArgs& args, int compute_units) {
  if (args.n == 0 || MostTileRows(args, 1) == 0) return {Plan()};
  const Planner planner(chip, args, compute_units);
  std::vector<Timed> all = {planner.Streaming(kDecodeKernel, chip.decode),
                            planner.Streaming(kStreamKernel, chip.stream)};
  if (args.k > 0) all.push_back(planner.Direct());
  if (const std::optional<Timed> tiled = planner.Tiled()) all.push_back(*tiled);
  std::ranges::stable_sort(all, {}, &Timed::cycles);
  std::vector<Plan> plans(all.size());
  std::ranges::transform(all, plans.begin(), &Timed::plan);
  return plans;
}

Params MakeParams(const GemmArgs& args, const Plan& plan) {
  const bool slices = plan.workspace_bytes > 0;
  const auto of_a = static_cast<unsigned>(slices ? FragmentsOfA(args) : 0);
  char* const digits = static_cast<char*>(args.workspace);
  const auto fragments = [](int64_t extent) {
    return static_cast<int>(CeilDiv(extent, kFragmentRows));
  };
  return {MakeAnyGemmParams(args),
          {{IsChunked(GemmSide::A(args), GathersRows(args)), fragments(args.m), digits},
           {IsChunked(GemmSide::B(args), false), fragments(args.n),
            digits + int64_t{of_a} * kFragmentBytes}},
          static_cast<int>(BlocksOf(args)),
          ThresholdOf(args.k),
          plan.tile_columns,
          static_cast<int>(CeilDiv(args.n, plan.tile_columns)),
          of_a,
          static_cast<unsigned>(plan.workspace_bytes / kFragmentBytes)};
}

}  // namespace lockstep::reproducible::gemm
