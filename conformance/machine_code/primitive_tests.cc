// A chip's test kernels: the machine code of its copies, and the narrowing of floats. The
// conformance cases run the copies.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/device/number_formats.h"
#include "common/runtime/device.h"
#include "common/runtime/module.h"
#include "conformance/machine_code/chip_under_test.h"
#include "conformance/machine_code/disassembly.h"
#include "conformance/machine_code/kernel_runner.h"
#include "tools/sim/code_object.h"
#include "tools/sim/program.h"

namespace lockstep::test {
namespace {

TEST(AsyncCopyCode, HoldsTheRequiredInstructions) {
  const absl::StatusOr<sim::CodeObject> object = sim::ParseCodeObject(Chip().test_code);
  ASSERT_TRUE(object.ok()) << object.status();
  for (const conformance::CopyMethod& method : Chip().copies) {
    const sim::Kernel* kernel = object->Find(absl::StrCat("copy_", method.name, "_four_slots"));
    ASSERT_NE(kernel, nullptr) << method.name;
    EXPECT_GT(CountMatches(sim::Program(*object, *kernel).Instructions(), method.instruction), 0)
        << method.name;
  }
  const sim::Kernel* whole = object->Find("copy_whole_lds");
  ASSERT_NE(whole, nullptr);
  EXPECT_EQ(whole->lds_bytes, Chip().lds_bytes);
  for (const sim::Kernel& kernel : object->kernels)
    EXPECT_EQ(kernel.scratch_bytes, 0) << kernel.name;
}

TEST(TileCopyCode, GoesThroughTheAsyncCopy) {
  const absl::StatusOr<sim::CodeObject> object = sim::ParseCodeObject(Chip().tile_copy_code);
  ASSERT_TRUE(object.ok()) << object.status();
  int checked = 0;
  for (const sim::Kernel& kernel : object->kernels) {
    EXPECT_EQ(kernel.scratch_bytes, 0) << kernel.name;
    if (object->Find(kernel.name + "_aligned") != nullptr) continue;
    EXPECT_GT(
        CountMatches(sim::Program(*object, kernel).Instructions(), Chip().copies[0].instruction), 0)
        << kernel.name;
    ++checked;
  }
  EXPECT_EQ(checked, 3);
}

TEST(Launch, IsRefusedIfItsStagesOverflowLds) {
  const absl::StatusOr<const Device*> device = FindDevice(Chip().arch);
  if (!device.ok()) GTEST_SKIP() << device.status();
  Launch launch = {.kernel = "ring", .workgroups = 1, .threads = 64, .lds_bytes = Chip().lds_bytes};
  EXPECT_TRUE(CheckLaunch(**device, launch).ok());
  ++launch.lds_bytes;
  EXPECT_NE(CheckLaunch(**device, launch).message().find("bytes of LDS"), std::string::npos);
}

using Narrowing = OnDevice;

TEST_F(Narrowing, FollowsTheDefinition) {
  // Every bf16 code, followed by the bits that make and just miss a tie in either format.
  std::vector<float> values;
  for (uint32_t high = 0; high <= 0xFFFF; ++high) {
    for (const uint32_t low : {0x0000, 0x0FFF, 0x1000, 0x3000, 0x7FFF, 0x8000, 0x8001}) {
      values.push_back(std::bit_cast<float>(high << 16 | low));
    }
  }
  const absl::StatusOr<std::vector<uint16_t>> codes = NarrowOnDevice(values);
  ASSERT_TRUE(codes.ok()) << codes.status();
  for (size_t i = 0; i < values.size(); ++i) {
    const uint16_t f16 = (*codes)[i / 2 * 4 + i % 2];
    const uint16_t bf16 = (*codes)[i / 2 * 4 + i % 2 + 2];
    ASSERT_TRUE(std::isnan(values[i])
                    ? std::isnan(FloatFromF16(f16)) && std::isnan(FloatFromBf16(bf16))
                    : f16 == F16FromFloat(values[i]) && bf16 == Bf16FromFloat(values[i]))
        << std::hex << std::bit_cast<uint32_t>(values[i]) << " gave " << f16 << " and " << bf16;
  }
}

}  // namespace
}  // namespace lockstep::test
