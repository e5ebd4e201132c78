// GEMM on the host. docs/internals/conformance.md derives the bounds.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "conformance/gemm/problem.h"
#include "conformance/support/expectation.h"

namespace lockstep::conformance {

struct Range {
  int64_t first = 0;
  int64_t count = 0;
};

// In float64, with the block scales applied.
struct GemmSums {
  std::vector<double> values;  // Row-major.
  // The summed squares of each row of A and of B. Their roots bound the sum of |products|.
  std::vector<double> a_squares;
  std::vector<double> b_squares;
};

// A rectangle of the product over a range of k, so that a caller pays only for what it checks.
GemmSums SumProducts(const GemmInputs& inputs, Range rows, Range columns, Range depth);

// The scales and the bias that turn one sum into an element of C.
struct Epilogue {
  static Epilogue Of(const GemmInputs& inputs, int64_t row, int64_t column);

  double Exact(double sum) const { return sum * row_scale * column_scale + bias; }

  double row_scale;
  double column_scale;
  double bias;
};

// How many sums take the exact path in reproducible mode.
int64_t CountExactSums(const GemmInputs& inputs);

// What a tier demands of C. `identical` floats get the result of reproducible mode, and a bound as
// well. Fails if the operands do not qualify for the tier: integers are always `identical`, and
// only floats whose sums are exact in any order are `exact`.
absl::StatusOr<Expectation> ExpectGemm(const GemmInputs& inputs, DataType output, Tier tier);

}  // namespace lockstep::conformance
