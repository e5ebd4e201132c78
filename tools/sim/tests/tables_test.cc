// Runs the cases in rules/ and semantics/.
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/runtime/arch.h"
#include "tools/sim/hip/controls.h"
#include "tools/sim/tests/case_kernel.h"
#include "tools/sim/tests/case_table.h"
#include "tools/sim/tests/hip_objects.h"

namespace lockstep::sim {
namespace {

std::string Mismatch(const Value& expected, size_t index, uint32_t bits) {
  if (bits == expected.bits) return "";
  return absl::StrFormat("%s[%d] is %#x, not %#x\n", expected.name, index, bits, expected.bits);
}

std::string CheckRegisters(const std::vector<Value>& outputs, const std::vector<uint32_t>& results,
                           size_t threads) {
  std::string problems;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value& output = outputs[i];
    std::string problem;
    const size_t first = output.index.value_or(0);
    const size_t end = output.index ? first + 1 : threads;
    if (end > threads) return absl::StrCat("there is no thread ", first);
    for (size_t thread = first; thread < end && problem.empty(); ++thread) {
      problem = Mismatch(output, thread, results[(i * threads) + thread]);
    }
    problems += problem;
  }
  return problems;
}

std::string CheckDiagnosis(const Case& test, hipError_t error) {
  if (error == hipSuccess) return "it ran, but should fail with: " + test.diagnosis.front();
  const std::string text = hipGetErrorString(error);
  const auto is_in_text = [&](const std::string& words) { return absl::StrContains(text, words); };
  const bool as_expected = error == hipErrorLaunchFailure && !test.diagnosis.empty() &&
                           std::ranges::all_of(test.diagnosis, is_in_text);
  return as_expected ? "" : "it failed with: " + text;
}

// Empty if all is as the case expects.
std::string Problems(const Case& test) {
  std::map<std::string, uint32_t> launch = {{"threads", WaveSize(test.arch)},
                                            {"groups", 1},
                                            {"lds", 4096},
                                            {"bytes", 4096},
                                            {"registers", 128},
                                            {"scratch", 0},
                                            {"waive_spacing", 0},
                                            {"waive_races", 0},
                                            {"waive_range", 0},
                                            {"cluster", 1}};
  std::vector<Value> inputs;
  for (const Value& value : test.setup) {
    if (launch.contains(value.name)) {
      launch[value.name] = value.bits;
    } else if (value.name != "mem") {
      inputs.push_back(value);
    }
  }
  std::vector<uint32_t> words((launch["bytes"] + 3) / 4);
  for (size_t i = 0; i < words.size(); ++i) words[i] = 4 * i;
  for (const Value& value : test.setup) {
    if (value.name == "mem") words.at(value.index.value_or(0) / 4) = value.bits;
  }
  std::vector<Value> outputs = test.expected;
  std::erase_if(outputs, [](const Value& value) { return value.name == "mem"; });

  const unsigned threads = launch["threads"];
  const Buffer data(launch["bytes"]);
  const Buffer results(4 * (outputs.size() + 1) * std::max(threads, 64U));
  data.Write(words);
  const LoadedKernel kernel(
      test.arch, CaseKernel(test.arch, inputs, test.code, outputs, threads, launch["bytes"]),
      {static_cast<int>(launch["registers"]), launch["lds"], launch["scratch"]});
  static constexpr ShortSpacing kSpacing = {"v_exp", "v_add", 0};
  const absl::Status waived =
      Waive(kernel.Function(), {.spacings = std::span(&kSpacing, launch["waive_spacing"]),
                                .early_overwrites = launch["waive_races"] != 0,
                                .buffer_range = launch["waive_range"] != 0});
  if (!waived.ok()) return waived.ToString();
  if (!SetClusterShape(kernel.Function(), {launch["cluster"], 1, 1}).ok()) return "bad cluster";
  Must(kernel.Launch({.groups = launch["groups"], .threads = threads}, data.Get(), results.Get()));
  const hipError_t error = hipDeviceSynchronize();
  if (error != hipSuccess || !test.diagnosis.empty()) return CheckDiagnosis(test, error);

  std::string problems = CheckRegisters(outputs, results.Read(), threads);
  words = data.Read();
  for (const Value& value : test.expected) {
    const int byte = value.index.value_or(0);
    if (value.name == "mem") problems += Mismatch(value, byte, words.at(byte / 4));
  }
  return problems;
}

TEST(TableHarnessTest, NoticesEveryKindOfWrongExpectation) {
  std::istringstream table(R"(@ all
| v_min_u32 v2, 30, v0; v_xor_b32 v2, v2, v0 | v2=0
| s_nop 0 | v0[3]=4
s20=1 | s_add_u32 s30, s20, s20 | <s30=3/scc=1/mem[4]=5>
| s_nop 0 | ! deadlock
| ds_read_b32 v2, v1 | <v0[0]=0/! deadlock/! unwritten LDS ... lane 1>
)");
  const std::vector<Case> cases = ReadCases(table);
  EXPECT_EQ(cases.size(), 9 * kArchs.size());
  for (const Case& test : cases) {
    ASSERT_TRUE(UseDevice(test.arch));
    EXPECT_NE(Problems(test), "") << test.code;
  }
}

class TableTest : public testing::TestWithParam<std::filesystem::path> {};

TEST_P(TableTest, EveryCaseHolds) {
  std::ifstream table(GetParam());
  const std::vector<Case> cases = ReadCases(table);
  ASSERT_FALSE(cases.empty());
  for (const Case& test : cases) {
    ASSERT_TRUE(UseDevice(test.arch));
    std::string problems;
    try {
      problems = Problems(test);
    } catch (const std::exception& error) {
      problems = error.what();
    }
    if (problems.empty()) continue;
    ADD_FAILURE_AT(GetParam().c_str(), test.line)
        << ArchName(test.arch) << ": " << test.code << "\n"
        << problems;
  }
  std::cout << cases.size() << " kernels\n";
}

auto TablesIn(const std::string& folder) {
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator("tools/sim/tests/" + folder)) {
    paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return testing::ValuesIn(paths);
}

std::string NameOf(const testing::TestParamInfo<std::filesystem::path>& info) {
  return info.param.stem().string();
}

INSTANTIATE_TEST_SUITE_P(Rules, TableTest, TablesIn("rules"), NameOf);
INSTANTIATE_TEST_SUITE_P(Semantics, TableTest, TablesIn("semantics"), NameOf);

}  // namespace
}  // namespace lockstep::sim
