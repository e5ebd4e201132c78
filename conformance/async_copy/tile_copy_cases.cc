#include "conformance/async_copy/tile_copy_cases.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/device.h"
#include "common/status_macros.h"
#include "common/tile_copy_config.h"
#include "conformance/device_tensor.h"
#include "conformance/graph.h"

namespace lockstep::conformance {
namespace {

struct Side {
  int64_t gap = 0;  // Between rows.
  int64_t offset = 0;
  bool straddles_4gib = false;
};

struct Rectangle {
  int64_t rows = 0;
  int64_t row_bytes = 0;
  Side source;
  Side destination;
};

using Rectangles = std::vector<Rectangle>;

class DeviceCopy {
 public:
  static absl::StatusOr<DeviceCopy> Create(const Rectangle& r, Trial& trial) {
    const auto place = [&](const Side& side) {
      return DeviceTensor::Poisoned(
          DataType::kU8, {r.rows, r.row_bytes},
          {{r.row_bytes + side.gap, 1}, side.offset, side.straddles_4gib});
    };
    DeviceCopy copy;
    copy.shape_ = {r.rows, r.row_bytes};
    LOCKSTEP_ASSIGN_OR_RETURN(copy.source_, place(r.source));
    LOCKSTEP_ASSIGN_OR_RETURN(copy.destination_, place(r.destination));
    LOCKSTEP_RETURN_IF_ERROR(copy.Refill(trial));
    return copy;
  }

  TileCopyArgs Args() const {
    return {shape_[0],         shape_[1],           source_.data(),
            source_.stride(0), destination_.data(), destination_.stride(0)};
  }

  // No byte is poison, or the zero that fills a tile.
  absl::Status Refill(Trial& trial) {
    expected_ = {.name = "destination",
                 .model = trial.random.Integers(DataType::kU8, shape_, 1, kPoison - 1)};
    LOCKSTEP_RETURN_IF_ERROR(source_.Write(expected_.model));
    return destination_.Poison();
  }

  absl::Status Check(Trial& trial) const {
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, trial.package.query_tile_copy(Args()));
    const std::string kernel(plan.kernel);
    if (!kernel.empty()) trial.findings.kernels.insert(kernel);
    const absl::StatusOr<HostTensor> actual = Await();
    LOCKSTEP_RETURN_IF_ERROR(Within(kernel, actual.status()));
    trial.findings.digest.Add(*actual, trial.tier);
    return Within(kernel, Compare(expected_, *actual, trial.findings.accuracy));
  }

  absl::Status ExpectUntouched() const {
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor actual, Await());
    if (std::ranges::count(actual.bytes(), kPoison) == actual.size()) return absl::OkStatus();
    return absl::DataLossError("the destination was written by a call that should not have run");
  }

 private:
  absl::StatusOr<HostTensor> Await() const {
    LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the copy"));
    return destination_.Read();
  }

  Shape shape_;
  DeviceTensor source_;
  DeviceTensor destination_;
  Expectation expected_;
};

absl::Status CopyAll(const Rectangles& rectangles, Trial& trial) {
  for (const Rectangle& r : rectangles) {
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceCopy copy, DeviceCopy::Create(r, trial));
    TileCopyArgs args = copy.Args();
    args.numerics = r.rows % 2 == 0 ? Numerics::kFast : Numerics::kReproducible;
    absl::Status status = trial.package.tile_copy(args, nullptr);
    if (status.ok()) status = copy.Check(trial);
    LOCKSTEP_RETURN_IF_ERROR(
        Within(absl::StrCat(r.rows, " rows of ", r.row_bytes, " bytes, strides ",
                            args.source_stride, " and ", args.destination_stride),
               status));
  }
  return absl::OkStatus();
}

Case Copies(const std::string& variant, Rectangles rectangles) {
  return {.name = "tile_copy/" + variant, .run = std::bind_front(CopyAll, std::move(rectangles))};
}

absl::Status CopyAtRandom(Trial& trial) {
  Rectangles rectangles(60);
  for (Rectangle& r : rectangles) {
    Random& random = trial.random;
    const int64_t unit = random.Integer(0, 1) == 0 ? 1 : 16;
    const auto draw = [&](int64_t most) { return unit * random.Integer(0, most / unit); };
    const int64_t longest = int64_t{64} << random.Integer(0, 9);
    r = {random.Integer(1, std::min<int64_t>(200, (1 << 17) / longest)),
         draw(longest),
         {draw(40), draw(40)},
         {draw(40), draw(40)}};
  }
  return CopyAll(rectangles, trial);
}

absl::Status ReplayCopy(Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceCopy copy, DeviceCopy::Create({20, 1000, {8}}, trial));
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
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceCopy copy, DeviceCopy::Create({5, 40, {60}, {60}}, trial));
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
    const absl::Status status = trial.package.tile_copy(args, nullptr);
    if (!absl::IsInvalidArgument(status) || status.message().find(naming) == std::string::npos) {
      return absl::InternalError(
          absl::StrCat("'", naming, "' was answered with ", status.ToString()));
    }
    LOCKSTEP_RETURN_IF_ERROR(copy.ExpectUntouched());
  }
  LOCKSTEP_RETURN_IF_ERROR(trial.package.tile_copy(copy.Args(), nullptr));
  return copy.Check(trial);
}

}  // namespace

std::vector<Case> TileCopyCases() {
  // Tiles are 1 x 16384, 16 x 1024 and 64 x 256 bytes.
  Rectangles edges;
  for (const int64_t step : {1, 16}) {
    for (const int64_t side : {-1, 0, 1}) {
      edges.push_back({2, 16384 + side * step, {16 + step}});
      edges.push_back({16 + side, 1024, {step}});
      edges.push_back({16, 3072 + side * step, {step}});
      edges.push_back({64 + side, 256, {step}});
      edges.push_back({64, 256 + side * step, {step}});
    }
  }
  Rectangles lengths;
  for (int bytes = 1; bytes <= 35; ++bytes) {
    lengths.push_back({1 + bytes % 3 * 40, bytes, {bytes % 5, bytes % 7}, {1, bytes % 4}});
    lengths.push_back({1, 16384 + bytes});
  }
  const Side across = {.gap = 16, .straddles_4gib = true};
  const auto far = [](int64_t rows, int64_t stride) {
    return Rectangle{rows, 64, {stride - 64}, {stride - 64}};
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
