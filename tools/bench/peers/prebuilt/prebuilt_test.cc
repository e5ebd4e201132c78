#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "conformance/support/devices.h"
#include "tools/base/files.h"
#include "tools/bench/peers/prebuilt/expression.h"
#include "tools/bench/peers/prebuilt/set.h"
#include "tools/bench/peers/prebuilt/test_kernels.h"

namespace lockstep::bench {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr Arch kArch = Arch::kGfx950;
constexpr const char* kDescription = R"json({
  "plain": {"arch": "gfx950", "file": "test.hsaco", "symbol": "Gemm", "op": "gemm", "type": "bf16",
            "standing": "weak", "remark": "it is naive", "requires": ["k >= 8"], "tried_if": "m < 9",
            "grid": ["ceil_div(n, 64)", "m", 1], "threads": 64.0,
            "arguments": ["c", "n", "a", "b", "k", 0]},
  "shuffled": {"arch": "gfx950", "file": "test.hsaco", "symbol": "Gemm", "op": "gemm", "type": "bf16",
               "standing": "strong", "layout": ["preshuffled_b"], "grid": ["(n + 63) / 64", "m", 1],
               "threads": 64, "arguments": ["c", "n", "a", "b", "k", 1]},
  "scaled": {"arch": "gfx950", "file": "test.hsaco", "symbol": "BlockScaledGemm", "op": "gemm",
             "type": "block-scaled fp8", "layout": ["e8m0_scales"], "standing": "neighbour",
             "remark": "it has e8m0 scales", "grid": ["n / 64", "m", 1], "threads": 64,
             "arguments": ["c", "a", "b", "a_scale", "b_scale", "m", "n", "k"]},
  "softmax": {"arch": "gfx950", "file": "test.hsaco", "symbol": "Attention", "op": "attention",
              "standing": "strong", "requires": ["q_heads == 1 && d_qk == 64", "causal == 0"],
              "grid": ["max_queries", "requests", 1], "threads": 64,
              "arguments": ["o", "q", "k", "v", "qo_indptr", "kv_indptr", "sm_scale"]}})json";

absl::StatusOr<PrebuiltSet> OpenWith(const char* from = "", const char* to = "") {
  const std::filesystem::path directory = testing::TempDir();
  EXPECT_TRUE(base::WriteFile(directory / "test.hsaco", TestKernels()).ok());
  EXPECT_TRUE(
      base::WriteFile(directory / "prebuilt.json", absl::StrReplaceAll(kDescription, {{from, to}}))
          .ok());
  return PrebuiltSet::Open(directory);
}

std::string OpeningError(const char* from, const char* to) {
  return std::string(OpenWith(from, to).status().message());
}

absl::Status Outcome(const absl::StatusOr<PrebuiltSet>& set, const std::string& name,
                     const Problem& problem) {
  if (!set.ok()) return set.status();
  EXPECT_TRUE(conformance::UseDevice(kArch).ok());
  return RunInFull(set->Named(name).value(), problem).status();
}

GemmProblem Gemm(int64_t m, int64_t n, int64_t k) {
  return GemmOf(GemmType::kBf16, kArch, m, n, k);
}

AttentionProblem Ragged() { return AttentionOf({.requests = {{3, 9}, {5, 4}}, .dim = 64}); }

TEST(Expression, FollowsC) {
  const auto value = [](const char* text) {
    return Evaluate(text, {{"m", 70}, {"n_2", 3}}).value();
  };
  EXPECT_EQ(value("m - 4 - n_2 * 2"), 60);
  EXPECT_EQ(value(" (m+2)/ 8 % 5 "), 4);
  EXPECT_EQ(value("-m / 8"), -8);
  EXPECT_EQ(value("ceil_div(m, 8) * 100 + ceil_div(64, 8) * 10 + ceil_div(-9, 8)"), 979);
  EXPECT_EQ(value("m <= 70 && m >= 70 && m != 3 == 1"), 1);
  EXPECT_EQ(value("m < 70 || m > 70"), 0);
  EXPECT_EQ(value("1 || 0 && 0"), 1);
  EXPECT_EQ(value("m < 8 ? 1 : m < 80 ? 2 : 3"), 2);
}

TEST(Expression, TellsBadTextFromBadValues) {
  const auto error = [](const std::string& text) { return Evaluate(text, {{"m", 0}}).status(); };
  for (const char* text : {"1 / m", "1 % m", "ceil_div(1, m)", "4611686018427387904 * 2",
                           "(-9223372036854775807 - 1) / -1"}) {
    EXPECT_TRUE(absl::IsOutOfRange(error(text))) << text;
  }
  for (const char* text : {"", "m m", "1 / m +", "(m", "m ? 1", "ceil_div(m)", "m = 1", "1.5",
                           "0x10", "9223372036854775808"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(error(text))) << text;
  }
  EXPECT_THAT(std::string(error(std::string(257, '(')).message()), HasSubstr("longer than 256"));
}

TEST(PrebuiltSet, RunsAndChecksWhatIsDescribed) {
  EXPECT_EQ(Outcome(OpenWith(), "plain", Gemm(3, 70, 24)), absl::OkStatus());
  EXPECT_EQ(Outcome(OpenWith(), "shuffled", Gemm(3, 80, 24)), absl::OkStatus());
  EXPECT_EQ(Outcome(OpenWith(), "scaled", GemmOf(GemmType::kBlockScaledFp8, kArch, 3, 256, 256)),
            absl::OkStatus());
  EXPECT_EQ(Outcome(OpenWith(), "softmax", Ragged()), absl::OkStatus());
  EXPECT_EQ(Outcome(OpenWith(), "softmax",
                    AttentionOf({.requests = {{2, 7}}, .dim = 64, .sm_scale = 0.05})),
            absl::OkStatus());
}

TEST(PrebuiltSet, NoticesAWrongDescription) {
  EXPECT_TRUE(
      absl::IsDataLoss(Outcome(OpenWith(R"("preshuffled_b")", ""), "shuffled", Gemm(3, 80, 24))));
  EXPECT_TRUE(
      absl::IsDataLoss(Outcome(OpenWith("ceil_div(n, 64)", "n / 64"), "plain", Gemm(3, 80, 24))));
  const auto error = [](const char* from, const char* to) {
    return std::string(Outcome(OpenWith(from, to), "plain", Gemm(3, 80, 24)).message());
  };
  EXPECT_THAT(error("ceil_div(n, 64)", "n / 128"), HasSubstr("'plain': 'grid' entry 1 is 0"));
  EXPECT_THAT(error("ceil_div(n, 64)", "16777216"), HasSubstr("'grid' entry 2 is 3"));
  EXPECT_THAT(error("k >= 8", "k / (m - 3)"), HasSubstr("in 'requires' overflows or divides"));
  EXPECT_THAT(error(R"("k", 0])", R"("k", 256])"), HasSubstr("entry 6 is 256, which does not fit"));
}

TEST(PrebuiltSet, OffersOnlyWhatServes) {
  const PrebuiltSet set = OpenWith().value();
  const auto named = [](const char* name) { return Field(&Contender::name, name); };
  EXPECT_THAT(set.Shortlist(Gemm(8, 16, 8), kArch).value(),
              ElementsAre(AllOf(named("plain"), Field(&Contender::standing, Standing::kWeak),
                                Field(&Contender::remark, "it is naive")),
                          named("shuffled")));
  EXPECT_THAT(set.Shortlist(Gemm(9, 16, 8), kArch).value(), ElementsAre(named("shuffled")));
  EXPECT_THAT(set.Shortlist(Gemm(8, 17, 8), kArch).value(), ElementsAre(named("plain")));
  EXPECT_THAT(set.Shortlist(Gemm(8, 16, 4), kArch).value(), IsEmpty());
  EXPECT_THAT(set.Shortlist(Gemm(8, 16, 8), Arch::kGfx942).value(), IsEmpty());
  EXPECT_THAT(set.Shortlist(GemmOf(GemmType::kMxfp8, kArch, 8, 16, 32), kArch).value(), IsEmpty());
  EXPECT_THAT(set.Shortlist(Ragged(), kArch).value(), ElementsAre(named("softmax")));
  AttentionProblem windowed = Ragged();
  windowed.window_left = 2;
  EXPECT_THAT(set.Shortlist(windowed, kArch).value(), IsEmpty());

  EXPECT_EQ(Outcome(set, "plain", Gemm(8, 16, 4)),
            absl::UnimplementedError("the kernel needs k >= 8"));
  EXPECT_EQ(Outcome(set, "plain", Gemm(9, 16, 8)), absl::OkStatus())
      << "only the bench asks tried_if";
  EXPECT_TRUE(absl::IsUnimplemented(set.Named("other").status()));
}

TEST(PrebuiltSet, NamesTheKernelAndTheKey) {
  struct Case {
    const char* from;
    const char* to;
    const char* message;
  };
  for (const auto& [from, to, message] : std::vector<Case>{
           {"tried_if", "tried", "it has the unknown key 'tried'"},
           {R"("remark": "it is naive",)", "", "'remark' is missing"},
           {"gfx950", "gfx90a", "'arch' must be one of: gfx942, gfx950, gfx1250"},
           {"gfx950", "gfx942", "'arch' must be that of its file, gfx950"},
           {"test.hsaco", "../test.hsaco", "'file' must name a file beside this one"},
           {"test.hsaco", "absent.hsaco", "'file': "},
           {"test.hsaco", "prebuilt.json", "'file' 'prebuilt.json': "},
           {"Gemm", "Gem", "'symbol' is 'Gem', but"},
           {"64.0", "64.5", "'threads' must be a whole number from 1 to 1024"},
           {"64.0", "128", "'threads' is above the kernel's limit of 64"},
           {R"("m", 1], "threads")", R"("m"], "threads")", "'grid' must be a list of 3"},
           {"k >= 8", "a >= 8",
            "'requires' entry 1 has 'a', which is no 64-bit number and none of k"},
           {"m < 9", "m <", "'tried_if' lacks a number or a name at its end"},
           {R"("k", 0])", R"("k"])", "'arguments' has 5 entries, but the kernel takes 6"},
           {R"("tried_if")", R"("layout": ["e8m0_scales"], "tried_if")",
            "'layout' entry 1 must be one of: preshuffled_b"}}) {
    EXPECT_THAT(OpeningError(from, to),
                HasSubstr(std::string("prebuilt.json: the kernel 'plain': ") + message));
  }
}

}  // namespace
}  // namespace lockstep::bench
