#include "common/testing/kernel_runner.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/device.h"
#include "common/global_view.h"
#include "common/layout.h"
#include "common/module.h"
#include "common/status_macros.h"
#include "common/testing/chip_under_test.h"
#include "common/testing/copy_shapes.h"
#include "conformance/device_buffer.h"
#include "conformance/devices.h"
#include "conformance/random.h"

namespace lockstep::test {
namespace {

using Bytes = std::vector<uint8_t>;
using conformance::DeviceBuffer;

template <typename Params>
absl::Status RunTestKernel(const std::string& kernel, int workgroups, int threads, Params params) {
  static auto* const module = new Module(Chip().test_code);
  static auto* const names = new std::set<std::string>;  // A module keeps only a view of a name.
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, conformance::UseDevice(Chip().arch));
  return module->Run(*device, {*names->insert(kernel).first, workgroups, threads}, params, nullptr);
}

// What StreamTiles() must write.
Bytes ExpectedTiles(const CopyShape& shape, const Source& source, const Bytes& memory, int tiles) {
  Bytes expected;
  for (int i = 0; i < tiles * shape.TileBytes(); ++i) {
    Coord at = {i % shape.TileBytes() / shape.layout.row_bytes, i % shape.layout.row_bytes};
    if (const int size = shape.transposed_element_bytes; size != 0) {
      at = {at.byte / size, at.row * size + at.byte % size};
    }
    at.row += i / shape.TileBytes() * shape.SourceRows();
    const bool valid = at.row < source.rows && at.byte < source.row_bytes;
    expected.push_back(valid ? memory.at(at.row * source.Stride() + source.gap + at.byte) : 0);
  }
  expected.insert(expected.end(), shape.slots * shape.marker_bytes, kOldLds);
  return expected;
}

}  // namespace

void OnDevice::SetUp() {
  const absl::Status found = conformance::UseDevice(Chip().arch).status();
  // A machine has one kind of GPU. Having none is a failure.
  if (!found.ok() && DescribeDevice(0).ok()) GTEST_SKIP() << found.message();
  ASSERT_EQ(found, absl::OkStatus());
}

absl::Status CheckCopy(const std::string& kernel, const CopyShape& shape, const Source& source) {
  conformance::Random random(1);
  Bytes memory(source.rows * source.Stride());
  for (uint8_t& byte : memory) byte = random.Integer(1, kOldLds - 1);
  const int tiles = CeilDiv(source.rows, shape.SourceRows()) + 1;  // The last is all zeros.
  const Bytes expected = ExpectedTiles(shape, source, memory, tiles);

  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer input, DeviceBuffer::CopyOf(memory));
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer output,
                            DeviceBuffer::CopyOf(Bytes(expected.size(), 1)));
  const char* const origin = reinterpret_cast<const char*>(input.data()) + source.gap;
  const CopyParams params = {GlobalView::Of(origin, source.Stride(), source.rows, source.row_bytes),
                             reinterpret_cast<char*>(output.data()), tiles};
  LOCKSTEP_RETURN_IF_ERROR(RunTestKernel("copy_" + kernel, 1, shape.threads, params));
  Bytes actual(expected.size());
  LOCKSTEP_RETURN_IF_ERROR(output.Read(actual));

  const auto [got, wanted] = std::ranges::mismatch(actual, expected);
  if (got == actual.end()) return absl::OkStatus();
  const int64_t at = got - actual.begin();
  return absl::InternalError(absl::StrCat("byte ", at % shape.TileBytes(), " of tile ",
                                          at / shape.TileBytes(), " is ", *got, ", not ", *wanted));
}

absl::StatusOr<std::vector<uint16_t>> NarrowOnDevice(const std::vector<float>& values) {
  const size_t bytes = values.size() * sizeof(float);
  LOCKSTEP_ASSIGN_OR_RETURN(
      const DeviceBuffer buffer,
      DeviceBuffer::CopyOf({reinterpret_cast<const uint8_t*>(values.data()), bytes}));
  LOCKSTEP_RETURN_IF_ERROR(
      RunTestKernel("narrow", values.size() / 128, 64, reinterpret_cast<uintptr_t>(buffer.data())));
  std::vector<uint16_t> codes(2 * values.size());
  LOCKSTEP_RETURN_IF_ERROR(buffer.Read({reinterpret_cast<uint8_t*>(codes.data()), bytes}));
  return codes;
}

}  // namespace lockstep::test
