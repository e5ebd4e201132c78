// What the tests in this directory need to know of a chip. Its package defines Chip().
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/device/bank_conflicts.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/dispatch.h"
#include "common/runtime/arch.h"
#include "conformance/support/package.h"

namespace lockstep::test {

struct ChipUnderTest {
  Arch arch;
  int lds_bytes;
  // A wave issues one instruction in this many cycles.
  int issue_cycles;
  // After a matrix instruction, only scalar ones may issue for this many cycles.
  int scalar_only_cycles;

  std::string_view test_code;
  std::string_view tile_copy_code;
  // The tile copy uses the first wherever alignment allows.
  std::span<const conformance::CopyMethod> copies;

  GemmDispatcher& gemm;
  // Regular expressions for instructions that a kernel must hold, the matrix instruction first.
  std::vector<std::string> (*gemm_instructions)(const GemmConfig&);
  // The cycles that the LDS accesses of one step lose, over all waves.
  int (*gemm_bank_conflicts)(const GemmConfig&);
};

const ChipUnderTest& Chip();

// "16x16x32" and the like.
inline std::string ShapeOf(const GemmConfig& config) {
  const auto [m, n, k] = config.instruction;
  return std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k);
}

// The conflicts of all waves' fragment reads of one operand, given the chip's plan for it.
template <typename Plan>
int FragmentReadConflicts(const Plan& plan, const LdsPhases& phases) {
  const int reads = kGemmHalfBytes / plan.fragment.Groups() / plan.ReadBytes();
  const TileLayout layout = plan.Layout();
  int lost = 0;
  for (int index = 0; index < plan.operand.extent; index += plan.fragment.extent) {
    const int in_wave = index % plan.operand.wave_extent;
    for (int i = 0; i < 2 * reads; ++i) {
      lost += BankConflicts(phases, [&](int lane) {
        return layout.Advance(layout.Offset(plan.LaneOrigin(lane, index - in_wave)),
                              plan.ReadOrigin(in_wave, i / reads, i % reads));
      });
    }
  }
  return lost;
}

// The conflicts of a streaming wave's reads of one fragment of B.
inline int StreamedReadConflicts(const GemmConfig& config, TileLayout (*layout_of)(int row_bytes),
                                 const LdsPhases& phases) {
  const int row_bytes = config.Kind().StepBytes() / config.Kind().Widening();
  int lost = 0;
  for (int first = 0; first < row_bytes; first += phases.lanes / kStreamedRows * kChunkBytes) {
    lost += BankConflicts(phases, [&](int lane) {
      return layout_of(row_bytes).Offset(
          {lane % kStreamedRows, first + lane / kStreamedRows * kChunkBytes});
    });
  }
  return lost;
}

}  // namespace lockstep::test
