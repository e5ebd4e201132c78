// What can be tested of the Triton peers without Triton. CI's `triton` step runs the real kernels.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_replace.h"
#include "tools/bench/peers/triton/call.h"
#include "tools/bench/peers/triton/launch.h"
#include "tools/bench/peers/triton/manifest.h"
#include "tools/bench/peers/triton/set.h"

namespace lockstep::bench {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

constexpr const char* kManifest = R"({"kernels": [{
    "op": "gemm", "name": "small", "arch": "gfx950", "in_sweep": true, "symbol": "gemm",
    "threads": 256, "lds_bytes": 0, "inputs": [], "expected": [],
    "arguments": [{"name": "c", "type": "*bf16", "multiple_of": 16},
                  {"name": "m", "type": "i32", "multiple_of": 1},
                  {"name": "n", "type": "i32", "multiple_of": 16}],
    "constants": {"type": "bf16", "k": 128, "block_k": 64, "even_k": 1}}, {
    "op": "package", "name": "theirs", "arch": "gfx950", "in_sweep": true, "symbol": "mm",
    "threads": 64, "lds_bytes": 0}],
  "calls": [{"arch": "gfx950", "op": "gemm", "m": 5, "n": 32, "k": 128, "type": "bf16",
             "scaling": "none", "output": "bf16"}],
  "plans": [{
    "call": 0, "name": "Their GEMM", "is_strong": false, "remark": "it is untuned", "layout": {},
    "main_kernel": "theirs", "scratch": {"scratch 0": 640},
    "launches": [{"kernel": "theirs", "grid": [2, 3, 4], "arguments": [
        {"tensor": "a", "offset": 32}, {"i32": -7}, {"i64": 4294967296}, {"fp32": 0.5}]}]}]})";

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

TEST(TritonManifest, NamesWhatIsWrongWithAPlan) {
  EXPECT_THAT(ErrorWith("plans", "other"), HasSubstr("compile.sh again"));
  EXPECT_THAT(ErrorWith(R"("call": 0)", R"("call": 1)"), StartsWith("plan 1: "));
  EXPECT_THAT(ErrorWith("[2, 3, 4]", "[2, 0, 4]"), HasSubstr("each of grid must be an integer"));
  EXPECT_THAT(ErrorWith("-7", "2147483648"), HasSubstr("i32 must be an integer"));
  EXPECT_THAT(ErrorWith("640", "-1"), HasSubstr("each of scratch must be an integer"));
  EXPECT_THAT(ErrorWith(R"("kernel": "theirs")", R"("kernel": "small")"),
              HasSubstr("no package's kernel"));
  EXPECT_THAT(ErrorWith(R"([{"arch": "gfx950")", R"([{"arch": "gfx942")"),
              HasSubstr("for that chip"));
  EXPECT_THAT(ErrorWith(R"("main_kernel": "theirs")", R"("main_kernel": "x")"),
              HasSubstr("not launched"));
}

TEST(TritonManifest, KeepsTheTypesOfArguments) {
  const auto manifest = ParseTritonManifest(kManifest);
  ASSERT_TRUE(manifest.ok()) << manifest.status();
  const TritonLaunch& launch = manifest->plans.at(0).run.launches.at(0);
  EXPECT_THAT(launch.grid, ElementsAre(2, 3, 4));
  const auto value = [&](int i) { return std::get<TritonValue>(launch.arguments.at(i)); };
  EXPECT_EQ(std::get<TritonTensor>(launch.arguments.at(0)).offset, 32);
  EXPECT_EQ(value(1), TritonValue(int32_t{-7}));
  EXPECT_EQ(value(2), TritonValue(int64_t{1} << 32));
  EXPECT_EQ(value(3), TritonValue(0.5F));
}

TEST(TritonSet, OffersAPlanOnlyForItsOwnCall) {
  const std::filesystem::path directory = testing::TempDir();
  std::filesystem::create_directory(directory / "gfx950");
  std::ofstream(directory / kTritonManifest) << kManifest;
  for (const char* file : {"gfx950/small.hsaco", "gfx950/theirs.hsaco"})
    std::ofstream(directory / file) << "code";
  const auto set = TritonSet::OpenSweep(directory);
  ASSERT_TRUE(set.ok()) << set.status();

  const auto peers =
      set->Shortlist(GemmOf(GemmType::kBf16, Arch::kGfx950, 5, 32, 128), Arch::kGfx950);
  ASSERT_TRUE(peers.ok()) << peers.status();
  EXPECT_THAT(*peers, ElementsAre(AllOf(Field(&Contender::name, "Their GEMM"),
                                        Field(&Contender::standing, Standing::kWeak),
                                        Field(&Contender::remark, "it is untuned")),
                                  Field(&Contender::name, "Triton small")));
  EXPECT_THAT(set->PlansFor(GemmOf(GemmType::kBf16, Arch::kGfx950, 6, 32, 128), Arch::kGfx950),
              IsEmpty());
  EXPECT_THAT(set->PlansFor(GemmOf(GemmType::kF16, Arch::kGfx950, 5, 32, 128), Arch::kGfx950),
              IsEmpty());
  EXPECT_THAT(set->PlansFor(GemmOf(GemmType::kBf16, Arch::kGfx950, 5, 32, 128), Arch::kGfx942),
              IsEmpty());
}

// Otherwise a plan would run on a problem that it was not made for.
TEST(TritonCall, ChangesWithEveryOptionOfAttention) {
  using Edit = void (*)(AttentionProblem&);
  const AttentionProblem plain = AttentionOf({.requests = {{1, 70}, {3, 9}}, .q_heads = 2});
  const auto plain_call = TritonCall(plain, Arch::kGfx950);
  ASSERT_TRUE(plain_call.has_value());
  for (const Edit edit : std::initializer_list<Edit>{
           [](AttentionProblem& p) { std::swap(p.requests[0], p.requests[1]); },
           [](AttentionProblem& p) { p.kv_heads = 2; },
           [](AttentionProblem& p) { p.kv_type = DataType::kF8E4M3; },
           [](AttentionProblem& p) { p.output = DataType::kF32; },
           [](AttentionProblem& p) { p.causal = true; },
           [](AttentionProblem& p) { p.sm_scale = 1; },
           [](AttentionProblem& p) { p.window_left = 5; },
           [](AttentionProblem& p) { p.soft_cap = 30; },
           [](AttentionProblem& p) { p.alibi = true; },
           [](AttentionProblem& p) { p.rope.emplace(); },
           [](AttentionProblem& p) { p.sinks = true; }, [](AttentionProblem& p) { p.q_scale = 2; },
           [](AttentionProblem& p) { p.v_scale = 2; },
           [](AttentionProblem& p) { p.page_size = 16; },
           [](AttentionProblem& p) { p.k.head_major = true; }}) {
    AttentionProblem edited = plain;
    edit(edited);
    EXPECT_NE(TritonCall(edited, Arch::kGfx950), plain_call) << edited.Describe();
  }
}

// Equal and unequal lengths are compiled apart.
TEST(TritonCall, HasAStandInThatIsRaggedIfTheBatchIs) {
  const auto lengths = [](std::vector<int64_t> of) {
    return TritonStandIn({.lengths = std::move(of)}).lengths;
  };
  EXPECT_THAT(lengths({8192}), ElementsAre(70));
  EXPECT_THAT(lengths({1, 1, 1}), ElementsAre(1, 1));
  EXPECT_THAT(lengths({900, 900, 900}), ElementsAre(70, 70));
  EXPECT_THAT(lengths({400, 400, 14000}), ElementsAre(70, 5));
  EXPECT_THAT(lengths({2, 2, 3}), ElementsAre(3, 2));
}

TEST(TritonLaunch, RefusesOptionsThatOurAttentionWouldIgnore) {
  const TritonKernel kernel = {.op = "attention"};
  for (const AttentionProblem& problem :
       {AttentionProblem{.requests = {{8, 8}}, .window_left = 3},
        AttentionProblem{.requests = {{8, 8}}, .sinks = true},
        AttentionProblem{.requests = {{8, 8}}, .type = DataType::kF16}}) {
    EXPECT_THAT(CheckTriton(kernel, problem).message(), HasSubstr("bf16 without options"));
  }
}

TEST(TritonLaunch, KeepsThePromisesMadeToTheCompiler) {
  const auto manifest = ParseTritonManifest(kManifest);
  ASSERT_TRUE(manifest.ok()) << manifest.status();
  const auto refusal = [&](const Problem& problem) {
    return std::string(CheckTriton(manifest->kernels.at(0), problem).message());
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
