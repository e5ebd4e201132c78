#include "conformance/gemm/problem.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/device/layout.h"

namespace lockstep::conformance {
namespace {

HostTensor DrawValues(DataType type, const Shape& shape, Tier tier, Random& random) {
  if (type == DataType::kF4E2M1x2) {
    HostTensor values(DataType::kF8E4M3, shape);
    for (int64_t i = 0; i < values.size(); ++i)
      values.Set(i, E2m1Value(static_cast<int>(random.Integer(0, 15))));
    return values;
  }
  if (!IsFloat(type)) return random.Integers(type, shape, -128, 127);
  // Sums of these stay exact, yet are long enough that a 16-bit output must round them.
  if (tier == Tier::kExact) return random.Integers(type, shape, -20, 20);
  return random.Normals(type, shape);
}

// Scales outside the sum may be anything in every tier.
HostScales DrawScales(Scaling kind, DataType type, const Shape& shape, Tier tier, Random& random) {
  const bool exact = tier == Tier::kExact;
  if (kind == Scaling::kNone) return {};
  if (kind == Scaling::kMx) {
    const int reach = exact ? 1 : 6;
    return {kind, random.Integers(DataType::kF8E8M0, shape, 127 - reach, 127 + reach)};
  }
  if (kind != Scaling::kBlock128) return {kind, random.Uniforms(type, shape, -0.1, 0.3)};
  return {kind,
          exact ? random.Integers(type, shape, -3, 4) : random.Uniforms(type, shape, 0.01, 2)};
}

}  // namespace

std::vector<int32_t> GemmProblem::GroupOffsets() const {
  std::vector<int32_t> offsets = {static_cast<int32_t>(first_row)};
  for (const int64_t rows : groups) offsets.push_back(offsets.back() + static_cast<int32_t>(rows));
  return offsets;
}

std::string GemmProblem::Transposes() const { return {trans_a ? 't' : 'n', trans_b ? 't' : 'n'}; }

std::string GemmProblem::Describe() const {
  constexpr std::array kScalings = {"none", "tensor", "row", "block", "mx"};
  std::string text = absl::StrCat(m, "x", n, "x", k, " ", Transposes(), " ", DataTypeName(input),
                                  weights ? " by " : "", weights ? DataTypeName(*weights) : "",
                                  " to ", DataTypeName(output));
  if (a_scale != Scaling::kNone || b_scale != Scaling::kNone) {
    absl::StrAppend(&text, ", scales ", kScalings.at(static_cast<size_t>(a_scale)), "/",
                    kScalings.at(static_cast<size_t>(b_scale)), " in order ",
                    static_cast<int>(a_scale_order));
  }
  if (bias) absl::StrAppend(&text, ", bias ", DataTypeName(*bias));
  for (const auto& [name, tiles] : {std::pair{"a", a_tiles}, {"b", b_tiles}}) {
    if (tiles != GemmTiles())
      absl::StrAppend(&text, ", ", name, " in tiles ", tiles.extent, "x", tiles.depth);
  }
  if (!groups.empty()) absl::StrAppend(&text, ", ", groups.size(), " groups");
  if (a_rows != 0) absl::StrAppend(&text, " from ", a_rows, " rows");
  if (batch != 1) absl::StrAppend(&text, ", batch ", batch);
  if (split_k != 1) absl::StrAppend(&text, ", split_k ", split_k);
  return text;
}

GemmInputs GemmProblem::Draw(Random& random, Tier tier) const {
  GemmInputs in = {DrawValues(input, {m, k}, tier, random),
                   DrawValues(TypeOfB(), {k, n}, tier, random)};
  if (edit) edit(in.a, in.b);
  in.a_scale = DrawScales(a_scale, a_scale_type, ScaleShape(*this, false), tier, random);
  in.b_scale = DrawScales(b_scale, b_scale_type, ScaleShape(*this, true), tier, random);
  if (bias) in.bias = random.Normals(*bias, {1, n}, 8);
  if (edit_scales) edit_scales(in);
  if (any_bits > 0) {
    if (IsFloat(input)) random.ScatterAnyBits(in.a, any_bits);
    if (IsFloat(TypeOfB())) random.ScatterAnyBits(in.b, any_bits);
    for (HostTensor* factor :
         {&in.a_scale.values, &in.b_scale.values, bias ? &*in.bias : nullptr}) {
      if (factor != nullptr) random.ScatterAnyBits(*factor, std::min(any_bits, 10));
    }
  }
  in.b = in.b.Transposed();
  return in;
}

Shape ScaleShape(const GemmProblem& problem, bool of_b) {
  const Scaling kind = of_b ? problem.b_scale : problem.a_scale;
  const int64_t rows = of_b ? problem.n : problem.m;
  if (kind == Scaling::kNone) return {0, 0};
  if (BlockDepth(kind) == 0) return {kind == Scaling::kPerRow ? rows : 1, 1};
  return {of_b && kind == Scaling::kBlock128 ? CeilDiv(rows, 128) : rows,
          CeilDiv(problem.k, BlockDepth(kind))};
}

double E2m1Value(int code) {
  constexpr std::array kMagnitudes = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  return (code < 8 ? 1 : -1) * kMagnitudes.at(code % 8);
}

}  // namespace lockstep::conformance
