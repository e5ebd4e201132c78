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

// C[m, n] = A[m, k] * B[k, n].
//
// Matrices are row-major in device memory. A leading dimension is the distance between stored
// rows, in elements, and is at least the stored row's length. Nothing between rows is read or
// written. Pointers need only be aligned to their element; a matrix without elements may be null.
// C must not overlap A or B. With k = 0, C is set to zero.
//
// Set fields by name. Later releases append fields, whose defaults keep today's meaning.
struct GemmArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;

  // f16 and bf16 accumulate in f32 and give f16, bf16 or f32. i8 gives i32.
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

  // Integer results are reproducible in either mode. For floats, kReproducible is refused.
  Numerics numerics = Numerics::kFast;

  // The matrix instruction to use. One that the chip's kernels lack is refused, never replaced.
  std::optional<MatrixShape> instruction = std::nullopt;
};

// Enqueues the product on `stream`, which must belong to the current device. Never allocates or
// synchronises, so it can be captured in a graph. On an error nothing has been enqueued:
//   kInvalidArgument     a bad field, which the message names
//   kUnimplemented       a valid request that no kernel serves
//   kFailedPrecondition  no GPU, or the current device is another chip
using GemmFunction = absl::Status(const GemmArgs& args, hipStream_t stream);

// Says what the call would do on the current device, or why it would fail. Pointers matter only
// for their alignment, and may be null.
using QueryGemmFunction = absl::StatusOr<KernelPlan>(const GemmArgs& args);

}  // namespace lockstep
