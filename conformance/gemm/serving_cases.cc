// Quantised weights, scales as checkpoints store them, and the groups of a mixture of experts.
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/gemm.h"
#include "common/ops/gemm/call.h"
#include "common/ops/gemm/dispatch.h"
#include "common/runtime/status_macros.h"
#include "conformance/gemm/case_list.h"
#include "conformance/gemm/checked_call.h"
#include "conformance/gemm/problem.h"
#include "conformance/gemm/procedures.h"
#include "conformance/gemm/steps.h"
#include "conformance/support/device_buffer.h"

namespace lockstep::conformance::gemm {
namespace {

using enum DataType;
using enum Scaling;
using enum Tier;

void AddBounded(Cases& cases, const std::string& family, const Kind& kind, const Problems& problems,
                const Procedure& procedure = CallEveryKernel) {
  cases.push_back(Make(absl::StrCat(family, "/", kind.name), kBounded, procedure, problems));
}

void AddWeightOnly(Cases& cases, const Kind& kind) {
  const GemmTiles tiles = GemmTiles::Aiter(*kind.weights);
  Problems problems = kind.InLayouts({.m = 19, .n = 37, .k = 75, .output = kF16, .bias = kF16});
  problems.insert(
      problems.end(),
      {kind.Of({.m = 70, .n = 264, .k = 416, .output = kF32, .bias = kF32}),
       kind.Of({.m = 1, .n = 24, .k = 2848}), kind.Of({.m = 5, .n = 19, .k = 0, .bias = kF32}),
       kind.Of(
           {.m = 9, .n = 21, .k = 160, .a = {.pad = 1, .offset = 1}, .b = {.pad = 3, .offset = 1}}),
       kind.Of({.m = 7, .n = 48, .k = 384, .b_tiles = tiles, .batch = 2, .split_k = 2})});
  Add(cases, "weight_only", kind, problems);
  AddBounded(cases, "weight_only_accuracy", kind,
             {kind.Of({.m = 17, .n = 136, .k = 288, .bias = kBf16})});

  // Column j has code j, or for e2m1 scale code j. A has one value, with all its digits set.
  const auto every_code = [packed = kind.IsPacked()](HostTensor& a, HostTensor& b) {
    Fill(a, [](int64_t i) { return i == 5 ? 0.25 - 0x1p-13 : 0; });
    for (int64_t i = 0; i < b.size(); ++i) b.bytes()[i] = i % 256;
    if (packed) Fill(b, [](int64_t i) { return E2m1Value(static_cast<int>(i % 4)); });
  };
  const auto every_scale = [](GemmInputs& inputs) {
    const bool is_mx = inputs.b_scale.kind == kMx;
    Fill(inputs.b_scale.values, [&](int64_t i) { return is_mx ? i / 4 : 1; });
  };
  AddBounded(cases, "all_weight_codes", kind,
             {kind.Of({.m = 1,
                       .n = 256,
                       .k = 128,
                       .output = kF32,
                       .edit = every_code,
                       .edit_scales = every_scale})});
}

// The library copies the scales only for long products, but for any that is given a kernel.
absl::Status OfferRoomForScales(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  LOCKSTEP_RETURN_IF_ERROR(PlainCall(gemm, trial).status());
  GemmArgs args = gemm.args();
  args.split_k = kAutoSplitK;
  args.workspace_bytes = TiledScaleBytes(args);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer workspace,
                            DeviceBuffer::Poisoned(args.workspace_bytes));
  args.workspace = workspace.data();
  LOCKSTEP_RETURN_IF_ERROR(
      CallOtherKernels(args, trial, [&] { return gemm.TakeResult(trial).status(); }));
  std::vector<uint8_t> copies(args.workspace_bytes);
  LOCKSTEP_RETURN_IF_ERROR(workspace.Read(copies));
  if (!IsPoison(copies)) trial.findings.kernels.emplace(kGemmTileScalesKernel);
  return absl::OkStatus();
}

// In the order of k, the first row's sum is the largest f16. In some others it rounds to infinity.
absl::Status OverflowOnNarrowing(const GemmProblem& problem, Trial& trial) {
  const auto first_row = [&](double neighbour) -> absl::StatusOr<std::vector<double>> {
    GemmProblem with = problem;
    with.edit = RowSums([=](int64_t i) {
      if (i >= problem.k) return neighbour;
      return i == 0 ? 65280.0 : i == 1 ? 239.0 : i == 2 ? 0.99609375 : 0x1p-10;
    });
    LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(with, trial));
    std::vector<double> results;
    const auto take = [&]() -> absl::Status {
      LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor c, gemm.TakeC());
      results.push_back(c.Get(0));
      return absl::OkStatus();
    };
    LOCKSTEP_RETURN_IF_ERROR(trial.package.gemm(gemm.args(), nullptr));
    LOCKSTEP_RETURN_IF_ERROR(take());
    LOCKSTEP_RETURN_IF_ERROR(CallOtherKernels(gemm.args(), trial, take));
    return results;
  };
  for (const double neighbour : {0.0, std::nan("")}) {
    LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<double> results, first_row(neighbour));
    if (std::ranges::all_of(results, [](double c) { return c == 65504; })) continue;
    return absl::DataLossError(
        absl::StrCat("beside a row of ", neighbour, ", c[0, 0] is not 65504"));
  }
  return absl::OkStatus();
}

void AddCheckpointScales(Cases& cases) {
  for (const Kind& kind : {kMxfp8, kMxfp4}) {
    Add(cases, "copied_scales", kind,
        {kind.Of({.m = 37, .n = 70, .k = 416, .scale_pad = 1}),
         kind.Of({.m = 37, .n = 70, .k = 256, .a_scale_order = ScaleOrder::kTiled32x4})},
        OfferRoomForScales);
  }
  for (const Kind& kind : AllKinds()) {
    if (kind.scaling == kNone) continue;
    Problems problems;
    if (kind.scaling == kMx) {
      // One to three scales in the last dword of a row.
      for (const int64_t k : {32, 160, 320, 480})
        problems.push_back(kind.Of({.m = 35, .n = 41, .k = k}));
      Add(cases, "mx_tails", kind, problems);
      continue;
    }
    for (const int64_t k : {128, 384})
      problems.push_back(
          kind.Of({.m = 19, .n = 136, .k = k, .a_scale_type = kBf16, .b_scale_type = kBf16}));
    problems.push_back(kind.Of({.m = 5, .n = 9, .k = 256, .split_k = 2, .b_scale_type = kBf16}));
    if (kind.scaling == kBlock128 && !kind.weights) {
      problems.push_back(problems[1]);
      problems.back().a_scale_order = problems.back().b_scale_order = ScaleOrder::kTransposed;
    }
    Add(cases, "bf16_scales", kind, problems);
  }
}

GemmProblem Grouped(GemmProblem problem, int64_t spare_rows = 0) {
  problem.m = problem.GroupOffsets().back() + spare_rows;
  return problem;
}

// Moves B, with its scales and bias, on by that many groups.
void AdvanceWeights(GemmArgs& args, int64_t groups) {
  const auto advance = [&](const void*& data, int64_t stride, int bytes) {
    if (data != nullptr) data = static_cast<const char*>(data) + groups * stride * bytes;
  };
  GemmScale& scale = args.b_scale;
  advance(args.b, args.b_batch_stride, SizeOf(args.b_type.value_or(args.input_type)));
  advance(scale.data, scale.batch_stride, scale.kind == kMx ? 1 : SizeOf(scale.type));
  advance(args.bias, args.bias_batch_stride, SizeOf(args.bias_type));
}

// A group's rows have the bits that a plain product with its weights gives them.
absl::Status MultiplyByEachExpert(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor grouped, PlainCall(gemm, trial));
  const std::vector<int32_t> offsets = problem.GroupOffsets();
  const int64_t row_bytes = problem.n * SizeOf(problem.output);
  HostTensor assembled = grouped;
  for (int64_t group = std::ssize(problem.groups) - 1; group >= 0; --group) {
    GemmArgs args = gemm.args();
    args.groups.reset();
    args.m = offsets[group + 1];
    AdvanceWeights(args, group);
    LOCKSTEP_RETURN_IF_ERROR(trial.package.gemm(args, nullptr));
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor alone, gemm.TakeC());
    std::ranges::copy(alone.bytes().first(args.m * row_bytes), assembled.bytes().begin());
  }
  return ExpectSameBits(grouped, assembled);
}

absl::StatusOr<DeviceBuffer> OnDevice(const std::vector<int32_t>& indices) {
  return DeviceBuffer::CopyOf(IndexTensor(indices).bytes());
}

// The problem's one group becomes the second of four, and the others' weights lie in no allocation.
absl::Status LeaveEmptyGroupsUnmapped(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  const auto m = static_cast<int32_t>(problem.m);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer offsets, OnDevice({0, 0, m, m, m}));
  GemmArgs args = gemm.args();
  args.groups = {.count = 4, .offsets = reinterpret_cast<const int32_t*>(offsets.data())};
  args.b_batch_stride = args.b_scale.batch_stride = args.bias_batch_stride = int64_t{1} << 38;
  AdvanceWeights(args, -1);
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor c, Call(gemm, args, trial));
  trial.findings.digest.Add(c, trial.tier);
  return CallOtherKernels(args, trial, [&] { return gemm.TakeResult(trial).status(); });
}

GemmProblem RandomGroups(Random& random, const Kind& kind) {
  const auto flip = [&] { return random.Integer(0, 1) == 1; };
  GemmProblem problem = kind.Of({.n = random.Integer(1, 200),
                                 .k = flip() ? 32 * random.Integer(1, 16) : random.Integer(1, 300),
                                 .output = flip() ? kBf16 : kF32,
                                 .groups = std::vector<int64_t>(random.Integer(1, 9)),
                                 .first_row = random.Integer(0, 40),
                                 .a_rows = flip() ? random.Integer(1, 99) : 0});
  for (int64_t& rows : problem.groups) rows = random.Integer(0, flip() ? 2 : 90);
  if (flip()) problem.bias = kBf16;
  return Grouped(problem, random.Integer(1, 40));
}

void AddGroups(Cases& cases, const Kind& kind) {
  const std::vector<int64_t> sizes = {0, 33, 1, 0, 0, 18, 0};
  Add(cases, "groups", kind,
      {Grouped(kind.Of({.n = 40, .k = 288, .bias = kF32, .groups = sizes, .first_row = 3}), 2),
       Grouped(kind.Of({.n = 136, .k = 160, .groups = {2, 0, 19}, .a_rows = 11}), 1)});
  Add(cases, "empty_groups", kind,
      {Grouped(kind.Of({.n = 24, .k = 256, .bias = kF32, .groups = {3}}))},
      LeaveEmptyGroupsUnmapped);
  cases.push_back(Heavy({.name = absl::StrCat("random_groups/", kind.name),
                         .tier = BitTier(kind.input),
                         .run = [=](Trial& trial) {
                           Problems problems(8);
                           for (GemmProblem& p : problems) p = RandomGroups(trial.random, kind);
                           return ApplyToEach<GemmProblem>(CallEveryKernel, problems, trial);
                         }}));
  if (kind.input == kI8) return;
  AddBounded(cases, "groups_accuracy", kind,
             {Grouped(kind.Of({.n = 24,
                               .k = 1024,
                               .output = kF32,
                               .split_k = kAutoSplitK,
                               .numerics = Numerics::kBatchInvariant,
                               .groups = {1, 0, 70, 5}}))},
             MultiplyByEachExpert);
}

void AddGroupLayouts(Cases& cases) {
  const Kind& bf16 = kKinds[0];
  GemmProblem most = bf16.Of({.n = 8, .k = 16, .groups = std::vector<int64_t>(kMaxGemmGroups)});
  for (const int group : {0, 3, 4, 127, 128, 255, 256, 700, 1022, 1023}) most.groups[group] = 1;
  most.groups[513] = 40;
  GemmProblem odd = most;
  odd.groups.resize(257);
  Add(cases, "many_groups", bf16,
      {Grouped(most), Grouped(odd), Grouped(bf16.Of({.n = 8, .k = 16, .groups = {0, 0}}), 5)});

  // Several tiles to a group, B as [k, n], and rows at any address.
  Add(cases, "group_layouts", bf16,
      {Grouped(bf16.Of({.n = 24, .k = 64, .groups = {260, 7, 129}})),
       Grouped({.n = 24, .k = 64, .groups = {5, 40}, .a_rows = 9}),
       Grouped(bf16.Of({.n = 9, .k = 37, .a = {.offset = 1}, .groups = {5, 40}, .a_rows = 9})),
       Grouped(bf16.Of({.n = 9, .k = 37, .a = {.offset = 1}, .groups = {5, 40}}))});
  // A group's first row lies anywhere in a tile of scales.
  for (const auto& [kind, order] : {std::pair{kBlockOcp, ScaleOrder::kTransposed},
                                    {kMxfp8, ScaleOrder::kTiled32x4},
                                    {kMxfp4, ScaleOrder::kInterleaved32x8}}) {
    GemmProblem problem = kind.Of({.n = 48,
                                   .k = 256,
                                   .a_scale_order = order,
                                   .b_scale_order = order,
                                   .b_tiles = GemmTiles::Aiter(kind.input),
                                   .groups = {5, 40, 9}});
    Problems problems = {Grouped(problem), Grouped(problem)};
    problems[1].a_rows = 50;
    Add(cases, "group_layouts", kind, problems);
  }
  cases.push_back(
      Make("graph/groups", kExact, ReplayGraph,
           {Grouped(bf16.Of({.n = 16, .k = 32, .groups = {0, 20, 1, 0}, .a_rows = 7}))}));
}

absl::Status TryBadGroups(const GemmProblem& problem, Trial& trial) {
  const Mistakes<GemmArgs> invalid = {
      {"groups.count = 1025", [](auto& args) { args.groups->count = kMaxGemmGroups + 1; }},
      {"groups.count = -1", [](auto& args) { args.groups->count = -1; }},
      {"groups.offsets is null", [](auto& args) { args.groups->offsets = nullptr; }},
      {"needs groups.a_rows", [](auto& args) { args.groups->a_rows = 0; }},
      {"only for groups.a_indices", [](auto& args) { args.groups->a_indices = nullptr; }},
      {"c overlaps groups.offsets",
       [](auto& args) { args.groups->offsets = static_cast<int32_t*>(args.c); }},
      {"c overlaps groups.a_indices",
       [](auto& args) { args.groups->a_indices = static_cast<int32_t*>(args.c); }},
      {"batch = 2", [](auto& args) { args.batch = 2; }},
      {"groups share a", [](auto& args) { args.a_scale.batch_stride = 1; }},
      {"b_type i8", [](auto& args) { args.b_type = kI8; }},
      {"input_type e4m3 with b_type", [](auto& args) { args.input_type = kF8E4M3; }},
      {"e2m1 needs MX", [](auto& args) { args.b_scale = {}; }},
      {"a_scale has no block scales", [](auto& args) { args.a_scale = args.b_scale; }},
      {"b_scale.type = bf16", [](auto& args) { args.b_scale.type = kBf16; }},
  };
  LOCKSTEP_RETURN_IF_ERROR(ExpectRefusals(problem, invalid, trial));
  const Mistakes<GemmArgs> unsupported = {
      {"no trans_a", [](auto& args) { args.trans_a = true; }},
      {"no a_tiles", [](auto& args) { args.a_tiles = {16, 16}; }},
      {"no split_k", [](auto& args) { args.split_k = 2; }},
      {"needs trans_b",
       [](auto& args) {
         args = {.m = 4,
                 .input_type = kF8E4M3,
                 .c = args.c,
                 .numerics = Numerics::kBatchInvariant,
                 .groups = args.groups};
       }},
      {"only for e2m1", [](auto& args) { args.b_type = kF8E4M3; }},
  };
  return ExpectRefusals(problem, unsupported, trial, absl::StatusCode::kUnimplemented);
}

// For two groups of four rows in all, which gather from five.
absl::Status TryBadIndices(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  const auto validate = [&](const std::vector<int32_t>& offsets,
                            const std::vector<int32_t>& rows) -> absl::Status {
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer group_offsets, OnDevice(offsets));
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer a_indices, OnDevice(rows));
    GemmArgs args = gemm.args();
    args.groups->offsets = reinterpret_cast<const int32_t*>(group_offsets.data());
    args.groups->a_indices = reinterpret_cast<const int32_t*>(a_indices.data());
    return ValidateGemmIndices(args, nullptr);
  };
  LOCKSTEP_RETURN_IF_ERROR(validate({1, 1, 3}, {-7, 4, 0, 99}));
  const std::vector<int32_t> rows = {0, 1, 2, 3};
  for (const auto& [status, naming] : {std::pair{validate({-1, 1, 4}, rows), "offsets[0] = -1"},
                                       {validate({0, 3, 2}, rows), "offsets[2] = 2"},
                                       {validate({0, 1, 5}, rows), "offsets[2] = 5"},
                                       {validate({0, 1, 4}, {0, 5, 0, 0}), "a_indices[1] = 5"},
                                       {validate({0, 1, 4}, {0, 0, 0, -1}), "a_indices[3] = -1"}}) {
    LOCKSTEP_RETURN_IF_ERROR(ExpectError(status, absl::StatusCode::kInvalidArgument, naming));
  }
  return PlainCall(gemm, trial).status();
}

}  // namespace

void AddServingCases(Cases& cases) {
  for (const Kind& kind : kWeightOnlyKinds) AddWeightOnly(cases, kind);
  AddCheckpointScales(cases);
  const GemmProblem narrow = {.m = 2, .n = 8, .k = 256, .output = kF16, .trans_b = true};
  GemmProblem in_parts = narrow;
  in_parts.split_k = 2;
  cases.push_back(Make("narrowing/overflows", kBounded, OverflowOnNarrowing, {narrow, in_parts}));
  for (const Kind& kind : AllKinds()) AddGroups(cases, kind);
  AddGroupLayouts(cases);
  const GemmProblem small =
      Grouped(kWeightOnlyKinds.back().Of({.n = 16, .k = 64, .groups = {1, 3}, .a_rows = 5}));
  cases.push_back(Make("bad_arguments/groups", kExact, TryBadGroups, {small}));
  cases.push_back(Make("bad_indices/groups", kExact, TryBadIndices, {small}));
}

}  // namespace lockstep::conformance::gemm
