// The GPU's timer, with the simulator in place of the real runtime.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tools/bench/timing/timer.h"

namespace lockstep::bench {
namespace {

TEST(GpuTimer, TimesNothingButARealGpu) {
  Job job;
  job.launch = [] { return absl::OkStatus(); };
  const Device simulated = *FindDevice(Arch::kGfx942).value();
  Device emulated = simulated;
  emulated.name = "AMD Instinct MI300X";
  for (const Device& device : {simulated, emulated}) {
    EXPECT_THAT(std::string(Time(job, device, {}).status().message()),
                testing::HasSubstr("is not a real GPU"));
  }
}

}  // namespace
}  // namespace lockstep::bench
