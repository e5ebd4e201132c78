// The checks must pass a right answer, and must be able to fail.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "conformance/gemm/operands.h"
#include "conformance/support/devices.h"
#include "conformance/support/tensor.h"
#include "tools/bench/job/random_matrix.h"
#include "tools/bench/ops/attention/data.h"
#include "tools/bench/ops/gdn/data.h"
#include "tools/bench/ops/gemm/data.h"
#include "tools/bench/ops/operators.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {
namespace {

using conformance::HostTensor;
using conformance::Operands;
using ::testing::HasSubstr;

template <typename T>
std::string Message(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

void Store(const Output& output, int64_t row, int64_t column, double value) {
  HostTensor element(output.type, {1});
  element.Set(0, value);
  ASSERT_EQ(hipMemcpy(output.data + row * output.RowBytes() + column * SizeOf(output.type),
                      element.bytes().data(), element.bytes().size(), hipMemcpyHostToDevice),
            hipSuccess);
}

double ScaleOf(const conformance::HostScales& scales, int64_t row, int64_t d) {
  if (scales.kind == Scaling::kNone) return 1;
  const int64_t depth = conformance::BlockDepth(scales.kind);
  const double scale =
      scales.values.Get(row * scales.values.shape()[1] + (depth == 0 ? 0 : d / depth));
  return scales.kind == Scaling::kMx ? std::exp2(scale - 127) : scale;
}

double Product(const GemmData& data, int64_t i, int64_t j, int64_t begin, int64_t end) {
  const conformance::GemmInputs& in = data.inputs;
  const int64_t k = data.problem.k;
  double sum = 0;
  for (int64_t d = begin; d < end; ++d) {
    sum += ScaleOf(in.a_scale, i, d) *
           ScaleOf(in.b_scale, in.b_scale.kind == Scaling::kBlock128 ? j / 128 : j, d) *
           in.a.Get(i * k + d) * in.b.Get(j * k + d);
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
  const HostTensor fp4 = RandomMatrix("x", DataType::kF4E2M1x2, 1, 4096);
  const HostTensor ocp = RandomMatrix("x", DataType::kF8E4M3, 1, 4096);
  const HostTensor fnuz = RandomMatrix("x", DataType::kF8E4M3Fnuz, 1, 4096);
  const HostTensor pairs = StoredOperand(fp4, DataType::kF4E2M1x2);
  const auto nibbles = pairs.bytes();
  const auto bytes = ocp.bytes();
  const std::vector<double> e2m1 = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  int largest = 0;
  for (int i = 0; i < 4096; ++i) {
    const int code = nibbles[i / 2] >> (i % 2 * 4) & 15;
    ASSERT_EQ(fp4.Get(i), (code & 8 ? -1 : 1) * e2m1[code & 7]);
    ASSERT_EQ(bytes[i] == 0x7E, ocp.Get(i) == 448);
    ASSERT_EQ(ocp.Get(i), 2 * fnuz.Get(i));
    largest += bytes[i] == 0x7E;
  }
  EXPECT_GT(largest, 0);
}

TEST(RandomMatrix, RepeatsItsRowsOnTheDevice) {
  for (const int64_t columns : {1024, 1001}) {  // Periods of whole pages, and not.
    const HostTensor matrix = RandomMatrix("x", DataType::kBf16, 7001, columns);
    ASSERT_LT(2 * matrix.period(), matrix.size());
    Operands operands;
    operands.Input("x", matrix);
    const Output device = Output::Of(operands.views()["x"], columns);
    HostTensor row(DataType::kBf16, {columns});
    for (const int64_t r : {int64_t{0}, matrix.period() / columns + 5, device.rows - 1}) {
      ASSERT_EQ(device.Read(r, 0, row.bytes()), absl::OkStatus());
      for (int64_t c = 0; c < columns; ++c) ASSERT_EQ(row.Get(c), matrix.Get(r * columns + c));
    }
  }
}

// The tiles of a pattern must be those of the whole matrix.
TEST(RandomMatrix, IsStoredAsIfItDidNotRepeat) {
  for (const DataType type : {DataType::kBf16, DataType::kF4E2M1x2}) {
    const HostTensor matrix = RandomMatrix("x", type, 1200, 64, /*distinct_elements=*/1);
    ASSERT_LT(matrix.period(), matrix.size());
    const HostTensor whole(matrix.type(), matrix.shape(), matrix.Values());
    EXPECT_EQ(StoredOperand(matrix, type, GemmTiles::Aiter(type)).Values(),
              StoredOperand(whole, type, GemmTiles::Aiter(type)).Values());
  }
}

TEST(GemmCheck, PassesRightAnswersAndNamesAWrongElement) {
  for (const GemmType type : {GemmType::kF16, GemmType::kScaledI8, GemmType::kBlockScaledFp8,
                              GemmType::kMxfp8, GemmType::kMxfp4}) {
    const GemmData data(GemmOf(type, Arch::kGfx950, 19, 140, 288));
    Operands operands;
    const Output c = Output::Poisoned(operands, "c", DataType::kBf16, 19, 140);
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
  const GemmData data(GemmOf(GemmType::kI8, Arch::kGfx942, 3, 5, 4096, DataType::kI32));
  Operands operands;
  const Output c = Output::Poisoned(operands, "c", DataType::kI32, 3, 5);
  StoreCorner(data, c, 3, 5);
  EXPECT_TRUE(data.Check(c, {}, {}).ok());
  Store(c, 2, 4, Product(data, 2, 4, 0, 4096) + 1);
  EXPECT_FALSE(data.Check(c, {}, {}).ok());
}

TEST(GemmCheck, NoticesAFewProductsMissingFromALongSum) {
  const GemmData data(GemmOf(GemmType::kBf16, Arch::kGfx942, 16, 16, 16384));
  Operands operands;
  const Output c = Output::Poisoned(operands, "c", DataType::kBf16, 16, 16);
  StoreCorner(data, c, 16, 16, /*skipped=*/8);
  EXPECT_THAT(Message(data.Check(c, {}, {})), HasSubstr("RMS"));
}

TEST(GemmCheck, AllowsForRoundedPartsOnlyWhereKIsCut) {
  const GemmData data(GemmOf(GemmType::kBf16, Arch::kGfx942, 16, 16, 128));
  Operands operands;
  const Output c = Output::Poisoned(operands, "c", DataType::kBf16, 16, 16);
  for (int i = 0; i < 256; ++i) {
    Store(c, i / 16, i % 16,
          conformance::RoundTo(c.type, Product(data, i / 16, i % 16, 0, 64)) +
              conformance::RoundTo(c.type, Product(data, i / 16, i % 16, 64, 128)));
  }
  EXPECT_TRUE(data.Check(c, {.cuts = {64}}, {}).ok());
  EXPECT_FALSE(data.Check(c, {}, {}).ok());
}

TEST(GemmCheck, FindsTheSampleInAHugeOutput) {
  const GemmData data(GemmOf(GemmType::kBf16, Arch::kGfx942, 16384, 16384, 64));
  Operands operands;
  const Output c = Output::Poisoned(operands, "c", DataType::kBf16, 16384, 16384);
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
  AttentionProblem problem = AttentionOf(
      {.requests = {{3, 5}, {3, 5}}, .q_heads = 4, .kv_heads = 2, .dim = 1, .causal = true},
      /*lse=*/true);
  const AttentionData data(problem);
  Operands operands;
  const AttentionOutputs outputs = data.Upload(operands);
  for (int token = 0; token < 6; ++token) {
    for (int head = 0; head < 4; ++head) {
      double total = 0;
      double sum = 0;
      for (int key = token / 3 * 5; key <= token / 3 * 5 + token % 3 + 2; ++key) {
        const double weight =
            std::exp(data.inputs.q.Get(token * 4 + head) * data.inputs.k.Get(key * 2 + head / 2));
        total += weight;
        sum += weight * data.inputs.v.Get(key * 2 + head / 2);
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

// A host model stands in for a kernel. `spoiled` names the output that gets one wrong element.
absl::Status CheckModel(conformance::BoundedValues conformance::GdnScan::* spoiled) {
  const conformance::GdnInputs inputs =
      RandomGdn(GdnOf({.lengths = {150}, .d_k = 16, .d_v = 16, .is_scan = true}));
  conformance::GdnScan scan =
      ScanGdn(inputs.ScanInput(0, 0),
              {.narrow = [](double x) { return conformance::RoundTo(DataType::kBf16, x); }});
  if (spoiled != nullptr) (scan.*spoiled).values.back() += 0.125;

  Operands operands;
  const auto write = [&](const char* name, DataType type, const std::vector<double>& values) {
    operands.Input(name, {type, {std::ssize(values)}, values});
  };
  write("h", DataType::kBf16, scan.h.values);
  write("v_new", DataType::kBf16, scan.v_new.values);
  write("final_state", DataType::kF32, scan.final_state.values);
  return CheckGdn(inputs, operands.views(), {}).status();
}

TEST(GdnScanCheck, FindsOneWrongElementInAnyOutput) {
  using conformance::GdnScan;
  EXPECT_EQ(CheckModel(nullptr), absl::OkStatus());
  EXPECT_THAT(CheckModel(&GdnScan::h).ToString(), HasSubstr("h: the output at row 47, column 15"));
  EXPECT_THAT(CheckModel(&GdnScan::v_new).ToString(), HasSubstr("v_new: the output at row 149"));
  EXPECT_THAT(CheckModel(&GdnScan::final_state).ToString(), HasSubstr("final state: the output"));
}

GdnProblem SmallGdn(bool is_scan) {
  return GdnOf({.lengths = {70, 70}, .heads = 2, .d_v = 64, .is_scan = is_scan});
}

TEST(GdnBench, GivesRightAnswersFromKernelsWithoutScratch) {
  for (const Arch arch : kArchs) {
    if (!FindDevice(arch).ok()) continue;
    ASSERT_TRUE(conformance::UseDevice(arch).ok());
    EXPECT_EQ(RunInFull(GdnScanCases().Library(arch, Numerics::kFast), SmallGdn(true)).status(),
              absl::OkStatus());
    const Job job = GdnCases().Library(arch, Numerics::kFast).prepare(SmallGdn(false)).value();
    EXPECT_THAT(job.check({}).status().ToString(), testing::HasSubstr("o: the output at row 0"));
    EXPECT_EQ(RunInFull(job).status(), absl::OkStatus());
    const sim::CodeObject object = sim::ParseCodeObject(job.code_object).value();
    EXPECT_EQ(object.Find(job.kernel)->scratch_bytes, 0) << job.kernel;
  }
}

TEST(GdnBench, FindsAWrongCheckpoint) {
  if (!conformance::UseDevice(Arch::kGfx950).ok()) GTEST_SKIP() << "There is no gfx950 device.";
  const GdnProblem problem =
      InPool(GdnOf({.lengths = {3}, .in_place = true, .checkpoints = {.every = 1}}));
  const Job job = GdnCases().Library(Arch::kGfx950, Numerics::kFast).prepare(problem).value();
  ASSERT_EQ(RunInFull(job).status(), absl::OkStatus());
  const conformance::View& pool = job.operands.views()["final_state"];
  float* const last = pool.As<float>() + problem.CheckpointSlot(0, 2) * pool.stride(-2);
  const float wrong = 100;
  ASSERT_EQ(hipMemcpy(last, &wrong, sizeof(wrong), hipMemcpyHostToDevice), hipSuccess);
  EXPECT_THAT(job.check({}).status().ToString(), HasSubstr("checkpoint: the output"));
}

TEST(GdnBench, ChecksAScanInThePeersLayouts) {
  if (!conformance::UseDevice(Arch::kGfx950).ok()) GTEST_SKIP() << "There is no gfx950 device.";
  GdnProblem problem = SmallGdn(true);
  problem.memory = conformance::GdnMemory::kHeadMajor;
  problem.state_layout = GdnStateLayout::kValueByKey;
  for (const bool is_dense : {false, true}) {
    problem.is_dense = is_dense;
    EXPECT_EQ(RunInFull(GdnScanCases().Library(Arch::kGfx950, Numerics::kFast), problem).status(),
              absl::OkStatus());
  }
}

TEST(GdnBench, RunsTheReproducibleKernelWhichHasNoWorkspace) {
  if (!conformance::UseDevice(Arch::kGfx950).ok()) GTEST_SKIP() << "There is no gfx950 device.";
  const Contender library = GdnCases().Library(Arch::kGfx950, Numerics::kReproducible);
  EXPECT_EQ(RunInFull(library, SmallGdn(false)).status(), absl::OkStatus());
}

TEST(GdnBench, StandInRunsTheKernelThatWasTimed) {
  if (!conformance::UseDevice(Arch::kGfx950).ok()) GTEST_SKIP() << "There is no gfx950 device.";
  const Contender library = GdnCases().Library(Arch::kGfx950, Numerics::kFast);
  for (const auto& [length, kernel] :
       {std::pair{1, "gdn_decode_128"}, {2000, "gdn_chunks_bf16_128"}}) {
    const Job job = library.prepare(GdnOf({std::vector<int64_t>(2, length), 2})).value();
    EXPECT_EQ(job.kernel, kernel);
    EXPECT_EQ(library.prepare(job.stand_in.value()).value().kernel, job.kernel);
  }
}

}  // namespace
}  // namespace lockstep::bench
