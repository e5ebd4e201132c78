// Runs the kernels of a chip's test code.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep::test {

// Makes the chip's device current.
class OnDevice : public testing::Test {
 protected:
  void SetUp() override;
};

// For each two values, their two f16 codes and then their two bf16 codes. The number of values must
// be a multiple of 128.
absl::StatusOr<std::vector<uint16_t>> NarrowOnDevice(const std::vector<float>& values);

}  // namespace lockstep::test
