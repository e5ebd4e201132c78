// Runs the kernels of a chip's test code.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/testing/copy_shapes.h"

namespace lockstep::test {

// Makes the chip's device current.
class OnDevice : public testing::Test {
 protected:
  void SetUp() override;
};

// A matrix whose last byte is the last of its allocation.
struct Source {
  int rows = 0;
  int row_bytes = 0;
  int gap = 0;  // Bytes before each row.

  int Stride() const { return gap + row_bytes; }
};

// Has the kernel copy random bytes, and checks every byte of every tile and marker.
absl::Status CheckCopy(const std::string& kernel, const CopyShape& shape, const Source& source);

// For each two values, their two f16 codes and then their two bf16 codes. The number of values must
// be a multiple of 128.
absl::StatusOr<std::vector<uint16_t>> NarrowOnDevice(const std::vector<float>& values);

}  // namespace lockstep::test
