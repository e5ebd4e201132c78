// Each test holds the model to a figure that follows from the published rules, on a loop written
// to isolate that rule.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>

#include "absl/strings/str_cat.h"
#include "tools/sim/hip/controls.h"
#include "tools/sim/tests/case_kernel.h"
#include "tools/sim/tests/hip_objects.h"
#include "tools/sim/timing/lds_banks.h"
#include "tools/sim/timing/model.h"

namespace lockstep::sim {
namespace {

using ::testing::HasSubstr;

constexpr Arch kGfx942 = Arch::kGfx942;
constexpr Arch kGfx950 = Arch::kGfx950;
constexpr Arch kGfx1250 = Arch::kGfx1250;
constexpr unsigned kDataBytes = 1U << 30;

struct Loop {
  Arch arch;
  std::string body;
  std::string setup;  // May change the number of rounds, in s20.
  unsigned waves = 1;
  unsigned groups = 1;
  unsigned lds_bytes = 64 << 10;
  TimingOptions options;
  unsigned cluster = 1;
};

absl::StatusOr<std::vector<LaunchTiming>> TryModel(const Loop& loop, int rounds) {
  EXPECT_TRUE(UseDevice(loop.arch));
  const unsigned threads = loop.waves * WaveSize(loop.arch);
  const std::string code =
      absl::StrCat("s_mov_b32 s20, ", rounds, ";", loop.setup, "; 1:;", loop.body,
                   "; s_sub_u32 s20, s20, 1; s_cmp_lg_u32 s20, 0; s_cbranch_scc1 1b");
  const LoadedKernel kernel(loop.arch, CaseKernel(loop.arch, {}, code, {}, threads, kDataBytes),
                            {.lds_bytes = loop.lds_bytes});
  const Buffer data(kDataBytes);
  EXPECT_TRUE(SetClusterShape(kernel.Function(), {loop.cluster, 1, 1}).ok());
  return ModelLaunches(loop.options, [&] {
    Must(kernel.Launch({.groups = loop.groups, .threads = threads}, data.Get()));
    return absl::OkStatus();
  });
}

LaunchTiming Model(const Loop& loop, int rounds) { return TryModel(loop, rounds).value().at(0); }

double CyclesPerRound(const Loop& loop) {
  return (Model(loop, 300).cycles - Model(loop, 100).cycles) / 200;
}

std::string Times(int count, const std::string& code) {
  return absl::StrCat(".rept ", count, ";", code, "; .endr;");
}

// The loop's own three instructions: a subtraction, a comparison, and a taken branch.
constexpr int kLoopCycles = 4 + 8 + 20;
constexpr int kLoopCycles1250 = 1 + 1 + 20;
constexpr const char* kMfma942 = "v_mfma_f32_32x32x8_bf16 a[0:15], v[4:5], v[6:7], a[0:15];";
constexpr const char* kMfma950 = "v_mfma_f32_32x32x16_bf16 a[0:15], v[4:7], v[8:11], a[0:15];";
constexpr const char* kWmma = "v_wmma_f32_16x16x32_bf16 v[24:31], v[8:15], v[16:23], v[24:31];";
constexpr const char* kAdd = "v_add_f32 v2, v3, v3";
constexpr const char* kExp = "v_exp_f32 v2, v3";
constexpr const char* kPacked = "v_pk_add_f32 v[12:13], v[14:15], v[14:15]";

// One MFMA and what follows it, as the difference that four more of them make to a loop.
double CyclesPerMfma(Arch arch, const std::string& filler, const Switches& switches = {}) {
  const std::string mfma = arch == kGfx942 ? kMfma942 : kMfma950;
  const auto cycles = [&](int count) {
    return CyclesPerRound(
        {.arch = arch, .body = Times(count, mfma + filler), .options = {.switches = switches}});
  };
  return (cycles(8) - cycles(4)) / 4;
}

TEST(Issue, AWaveIssuesEveryFourthCycle) {
  EXPECT_EQ(CyclesPerRound({kGfx942, Times(10, kAdd)}), 40 + kLoopCycles);
  EXPECT_EQ(CyclesPerRound({kGfx942, "s_nop 7"}), 32 + kLoopCycles);
}

TEST(Issue, WavesOfASimdShareTheValuButOverlapOtherKinds) {
  EXPECT_NEAR(CyclesPerRound({.arch = kGfx942, .body = Times(10, kAdd), .waves = 4}),
              40 + kLoopCycles, 1);
  // The youngest wave gets to run last, and then nothing hides its branch.
  const double crowded = CyclesPerRound({.arch = kGfx942, .body = Times(10, kAdd), .waves = 16});
  EXPECT_GE(crowded, 4 * 40);
  EXPECT_LE(crowded, (4 * 40) + kLoopCycles);
}

TEST(Issue, AnMfmaHidesSevenValuInstructionsOnGfx942AndSixOnGfx950) {
  EXPECT_EQ(CyclesPerMfma(kGfx942, Times(7, kAdd)), 32);
  EXPECT_EQ(CyclesPerMfma(kGfx942, Times(8, kAdd)), 36);
  EXPECT_EQ(CyclesPerMfma(kGfx950, Times(6, kAdd)), 32);
  EXPECT_EQ(CyclesPerMfma(kGfx950, Times(7, kAdd)), 36);
}

TEST(Switches, DecideWhetherExponentialsHideUnderAnMfma) {
  EXPECT_EQ(CyclesPerMfma(kGfx950, Times(3, kExp)), 32);
  Switches switches;
  ASSERT_TRUE(switches.Flip("transcendental_overlap").ok());
  EXPECT_EQ(CyclesPerMfma(kGfx950, Times(3, kExp), switches), 32 + 24);
}

TEST(Issue, PackedF32WaitsForTheMatrixUnitToDrain) {
  EXPECT_EQ(CyclesPerMfma(kGfx950, Times(2, kPacked)), 44 + 8);
}

// The figures are those of gfx950's thread traces.
TEST(Issue, TracedDelaysLieBetweenUnits) {
  const auto cycles = [](const std::string& body) {
    return CyclesPerRound({.arch = kGfx950,
                           .body = body,
                           .setup = "v_lshlrev_b32 v4, 4, v0; ds_write_b128 v4, v[4:7]"}) -
           kLoopCycles;
  };
  EXPECT_EQ(cycles("v_mul_lo_u32 v2, v3, v3; v_mov_b32 v5, 0"), 4 + 4);
  EXPECT_EQ(cycles("v_mov_b32 v5, 0; ds_write_b32 v4, v4"), 12 + 8);
  EXPECT_EQ(cycles("ds_write_b64 v4, v[4:5]"), 12);
  EXPECT_EQ(cycles("ds_write_b128 v4, v[4:7]"), 20);
  EXPECT_EQ(cycles("ds_read_b128 v[8:11], v4; s_waitcnt lgkmcnt(0)"), 56);
  EXPECT_EQ(cycles("v_cmp_eq_u32 vcc, v0, v0"), 20);
  EXPECT_EQ(cycles("v_cmp_eq_u32 vcc, v0, v0; s_cbranch_vccz 1b"), 24 + 4);
}

TEST(Issue, ABarrierTakesLongerWithMoreWaves) {
  const auto extra = [](unsigned waves) {
    return CyclesPerRound({.arch = kGfx950, .body = "pad 16; s_barrier", .waves = waves}) -
           CyclesPerRound({.arch = kGfx950, .body = "pad 16", .waves = waves});
  };
  EXPECT_EQ(extra(4), 8);
  EXPECT_GE(extra(8), 12);
}

TEST(Switches, DecideWhatRunsUnderAWmma) {
  const auto cycles = [](const std::string& setup, const Switches& switches) {
    const auto loop = [&](int count) {
      return Loop{.arch = kGfx1250,
                  .body = Times(count, kWmma + Times(4, kAdd)),
                  .setup = setup,
                  .options = {.switches = switches}};
    };
    return (CyclesPerRound(loop(8)) - CyclesPerRound(loop(4))) / 4;
  };
  const std::string bit_2 = "s_setreg_imm32_b32 hwreg(26, 2, 1), 1";
  EXPECT_EQ(cycles("", {}), 8);
  EXPECT_EQ(cycles("", {.wmma_holds_wave = true}), 12);
  EXPECT_EQ(cycles(bit_2, {}), 12);
  EXPECT_EQ(cycles(bit_2, {.coexecution_with_bit_2 = true}), 8);
}

TEST(Switches, AnUnknownOneIsRefusedWithTheList) {
  EXPECT_THAT(std::string(Switches().Flip("fast").message()), HasSubstr("wmma_holds_wave"));
}

TEST(Issue, DependentInstructionsWaitOnGfx1250) {
  EXPECT_EQ(CyclesPerRound({kGfx1250, Times(10, kAdd)}), 10 + kLoopCycles1250);
  EXPECT_EQ(CyclesPerRound({kGfx1250, Times(10, "v_add_f32 v2, v2, v2")}), 46 + kLoopCycles1250);
}

TEST(Issue, ABarrierWaitsForTheSlowestWave) {
  const std::string uneven = "if_wave 0; pad 64; end_if; barrier; if_wave 1; pad 64; end_if;";
  EXPECT_GT(CyclesPerRound({.arch = kGfx950, .body = uneven + "barrier", .waves = 2}), 2 * 256);
  EXPECT_LT(CyclesPerRound({.arch = kGfx950, .body = uneven, .waves = 2}), 1.5 * 256);
}

LdsCycles Strided(Arch arch, uint32_t stride, uint32_t bytes, bool is_write,
                  const Switches& switches = {}) {
  Lanes addresses;
  for (int lane = 0; lane < kMaxLanes; ++lane) addresses[lane] = lane * stride;
  const uint64_t lanes = ~uint64_t{0} >> (kMaxLanes - WaveSize(arch));
  return LdsAccessCycles(arch, switches, addresses, lanes, bytes, is_write);
}

TEST(Lds, DenseAccessesRunAtTheFullRate) {
  EXPECT_EQ(Strided(kGfx942, 16, 16, false).total, 1024 / 128);
  EXPECT_EQ(Strided(kGfx950, 16, 16, false).total, 1024 / 256);
  EXPECT_EQ(Strided(kGfx950, 16, 16, true).total, 1024 / 128);
  EXPECT_EQ(Strided(kGfx1250, 16, 16, false).total, 512 / 256);
  EXPECT_EQ(Strided(kGfx950, 4, 4, false).total, 1);
  EXPECT_EQ(Strided(kGfx950, 4, 4, false, {.narrow_dword_reads = true}).total, 2);
}

TEST(Lds, OnlyDifferentDwordsOfABankConflict) {
  EXPECT_EQ(Strided(kGfx942, 0, 4, false).conflicts, 0);
  EXPECT_EQ(Strided(kGfx942, 128, 4, false).conflicts, 2 * 31);
  EXPECT_EQ(Strided(kGfx950, 64, 16, false).total, 4 * 4);
}

TEST(Lds, FourSimdsShareItsBandwidth) {
  const auto reads = [](int shift) {
    return Loop{kGfx950, Times(16, "ds_read_b128 v[8:11], v2"),
                absl::StrCat("v_lshlrev_b32 v2, ", shift, ", v0; ds_write_b128 v2, v[4:7]"), 4};
  };
  EXPECT_NEAR(CyclesPerRound(reads(4)), 16 * 16, 2);
  EXPECT_NEAR(CyclesPerRound(reads(6)), 16 * 64, 2);
}

// Each of four waves loads 1 KiB per round. Workgroups start `apart` bytes from each other.
Loop Stream(unsigned groups, unsigned apart, const std::string& after_load = "") {
  return {
      kGfx950,
      "buffer_load_dwordx4 v[8:11], v2, s[12:15], 0 offen; v_add_u32 v2, 4096, v2;" + after_load,
      absl::StrCat("s_mul_i32 s21, s18, ", apart, "; v_lshl_add_u32 v2, v0, 4, s21"),
      4,
      groups,
      160 << 10};
}

TEST(Memory, OneUnitIsHeldToItsBytesInFlightPerRoundTrip) {
  const Device& device = DefaultDevice(kGfx950);
  const double round_trip = MemoryTimingOf(device).l2_miss_ns * device.peak_mhz / 1000;
  EXPECT_NEAR(CyclesPerRound(Stream(1, 0, "wait_loads 0")) - kLoopCycles, round_trip,
              0.05 * round_trip);
  Loop unrolled = Stream(1, 0);
  unrolled.body = Times(4, unrolled.body);
  const double expected = 4 * round_trip * 4096 / CoreTimingOf(kGfx950).bytes_in_flight;
  EXPECT_NEAR(CyclesPerRound(unrolled), expected, 0.05 * expected);
}

TEST(Memory, AllUnitsTogetherAreHeldToHbm) {
  const LaunchTiming timing = Model(Stream(256, 4 << 20), 1024);
  EXPECT_NEAR(timing.bytes_moved, kDataBytes, 0.01 * kDataBytes);
  const double rate = timing.bytes_moved / timing.microseconds / 1000;
  EXPECT_NEAR(rate, MemoryTimingOf(DefaultDevice(kGfx950)).hbm_bytes_per_ns, 0.03 * rate);
  EXPECT_EQ(timing.kind, WorkKind::kLight);
}

TEST(Memory, EachXcdFetchesSharedDataOnce) {
  const LaunchTiming timing = Model(Stream(256, 0), 1024);
  EXPECT_NEAR(timing.l2_hit_share, 31.0 / 32, 0.001);
  EXPECT_NEAR(timing.bytes_moved, 8 * (4 << 20), 1 << 16);
}

TEST(Memory, AMulticastSavesReadsOfL2ButNotOfMemory) {
  const Loop loop = {.arch = kGfx1250,
                     .body = "load_tile; s_add_nc_u64 s[42:43], s[42:43], 4096",
                     .setup = "tile 0, 0, 1024, flags=15",
                     .groups = 4,
                     .cluster = 4};
  const LaunchTiming timing = Model(loop, 256);
  EXPECT_NEAR(timing.l2_bytes, 1 << 20, 1024);
  EXPECT_NEAR(timing.bytes_moved, 1 << 20, 1024);
}

TEST(Memory, AnAddressBesideAMatrixResultIsStillFollowed) {
  // Each round reads another 64 KiB, which is more than L1 holds. v9 is left over from the MFMA.
  Loop loop = {.arch = kGfx942, .setup = "v_lshlrev_b32 v2, 10, v0; s_mov_b32 s21, 65536"};
  for (int line = 0; line < 8; ++line)
    absl::StrAppend(&loop.body, "global_load_dword v12, v2, s[8:9] offset:", 128 * line, ";");
  loop.body +=
      "wait_loads 0; v_mfma_f32_16x16x16_bf16 v[8:11], v[4:5], v[4:5], 0; s_nop 7;"
      "v_mov_b32 v8, v2; v_mad_u64_u32 v[2:3], vcc, s21, 1, v[8:9]";
  EXPECT_NEAR(Model(loop, 8).bytes_moved, 8 << 16, 1024);
}

double WorkCycles(const Loop& loop) {
  const LaunchTiming timing = Model(loop, 1000);
  return timing.cycles - timing.launch_cycles;
}

TEST(Chip, APartlyFilledRoundTakesAWholeOne) {
  Loop loop = {.arch = kGfx942, .body = kMfma942, .waves = 4, .groups = 304};
  const double round = WorkCycles(loop);
  EXPECT_NEAR(round, 1000 * (4 + kLoopCycles), 1500);
  loop.groups = 305;
  EXPECT_NEAR(WorkCycles(loop), 2 * round, 1500);
}

TEST(Chip, ResidentWorkgroupsFillEachOthersGaps) {
  Loop loop = {.arch = kGfx942, .body = "pad 16", .waves = 4, .groups = 608};
  const double one_at_a_time = WorkCycles(loop);
  loop.lds_bytes = 32 << 10;
  EXPECT_NEAR(WorkCycles(loop), one_at_a_time / 2, 0.03 * one_at_a_time);
}

TEST(Chip, FindsTheOneLongWorkgroup) {
  const Loop loop = {kGfx942, kMfma942, "s_cmp_eq_u32 s18, 77; s_cselect_b32 s20, s20, 1", 4, 200};
  EXPECT_NEAR(WorkCycles(loop), 1000 * (4 + kLoopCycles), 1500);
  EXPECT_EQ(Model(loop, 1000).sampled_workgroups, 3);
}

TEST(Chip, FindsOneLongWorkgroupAmongThousands) {
  // The long one's number comes from memory, which is zero.
  const Loop loop = {kGfx942, kMfma942,
                     "s_load_dword s21, s[8:9], 0; s_waitcnt lgkmcnt(0); s_add_u32 s21, s21, 77;"
                     "s_cmp_eq_u32 s18, s21; s_cselect_b32 s20, s20, 1",
                     1, 30000};
  EXPECT_NEAR(Model(loop, 20000).cycles, 20000 * (4 + kLoopCycles), 30000);
}

TEST(Chip, FollowsALengthThatAWideLoadFetches) {
  const Loop loop = {kGfx942, kMfma942,
                     "v_mov_b32 v2, 0; v_mov_b32 v8, 500; global_load_dwordx4 v[8:11], v2, s[8:9];"
                     "s_waitcnt vmcnt(0); v_readfirstlane_b32 s21, v8; s_add_u32 s21, s21, 77;"
                     "s_cmp_eq_u32 s18, s21; s_cselect_b32 s20, s20, 1",
                     1, 200};
  EXPECT_NEAR(Model(loop, 20000).cycles, 20000 * (4 + kLoopCycles), 30000);
}

// The estimate over the full replay.
double EstimateRatio(Loop loop, int rounds) {
  const auto cycles = [&] {
    const LaunchTiming timing = Model(loop, rounds);
    return timing.cycles - timing.launch_cycles;
  };
  const double estimate = cycles();
  loop.options.full_replay = true;
  return estimate / cycles();
}

TEST(FullReplay, AgreesOnLengthsThatRise) {
  Loop loop = {kGfx942, kMfma942 + Times(6, kAdd), "s_lshr_b32 s20, s18, 3; s_add_u32 s20, s20, 1",
               4, 900};
  EXPECT_NEAR(EstimateRatio(loop, 1), 1, 0.05);
  loop.lds_bytes = 32 << 10;
  EXPECT_NEAR(EstimateRatio(loop, 1), 1, 0.05);
}

TEST(FullReplay, AgreesOnAFewLongStreamsAmongShortOnes) {
  Loop loop = Stream(600, 1 << 20);
  loop.setup += "; s_and_b32 s21, s18, 63; s_cmp_eq_u32 s21, 5; s_cselect_b32 s20, s20, 16";
  EXPECT_NEAR(EstimateRatio(loop, 256), 1, 0.05);
}

TEST(FullReplay, AgreesOnStreamsBesideArithmetic) {
  // Half of the units leave all of their bandwidth to the others.
  Loop loop = Stream(256, 1 << 20);
  loop.body = absl::StrCat("s_bitcmp1_b32 s18, 3; s_cbranch_scc1 2f;", loop.body,
                           "s_branch 3f; 2:;", kMfma950, "3:");
  EXPECT_NEAR(EstimateRatio(loop, 256), 1, 0.08);
}

TEST(Model, ASteeringLaunchRunsInFull) {
  Loop loop = {.arch = kGfx942, .body = kAdd, .groups = 10};
  EXPECT_EQ(Model(loop, 1).sampled_workgroups, 2);
  loop.options.steering_launches = 1;
  EXPECT_EQ(Model(loop, 1).sampled_workgroups, 10);
}

TEST(Model, SensitivitiesShowWhatBoundsALaunch) {
  Loop loop = Stream(256, 4 << 20);
  loop.options.sensitivities = true;
  const LaunchTiming timing = Model(loop, 1024);
  const auto [launch, l2_hit, l2_miss, crowding, l2_bandwidth, bandwidth, clock] =
      timing.sensitivities;
  EXPECT_NEAR(bandwidth / timing.microseconds, -0.9, 0.05);
  EXPECT_NEAR(clock / timing.microseconds, 0, 0.01);
}

TEST(Chip, ABranchOnAMatrixResultDoesNotLengthenOtherWorkgroups) {
  // The sums are 0, so the padding never runs; but it would if the comparison were left out.
  Loop loop = {kGfx942,
               "s_mov_b64 vcc, -1; v_mfma_f32_16x16x16_bf16 v[8:11], v[4:5], v[4:5], 0; s_nop 7;"
               "v_cmp_lt_f32 vcc, 1.0, v8; s_nop 4; s_cbranch_vccz 2f; pad 64; 2:",
               "v_mov_b32 v4, 0; v_mov_b32 v5, 0; s_nop 1", 4, 1};
  const double alone = WorkCycles(loop);
  loop.groups = 304;
  EXPECT_NEAR(WorkCycles(loop), alone, 0.02 * alone);
}

TEST(Chip, NorDoesOneThatSometimesComparesAConstant) {
  Loop loop = {
      kGfx942,
      "v_cmp_lt_f32 vcc, 1.0, v8; s_nop 4; s_cbranch_vccz 2f; pad 64; 2: v_mov_b32 v8, 2.0;"
      "s_nop 1; v_mfma_f32_16x16x16_bf16 v[8:11], v[4:5], v[4:5], 0; s_nop 7",
      "v_mov_b32 v4, 0; v_mov_b32 v5, 0; v_mov_b32 v8, 0; s_nop 1", 4, 1};
  const double alone = WorkCycles(loop);
  loop.groups = 304;
  EXPECT_NEAR(WorkCycles(loop), alone, 0.02 * alone);
}

TEST(Chip, TheClockFollowsTheKindOfWorkOrTheCaller) {
  Loop loop = {.arch = kGfx950, .body = kMfma950, .waves = 4, .groups = 256};
  EXPECT_EQ(Model(loop, 10).kind, WorkKind::kLight);
  EXPECT_EQ(Model(loop, 20000).kind, WorkKind::kGemm16);
  loop.body += kExp;
  EXPECT_EQ(Model(loop, 20000).kind, WorkKind::kAttention);
  loop.groups = 63;
  EXPECT_EQ(Model(loop, 20000).kind, WorkKind::kLight);
  loop.options.megahertz = 1000;
  const LaunchTiming timing = Model(loop, 10);
  EXPECT_DOUBLE_EQ(timing.microseconds, timing.cycles / 1000);
}

TEST(Model, TheFirstWorkgroupEndsBeforeTheLastStarts) {
  // The first sets a flag after 20,000 idle rounds. The last works only if it finds none, as it
  // would if the host ran them side by side.
  const Loop loop = {
      kGfx942, Times(20, kMfma942),
      "v_mov_b32 v2, 0; s_cmp_eq_u32 s18, 0; s_cbranch_scc0 3f; s_mov_b32 s21, 20000;"
      "2:; s_sub_u32 s21, s21, 1; s_cmp_lg_u32 s21, 0; s_cbranch_scc1 2b;"
      "v_mov_b32 v3, 1; global_store_dword v2, v3, s[8:9]; s_mov_b32 s20, 1; s_branch 1f;"
      "3:; global_load_dword v3, v2, s[8:9]; wait_loads 0; v_readfirstlane_b32 s21, v3;"
      "s_cmp_eq_u32 s21, 0; s_cselect_b32 s20, s20, 1",
      1, 2};
  for (int run = 0; run < 5; ++run) EXPECT_NEAR(WorkCycles(loop), 20000 * kLoopCycles, 5000);
}

TEST(Model, ReportsABrokenRuleOfASampledWorkgroup) {
  const auto timings = TryModel({kGfx950, "ds_read_b32 v2, v1"}, 1);
  EXPECT_THAT(std::string(timings.status().message()), HasSubstr("unwritten LDS"));
}

TEST(Model, TheProfileAndTheTimelineShowAStall) {
  Loop loop = Stream(1, 0, "wait_loads 0");
  loop.options = {.profile = true, .trace = true};
  const LaunchTiming timing = Model(loop, 50);
  EXPECT_THAT(timing.profile,
              ::testing::ContainsRegex("9[0-9].[0-9]+%.* memory wait +s_waitcnt vmcnt"));
  const nlohmann::json timeline = nlohmann::json::parse(timing.trace);
  int stalls = 0;
  for (const nlohmann::json& event : timeline["traceEvents"]) {
    stalls += event["name"] == "stall: memory wait" ? 1 : 0;
  }
  EXPECT_EQ(stalls, 4 * 50);
}

}  // namespace
}  // namespace lockstep::sim
