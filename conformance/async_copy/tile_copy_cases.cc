// The cases of the host-callable TileCopy().
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include "common/ops/tile_copy/config.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/async_copy/cases.h"
#include "conformance/async_copy/problem.h"
#include "conformance/support/device_tensor.h"
#include "conformance/support/graph.h"

namespace lockstep::conformance {
namespace {

using Problems = std::vector<CopyProblem>;

class CheckedCopy {
 public:
  static absl::StatusOr<CheckedCopy> Create(const CopyProblem& problem, Trial& trial) {
    CheckedCopy copy;
    copy.problem_ = problem;
    LOCKSTEP_RETURN_IF_ERROR(copy.Refill(trial));
    return copy;
  }

  TileCopyArgs Args() const { return ArgsOf(problem_, operands_.views()); }

  // No byte is poison, or the zero that fills a tile.
  absl::Status Refill(Trial& trial) {
    expected_ = {.name = "destination",
                 .model = trial.random.Integers(DataType::kU8, {problem_.rows, problem_.row_bytes},
                                                1, kPoison - 1)};
    LOCKSTEP_RETURN_IF_ERROR(operands_.Poison());
    Upload(problem_, expected_.model, operands_);
    return operands_.status();
  }

  absl::Status Check(Trial& trial) const {
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, trial.package.query_tile_copy(Args()));
    const std::string kernel(plan.kernel);
    if (!kernel.empty()) trial.findings.kernels.insert(kernel);
    const absl::StatusOr<HostTensor> actual = operands_.Read("destination");
    LOCKSTEP_RETURN_IF_ERROR(Within(kernel, actual.status()));
    trial.findings.digest.Add(*actual, trial.tier);
    return Within(kernel, Compare(expected_, *actual, trial.findings.accuracy));
  }

  absl::Status ExpectUntouched() const { return operands_.ExpectUntouched(); }

 private:
  CopyProblem problem_;
  Operands operands_;
  Expectation expected_;
};

absl::Status CopyOnce(CopyProblem problem, Trial& trial) {
  if (problem.rows % 2 != 0) problem.numerics = Numerics::kReproducible;
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedCopy copy, CheckedCopy::Create(problem, trial));
  LOCKSTEP_RETURN_IF_ERROR(trial.package.tile_copy(copy.Args(), nullptr));
  return copy.Check(trial);
}

Case Copies(const std::string& variant, Problems problems) {
  return CaseOf<CopyProblem>("tile_copy/" + variant, Tier::kIdentical, CopyOnce,
                             std::move(problems));
}

absl::Status CopyAtRandom(Trial& trial) {
  Problems rectangles(60);
  for (CopyProblem& r : rectangles) {
    Random& random = trial.random;
    const int64_t unit = random.Integer(0, 1) == 0 ? 1 : 16;
    const auto draw = [&](int64_t most) { return unit * random.Integer(0, most / unit); };
    const int64_t longest = int64_t{64} << random.Integer(0, 9);
    r = {random.Integer(1, std::min<int64_t>(200, (1 << 17) / longest)),
         draw(longest),
         {draw(40), draw(40)},
         {draw(40), draw(40)}};
  }
  return ApplyToEach<CopyProblem>(CopyOnce, rectangles, trial);
}

absl::Status ReplayCopy(Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(CheckedCopy copy, CheckedCopy::Create({20, 1000, {8}}, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream first, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream second, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Graph graph,
      Capture(first.get(), std::bind_front(trial.package.tile_copy, copy.Args(), first.get())));
  LOCKSTEP_RETURN_IF_ERROR(copy.ExpectUntouched());
  for (int replay = 0; replay < 30; ++replay) {
    LOCKSTEP_RETURN_IF_ERROR(copy.Refill(trial));
    LOCKSTEP_RETURN_IF_ERROR(
        HipStatus(hipGraphLaunch(graph.get(), (replay % 2 == 0 ? first : second).get()),
                  "launching the graph"));
    LOCKSTEP_RETURN_IF_ERROR(copy.Check(trial));
  }
  return absl::OkStatus();
}

// Columns 0 to 39 of a matrix go to columns 50 to 89 of the next row.
absl::Status CopyBetweenRows(Trial& trial) {
  Expectation expected = {.name = "matrix",
                          .model = trial.random.Integers(DataType::kU8, {71, 100}, 0, 255)};
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceTensor matrix, DeviceTensor::CopyOf(expected.model));
  char* const data = static_cast<char*>(matrix.data());
  LOCKSTEP_RETURN_IF_ERROR(trial.package.tile_copy({70, 40, data, 100, data + 150, 100}, nullptr));
  for (int row = 0; row < 70; ++row) {
    std::copy_n(&expected.model.bytes()[100 * row], 40, &expected.model.bytes()[100 * row + 150]);
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor actual, matrix.Read());
  trial.findings.digest.Add(actual, trial.tier);
  return Compare(expected, actual, trial.findings.accuracy);
}

absl::Status RefuseBadCopies(Trial& trial) {
  using Args = TileCopyArgs;
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedCopy copy,
                            CheckedCopy::Create({5, 40, {60}, {60}}, trial));
  const auto source_at = [](int offset) {
    return [offset](Args& a) { a.source = static_cast<char*>(a.destination) + offset; };
  };
  const std::vector<std::pair<std::string, std::function<void(Args&)>>> mistakes = {
      {"rows = -1", [](Args& a) { a.rows = -1; }},
      {"row_bytes = -16", [](Args& a) { a.row_bytes = -16; }},
      {"source_stride = 39", [](Args& a) { a.source_stride = 39; }},
      {"destination_stride = 0", [](Args& a) { a.destination_stride = 0; }},
      {"source_stride = 9223372036854775807", [](Args& a) { a.source_stride = INT64_MAX; }},
      {"span more than", [](Args& a) { a.destination_stride = int64_t{1} << 46; }},
      {"workgroups", [](Args& a) { a.rows = int64_t{1} << 38; }},
      {"numerics = 9", [](Args& a) { a.numerics = static_cast<Numerics>(9); }},
      {"source is null", [](Args& a) { a.source = nullptr; }},
      {"destination is null", [](Args& a) { a.destination = nullptr; }},
      {"overlaps", source_at(0)},
      {"overlaps", source_at(439)},
      {"overlaps", source_at(-439)},
      {"overlaps", source_at(61)},
  };
  for (const auto& [naming, make] : mistakes) {
    Args args = copy.Args();
    make(args);
    LOCKSTEP_RETURN_IF_ERROR(ExpectError(trial.package.tile_copy(args, nullptr),
                                         absl::StatusCode::kInvalidArgument, naming));
    LOCKSTEP_RETURN_IF_ERROR(copy.ExpectUntouched());
  }
  LOCKSTEP_RETURN_IF_ERROR(trial.package.tile_copy(copy.Args(), nullptr));
  return copy.Check(trial);
}

}  // namespace

std::vector<Case> TileCopyCases() {
  // Tiles are 1 x 16384, 16 x 1024 and 64 x 256 bytes.
  Problems edges;
  for (const int64_t step : {1, 16}) {
    for (const int64_t side : {-1, 0, 1}) {
      edges.push_back({2, 16384 + side * step, {16 + step}});
      edges.push_back({16 + side, 1024, {step}});
      edges.push_back({16, 3072 + side * step, {step}});
      edges.push_back({64 + side, 256, {step}});
      edges.push_back({64, 256 + side * step, {step}});
    }
  }
  Problems lengths;
  for (int bytes = 1; bytes <= 35; ++bytes) {
    lengths.push_back({1 + bytes % 3 * 40, bytes, {bytes % 5, bytes % 7}, {1, bytes % 4}});
    lengths.push_back({1, 16384 + bytes});
  }
  const CopyPlace across = {.gap = 16, .straddles_4gib = true};
  const auto far = [](int64_t rows, int64_t stride) {
    return CopyProblem{rows, 64, {stride - 64}, {stride - 64}};
  };
  return {// This comes first so that the captured call is also the one that loads the kernels.
          {.name = "tile_copy/graph", .run = ReplayCopy},
          Copies("edges", edges),
          Copies("row_lengths", lengths),
          // So many tiles that a workgroup of gfx1250 takes two, or the last only one.
          Copies("many_tiles", {{64 * 4100 + 5, 3, {1}}}),
          Copies("contiguous", {{300, 208}, {333, 77, {.offset = 1}, {.offset = 2}}}),
          Copies("views", {{3, 144, {1856, 80}, {1856, 80}}, {1, 144, {1856, 80}, {1856, 80}}}),
          Copies("no_work", {{0, 64}, {64, 0, {8}}, {}}),
          // The second stride is the longest that buffer loads accept.
          Copies("far", {{70, 1040, across, across},
                         {1, 50000, across, across},
                         far(300, 16 << 20),
                         far(200, (32 << 20) - 16),
                         far(200, 32 << 20),
                         far(3, (int64_t{1} << 32) + 64),
                         {2, 32768, {int64_t{1} << 32}}}),
          {.name = "tile_copy/between_rows", .run = CopyBetweenRows},
          {.name = "tile_copy/bad_arguments", .run = RefuseBadCopies},
          {.name = "tile_copy/random", .run = CopyAtRandom}};
}

std::vector<std::string> TileCopyKernels(const Package& package) {
#define LOCKSTEP_KERNEL_NAME(rows, bytes) "tile_copy_" #rows "x" #bytes,
  std::vector<std::string> names;
  for (const std::string name : {LOCKSTEP_TILE_COPY_SHAPES(LOCKSTEP_KERNEL_NAME)}) {
    names.push_back(name);
    // Tensor DMA takes any alignment.
    if (package.arch != Arch::kGfx1250) names.push_back(name + "_aligned");
  }
  return names;
}

}  // namespace lockstep::conformance
