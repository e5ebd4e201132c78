// gfx950's answers to the tests in common/testing. They restate the hardware's side independently.
#include "common/testing/chip_under_test.h"

#include <string>
#include <vector>

#include "common/arch.h"
#include "common/bank_conflicts.h"
#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/layout.h"
#include "gfx950/gemm_code.h"
#include "gfx950/gemm_config.h"
#include "gfx950/gemm_dispatcher.h"
#include "gfx950/test_code.h"
#include "gfx950/tile_copy_code.h"

namespace lockstep::gfx950 {
namespace {

constexpr LdsPhases kRead = {64, 16, 64, {0, 1, 1, 0, 1, 0, 0, 1}};
constexpr LdsPhases kTransposingRead = LdsPhases::Adjacent(64, 8, 64, 32);

std::vector<std::string> RequiredInstructions(const GemmConfig& config) {
  const bool i8 = config.input == DataType::kI8;
  std::string mfma =
      config.instruction.m == 32 ? "v_mfma_i32_32x32x32_i8" : "v_mfma_i32_16x16x64_i8";
  if (!i8) mfma = std::string("v_mfma_f32_16x16x32_") + DataTypeName(config.input);
  const char* const transposing = i8 ? "ds_read_b64_tr_b8" : "ds_read_b64_tr_b16";
  return {mfma, config.trans_a ? transposing : "ds_read_b128",
          config.trans_b ? "ds_read_b128" : transposing,
          config.tile.needs_alignment ? "buffer_load_dwordx4 .* lds" : "global_load_dwordx4"};
}

// Copies write LDS in lane order, which cannot conflict.
int Conflicts(const GemmConfig& config) {
  return test::FragmentReadConflicts(PlanA(config), config.trans_a ? kTransposingRead : kRead) +
         test::FragmentReadConflicts(PlanB(config), config.trans_b ? kRead : kTransposingRead);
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
                                     .copies = {{"direct16", "buffer_load_dwordx4 .* lds"},
                                                {"direct4", "buffer_load_dword .* lds"},
                                                {"unaligned", "global_load_dwordx4"}},
                                     .gemm_code = gfx950::GemmCode(),
                                     .gemm = gfx950::GetGemmDispatcher(),
                                     .gemm_instructions = gfx950::RequiredInstructions,
                                     .gemm_bank_conflicts = gfx950::Conflicts};
  return chip;
}
