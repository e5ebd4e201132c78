// One GEMM call, as the suite, `lockstep bench` and `lockstep run` describe it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/data_type.h"
#include "common/gemm.h"
#include "conformance/support/expectation.h"
#include "conformance/support/random.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

// How a matrix lies in memory, in elements.
struct MatrixPlace {
  int64_t min_ld = 0;  // The leading dimension is this, or the row's length and `pad` if more.
  int64_t pad = 0;
  int64_t offset = 0;
  bool straddles_4gib = false;
  int64_t batch_pad = 0;      // Between the matrices of a batch.
  bool side_by_side = false;  // Their rows take turns.
};

// One operand's scales: [1, 1], [m or n, 1], or a column for each block of k. MX scales are codes.
struct HostScales {
  Scaling kind = Scaling::kNone;
  HostTensor values;
};

// Of one product, however a call stores them. e2m1 is held as e4m3.
struct GemmInputs {
  HostTensor a;  // [m, k]
  HostTensor b;  // [n, k]
  HostScales a_scale;
  HostScales b_scale;
  std::optional<HostTensor> bias;  // [1, n]
};

// A field that GemmArgs has too means the same.
struct GemmProblem {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  DataType input = DataType::kBf16;
  DataType output = DataType::kBf16;
  bool trans_a = false;
  bool trans_b = false;
  MatrixPlace a;
  MatrixPlace b;
  MatrixPlace c;
  Scaling a_scale = Scaling::kNone;
  Scaling b_scale = Scaling::kNone;
  ScaleOrder a_scale_order = ScaleOrder::kRowMajor;
  ScaleOrder b_scale_order = ScaleOrder::kRowMajor;
  int64_t scale_pad = 0;  // Spare columns of block scales.
  std::optional<DataType> bias;
  GemmTiles a_tiles;
  GemmTiles b_tiles;
  int64_t batch = 1;
  bool shares_b = false;  // The batch has one B, with its scales and bias.
  int split_k = 1;
  std::optional<MatrixShape> instruction;
  std::optional<int> k_pack;
  Numerics numerics = Numerics::kFast;
  std::optional<DataType> weights;  // GemmArgs::b_type.
  DataType a_scale_type = DataType::kF32;
  DataType b_scale_type = DataType::kF32;
  // The rows of each group. The first starts at `first_row`, and m may leave more after the last.
  std::vector<int64_t> groups;
  int64_t first_row = 0;
  int64_t a_rows = 0;  // If not 0, the rows of A, from which the product gathers.

  // The rest is for the suite's data. A [m, k] and B [k, n] start as random values that suit the
  // tier. This may then change them.
  std::function<void(HostTensor& a, HostTensor& b)> edit;
  // The first elements of C, where they are known without the reference.
  std::vector<double> answer;
  std::function<void(GemmInputs& inputs)> edit_scales;
  // If not 0, one input, scale or bias in so many has any bits, and so no bound applies.
  int any_bits = 0;

  DataType TypeOfB() const { return weights.value_or(input); }
  std::vector<int32_t> GroupOffsets() const;
  // "nt" and the like.
  std::string Transposes() const;
  std::string Describe() const;
  GemmInputs Draw(Random& random, Tier tier) const;
};

// The values of k that share a scale; 0 if all do.
constexpr int64_t BlockDepth(Scaling kind) {
  return kind == Scaling::kMx ? 32 : kind == Scaling::kBlock128 ? 128 : 0;
}
// Of the HostScales of A or B.
Shape ScaleShape(const GemmProblem& problem, bool of_b);

// Codes 0 to 15.
double E2m1Value(int code);

}  // namespace lockstep::conformance
