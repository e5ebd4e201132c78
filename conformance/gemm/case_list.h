// What the lists of GEMM cases are written with.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "conformance/gemm/problem.h"
#include "conformance/gemm/procedures.h"
#include "conformance/support/case.h"

namespace lockstep::conformance::gemm {

using Procedure = ProcedureOf<GemmProblem>;
using Problems = std::vector<GemmProblem>;
using Cases = std::vector<Case>;

inline Case Make(std::string name, Tier tier, Procedure procedure, Problems problems) {
  return CaseOf(std::move(name), tier, std::move(procedure), std::move(problems));
}

// The strictest tier that a type can reach.
inline Tier BitTier(DataType input) {
  return input != DataType::kI8 ? Tier::kExact : Tier::kIdentical;
}

inline GemmProblem WithTransposes(GemmProblem problem, int64_t bits) {
  problem.trans_a = (bits & 2) != 0;
  problem.trans_b = (bits & 1) != 0;
  return problem;
}

inline Problems InEveryLayout(const Problems& problems) {
  Problems all;
  for (const GemmProblem& problem : problems) {
    for (int bits = 0; bits < 4; ++bits) all.push_back(WithTransposes(problem, bits));
  }
  return all;
}

inline void Fill(HostTensor& tensor, const std::function<double(int64_t index)>& value) {
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.Set(i, value(i));
}

inline auto Constants(double a_value, double b_value) {
  return [=](HostTensor& a, HostTensor& b) {
    Fill(a, [=](int64_t) { return a_value; });
    Fill(b, [=](int64_t) { return b_value; });
  };
}

// With B all ones, C holds the sums of A's rows.
inline auto RowSums(const std::function<double(int64_t index)>& a_value) {
  return [=](HostTensor& a, HostTensor& b) {
    Fill(a, a_value);
    Fill(b, [](int64_t) { return 1; });
  };
}

// An input type with its scales.
struct Kind {
  const char* name;
  DataType input;
  Scaling scaling;
  std::optional<DataType> weights = std::nullopt;  // If set, only they have scales.

  bool IsPacked() const { return weights.value_or(input) == DataType::kF4E2M1x2; }
  // The values of k in that many bytes of B.
  int64_t Depth(int64_t bytes) const {
    return IsPacked() ? 2 * bytes : bytes / SizeOf(weights.value_or(input));
  }

  // In the layout of inference.
  GemmProblem Of(GemmProblem problem) const {
    problem.input = input;
    problem.weights = weights;
    problem.a_scale = weights ? Scaling::kNone : scaling;
    problem.b_scale = scaling;
    problem.trans_b = true;
    if (scaling == Scaling::kMx) problem.k = (problem.k + 31) / 32 * 32;
    return problem;
  }
  Problems InLayouts(const GemmProblem& problem) const {
    return IsPacked() ? Problems{Of(problem)} : InEveryLayout({Of(problem)});
  }
};

inline constexpr Kind kScaledI8 = {"i8", DataType::kI8, Scaling::kPerRow};
inline constexpr Kind kBlockOcp = {"block_e4m3", DataType::kF8E4M3, Scaling::kBlock128};
inline constexpr Kind kBlockFnuz = {"block_e4m3fnuz", DataType::kF8E4M3Fnuz, Scaling::kBlock128};
inline constexpr Kind kMxfp8 = {"mxfp8", DataType::kF8E4M3, Scaling::kMx};
inline constexpr Kind kMxfp4 = {"mxfp4", DataType::kF4E2M1x2, Scaling::kMx};
inline constexpr auto kKinds =
    std::to_array<Kind>({{"bf16", DataType::kBf16, Scaling::kNone},
                         kScaledI8,
                         {"e4m3", DataType::kF8E4M3, Scaling::kPerRow},
                         {"e4m3fnuz", DataType::kF8E4M3Fnuz, Scaling::kPerRow},
                         kBlockOcp,
                         kBlockFnuz,
                         kMxfp8,
                         kMxfp4});

inline constexpr auto kWeightOnlyKinds = std::to_array<Kind>(
    {{"f16_by_e4m3", DataType::kF16, Scaling::kPerRow, DataType::kF8E4M3},
     {"f16_by_block_e4m3fnuz", DataType::kF16, Scaling::kBlock128, DataType::kF8E4M3Fnuz},
     {"f16_by_mxfp4", DataType::kF16, Scaling::kMx, DataType::kF4E2M1x2},
     {"bf16_by_block_e4m3", DataType::kBf16, Scaling::kBlock128, DataType::kF8E4M3},
     {"bf16_by_e4m3fnuz", DataType::kBf16, Scaling::kPerTensor, DataType::kF8E4M3Fnuz},
     {"bf16_by_mxfp4", DataType::kBf16, Scaling::kMx, DataType::kF4E2M1x2}});

inline std::vector<Kind> AllKinds() {
  std::vector<Kind> all(kKinds.begin(), kKinds.end());
  all.insert(all.end(), kWeightOnlyKinds.begin(), kWeightOnlyKinds.end());
  return all;
}

// In the strictest tier that the kind can reach.
inline void Add(Cases& cases, const std::string& family, const Kind& kind, const Problems& problems,
                const Procedure& procedure = CallEveryKernel) {
  cases.push_back(Make(family + "/" + kind.name, BitTier(kind.input), procedure, problems));
}

// The cases for quantised weights, the scales of checkpoints, and groups.
void AddServingCases(Cases& cases);
// The cases for scales, bias, narrow formats, preshuffled operands, batches and parts of k.
void AddOptionCases(Cases& cases);
// The cases for the digits of reproducible mode.
void AddReproducibleCases(Cases& cases);

}  // namespace lockstep::conformance::gemm
