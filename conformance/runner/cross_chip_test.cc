// What holds between the chips. Each chip's own package runs the whole case list.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "conformance/reporting/report.h"
#include "conformance/runner/run.h"
#include "conformance/runner/suite.h"
#include "conformance/support/devices.h"
#include "conformance/support/package.h"
#include "lockstep.h"

namespace lockstep::conformance {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

// Each chip as it is reached through //:lockstep.
Package ThroughLockstep(Arch arch) {
  Package package = LinkedPackages().at(arch);
  package.gemm = Gemm;
  package.query_gemm = QueryGemm;
  package.preshuffle = Preshuffle;
  package.prefill = Prefill;
  package.query_prefill = QueryPrefill;
  package.merge_attention = MergeAttention;
  package.mha = Mha;
  package.query_mha = QueryMha;
  package.mla = Mla;
  package.query_mla = QueryMla;
  package.tile_copy = TileCopy;
  package.query_tile_copy = QueryTileCopy;
  package.gdn = Gdn;
  package.query_gdn = QueryGdn;
  package.gdn_scan = GdnScan;
  package.query_gdn_scan = QueryGdnScan;
  return package;
}

Report RunOn(const std::vector<Arch>& archs, const std::string& name, const std::string& op = "") {
  std::vector<Package> packages(archs.size());
  std::ranges::transform(archs, packages.begin(), ThroughLockstep);
  // Not the default seed, which the chips' own tests have covered.
  return RunSuite({.op = op, .name = name, .seed = 2}, packages).value();
}

Report RunOnAll(const std::string& name, const std::string& op = "") {
  return RunOn({kArchs.begin(), kArchs.end()}, name, op);
}

class SameBitsOnEveryChip : public testing::TestWithParam<const char*> {};

TEST_P(SameBitsOnEveryChip, ThroughLockstep) {
  const Report report = RunOnAll(GetParam());
  EXPECT_EQ(report.chips.size(), kArchs.size());
  EXPECT_THAT(report.Failures(), IsEmpty());
  for (const CaseRows& one : report.Cases()) EXPECT_EQ(one.SameBits(), true) << one.Any().name;
}

INSTANTIATE_TEST_SUITE_P(Gemm, SameBitsOnEveryChip,
                         testing::Values("edges", "ties", "random/identical", "random/exact"));

INSTANTIATE_TEST_SUITE_P(AsyncCopy, SameBitsOnEveryChip, testing::Values("tile_copy/random"));

// A sample that needs no upkeep: the first and the last of each operator's `identical` cases.
TEST(EveryOperator, GivesTheSameBitsOnEveryChip) {
  for (Operator op : Operators()) {
    std::erase_if(op.cases,
                  [](const Case& one) { return one.heavy || one.tier != Tier::kIdentical; });
    if (op.cases.empty()) continue;
    for (const std::string& name : std::set{op.cases.front().name, op.cases.back().name}) {
      const Report report = RunOnAll(name, op.name);
      EXPECT_THAT(report.Failures(), IsEmpty());
      EXPECT_EQ(report.Cases().at(0).SameBits(), true) << op.name << " " << name;
    }
  }
}

// Were the simulated chips alike in their arithmetic, agreement above would prove nothing.
TEST(Chips, DifferOnGeneralFloatsYetKeepToOneBound) {
  const Report report = RunOnAll("sums/long");
  EXPECT_THAT(report.Failures(), IsEmpty());
  std::set<std::string> digests;
  for (const Row& row : report.rows) digests.insert(row.findings.digest.Hex());
  EXPECT_EQ(digests.size(), kArchs.size());
}

TEST(Lockstep, ReachesEachChipsAttention) {
  for (const char* name : {"known/lse", "merge/accumulate"})
    EXPECT_THAT(RunOnAll(name).Failures(), IsEmpty());
}

TEST(Lockstep, ReachesEachChipsGatedDeltaNet) {
  EXPECT_THAT(RunOnAll("pool/padding").Failures(), IsEmpty());
}

TEST(Chips, RefuseEachOthersDevices) {
  const GemmArgs args = {.m = 1, .n = 1, .k = 1, .lda = 1, .ldb = 1, .ldc = 1};
  for (const Arch current : kArchs) {
    ASSERT_TRUE(UseDevice(current).ok());
    for (const auto& [arch, package] : LinkedPackages()) {
      if (arch == current) continue;
      const absl::Status status = package.gemm(args, nullptr);
      EXPECT_TRUE(absl::IsFailedPrecondition(status)) << status;
      EXPECT_THAT(status.ToString(), HasSubstr("is a " + std::string(ArchName(current))));
    }
  }
}

TEST(Lockstep, FollowsEachThreadsCurrentDevice) {
  std::vector<std::jthread> threads;
  threads.reserve(kArchs.size());
  for (const Arch arch : kArchs) {
    threads.emplace_back(
        [arch] { EXPECT_THAT(RunOn({arch}, "misaligned").Failures(), IsEmpty()); });
  }
}

}  // namespace
}  // namespace lockstep::conformance
