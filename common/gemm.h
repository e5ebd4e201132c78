// The GEMM interface, which every chip's package implements.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "common/operator.h"

namespace lockstep {

// The largest m, n or k.
inline constexpr int64_t kMaxGemmExtent = 1'000'000'000;

inline constexpr int kAutoSplitK = 0;
inline constexpr int kMaxSplitK = 64;
inline constexpr int kMaxGemmGroups = 1024;

// Which elements of an operand share a scale. "Row" is a row of A (a token) or a column of B (a
// channel), however the operand is stored.
enum class Scaling : uint8_t {
  kNone,
  kPerTensor,  // One number.
  kPerRow,     // [m] or [n].
  // The next two must be given for both operands, or with a `b_type` for B alone.
  kBlock128,  // [m, ceil(k / 128)] for A, and [ceil(n / 128), ceil(k / 128)] for B.
  kMx,        // e8m0 [m or n, k / 32]. k must be a multiple of 32.
};

// How a matrix of block scales is stored. docs/gemm.md gives the offsets.
enum class ScaleOrder : uint8_t {
  kRowMajor,
  kTransposed,  // For kBlock128.
  // For kMx. Rows are padded to a multiple of 32, and columns to one of 4 or 8.
  kTiled32x4,        // What AITER gives gfx1250.
  kInterleaved32x8,  // What AITER gives gfx950.
};

struct GemmScale {
  Scaling kind = Scaling::kNone;
  const void* data = nullptr;
  // For block scales only. `ld` is the length of a stored row with its padding; 0 is the least.
  ScaleOrder order = ScaleOrder::kRowMajor;
  int64_t ld = 0;
  int64_t batch_stride = 0;        // In scales.
  DataType type = DataType::kF32;  // f32 or bf16. MX scales are e8m0, and leave it as it is.
};

// The products of a mixture of experts. Rows offsets[g] up to offsets[g + 1] of A and C belong to
// group g, whose B, scales of B and bias lie g times their batch strides on. Rows of C that no
// group owns are not written, and nothing of a group without rows is read.
struct GemmGroups {
  int64_t count = 0;  // Up to kMaxGemmGroups.
  const int32_t* offsets =
      nullptr;  // [count + 1], on the device. They rise from 0 or more to m or less.
  // If not null, [m] on the device: row i of the product takes row a_indices[i] of A and of its
  // scales, which then have `a_rows` rows.
  const int32_t* a_indices = nullptr;
  int64_t a_rows = 0;
};

// A preshuffled operand is cut into tiles of `extent` along m or n by `depth` elements along k.
// Each tile is contiguous and row-major, and so is their order. The default means no tiles.
struct GemmTiles {
  int extent = 0;  // 16 or 32.
  int depth = 0;   // 16, 32, 64 or 128 bytes' worth.

  // The tiles that one load of a matrix instruction takes, as TileLang stores them.
  static constexpr GemmTiles ForA(DataType type, MatrixShape shape, int k_pack = 1) {
    return {shape.m, shape.k * k_pack / (type == DataType::kF4E2M1x2 ? 2 : 1)};
  }
  static constexpr GemmTiles ForB(DataType type, MatrixShape shape, int k_pack = 1) {
    return ForA(type, {shape.n, shape.m, shape.k}, k_pack);
  }
  // What AITER's shuffle_weight() makes of weights [n, k], with layout = (rows, any).
  static constexpr GemmTiles Aiter(DataType type, int rows = 16) {
    return {rows, SizeOf(type) == 0 ? 0 : 16 / SizeOf(type)};
  }

  friend constexpr bool operator==(const GemmTiles&, const GemmTiles&) = default;
};

// C[m, n] = (A[m, k] * a_scale) * (B[k, n] * b_scale) + bias[n].
//
// Matrices are row-major in device memory. A leading dimension is the distance between stored
// rows, in elements, and is at least the stored row's length. Nothing between rows is read or
// written. Pointers need only be aligned to their element; a matrix without elements may be null.
// C shares no byte with any other tensor. With k = 0, C is set to the bias, or zero. For kF4E2M1x2,
// k counts values, while strides and tiles count elements, which are pairs.
//
// Set fields by name. Later releases append fields, whose defaults keep today's meaning.
struct GemmArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;

  // The input is f16, bf16, i8, either e4m3 format or e2m1, and the output f16, bf16 or f32. Floats
  // accumulate in f32. i8 accumulates in i32, which without scales and bias may be the output.
  DataType input_type = DataType::kBf16;
  DataType output_type = DataType::kBf16;

  const void* a = nullptr;
  int64_t lda = 0;
  bool trans_a = false;  // A is stored [k, m] rather than [m, k].

  const void* b = nullptr;
  int64_t ldb = 0;
  bool trans_b = false;  // B is stored [n, k] rather than [k, n].

  void* c = nullptr;
  int64_t ldc = 0;

  // With float inputs, kReproducible fixes the arithmetic and the order of k, so it refuses
  // `instruction`, `k_pack` and a `split_k` above 1.
  Numerics numerics = Numerics::kFast;

  // The matrix instruction to use. One that the chip's kernels lack is refused, never replaced.
  std::optional<MatrixShape> instruction = std::nullopt;
  // The matrix instructions that one load of a lane feeds. Honoured or refused likewise.
  std::optional<int> k_pack = std::nullopt;

  // e2m1 needs kMx scales, which e4m3 (OCP) may have too. kBlock128 is for both e4m3 formats.
  GemmScale a_scale = {};
  GemmScale b_scale = {};
  const void* bias = nullptr;           // [n], if not null.
  DataType bias_type = DataType::kF32;  // f16, bf16 or f32.

  // A preshuffled operand must be whole tiles, and its leading dimension the stored row's length.
  GemmTiles a_tiles = {};
  GemmTiles b_tiles = {};

  // Independent products, whose matrices lie this many elements apart. An input's stride may be 0.
  int64_t batch = 1;
  int64_t a_batch_stride = 0;
  int64_t b_batch_stride = 0;
  int64_t c_batch_stride = 0;
  int64_t bias_batch_stride = 0;

  // Cuts k into this many parts, up to kMaxSplitK and at most one for each 128 bytes of k (128
  // values with a `b_type`). Their sums pass through the workspace and are added in order.
  // kAutoSplitK chooses by the shape, among the counts that fit the workspace; for floats it splits
  // only with Numerics::kFast.
  // It may also copy row-major MX scales there, into a faster order, or with kReproducible the
  // digits of A and B.
  int split_k = 1;
  // At least what the query asks for, aligned to 16 bytes. Its contents do not matter.
  void* workspace = nullptr;
  int64_t workspace_bytes = 0;

  // For quantised weights under an f16 or bf16 A, which is then the `input_type`. B is either e4m3
  // format with any scales but kMx, or e2m1 with kMx. The weights are widened exactly.
  std::optional<DataType> b_type = std::nullopt;
  // Not with a batch, `trans_a`, `a_tiles` or a `split_k` above 1.
  std::optional<GemmGroups> groups = std::nullopt;
};

// Copies one operand from a row-major `source` into the order of `tiles`.
struct PreshuffleArgs {
  DataType type = DataType::kBf16;
  // The matrix as it is stored, in elements.
  int64_t rows = 0;
  int64_t columns = 0;
  bool k_is_row = false;  // It is A as [k, m] or B as [k, n].
  GemmTiles tiles = {};
  const void* source = nullptr;
  int64_t ld = 0;
  void* destination = nullptr;  // rows * columns elements, apart from the source.
};

// Enqueues the product on `stream`, which must belong to the current device. Never allocates or
// synchronises, so it can be captured in a graph. On an error nothing has been enqueued:
//   kInvalidArgument     a bad field, which the message names
//   kUnimplemented       a valid request that no kernel serves
//   kFailedPrecondition  no GPU, or the current device is another chip
using GemmFunction = absl::Status(const GemmArgs& args, hipStream_t stream);

// Says what the call would do on the current device with as large a workspace as it likes, or why
// it would fail. Pointers matter only for their alignment, and may be null; a null bias or
// a_indices is none.
using QueryGemmFunction = absl::StatusOr<KernelPlan>(const GemmArgs& args);

// Checks the arguments, then waits for `stream`, copies the arrays of `groups` to the host and
// checks their contents, which a product trusts. The message names the first bad entry.
absl::Status ValidateGemmIndices(const GemmArgs& args, hipStream_t stream);

// Enqueues the copy, on the same terms as a GEMM.
using PreshuffleFunction = absl::Status(const PreshuffleArgs& args, hipStream_t stream);

}  // namespace lockstep
