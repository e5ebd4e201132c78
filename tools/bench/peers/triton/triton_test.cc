// What can be tested of the Triton peers without Triton. CI's `triton` step runs the real kernels.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_replace.h"
#include "tools/bench/peers/triton/launch.h"
#include "tools/bench/peers/triton/manifest.h"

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
  EXPECT_EQ(refusal(GemmOf(GemmType::kBf16, Arch::kGfx950, 5, 32, 128)), "");
  EXPECT_THAT(refusal(GemmOf(GemmType::kBf16, Arch::kGfx950, 5, 40, 128)),
              HasSubstr("n to be a multiple"));
  EXPECT_THAT(refusal(GemmOf(GemmType::kBf16, Arch::kGfx950, 5, 32, 100)),
              HasSubstr("multiple of its step"));
  EXPECT_THAT(refusal(GemmOf(GemmType::kBf16, Arch::kGfx950, 5, 32, 64)), HasSubstr("k to be 128"));
  EXPECT_THAT(refusal(GemmOf(GemmType::kF16, Arch::kGfx950, 5, 32, 128)), HasSubstr("other types"));
  EXPECT_THAT(refusal(GemmOf(GemmType::kBf16, Arch::kGfx950, 32768, 32768, 128)),
              HasSubstr("2 GiB"));
  EXPECT_THAT(refusal(GdnOf({.lengths = {70}, .is_scan = true})), HasSubstr("another kind"));
}

}  // namespace
}  // namespace lockstep::bench
