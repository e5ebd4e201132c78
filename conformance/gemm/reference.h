// GEMM on the host. Operands are A [m, k] and B [k, n], however a call stores them.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "conformance/expectation.h"
#include "conformance/tensor.h"

namespace lockstep::conformance {

// The product in float64, row-major.
std::vector<double> ReferenceGemm(const HostTensor& a, const HostTensor& b);

// What a tier demands of C. Fails if the operands do not qualify for that tier: only integers are
// `identical`, and only floats whose sums are exact in any order are `exact`.
absl::StatusOr<Expectation> ExpectGemm(const HostTensor& a, const HostTensor& b, DataType output,
                                       Tier tier);

}  // namespace lockstep::conformance
