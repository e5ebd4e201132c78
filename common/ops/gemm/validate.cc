#include "common/ops/gemm/validate.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/operator.h"
#include "common/ops/gemm/call.h"
#include "common/runtime/overlap.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

using enum DataType;

template <typename T>
bool IsAnyOf(T value, std::initializer_list<T> choices) {
  return std::ranges::count(choices, value) > 0;
}

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("GEMM: ", parts...));
}

absl::Status ValidateExtent(const char* name, int64_t extent) {
  if (extent < 0) return Invalid(name, " = ", extent, " is negative");
  if (extent > kMaxGemmExtent) {
    return Invalid(name, " = ", extent, " is above the limit of ", kMaxGemmExtent);
  }
  return absl::OkStatus();
}

// `ld` and `batch_stride` are the names of those fields.
absl::Status ValidateMatrix(const StoredMatrix& matrix, const std::string& ld,
                            const std::string& batch_stride) {
  const char* name = matrix.name;
  const int64_t most = kMaxSpanBytes / matrix.element_bytes;
  if (matrix.ld < 0) return Invalid(ld, " = ", matrix.ld, " is negative");
  if (matrix.batch_stride < 0)
    return Invalid(batch_stride, " = ", matrix.batch_stride, " is negative");
  if (matrix.Empty()) return absl::OkStatus();
  if (matrix.ld < matrix.columns) {
    return Invalid(ld, " = ", matrix.ld, " is less than the ", matrix.columns,
                   " elements in a stored row of ", name);
  }
  if (matrix.rows > 1 && matrix.ld > most / matrix.rows) {
    return Invalid(ld, " = ", matrix.ld, " makes the ", matrix.rows, " rows of ", name,
                   " span more than 2^47 bytes");
  }
  if (matrix.batch > 1 && matrix.batch_stride > most / matrix.batch) {
    return Invalid(batch_stride, " = ", matrix.batch_stride, " makes the batch of ", name,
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
  if (!IsAnyOf(in, {kF16, kBf16, kI8, kF8E4M3, kF8E4M3Fnuz, kF4E2M1x2}) ||
      (!IsAnyOf(out, {kF16, kBf16, kF32}) && (in != kI8 || out != kI32))) {
    return Invalid("input_type ", DataTypeName(in), " with output_type ", DataTypeName(out),
                   " is not supported; f16, bf16, i8, e4m3, e4m3fnuz and e2m1 give f16, bf16 or "
                   "f32, and i8 also gives i32");
  }
  const DataType weights = KindOf(args).weights;
  if (weights != in && (SizeOf(in) != 2 || !IsAnyOf(weights, {kF8E4M3, kF8E4M3Fnuz, kF4E2M1x2}))) {
    return Invalid("input_type ", DataTypeName(in), " with b_type ", DataTypeName(weights),
                   " is not supported; f16 and bf16 take weights in e4m3, e4m3fnuz or e2m1");
  }
  if (args.bias != nullptr && !IsAnyOf(args.bias_type, {kF16, kBf16, kF32})) {
    return Invalid("bias_type ", DataTypeName(args.bias_type), " is not f16, bf16 or f32");
  }
  return absl::OkStatus();
}

absl::Status ValidateNumerics(const GemmArgs& args) {
  if (args.numerics > Numerics::kBatchInvariant) {
    return Invalid("numerics = ", static_cast<int>(args.numerics), " names no mode");
  }
  if (!IsSliced(args)) return absl::OkStatus();
  const char* const field = args.instruction   ? "instruction"
                            : args.k_pack      ? "k_pack"
                            : args.split_k > 1 ? "split_k above 1"
                                               : nullptr;
  if (field == nullptr) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat("GEMM: reproducible numerics fix the arithmetic of ",
                                               DataTypeName(args.input_type), ", so they take no ",
                                               field));
}

absl::Status ValidateScale(const char* name, const GemmScale& scale) {
  if (scale.kind > Scaling::kMx) {
    return Invalid(name, ".kind = ", static_cast<int>(scale.kind), " names no scaling");
  }
  if (scale.kind == Scaling::kNone && scale.data != nullptr) {
    return Invalid(name, ".data is set, but its kind is kNone");
  }
  if (scale.type != kF32 && (scale.type != kBf16 || scale.kind == Scaling::kMx)) {
    return Invalid(name, ".type = ", DataTypeName(scale.type),
                   " is not supported; scales are f32 or bf16, and MX scales leave it as f32");
  }
  const int tile = TileColumns(scale.order);
  if (scale.order != ScaleOrder::kRowMajor && (tile == 0 || scale.kind != Scaling::kMx) &&
      (scale.order != ScaleOrder::kTransposed || scale.kind != Scaling::kBlock128)) {
    return Invalid(name,
                   ".order does not suit its kind; 128-blocks may be transposed, and MX "
                   "scales tiled or interleaved");
  }
  if (!IsBlockKind(scale.kind) && scale.ld != 0) {
    return Invalid(name, ".ld = ", scale.ld, " is only for block scales");
  }
  if (tile != 0 && scale.ld % tile != 0) {
    return Invalid(name, ".ld = ", scale.ld, " is not a multiple of its order's ", tile,
                   " columns");
  }
  return absl::OkStatus();
}

absl::Status ValidateScaling(const GemmArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateScale("a_scale", args.a_scale));
  LOCKSTEP_RETURN_IF_ERROR(ValidateScale("b_scale", args.b_scale));
  const Scaling a = args.a_scale.kind;
  const Scaling b = args.b_scale.kind;
  const DataType in = KindOf(args).weights;
  if (args.output_type == kI32 &&
      (a != Scaling::kNone || b != Scaling::kNone || args.bias != nullptr)) {
    return Invalid("output_type i32 takes no scales and no bias");
  }
  if (in != args.input_type) {
    if (IsBlockKind(a) || (IsBlockKind(b) && a != Scaling::kNone))
      return Invalid("with b_type, a_scale has no block scales, and is kNone if b_scale has");
    if (b == Scaling::kMx && in == kF8E4M3)
      return absl::UnimplementedError("GEMM: with b_type, MX scales are only for e2m1");
  } else if (a != b && (IsBlockKind(a) || IsBlockKind(b))) {
    return Invalid("block scales must be of the same kind in a_scale and b_scale");
  }
  if (b == Scaling::kBlock128 && !IsAnyOf(in, {kF8E4M3, kF8E4M3Fnuz})) {
    return Invalid("scales of 128-blocks are for e4m3 and e4m3fnuz, not ", DataTypeName(in));
  }
  if (b != Scaling::kMx)
    return in == kF4E2M1x2 ? Invalid("e2m1 needs MX scales") : absl::OkStatus();
  if (!IsAnyOf(in, {kF8E4M3, kF4E2M1x2})) {
    return Invalid("MX scales are for e4m3 and e2m1, not ", DataTypeName(in));
  }
  if (args.k % kMxBlock != 0) return Invalid("k = ", args.k, " is not whole MX blocks of 32");
  return absl::OkStatus();
}

absl::Status ValidateTiles(const std::string& name, GemmTiles tiles, const StoredMatrix& matrix,
                           bool k_is_row) {
  const int64_t depth_bytes = int64_t{tiles.depth} * matrix.element_bytes;
  if (!IsAnyOf(tiles.extent, {16, 32}) || !IsAnyOf<int64_t>(depth_bytes, {16, 32, 64, 128})) {
    return Invalid(name, " = ", tiles.extent, "x", tiles.depth,
                   " is not supported; the extent is 16 or 32, and the depth 16, 32, 64 or 128 "
                   "bytes");
  }
  const int rows = k_is_row ? tiles.depth : tiles.extent;
  const int columns = k_is_row ? tiles.extent : tiles.depth;
  if (matrix.rows % rows != 0 || matrix.columns % columns != 0) {
    return Invalid(name, ": the stored ", matrix.rows, "x", matrix.columns, " elements of ",
                   matrix.name, " are not whole tiles of ", rows, "x", columns);
  }
  return absl::OkStatus();
}

absl::Status ValidateSide(const GemmSide& side, DataType type) {
  const StoredMatrix& matrix = side.matrix;
  const std::string name = matrix.name;
  if (type == kF4E2M1x2 && side.k_is_row) {
    return Invalid("e2m1 is packed along k, so it needs trans_a = false and trans_b = true");
  }
  LOCKSTEP_RETURN_IF_ERROR(ValidateMatrix(matrix, "ld" + name, name + "_batch_stride"));
  LOCKSTEP_RETURN_IF_ERROR(
      ValidateMatrix(side.scales, name + "_scale.ld", name + "_scale.batch_stride"));
  if (!side.IsTiled()) return absl::OkStatus();
  if (!matrix.Empty() && matrix.ld != matrix.columns) {
    return Invalid("ld", name, " = ", matrix.ld, " must be ", matrix.columns,
                   ", since a preshuffled matrix has no gaps");
  }
  return ValidateTiles(name + "_tiles", side.tiles, matrix, side.k_is_row);
}

absl::Status ValidateGroups(const GemmArgs& args) {
  static_assert(kMaxGemmGroups == kMostGroups);
  const GemmGroups& groups = *args.groups;
  if (groups.count < 0 || groups.count > kMaxGemmGroups)
    return Invalid("groups.count = ", groups.count, " is not from 0 to ", kMaxGemmGroups);
  LOCKSTEP_RETURN_IF_ERROR(ValidateExtent("groups.a_rows", groups.a_rows));
  if (groups.a_indices == nullptr && groups.a_rows != 0)
    return Invalid("groups.a_rows = ", groups.a_rows, " is only for groups.a_indices");
  if (groups.a_indices != nullptr && groups.a_rows == 0 && args.m > 0)
    return Invalid("groups.a_indices needs groups.a_rows, the rows of a");
  if (args.batch != 1) return Invalid("batch = ", args.batch, " must be 1 with groups");
  if (args.a_batch_stride != 0 || args.a_scale.batch_stride != 0)
    return Invalid(
        "groups share a and its scales, so a_batch_stride and a_scale.batch_stride must be 0");
  // One chip would take a kernel that orders k differently.
  if (args.numerics == Numerics::kBatchInvariant && groups.a_indices != nullptr && !args.trans_b &&
      IsAnyOf(args.input_type, {kF8E4M3, kF8E4M3Fnuz})) {
    return absl::UnimplementedError(
        "GEMM: batch-invariant fp8 with groups.a_indices needs trans_b");
  }
  const char* const field = args.trans_a                  ? "trans_a"
                            : args.a_tiles != GemmTiles() ? "a_tiles"
                            : args.split_k > 1            ? "split_k above 1"
                                                          : nullptr;
  if (field == nullptr) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat("GEMM: groups take no ", field));
}

StoredMatrix StoredIndices(const char* name, const int32_t* data, int64_t count) {
  return {name, data, 1, count, count, sizeof(int32_t)};
}

StoredMatrix StoredOffsets(const GemmArgs& args) {
  if (!args.groups) return {};
  return StoredIndices("groups.offsets", args.groups->offsets, args.groups->count + 1);
}

StoredMatrix StoredRowIndices(const GemmArgs& args) {
  if (!GathersRows(args)) return {};
  return StoredIndices("groups.a_indices", args.groups->a_indices, args.m);
}

// The matrices of a batch of C follow each other, or their rows do.
absl::Status ValidateOutput(const StoredMatrix& c) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateMatrix(c, "ldc", "c_batch_stride"));
  if (c.Empty() || c.batch == 1) return absl::OkStatus();
  const bool follow = c.batch_stride >= (c.rows - 1) * c.ld + c.columns;
  const bool interleave =
      c.batch_stride >= c.columns && (c.batch - 1) * c.batch_stride + c.columns <= c.ld;
  if (follow || interleave) return absl::OkStatus();
  return Invalid("c_batch_stride = ", c.batch_stride, " with ldc = ", c.ld,
                 " neither puts the matrices of c one after another nor side by side");
}

// The first `outputs` of the matrices are written.
template <size_t kCount>
absl::Status ValidatePointers(const std::array<StoredMatrix, kCount>& matrices, size_t outputs) {
  std::array<Footprint, kCount> footprints;
  for (size_t i = 0; i < kCount; ++i) {
    const StoredMatrix& matrix = matrices[i];
    if (matrix.data == nullptr && !matrix.Empty()) return Invalid(matrix.name, " is null");
    footprints[i] = {
        .name = matrix.name,
        .data = matrix.data,
        .run_bytes = matrix.columns * matrix.element_bytes,
        .axes = {{{matrix.rows, matrix.StrideBytes()}, {matrix.batch, matrix.BatchStrideBytes()}}},
        .is_output = i < outputs};
  }
  return Within("GEMM", CheckNoOverlap(footprints));
}

}  // namespace

absl::Status ValidateGemm(const GemmArgs& args) {
  for (const auto& [name, extent] :
       {std::pair{"m", args.m}, {"n", args.n}, {"k", args.k}, {"batch", args.batch}}) {
    LOCKSTEP_RETURN_IF_ERROR(ValidateExtent(name, extent));
  }
  if (args.split_k < 0 || args.split_k > kMaxSplitK) {
    return Invalid("split_k = ", args.split_k, " is not from 1 to ", kMaxSplitK,
                   ", or 0 for an automatic choice");
  }
  LOCKSTEP_RETURN_IF_ERROR(ValidateTypes(args));
  LOCKSTEP_RETURN_IF_ERROR(ValidateNumerics(args));
  LOCKSTEP_RETURN_IF_ERROR(ValidateScaling(args));
  if (args.groups) {
    LOCKSTEP_RETURN_IF_ERROR(ValidateGroups(args));
    LOCKSTEP_RETURN_IF_ERROR(ValidateMatrix(StoredOffsets(args), "", ""));
    LOCKSTEP_RETURN_IF_ERROR(ValidateMatrix(StoredRowIndices(args), "", ""));
  }
  LOCKSTEP_RETURN_IF_ERROR(ValidateSide(GemmSide::A(args), args.input_type));
  LOCKSTEP_RETURN_IF_ERROR(ValidateSide(GemmSide::B(args), KindOf(args).weights));
  LOCKSTEP_RETURN_IF_ERROR(ValidateMatrix(StoredBias(args), "n", "bias_batch_stride"));
  return ValidateOutput(StoredC(args));
}

absl::Status ValidateGemmPointers(const GemmArgs& args, int parts, int64_t further_workspace) {
  const GemmSide a = GemmSide::A(args);
  const GemmSide b = GemmSide::B(args);
  const int64_t needed = GemmWorkspaceBytes(args, parts) + further_workspace;
  const StoredMatrix workspace = {"workspace", args.workspace, 1, needed, needed};
  if (needed > 0 && args.workspace_bytes < needed) {
    return Invalid("workspace_bytes = ", args.workspace_bytes, " is less than the ", needed,
                   " that ", parts, " parts of k need");
  }
  if (needed > 0 && workspace.Address() % kChunkBytes != 0)
    return Invalid("workspace is not aligned to 16 bytes");
  return ValidatePointers(
      std::array{workspace, StoredC(args), a.matrix, b.matrix, a.scales, b.scales, StoredBias(args),
                 StoredOffsets(args), StoredRowIndices(args)},
      /*outputs=*/2);
}

absl::Status ValidatePreshuffle(const PreshuffleArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateExtent("rows", args.rows));
  LOCKSTEP_RETURN_IF_ERROR(ValidateExtent("columns", args.columns));
  if (!IsAnyOf(args.type, {kF16, kBf16, kI8, kF8E4M3, kF8E4M3Fnuz, kF4E2M1x2}) ||
      (args.type == kF4E2M1x2 && args.k_is_row)) {
    return Invalid("type ", DataTypeName(args.type), args.k_is_row ? " with k_is_row" : "",
                   " is no input of GEMM");
  }
  const StoredMatrix source = StoredSource(args);
  StoredMatrix destination = source;
  destination.name = "destination";
  destination.data = args.destination;
  destination.ld = args.columns;
  LOCKSTEP_RETURN_IF_ERROR(ValidateMatrix(source, "ld", ""));
  LOCKSTEP_RETURN_IF_ERROR(ValidateMatrix(destination, "columns", ""));
  LOCKSTEP_RETURN_IF_ERROR(ValidateTiles("tiles", args.tiles, source, args.k_is_row));
  return ValidatePointers(std::array{destination, source}, /*outputs=*/1);
}

}  // namespace lockstep
