#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/runtime/arch.h"
#include "tools/base/command.h"
#include "tools/base/files.h"
#include "tools/inspect/command.h"
#include "tools/inspect/instruction_mix.h"
#include "tools/inspect/main_loop.h"
#include "tools/sim/code_object.h"
#include "tools/sim/tests/assembler.h"

namespace lockstep::inspect {
namespace {

using testing::HasSubstr;

// "instructions/matrix instructions" of the main loop. `mfma N` stands for N of them.
std::string LoopOf(const std::string& assembly) {
  const std::string macro =
      R"(.macro mfma n; .rept \n; v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, 0; .endr; .endm;)";
  const sim::CodeObject object =
      sim::ParseCodeObject(sim::AssembleKernel(Arch::kGfx942, macro + assembly)).value();
  const InstructionMix mix(MainLoop(object, object.kernels.at(0)));
  return absl::StrCat(mix.Total(), "/", mix.Count(Kind::kMatrix));
}

TEST(MainLoopTest, TakesTheInnermostLoopWithMostMatrixWork) {
  EXPECT_EQ(LoopOf("1: mfma 2; s_cbranch_scc0 1b; 2: mfma 3; s_cbranch_scc0 2b; mfma 9"), "4/3");
  EXPECT_EQ(LoopOf("1: mfma 9; 2: mfma 2; s_cbranch_scc0 2b; s_cbranch_vccz 1b"), "3/2");
  EXPECT_EQ(LoopOf("1: mfma 2; s_cbranch_scc0 1b; mfma 9; s_cbranch_vccz 1b"), "3/2");
  EXPECT_EQ(LoopOf("1: mfma 2; 2: s_sleep 1; s_cbranch_scc0 2b; s_cbranch_vccz 1b"), "5/2");
}

TEST(MainLoopTest, CountsOnlyWhatLeadsBack) {
  EXPECT_EQ(LoopOf("1: mfma 2; s_cbranch_scc0 2f; mfma 9; s_endpgm; 2: s_branch 1b"), "4/2");
  EXPECT_EQ(LoopOf("s_branch 2f; 1: mfma 2; s_endpgm; 2: mfma 3; s_branch 1b"), "0/0");
  EXPECT_EQ(LoopOf("1: s_cbranch_scc0 2f; s_nop 0; 2: mfma 1; s_cbranch_scc1 1b"), "4/1");
}

TEST(MainLoopTest, CopesWithoutMatrixWork) {
  EXPECT_EQ(LoopOf("1: s_cbranch_scc0 1b; 2: s_nop 0; s_cbranch_scc0 2b; mfma 1"), "2/0");
  EXPECT_EQ(LoopOf("s_cbranch_scc0 -2000; s_branch 30000"), "0/0");
}

// What the command prints, or "error: " and its message.
std::string Inspect(const std::string& file, std::vector<std::string> words = {}) {
  words.push_back(testing::TempDir() + "kernel.hsaco");
  EXPECT_TRUE(base::WriteFile(words.back(), file).ok());
  const base::Command command = InspectCommand();
  testing::internal::CaptureStdout();
  const absl::Status status = command.run(base::Parse(command, words).value());
  const std::string output = testing::internal::GetCapturedStdout();
  return status.ok() ? output : absl::StrCat(output, "error: ", status.message());
}

TEST(InspectTest, ShowsResourcesAndTheMix) {
  const std::string file =
      sim::AssembleKernel(Arch::kGfx950, R"(
      1: buffer_load_dwordx4 v1, s[4:7], 0 offen lds; s_waitcnt 0; s_barrier; ds_read_b128 v[4:7], v1
      v_mfma_f32_16x16x32_f16 a[0:3], v[4:7], v[4:7], 0; v_exp_f32 v2, v2; v_mov_b32 v3, v2
      v_mov_b32_dpp v3, v2 row_shr:1; scratch_store_dword off, v3, s0; s_cbranch_scc0 1b)",
                          {.registers = 160, .lds_bytes = 40960, .scratch_bytes = 12});
  const std::string text = Inspect(file, {"--threads", "256", "--listing"});
  for (const char* part :
       {"Snippet (gfx950)", "160 vector (80 VGPR + 80 AGPR)", "40960 of 163840", "12 bytes a lane",
        "workgroups per CU 3, waves per SIMD 3; limited by registers\n",
        "10 instructions, 1 matrix (10.00 to 1)", "1  buffer_load_dwordx4 lds 1\n",
        "vector             2  v_mov_b32 2\n", "transcendental     1", "scratch            1",
        "0x8  s_waitcnt"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(Inspect(file, {"--threads", "128", "--dynamic-lds", "1"}),
              HasSubstr("workgroups per CU 3, waves per SIMD 1.5; limited by LDS\n"));
  EXPECT_THAT(Inspect(file), HasSubstr("workgroups per CU 0"));
  EXPECT_THAT(Inspect(file, {"--kernel", "gemm"}), HasSubstr("error: no kernel has 'gemm'"));
}

TEST(InspectTest, RefusesTruncatedAndForeignFiles) {
  const std::string file = sim::AssembleKernel(Arch::kGfx1250, "");
  for (size_t size = 0; size < file.size(); size += 97) {
    EXPECT_THAT(Inspect(file.substr(0, size)),
                testing::MatchesRegex("error: .*kernel.hsaco: not a whole AMDGPU code object.*"));
  }
  EXPECT_THAT(Inspect("#!/bin/sh\n"), HasSubstr("not an ELF file"));
  constexpr size_t kMachine = 18;
  constexpr size_t kFlags = 48;
  EXPECT_THAT(Inspect(std::string(file).replace(kMachine, 1, 1, 62)),
              HasSubstr("another kind of processor"));
  EXPECT_THAT(Inspect(std::string(file).replace(kFlags, 1, 1, 0x3F)), HasSubstr("another GPU"));
}

TEST(InspectTest, SurvivesDamagedBytes) {
  const std::string file = sim::AssembleKernel(Arch::kGfx1250, "1: v_nop; s_cbranch_scc0 1b");
  std::minstd_rand random(file.size());
  for (int trial = 0; trial < 300; ++trial) {
    std::string damaged = file;
    for (int i = 0; i < 8; ++i) damaged[random() % file.size()] = static_cast<char>(random());
    EXPECT_THAT(Inspect(damaged), testing::ContainsRegex("^error: |main loop"));
  }
}

}  // namespace
}  // namespace lockstep::inspect
