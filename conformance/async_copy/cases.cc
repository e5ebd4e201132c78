// The async copy cases. The copies are a device API, so the kernels are those of
// conformance/machine_code/copy_kernel.h, which stream a matrix through LDS and write out what
// arrives.
#include "conformance/async_copy/cases.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/runtime/device.h"
#include "common/runtime/module.h"
#include "common/runtime/status_macros.h"
#include "conformance/machine_code/copy_shapes.h"
#include "conformance/support/device_buffer.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {
namespace {

using test::CopyShape;

// A matrix whose last byte is the last of its allocation.
struct Source {
  int rows = 0;
  int row_bytes = 0;
  int gap = 0;  // Bytes before each row.

  int Stride() const { return gap + row_bytes; }
};

// What StreamTiles() must write: each tile, then each slot's marker.
HostTensor ExpectedBytes(const CopyShape& shape, const Source& source,
                         const std::vector<uint8_t>& memory, int tiles) {
  HostTensor expected(DataType::kI8,
                      {tiles * shape.TileBytes() + shape.slots * shape.marker_bytes});
  std::ranges::fill(expected.bytes(), test::kOldLds);
  for (int i = 0; i < tiles * shape.TileBytes(); ++i) {
    Coord at = {i % shape.TileBytes() / shape.layout.row_bytes, i % shape.layout.row_bytes};
    if (const int size = shape.transposed_element_bytes; size != 0) {
      at = {at.byte / size, at.row * size + at.byte % size};
    }
    at.row += i / shape.TileBytes() * shape.SourceRows();
    const bool valid = at.row < source.rows && at.byte < source.row_bytes;
    expected.bytes()[i] = valid ? memory.at(at.row * source.Stride() + source.gap + at.byte) : 0;
  }
  return expected;
}

// Has a kernel copy random bytes, checks every byte that it writes, and returns them.
absl::StatusOr<HostTensor> CheckCopy(Module& module, const std::string& name,
                                     const CopyShape& shape, const Source& source, Trial& trial) {
  Random random = trial.random;  // The data must not depend on which copies a chip has.
  std::vector<uint8_t> memory(source.rows * source.Stride());
  for (uint8_t& byte : memory) byte = random.Integer(2, test::kOldLds - 1);
  const int tiles = CeilDiv(source.rows, shape.SourceRows()) + 1;  // The last is all zeros.
  const Expectation expected = {.name = "output",
                                .model = ExpectedBytes(shape, source, memory, tiles)};
  HostTensor actual(DataType::kI8, expected.model.shape());
  std::ranges::fill(actual.bytes(), 1);  // No byte that is due has this value.

  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(trial.package.arch));
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer input, DeviceBuffer::CopyOf(memory));
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer output, DeviceBuffer::CopyOf(actual.bytes()));
  const char* const origin = reinterpret_cast<const char*>(input.data()) + source.gap;
  const test::CopyParams params = {
      GlobalView::Of(origin, source.Stride(), source.rows, source.row_bytes),
      reinterpret_cast<char*>(output.data()), tiles};
  const std::string& kernel = *trial.findings.kernels.insert("copy_" + name).first;

  absl::Status status = module.Run(*device, {kernel, 1, shape.threads}, params, nullptr);
  if (status.ok()) status = output.Read(actual.bytes());
  if (status.ok()) status = Compare(expected, actual, trial.findings.accuracy);
  LOCKSTEP_RETURN_IF_ERROR(
      Within(absl::StrCat(source.rows, " rows of ", source.row_bytes, " bytes: ", kernel), status));
  return actual;
}

struct Ring {
  const char* name;
  CopyShape shape;
};

constexpr Ring kFourSlots = {"_four_slots", test::kFourSlots};
constexpr Ring kThreeSlots = {"_three_slots", test::kThreeSlots};
constexpr Ring kLongRow = {"_long_row", test::kLongRow};
constexpr Ring kFortyDwords = {"_forty_dwords", test::kFortyDwords};

// Runs each of the chip's ways to copy, with the source rounded down to its alignment.
absl::Status CopyEveryWay(const Ring& ring, const std::vector<Source>& sources, Trial& trial) {
  Module module(trial.package.copy_code);
  for (const CopyMethod& method : trial.package.copies) {
    const auto aligned = [&](int bytes) { return bytes / method.alignment * method.alignment; };
    for (const Source& source : sources) {
      LOCKSTEP_ASSIGN_OR_RETURN(
          const HostTensor output,
          CheckCopy(module, absl::StrCat(method.name, ring.name), ring.shape,
                    {source.rows, aligned(source.row_bytes), aligned(source.gap)}, trial));
      // Every chip has one copy that takes any alignment.
      if (method.alignment == 1) trial.findings.digest.Add(output, trial.tier);
    }
  }
  return absl::OkStatus();
}

Case Make(std::string name, const Ring& ring, std::vector<Source> sources) {
  return {.name = std::move(name), .run = [ring, sources = std::move(sources)](Trial& trial) {
            return CopyEveryWay(ring, sources, trial);
          }};
}

absl::Status FillAllOfLds(Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(trial.package.arch));
  const CopyShape shape = test::WholeLds(device->lds_bytes);
  Module module(trial.package.copy_code);
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor output,
                            CheckCopy(module, "whole_lds", shape,
                                      {.rows = shape.slots * 256 + 7, .row_bytes = 128}, trial));
  // The number of tiles differs between chips.
  HostTensor first_tile(DataType::kI8, {shape.TileBytes()});
  std::copy_n(output.bytes().begin(), shape.TileBytes(), first_tile.bytes().begin());
  trial.findings.digest.Add(first_tile, trial.tier);
  return absl::OkStatus();
}

absl::Status MaskLanes(Trial& trial) {
  LOCKSTEP_RETURN_IF_ERROR(
      CopyEveryWay(kFourSlots, {{.rows = 23, .row_bytes = 26, .gap = 48}}, trial));
  if (!trial.package.has_transposing_copy) return absl::OkStatus();
  Module module(trial.package.copy_code);
  return CheckCopy(module, "transposing", test::kTransposing,
                   {.rows = 75, .row_bytes = 100, .gap = 12}, trial)
      .status();
}

std::vector<std::string> KernelNames(const Package& package) {
  std::vector<std::string> names = TileCopyKernels(package);
  names.emplace_back("copy_whole_lds");
  if (package.has_transposing_copy) names.emplace_back("copy_transposing");
  for (const CopyMethod& method : package.copies) {
    for (const Ring& ring : {kFourSlots, kThreeSlots, kLongRow, kFortyDwords}) {
      names.push_back(absl::StrCat("copy_", method.name, ring.name));
    }
  }
  return names;
}

}  // namespace

Operator AsyncCopyOperator() {
  std::vector<Source> every_length;
  for (int bytes = 0; bytes <= 70; ++bytes) {
    every_length.push_back({.rows = 33, .row_bytes = bytes, .gap = bytes % 19});
  }
  Operator op = {
      .name = "async_copy",
      .cases = {Make("ring/one_tile", kThreeSlots, {{.rows = 16, .row_bytes = 192}}),
                Make("ring/slow_reader", kThreeSlots, {{.rows = 11 * 16, .row_bytes = 192}}),
                Make("ring/500_rounds", kFourSlots, {{.rows = 500 * 32, .row_bytes = 64}}),
                {.name = "ring/all_of_lds", .run = FillAllOfLds},
                Make("pieces/remainder", kLongRow, {{.rows = 3, .row_bytes = 2600}}),
                Make("pieces/spare_lanes", kFortyDwords, {{.rows = 3, .row_bytes = 160}}),
                Make("zero_fill/missing_rows", kFourSlots,
                     {{.rows = 5, .row_bytes = 64}, {.rows = 50, .row_bytes = 64}}),
                {.name = "zero_fill/masked_lanes", .run = MaskLanes},
                Make("zero_fill/every_row_length", kFourSlots, every_length)},
      .kernels = KernelNames};
  std::ranges::copy(TileCopyCases(), std::back_inserter(op.cases));
  return op;
}

}  // namespace lockstep::conformance
