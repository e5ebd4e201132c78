// gfx1250's answers to conformance/machine_code. They restate the hardware's side independently.
#include "conformance/machine_code/chip_under_test.h"

#include <string>
#include <vector>

#include "common/data_type.h"
#include "common/device/bank_conflicts.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/runtime/arch.h"
#include "gfx1250/kernels/gemm_config.h"
#include "gfx1250/test_code.h"
#include "gfx1250/tests/copy_methods.h"
#include "gfx1250/tile_copy_code.h"

namespace lockstep::gfx1250 {
namespace {

std::string MatrixInstruction(const GemmConfig& config) {
  const std::string shape = test::ShapeOf(config);
  if (config.input == DataType::kI8) return "v_wmma_i32_" + shape + "_iu8";
  if (config.scaling == StepScaling::kMx) return "v_wmma_scale_f32_" + shape + "_f8f6f4";
  if (config.input == DataType::kF8E4M3) return "v_wmma_f32_" + shape + "_fp8_fp8";
  return "v_wmma_f32_" + shape + (config.input == DataType::kBf16 ? "_bf16" : "_f16");
}

std::vector<std::string> RequiredInstructions(const GemmConfig& config) {
  const char* const transposing =
      SizeOf(config.input) == 1 ? "ds_load_tr8_b64" : "ds_load_tr16_b128";
  const char* const plain = "ds_load_b(64|128)";
  const bool is_pipelined = config.tile.loader == GemmLoader::kTensor;
  return {MatrixInstruction(config),
          config.trans_a ? transposing : plain,
          config.trans_b ? plain : transposing,
          is_pipelined ? "tensor_load_to_lds" : "global_load_b128",
          is_pipelined ? "global_load_async_to_lds_b128 .*, s\\[" : "ds_store",
          "s_barrier_signal"};
}

// AMD has published no phases for this chip. These assume that each is as many adjacent lanes as
// fill the 64 banks.
int Conflicts(const GemmConfig& config) {
  const int bytes = RunBytes(config);
  const LdsPhases phases = LdsPhases::Adjacent(32, bytes, 64, 256 / bytes);
  if (config.tile.Streams()) return test::StreamedReadConflicts(config, StreamedLayout, phases);
  return test::FragmentReadConflicts(PlanA(config), phases) +
         test::FragmentReadConflicts(PlanB(config), phases);
}

}  // namespace
}  // namespace lockstep::gfx1250

const lockstep::test::ChipUnderTest& lockstep::test::Chip() {
  static const ChipUnderTest chip = {.arch = Arch::kGfx1250,
                                     .lds_bytes = 327680,
                                     .issue_cycles = 1,
                                     .scalar_only_cycles = 0,
                                     .test_code = gfx1250::TestCode(),
                                     .tile_copy_code = gfx1250::TileCopyCode(),
                                     .copies = gfx1250::kCopyMethods,
                                     .gemm = gfx1250::GetGemmDispatcher(),
                                     .gemm_instructions = gfx1250::RequiredInstructions,
                                     .gemm_bank_conflicts = gfx1250::Conflicts};
  return chip;
}
