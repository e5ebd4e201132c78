#include "tools/bench/ops/gdn/data.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/operands.h"
#include "conformance/gdn/reference.h"
#include "conformance/support/random.h"
#include "tools/bench/job/random_matrix.h"

namespace lockstep::bench {
namespace {

using conformance::BoundedValues;
using conformance::GdnInputs;
using conformance::HostTensor;
using conformance::kGdnChunk;
using conformance::Random;
using conformance::Shape;
using conformance::Views;

constexpr int64_t kPeriod = 17 * kGdnChunk;
// No kernel gives a workgroup fewer value channels.
constexpr int64_t kSlice = 16;
constexpr double kRoundoff = 0x1p-8;  // Of bf16.

// Contenders round the whole operator at different points, so no bound can be derived for all. In
// roundoffs of a head's RMS value, these allow twice the error of fla-core on the reference
// vectors.
constexpr double kRmsLimit = 2;
constexpr double kElementLimit = 32;

// Its first axis repeats.
HostTensor Normals(std::string_view name, DataType type, const Shape& shape, double deviation = 1) {
  Shape pattern = shape;
  pattern[0] = std::min(shape[0], kPeriod);
  return Resized(Random(kSeed, name).Normals(type, pattern, deviation), shape);
}

// Summed within each chunk. Heads with weak and strong gates take turns.
HostTensor ScanGates(const GdnProblem& p) {
  Random random(kSeed, "g");
  std::vector<double> sums;
  for (const int64_t length : p.lengths) {
    for (int64_t i = 0; i < length * p.heads; ++i) {
      const double before = i / p.heads % kGdnChunk == 0 ? 0 : sums[sums.size() - p.heads];
      sums.push_back(before + random.Uniform(i % p.heads % 2 == 0 ? -0.008 : -0.1, 0));
    }
  }
  return {DataType::kF32, {p.Tokens(), p.heads, 1}, sums};
}

// Some value channels, in some rows of an output.
class Slice {
 public:
  Slice(const char* name, const Output& output, int64_t column, int64_t width)
      : name_(name), output_(output), column_(column), width_(width) {}

  absl::Status Read(int64_t first_row, int64_t count, int64_t step) {
    HostTensor row(output_.type, {width_});
    for (int64_t i = 0; i < count; ++i) {
      LOCKSTEP_RETURN_IF_ERROR(
          output_.Read(rows_.emplace_back(first_row + i * step), column_, row.bytes()));
      for (int64_t c = 0; c < width_; ++c) values_.push_back(row.Get(c));
    }
    return absl::OkStatus();
  }

  // One of a row of state matrices. The scan's come as [d_k, width] in either layout.
  absl::Status ReadState(const GdnProblem& p, int64_t index) {
    if (!p.is_scan || p.state_layout == GdnStateLayout::kKeyByValue)
      return Read(index * p.d_k, p.d_k, 1);
    HostTensor transposed(output_.type, {width_, p.d_k});
    LOCKSTEP_RETURN_IF_ERROR(output_.Read(index * p.d_k, column_ * p.d_k, transposed.bytes()));
    for (int64_t i = 0; i < p.d_k; ++i) {
      rows_.push_back(index * p.d_k + i);
      for (int64_t c = 0; c < width_; ++c) values_.push_back(transposed.Get(c * p.d_k + i));
    }
    return absl::OkStatus();
  }

  absl::Status Compare(const BoundedValues& expected, Comparison& comparison) const {
    for (int64_t i = 0; i < std::ssize(values_); ++i) {
      const absl::Status status =
          comparison.Add(rows_[i / width_], column_ + i % width_, values_[i], expected.values[i],
                         expected.bounds[i]);
      if (!status.ok()) return Within(name_, status);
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

// The results of one head of one sequence. `state` counts sequences, then heads.
struct HeadResults {
  static absl::StatusOr<HeadResults> Read(const GdnProblem& p, const Views& at, int64_t state,
                                          int64_t column, int64_t width) {
    const int64_t sequence = state / p.heads;
    const int64_t head = state % p.heads;
    const char* const name = p.is_scan ? "v_new" : "o";
    HeadResults results = {{name, Output::Of(at[name], p.d_v), column, width},
                           {"final state", Output::Of(at["final_state"], p.d_v), column, width},
                           {"h", Output::Of(at["h"], p.d_v), column, width}};
    const int64_t start = p.Start(sequence);
    const int64_t length = p.lengths[sequence];
    if (p.memory == conformance::GdnMemory::kHeadMajor) {
      const int64_t first = p.is_dense ? state * length : head * p.Tokens() + start;
      LOCKSTEP_RETURN_IF_ERROR(results.values.Read(first, length, 1));
    } else {
      LOCKSTEP_RETURN_IF_ERROR(results.values.Read(start * p.heads + head, length, p.heads));
    }
    LOCKSTEP_RETURN_IF_ERROR(results.final_state.ReadState(p, p.Slot(sequence) * p.heads + head));
    const std::vector<int32_t> chunks = p.FirstChunks();
    for (int64_t c = chunks[sequence]; p.is_scan && c < chunks[sequence + 1]; ++c)
      LOCKSTEP_RETURN_IF_ERROR(results.h.ReadState(p, c * p.heads + head));
    return results;
  }

  Slice values;
  Slice final_state;
  Slice h;
};

absl::Status CompareScanSlice(const GdnInputs& inputs, const Views& at, int64_t state,
                              int64_t column, double roundoff, Comparison& comparison) {
  const GdnProblem& p = inputs.problem;
  const int64_t width = std::min(kSlice, p.d_v - column);
  LOCKSTEP_ASSIGN_OR_RETURN(const HeadResults actual,
                            HeadResults::Read(p, at, state, column, width));
  conformance::GdnScanInput input = inputs.ScanInput(state / p.heads, state % p.heads);
  input.d_v = width;
  for (std::vector<double>* matrix : {&input.u, &input.initial_state}) {
    std::vector<double> slice;
    for (int64_t first = column; first < std::ssize(*matrix); first += p.d_v)
      slice.insert(slice.end(), matrix->begin() + first, matrix->begin() + first + width);
    *matrix = std::move(slice);
  }
  const conformance::GdnScan expected =
      ScanGdn(input, {.snapshots = actual.h.values(), .roundoff = roundoff});
  LOCKSTEP_RETURN_IF_ERROR(actual.h.Compare(expected.h, comparison));
  LOCKSTEP_RETURN_IF_ERROR(actual.values.Compare(expected.v_new, comparison));
  return actual.final_state.Compare(expected.final_state, comparison);
}

absl::StatusOr<CheckReport> CheckScan(const GdnInputs& inputs, const Views& at,
                                      const CheckOptions& options, double roundoff) {
  const GdnProblem& p = inputs.problem;
  const bool is_transposed = p.state_layout == GdnStateLayout::kValueByKey;
  const Output states = Output::Of(at["final_state"], is_transposed ? p.d_k : p.d_v);
  CheckReport report;
  // A block of the final state brings in its whole slice: two products, each with its bound.
  const int64_t element_cost = 6 * std::ranges::max(p.lengths) * CeilDiv(p.d_k, kSlice);
  LOCKSTEP_ASSIGN_OR_RETURN(
      const std::vector<Block> blocks,
      ReadWrittenBlocks(states, kSlice, kSlice, element_cost, options, report));
  std::set<std::pair<int64_t, int64_t>> slices;
  for (const Block& block : blocks) {
    slices.insert(is_transposed ? std::pair(block.row / p.d_v, block.row % p.d_v)
                                : std::pair(block.row / p.d_k, block.column));
  }

  Comparison comparison(report);
  for (const auto& [state, column] : slices) {
    LOCKSTEP_RETURN_IF_ERROR(CompareScanSlice(inputs, at, state, column, roundoff, comparison));
  }
  // Two independent roundings.
  LOCKSTEP_RETURN_IF_ERROR(comparison.Finish(roundoff * std::numbers::sqrt2));
  return report;
}

BoundedValues WithElementLimit(const std::vector<double>& values) {
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  const double bound =
      kElementLimit * kRoundoff * std::sqrt(squares / static_cast<double>(values.size()));
  return {values, std::vector(values.size(), bound)};
}

// From [d_k, d_v] to the problem's layout.
std::vector<double> AsStored(const GdnProblem& p, const std::vector<double>& state) {
  if (p.state_layout == GdnStateLayout::kKeyByValue) return state;
  std::vector<double> stored(state.size());
  for (int64_t i = 0; i < std::ssize(state); ++i) stored[i % p.d_v * p.d_k + i / p.d_v] = state[i];
  return stored;
}

// The first and the last.
absl::Status CompareCheckpoints(const GdnInputs& inputs, const Views& at, int64_t state,
                                conformance::GdnTokens tokens, Comparison& comparison) {
  const GdnProblem& p = inputs.problem;
  const int64_t sequence = state / p.heads;
  const int64_t count = p.Checkpoints(sequence);
  for (int64_t j = 0; j < count; j += std::max<int64_t>(count - 1, 1)) {
    Slice actual("checkpoint", Output::Of(at["final_state"], p.d_v), 0, p.d_v);
    LOCKSTEP_RETURN_IF_ERROR(
        actual.ReadState(p, p.CheckpointSlot(sequence, j) * p.heads + state % p.heads));
    tokens.length = (j + 1) * p.checkpoints.every;
    LOCKSTEP_RETURN_IF_ERROR(
        actual.Compare(WithElementLimit(AsStored(p, RecurGdn(tokens).final_state)), comparison));
  }
  return absl::OkStatus();
}

// Holds an even selection of the heads, with the first and the last, to the recurrence.
absl::StatusOr<CheckReport> CheckWhole(const GdnInputs& inputs, const Views& at,
                                       const CheckOptions& options) {
  const GdnProblem& p = inputs.problem;
  const int64_t states = p.Sequences() * p.heads;
  const int64_t cost = 3 * p.d_k * p.d_v * std::ranges::max(p.lengths);
  const int64_t count = std::min(states, std::max<int64_t>(2, options.budget / cost));
  CheckReport report = {.elements = at["o"].size(), .last_written = true};
  Comparison comparison(report);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t state = i * (states - 1) / std::max<int64_t>(1, count - 1);
    conformance::GdnTokens tokens = inputs.Tokens(state / p.heads, state % p.heads);
    if (p.l2norm_qk) tokens = WithUnitKeys(std::move(tokens));
    const conformance::GdnOutput expected = RecurGdn(tokens);
    LOCKSTEP_ASSIGN_OR_RETURN(const HeadResults actual, HeadResults::Read(p, at, state, 0, p.d_v));
    LOCKSTEP_RETURN_IF_ERROR(actual.values.Compare(WithElementLimit(expected.o), comparison));
    LOCKSTEP_RETURN_IF_ERROR(actual.final_state.Compare(
        WithElementLimit(AsStored(p, expected.final_state)), comparison));
    LOCKSTEP_RETURN_IF_ERROR(CompareCheckpoints(inputs, at, state, tokens, comparison));
    report.written += std::ssize(expected.o);
  }
  LOCKSTEP_RETURN_IF_ERROR(comparison.Finish(kRmsLimit * kRoundoff));
  return report;
}

}  // namespace

GdnInputs RandomGdn(const GdnProblem& problem) {
  const GdnProblem& p = problem;
  const Shape keys = {p.Tokens(), p.key_heads, p.d_k};
  const Shape values = {p.Tokens(), p.heads, p.d_v};
  const Shape gates = {p.Tokens(), p.heads, 1};
  GdnInputs in = {.problem = p,
                  .state = Normals("state", p.state_type, {p.Slots() * p.heads * p.d_k, p.d_v})};
  if (p.is_scan) {
    in.k = Normals("k", DataType::kBf16, keys, 1.0 / 8);
    in.w = Normals("w", DataType::kBf16, {p.Tokens(), p.heads, p.d_k}, 1.0 / 32);
    in.u = Normals("u", DataType::kBf16, values);
    in.g = ScanGates(p);
  } else {
    in.q = Normals("q", DataType::kBf16, keys);
    in.k = Normals("k", DataType::kBf16, keys);
    in.v = Normals("v", DataType::kBf16, values);
    in.log_decay = Random(kSeed, "g").Uniforms(DataType::kF32, gates, -0.05, 0);
    in.beta = Random(kSeed, "beta").Uniforms(DataType::kF32, gates, 0, 1);
  }
  return in;
}

absl::StatusOr<CheckReport> CheckGdn(const GdnInputs& inputs, const Views& at,
                                     const CheckOptions& options, Rounding rounding) {
  if (!inputs.problem.is_scan) return CheckWhole(inputs, at, options);
  return CheckScan(inputs, at, options, Roundoff(DataType::kBf16, rounding));
}

void StageGdn(const GdnProblem& problem, Job& job) {
  const auto inputs = std::make_shared<const GdnInputs>(RandomGdn(problem));
  Upload(*inputs, job.operands);
  job.check = [inputs, views = job.operands.views()](const CheckOptions& options) {
    return CheckGdn(*inputs, views, options);
  };
  if (!problem.is_scan) job.stand_in = StandIn(problem);
}

}  // namespace lockstep::bench
