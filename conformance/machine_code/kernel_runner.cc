#include "conformance/machine_code/kernel_runner.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/runtime/device.h"
#include "common/runtime/module.h"
#include "common/runtime/status_macros.h"
#include "conformance/machine_code/chip_under_test.h"
#include "conformance/support/device_buffer.h"
#include "conformance/support/devices.h"

namespace lockstep::test {

using conformance::DeviceBuffer;

void OnDevice::SetUp() {
  const absl::Status found = conformance::UseDevice(Chip().arch).status();
  // A machine has one kind of GPU. Having none is a failure.
  if (!found.ok() && DescribeDevice(0).ok()) GTEST_SKIP() << found.message();
  ASSERT_EQ(found, absl::OkStatus());
}

absl::StatusOr<std::vector<uint16_t>> NarrowOnDevice(const std::vector<float>& values) {
  const size_t bytes = values.size() * sizeof(float);
  LOCKSTEP_ASSIGN_OR_RETURN(
      const DeviceBuffer buffer,
      DeviceBuffer::CopyOf({reinterpret_cast<const uint8_t*>(values.data()), bytes}));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(Chip().arch));
  Module module(Chip().test_code);
  LOCKSTEP_RETURN_IF_ERROR(module.Run(*device, {"narrow", std::ssize(values) / 128, 64},
                                      reinterpret_cast<uintptr_t>(buffer.data()), nullptr));
  std::vector<uint16_t> codes(2 * values.size());
  LOCKSTEP_RETURN_IF_ERROR(buffer.Read({reinterpret_cast<uint8_t*>(codes.data()), bytes}));
  return codes;
}

}  // namespace lockstep::test
