// The checks must pass a right answer, and must be able to fail.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "conformance/tensor.h"
#include "tools/bench/attention_data.h"
#include "tools/bench/gemm_data.h"
#include "tools/bench/job_memory.h"
#include "tools/bench/random_matrix.h"

namespace lockstep::bench {
namespace {

using ::testing::HasSubstr;

template <typename T>
std::string Message(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

void Store(const Output& output, int64_t row, int64_t column, double value) {
  conformance::HostTensor element(output.type, {1});
  element.Set(0, value);
  ASSERT_EQ(hipMemcpy(output.data + row * output.RowBytes() + column * SizeOf(output.type),
                      element.bytes().data(), element.bytes().size(), hipMemcpyHostToDevice),
            hipSuccess);
}

double Product(const GemmData& data, int64_t i, int64_t j, int64_t begin, int64_t end) {
  const GemmFormat& format = data.format;
  double sum = 0;
  for (int64_t d = begin; d < end; ++d) {
    const double scale = format.scale_depth == 0 ? 1
                                                 : data.a_scale.Value(i, d / format.scale_depth) *
                                                       data.b_scale.Value(j / format.b_scale_rows,
                                                                          d / format.scale_depth);
    sum += scale * data.a.Value(i, d) * data.b.Value(j, d);
  }
  return sum;
}

// Writes the last `rows` by `columns` elements, leaving out the first `skipped` steps of k.
void StoreCorner(const GemmData& data, const Output& c, int rows, int columns, int skipped = 0) {
  for (int64_t i = c.rows - rows; i < c.rows; ++i) {
    for (int64_t j = c.columns - columns; j < c.columns; ++j) {
      Store(c, i, j, Product(data, i, j, skipped, data.problem.k));
    }
  }
}

TEST(RandomMatrix, EncodesWhatItDecodes) {
  const RandomMatrix fp4("x", Element::kE2m1, 1, 4096);
  const RandomMatrix ocp("x", Element::kE4m3, 1, 4096);
  const RandomMatrix fnuz("x", Element::kE4m3Fnuz, 1, 4096);
  std::vector<uint8_t> nibbles(2048);
  std::vector<uint8_t> bytes(4096);
  fp4.Encode(0, nibbles.data());
  ocp.Encode(0, bytes.data());
  const std::vector<double> e2m1 = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  int largest = 0;
  for (int i = 0; i < 4096; ++i) {
    const int code = nibbles[i / 2] >> (i % 2 * 4) & 15;
    ASSERT_EQ(fp4.Value(0, i), (code & 8 ? -1 : 1) * e2m1[code & 7]);
    ASSERT_EQ(bytes[i] == 0x7E, ocp.Value(0, i) == 448);
    ASSERT_EQ(ocp.Value(0, i), 2 * fnuz.Value(0, i));
    largest += bytes[i] == 0x7E;
  }
  EXPECT_GT(largest, 0);
}

TEST(JobMemory, RepeatsTheRowsOfATallMatrix) {
  for (const int64_t columns : {1024, 1001}) {  // Periods of whole pages, and not.
    const RandomMatrix matrix("x", Element::kBf16, 7001, columns);
    ASSERT_LT(2 * matrix.period(), matrix.rows());
    JobMemory memory;
    const auto* device = static_cast<const uint8_t*>(memory.Upload(matrix));
    conformance::HostTensor row(DataType::kBf16, {columns});
    for (const int64_t r : {int64_t{0}, matrix.period() + 5, matrix.rows() - 1}) {
      ASSERT_EQ(hipMemcpy(row.bytes().data(), device + r * matrix.row_bytes(), matrix.row_bytes(),
                          hipMemcpyDeviceToHost),
                hipSuccess);
      for (int64_t c = 0; c < columns; ++c) ASSERT_EQ(row.Get(c), matrix.Value(r, c));
    }
  }
}

TEST(GemmCheck, PassesRightAnswersAndNamesAWrongElement) {
  for (const GemmType type : {GemmType::kF16, GemmType::kScaledI8, GemmType::kBlockScaledFp8,
                              GemmType::kMxfp8, GemmType::kMxfp4}) {
    const GemmData data({type, 19, 140, 288}, Arch::kGfx950);
    JobMemory memory;
    const Output c = memory.Poisoned(DataType::kBf16, 19, 140);
    StoreCorner(data, c, 19, 140);
    const auto report = data.Check(c, {}, {});
    ASSERT_TRUE(report.ok()) << Message(report);
    EXPECT_EQ(report->compared, 19 * 140);
    EXPECT_GT(report->worst_error, 0.5);
    Store(c, 17, 130, Product(data, 17, 131, 0, 288));
    EXPECT_THAT(Message(data.Check(c, {}, {})), HasSubstr("row 17, column 130"));
  }
}

TEST(GemmCheck, HoldsIntegersToEquality) {
  const GemmData data({GemmType::kI8, 3, 5, 4096, DataType::kI32}, Arch::kGfx942);
  JobMemory memory;
  const Output c = memory.Poisoned(DataType::kI32, 3, 5);
  StoreCorner(data, c, 3, 5);
  EXPECT_TRUE(data.Check(c, {}, {}).ok());
  Store(c, 2, 4, Product(data, 2, 4, 0, 4096) + 1);
  EXPECT_FALSE(data.Check(c, {}, {}).ok());
}

TEST(GemmCheck, NoticesAFewProductsMissingFromALongSum) {
  const GemmData data({GemmType::kBf16, 16, 16, 16384}, Arch::kGfx942);
  JobMemory memory;
  const Output c = memory.Poisoned(DataType::kBf16, 16, 16);
  StoreCorner(data, c, 16, 16, /*skipped=*/8);
  EXPECT_THAT(Message(data.Check(c, {}, {})), HasSubstr("RMS"));
}

TEST(GemmCheck, AllowsForRoundedPartsOnlyWhereKIsCut) {
  const GemmData data({GemmType::kBf16, 16, 16, 128}, Arch::kGfx942);
  JobMemory memory;
  const Output c = memory.Poisoned(DataType::kBf16, 16, 16);
  for (int i = 0; i < 256; ++i) {
    Store(c, i / 16, i % 16,
          conformance::RoundTo(c.type, Product(data, i / 16, i % 16, 0, 64)) +
              conformance::RoundTo(c.type, Product(data, i / 16, i % 16, 64, 128)));
  }
  EXPECT_TRUE(data.Check(c, {.cuts = {64}}, {}).ok());
  EXPECT_FALSE(data.Check(c, {}, {}).ok());
}

TEST(GemmCheck, FindsTheSampleInAHugeOutput) {
  const GemmData data({GemmType::kBf16, 16384, 16384, 64}, Arch::kGfx942);
  JobMemory memory;
  const Output c = memory.Poisoned(DataType::kBf16, 16384, 16384);
  EXPECT_THAT(Message(data.Check(c, {}, {.least_share = 0})), HasSubstr("only 0 of"));
  StoreCorner(data, c, 32, 48);
  const auto report = data.Check(c, {}, {.least_share = 1e-6, .budget = 3 * 256 * 64});
  ASSERT_TRUE(report.ok()) << Message(report);
  EXPECT_EQ(report->written, 32 * 48);
  EXPECT_EQ(report->compared, 3 * 256);
  EXPECT_TRUE(report->last_written);
  EXPECT_THAT(Message(data.Check(c, {}, {.least_share = 1e-3})), HasSubstr("only 1536 of"));
  Store(c, 0, 0, Product(data, 0, 0, 0, 64));  // The rest of its block is missing.
  EXPECT_THAT(Message(data.Check(c, {}, {.least_share = 0})), HasSubstr("row 0, column 1 is"));
}

TEST(AttentionCheck, FollowsGroupsAndBatchesAndTheMask) {
  // One channel a head keeps the expected values short.
  AttentionProblem problem = {2, 4, 2, 3, 5, 1, 1, /*causal=*/true, /*lse=*/true};
  const AttentionData data(problem);
  JobMemory memory;
  const AttentionOutputs outputs = data.PoisonedOutputs(memory);
  for (int token = 0; token < 6; ++token) {
    for (int head = 0; head < 4; ++head) {
      double total = 0;
      double sum = 0;
      for (int key = token / 3 * 5; key <= token / 3 * 5 + token % 3 + 2; ++key) {
        const double weight = std::exp(data.q.Value(token, head) * data.k.Value(key, head / 2));
        total += weight;
        sum += weight * data.v.Value(key, head / 2);
      }
      Store(outputs.o, token, head, sum / total);
      Store(outputs.lse, token / 3 * 4 + head, token % 3, std::log(total));
    }
  }
  const auto report = data.Check(outputs, Rounding::kNearest, {});
  ASSERT_TRUE(report.ok()) << Message(report);
  EXPECT_EQ(report->compared, 24);
  problem.causal = false;
  EXPECT_FALSE(AttentionData(problem).Check(outputs, Rounding::kNearest, {}).ok());
  Store(outputs.lse, 7, 2, 100);
  EXPECT_THAT(Message(data.Check(outputs, Rounding::kNearest, {})), HasSubstr("LSE"));
}

}  // namespace
}  // namespace lockstep::bench
