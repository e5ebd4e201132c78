// Holds each kernel in a chip's GEMM table to its design. The conformance cases check the values.
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "common/gemm.h"
#include "common/gemm_config.h"
#include "common/gemm_dispatch.h"
#include "common/testing/chip_under_test.h"
#include "common/testing/disassembly.h"
#include "tools/sim/code_object.h"
#include "tools/sim/program.h"

namespace lockstep::test {
namespace {

void ForEachKernel(
    const std::function<void(const GemmKernel&, const sim::Kernel&, Instructions)>& check) {
  const absl::StatusOr<sim::CodeObject> object = sim::ParseCodeObject(Chip().gemm_code);
  ASSERT_TRUE(object.ok()) << object.status();
  ASSERT_EQ(object->arch, Chip().arch);
  ASSERT_EQ(object->kernels.size(), Chip().gemm.kernels().size());
  for (const GemmKernel& row : Chip().gemm.kernels()) {
    SCOPED_TRACE(row.name);
    const sim::Kernel* kernel = object->Find(row.name);
    ASSERT_NE(kernel, nullptr);
    check(row, *kernel, sim::Program(*object, *kernel).Instructions());
  }
}

TEST(GemmCode, UsesNoScratchAndWhatTheTableSays) {
  ForEachKernel([](const GemmKernel& row, const sim::Kernel& kernel, Instructions) {
    EXPECT_EQ(kernel.scratch_bytes, 0);
    EXPECT_EQ(kernel.max_threads, row.threads);
    EXPECT_EQ(kernel.lds_bytes, row.lds_bytes);
    EXPECT_LE(kernel.lds_bytes, Chip().lds_bytes);
  });
}

TEST(GemmCode, HoldsTheRequiredInstructions) {
  ForEachKernel([](const GemmKernel& row, const sim::Kernel&, Instructions code) {
    const auto required = Chip().gemm_instructions(row.config);
    for (const std::string& pattern : required)
      EXPECT_GT(CountMatches(code, pattern), 0) << pattern;

    // One step's products, and no other matrix instruction.
    const GemmConfig& config = row.config;
    const auto [m, n, k] = config.instruction;
    const int step = config.A().wave_extent / m * config.B().wave_extent / n * config.StepK() / k;
    EXPECT_EQ(CountMatches(code, required.front()), step);
    EXPECT_EQ(CountMatches(code, "v_(mfma|wmma)"), step);
  });
}

TEST(GemmCode, LargeTilesLeaveTheMatrixUnitNoGaps) {
  ForEachKernel([](const GemmKernel& row, const sim::Kernel& kernel, Instructions code) {
    if (row.config.tile.m < 256) return;
    const Instructions loop = MainLoop(code);
    for (const std::string& pattern : Chip().gemm_instructions(row.config)) {
      ASSERT_GT(CountMatches(loop, pattern), 0) << pattern;
    }
    EXPECT_EQ(CountMatches(loop, "s_c?branch"), 1);
    EXPECT_EQ(CountMatches(loop, "v_accvgpr"), 0);
    // Either would drain the pipeline.
    EXPECT_EQ(CountMatches(loop, "(s_waitcnt vmcnt\\(0\\)|s_wait_tensorcnt 0x0)"), 0);
    const double share = IssueLimitedShare(loop, Chip().issue_cycles, Chip().scalar_only_cycles);
    EXPECT_GE(share, 0.95);
    std::printf("%-28s %4d registers, %3zu instructions, %3d matrix, at most %.1f%% busy\n",
                row.name, kernel.vector_registers, loop.size(), CountMatches(loop, "v_(mfma|wmma)"),
                100 * share);
  });
}

TEST(GemmTable, MainLoopsHaveNoBankConflicts) {
  for (const GemmKernel& kernel : Chip().gemm.kernels()) {
    EXPECT_EQ(Chip().gemm_bank_conflicts(kernel.config), 0) << kernel.name;
  }
}

// The tile that a square problem gets among the kernels like this one, or 0 if it gets none.
int SelectedTile(const GemmConfig& like, int64_t extent, int64_t ld) {
  const GemmArgs args = {.m = extent,
                         .n = extent,
                         .k = extent,
                         .input_type = like.input,
                         .output_type = like.input == DataType::kI8 ? DataType::kI32 : like.input,
                         .lda = ld,
                         .trans_a = like.trans_a,
                         .ldb = ld,
                         .trans_b = like.trans_b,
                         .ldc = ld,
                         .instruction = like.instruction};
  const auto kernel = SelectGemmKernel(Chip().gemm.kernels(), args, /*compute_units=*/256);
  return kernel.ok() ? (*kernel)->config.tile.m : 0;
}

TEST(GemmTable, WideTileFillsTheChipWhereTheLargeOneWouldNot) {
  const GemmArgs args = {
      .m = 1024, .n = 6144, .k = 4096, .lda = 4096, .ldb = 4096, .trans_b = true, .ldc = 6144};
  const auto kernel = SelectGemmKernel(Chip().gemm.kernels(), args, /*compute_units=*/256);
  ASSERT_TRUE(kernel.ok()) << kernel.status();
  EXPECT_STREQ((*kernel)->name, "gemm_bf16_128x256_nt");
}

TEST(GemmTable, SelectionSuitsTheSizeAndHasNoGaps) {
  for (const GemmKernel& kernel : Chip().gemm.kernels()) {
    SCOPED_TRACE(kernel.name);
    EXPECT_EQ(SelectedTile(kernel.config, 8192, 8192), 256);
    EXPECT_EQ(SelectedTile(kernel.config, 1024, 1024), 128);
    EXPECT_NE(SelectedTile(kernel.config, 8191, 8191), 0);
    EXPECT_NE(SelectedTile(kernel.config, 1024, int64_t{1} << 33), 0);
  }
}

}  // namespace
}  // namespace lockstep::test
