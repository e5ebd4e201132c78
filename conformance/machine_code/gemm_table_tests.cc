// Holds each kernel in a chip's GEMM table to its design. The conformance cases check the values.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <ranges>
#include <string>

#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/gemm.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/dispatch.h"
#include "conformance/machine_code/chip_under_test.h"
#include "conformance/machine_code/disassembly.h"
#include "tools/sim/code_object.h"
#include "tools/sim/program.h"

namespace lockstep::test {
namespace {

void ForEachKernel(
    const std::function<void(const GemmKernel&, const sim::Kernel&, Instructions)>& check) {
  size_t compiled = 0;
  for (int index = 0; index < kGemmCodeObjects; ++index) {
    const auto object = sim::ParseCodeObject(Chip().gemm.code_objects().at(index));
    ASSERT_TRUE(object.ok()) << object.status();
    ASSERT_EQ(object->arch, Chip().arch);
    compiled += object->kernels.size();
    for (const GemmKernel& row : Chip().gemm.kernels()) {
      if (CodeObjectOf(row.config) != index) continue;
      SCOPED_TRACE(row.name);
      const sim::Kernel* kernel = object->Find(row.name);
      ASSERT_NE(kernel, nullptr);
      check(row, *kernel, sim::Program(*object, *kernel).Instructions());
    }
  }
  ASSERT_EQ(compiled, Chip().gemm.kernels().size());
}

TEST(GemmCode, UsesNoScratchAndWhatTheTableSays) {
  ForEachKernel([](const GemmKernel& row, const sim::Kernel& kernel, Instructions code) {
    EXPECT_EQ(kernel.scratch_bytes, 0);
    EXPECT_EQ(CountMatches(code, "s_swap_?pc"), 0);
    EXPECT_EQ(kernel.max_threads, row.threads);
    EXPECT_EQ(kernel.lds_bytes, row.lds_bytes);
    EXPECT_LE(kernel.lds_bytes, Chip().lds_bytes);
  });
}

TEST(GemmCode, HoldsTheRequiredInstructions) {
  ForEachKernel([](const GemmKernel& row, const sim::Kernel&, Instructions code) {
    if (row.config.tile.Streams()) return;
    const auto required = Chip().gemm_instructions(row.config);
    for (const std::string& pattern : required)
      EXPECT_GT(CountMatches(code, pattern), 0) << pattern;

    // One iteration's MMAs, and no other matrix instruction. gfx942 has a step for each slot.
    const GemmConfig& config = row.config;
    const auto [m, n, k] = config.instruction;
    const int depth = config.StepK() * (config.input == DataType::kF4E2M1x2 ? 2 : 1) *
                      (Chip().arch == Arch::kGfx942 ? config.tile.slots : 1);
    const int step = config.A().wave_extent / m * config.B().wave_extent / n * depth / k;
    EXPECT_EQ(CountMatches(code, required.front()), step);
    EXPECT_EQ(CountMatches(code, "v_(mfma|wmma)"), step);
  });
}

TEST(GemmCode, StreamingLoopsKeepTheirLoadsInFlight) {
  ForEachKernel([](const GemmKernel& row, const sim::Kernel&, Instructions code) {
    if (!row.config.tile.Streams()) return;
    EXPECT_GT(CountMatches(code, "v_(mfma|wmma).*" + ShapeOf(row.config)), 0);
    if (row.config.tile.loader == GemmLoader::kGeneral) return;
    const auto is_matrix = [](const sim::Instruction& each) {
      return CountMatches({&each, 1}, "v_(mfma|wmma)") > 0;
    };
    const auto last = std::ranges::find_if(code | std::views::reverse, is_matrix).base();
    const Instructions steps = {std::ranges::find_if(code, is_matrix), last};
    EXPECT_EQ(CountMatches(steps, "s_barrier"), 0);
    EXPECT_EQ(CountMatches(steps, "(s_waitcnt vmcnt\\(0\\)|s_wait_loadcnt(_dscnt)? 0x0$)"), 0);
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
    // gfx1250 multiplies narrow floats two to four times as fast, with as many reads to issue.
    const bool has_short_steps = Chip().arch == Arch::kGfx1250 && SizeOf(row.config.input) == 1 &&
                                 row.config.input != DataType::kI8;
    // The other fp8 format costs several vector instructions for each matrix instruction.
    const bool is_converted =
        row.config.input ==
        (Chip().arch == Arch::kGfx942 ? DataType::kF8E4M3 : DataType::kF8E4M3Fnuz);
    EXPECT_GE(share, is_converted ? 0.45 : has_short_steps ? 0.75 : 0.95);
    std::printf("%-28s %4d registers, %3zu instructions, %3d matrix, at most %.1f%% busy\n",
                row.name, kernel.vector_registers, loop.size(), CountMatches(loop, "v_(mfma|wmma)"),
                100 * share);
  });
}

TEST(GemmCode, TensorCopiesStartBeforeAnyArgumentIsLoaded) {
  ForEachKernel([](const GemmKernel& row, const sim::Kernel& kernel, Instructions code) {
    if (row.config.tile.loader != GemmLoader::kTensor) return;
    EXPECT_GT(kernel.entry.preloaded_dwords, 0);
    // Only groups wait, for their offsets.
    EXPECT_TRUE(ReachesWithout(code, "tensor_load_to_lds", "s_wait_kmcnt"));
  });
}

TEST(GemmTable, MainLoopsHaveNoBankConflicts) {
  for (const GemmKernel& kernel : Chip().gemm.kernels()) {
    EXPECT_EQ(Chip().gemm_bank_conflicts(kernel.config), 0) << kernel.name;
  }
}

// A call that kernels like this one compute, at any alignment.
GemmArgs CallLike(const GemmConfig& like, int64_t m, int64_t n, int64_t k) {
  constexpr std::array kScalings = {Scaling::kNone, Scaling::kBlock128, Scaling::kMx};
  const GemmScale scale = {kScalings.at(static_cast<size_t>(like.scaling))};
  return {.m = m,
          .n = n,
          .k = k,
          .input_type = like.input,
          .lda = like.trans_a ? m : k,
          .trans_a = like.trans_a,
          .ldb = like.trans_b ? k : n,
          .trans_b = like.trans_b,
          .ldc = n,
          .instruction = like.instruction,
          .k_pack = like.k_pack,
          .a_scale = like.weights == like.input ? scale : GemmScale(),
          .b_scale = scale,
          .b_type = like.weights};
}

GemmChoice Select(const GemmArgs& args, int compute_units = 256) {
  return SelectGemmKernel(Chip().gemm.kernels(), args, compute_units).value();
}

TEST(GemmTable, SelectionSuitsTheShapeAndTheChipsSize) {
  const GemmConfig like = std::ranges::find(Chip().gemm.kernels(),
                                            std::string("gemm_bf16_256x256_nt"), &GemmKernel::name)
                              ->config;
  const auto name = [&](int64_t m, int64_t n, int compute_units) {
    return Select(CallLike(like, m, n, 4096), compute_units).kernel->name;
  };
  EXPECT_STREQ(name(8192, 8192, 256), "gemm_bf16_256x256_nt");
  EXPECT_STREQ(name(1024, 6144, 256), "gemm_bf16_128x192_nt");
  EXPECT_STREQ(name(1024, 6144, 96), "gemm_bf16_256x256_nt");
  EXPECT_STREQ(name(1, 6144, 256), "gemm_bf16_stream_16x32");
  EXPECT_STREQ(name(64, 28672, 256), "gemm_bf16_64x128_nt");
}

TEST(GemmTable, EveryI8InstructionWithAPipelineHasTheSameKernels) {
  const auto count = [](const MatrixShape& shape) {
    return std::ranges::count_if(Chip().gemm.kernels(), [&](const GemmKernel& kernel) {
      return kernel.config.input == DataType::kI8 && kernel.config.instruction == shape &&
             !kernel.config.tile.Streams() && kernel.config.tile.loader != GemmLoader::kGeneral;
    });
  };
  const auto kernels = Chip().gemm.kernels();
  const auto usual =
      std::ranges::find(kernels, std::string("gemm_i8_256x256_nt"), &GemmKernel::name);
  for (const GemmKernel& kernel : kernels) {
    const GemmConfig& config = kernel.config;
    if (config.input != DataType::kI8 || config.tile.loader == GemmLoader::kGeneral) continue;
    EXPECT_EQ(count(config.instruction), count(usual->config.instruction)) << kernel.name;
  }
}

TEST(GemmTable, KIsSplitOnlyOnRequestAndAsRequested) {
  GemmArgs args = CallLike(Chip().gemm.kernels()[0].config, 16, 1024, 16384);
  EXPECT_EQ(Select(args).parts, 1);
  args.split_k = 5;
  EXPECT_EQ(Select(args).parts, 5);
  args.split_k = kAutoSplitK;
  EXPECT_GT(Select(args).parts, 4);
  args.m = args.n = args.ldb = args.ldc = 8192;
  EXPECT_EQ(Select(args).parts, 1);
}

TEST(GemmTable, LongProductsGetTiledScalesIfThereIsRoom) {
  GemmArgs args =
      CallLike({.trans_b = true, .input = DataType::kF4E2M1x2, .scaling = StepScaling::kMx}, 4096,
               4096, 8192);
  args.instruction = std::nullopt;
  args.k_pack = std::nullopt;
  EXPECT_EQ(Select(args).tiled_scale_bytes, 0);
  args.split_k = kAutoSplitK;
  EXPECT_EQ(Select(args).tiled_scale_bytes, Chip().arch == Arch::kGfx942 ? 0 : 2 * 4096 * 256);
  EXPECT_EQ(SelectGemmKernel(Chip().gemm.kernels(), args, 256, 1000)->tiled_scale_bytes, 0);
}

TEST(GemmTable, SelectionKeepsToWhatALaunchHolds) {
  const GemmChoice choice = Select({.m = 4,
                                    .n = 32,
                                    .k = 512,
                                    .lda = 512,
                                    .ldb = 512,
                                    .trans_b = true,
                                    .ldc = 32,
                                    .batch = 10'000'000});
  EXPECT_LE(choice.workgroups * choice.kernel->threads, UINT32_MAX);
}

TEST(GemmTable, SelectionHasNoGaps) {
  for (const GemmKernel& kernel : Chip().gemm.kernels()) {
    SCOPED_TRACE(kernel.name);
    const GemmConfig& like = kernel.config;
    for (const int64_t m : {1, 48, 8191, 8192}) {
      GemmArgs args = CallLike(like, m, 8192, 8192);
      // A call that a pipelined kernel serves never falls to the general one.
      if (like.tile.loader != GemmLoader::kGeneral && Serves(kernel, args))
        EXPECT_NE(Select(args).kernel->config.tile.loader, GemmLoader::kGeneral);
      // Such a kernel's instruction may have no general kernel, and is then not offered by name.
      if (like.tile.Streams() && like.weights == like.input) continue;
      args.ldb = (int64_t{1} << 33) + 1;
      EXPECT_EQ(Select(args).kernel->config.instruction, like.instruction);
    }
  }
}

}  // namespace
}  // namespace lockstep::test
