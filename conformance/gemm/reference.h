// GEMM on the host. Operands are A [m, k] and B [k, n], however a call stores them.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "common/gemm.h"
#include "conformance/expectation.h"
#include "conformance/tensor.h"

namespace lockstep::conformance {

// One operand's scales: [1, 1], [m or n, 1], or a column for each block of k. MX scales are codes.
struct HostScales {
  Scaling kind = Scaling::kNone;
  HostTensor values;
};

// What a call adds to the plain product.
struct GemmFactors {
  HostScales a;
  HostScales b;
  std::optional<HostTensor> bias;
};

// The product in float64, row-major.
std::vector<double> ReferenceGemm(const HostTensor& a, const HostTensor& b);

// What a tier demands of C. `identical` floats get the result of reproducible mode, and a bound as
// well. Fails if the operands do not qualify for the tier: integers are always `identical`, and
// only floats whose sums are exact in any order are `exact`.
absl::StatusOr<Expectation> ExpectGemm(const HostTensor& a, const HostTensor& b, DataType output,
                                       Tier tier, const GemmFactors& factors = {});

}  // namespace lockstep::conformance
