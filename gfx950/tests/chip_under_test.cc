// gfx950's answers to conformance/machine_code. They restate the hardware's side independently.
#include "conformance/machine_code/chip_under_test.h"

#include <string>
#include <vector>

#include "common/data_type.h"
#include "common/device/bank_conflicts.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/runtime/arch.h"
#include "gfx950/kernels/gemm_config.h"
#include "gfx950/test_code.h"
#include "gfx950/tests/copy_methods.h"
#include "gfx950/tile_copy_code.h"

namespace lockstep::gfx950 {
namespace {

constexpr LdsPhases kRead = {64, 16, 64, {0, 1, 1, 0, 1, 0, 0, 1}};
constexpr LdsPhases kShortRead = LdsPhases::Adjacent(64, 8, 64, 32);

std::string MatrixInstruction(const GemmConfig& config) {
  const std::string shape = test::ShapeOf(config);
  if (config.input == DataType::kI8) return "v_mfma_i32_" + shape + "_i8";
  if (config.input == DataType::kF4E2M1x2) return "v_mfma_scale_f32_" + shape + "_f8f6f4 .* cbsz:4";
  if (config.scaling == StepScaling::kMx) return "v_mfma_scale_f32_" + shape + "_f8f6f4";
  if (config.input == DataType::kF8E4M3) return "v_mfma_f32_" + shape + "_(f8f6f4|fp8_fp8)";
  return "v_mfma_f32_" + shape + (config.input == DataType::kBf16 ? "_bf16" : "_f16");
}

std::vector<std::string> RequiredInstructions(const GemmConfig& config) {
  const char* const transposing =
      SizeOf(config.input) == 1 ? "ds_read_b64_tr_b8" : "ds_read_b64_tr_b16";
  const char* const plain = config.MfmaRunBytes() == 8 ? "ds_read2?(st64)?_b64" : "ds_read_b128";
  return {MatrixInstruction(config), config.trans_a ? transposing : plain,
          config.trans_b ? plain : transposing,
          config.tile.loader == GemmLoader::kAligned ? "buffer_load_dwordx4 .* lds"
                                                     : "global_load_dwordx4"};
}

// Copies write LDS in lane order, which cannot conflict.
int Conflicts(const GemmConfig& config) {
  if (config.tile.Streams()) return test::StreamedReadConflicts(config, StreamedLayout, kRead);
  int lost = 0;
  for (const OperandPlan& plan : {PlanA(config), PlanB(config)})
    lost += test::FragmentReadConflicts(plan, plan.ReadBytes() == 8 ? kShortRead : kRead);
  return lost;
}

}  // namespace
}  // namespace lockstep::gfx950

const lockstep::test::ChipUnderTest& lockstep::test::Chip() {
  static const ChipUnderTest chip = {.arch = Arch::kGfx950,
                                     .lds_bytes = 163840,
                                     .issue_cycles = 4,
                                     .scalar_only_cycles = 8,
                                     .test_code = gfx950::TestCode(),
                                     .tile_copy_code = gfx950::TileCopyCode(),
                                     .copies = gfx950::kCopyMethods,
                                     .gemm = gfx950::GetGemmDispatcher(),
                                     .gemm_instructions = gfx950::RequiredInstructions,
                                     .gemm_bank_conflicts = gfx950::Conflicts};
  return chip;
}
