// What holds between the chips. Each chip's own package runs the whole case list.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "conformance/devices.h"
#include "conformance/package.h"
#include "conformance/reporting/report.h"
#include "conformance/suite.h"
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
  package.tile_copy = TileCopy;
  package.query_tile_copy = QueryTileCopy;
  return package;
}

Report RunOn(const std::vector<Arch>& archs, const std::string& name) {
  std::vector<Package> packages(archs.size());
  std::ranges::transform(archs, packages.begin(), ThroughLockstep);
  // Not the default seed, which the chips' own tests have covered.
  return RunSuite({.name = name, .seed = 2}, packages, [](const Report&, int64_t) {}).value();
}

Report RunOnAll(const std::string& name) { return RunOn({kArchs.begin(), kArchs.end()}, name); }

class SameBitsOnEveryChip : public testing::TestWithParam<const char*> {};

TEST_P(SameBitsOnEveryChip, ThroughLockstep) {
  const Report report = RunOnAll(GetParam());
  EXPECT_EQ(report.chips.size(), kArchs.size());
  EXPECT_THAT(report.Failures(), IsEmpty());
  EXPECT_THAT(report.agreements, testing::Not(IsEmpty()));
}

INSTANTIATE_TEST_SUITE_P(Gemm, SameBitsOnEveryChip,
                         testing::Values("edges", "ties", "random/identical", "random/exact"));

INSTANTIATE_TEST_SUITE_P(AsyncCopy, SameBitsOnEveryChip, testing::Values("tile_copy/random"));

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
