#include "common/runtime/overlap.h"

#include <gtest/gtest.h>

#include <array>
#include <bitset>
#include <cstdint>
#include <random>

#include "absl/status/status.h"

namespace lockstep {
namespace {

constexpr int64_t kBase = int64_t{1} << 40;

const void* At(int64_t offset) { return reinterpret_cast<const void*>(kBase + offset); }

absl::Status Check(Footprint output, Footprint input) {
  output.name = "o";
  output.is_output = true;
  input.name = "q";
  return CheckNoOverlap(std::array{input, output});
}

std::bitset<1024> BytesOf(const Footprint& tensor) {
  std::bitset<1024> bytes;
  for (int64_t i = 0; i < tensor.run_bytes; ++i) {
    bytes.set(reinterpret_cast<int64_t>(tensor.data) - kBase + i);
  }
  for (const auto& [extent, stride] : tensor.axes) {
    std::bitset<1024> repeated;
    for (int64_t i = 0; i < extent; ++i) repeated |= bytes << (i * stride);
    bytes = repeated;
  }
  return bytes;
}

TEST(Overlap, AgreesWithAListOfTheBytes) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  std::array<int, 2> verdicts = {};
  for (int round = 0; round < 100'000; ++round) {
    const int64_t unit = 1 + below(6);
    const auto draw = [&] {
      Footprint tensor = {.data = At(below(100)), .run_bytes = below(5)};
      for (Footprint::Axis& axis : tensor.axes) {
        axis = {below(40) == 0 ? 0 : 1 + below(5), unit * below(64 / unit)};
      }
      return tensor;
    };
    const Footprint output = draw();
    const Footprint input = draw();
    const bool overlaps = (BytesOf(output) & BytesOf(input)).any();
    ASSERT_EQ(Check(output, input),
              overlaps ? absl::InvalidArgumentError("o overlaps q") : absl::OkStatus())
        << "round " << round;
    ++verdicts.at(overlaps ? 1 : 0);
  }
  EXPECT_GT(verdicts[0], 20'000);
  EXPECT_GT(verdicts[1], 20'000);
}

TEST(Overlap, LetsInputsShareAndIgnoresWhatIsAbsent) {
  const Footprint input = {.data = At(0), .run_bytes = 64};
  const Footprint absent = {.run_bytes = kMaxSpanBytes, .is_output = true};
  EXPECT_EQ(CheckNoOverlap(std::array{input, input, absent}), absl::OkStatus());
}

// A search that went through the rows would give up on each of these.
TEST(Overlap, DecidesTheLargestSlices) {
  constexpr int64_t kRows = int64_t{1} << 28;
  constexpr int64_t kPitch = 32768;
  const auto columns = [](int64_t offset, int64_t row_step) {
    return Footprint{
        .data = At(offset), .run_bytes = 256, .axes = {{{kRows, row_step * kPitch}, {32, 256}}}};
  };
  for (const int64_t step : {1, 2, 3}) {
    EXPECT_EQ(Check(columns(8192, 2), columns(0, step)), absl::OkStatus());
    EXPECT_EQ(Check(columns(8192, 2), columns(16384, step)), absl::OkStatus());
    EXPECT_TRUE(absl::IsInvalidArgument(Check(columns(8192, 2), columns(1, step))));
  }
  // [batch, tokens, heads, q or o], with fewer tokens in o.
  const auto halves = [](int64_t offset, int64_t tokens) {
    return Footprint{.data = At(offset),
                     .run_bytes = 256,
                     .axes = {{{tokens, kPitch}, {64, 512}, {1 << 17, 2048 * kPitch}}}};
  };
  EXPECT_EQ(Check(halves(256, 100), halves(0, 2048)), absl::OkStatus());
  EXPECT_TRUE(absl::IsInvalidArgument(Check(halves(257, 100), halves(0, 2048))));
}

TEST(Overlap, RefusesWhatItCannotDecide) {
  const auto rows = [](int64_t offset, int64_t count, int64_t stride) {
    return Footprint{.data = At(offset), .run_bytes = 1, .axes = {{{count, stride}}}};
  };
  constexpr int64_t kStride = 1 << 24;
  EXPECT_EQ(Check(rows(1, 1000, kStride + 1), rows(0, 1000, kStride)), absl::OkStatus());
  EXPECT_TRUE(
      absl::IsUnimplemented(Check(rows(1, 1 << 20, kStride + 1), rows(0, 1 << 20, kStride))));
}

}  // namespace
}  // namespace lockstep
