// The kinds of product that the lists of GEMM cases go through.
#pragma once

#include <array>
#include <cstdint>

#include "conformance/gemm/case_makers.h"
#include "conformance/gemm/problem.h"

namespace lockstep::conformance::gemm {

// An input type with its scales.
struct Kind {
  const char* name;
  DataType input;
  Scaling scaling;

  bool IsPacked() const { return input == DataType::kF4E2M1x2; }
  // The values of k in that many bytes.
  int64_t Depth(int64_t bytes) const { return IsPacked() ? 2 * bytes : bytes / SizeOf(input); }

  // In the layout of inference.
  GemmProblem Of(GemmProblem problem) const {
    problem.input = input;
    problem.a_scale = problem.b_scale = scaling;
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

}  // namespace lockstep::conformance::gemm
