#include "common/ops/tile_copy/dispatch.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/ops/tile_copy/config.h"
#include "common/runtime/device.h"
#include "common/runtime/overlap.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

struct TileShape {
  int rows;
  int row_bytes;
  const char* kernel;
  const char* aligned_kernel;
};

#define LOCKSTEP_TILE_SHAPE(rows, bytes) \
  {rows, bytes, "tile_copy_" #rows "x" #bytes, "tile_copy_" #rows "x" #bytes "_aligned"},
constexpr TileShape kShapes[] = {LOCKSTEP_TILE_COPY_SHAPES(LOCKSTEP_TILE_SHAPE)};

template <typename... Parts>
absl::Status Refuse(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("tile copy: ", parts...));
}

absl::Status Validate(const TileCopyArgs& args) {
  const std::pair<const char*, int64_t> strides[] = {
      {"source_stride", args.source_stride}, {"destination_stride", args.destination_stride}};
  for (const auto& [name, value] :
       {std::pair{"rows", args.rows}, {"row_bytes", args.row_bytes}, strides[0], strides[1]}) {
    if (value < 0 || value > kMaxSpanBytes)
      return Refuse(name, " = ", value, " is not from 0 to 2^47");
  }
  if (args.numerics > Numerics::kBatchInvariant) {
    return Refuse("numerics = ", static_cast<int>(args.numerics), " names no mode");
  }
  if (args.rows <= 1) return absl::OkStatus();
  for (const auto& [name, stride] : strides) {
    if (stride < args.row_bytes)
      return Refuse(name, " = ", stride, " is less than row_bytes = ", args.row_bytes);
    if (stride > kMaxSpanBytes / args.rows) {
      return Refuse(name, " = ", stride, " makes ", args.rows, " rows span more than 2^47 bytes");
    }
  }
  return absl::OkStatus();
}

// Rows without gaps become one row, and a single row's strides mean nothing.
TileCopyParams Simplified(const TileCopyArgs& args) {
  TileCopyParams params = {static_cast<const char*>(args.source),
                           args.source_stride,
                           static_cast<char*>(args.destination),
                           args.destination_stride,
                           args.rows,
                           args.row_bytes};
  if (args.rows == 1 ||
      (args.source_stride == args.row_bytes && args.destination_stride == args.row_bytes)) {
    params.row_bytes *= std::exchange(params.rows, 1);
    params.source_stride = params.destination_stride = params.row_bytes;
  }
  return params;
}

absl::Status CheckPointers(const TileCopyParams& p) {
  if (p.source == nullptr) return Refuse("source is null");
  if (p.destination == nullptr) return Refuse("destination is null");
  const Footprint source = {"source", p.source, p.row_bytes, {{{p.rows, p.source_stride}}}};
  const Footprint destination = {"destination",
                                 p.destination,
                                 p.row_bytes,
                                 {{{p.rows, p.destination_stride}}},
                                 /*is_output=*/true};
  return Within("tile copy", CheckNoOverlap(std::array{source, destination}));
}

struct Plan {
  const Device* device;
  Launch launch;  // Without workgroups if there is nothing to copy.
  TileCopyParams params;
};

absl::StatusOr<Plan> MakePlan(const TileCopyChip& chip, const TileCopyArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(Validate(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(chip.arch));
  if (args.rows == 0 || args.row_bytes == 0) return Plan{device};
  TileCopyParams params = Simplified(args);
  const auto tiles = [&](const TileShape& shape) {
    return CeilDiv(params.rows, shape.rows) * CeilDiv(params.row_bytes, shape.row_bytes);
  };
  const TileShape& shape = *std::ranges::min_element(kShapes, {}, tiles);
  // Buffer loads address a tile with 31 bits.
  const bool rows_fit = shape.rows == 1 || params.source_stride < (int64_t{1} << 31) / shape.rows;
  const bool aligned =
      chip.has_aligned_kernels && rows_fit &&
      (reinterpret_cast<uintptr_t>(params.source) | params.source_stride | params.row_bytes) %
              kChunkBytes ==
          0;
  // A workgroup gets more tiles only once every compute unit has its fill of workgroups.
  params.tiles_per_workgroup =
      std::clamp<int64_t>(tiles(shape) / (chip.workgroups_per_unit * device->compute_units), 1,
                          chip.most_tiles_per_workgroup);
  const Launch launch = {
      .kernel = aligned ? shape.aligned_kernel : shape.kernel,
      .workgroups = CeilDiv(tiles(shape), static_cast<int>(params.tiles_per_workgroup)),
      .threads = kTileCopyWaves * chip.wave_size,
      .lds_bytes = shape.rows * shape.row_bytes};
  LOCKSTEP_RETURN_IF_ERROR(Within("tile copy", CheckLaunch(*device, launch)));
  params.tiles_per_row = CeilDiv(params.row_bytes, shape.row_bytes);
  params.tiles = tiles(shape);
  return Plan{device, launch, params};
}

}  // namespace

absl::StatusOr<KernelPlan> TileCopyDispatcher::Query(const TileCopyArgs& args) const {
  LOCKSTEP_ASSIGN_OR_RETURN(const Plan plan, MakePlan(chip_, args));
  return KernelPlan{.kernel = plan.launch.kernel};
}

absl::Status TileCopyDispatcher::Run(const TileCopyArgs& args, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Plan plan, MakePlan(chip_, args));
  if (plan.launch.workgroups == 0) return absl::OkStatus();
  LOCKSTEP_RETURN_IF_ERROR(CheckPointers(plan.params));
  return module_.Run(*plan.device, plan.launch, plan.params, stream);
}

}  // namespace lockstep
