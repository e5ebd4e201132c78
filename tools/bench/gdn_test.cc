#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include "conformance/devices.h"
#include "tools/bench/gdn_cases.h"
#include "tools/bench/job.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {
namespace {

const GdnScanProblem kSizes = {.lengths = {70, 70}, .heads = 2, .d_v = 64};

TEST(GdnBench, GivesRightAnswersFromKernelsWithoutScratch) {
  for (const Arch arch : kArchs) {
    if (!FindDevice(arch).ok()) continue;
    ASSERT_TRUE(conformance::UseDevice(arch).ok());
    EXPECT_EQ(RunInFull(GdnScanCases().library(arch, Numerics::kFast), kSizes).status(),
              absl::OkStatus());
    const Job job = GdnCases().library(arch, Numerics::kFast).prepare(GdnProblem{kSizes}).value();
    EXPECT_THAT(job.check({}).status().ToString(), testing::HasSubstr("o: the output at row 0"));
    EXPECT_EQ(RunInFull(job).status(), absl::OkStatus());
    const sim::CodeObject object = sim::ParseCodeObject(job.code_object).value();
    for (const sim::Kernel& kernel : object.kernels)
      EXPECT_EQ(kernel.scratch_bytes, 0) << kernel.name;
  }
}

TEST(GdnBench, RunsTheReproducibleKernelWhichHasNoWorkspace) {
  if (!conformance::UseDevice(Arch::kGfx950).ok()) GTEST_SKIP() << "There is no gfx950 device.";
  const Contender library = GdnCases().library(Arch::kGfx950, Numerics::kReproducible);
  EXPECT_EQ(RunInFull(library, GdnProblem{kSizes}).status(), absl::OkStatus());
}

TEST(GdnBench, StandInRunsTheKernelThatWasTimed) {
  if (!conformance::UseDevice(Arch::kGfx950).ok()) GTEST_SKIP() << "There is no gfx950 device.";
  const Contender library = GdnCases().library(Arch::kGfx950, Numerics::kFast);
  const Job job = library.prepare(GdnProblem{{std::vector<int64_t>(128, 1), 2}}).value();
  EXPECT_EQ(job.kernel, "gdn_fused_v64");
  EXPECT_EQ(library.prepare(job.stand_in.value()).value().kernel, job.kernel);
}

}  // namespace
}  // namespace lockstep::bench
