// Runs a chip's test kernels: each way to copy into LDS, and the narrowing of floats.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/number_formats.h"
#include "common/testing/chip_under_test.h"
#include "common/testing/copy_shapes.h"
#include "common/testing/disassembly.h"
#include "common/testing/kernel_runner.h"
#include "tools/sim/code_object.h"
#include "tools/sim/program.h"

namespace lockstep::test {
namespace {

class AsyncCopy : public OnDevice {
 protected:
  // Runs every way to copy, each with the row length rounded down to its alignment.
  static void ExpectCopies(const std::string& suffix, const CopyShape& shape,
                           const Source& source) {
    for (const CopyMethod& method : Chip().copies) {
      const auto aligned = [&](int bytes) { return bytes / method.alignment * method.alignment; };
      EXPECT_EQ(CheckCopy(method.name + suffix, shape,
                          {source.rows, aligned(source.row_bytes), aligned(source.gap)}),
                absl::OkStatus())
          << method.name;
    }
  }
};

TEST_F(AsyncCopy, SwizzledTileComesBackUnchanged) {
  ExpectCopies("_three_slots", kThreeSlots, {.rows = 16, .row_bytes = 192});
}

TEST_F(AsyncCopy, NoSlotIsRefilledWhileASlowWaveReadsIt) {
  ExpectCopies("_three_slots", kThreeSlots, {.rows = 11 * 16, .row_bytes = 192});
}

TEST_F(AsyncCopy, WavesReadEachOthersCopiesFor500Rounds) {
  ExpectCopies("_four_slots", kFourSlots, {.rows = 500 * 32, .row_bytes = 64});
}

TEST_F(AsyncCopy, CountedWaitHoldsOnAnEdgeTile) {
  ExpectCopies("_four_slots", kFourSlots, {.rows = 5, .row_bytes = 64});
}

TEST_F(AsyncCopy, CopiesTheRemainder) {
  ExpectCopies("_long_row", kLongRow, {.rows = 3, .row_bytes = 2600});
}

TEST_F(AsyncCopy, SpareLanesLeaveTheMarker) {
  ExpectCopies("_forty_dwords", kFortyDwords, {.rows = 3, .row_bytes = 160});
}

TEST_F(AsyncCopy, MaskedLanesGiveZerosNotOldLds) {
  ExpectCopies("_four_slots", kFourSlots, {.rows = 23, .row_bytes = 26, .gap = 48});
}

TEST_F(AsyncCopy, ReadsNothingPastTheLastRow) {
  ExpectCopies("_four_slots", kFourSlots, {.rows = 50, .row_bytes = 64});
}

TEST_F(AsyncCopy, TakesEveryRowLength) {
  for (int row_bytes = 0; row_bytes <= 70; ++row_bytes) {
    SCOPED_TRACE(row_bytes);
    ExpectCopies("_four_slots", kFourSlots,
                 {.rows = 33, .row_bytes = row_bytes, .gap = row_bytes % 19});
  }
}

TEST_F(AsyncCopy, ReachesAllOfLds) {
  const CopyShape shape = WholeLds(Chip().lds_bytes);
  ASSERT_EQ(shape.slots * shape.SlotBytes(), Chip().lds_bytes);
  EXPECT_EQ(CheckCopy("whole_lds", shape, {.rows = shape.slots * 256 + 7, .row_bytes = 128}),
            absl::OkStatus());
}

TEST(AsyncCopyCode, HoldsTheRequiredInstructions) {
  const absl::StatusOr<sim::CodeObject> object = sim::ParseCodeObject(Chip().test_code);
  ASSERT_TRUE(object.ok()) << object.status();
  for (const CopyMethod& method : Chip().copies) {
    const sim::Kernel* kernel = object->Find("copy_" + method.name + "_four_slots");
    ASSERT_NE(kernel, nullptr) << method.name;
    EXPECT_GT(CountMatches(sim::Program(*object, *kernel).Instructions(), method.instruction), 0)
        << method.name;
  }
  for (const sim::Kernel& kernel : object->kernels)
    EXPECT_EQ(kernel.scratch_bytes, 0) << kernel.name;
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
