#include "tools/bench/replay/replay.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "tools/bench/replay/comparison.h"
#include "tools/bench/replay/thread_trace.h"

namespace lockstep::bench {
namespace {

using Json = nlohmann::json;
using ::testing::Each;
using ::testing::HasSubstr;

// A loop of 4 + 12 + 500 + 4 + 8 + 20 cycles, as a chip would trace it.
class TraceFiles : public ::testing::Test {
 protected:
  TraceFiles() {
    for (int pass = 0; pass < 5; ++pass) {
      const int start = 1000 + (548 * pass);
      for (const auto& [cycle, stall, index] :
           {std::array{0, 0, 1}, {12, 0, 2}, {16, 500, 3}, {516, 0, 4}, {520, 0, 5}, {528, 0, 6}})
        wave_["instructions"].push_back({start + cycle, 0, stall, 4, index});
    }
  }

  absl::StatusOr<ThreadTrace> Read() const {
    const std::string directory =
        ::testing::TempDir() + ::testing::UnitTest::GetInstance()->current_test_info()->name();
    std::filesystem::create_directories(directory);
    Json lines = Json::array();
    for (const std::string& text : code_) lines.push_back({text, 0});
    std::ofstream(directory + "/code.json") << Json{{"code", lines}};
    std::ofstream(directory + "/se0_sm0_sl0_wv0.json") << Json{{"name", "SE0"}, {"wave", wave_}};
    return ReadThreadTrace(directory);
  }

  std::string Error() const { return std::string(Read().status().message()); }

  std::vector<std::string> code_ = {"; kernel",
                                    "v_add_u32_e32 v1, 4, v1",
                                    "global_load_dword v2, v1, s[0:1]",
                                    "s_waitcnt vmcnt(0)",
                                    "v_add_f32_e32 v3, v2, v3",
                                    "s_cmp_lg_u32 s2, 0",
                                    "s_cbranch_scc1 65530"};
  Json wave_ = {{"begin", 968}, {"simd", 0}, {"cu", 1}};
};

TEST_F(TraceFiles, TheModelGivesTheTracedCyclesOfEachPass) {
  const ThreadTrace trace = Read().value();
  const LoopPasses passes = PassesOf(trace, Replay(trace, {}));
  ASSERT_EQ(passes.traced.size(), 3);
  EXPECT_THAT(passes.traced, Each(548));
  EXPECT_THAT(passes.modelled, Each(548));
  EXPECT_DOUBLE_EQ(passes.memory_wait_share, 496.0 / 548);
}

TEST_F(TraceFiles, OnlyMemoryIsTakenFromTheTrace) {
  code_[4] = "s_nop 10";
  const ThreadTrace trace = Read().value();
  const std::vector<TracedUnit> modelled = Replay(trace, {});
  EXPECT_THAT(PassesOf(trace, modelled).modelled, Each(548 + 40));
  Distances distances;
  AddDistances(trace, modelled, distances);
  EXPECT_THAT(distances.at("taken branch, any"), Each(Each(20)));
}

TEST_F(TraceFiles, AnUnknownInstructionIsNamed) {
  code_[4] = "v_guess_f32 v3";
  EXPECT_THAT(Error(), HasSubstr("wv0.json: the simulator cannot decode 'v_guess_f32 v3'"));
}

TEST_F(TraceFiles, AMatrixInstructionWithoutOperandsIsRefused) {
  code_[4] = "v_mfma_f32_16x16x32_bf16 ,,,";
  EXPECT_THAT(Error(), HasSubstr("cannot decode"));
}

TEST_F(TraceFiles, AStepOutsideTheProgramIsRefused) {
  wave_["instructions"][2][4] = 7;
  EXPECT_THAT(Error(), HasSubstr("instruction 2 has a number out of range"));
}

TEST_F(TraceFiles, CyclesThatFallAreRefused) {
  wave_["instructions"][2][0] = 5;
  EXPECT_THAT(Error(), HasSubstr("instruction 2 comes before"));
}

TEST_F(TraceFiles, AMissingKeyIsNamed) {
  wave_.erase("simd");
  EXPECT_THAT(Error(), HasSubstr("'simd' not found"));
}

}  // namespace
}  // namespace lockstep::bench
