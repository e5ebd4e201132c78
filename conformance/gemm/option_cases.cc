// docs/internals/conformance.md explains the less obvious families.
#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/gemm/case_list.h"
#include "conformance/gemm/problem.h"
#include "conformance/gemm/procedures.h"

namespace lockstep::conformance::gemm {
namespace {

using enum DataType;
using enum Scaling;
using enum Tier;

void AddShapes(Cases& cases, const Kind& kind) {
  // Past the largest tile and the deepest ring.
  const int64_t k = kind.scaling == kMx ? kind.Depth(1024) - 128 : kind.Depth(976);
  Problems tiles = {kind.Of({.m = 264, .n = 272, .k = k, .output = kF32, .bias = kF32})};
  std::ranges::copy(kind.InLayouts({.m = 144, .n = 112, .k = kind.Depth(272), .bias = kBf16}),
                    std::back_inserter(tiles));
  Add(cases, "scaled_tiles", kind, tiles);

  Problems tails = kind.InLayouts({.m = 37, .n = 203, .k = 75, .output = kF16, .bias = kF16});
  tails.push_back(kind.Of({.m = 37, .n = 203, .k = 128, .bias = kF32}));
  tails.push_back(
      kind.Of({.m = 70, .n = 9, .k = 5, .a = {.pad = 1, .offset = 1}, .c = {.pad = 1}}));
  tails.push_back(kind.Of({.m = 5, .n = 19, .k = 0, .bias = kF32}));
  tails.push_back(kind.Of({.m = 0, .n = 19, .k = 64, .bias = kF32}));
  Add(cases, "scaled_tails", kind, tails);

  if (kind.input == kI8) return;
  cases.push_back(Make(absl::StrCat("scaled_accuracy/", kind.name), kBounded, CallEveryKernel,
                       {kind.Of({.m = 40, .n = 144, .k = 384, .bias = kBf16})}));
}

void AddLayouts(Cases& cases, const Kind& kind) {
  const GemmTiles aiter = GemmTiles::Aiter(kind.input);
  const GemmTiles wide = {32, 64 / SizeOf(kind.input)};
  const int64_t k = kind.scaling == kMx ? 384 : kind.Depth(320);
  Add(cases, "preshuffled", kind,
      {kind.Of({.m = 21, .n = 272, .k = k, .b_tiles = aiter}),
       kind.Of(
           {.m = 80, .n = 48, .k = k, .a_tiles = aiter, .b_tiles = {16, wide.depth}, .split_k = 2}),
       kind.Of({.m = 32,
                .n = 96,
                .k = k,
                .a_tiles = wide,
                .b_tiles = GemmTiles::Aiter(kind.input, 32)})});

  const MatrixPlace gaps = {.batch_pad = 48};
  const MatrixPlace beside = {.side_by_side = true};
  Add(cases, "batches", kind,
      {kind.Of({.m = 33, .n = 40, .k = 256, .a = gaps, .c = gaps, .bias = kF32, .batch = 3}),
       kind.Of({.m = 7,
                .n = 136,
                .k = 512,
                .a = beside,
                .c = beside,
                .bias = kF16,
                .batch = 2,
                .shares_b = true,
                .split_k = 2})});

  // Uneven parts, and more parts than steps.
  Add(cases, "split_k", kind,
      {kind.Of(
           {.m = 19, .n = 50, .k = kind.Depth(896), .output = kF32, .bias = kBf16, .split_k = 3}),
       kind.Of({.m = 3, .n = 259, .k = kind.Depth(300), .output = kF16, .split_k = 64})});

  Problems skinny;
  for (const int m : {1, 16, 33, 65, 128})
    skinny.push_back(kind.Of({.m = m, .n = 136, .k = 1280, .split_k = kAutoSplitK}));
  Add(cases, "skinny", kind, skinny, CallOnce);
}

GemmProblem InOrder(ScaleOrder order, GemmProblem problem) {
  problem.a_scale_order = problem.b_scale_order = order;
  return problem;
}

void AddScales(Cases& cases) {
  for (const DataType input : {kI8, kF8E4M3, kF16}) {
    Problems problems;
    for (int i = 0; i < 9; ++i) {
      constexpr std::array kOuter = {kNone, kPerTensor, kPerRow};
      constexpr std::array kTypes = {kF16, kBf16, kF32};
      problems.push_back({.m = 35,
                          .n = 43,
                          .k = 16,
                          .input = input,
                          .output = kTypes.at((i + i / 3) % 3),
                          .trans_b = true,
                          .a_scale = kOuter.at(i / 3),
                          .b_scale = kOuter.at(i % 3)});
      if (i % 2 == 1) problems.back().bias = kTypes.at(i / 3);
    }
    Add(cases, "scales", {DataTypeName(input), input}, problems, CallOnce);
  }
  for (const Kind& kind : {kBlockOcp, kBlockFnuz}) {
    Add(cases, "scale_orders", kind,
        {InOrder(ScaleOrder::kTransposed, kind.Of({.m = 70, .n = 264, .k = 400})),
         InOrder(ScaleOrder::kTransposed, kind.Of({.m = 9, .n = 130, .k = 256, .scale_pad = 3})),
         kind.Of({.m = 9, .n = 130, .k = 256, .scale_pad = 1})});
  }
  for (const Kind& kind : {kMxfp8, kMxfp4}) {
    Problems problems = {kind.Of({.m = 9, .n = 40, .k = 256, .scale_pad = 4}),
                         kind.Of({.m = 9, .n = 40, .k = 256, .scale_pad = 1})};
    for (const ScaleOrder order : {ScaleOrder::kTiled32x4, ScaleOrder::kInterleaved32x8}) {
      problems.push_back(InOrder(order, kind.Of({.m = 150, .n = 145, .k = 512})));
      problems.push_back(InOrder(order, kind.Of({.m = 17, .n = 40, .k = 288, .scale_pad = 8})));
    }
    Add(cases, "scale_orders", kind, problems);
  }
}

// With f32 output and one distinct product, the bound is far below the distance between codes.
void AddCodes(Cases& cases) {
  const auto every_pair = [](HostTensor& a, HostTensor& b) {
    for (int64_t i = 0; i < a.size(); ++i) a.bytes()[i] = i / a.shape()[1];
    for (int64_t i = 0; i < b.size(); ++i) b.bytes()[i] = i % b.shape()[1];
  };
  const auto unit_scales = [](GemmInputs& inputs) {
    for (HostScales* scales : {&inputs.a_scale, &inputs.b_scale})
      Fill(scales->values, [&](int64_t) { return scales->kind == kMx ? 127 : 1; });
  };
  for (const Kind& kind : kKinds) {
    if (kind.input != kF8E4M3 && kind.input != kF8E4M3Fnuz) continue;
    cases.push_back(Make(absl::StrCat("all_codes/", kind.name), kBounded, CallEveryKernel,
                         {kind.Of({.m = 256,
                                   .n = 256,
                                   .k = kind.scaling == kMx ? 128 : 16,
                                   .output = kF32,
                                   .edit = every_pair,
                                   .edit_scales = unit_scales})}));
  }
  // Row i has scale code i in each block, and a single value of one half.
  const auto one_half = RowSums([](int64_t i) { return i % 128 == i / 128 % 128 ? 0.5 : 0; });
  const auto every_scale = [](GemmInputs& inputs) {
    Fill(inputs.a_scale.values, [](int64_t i) { return i / 4; });
    Fill(inputs.b_scale.values, [](int64_t) { return 127; });
  };
  for (const Kind& kind : {kMxfp8, kMxfp4}) {
    cases.push_back(Make(absl::StrCat("all_scale_codes/", kind.name), kBounded, CallEveryKernel,
                         {kind.Of({.m = 256,
                                   .n = 3,
                                   .k = 128,
                                   .output = kF32,
                                   .edit = one_half,
                                   .answer = {0x1p-128, 0x1p-128, 0x1p-128, 0x1p-127},
                                   .edit_scales = every_scale})}));
  }
}

void AddPreshuffling(Cases& cases) {
  for (const DataType input : {kI8, kF8E4M3, kF8E4M3Fnuz}) {
    const GemmProblem problem = {
        .m = 64, .n = 96, .k = 192, .input = input, .output = input == kI8 ? kI32 : kF32};
    const Kind kind = {DataTypeName(input), input};
    Add(cases, "instructions", kind, {problem}, TryPreshuffledInstructions);
    GemmProblem large = problem;
    large.m = large.n = 256;
    large.k = 512;
    Add(cases, "instructions_large", kind, {large}, TryPreshuffledInstructions);
    cases.back().heavy = true;
  }
  // Tiles with k down their rows, in every kernel.
  for (const DataType input : {kBf16, kI8}) {
    const GemmTiles tiles = {16, 128 / SizeOf(input)};
    Add(cases, "preshuffled_layouts", {DataTypeName(input), input},
        InEveryLayout({{.m = 48,
                        .n = 160,
                        .k = 3 * tiles.depth,
                        .input = input,
                        .a_tiles = tiles,
                        .b_tiles = GemmTiles::Aiter(input, 32)}}));
  }
  cases.push_back(
      Make("preshuffle_routine/all", kIdentical, ShuffleOnDevice,
           {{.n = 48, .k = 176, .input = kI8, .trans_b = true, .b_tiles = GemmTiles::Aiter(kI8)},
            {.n = 64, .k = 96, .input = kI8, .b_tiles = GemmTiles::ForB(kI8, {32, 32, 32})},
            {.n = 32,
             .k = 96,
             .input = kF4E2M1x2,
             .trans_b = true,
             .b_tiles = GemmTiles::ForB(kF4E2M1x2, {32, 32, 64})},
            {.n = 80, .k = 96, .b_tiles = GemmTiles::ForB(kBf16, {16, 16, 16}, 2)}}));
}

void AddCalls(Cases& cases) {
  const GemmProblem split = {.m = 19, .n = 50, .k = 6000, .bias = kF32, .split_k = 11};
  cases.push_back(Make("split_k/layouts", kExact, CallEveryKernel,
                       InEveryLayout({{.m = 24, .n = 40, .k = 328, .split_k = 4}})));
  cases.push_back(Make(
      "split_k/repeats", kBounded,
      [](const GemmProblem& problem, Trial& trial) { return CallRepeatedly(problem, trial, 3); },
      {split}));
  cases.push_back(Make("split_k/past_24_bits", kIdentical, CallOnce,
                       {{.m = 3,
                         .n = 5,
                         .k = 1111,
                         .input = kI8,
                         .output = kI32,
                         .split_k = 5,
                         .edit = Constants(127, 127),
                         .answer = {17'919'319}}}));
  cases.push_back(Make("split_k/small_workspace", kExact, ShrinkWorkspace,
                       {{.m = 4, .n = 40, .k = 65536, .trans_b = true, .split_k = kAutoSplitK}}));
  cases.push_back(Make("graph/split_k", kIdentical, ReplayGraph,
                       {kScaledI8.Of({.m = 9, .n = 40, .k = 272, .split_k = 2})}));
  const MatrixPlace far = {.batch_pad = (int64_t{1} << 32) + 16};
  Add(cases, "far_batches", kScaledI8,
      {kScaledI8.Of({.m = 8, .n = 8, .k = 16, .a = far, .b = far, .c = far, .batch = 2})});
  Add(cases, "bad_arguments", kMxfp4,
      {kMxfp4.Of({.m = 16, .n = 48, .k = 512, .bias = kF32, .batch = 2, .split_k = 2})},
      TryBadOptions);
}

GemmProblem RandomProblem(Random& random, const Kind& kind) {
  const auto flip = [&] { return random.Integer(0, 1) == 1; };
  const bool tiled = flip();
  const int64_t unit = tiled || flip() ? 128 : 1;
  const int64_t side = tiled ? 16 : 1;
  GemmProblem problem = kind.Of({.m = side * random.Integer(1, 160 / side),
                                 .n = side * random.Integer(1, 300 / side),
                                 .k = unit * random.Integer(1, 700 / unit),
                                 .output = flip() ? kBf16 : kF32,
                                 .c = {.pad = random.Integer(0, 9)},
                                 .batch = random.Integer(1, 2),
                                 .shares_b = flip(),
                                 .split_k = static_cast<int>(random.Integer(1, 3))});
  if (!kind.IsPacked() && flip()) problem = WithTransposes(problem, random.Integer(0, 3));
  if (flip()) problem.bias = kF16;
  if (tiled) problem.b_tiles = {16, (16 << random.Integer(0, 2)) / SizeOf(problem.TypeOfB())};
  if (tiled && flip()) problem.a_tiles = GemmTiles::Aiter(kind.input);
  return problem;
}

Case RandomMix(const std::string& family, const Kind& kind, int count) {
  const Tier tier = BitTier(kind.input);
  return {.name = absl::StrCat(family, "/", kind.name), .tier = tier, .run = [=](Trial& trial) {
            Problems problems(count);
            for (GemmProblem& problem : problems) problem = RandomProblem(trial.random, kind);
            return ApplyToEach<GemmProblem>(CallEveryKernel, problems, trial);
          }};
}

}  // namespace

void AddOptionCases(Cases& cases) {
  for (const Kind& kind : kKinds) AddShapes(cases, kind);
  for (const Kind& kind : kKinds) AddLayouts(cases, kind);
  AddScales(cases);
  AddCodes(cases);
  AddPreshuffling(cases);
  AddCalls(cases);
  for (const Kind& kind : kKinds) cases.push_back(RandomMix("random_options", kind, 1));
  for (const Kind& kind : AllKinds())
    cases.push_back(Heavy(RandomMix("random_options_many", kind, 12)));
}

}  // namespace lockstep::conformance::gemm
