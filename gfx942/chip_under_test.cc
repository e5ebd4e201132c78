// gfx942's answers to the tests in common/testing. They restate the hardware's side independently.
#include "common/testing/chip_under_test.h"

#include <string>
#include <vector>

#include "common/arch.h"
#include "common/bank_conflicts.h"
#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/layout.h"
#include "gfx942/gemm_code.h"
#include "gfx942/gemm_config.h"
#include "gfx942/gemm_dispatcher.h"
#include "gfx942/test_code.h"
#include "gfx942/tile_copy_code.h"

namespace lockstep::gfx942 {
namespace {

constexpr LdsPhases kRead = {64, 16, 32, {0, 1, 2, 3, 1, 0, 3, 2}};
constexpr LdsPhases kWrite = LdsPhases::Adjacent(64, 16, 32, 8);

std::vector<std::string> RequiredInstructions(const GemmConfig& config) {
  std::string mfma = "v_mfma_i32_16x16x32_i8";
  if (config.input != DataType::kI8)
    mfma = std::string("v_mfma_f32_16x16x16_") + DataTypeName(config.input);
  return {mfma, "ds_read_b128", "ds_write_b128",
          config.tile.needs_alignment ? "buffer_load_dword" : "global_load_dword"};
}

int OperandConflicts(const OperandPlan& plan, int threads) {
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
                                     .copies = {{"staged", "buffer_load_dwordx4"},
                                                {"unaligned", "global_load_dwordx4"},
                                                {"direct", "buffer_load_dword .* lds"}},

                                     .gemm_code = gfx942::GemmCode(),
                                     .gemm = gfx942::GetGemmDispatcher(),
                                     .gemm_instructions = gfx942::RequiredInstructions,
                                     .gemm_bank_conflicts = gfx942::Conflicts};
  return chip;
}
