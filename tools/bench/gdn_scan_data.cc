#include "tools/bench/gdn_scan_data.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <numbers>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/device.h"
#include "common/layout.h"
#include "common/status_macros.h"
#include "conformance/gdn_reference.h"
#include "conformance/random.h"

namespace lockstep::bench {
namespace {

using conformance::HostTensor;
using conformance::kGdnChunk;

constexpr uint64_t kSeed = 1;
constexpr int64_t kPeriod = 17 * kGdnChunk;
// No kernel gives a workgroup fewer value channels.
constexpr int64_t kSlice = 16;

// With these, the state neither explodes nor is forgotten within a chunk.
constexpr double kKeyDeviation = 1.0 / 8;
constexpr double kWeightDeviation = 1.0 / 32;
constexpr double kWeakGate = -0.008;
constexpr double kStrongGate = -0.1;

RepeatingRows Gates(const GdnScanProblem& p) {
  conformance::Random random(kSeed, "g");
  std::vector<double> sums;
  for (const int64_t length : p.lengths) {
    for (int64_t i = 0; i < length * p.heads; ++i) {
      const double before = i / p.heads % kGdnChunk == 0 ? 0 : sums[sums.size() - p.heads];
      sums.push_back(before + random.Uniform(i % p.heads % 2 == 0 ? kWeakGate : kStrongGate, 0));
    }
  }
  return {{DataType::kF32, {p.Tokens(), p.heads}, sums}, p.Tokens()};
}

// One slice of the value channels, in some rows of an output.
class Slice {
 public:
  Slice(const char* name, const Output& output, int64_t column, int64_t width)
      : name_(name), output_(output), column_(column), width_(width) {}

  absl::Status Read(int64_t first_row, int64_t count, int64_t step) {
    HostTensor row(output_.type, {width_});
    for (int64_t i = 0; i < count; ++i) {
      rows_.push_back(first_row + i * step);
      const uint8_t* from =
          output_.data + rows_.back() * output_.RowBytes() + column_ * SizeOf(output_.type);
      LOCKSTEP_RETURN_IF_ERROR(
          HipStatus(hipMemcpy(row.bytes().data(), from, row.bytes().size(), hipMemcpyDeviceToHost),
                    "reading the output"));
      for (int64_t c = 0; c < width_; ++c) values_.push_back(row.Get(c));
    }
    return absl::OkStatus();
  }

  absl::Status Compare(const conformance::BoundedValues& expected, Comparison& comparison) const {
    for (int64_t i = 0; i < std::ssize(values_); ++i) {
      const absl::Status status =
          comparison.Add(rows_[i / width_], column_ + i % width_, values_[i], expected.values[i],
                         expected.bounds[i]);
      if (!status.ok()) return absl::DataLossError(absl::StrCat(name_, ": ", status.message()));
    }
    return absl::OkStatus();
  }

  const std::vector<double>& values() const { return values_; }

 private:
  const char* name_;
  Output output_;
  int64_t column_;
  int64_t width_;
  std::vector<int64_t> rows_;
  std::vector<double> values_;
};

// `state` counts sequences, then heads.
absl::Status CompareSlice(const GdnScanData& data, const GdnScanOutputs& outputs, int64_t state,
                          int64_t column, Comparison& comparison) {
  const GdnScanProblem& p = data.problem;
  const int64_t sequence = state / p.heads;
  const int64_t head = state % p.heads;
  const int64_t start = data.first_tokens[sequence];
  const int64_t length = p.lengths[sequence];
  const int64_t width = std::min(kSlice, p.d_v - column);

  Slice h("h", outputs.h, column, width);
  Slice v_new("v_new", outputs.v_new, column, width);
  Slice final_state("final state", outputs.final_state, column, width);
  for (int64_t c = data.first_chunks[sequence]; c < data.first_chunks[sequence + 1]; ++c) {
    LOCKSTEP_RETURN_IF_ERROR(h.Read((c * p.heads + head) * p.d_k, p.d_k, 1));
  }
  LOCKSTEP_RETURN_IF_ERROR(v_new.Read(start * p.heads + head, length, p.heads));
  LOCKSTEP_RETURN_IF_ERROR(final_state.Read(state * p.d_k, p.d_k, 1));

  conformance::GdnScanInput input = {
      .length = length,
      .d_k = p.d_k,
      .d_v = width,
      .k = data.k.Values(start, length, head / (p.heads / p.key_heads) * p.d_k, p.d_k),
      .w = data.w.Values(start, length, head * p.d_k, p.d_k),
      .u = data.u.Values(start, length, head * p.d_v + column, width),
      .g = data.g.Values(start, length, head, 1),
      .initial_state = data.initial_state.Values(state * p.d_k, p.d_k, column, width)};
  for (double& gate : input.g) gate *= std::numbers::ln2;
  const conformance::GdnScan expected = conformance::ScanGdn(
      input, {.snapshots = h.values(), .roundoff = Roundoff(DataType::kBf16, Rounding::kNearest)});
  LOCKSTEP_RETURN_IF_ERROR(h.Compare(expected.h, comparison));
  LOCKSTEP_RETURN_IF_ERROR(v_new.Compare(expected.v_new, comparison));
  return final_state.Compare(expected.final_state, comparison);
}

}  // namespace

RepeatingRows RepeatingRows::Normals(std::string_view name, DataType type, int64_t rows,
                                     int64_t columns, double deviation) {
  conformance::Random random(kSeed, name);
  return {random.Normals(type, {std::min(rows, kPeriod), columns}, deviation), rows};
}

void* RepeatingRows::Upload(JobMemory& memory) const {
  return memory.Repeat(pattern.bytes(), rows * pattern.shape()[1] * SizeOf(pattern.type()));
}

std::vector<double> RepeatingRows::Values(int64_t row, int64_t height, int64_t column,
                                          int64_t width) const {
  std::vector<double> values;
  for (int64_t r = row; r < row + height; ++r) {
    const int64_t first = r % pattern.shape()[0] * pattern.shape()[1] + column;
    for (int64_t c = 0; c < width; ++c) values.push_back(pattern.Get(first + c));
  }
  return values;
}

GdnScanData::GdnScanData(const GdnScanProblem& p)
    : problem(p),
      first_tokens({0}),
      first_chunks({0}),
      k(RepeatingRows::Normals("k", DataType::kBf16, p.Tokens(), p.key_heads * p.d_k,
                               kKeyDeviation)),
      w(RepeatingRows::Normals("w", DataType::kBf16, p.Tokens(), p.heads * p.d_k,
                               kWeightDeviation)),
      u(RepeatingRows::Normals("u", DataType::kBf16, p.Tokens(), p.heads * p.d_v, 1)),
      g(Gates(p)),
      initial_state(RepeatingRows::Normals("state", DataType::kF32,
                                           std::ssize(p.lengths) * p.heads * p.d_k, p.d_v, 1)) {
  for (const int64_t length : p.lengths) {
    first_tokens.push_back(static_cast<int32_t>(first_tokens.back() + length));
    first_chunks.push_back(static_cast<int32_t>(first_chunks.back() + CeilDiv(length, kGdnChunk)));
  }
}

GdnScanOutputs GdnScanData::PoisonedOutputs(JobMemory& memory) const {
  const GdnScanProblem& p = problem;
  return {memory.Poisoned(DataType::kBf16, first_chunks.back() * p.heads * p.d_k, p.d_v),
          memory.Poisoned(DataType::kBf16, p.Tokens() * p.heads, p.d_v),
          memory.Poisoned(DataType::kF32, initial_state.rows, p.d_v)};
}

absl::StatusOr<CheckReport> GdnScanData::Check(const GdnScanOutputs& outputs,
                                               const CheckOptions& options) const {
  const GdnScanProblem& p = problem;
  CheckReport report;
  // A block of the final state brings in its whole slice: two products, each with its bound.
  const int64_t element_cost = 6 * std::ranges::max(p.lengths) * CeilDiv(p.d_k, kSlice);
  LOCKSTEP_ASSIGN_OR_RETURN(
      const std::vector<Block> blocks,
      ReadWrittenBlocks(outputs.final_state, kSlice, kSlice, element_cost, options, report));
  std::set<std::pair<int64_t, int64_t>> slices;
  for (const Block& block : blocks) slices.emplace(block.row / p.d_k, block.column);

  Comparison comparison(report);
  for (const auto& [state, column] : slices) {
    LOCKSTEP_RETURN_IF_ERROR(CompareSlice(*this, outputs, state, column, comparison));
  }
  // Two independent roundings.
  LOCKSTEP_RETURN_IF_ERROR(
      comparison.Finish(Roundoff(DataType::kBf16, Rounding::kNearest) * std::numbers::sqrt2));
  return report;
}

}  // namespace lockstep::bench
