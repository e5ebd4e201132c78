// gfx942's answers to conformance/machine_code. They restate the hardware's side independently.
#include "conformance/machine_code/chip_under_test.h"

#include <string>
#include <vector>

#include "common/data_type.h"
#include "common/device/bank_conflicts.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/runtime/arch.h"
#include "gfx942/kernels/gemm_config.h"
#include "gfx942/test_code.h"
#include "gfx942/tests/copy_methods.h"
#include "gfx942/tile_copy_code.h"

namespace lockstep::gfx942 {
namespace {

constexpr LdsPhases kRead = {64, 16, 32, {0, 1, 2, 3, 1, 0, 3, 2}};
constexpr LdsPhases kWrite = LdsPhases::Adjacent(64, 16, 32, 8);
constexpr LdsPhases kShortAccess = LdsPhases::Adjacent(64, 8, 32, 16);

std::vector<std::string> RequiredInstructions(const GemmConfig& config) {
  const std::string shape = test::ShapeOf(config);
  std::string mfma = "v_mfma_f32_" + shape + "_fp8_fp8";
  if (config.input == DataType::kI8) mfma = "v_mfma_i32_" + shape + "_i8";
  if (config.input == DataType::kF16) mfma = "v_mfma_f32_" + shape + "_f16";
  if (config.input == DataType::kBf16 || config.scaling == StepScaling::kMx)
    mfma = "v_mfma_f32_" + shape + "_bf16";
  if (config.k_pack == 1) return {mfma, "ds_read2?_b64"};
  return {mfma, "ds_read_b128", "ds_write_b128",
          config.tile.loader == GemmLoader::kAligned ? "buffer_load_dword" : "global_load_dword"};
}

int OperandConflicts(const OperandPlan& plan, int threads) {
  if (plan.ReadBytes() == 8) return test::FragmentReadConflicts(plan, kShortAccess);
  const TileLayout layout = plan.Layout();
  const CopyPlan straight = {layout, threads};
  const TransposePlan transposing = TransposePlan::Of(layout, threads, plan.operand.element_bytes);
  int lost = test::FragmentReadConflicts(plan, kRead);
  for (int first = 0; first < threads; first += kWaveSize) {
    for (int write = 0; write < straight.Pieces(); ++write) {
      lost += BankConflicts(kWrite, [&](int lane) {
        return plan.operand.k_is_row
                   ? layout.Offset(transposing.Destination(first + lane) + Coord{write, 0})
                   : straight.Destination(first + lane, write);
      });
    }
  }
  return lost;
}

int Conflicts(const GemmConfig& config) {
  if (config.tile.Streams()) return test::StreamedReadConflicts(config, StreamedLayout, kRead);
  return OperandConflicts(PlanA(config), Threads(config)) +
         OperandConflicts(PlanB(config), Threads(config));
}

}  // namespace
}  // namespace lockstep::gfx942

const lockstep::test::ChipUnderTest& lockstep::test::Chip() {
  static const ChipUnderTest chip = {.arch = Arch::kGfx942,
                                     .lds_bytes = 65536,
                                     .issue_cycles = 4,
                                     .scalar_only_cycles = 0,
                                     .test_code = gfx942::TestCode(),
                                     .tile_copy_code = gfx942::TileCopyCode(),
                                     .copies = gfx942::kCopyMethods,
                                     .gemm = gfx942::GetGemmDispatcher(),
                                     .gemm_instructions = gfx942::RequiredInstructions,
                                     .gemm_bank_conflicts = gfx942::Conflicts};
  return chip;
}
