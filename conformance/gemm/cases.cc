// The GEMM case list. docs/internals/conformance.md explains the less obvious families.
#include "conformance/gemm/cases.h"

#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/ops/gemm/dispatch.h"
#include "conformance/gemm/case_list.h"
#include "conformance/gemm/problem.h"
#include "conformance/gemm/procedures.h"
#include "conformance/support/reproducible.h"

namespace lockstep::conformance {
namespace gemm {
namespace {

using enum DataType;
using enum Tier;
constexpr std::array kInputs = {kF16, kBf16, kI8};
constexpr std::array kFloatOutputs = {kF16, kBf16, kF32};

GemmProblem WithInput(GemmProblem problem, DataType input) {
  problem.input = input;
  problem.output = IsFloat(input) ? input : kI32;
  return problem;
}

// One case per input type, compared bit for bit.
void AddPerType(Cases& cases, const std::string& family, const Procedure& procedure,
                Problems problems) {
  for (const DataType input : kInputs) {
    for (GemmProblem& problem : problems) problem = WithInput(problem, input);
    cases.push_back(
        Make(absl::StrCat(family, "/", DataTypeName(input)), BitTier(input), procedure, problems));
  }
}

// Aligned shapes, which every kernel serves. They fill the largest tile, spill into a second, and
// take more steps than any pipeline has slots, the last step being partial.
void AddTiles(Cases& cases) {
  for (const DataType input : kInputs) {
    for (int bits = 0; bits < 4; ++bits) {
      const bool tall = bits % 3 == 0;
      GemmProblem problem = {
          .m = tall ? 272 : 256, .n = tall ? 256 : 272, .k = 672 / SizeOf(input)};
      problem = WithTransposes(WithInput(problem, input), bits);
      const std::string variant = absl::StrCat(DataTypeName(input), "_", problem.Transposes());
      if (IsFloat(input)) problem.output = kFloatOutputs.at(bits % 3);
      cases.push_back(Make("tiles/" + variant, BitTier(input), CallEveryKernel, {problem}));
      if (!IsFloat(input)) continue;
      problem.m = problem.n = 80;
      problem.output = kFloatOutputs.at((bits + 2) % 3);
      cases.push_back(Make("accuracy/" + variant, kBounded, CallEveryKernel, {problem}));
    }
  }
}

void AddShapes(Cases& cases) {
  AddPerType(cases, "tails", CallEveryKernel,
             InEveryLayout({{.m = 37, .n = 203, .k = 75}, {.m = 700, .n = 9, .k = 5}}));
  AddPerType(cases, "edges", CallOnce,
             {{.m = 1, .n = 1, .k = 1},
              {.m = 127, .n = 129, .k = 63},
              {.m = 128, .n = 128, .k = 64},
              {.m = 129, .n = 127, .k = 129}});
  AddPerType(cases, "empty", CallEveryKernel,
             {{.m = 0, .n = 16, .k = 16},
              {.m = 16, .n = 0, .k = 16},
              {},
              {.m = 48, .n = 32, .k = 0},
              {.m = 5, .n = 3, .k = 0, .trans_a = true, .trans_b = true}});

  // A pipeline's prologue and drain differ with the number of steps.
  Problems depths;
  for (int steps = 1; steps <= 6; ++steps) {
    depths.push_back(WithTransposes({.m = 32, .n = 48, .k = 64 * steps}, steps));
  }
  cases.push_back(Make("depths/bf16", kExact, CallEveryKernel, depths));

  // 11 by 7 tiles, of 128 and of 256.
  cases.push_back(Make("tile_grid/small", kExact, CallOnce, {{.m = 1288, .n = 776, .k = 8}}));
  cases.push_back(
      Heavy(Make("tile_grid/large", kExact, CallEveryKernel, {{.m = 2568, .n = 1544, .k = 8}})));
  cases.push_back(
      Make("large_output/small", kExact, MultiplyOnes, {{.m = 2001, .n = 330, .k = 16}}));
  cases.push_back(Heavy(
      Make("large_output/past_4gib", kExact, MultiplyOnes, {{.m = 70001, .n = 33000, .k = 16}})));

  const auto with_m = [](int64_t m) { return GemmProblem{.m = m, .n = 24, .k = 1792}; };
  Problems every_m;
  for (int m = 1; m <= 600; ++m) every_m.push_back(with_m(m));
  cases.push_back(Make("any_m/query", kExact, QueryEveryM, {with_m(600)}));
  cases.push_back(Make("any_m/some", kExact, CallOnce, {with_m(1), with_m(131)}));
  cases.push_back(Heavy(Make("any_m/all", kExact, CallOnce, every_m)));
}

void AddPlacements(Cases& cases) {
  const MatrixPlace columns = {.min_ld = 1000, .offset = 40};
  AddPerType(
      cases, "views", CallEveryKernel,
      {{.m = 3, .n = 72, .k = 72, .a = columns, .b = columns, .c = columns},
       {.m = 1, .n = 72, .k = 72, .trans_b = true, .a = columns, .b = columns, .c = columns}});
  cases.push_back(
      Make("views/interleaved", kExact, InterleaveWithInputs, {{.m = 24, .n = 24, .k = 24}}));
  const MatrixPlace odd = {.pad = 1, .offset = 1};
  AddPerType(cases, "misaligned", CallOnce,
             InEveryLayout({{.m = 48, .n = 64, .k = 144, .a = odd, .b = {.offset = 3}, .c = odd}}));

  const MatrixPlace across = {.straddles_4gib = true};
  cases.push_back(
      Make("far/across_4gib_line", kExact, CallEveryKernel,
           InEveryLayout({{.m = 48, .n = 64, .k = 136, .a = across, .b = across, .c = across}})));
  // Each matrix in turn has many rows, far apart.
  const auto add_far = [&](const std::string& name, int64_t stride_bytes, int64_t rows) {
    const MatrixPlace far = {.min_ld = stride_bytes / SizeOf(kBf16)};
    cases.push_back(Make("far/" + name, kExact, CallEveryKernel,
                         {{.m = rows, .n = 8, .k = 8, .a = far, .c = far},
                          {.m = 8, .n = rows, .k = 8, .trans_b = true, .b = far},
                          {.m = 8, .n = 8, .k = rows, .trans_a = true, .a = far, .b = far}}));
  };
  // The first is the longest stride that kernels with 32-bit offsets accept.
  add_far("stride_under_8mib", (8 << 20) - 16, 520);
  add_far("stride_16mib", 16 << 20, 300);
  add_far("stride_over_4gib", (int64_t{1} << 32) + 64, 3);
  cases.push_back(Make("far/whole_steps", kExact, CallEveryKernel,
                       {{.m = 8, .n = 300, .k = 200, .trans_b = true, .b = {.min_ld = 8 << 20}}}));
}

void AddRounding(Cases& cases) {
  for (const DataType output : {kF16, kBf16}) {
    // Halfway between neighbours, upwards and downwards and for both signs, then just past half.
    const double half = UnitInLastPlace(output, 1) / 2;
    const std::array addends = {1.0,       3 * half, 1.0,   half, -1.0,
                                -3 * half, -1.0,     -half, 1.0,  half * 129 / 128};
    cases.push_back(Make(absl::StrCat("ties/", DataTypeName(output)), kExact, CallEveryKernel,
                         {{.m = 5,
                           .n = 1,
                           .k = 2,
                           .output = output,
                           .edit = RowSums([=](int64_t i) { return addends.at(i); }),
                           .answer = {1 + 4 * half, 1, -1 - 4 * half, -1, 1 + 2 * half}}}));
  }
  cases.push_back(Make(
      "sums/7000_ones", kExact, CallOnce,
      {{.m = 1, .n = 1, .k = 7000, .output = kF32, .edit = Constants(1, 1), .answer = {7000}}}));
  // The halves of k sum to 513, which bf16 cannot hold, and to -512.
  const auto halves = [](int64_t i) { return i < 513 ? 1 : i >= 1536 ? -1 : 0; };
  GemmProblem cancelling = {.m = 1, .n = 8, .k = 2048, .edit = RowSums(halves), .answer = {1}};
  cases.push_back(Make("sums/cancelling_halves", kExact, CallOnce, {cancelling}));
  cancelling.split_k = 2;
  cases.push_back(Make("sums/cancelling_parts", kExact, CallOnce, {cancelling}));
  const auto integers = [](int64_t k, double value, double answer) {
    return WithInput({.m = 3, .n = 5, .k = k, .edit = Constants(value, value), .answer = {answer}},
                     kI8);
  };
  cases.push_back(
      Make("sums/past_24_bits", kIdentical, CallEveryKernel, {integers(1111, 127, 17'919'319)}));
  cases.push_back(Heavy(Make("sums/wrapping", kIdentical, CallEveryKernel,
                             {integers(131'073, -128, -2'147'467'264)})));
  cases.push_back(Make("sums/long", kBounded, CallOnce,
                       {{.m = 19, .n = 50, .k = 6000},
                        {.m = 32, .n = 40, .k = 4096, .input = kF16, .output = kF32}}));
}

void AddSpecialValues(Cases& cases) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // Each must reach its own row or column of C and no other. Two lie in the tail of k.
  const auto not_finite = [](HostTensor& a, HostTensor& b) {
    a.Set(0, std::nan(""));
    a.Set(a.size() - 1, kInfinity);
    b.Set(b.size() - 2, -kInfinity);
    b.Set(b.size() - 3, 0);
  };
  const auto subnormal = [](HostTensor& a, HostTensor&) {
    Fill(a, [&](int64_t i) { return a.Get(i) * 16 * UnitInLastPlace(a.type(), 0); });
  };
  for (const DataType input : {kF16, kBf16}) {
    const auto add = [&](const std::string& name, const auto& edit) {
      cases.push_back(Make(absl::StrCat("special/", name, "_", DataTypeName(input)), kBounded,
                           CallEveryKernel,
                           {WithInput({.m = 40, .n = 48, .k = 72, .edit = edit}, input)}));
    };
    add("not_finite", not_finite);
    add("subnormal", subnormal);
  }
  // 65520 is the least value that rounds to infinity.
  constexpr std::array kAddends = {65504.0, 15.0, 65504.0, 16.0, -65504.0, -16.0};
  cases.push_back(Make("special/overflow_f16", kExact, CallEveryKernel,
                       {WithInput({.m = 3,
                                   .n = 1,
                                   .k = 2,
                                   .edit = RowSums([=](int64_t i) { return kAddends.at(i); }),
                                   .answer = {65504, kInfinity, -kInfinity}},
                                  kF16)}));
}

// Sums overflow in some orders, but not in that of k.
void AddOverflows(Cases& cases) {
  // Each row of A has -x, x and x, at places that move with the row.
  const auto three_terms = [](int64_t k, int64_t gap) {
    return RowSums([=](int64_t i) {
      const int64_t place = i % k - i / k % 8;
      return place == 0 ? -0x1.8p127 : place == gap || place == gap + 1 ? 0x1.8p127 : 0;
    });
  };
  const auto problem = [&](int64_t gap, DataType output, int split_k) {
    return GemmProblem{.m = 40,
                       .n = 19,
                       .k = 192,
                       .output = output,
                       .trans_b = true,
                       .split_k = split_k,
                       .edit = three_terms(192, gap),
                       .answer = {0x1.8p127}};
  };
  cases.push_back(Make("finite/partial_sums", kBounded, CallEveryKernel,
                       {problem(4, kBf16, 1), problem(32, kF32, 1)}));
  cases.push_back(Make("finite/parts", kBounded, CallOnce,
                       InEveryLayout({problem(130, kBf16, 2), problem(70, kF32, 3)})));
  // Both operands have a huge scale in the first block, in which A is zero.
  for (const Kind& kind : {kBlockOcp, kBlockFnuz, kMxfp8, kMxfp4}) {
    const auto zero_block = RowSums([](int64_t i) { return i % 256 < 128 ? 0 : 1; });
    const auto huge_first_block = [kind](GemmInputs& inputs) {
      const bool is_mx = kind.scaling == Scaling::kMx;
      for (HostTensor* scales : {&inputs.a_scale.values, &inputs.b_scale.values}) {
        const int64_t blocks = scales->shape()[1];
        Fill(*scales, [&](int64_t i) {
          const int exponent = i % blocks < blocks / 2 ? 100 : 0;
          return is_mx ? 127 + exponent : std::ldexp(1, exponent);
        });
      }
    };
    GemmProblem scaled = kind.Of({.m = 5,
                                  .n = 9,
                                  .k = 256,
                                  .edit = zero_block,
                                  .answer = {128},
                                  .edit_scales = huge_first_block});
    Problems problems = {scaled, scaled};
    problems[1].split_k = 2;
    cases.push_back(
        Make(std::string("finite/scales_") + kind.name, kBounded, CallEveryKernel, problems));
  }
}

void AddCalls(Cases& cases) {
  const GemmProblem small = {.m = 32, .n = 48, .k = 80};
  AddPerType(cases, "options", TryOptions, {small});
  cases.push_back(Make("bad_arguments/bf16", kExact, TryBadArguments, {small}));
  const auto repeats = [](int calls) {
    return Make(absl::StrCat("repeats/", calls), kBounded,
                [=](const GemmProblem& problem, Trial& trial) {
                  return CallRepeatedly(problem, trial, calls);
                },
                {{.m = 75, .n = 330, .k = 1536, .output = kF32}});
  };
  cases.push_back(repeats(3));
  cases.push_back(Heavy(repeats(400)));
}

GemmProblem RandomProblem(Random& random, Tier tier) {
  // Half of the problems keep to 16 elements throughout, and so reach the aligned kernels.
  const int64_t unit = random.Integer(0, 1) == 0 ? 1 : 16;
  const auto draw = [&](int64_t lowest, int64_t highest) {
    return unit * random.Integer((lowest + unit - 1) / unit, highest / unit);
  };
  const auto place = [&] { return MatrixPlace{.pad = draw(0, 40), .offset = draw(0, 40)}; };
  // Short bf16 sums are mostly exact in f32, which leaves too few errors for a steady RMS.
  const int64_t least_k = tier == kBounded ? 64 : 1;
  GemmProblem problem = {.m = draw(1, 200),
                         .n = draw(1, 200),
                         .k = draw(least_k, 300),
                         .a = place(),
                         .b = place(),
                         .c = place()};
  problem = WithTransposes(problem, random.Integer(0, 3));
  if (tier == kIdentical) return WithInput(problem, kI8);
  problem.input = kInputs.at(random.Integer(0, 1));
  problem.output = kFloatOutputs.at(random.Integer(0, 2));
  return problem;
}

Case RandomMix(const std::string& family, Tier tier, int count) {
  return {
      .name = absl::StrCat(family, "/", TierName(tier)), .tier = tier, .run = [=](Trial& trial) {
        Problems problems(count);
        for (GemmProblem& problem : problems) problem = RandomProblem(trial.random, tier);
        return ApplyToEach<GemmProblem>(CallEveryKernel, problems, trial);
      }};
}

// Most sums of the first problem stay finite. The second has sums that are subnormal or -0.
Problems WithAnyBits(const Kind& kind) {
  Problems problems = kind.InLayouts({.m = 70, .n = 130, .k = 160, .bias = kF16, .any_bits = 300});
  for (size_t i = 0; i < problems.size(); ++i)
    problems[i].output = i % 3 == 0 ? kF32 : i % 3 == 1 ? kF16 : kBf16;
  problems.push_back(kind.Of({.m = 40, .n = 40, .k = 3, .output = kF32, .any_bits = 1}));
  for (GemmProblem& problem : problems) problem.numerics = Numerics::kReproducible;
  return problems;
}

// Most of those sums take the exact path, which is slow, and the same code in every kernel.
absl::Status CallEveryKernelInOneLayout(const GemmProblem& problem, Trial& trial) {
  return problem.Transposes() == "nt" ? CallEveryKernel(problem, trial) : CallOnce(problem, trial);
}

// docs/internals/conformance.md says what these are there to catch. The others must be there
// already.
void AddNumericsCases(Cases& cases) {
  AddReproducibleTwins({"accuracy", "empty", "misaligned", "far", "ties", "special", "finite",
                        "graph", "scaled_tails", "preshuffled/bf16", "batches/mxfp4", "scales",
                        "all_scale_codes", "all_codes/e4m3", "all_codes/e4m3fnuz", "random/bounded",
                        "weight_only_accuracy", "groups_accuracy", "bf16_scales"},
                       {"tiles",
                        "tails",
                        "edges",
                        "depths",
                        "tile_grid",
                        "views",
                        "sums",
                        "scaled_tiles",
                        "scaled_accuracy",
                        "skinny",
                        "preshuffled",
                        "preshuffled_layouts",
                        "batches",
                        "scale_orders",
                        "random_options",
                        "random_options_many",
                        "random_many/bounded",
                        "weight_only",
                        "groups",
                        "many_groups",
                        "random_groups",
                        "mx_tails"},
                       cases);
  for (const Kind& kind : AllKinds()) {
    cases.push_back(Make(std::string("reproducible/any_bits_") + kind.name, kIdentical,
                         CallEveryKernelInOneLayout, WithAnyBits(kind)));
  }
  cases.push_back(Make("reproducible/any_bits_f16", kIdentical, CallEveryKernelInOneLayout,
                       WithAnyBits({"f16", kF16, Scaling::kNone})));
  cases.push_back(
      Make("reproducible/negative_zero", kIdentical, CallEveryKernel,
           {{.m = 3, .n = 5, .k = 19, .output = kF32, .edit = Constants(-0x1p-100, 0x1p-100)}}));
  cases.push_back(Make("reproducible/long", kIdentical, CallOnce,
                       {{.m = 3, .n = 20, .k = 16411, .output = kF32, .split_k = kAutoSplitK}}));

  for (const Kind& kind : AllKinds()) {
    if (kind.input == kI8) continue;
    const GemmProblem problem = {.m = kind.weights ? 70 : 144,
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

std::vector<std::string> KernelNames(const Package& package) {
  std::vector<std::string> names = {GemmReduceKernel(kBf16),
                                    GemmReduceKernel(kI8),
                                    kGemmPreshuffleKernel,
                                    kGemmTileScalesKernel,
                                    reproducible::gemm::kDecodeKernel,
                                    reproducible::gemm::kStreamKernel,
                                    reproducible::gemm::kDirectKernel,
                                    reproducible::gemm::kSliceKernel,
                                    reproducible::gemm::kTiledKernel,
                                    reproducible::gemm::kOneNanKernel};
  for (const GemmKernel& kernel : package.gemm_dispatcher().kernels())
    names.emplace_back(kernel.name);
  return names;
}

Cases AllCases() {
  // This comes first so that the captured call is also the one that loads the kernels.
  Cases cases = {Make("graph/cold_capture", kBounded, ReplayGraph, {{.m = 32, .n = 40, .k = 56}})};
  AddTiles(cases);
  AddShapes(cases);
  AddPlacements(cases);
  AddRounding(cases);
  AddSpecialValues(cases);
  AddOverflows(cases);
  AddCalls(cases);
  AddOptionCases(cases);
  AddServingCases(cases);
  for (const Tier tier : {kIdentical, kExact, kBounded}) {
    cases.push_back(RandomMix("random", tier, 4));
    cases.push_back(Heavy(RandomMix("random_many", tier, 100)));
  }
  AddNumericsCases(cases);
  AddReproducibleCases(cases);
  // The worst-case bound is loosest here, and the RMS check does the work.
  cases.push_back(
      Make("longest/k", kBounded, CallOnce, {{.m = 32, .n = 32, .k = 32768 + 8, .trans_b = true}}));
  return cases;
}

}  // namespace
}  // namespace gemm

Operator GemmOperator() {
  return {.name = "gemm", .cases = gemm::AllCases(), .kernels = gemm::KernelNames};
}

}  // namespace lockstep::conformance
