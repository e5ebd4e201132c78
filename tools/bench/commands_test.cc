// The commands, without AITER: a checkout is made of files that only have the right names.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "common/runtime/device.h"
#include "tools/base/command.h"
#include "tools/bench/calibrate/command.h"
#include "tools/bench/command.h"
#include "tools/bench/peers/aiter/checkout.h"
#include "tools/bench/peers/aiter/command.h"
#include "tools/bench/timing/json_values.h"
#include "tools/bench/timing/limit.h"
#include "tools/bench/timing/timer.h"

namespace lockstep::bench {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

fs::path Scratch(const std::string& name) { return fs::path(testing::TempDir()) / name; }

std::string Put(const std::string& name, const std::string& contents) {
  fs::create_directories(Scratch(name).parent_path());
  std::ofstream(Scratch(name)) << contents;
  return Scratch(name);
}

std::string Checkout() {
  for (const std::string file : {"gfx942/i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_112x256",
                                 "gfx942/i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_16x128",
                                 "gfx942/fmha_v3_fwd/MI300/fwd_hd128_bf16_causal_rtna",
                                 "gfx942/fmha_v3_fwd/MI300/fwd_hd128_bf16_causal_rtne",
                                 "gfx942/fmha_v3_fwd/MI300/fwd_hd128_bf16_rtne",
                                 "gfx942/fmha_v3_fwd/MI300/fwd_hd128_bf16_causal_rtna_group",
                                 "gfx942/pa/pa_bf16_noquant_gqa8_1tg_4w",
                                 "gfx942/fmha_v3_fwd/MI308/fwd_hd128_bf16_causal_rtne"}) {
    Put("checkout/hsa/" + file + ".co", "not a code object");
  }
  return Scratch("checkout");
}

// The command's error; empty if there is none.
std::string Invoke(const base::Command& command, const std::vector<std::string>& words) {
  const absl::StatusOr<base::Arguments> arguments = base::Parse(command, words);
  return std::string((arguments.ok() ? command.run(*arguments) : arguments.status()).message());
}

std::vector<std::string> Shortlist(const Problem& problem) {
  std::vector<std::string> names;
  const auto peers = AiterCheckout::Open(Checkout())->Shortlist(problem, Arch::kGfx942, 304);
  for (const Contender& peer : *peers) names.push_back(peer.name);
  return names;
}

TEST(AiterFile, ReadsItsName) {
  const auto gemm = AiterFile::Parse("hsa/gfx1250/f4gemm/f4gemm_per1x32Fp4_64x512_4x1_ps.co");
  ASSERT_TRUE(gemm.ok());
  EXPECT_THAT((std::vector<int64_t>{gemm->tile_m, gemm->tile_n, gemm->cluster_x, gemm->cluster_y}),
              ElementsAre(64, 512, 4, 1));
  EXPECT_EQ(AiterFile::Parse("hsa/gfx950/fmha_v3_fwd/fwd_hd128_bf16.co")->Symbol(),
            "_ZN5aiter19fmha_fwd_hd128_bf16E");
  for (const std::string path : {"hsa/gfx942/../../x.co", "/hsa/gfx942/a/b.co", "hsa/gfx90a/a/b.co",
                                 "hsa/gfx942/a/b", "hsa/gfx942/a/.co"}) {
    EXPECT_FALSE(AiterFile::Parse(path).ok()) << path;
  }
}

TEST(AiterCheckout, ShortlistsWhatSuitsTheProblem) {
  EXPECT_THAT(Shortlist(GemmOf(GemmType::kScaledI8, Arch::kGfx942, 8192, 8192, 8192)),
              ElementsAre(HasSubstr("112x256")));
  EXPECT_THAT(Shortlist(GemmOf(GemmType::kScaledI8, Arch::kGfx942, 16, 1024, 8192)),
              ElementsAre(HasSubstr("16x128 split"), HasSubstr("112x256")));
  EXPECT_THAT(Shortlist(GemmOf(GemmType::kScaledI8, Arch::kGfx942, 16, 1000, 8192)), ElementsAre());
  EXPECT_THAT(Shortlist(AttentionOf({.requests = {{4096, 4096}}, .causal = true})),
              ElementsAre("fwd_hd128_bf16_causal_rtna"));
  EXPECT_THAT(Shortlist(AttentionOf({.requests = {{700, 700}, {90, 90}}, .causal = true})),
              ElementsAre("fwd_hd128_bf16_causal_rtna_group"));
}

TEST(AiterCheckout, OffersNoKernelThatWouldIgnoreAnOption) {
  using P = AttentionProblem;
  for (const P& plain : {AttentionOf({.requests = {{512, 512}}, .causal = true}),
                         AttentionOf({.requests = {{1, 512}}, .causal = true, .page_size = 16})}) {
    EXPECT_EQ(Shortlist(plain).size(), 1);
    for (const auto edit : std::initializer_list<void (*)(P&)>{
             [](P& p) { p.window_left = 127; }, [](P& p) { p.sinks = true; },
             [](P& p) { p.soft_cap = 50; }, [](P& p) { p.alibi = true; },
             [](P& p) { p.rope.emplace(); }, [](P& p) { p.v_scale = 2; },
             [](P& p) { p.type = DataType::kF16; }, [](P& p) { p.output = DataType::kF32; },
             [](P& p) { p.kv_type = DataType::kF8E4M3Fnuz; },
             [](P& p) { p.k.head_major = true; }}) {
      P problem = plain;
      edit(problem);
      EXPECT_THAT(Shortlist(problem), ElementsAre()) << problem.Describe();
    }
  }
}

TEST(AiterCheckout, RatesItsPeers) {
  const auto standing = [](int64_t requests, int64_t queries, int64_t page_size) {
    const Problem problem =
        AttentionOf({.requests = std::vector(requests, conformance::Request{queries, 512}),
                     .q_heads = 8,
                     .causal = true,
                     .page_size = page_size});
    return AiterCheckout::Open(Checkout())->Shortlist(problem, Arch::kGfx942, 304)->at(0).standing;
  };
  EXPECT_EQ(standing(1, 512, 0), Standing::kStrong);
  EXPECT_EQ(standing(1, 512, 16), Standing::kNeighbour);
  EXPECT_EQ(standing(77, 1, 16), Standing::kStrong);
  EXPECT_EQ(standing(76, 1, 16), Standing::kWeak);
}

TEST(Limit, MatchesThePublishedPeaks) {
  const auto teraflops = [](GemmType type, Arch arch, int compute_units, double gigahertz) {
    return 2e-3 * WorkOf(GemmOf(type, arch, 1, 1, 1), arch).multiplications_per_cu_cycle *
           compute_units * gigahertz;
  };
  EXPECT_NEAR(teraflops(GemmType::kBf16, Arch::kGfx942, 304, 2.1), 1307, 1);
  EXPECT_NEAR(teraflops(GemmType::kBlockScaledFp8, Arch::kGfx942, 304, 2.1), 2615, 1);
  EXPECT_NEAR(teraflops(GemmType::kI8, Arch::kGfx950, 256, 2.4), 5033, 1);
  EXPECT_NEAR(teraflops(GemmType::kMxfp4, Arch::kGfx950, 256, 2.4), 10066, 1);
  EXPECT_NEAR(teraflops(GemmType::kMxfp8, Arch::kGfx1250, 256, 2.4), 20133, 1);
}

TEST(Limit, CountsOnlyTheWorkThatIsNeeded) {
  const auto pairs = [](int queries, int keys) {
    const AttentionProblem causal = {.requests = {{queries, keys}}, .causal = true};
    return WorkOf(causal, Arch::kGfx950).multiplications / 256;
  };
  EXPECT_EQ(pairs(3, 5), 3 + 4 + 5);
  EXPECT_EQ(pairs(7, 3), 1 + 2 + 3);
  EXPECT_EQ(
      WorkOf(GemmOf(GemmType::kMxfp4, Arch::kGfx950, 2, 3, 64), Arch::kGfx950).compulsory_bytes,
      5 * (32 + 2) + 6 * 2);
}

TEST(Bench, WritesItsRowAndTrace) {
  if (TimeEvidence() != "modelled") GTEST_SKIP() << "A trace needs the timing model.";
  ASSERT_EQ(Invoke(BenchCommand(), {"--arch=gfx1250", "--all", "--case", "bf16 128x8192x1024",
                                    "--json", Scratch("b.json"), "--trace", Scratch("t.json")}),
            "");
  const Json row = Json::parse(std::ifstream(Scratch("b.json")))["rows"][0];
  EXPECT_EQ(row["evidence"], "modelled");
  EXPECT_GT(row["cycles"], row["limit_cycles"]);
  EXPECT_TRUE(row["peer_cycles"].is_null());
  EXPECT_GT(row["details"]["elements_compared"], 0);
  EXPECT_TRUE(Json::accept(std::ifstream(Scratch("t.json"))));
}

TEST(Bench, ChecksPagedRaggedAndSplitAttention) {
  if (!FindDevice(Arch::kGfx950).ok()) GTEST_SKIP() << "There is no gfx950 device.";
  for (const std::string name :
       {"heads 8/1, d 128/128, pages", "481+100+401, heads 16/16", "512 on 32768, heads 8/1"}) {
    ASSERT_EQ(Invoke(BenchCommand(),
                     {"--arch=gfx950", "--all", "--case", name, "--json", Scratch("a.json")}),
              "");
    EXPECT_GT(
        Json::parse(std::ifstream(Scratch("a.json")))["rows"][0]["details"]["elements_compared"],
        0);
  }
}

TEST(Bench, TimesAListOfCallsAndSaysWhyItRefusesOne) {
  if (!FindDevice(Arch::kGfx950).ok()) GTEST_SKIP() << "There is no gfx950 device.";
  const std::string calls = Put("calls.json", R"({
      "small": {"op": "gemm", "a": "bf16", "b": "bf16", "m": 16, "n": 256, "k": 512},
      "large": {"op": "gemm", "a": "bf16", "b": "bf16", "m": 256, "n": 4096, "k": 512},
      "odd": {"op": "prefill", "q": "bf16", "heads": [2, 1], "dims": [7, 7], "requests": [[1, 1, 1]]}
  })");
  ASSERT_EQ(
      Invoke(BenchCommand(), {"--arch=gfx950", "--calls", calls, "--json", Scratch("l.json")}), "");
  const Json file = Json::parse(std::ifstream(Scratch("l.json")));
  const Json& rows = file["rows"];
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[0]["case"], "small");
  EXPECT_TRUE(rows[2]["cycles"].is_null());
  EXPECT_THAT(rows[2]["reason"].get<std::string>(), HasSubstr("head_dim = 7"));
  const auto share = [](const Json& row) {
    return row["limit_cycles"].get<double>() / row["cycles"].get<double>();
  };
  EXPECT_NEAR(file["means"][0]["share_of_limit"], std::sqrt(share(rows[0]) * share(rows[1])), 1e-3);
  EXPECT_EQ(file["means"][0]["refused"], 1);
}

TEST(Bench, NamesTheCallAndTheKeyOfABadList) {
  const auto error = [](const std::string& call) {
    return Invoke(BenchCommand(), {"--list", "--calls", Put("bad.json", R"({"x": )" + call + "}")});
  };
  const auto names = [](const char* key) { return AllOf(HasSubstr("'x'"), HasSubstr(key)); };
  EXPECT_THAT(error(R"({"op": "gemm", "a": "bf16", "b": "bf16", "m": 1, "n": 1})"), names("'k'"));
  EXPECT_THAT(error(R"({"op": "gemm", "a": "bf16", "b": "int4", "m": 1, "n": 1, "k": 1})"),
              names("'b'"));
  EXPECT_THAT(error(R"({"op": "gdn", "heads": [2, 1], "dims": [64, 64], "sequences": [[1, -1]]})"),
              names("'sequences'"));
  EXPECT_THAT(error(R"({"op": "gemm", "a": "f16", "b": "f16", "m": 1, "n": 1, "k": 1, "nn": 2})"),
              names("'nn'"));
}

TEST(Bench, EstimatesUnequalWorkgroupsAsAFullReplayHasThem) {
  if (TimeEvidence() != "modelled") GTEST_SKIP() << "A replay needs the timing model.";
  const std::string calls = Put("unequal.json", R"({
      "skewed": {"op": "prefill", "q": "bf16", "heads": [4, 1], "dims": [64, 64], "page_size": 16,
                 "requests": [[1, 1, 9000], [3, 1, 1000], [300, 1, 100]]},
      "mixed": {"op": "prefill", "q": "bf16", "heads": [8, 2], "dims": [64, 64], "page_size": 16,
                "requests": [[80, 1, 500], [1, 300, 900]], "params": {"causal": true}},
      "in place": {"op": "gdn", "heads": [4, 2], "dims": [64, 64], "sequences": [[1, 600], [9, 70]]}
  })");
  std::vector<std::string> words = {"--arch=gfx950", "--calls", calls, "--json", Scratch("u.json")};
  const auto rows = [&] {
    EXPECT_EQ(Invoke(BenchCommand(), words), "");
    return Json::parse(std::ifstream(Scratch("u.json")))["rows"];
  };
  const Json estimated = rows();
  words.emplace_back("--full-replay");
  const Json replayed = rows();
  ASSERT_EQ(replayed.size(), 3);
  for (size_t i = 0; i < replayed.size(); ++i) {
    EXPECT_NEAR(estimated[i]["cycles"].get<double>() / replayed[i]["cycles"].get<double>(), 1, 0.06)
        << replayed[i]["case"];
  }
}

// Earlier cases move the addresses, and so what a survey finds in the registers that it skips.
TEST(Bench, TimesACaseAlikeAfterOthers) {
  if (TimeEvidence() != "modelled") GTEST_SKIP() << "Measured times vary.";
  const auto decode_cycles = [&](const std::string& cases) {
    EXPECT_EQ(Invoke(BenchCommand(), {"--arch=gfx1250", "--op=prefill", "--case", cases, "--json",
                                      Scratch("d.json")}),
              "");
    const Json file = Json::parse(std::ifstream(Scratch("d.json")));
    for (const Json& row : file["rows"]) {
      if (row["case"].get<std::string>().starts_with("causal 16 x 4 "))
        return row["cycles"].get<double>();
    }
    return 0.0;
  };
  const double after_others = decode_cycles("heads 32/8");
  ASSERT_GT(after_others, 0);
  EXPECT_NEAR(decode_cycles("16 x 4 on 32768"), after_others, 1e-3 * after_others);
}

TEST(Bench, CopiesNearTheLimit) {
  if (TimeEvidence() != "modelled") GTEST_SKIP() << "The target is set for the model.";
  ASSERT_EQ(Invoke(BenchCommand(), {"--op=async_copy", "--json", Scratch("c.json")}), "");
  const Json rows = Json::parse(std::ifstream(Scratch("c.json")))["rows"];
  EXPECT_EQ(rows.size(), 2 * kArchs.size());
  for (const Json& row : rows)
    EXPECT_GE(row["limit_cycles"].get<double>(), 0.85 * row["cycles"].get<double>()) << row;
}

TEST(Bench, ReproducibleGemmKeepsNearItsLimit) {
  if (TimeEvidence() != "modelled") GTEST_SKIP() << "The targets are set for the model.";
  for (const auto& [name, share] :
       {std::pair("bf16 8192x8192x8192", 0.65), {"bf16 16x28672x4096", 0.4}}) {
    ASSERT_EQ(Invoke(BenchCommand(),
                     {"--numerics=reproducible", "--case", name, "--json", Scratch("r.json")}),
              "");
    const Json rows = Json::parse(std::ifstream(Scratch("r.json")))["rows"];
    EXPECT_EQ(rows.size(), kArchs.size());
    for (const Json& row : rows)
      EXPECT_GE(row["limit_cycles"].get<double>(), share * row["cycles"].get<double>()) << row;
  }
}

// Its second launch rewrites the NaN of tiles that a sampled first launch has left out.
TEST(Bench, TimesReproducibleIntegerGemmWithAFloatOutput) {
  EXPECT_EQ(Invoke(BenchCommand(), {"--numerics=reproducible", "--case=scaled i8 16x28672x4096"}),
            "");
}

// A prompt's limit is the time of its int8 products, and a decode's that of its bytes.
TEST(Bench, ReproducibleAttentionKeepsNearItsLimit) {
  if (TimeEvidence() != "modelled") GTEST_SKIP() << "The targets are set for the model.";
  const auto expect = [](const std::string& choice, std::array<double, kArchs.size()> shares) {
    ASSERT_EQ(
        Invoke(BenchCommand(), {"--numerics=reproducible", choice, "--json", Scratch("a.json")}),
        "");
    const Json rows = Json::parse(std::ifstream(Scratch("a.json")))["rows"];
    ASSERT_EQ(rows.size(), shares.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      const Json& row = rows[i];
      EXPECT_GE(row["limit_cycles"].get<double>(), shares.at(i) * row["cycles"].get<double>())
          << row;
    }
  };
  expect("--case=causal 1 x 4096 on 4096, heads 32/8", {0.58, 0.46, 0.66});
  expect(
      "--calls=" + Put("decode.json", R"({"decode": {"op": "prefill", "q": "bf16", "heads": [32, 8],
      "dims": [128, 128], "requests": [[16, 4, 4096]], "page_size": 16, "params": {"causal": true}}})"),
      {0.39, 0.45, 0.21});
}

TEST(Bench, RefusesBadRequestsAtOnce) {
  EXPECT_THAT(Invoke(BenchCommand(), {"--op", "conv"}), HasSubstr("gemm"));
  EXPECT_THAT(Invoke(BenchCommand(), {"--case", "7x7"}), HasSubstr("no case has '7x7'"));
  EXPECT_THAT(Invoke(BenchCommand(), {"--case", "bf16", "--exact"}), HasSubstr("no case has"));
  EXPECT_THAT(Invoke(BenchCommand(), {"--profile"}), HasSubstr("one launch"));
  EXPECT_THAT(Invoke(BenchCommand(), {"--peers", Scratch("none")}), HasSubstr("no folder hsa"));
  EXPECT_THAT(Invoke(BenchCommand(), {"--prebuilt", Scratch("none")}), HasSubstr("prebuilt.json"));
  EXPECT_THAT(Invoke(BenchCommand(), {"--json", Scratch("none/b.json")}),
              HasSubstr("cannot write"));
}

TEST(Calibrate, GivesAReasonForEachRowThatCannotRun) {
  if (TimeEvidence() != "modelled") GTEST_SKIP() << "Calibration needs the timing model.";
  const std::string kernel = "hsa/gfx942/i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_";
  const auto row = [&](const std::string& device, const std::string& tile, const std::string& n) {
    return "gfx942," + device + ",304,gemm_int8," + kernel + tile + ".co,16," + n + ",128,bf16,5\n";
  };
  const std::string times =
      Put("times.csv", "arch,device,cu_num,op,kernel,M,N,K,out_dtype,measured_us\n" +
                           row("MI308X", "16x128", "128") + row("MI325X", "17x128", "128") +
                           row("MI325X", "16x128", "100") + row("MI325X", "16x128", "128"));
  EXPECT_THAT(Invoke(CalibrateCommand(), {times, "--peers", Checkout(), "--plot", times}),
              HasSubstr("would overwrite the measured times"));
  EXPECT_EQ(Invoke(CalibrateCommand(), {times, "--peers", Checkout(), "--json", Scratch("c.json")}),
            "no row could run");
  std::vector<std::string> reasons;
  const Json results = Json::parse(std::ifstream(Scratch("c.json")));
  for (const Json& result : results["rows"]) {
    EXPECT_TRUE(result["modelled_us"].is_null());
    reasons.push_back(result["reason"]);
  }
  EXPECT_THAT(reasons, ElementsAre(HasSubstr("MI308X with 304 CUs"), HasSubstr("cannot read"),
                                   HasSubstr("N to be a multiple of 128"), HasSubstr("ELF")));
}

TEST(Peers, FailsOnAnIncompleteOrDamagedCheckout) {
  if (!FindDevice(Arch::kGfx942).ok()) GTEST_SKIP() << "There is no gfx942 device.";
  EXPECT_THAT(Invoke(PeersCommand(), {Checkout()}), HasSubstr("2 of the 6 picked kernels"));
  EXPECT_EQ(Invoke(PeersCommand(), {Checkout(), "--only", "A1"}), "some kernels failed");
}

}  // namespace
}  // namespace lockstep::bench
