#include "tools/bench/peers/aiter/gemm.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "common/device/layout.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/gemm/operands.h"
#include "tools/bench/ops/gemm/data.h"
#include "tools/bench/peers/conditions.h"
#include "tools/bench/peers/prebuilt_kernel.h"

namespace lockstep::bench {
namespace {

using conformance::HostTensor;

HostTensor WithRowsPadded(const HostTensor& matrix, int multiple) {
  return Resized(matrix, {CeilDiv(matrix.shape()[0], multiple) * multiple, matrix.shape()[1]});
}

// Lays a problem's operands on the device as these kernels want them.
struct Uploader {
  const GemmData& data;
  Job& job;

  void* A(GemmTiles tiles = {}) const { return Matrix("a", data.inputs.a, tiles); }
  void* B(GemmTiles tiles) const { return Matrix("b", data.inputs.b, tiles); }
  void* AScale(ScaleOrder order, int row_multiple = 1) const {
    return Scales("a_scale", data.inputs.a_scale, order, row_multiple);
  }
  void* BScale(ScaleOrder order, int row_multiple = 1) const {
    return Scales("b_scale", data.inputs.b_scale, order, row_multiple);
  }
  Output C(int64_t spare_rows = 0) const {
    const GemmProblem& p = data.problem;
    Output c = Output::Poisoned(job.operands, "c", p.output, p.m + spare_rows, p.n);
    c.rows = p.m;
    return c;
  }
  GemmTiles Shuffled() const { return GemmTiles::Aiter(data.problem.input); }

  void* Matrix(const char* name, const HostTensor& values, GemmTiles tiles) const {
    const HostTensor padded = WithRowsPadded(values, std::max(tiles.extent, 1));
    return job.operands.Input(name, StoredOperand(padded, data.problem.input, tiles));
  }
  void* Scales(const char* name, const conformance::HostScales& scales, ScaleOrder order,
               int row_multiple) const {
    return job.operands.Input(name,
                              InScaleOrder(WithRowsPadded(scales.values, row_multiple), order));
  }
};

// On gfx942 and gfx950 every argument starts a slot of its own.
constexpr int kSlot = 16;
constexpr int kGfx9Threads = 256;
constexpr int64_t kTileCounters = 1024;

struct Request {
  const AiterFile& file;
  int splits;
  const GemmProblem& problem;

  int64_t TilesM() const { return CeilDiv(problem.m, file.tile_m); }
  int64_t TilesN() const { return CeilDiv(problem.n, file.tile_n); }
  // Of each part but the last, when that is rounded up to a multiple of `step`.
  int64_t SplitDepth(int step) const { return CeilDiv(CeilDiv(problem.k, splits), step) * step; }
  Condition FillsSplits(int step) const {
    return {CeilDiv(problem.k, SplitDepth(step)) == splits, "K to fill every split"};
  }
};

struct Description {
  Output c;
  KernelArguments arguments;
  LaunchShape shape;
  int64_t split_depth = 0;
  bool host_clears_output = false;  // If k is split.
  Rounding rounding = Rounding::kNearest;
};

// bf16. Kernels named "clean" split k: the first part clears the tile, and a counter per tile
// holds the others back until it has.

absl::Status CheckBf16(const Request& r) {
  const bool splits = r.file.Has("clean");
  return Require({Multiple("N", r.problem.n, r.file.tile_n),
                  Multiple("K", r.problem.k, 64),
                  {splits || r.splits == 1, "K in one part"},
                  {!splits || r.splits > 1, "K in several parts"},
                  {r.splits <= r.problem.k / 64, "K to fill every split"},
                  {!splits || r.TilesM() * r.TilesN() <= kTileCounters, "at most 1024 tiles"}});
}

Description DescribeBf16(const Request& r, const Uploader& upload) {
  const GemmProblem& p = r.problem;
  const bool shuffled = r.file.Has("bshuffle") || r.file.Has("bpreshuffle");
  const Output c = upload.C();
  KernelArguments arguments(352);
  arguments.Set(0x00, kSlot, c.data, 0, upload.A(),
                upload.B(shuffled ? upload.Shuffled() : GemmTiles()), /*alpha=*/1.0);
  arguments.Set(0x60, 2 * kSlot, c.RowBytes(), c.RowBytes(), 2 * p.k, 2 * p.k);
  arguments.Set(0xe0, kSlot, p.m, p.n, p.k, r.splits, p.output == DataType::kBf16);
  if (r.splits > 1) arguments.Set(0x150, kSlot, upload.job.Zeros("counters", 4 * kTileCounters));
  return {.c = c,
          .arguments = arguments,
          .shape = {{r.TilesN(), r.TilesM(), r.splits}, kGfx9Threads},
          .split_depth = p.k / 64 / r.splits * 64};
}

// int8 and block-scaled fp8, which take the same arguments.

absl::Status CheckEightBit(const Request& r) {
  return Require({Multiple("N", r.problem.n, r.file.tile_n),
                  Multiple("K", r.problem.k, 128),
                  {r.splits == 1 || r.file.tile_n == 128, "K in one part"},
                  r.FillsSplits(128)});
}

Description DescribeEightBit(const Request& r, const Uploader& upload) {
  const GemmProblem& p = r.problem;
  const Output c = upload.C();
  KernelArguments arguments(256);
  arguments.Set(0x00, kSlot, c.data, upload.A(), upload.B(upload.Shuffled()),
                upload.AScale(ScaleOrder::kTransposed), upload.BScale(ScaleOrder::kRowMajor),
                /*bias=*/upload.job.Zeros("bias", 4 * p.n));
  arguments.Set(0x60, kSlot, p.m, p.n, p.k, p.k, p.k, c.RowBytes(), r.splits);
  arguments.Set(0xd0, kSlot, p.m, p.n / 128, p.k / 128);
  return {.c = c,
          .arguments = arguments,
          .shape = {{r.splits * r.TilesN(), r.TilesM(), 1}, kGfx9Threads},
          .split_depth = r.SplitDepth(128),
          .host_clears_output = true,
          .rounding = Rounding::kTowardZero};
}

// MXFP4 on gfx950.

absl::Status CheckMxfp4(const Request& r) {
  const bool can_split = r.file.Has("256x256") || r.file.Has("128x512");
  const bool masks_columns = !can_split && !r.file.Has("192x256") && !r.file.Has("224x256");
  return Require({{r.file.Has("BpreShuffle"), "a launch that is not described"},
                  Multiple("N", r.problem.n, masks_columns ? 32 : r.file.tile_n),
                  Multiple("K", r.problem.k, 256),
                  {r.splits == 1 || can_split, "K in one part"},
                  {std::has_single_bit<unsigned>(r.splits), "a power of two of splits"},
                  r.FillsSplits(256)});
}

Description DescribeMxfp4(const Request& r, const Uploader& upload) {
  const GemmProblem& p = r.problem;
  const Output c = upload.C(/*spare_rows=*/-p.m & 31);
  KernelArguments arguments(384);
  arguments.Set(0x00, kSlot, c.data, 0, upload.A(), upload.B(upload.Shuffled()),
                /*alpha=*/1.0);
  arguments.Set(0x80, 2 * kSlot, p.n, p.k, p.k);
  arguments.Set(0xe0, kSlot, p.m, p.n, p.k, upload.AScale(ScaleOrder::kInterleaved32x8, 256),
                upload.BScale(ScaleOrder::kInterleaved32x8, 256));
  arguments.Set(0x130, 2 * kSlot, p.k / 32, p.k / 32, std::countr_zero<unsigned>(r.splits));
  return {.c = c,
          .arguments = arguments,
          .shape = {{r.TilesN(), r.TilesM(), r.splits}, kGfx9Threads},
          .split_depth = r.SplitDepth(256),
          .host_clears_output = true};
}

// MXFP8 and MXFP4 on gfx1250: 256 persistent workgroups, in clusters that share their loads.

absl::Status CheckPersistent(const Request& r) {
  const AiterFile& file = r.file;
  const bool fp8 = r.problem.input == DataType::kF8E4M3;
  return Require({{file.Has("bf16") && file.Has(fp8 ? "mxfp8fp8" : "mxfp4"), "other types"},
                  Multiple("M", r.problem.m, file.cluster_y > 1 ? file.tile_m * file.cluster_y : 2),
                  Multiple("N", r.problem.n, file.tile_n * file.cluster_x),
                  Multiple("K", r.problem.k, 128),
                  {r.problem.k >= 512, "K to fill its four stages"},
                  {r.splits == 1, "K in one part"}});
}

Description DescribePersistent(const Request& r, const Uploader& upload) {
  constexpr int64_t kWorkgroups = 256;
  const GemmProblem& p = r.problem;
  const bool fp8 = p.input == DataType::kF8E4M3;
  const int64_t row_bytes = fp8 ? p.k : p.k / 2;
  const Output c = upload.C();
  KernelArguments arguments(0);
  arguments.Set(0x00, 0, c.data, upload.A(fp8 ? GemmTiles{2, 128} : upload.Shuffled()),
                upload.B(upload.Shuffled()), upload.AScale(ScaleOrder::kTiled32x4, 32),
                upload.BScale(ScaleOrder::kTiled32x4, 32));
  arguments.Set(0x28, 0, c.RowBytes(), row_bytes, row_bytes, p.k / 32, p.k / 32, p.m, p.n, p.k);
  const int64_t height = fp8 ? r.file.cluster_y : 4 * r.file.cluster_y;
  if (fp8) {
    arguments.Set(0x48, 0, /*batch=*/1);
  } else {
    arguments.Set(0x48, 0, 2, 2);  // The logarithms of the 4 by 4 grid of clusters.
  }
  return {.c = c,
          .arguments = arguments,
          .shape = {.grid = {kWorkgroups / height, height, 1},
                    .threads = 128,
                    .cluster = {r.file.cluster_x, r.file.cluster_y, 1}}};
}

struct Family {
  Arch arch;
  GemmType type;
  std::string_view folder;
  absl::Status (*check)(const Request&);
  Description (*describe)(const Request&, const Uploader&);
};

constexpr auto kFamilies = std::to_array<Family>({
    {Arch::kGfx942, GemmType::kBf16, "bf16gemm", CheckBf16, DescribeBf16},
    {Arch::kGfx950, GemmType::kBf16, "bf16gemm", CheckBf16, DescribeBf16},
    {Arch::kGfx942, GemmType::kScaledI8, "i8gemm", CheckEightBit, DescribeEightBit},
    {Arch::kGfx950, GemmType::kScaledI8, "i8gemm", CheckEightBit, DescribeEightBit},
    {Arch::kGfx942, GemmType::kBlockScaledFp8, "fp8gemm_blockscale", CheckEightBit,
     DescribeEightBit},
    {Arch::kGfx950, GemmType::kBlockScaledFp8, "fp8gemm_blockscale", CheckEightBit,
     DescribeEightBit},
    {Arch::kGfx950, GemmType::kMxfp4, "f4gemm", CheckMxfp4, DescribeMxfp4},
    {Arch::kGfx1250, GemmType::kMxfp4, "f4gemm", CheckPersistent, DescribePersistent},
    {Arch::kGfx1250, GemmType::kMxfp8, "mxfp8fp4gemm", CheckPersistent, DescribePersistent},
});

const Family* FindFamily(Arch arch, const GemmProblem& problem) {
  const auto* found = std::ranges::find_if(kFamilies, [&](const Family& family) {
    return family.arch == arch && HasType(problem, family.type, arch);
  });
  return found == kFamilies.end() ? nullptr : found;
}

}  // namespace

absl::Status CheckAiterGemm(const AiterFile& file, int splits, const GemmProblem& problem) {
  const Family* family = FindFamily(file.arch, problem);
  const bool may_give_f32 = problem.input == DataType::kBf16;
  LOCKSTEP_RETURN_IF_ERROR(Require({
      {family != nullptr && family->folder == file.family, "another kind of problem"},
      {file.tile_m > 0, "a tile size in its name"},
      {problem.output == DataType::kBf16 || (problem.output == DataType::kF32 && may_give_f32),
       "another output type"},
      {splits >= 1 && splits <= kMostAiterSplits, "from 1 to 16 splits"},
  }));
  return family->check({file, splits, problem});
}

absl::StatusOr<Job> PrepareAiterGemm(const AiterFile& file, int splits,
                                     const GemmProblem& problem) {
  LOCKSTEP_RETURN_IF_ERROR(CheckAiterGemm(file, splits, problem));
  const auto data = std::make_shared<const GemmData>(problem);
  Job job = {.kernel = file.Symbol(), .code_object = file.image};
  const Description description =
      FindFamily(file.arch, problem)->describe({file, splits, problem}, {*data, job});
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  LOCKSTEP_ASSIGN_OR_RETURN(
      job.launch, BindKernel(job, description.shape, description.arguments, file.waivers));

  const Output c = description.c;
  GemmRounding rounding = {.rounding = description.rounding};
  for (int i = 1; i < splits; ++i) rounding.cuts.push_back(i * description.split_depth);
  job.check = [=](const CheckOptions& options) { return data->Check(c, rounding, options); };
  if (splits == 1) return job;

  GemmProblem one_tile = problem;
  one_tile.m = std::min(problem.m, file.tile_m);
  one_tile.n = std::min(problem.n, file.tile_n);
  job.stand_in = one_tile;
  if (description.host_clears_output) {
    job.launch = [c, kernel = std::move(job.launch)] {
      LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipMemsetAsync(c.data, 0, c.rows * c.RowBytes(), nullptr),
                                         "clearing the output"));
      return kernel();
    };
  }
  return job;
}

}  // namespace lockstep::bench
