#include "common/ops/gemm/plan.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <set>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/operator.h"
#include "common/ops/gemm/call.h"
#include "common/ops/gemm/estimate.h"

namespace lockstep {
namespace {

constexpr std::array kAutoSplits = {1, 2, 3, 4, 6, 8, 12, 16};

// The kernels for fp8 weights take block scales or none.
bool ComputesSameProduct(const GemmConfig& config, const GemmKind& kind) {
  return config.input == kind.input && config.weights == kind.weights &&
         (config.scaling == kind.scaling || kind.Widening() > 1);
}

// Only kernels that serve every layout count as having an instruction.
bool MayBeNamed(const GemmConfig& config) {
  return !config.tile.Streams() || config.Kind().Widening() > 1;
}

bool UsesNamedInstruction(const GemmConfig& config, const GemmArgs& args) {
  return args.instruction.value_or(config.instruction) == config.instruction &&
         args.k_pack.value_or(config.k_pack) == config.k_pack;
}

// Which kernels serve a call.
class Demands {
 public:
  explicit Demands(const GemmArgs& args)
      : args_(args), kind_(KindOf(args)), a_(GemmSide::A(args)), b_(GemmSide::B(args)) {}

  bool AreMetBy(const GemmConfig& config) const {
    if (!ComputesSameProduct(config, kind_) || IsSliced(args_) ||
        !UsesNamedInstruction(config, args_))
      return false;
    if (config.tile.loader == GemmLoader::kGeneral) return true;
    if (GathersRows(args_) && (!config.GathersRows() || !Spans31Bits(a_, a_.matrix.rows)))
      return false;
    // A tiled kernel's workgroup starts at a stored tile.
    if (a_.tiles.extent > config.tile.m) return false;
    return config.trans_a == args_.trans_a && config.trans_b == args_.trans_b &&
           CanLoad(config, a_) && CanLoad(config, b_) && CanLoadScales(config, a_) &&
           CanLoadScales(config, b_);
  }

 private:
  static bool Spans31Bits(const GemmSide& side, int64_t rows) {
    return side.matrix.StrideBytes() < (int64_t{1} << 31) / std::max<int64_t>(rows, 1);
  }

  bool CanLoad(const GemmConfig& config, const GemmSide& side) const {
    const GemmTiling& tile = config.tile;
    const StoredMatrix& matrix = side.matrix;
    if (tile.Streams()) {
      return args_.k > 0 && matrix.columns * matrix.element_bytes % kChunkBytes == 0 &&
             Spans31Bits(side, 2 * std::max(tile.m, tile.n));
    }
    const bool is_near = Spans31Bits(side, std::max({tile.m, tile.n, config.StepK()}));
    if (tile.loader == GemmLoader::kAligned) return matrix.IsAlignedTo(kChunkBytes) && is_near;
    return !side.IsTiled() || (tile.loader == GemmLoader::kTensor && !config.trans_a &&
                               config.trans_b && side.tiles.extent == 16 && is_near);
  }

  // The pipelines fetch scales as dwords, with 32-bit steps, and need a whole one in each row.
  bool CanLoadScales(const GemmConfig& config, const GemmSide& side) const {
    if (!IsBlockKind(side.scale.kind)) return true;
    const GemmScales scales = side.StepScales(args_.k);
    if (scales.last_word < (scales.overhang != 0 ? 1 : 0) || side.scales.StrideBytes() >= 1 << 30)
      return false;
    if (scales.is_bf16 && !config.ReadsBf16Scales()) return false;
    return !scales.interleaved || (config.ReadsInterleavedScales() && !args_.groups &&
                                   (args_.k % 256 == 0 || a_.scale.order == b_.scale.order));
  }

  const GemmArgs& args_;
  GemmKind kind_;
  GemmSide a_;
  GemmSide b_;
};

// Keeps the choice with the least estimated time.
class Chooser {
 public:
  Chooser(const GemmArgs& args, int compute_units, bool may_split_in_team)
      : args_(args),
        units_(compute_units),
        may_split_in_team_(may_split_in_team),
        estimate_(args, compute_units) {}

  void Consider(const GemmKernel& kernel, int parts) {
    const GemmTiling& tile = kernel.config.tile;
    // Every call is planned, and this rules out most splits cheaply.
    if (estimate_.LeastTime(kernel.costs, parts) >= least_) return;
    if (!tile.Streams()) {
      Keep({&kernel, parts, Covering(tile.m, tile.n, 0, 1)});
      return;
    }
    // A member of a team should have steps enough to pay for its start and its results.
    const int64_t most_members =
        may_split_in_team_ ? std::clamp<int64_t>(GemmSteps(args_) / parts / 2, 1, tile.Waves()) : 1;
    for (int bits = 0; 1 << bits <= most_members; ++bits) ConsiderTeams(kernel, parts, bits);
  }

  const GemmChoice& best() const { return best_; }
  double time() const { return least_; }

 private:
  // A lane's run of results must lie within one block of scales.
  static constexpr int kColumnRun = 8;

  void ConsiderTeams(const GemmKernel& kernel, int parts, int team_bits) {
    const GemmTiling& tile = kernel.config.tile;
    const int teams = tile.Waves() >> team_bits;
    if (args_.groups) {
      Keep({&kernel, parts, Covering(tile.m, tile.n, team_bits, teams)});
      return;
    }
    // Tiles shrink until their last round fills the chip.
    const int64_t least_down = CeilDiv(args_.m, tile.m);
    for (const int64_t down : {least_down, least_down + 1, 2 * least_down}) {
      const int rows = static_cast<int>(CeilDiv(args_.m, down));
      const int64_t layers = CeilDiv(args_.m, rows) * args_.batch * parts;
      const int64_t rounds = CeilDiv(layers * CeilDiv(args_.n, tile.n * teams), units_);
      const int64_t columns = CeilDiv(args_.n, rounds * units_ / layers * teams);
      const int whole_runs = static_cast<int>(CeilDiv(columns, kColumnRun)) * kColumnRun;
      Keep({&kernel, parts, Covering(rows, whole_runs, team_bits, teams)});
    }
  }

  StreamShape Covering(int rows, int columns, int team_bits, int teams) const {
    return {rows, columns, team_bits, static_cast<int>(CeilDiv(args_.m, rows)),
            static_cast<int>(CeilDiv(args_.n, columns * teams))};
  }

  // A tie goes to the earlier row of the table, and to fewer parts.
  void Keep(GemmChoice choice) {
    choice.workgroups = MostTileRows(args_, choice.shape.rows) * choice.parts * choice.shape.across;
    // One that no launch can hold is kept only so that the refusal can say so.
    constexpr double kNever = 1e200;
    const double time = choice.workgroups > UINT32_MAX / choice.kernel->threads
                            ? kNever
                            : estimate_.Time(*choice.kernel, choice.parts, choice.shape);
    if (time >= least_) return;
    least_ = time;
    best_ = choice;
  }

  const GemmArgs& args_;
  int units_;
  bool may_split_in_team_;
  GemmEstimate estimate_;
  GemmChoice best_;
  double least_ = std::numeric_limits<double>::infinity();
};

std::string InstructionName(const MatrixShape& shape) {
  return absl::StrCat(shape.m, "x", shape.n, "x", shape.k);
}

absl::Status WhyNoneServes(std::span<const GemmKernel> kernels, const GemmArgs& args) {
  std::set<std::string> supported;
  for (const GemmKernel& kernel : kernels) {
    const GemmConfig& config = kernel.config;
    if (!ComputesSameProduct(config, KindOf(args)) || !MayBeNamed(config)) continue;
    if (UsesNamedInstruction(config, args)) {
      return absl::UnimplementedError("GEMM: no kernel serves these transposes and alignments");
    }
    supported.insert(
        absl::StrCat(InstructionName(config.instruction), " with k_pack ", config.k_pack));
  }
  return absl::UnimplementedError(absl::StrCat(
      "GEMM: this chip has no such ", DataTypeName(args.input_type), " kernel with instruction ",
      args.instruction ? InstructionName(*args.instruction) : "of any shape",
      args.k_pack ? absl::StrCat(" and k_pack ", *args.k_pack) : "",
      "; supported: ", absl::StrJoin(supported, ", ")));
}

// The order of a float sum changes with the split and the instruction, but not with the tile.
bool PinsOrderOfSums(const GemmArgs& args) {
  return args.numerics == Numerics::kBatchInvariant && args.input_type != DataType::kI8;
}

GemmArgs WithOneOrderOfSums(std::span<const GemmKernel> kernels, GemmArgs args) {
  const auto first = std::ranges::find_if(kernels, [&](const GemmKernel& kernel) {
    return ComputesSameProduct(kernel.config, KindOf(args)) &&
           UsesNamedInstruction(kernel.config, args);
  });
  if (first == kernels.end()) return args;
  args.instruction = first->config.instruction;
  args.k_pack = first->config.k_pack;
  if (args.split_k == kAutoSplitK) args.split_k = 1;
  return args;
}

// A tiled kernel takes a cache line for each step's few row-major MX scales of a row, which nearly
// doubles its reads.
bool MayTileScales(const GemmTiling& tile, const GemmArgs& args) {
  return !tile.Streams() && tile.loader != GemmLoader::kGeneral && args.split_k == kAutoSplitK &&
         !args.groups && args.batch == 1;
}

}  // namespace

bool Serves(const GemmKernel& kernel, const GemmArgs& args) {
  return Demands(args).AreMetBy(kernel.config);
}

int64_t MostTileRows(const GemmArgs& args, int height) {
  if (!args.groups) return args.batch * CeilDiv(args.m, height);
  const int64_t groups = std::min(args.groups->count, args.m);
  return groups == 0 ? 0 : groups + (args.m - groups) / height;
}

absl::StatusOr<GemmChoice> SelectGemmKernel(std::span<const GemmKernel> kernels,
                                            const GemmArgs& given, int compute_units,
                                            int64_t workspace_bytes) {
  const GemmArgs args = PinsOrderOfSums(given) ? WithOneOrderOfSums(kernels, given) : given;
  const Demands demands(args);
  const bool chooses_split = args.split_k == kAutoSplitK;
  const std::span<const int> splits =
      chooses_split ? std::span(kAutoSplits).first(args.groups ? 1 : kAutoSplits.size())
                    : std::span(&args.split_k, 1);
  Chooser chooser(args, compute_units, !PinsOrderOfSums(args));
  for (const GemmKernel& kernel : kernels) {
    if (!demands.AreMetBy(kernel.config)) continue;
    if (args.n == 0 || MostTileRows(args, 1) == 0) return GemmChoice{&kernel};
    for (const int split : splits) {
      const auto parts = static_cast<int>(std::min<int64_t>(split, GemmSteps(args)));
      if (chooses_split && parts > 1 && GemmWorkspaceBytes(args, parts) > workspace_bytes) break;
      chooser.Consider(kernel, parts);
    }
  }
  if (chooser.best().kernel == nullptr) return WhyNoneServes(kernels, args);

  GemmChoice choice = chooser.best();
  const GemmKernel& chosen = *choice.kernel;
  if (!MayTileScales(chosen.config.tile, given)) return choice;
  // The reads do not show while a chip is busy converting.
  const double saved = chosen.conversion_cycles == 0 ? 0.3 * chooser.time() : 0;
  const bool pays = kernels.size() == 1 || saved > chosen.costs.reduction;
  const int64_t bytes = TiledScaleBytes(args);
  const int64_t room = workspace_bytes - GemmWorkspaceBytes(args, choice.parts);
  if (pays && bytes <= std::min<int64_t>(room, UINT32_MAX)) choice.tiled_scale_bytes = bytes;
  return choice;
}

}  // namespace lockstep
