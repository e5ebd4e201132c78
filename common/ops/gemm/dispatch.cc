#include "common/ops/gemm/dispatch.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/gemm.h"
#include "common/operator.h"
#include "common/ops/gemm/call.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/params.h"
#include "common/ops/gemm/reproducible_config.h"
#include "common/runtime/arch.h"
#include "common/runtime/device.h"
#include "common/runtime/module.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

constexpr std::array kAutoSplits = {1, 2, 3, 4, 6, 8, 12, 16};

bool ComputesSameProduct(const GemmConfig& config, const GemmArgs& args) {
  return config.input == args.input_type && config.scaling == StepScalingOf(args);
}

bool UsesNamedInstruction(const GemmConfig& config, const GemmArgs& args) {
  return args.instruction.value_or(config.instruction) == config.instruction &&
         args.k_pack.value_or(config.k_pack) == config.k_pack;
}

// The pipelines fetch scales as whole dwords, with 32-bit steps, and need one to start on.
bool CanStreamScales(const GemmConfig& config, const GemmSide& side, int64_t k) {
  if (config.scaling == StepScaling::kNone) return true;
  if (k == 0 || side.scales.StrideBytes() >= 1 << 30) return false;
  if (config.scaling == StepScaling::kBlock) return true;
  const bool interleaved = side.scale.order == ScaleOrder::kInterleaved32x8;
  return side.scales.IsAlignedTo(4) && k % (interleaved ? 256 : 128) == 0 &&
         (!interleaved || config.ReadsInterleavedScales());
}

bool CanLoad(const GemmConfig& config, const GemmSide& side) {
  // Offsets within a tile stay below 2^31.
  const int64_t tile_rows = std::max({config.tile.m, config.tile.n, config.StepK()});
  const bool is_near = side.matrix.StrideBytes() < (int64_t{1} << 31) / tile_rows;
  if (config.tile.loader == GemmLoader::kAligned) {
    return side.matrix.IsAlignedTo(kChunkBytes) && is_near;
  }
  return !side.IsTiled() || (config.tile.loader == GemmLoader::kTensor && !config.trans_a &&
                             config.trans_b && side.tiles.extent == 16 && is_near);
}

bool Serves(const GemmConfig& config, const GemmArgs& args, const GemmSide& a, const GemmSide& b) {
  if (UsesFmaChains(args) || !ComputesSameProduct(config, args) ||
      !UsesNamedInstruction(config, args))
    return false;
  if (config.tile.loader == GemmLoader::kGeneral) return true;
  if (a.tiles.extent > config.tile.m) return false;  // A workgroup starts at a stored tile.
  return config.trans_a == args.trans_a && config.trans_b == args.trans_b && CanLoad(config, a) &&
         CanLoad(config, b) && CanStreamScales(config, a, args.k) &&
         CanStreamScales(config, b, args.k);
}

Launch LaunchOf(const GemmChoice& choice, const GemmArgs& args) {
  const GemmKernel& kernel = *choice.kernel;
  const GemmTiling& tile = kernel.config.tile;
  return {
      .kernel = kernel.name,
      .workgroups = args.batch * CeilDiv(args.m, tile.m) * choice.parts * CeilDiv(args.n, tile.n),
      .threads = kernel.threads,
      .lds_bytes = kernel.lds_bytes};
}

Launch LaunchOf(const reproducible::GemmTile& tile, const GemmArgs& args) {
  return {.kernel = tile.kernel,
          .workgroups = args.batch * CeilDiv(args.m, tile.m) * CeilDiv(args.n, tile.n),
          .threads = reproducible::kThreads};
}

// A thread for each element of C.
Launch PassOf(const char* kernel, const GemmArgs& args) {
  return {.kernel = kernel,
          .workgroups = args.batch * args.m * CeilDiv(args.n, kGemmPassThreads),
          .threads = kGemmPassThreads};
}

// The busiest compute unit sets the time, unless memory does.
double EstimatedCycles(const GemmChoice& choice, const GemmArgs& args, int compute_units) {
  const GemmKernel& kernel = *choice.kernel;
  const GemmCosts& costs = kernel.costs;
  const auto steps = static_cast<double>(GemmSteps(args));
  const double tiles_per_unit = CeilDiv(LaunchOf(choice, args).workgroups, compute_units);
  const double working = tiles_per_unit * kernel.config.tile.step_cycles *
                         (CeilDiv(GemmSteps(args), choice.parts) + costs.steps_around_loop);
  const double bytes_per_cycle = costs.memory_bytes_per_cycle * compute_units;
  const double reading = steps * kGemmStepBytes * (args.m + args.n) * args.batch / bytes_per_cycle;
  const double reducing =
      costs.second_launch_cycles + 2.0 * GemmWorkspaceBytes(args, choice.parts) / bytes_per_cycle +
      costs.reduction_cycles_per_element * args.m * args.n * args.batch / compute_units;
  // The second term ranks kernels that memory would hold to the same time.
  return std::max(working, reading) + working / 16 + (choice.parts > 1 ? reducing : 0);
}

std::string InstructionName(const MatrixShape& shape) {
  return absl::StrCat(shape.m, "x", shape.n, "x", shape.k);
}

absl::Status WhyNoneServes(std::span<const GemmKernel> kernels, const GemmArgs& args) {
  std::set<std::string> supported;
  for (const GemmKernel& kernel : kernels) {
    const GemmConfig& config = kernel.config;
    if (!ComputesSameProduct(config, args)) continue;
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
    return ComputesSameProduct(kernel.config, args) && UsesNamedInstruction(kernel.config, args);
  });
  if (first == kernels.end()) return args;
  args.instruction = first->config.instruction;
  args.k_pack = first->config.k_pack;
  if (args.split_k == kAutoSplitK) args.split_k = 1;
  return args;
}

absl::StatusOr<const reproducible::GemmTile*> SelectFmaTile(Arch arch, const GemmArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemm(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch));
  const reproducible::GemmTile& best = *std::ranges::min_element(
      reproducible::kGemmTiles, {}, [&](const reproducible::GemmTile& tile) {
        const double tiles_per_unit =
            CeilDiv(LaunchOf(tile, args).workgroups, device->compute_units);
        return tiles_per_unit * tile.m * tile.n / tile.percent_of_peak;
      });
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, LaunchOf(best, args)));
  return &best;
}

struct Plan {
  const Device* device;
  GemmChoice choice;
  Launch launch;
};

absl::StatusOr<Plan> MakePlan(Arch arch, std::span<const GemmKernel> kernels, const GemmArgs& args,
                              int64_t workspace_bytes) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemm(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch));
  LOCKSTEP_ASSIGN_OR_RETURN(
      const GemmChoice choice,
      SelectGemmKernel(kernels, PinsOrderOfSums(args) ? WithOneOrderOfSums(kernels, args) : args,
                       device->compute_units, workspace_bytes));
  const Launch launch = LaunchOf(choice, args);
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, launch));
  if (choice.parts > 1 || NeedsOneNanPass(args)) {
    LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, PassOf(GemmReduceKernel(args.input_type), args)));
  }
  return Plan{device, choice, launch};
}

}  // namespace

bool Serves(const GemmKernel& kernel, const GemmArgs& args) {
  return Serves(kernel.config, args, GemmSide::A(args), GemmSide::B(args));
}

absl::StatusOr<GemmChoice> SelectGemmKernel(std::span<const GemmKernel> kernels,
                                            const GemmArgs& args, int compute_units,
                                            int64_t workspace_bytes) {
  const GemmSide a = GemmSide::A(args);
  const GemmSide b = GemmSide::B(args);
  const std::span<const int> splits =
      args.split_k == kAutoSplitK ? std::span<const int>(kAutoSplits) : std::span(&args.split_k, 1);
  const bool is_empty = args.m == 0 || args.n == 0 || args.batch == 0;
  GemmChoice best;
  double least = 0;
  for (const GemmKernel& kernel : kernels) {
    if (!Serves(kernel.config, args, a, b)) continue;
    if (is_empty) return GemmChoice{&kernel};
    for (const int split : splits) {
      const GemmChoice choice = {&kernel,
                                 static_cast<int>(std::min<int64_t>(split, GemmSteps(args)))};
      if (args.split_k == kAutoSplitK && choice.parts > 1 &&
          GemmWorkspaceBytes(args, choice.parts) > workspace_bytes)
        break;
      // A tie goes to the earlier row of the table, and to fewer parts.
      const double cycles = EstimatedCycles(choice, args, compute_units);
      if (best.kernel != nullptr && cycles >= least) continue;
      best = choice;
      least = cycles;
    }
  }
  if (best.kernel == nullptr) return WhyNoneServes(kernels, args);
  return best;
}

absl::StatusOr<KernelPlan> GemmDispatcher::Query(const GemmArgs& args) const {
  if (UsesFmaChains(args)) {
    LOCKSTEP_ASSIGN_OR_RETURN(const reproducible::GemmTile* tile, SelectFmaTile(arch_, args));
    return KernelPlan{.kernel = LaunchOf(*tile, args).workgroups == 0 ? "" : tile->kernel};
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const Plan plan, MakePlan(arch_, kernels_, args, INT64_MAX));
  if (plan.launch.workgroups == 0) return KernelPlan{};
  return KernelPlan{.kernel = plan.launch.kernel,
                    .workspace_bytes = GemmWorkspaceBytes(args, plan.choice.parts)};
}

absl::Status GemmDispatcher::Run(const GemmArgs& args, hipStream_t stream) {
  if (!UsesFmaChains(args)) return RunBestOf(kernels_, args, stream);
  LOCKSTEP_ASSIGN_OR_RETURN(const reproducible::GemmTile* tile, SelectFmaTile(arch_, args));
  return RunFmaTile(*tile, args, stream);
}

absl::Status GemmDispatcher::RunFmaTile(const reproducible::GemmTile& tile, const GemmArgs& args,
                                        hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  const Launch launch = LaunchOf(tile, args);
  if (launch.workgroups == 0) return absl::OkStatus();
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemmPointers(args, 1));
  return reproducible_.Run(*device, launch, MakeAnyGemmParams(args), stream);
}

absl::Status GemmDispatcher::RunKernel(const GemmKernel& kernel, const GemmArgs& args,
                                       hipStream_t stream) {
  return RunBestOf({&kernel, 1}, args, stream);
}

absl::Status GemmDispatcher::RunBestOf(std::span<const GemmKernel> candidates, const GemmArgs& args,
                                       hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Plan plan,
      MakePlan(arch_, candidates, args, args.workspace != nullptr ? args.workspace_bytes : 0));
  if (plan.launch.workgroups == 0) return absl::OkStatus();
  const int parts = plan.choice.parts;
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemmPointers(args, parts));
  const Device& device = *plan.device;
  const Launch reduce = PassOf(GemmReduceKernel(args.input_type), args);
  const Launch one_nan = PassOf(reproducible::kOneNanKernel, args);
  if (parts > 1) LOCKSTEP_RETURN_IF_ERROR(passes_.Load(device, reduce.kernel));
  if (NeedsOneNanPass(args)) LOCKSTEP_RETURN_IF_ERROR(reproducible_.Load(device, one_nan.kernel));

  Module& module = modules_.at(CodeObjectOf(plan.choice.kernel->config));
  LOCKSTEP_RETURN_IF_ERROR(module.Run(device, plan.launch, MakeGemmParams(args, parts), stream));
  if (parts > 1) {
    LOCKSTEP_RETURN_IF_ERROR(passes_.Run(device, reduce, MakeReduceParams(args, parts), stream));
  }
  if (!NeedsOneNanPass(args)) return absl::OkStatus();
  return reproducible_.Run(device, one_nan, MakeAnyGemmParams(args), stream);
}

absl::Status GemmDispatcher::Run(const PreshuffleArgs& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(ValidatePreshuffle(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  const PreshuffleParams params = MakePreshuffleParams(args);
  const Launch launch = {.kernel = kGemmPreshuffleKernel,
                         .workgroups = CeilDiv(params.chunks, kGemmPassThreads),
                         .threads = kGemmPassThreads};
  if (launch.workgroups == 0) return absl::OkStatus();
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, launch));
  return passes_.Run(*device, launch, params, stream);
}

}  // namespace lockstep
