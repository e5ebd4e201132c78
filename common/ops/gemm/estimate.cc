#include "common/ops/gemm/estimate.h"

#include <algorithm>
#include <cmath>

#include "common/device/layout.h"
#include "common/ops/gemm/call.h"

namespace lockstep {
namespace {

constexpr int kSimds = 4;

// Of limits that overlap, but not perfectly.
double Longest(double a, double b, double c = 0) {
  return std::cbrt(a * a * a + b * b * b + c * c * c);
}

// The host does not see the groups. It takes each row to have chosen one at random.
double ProductsOf(const GemmArgs& args) {
  if (!args.groups) return static_cast<double>(args.batch);
  const double count = std::max<double>(args.groups->count, 1);
  return -count * std::expm1(-args.m / count);
}

}  // namespace

GemmEstimate::GemmEstimate(const GemmArgs& args, int compute_units)
    : is_grouped_(args.groups.has_value()),
      has_step_scales_(KindOf(args).scaling != StepScaling::kNone),
      units_(compute_units),
      steps_(GemmSteps(args)),
      a_bytes_(KindOf(args).StepBytes()),
      b_bytes_(a_bytes_ / KindOf(args).Widening()),
      rows_(static_cast<double>(args.m) * args.batch),
      products_(ProductsOf(args)),
      results_(rows_ * args.n),
      read_bytes_(steps_ * (rows_ * a_bytes_ + products_ * args.n * b_bytes_)) {}

double GemmEstimate::Time(const GemmKernel& kernel, int parts, const StreamShape& shape) const {
  const GemmCosts& costs = kernel.costs;
  const GemmTiling& tile = kernel.config.tile;
  const double tile_rows = is_grouped_ ? std::max(products_, rows_ / shape.rows + products_ / 2)
                                       : products_ * shape.down;
  const double rounds = tile_rows * parts * shape.across / units_;
  // Several streaming workgroups share a compute unit, and those of groups end unevenly.
  const Share share = {.rounds = is_grouped_ && tile.Streams() ? rounds + 0.5 : std::ceil(rounds),
                       .steps = static_cast<double>(CeilDiv(steps_, parts)),
                       .rows = rows_ / tile_rows};
  const double working = tile.Streams() ? Streaming(kernel, shape, share) : Tiled(kernel, share);
  const double waste = b_bytes_ < kGemmStepBytes ? costs.half_line_waste * tile.n / 128 : 0;
  const double moving = (read_bytes_ * (1 + waste) + 2 * results_) * costs.memory_byte / units_;
  return Longest(working, moving) + Reducing(costs, parts);
}

double GemmEstimate::LeastTime(const GemmCosts& costs, int parts) const {
  return read_bytes_ * costs.memory_byte / units_ + Reducing(costs, parts);
}

double GemmEstimate::Reducing(const GemmCosts& costs, int parts) const {
  return parts == 1 ? 0 : costs.reduction + 4 * results_ * parts * costs.workspace_byte / units_;
}

double GemmEstimate::Tiled(const GemmKernel& kernel, const Share& share) const {
  constexpr double kWithStepScales = 1.2;
  const GemmConfig& config = kernel.config;
  const GemmCosts::Loop& loop = kernel.costs.tiled;
  const int converted = (config.A().wave_extent + config.B().wave_extent) / kStreamedRows;
  const double step_cycles =
      std::max<double>(config.tile.step_cycles,
                       MultiplyCycles(kernel) / kSimds + converted * kernel.conversion_cycles);
  const double step = step_cycles * loop.cycle * (has_step_scales_ ? kWithStepScales : 1);
  return share.rounds *
         (share.steps * step + loop.tile + share.rows * config.tile.n * loop.element);
}

// A compute unit is held up by its loads, its instructions, or the bytes that it has in flight.
double GemmEstimate::Streaming(const GemmKernel& kernel, const StreamShape& shape,
                               const Share& share) const {
  const GemmCosts& costs = kernel.costs;
  const GemmCosts::Loop& loop = costs.streaming;
  const GemmTiling& tile = kernel.config.tile;
  const int teams = tile.Waves() >> shape.team_bits;
  const double wave_steps = std::ceil(share.steps / (1 << shape.team_bits));
  const double waves = share.rounds * tile.Waves() / kSimds;

  const double column_bytes = b_bytes_ + (has_step_scales_ ? costs.scale_bytes : 0);
  const double loading = share.rounds * teams * share.steps * costs.load_byte *
                         (share.rows * a_bytes_ + shape.columns * column_bytes);
  const int converted = (tile.n + (a_bytes_ == b_bytes_ ? tile.m : 0)) / kStreamedRows;
  const double issuing = waves * wave_steps * loop.cycle *
                         (MultiplyCycles(kernel) + converted * kernel.conversion_cycles +
                          costs.lds_cycles * (tile.m * a_bytes_ + tile.n * b_bytes_) / 1024);
  // Two workgroups wait side by side.
  const double waiting =
      std::max(1.0, share.rounds / 2) * wave_steps * costs.load_latency / tile.slots;
  // Fragments without rows still take registers, and so leave room for fewer loads.
  const bool has_idle_rows = shape.rows <= tile.m - kStreamedRows;
  const double slowdown = tile.loader == GemmLoader::kGeneral ? 100 : has_idle_rows ? 1.15 : 1;
  return slowdown * (Longest(loading, issuing, waiting) +
                     waves * (loop.tile + share.rows * tile.n * loop.element));
}

// Of one step of a whole tile, on one SIMD. On a chip that widens MX values, they count as such.
double GemmEstimate::MultiplyCycles(const GemmKernel& kernel) const {
  const GemmConfig& config = kernel.config;
  const bool widens_both =
      config.scaling == StepScaling::kMx && kernel.conversion_cycles != 0 && a_bytes_ == b_bytes_;
  const int bytes = widens_both ? 2 * kScaleBlock * config.ScaleWords() : a_bytes_;
  return kernel.costs.multiply_cycles * config.tile.m * config.tile.n /
         (kStreamedRows * kStreamedRows) * bytes / kGemmStepBytes;
}

}  // namespace lockstep
