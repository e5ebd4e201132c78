#include "common/gemm_dispatch.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/arch.h"
#include "common/data_type.h"
#include "common/device.h"
#include "common/gemm.h"
#include "common/gemm_config.h"
#include "common/layout.h"
#include "common/module.h"
#include "common/operator.h"
#include "common/status_macros.h"

namespace lockstep {
namespace {

// No GPU addresses more, and byte offsets below it cannot overflow.
constexpr int64_t kMaxSpanBytes = int64_t{1} << 47;

// A matrix as it lies in memory.
struct Stored {
  const char* name;
  const void* data;
  int64_t rows;
  int64_t columns;
  int64_t ld;
  int element_bytes;

  bool Empty() const { return rows == 0 || columns == 0; }
  uintptr_t Address() const { return reinterpret_cast<uintptr_t>(data); }
  // With no second row the leading dimension means nothing, and must not slow or stop the call.
  int64_t StrideBytes() const {
    if (Empty()) return 0;
    return (rows == 1 ? columns : ld) * element_bytes;
  }
  // Whether `other` begins on one of these elements, and not merely between two rows.
  bool HoldsStartOf(const Stored& other) const {
    if (Empty() || other.Empty() || other.Address() < Address()) return false;
    const uintptr_t offset = other.Address() - Address();
    return std::cmp_less(offset / StrideBytes(), rows) &&
           std::cmp_less(offset % StrideBytes(), columns * element_bytes);
  }
};

std::array<Stored, 3> Matrices(const GemmArgs& args) {
  const int bytes = SizeOf(args.input_type);
  return {{{"a", args.a, args.trans_a ? args.k : args.m, args.trans_a ? args.m : args.k, args.lda,
            bytes},
           {"b", args.b, args.trans_b ? args.n : args.k, args.trans_b ? args.k : args.n, args.ldb,
            bytes},
           {"c", args.c, args.m, args.n, args.ldc, SizeOf(args.output_type)}}};
}

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("GEMM: ", parts...));
}

absl::Status ValidateMatrix(const Stored& matrix) {
  const char* name = matrix.name;
  if (matrix.ld < 0) return Invalid("ld", name, " = ", matrix.ld, " is negative");
  if (matrix.Empty()) return absl::OkStatus();
  if (matrix.ld < matrix.columns) {
    return Invalid("ld", name, " = ", matrix.ld, " is less than the ", matrix.columns,
                   " elements in a stored row of ", name);
  }
  if (matrix.rows > 1 && matrix.ld > kMaxSpanBytes / matrix.element_bytes / matrix.rows) {
    return Invalid("ld", name, " = ", matrix.ld, " makes the ", matrix.rows, " rows of ", name,
                   " span more than 2^47 bytes");
  }
  if (matrix.Address() % matrix.element_bytes != 0) {
    return Invalid(name, " = 0x", absl::Hex(matrix.Address()), " is not aligned to its ",
                   matrix.element_bytes, "-byte elements");
  }
  return absl::OkStatus();
}

absl::Status ValidateTypes(const GemmArgs& args) {
  const DataType in = args.input_type;
  const DataType out = args.output_type;
  const bool floats = (in == DataType::kF16 || in == DataType::kBf16) &&
                      (out == DataType::kF16 || out == DataType::kBf16 || out == DataType::kF32);
  if (!floats && (in != DataType::kI8 || out != DataType::kI32)) {
    return Invalid("input_type ", DataTypeName(in), " with output_type ", DataTypeName(out),
                   " is not supported; f16 and bf16 give f16, bf16 or f32, and i8 gives i32");
  }
  if (args.numerics != Numerics::kFast && args.numerics != Numerics::kReproducible) {
    return Invalid("numerics = ", static_cast<int>(args.numerics), " names no mode");
  }
  if (floats && args.numerics == Numerics::kReproducible) {
    return absl::UnimplementedError(absl::StrCat(
        "GEMM: reproducible numerics are supported for i8 only, not for ", DataTypeName(in)));
  }
  return absl::OkStatus();
}

// Whole aligned chunks cover the matrix, and offsets within a tile stay below 2^31.
bool IsChunked(const Stored& matrix, const GemmConfig& config) {
  const int64_t tile_rows = std::max({config.tile.m, config.tile.n, config.StepK()});
  return matrix.Address() % kChunkBytes == 0 && matrix.StrideBytes() % kChunkBytes == 0 &&
         matrix.columns * matrix.element_bytes % kChunkBytes == 0 &&
         matrix.StrideBytes() < (int64_t{1} << 31) / tile_rows;
}

std::string ShapeName(const MatrixShape& shape) {
  return absl::StrCat(shape.m, "x", shape.n, "x", shape.k);
}

Launch LaunchOf(const GemmKernel& kernel, const GemmArgs& args) {
  const GemmTiling& tile = kernel.config.tile;
  return {.kernel = kernel.name,
          .workgroups = CeilDiv(args.m, tile.m) * CeilDiv(args.n, tile.n),
          .threads = kernel.threads,
          .lds_bytes = kernel.lds_bytes};
}

struct Choice {
  const Device* device;
  Launch launch;
};

absl::StatusOr<Choice> Choose(Arch arch, std::span<const GemmKernel> kernels,
                              const GemmArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemm(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch));
  LOCKSTEP_ASSIGN_OR_RETURN(const GemmKernel* kernel,
                            SelectGemmKernel(kernels, args, device->compute_units));
  const Launch launch = LaunchOf(*kernel, args);
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, launch));
  return Choice{device, launch};
}

}  // namespace

absl::Status ValidateGemm(const GemmArgs& args) {
  for (const auto& [name, extent] : {std::pair{"m", args.m}, {"n", args.n}, {"k", args.k}}) {
    if (extent < 0) return Invalid(name, " = ", extent, " is negative");
    if (extent > kMaxGemmExtent) {
      return Invalid(name, " = ", extent, " is above the limit of ", kMaxGemmExtent);
    }
  }
  LOCKSTEP_RETURN_IF_ERROR(ValidateTypes(args));
  for (const Stored& matrix : Matrices(args)) {
    LOCKSTEP_RETURN_IF_ERROR(ValidateMatrix(matrix));
  }
  return absl::OkStatus();
}

bool Serves(const GemmKernel& kernel, const GemmArgs& args) {
  const GemmConfig& config = kernel.config;
  if (config.input != args.input_type || config.trans_a != args.trans_a ||
      config.trans_b != args.trans_b ||
      args.instruction.value_or(config.instruction) != config.instruction) {
    return false;
  }
  const auto [a, b, c] = Matrices(args);
  return !config.tile.needs_alignment || (IsChunked(a, config) && IsChunked(b, config));
}

absl::StatusOr<const GemmKernel*> SelectGemmKernel(std::span<const GemmKernel> kernels,
                                                   const GemmArgs& args, int compute_units) {
  const GemmKernel* best = nullptr;
  int64_t best_cost = 0;
  for (const GemmKernel& kernel : kernels) {
    if (!Serves(kernel, args)) continue;
    // The busiest compute unit sets the time. A tie goes to the earlier row of the table.
    const GemmTiling& tile = kernel.config.tile;
    const int64_t rounds = CeilDiv(LaunchOf(kernel, args).workgroups, compute_units);
    const int64_t cost = rounds * tile.m * tile.n / tile.percent_of_peak;
    if (best == nullptr || cost < best_cost) {
      best = &kernel;
      best_cost = cost;
    }
  }
  if (best != nullptr) return best;

  std::set<std::string> shapes;
  for (const GemmKernel& kernel : kernels) {
    if (kernel.config.input == args.input_type) shapes.insert(ShapeName(kernel.config.instruction));
  }
  if (args.instruction.has_value() && !shapes.contains(ShapeName(*args.instruction))) {
    return absl::UnimplementedError(absl::StrCat(
        "GEMM: this chip has no ", DataTypeName(args.input_type), " kernel with instruction ",
        ShapeName(*args.instruction), "; supported: ", absl::StrJoin(shapes, ", ")));
  }
  return absl::UnimplementedError("GEMM: no kernel serves these types, transposes and alignments");
}

absl::StatusOr<KernelPlan> GemmDispatcher::Query(const GemmArgs& args) const {
  LOCKSTEP_ASSIGN_OR_RETURN(const Choice choice, Choose(arch_, kernels_, args));
  if (choice.launch.workgroups == 0) return KernelPlan{};
  return KernelPlan{.kernel = choice.launch.kernel};
}

absl::Status GemmDispatcher::Run(const GemmArgs& args, hipStream_t stream) {
  return RunBestOf(kernels_, args, stream);
}

absl::Status GemmDispatcher::RunKernel(const GemmKernel& kernel, const GemmArgs& args,
                                       hipStream_t stream) {
  return RunBestOf({&kernel, 1}, args, stream);
}

absl::Status GemmDispatcher::RunBestOf(std::span<const GemmKernel> candidates, const GemmArgs& args,
                                       hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Choice choice, Choose(arch_, candidates, args));
  if (choice.launch.workgroups == 0) return absl::OkStatus();
  const auto [a, b, c] = Matrices(args);
  for (const Stored& matrix : {a, b, c}) {
    if (matrix.data == nullptr && !matrix.Empty()) return Invalid(matrix.name, " is null");
  }
  // This finds every overlap of dense matrices, and lets views interleave.
  for (const Stored& input : {a, b}) {
    if (input.HoldsStartOf(c) || c.HoldsStartOf(input)) return Invalid("c overlaps ", input.name);
  }
  const GemmParams params = {.a = static_cast<const char*>(args.a),
                             .b = static_cast<const char*>(args.b),
                             .c = static_cast<char*>(args.c),
                             .a_stride = a.StrideBytes(),
                             .b_stride = b.StrideBytes(),
                             .c_stride = c.StrideBytes(),
                             .m = static_cast<int>(args.m),
                             .n = static_cast<int>(args.n),
                             .k = static_cast<int>(args.k),
                             .output = args.output_type};
  return module_.Run(*choice.device, choice.launch, params, stream);
}

}  // namespace lockstep
