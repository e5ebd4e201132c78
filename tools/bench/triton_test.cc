// What can be tested of the Triton peers without Triton. CI's `triton` step runs the real kernels.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <numbers>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "conformance/gdn_reference.h"
#include "conformance/tensor.h"
#include "tools/bench/gdn_scan_data.h"
#include "tools/bench/peers/triton_launch.h"
#include "tools/bench/peers/triton_manifest.h"

namespace lockstep::bench {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr const char* kManifest = R"({"kernels": [{
    "op": "gemm", "name": "small", "arch": "gfx950", "in_sweep": true, "symbol": "gemm",
    "threads": 256, "lds_bytes": 0, "inputs": [], "expected": [],
    "arguments": [{"name": "c", "type": "*bf16", "multiple_of": 16},
                  {"name": "m", "type": "i32", "multiple_of": 1},
                  {"name": "n", "type": "i32", "multiple_of": 16}],
    "constants": {"type": "bf16", "k": 128, "block_k": 64, "even_k": 1}}]})";

std::string ErrorWith(const char* from, const char* to) {
  return std::string(
      ParseTritonManifest(absl::StrReplaceAll(kManifest, {{from, to}})).status().message());
}

TEST(TritonManifest, NamesWhatIsWrong) {
  EXPECT_THAT(ErrorWith("]}", "]"), HasSubstr("not valid JSON"));
  EXPECT_THAT(ErrorWith("symbol", "other"), HasSubstr("'symbol' not found"));
  EXPECT_THAT(ErrorWith("256", "2.5"), StartsWith("kernel 1: threads must be an integer"));
  EXPECT_THAT(ErrorWith("1},", "0},"), HasSubstr("multiple_of must be an integer from 1"));
  EXPECT_THAT(ErrorWith("small", "../small"), HasSubstr("only letters"));
  EXPECT_THAT(ErrorWith("gfx950", "gfx90a"), HasSubstr("no chip of ours"));
}

TEST(TritonLaunch, KeepsThePromisesMadeToTheCompiler) {
  const auto kernels = ParseTritonManifest(kManifest);
  ASSERT_TRUE(kernels.ok()) << kernels.status();
  const auto refusal = [&](const Problem& problem) {
    return std::string(CheckTriton(kernels->at(0), problem).message());
  };
  EXPECT_EQ(refusal(GemmProblem{GemmType::kBf16, 5, 32, 128}), "");
  EXPECT_THAT(refusal(GemmProblem{GemmType::kBf16, 5, 40, 128}), HasSubstr("n to be a multiple"));
  EXPECT_THAT(refusal(GemmProblem{GemmType::kBf16, 5, 32, 100}), HasSubstr("multiple of its step"));
  EXPECT_THAT(refusal(GemmProblem{GemmType::kBf16, 5, 32, 64}), HasSubstr("k to be 128"));
  EXPECT_THAT(refusal(GemmProblem{GemmType::kF16, 5, 32, 128}), HasSubstr("other types"));
  EXPECT_THAT(refusal(GemmProblem{GemmType::kBf16, 32768, 32768, 128}), HasSubstr("2 GiB"));
  EXPECT_THAT(refusal(GdnScanProblem{{70}}), HasSubstr("another kind"));
}

void Write(const Output& output, const std::vector<double>& values) {
  const conformance::HostTensor tensor(output.type, {output.rows, output.columns}, values);
  ASSERT_EQ(
      hipMemcpy(output.data, tensor.bytes().data(), tensor.bytes().size(), hipMemcpyHostToDevice),
      hipSuccess);
}

// A host model stands in for a kernel. `spoiled` names the output that gets one wrong element.
absl::Status CheckModel(conformance::BoundedValues conformance::GdnScan::* spoiled) {
  constexpr int kLength = 150;
  constexpr int kWidth = 16;
  const GdnScanData data({.lengths = {kLength}, .d_k = kWidth, .d_v = kWidth});
  const auto all = [](const RepeatingRows& matrix) { return matrix.pattern.Values(); };
  conformance::GdnScanInput input = {kLength,     kWidth,      kWidth,     all(data.k),
                                     all(data.w), all(data.u), all(data.g)};
  input.initial_state = all(data.initial_state);
  for (double& gate : input.g) gate *= std::numbers::ln2;
  conformance::GdnScan scan = conformance::ScanGdn(
      input, {.narrow = [](double x) { return conformance::RoundTo(DataType::kBf16, x); }});
  if (spoiled != nullptr) (scan.*spoiled).values.back() += 0.125;

  JobMemory memory;
  const GdnScanOutputs outputs = data.PoisonedOutputs(memory);
  Write(outputs.h, scan.h.values);
  Write(outputs.v_new, scan.v_new.values);
  Write(outputs.final_state, scan.final_state.values);
  return data.Check(outputs, {}).status();
}

TEST(GdnScanCheck, FindsOneWrongElementInAnyOutput) {
  using conformance::GdnScan;
  EXPECT_EQ(CheckModel(nullptr), absl::OkStatus());
  EXPECT_THAT(CheckModel(&GdnScan::h).ToString(), HasSubstr("h: the output at row 47, column 15"));
  EXPECT_THAT(CheckModel(&GdnScan::v_new).ToString(), HasSubstr("v_new: the output at row 149"));
  EXPECT_THAT(CheckModel(&GdnScan::final_state).ToString(), HasSubstr("final state: the output"));
}

}  // namespace
}  // namespace lockstep::bench
