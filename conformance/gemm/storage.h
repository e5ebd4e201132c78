// How the suite stores operands and scales. The offsets restate the published formats, and share no
// code with the kernels.
#pragma once

#include <cstdint>

#include "common/gemm.h"
#include "conformance/tensor.h"

namespace lockstep::conformance {

// Codes 0 to 15.
double E2m1Value(int code);
// A matrix of e2m1 values, in any float type, as pairs along its rows.
HostTensor PackE2m1(const HostTensor& values);

// The same shape, with the elements in the order of `tiles`.
HostTensor InTiles(const HostTensor& stored, GemmTiles tiles, bool k_is_row);

// A matrix of block scales in that order, with `pad` more columns than it needs. Padding is NaN.
HostTensor InScaleOrder(const HostTensor& scales, ScaleOrder order, int64_t pad);

}  // namespace lockstep::conformance
