// docs/reproducible.md says what each family is there to catch.
#include "conformance/gemm/numerics_cases.h"

#include <string>

#include "conformance/gemm/kinds.h"
#include "conformance/gemm/problem.h"
#include "conformance/gemm/procedures.h"
#include "conformance/reproducible.h"

namespace lockstep::conformance::gemm {
namespace {

using enum DataType;
using enum Tier;

// Most sums of the first problem stay finite. The second has sums that are subnormal or -0.
Problems WithAnyBits(const Kind& kind) {
  Problems problems = kind.InLayouts({.m = 70, .n = 130, .k = 160, .bias = kF16, .any_bits = 300});
  for (size_t i = 0; i < problems.size(); ++i)
    problems[i].output = i % 3 == 0 ? kF32 : i % 3 == 1 ? kF16 : kBf16;
  problems.push_back(kind.Of({.m = 40, .n = 40, .k = 3, .output = kF32, .any_bits = 1}));
  for (GemmProblem& problem : problems) problem.numerics = Numerics::kReproducible;
  return problems;
}

}  // namespace

void AddNumericsCases(Cases& cases) {
  AddReproducibleTwins(
      {"accuracy", "empty", "misaligned", "far", "ties", "special", "graph", "scaled_tails",
       "preshuffled/bf16", "batches/mxfp4", "scales", "all_scale_codes", "all_codes/e4m3",
       "all_codes/e4m3fnuz", "random/bounded"},
      {"tiles", "tails", "edges", "depths", "tile_grid", "views", "sums", "scaled_tiles",
       "scaled_accuracy", "skinny", "preshuffled", "preshuffled_layouts", "batches", "scale_orders",
       "random_options", "random_options_many", "random_many/bounded"},
      cases);
  for (const Kind& kind : kKinds) {
    cases.push_back(Make(std::string("reproducible/any_bits_") + kind.name, kIdentical,
                         CallEveryKernel, WithAnyBits(kind)));
  }
  cases.push_back(Make("reproducible/any_bits_f16", kIdentical, CallEveryKernel,
                       WithAnyBits({"f16", kF16, Scaling::kNone})));
  cases.push_back(
      Make("reproducible/negative_zero", kIdentical, CallEveryKernel,
           {{.m = 3, .n = 5, .k = 19, .output = kF32, .edit = Constants(-0x1p-100, 0x1p-100)}}));
  cases.push_back(Make("reproducible/long", kIdentical, CallOnce,
                       {{.m = 3, .n = 20, .k = 16411, .output = kF32, .split_k = kAutoSplitK}}));

  for (const Kind& kind : kKinds) {
    if (kind.input == kI8) continue;
    const GemmProblem problem = {.m = 144,
                                 .n = 48,
                                 .k = kind.Depth(1024),
                                 .output = kF32,
                                 .split_k = kAutoSplitK,
                                 .numerics = Numerics::kBatchInvariant};
    Problems problems = kind.InLayouts(problem);
    problems.push_back(kind.Of(problem));
    problems.back().split_k = 3;
    cases.push_back(
        Make(std::string("batch_invariant/") + kind.name, kBounded, TakeFewerRows, problems));
  }
}

}  // namespace lockstep::conformance::gemm
