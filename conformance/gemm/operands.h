// How a GEMM's operands lie on the device. The offsets restate the published formats, and share no
// code with the kernels.
#pragma once

#include <cstdint>

#include "common/gemm.h"
#include "conformance/gemm/problem.h"
#include "conformance/support/operands.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

// The same shape, with the elements in the order of `tiles`.
HostTensor InTiles(const HostTensor& stored, GemmTiles tiles, bool k_is_row);
// A or B of GemmInputs, whose values have that type, as a call stores it.
HostTensor StoredOperand(HostTensor values, DataType type, GemmTiles tiles = {},
                         bool k_is_row = false);
// A matrix of block scales in that order, with `pad` more columns than it needs. Padding is NaN.
HostTensor InScaleOrder(const HostTensor& scales, ScaleOrder order, int64_t pad = 0);

// The inputs as a call stores them. Each is a matrix, a batch of them, or empty.
struct StoredGemm {
  static StoredGemm Of(const GemmProblem& problem, const GemmInputs& inputs);

  HostTensor a, b, a_scale, b_scale, bias;
  HostTensor group_offsets, a_indices;
};

// A batch of one has no axis of its own.
Shape Batched(int64_t count, Shape shape);

// The operands are named as those members, and "c".
void Upload(const GemmProblem& problem, const StoredGemm& inputs, Operands& operands);
GemmArgs ArgsOf(const GemmProblem& problem, const Views& at);

}  // namespace lockstep::conformance
