#include "conformance/attention/merge_cases.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/device.h"
#include "common/reproducible/config.h"
#include "common/status_macros.h"
#include "conformance/attention/device_attention.h"
#include "conformance/attention/device_heads.h"
#include "conformance/attention/reference.h"
#include "conformance/attention/refusals.h"
#include "conformance/graph.h"

namespace lockstep::conformance::attention {
namespace {

using enum DataType;

constexpr double kEmpty = -std::numeric_limits<double>::infinity();

struct MergeProblem {
  int64_t parts = 3;
  int64_t tokens = 21;
  int64_t heads = 3;
  int64_t dim = 128;
  DataType part_type = kBf16;
  DataType output = kBf16;
  LseBase base = LseBase::kNatural;
  // The first part lies in the output, and so needs `part_type` to be `output`.
  bool accumulate = false;
  bool with_lse = true;
  double lse_centre = 0;
  double value = 0;  // If not 0, that of every other element.
  HeadsPlace place;
};

// Of one or several parts, end to end.
using Partial = AttentionOutputs;

// The o of an empty row is NaN.
Partial Draw(const MergeProblem& p, int empty_percent, Random& random) {
  const int64_t tokens = p.parts * p.tokens;
  Partial parts = {random.Normals(p.part_type, {tokens, p.heads, p.dim}),
                   random.Uniforms(kF32, {tokens, p.heads, 1}, p.lse_centre - 3, p.lse_centre + 3)};
  for (int64_t i = 0; p.value != 0 && i < parts.o.size(); i += 2) parts.o.Set(i, p.value);
  for (int64_t row = 0; row < parts.lse.size(); ++row) {
    if (random.Integer(0, 99) >= empty_percent) continue;
    parts.lse.Set(row, kEmpty);
    for (int64_t d = 0; d < p.dim; ++d) parts.o.Set(row * p.dim + d, NAN);
  }
  return parts;
}

// A merge is attention with one channel, in which each part is a key with its LSE as the logit.
ExpectedAttention Expect(const MergeProblem& p, const Partial& parts) {
  ExpectedAttention expected(p.output, {p.tokens, p.heads, p.dim}, p.base);
  const AttentionOptions options = {.scale = p.base == LseBase::kTwo ? std::numbers::ln2 : 1,
                                    .model_type = kF32};
  const int64_t rows = p.tokens * p.heads;
  for (int64_t row = 0; row < rows; ++row) {
    KvHead kv = {.d_qk = 1, .d_v = p.dim};
    for (int64_t at = row; at < parts.lse.size(); at += rows) {
      if (parts.lse.Get(at) == kEmpty) continue;
      ++kv.length;
      kv.keys.push_back(parts.lse.Get(at));
      for (int64_t d = 0; d < p.dim; ++d) kv.values.push_back(parts.o.Get(at * p.dim + d));
    }
    expected.Set(row / p.heads, row % p.heads, Attend({{1}}, kv, options), kF32, 0);
  }
  return expected;
}

struct DevicePartial {
  TokenMap map;
  DeviceHeads o;
  DeviceHeads lse;

  static absl::StatusOr<DevicePartial> Create(const MergeProblem& p, DataType type, int64_t parts) {
    DevicePartial partial = {TokenMap::InOrder(parts, p.tokens)};
    LOCKSTEP_ASSIGN_OR_RETURN(partial.o,
                              DeviceHeads::Create(type, partial.map, p.heads, p.dim, p.place));
    LOCKSTEP_ASSIGN_OR_RETURN(partial.lse,
                              DeviceHeads::Create(kF32, partial.map, p.heads, 1, p.place));
    return partial;
  }
  absl::Status Write(const Partial& host) const {
    LOCKSTEP_RETURN_IF_ERROR(o.Write(host.o, map));
    return lse.Write(host.lse, map);
  }
};

struct DeviceMerge {
  MergeProblem problem;
  DevicePartial parts;
  DevicePartial result;

  static absl::StatusOr<DeviceMerge> Create(const MergeProblem& p, const Partial& host) {
    DeviceMerge merge = {p};
    const int64_t own = p.accumulate ? 1 : 0;
    LOCKSTEP_ASSIGN_OR_RETURN(merge.parts, DevicePartial::Create(p, p.part_type, p.parts - own));
    LOCKSTEP_ASSIGN_OR_RETURN(merge.result, DevicePartial::Create(p, p.output, 1));
    LOCKSTEP_RETURN_IF_ERROR(
        merge.parts.Write(host.Tokens(own * p.tokens, (p.parts - own) * p.tokens)));
    if (p.accumulate) LOCKSTEP_RETURN_IF_ERROR(merge.result.Write(host.Tokens(0, p.tokens)));
    return merge;
  }

  MergeAttentionArgs Args(const Trial& trial) const {
    const MergeProblem& p = problem;
    return {.parts = parts.map.outer,
            .tokens = p.tokens,
            .heads = p.heads,
            .head_dim = p.dim,
            .part_type = p.part_type,
            .output_type = p.output,
            .lse_base = p.base,
            .part_o = parts.o.As<const void>(),
            .part_lse = parts.lse.As<const float>(),
            .o = result.o.As<void>(),
            .lse = p.with_lse ? result.lse.As<float>() : OutputLse{},
            .accumulate = p.accumulate,
            .numerics = trial.tier == Tier::kIdentical ? Numerics::kReproducible : Numerics::kFast};
  }

  absl::StatusOr<HostTensor> TakeResult(const Partial& host, Trial& trial) const {
    const bool is_reproducible = trial.tier == Tier::kIdentical;
    LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the merge"));
    if (problem.tokens > 0)
      trial.findings.kernels.emplace(is_reproducible ? reproducible::kMergeKernel : kMergeKernel);
    LOCKSTEP_ASSIGN_OR_RETURN(HostTensor o, result.o.Take(result.map));
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor lse,
                              result.lse.Take(problem.with_lse ? result.map : TokenMap{}));
    if (is_reproducible) {
      LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits(
          ReproducibleMerge(host, problem.tokens, problem.output, problem.base), {o, lse}));
    }
    const ExpectedAttention expected = Expect(problem, host);
    LOCKSTEP_RETURN_IF_ERROR(Compare(expected.o, o, trial.findings.accuracy));
    if (problem.with_lse)
      LOCKSTEP_RETURN_IF_ERROR(Compare(expected.lse, lse, trial.findings.accuracy));
    trial.findings.digest.Add(o, trial.tier);
    return o;
  }
};

// Through a graph, which shows that the call keeps to its stream and does not wait.
absl::Status MergeOnce(const MergeProblem& p, Trial& trial) {
  const Partial host = Draw(p, 30, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceMerge merge, DeviceMerge::Create(p, host));
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream stream, CreateStream());
  const auto enqueue = [&] {
    return trial.package.merge_attention(merge.Args(trial), stream.get());
  };
  LOCKSTEP_ASSIGN_OR_RETURN(const Graph graph, Capture(stream.get(), enqueue));
  LOCKSTEP_RETURN_IF_ERROR(
      HipStatus(hipGraphLaunch(graph.get(), stream.get()), "launching the graph"));
  return merge.TakeResult(host, trial).status();
}

Case MergeEach(const std::string& name, std::vector<MergeProblem> problems) {
  return {name, Tier::kBounded, [problems = std::move(problems)](Trial& trial) {
            for (const MergeProblem& p : problems) {
              const std::string context =
                  absl::StrCat(p.parts, " parts of ", ShapeText({p.tokens, p.heads, p.dim}), ", ",
                               DataTypeName(p.part_type), " to ", DataTypeName(p.output));
              LOCKSTEP_RETURN_IF_ERROR(Within(context, MergeOnce(p, trial)));
            }
            return absl::OkStatus();
          }};
}

// (empty, empty, x, empty), one part at a time, must give the bits of x.
absl::Status MergeFromTheLeft(Trial& trial) {
  const MergeProblem one = {.parts = 1};
  const Partial empty = Draw(one, 100, trial.random);
  const Partial x = Draw(one, 0, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceMerge merge, DeviceMerge::Create(one, empty));
  MergeAttentionArgs args = merge.Args(trial);
  for (const Partial* part : {&empty, &empty, &x, &empty}) {
    LOCKSTEP_RETURN_IF_ERROR(merge.parts.Write(*part));
    LOCKSTEP_RETURN_IF_ERROR(trial.package.merge_attention(args, nullptr));
    args.accumulate = true;
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor o, merge.TakeResult(x, trial));
  return Compare({.name = "o", .model = x.o}, o, trial.findings.accuracy);
}

absl::Status RefuseBadMerges(Trial& trial) {
  using Args = MergeAttentionArgs;
  constexpr auto kUnimplemented = absl::StatusCode::kUnimplemented;
  const std::vector<Mistake<Args>> mistakes = {
      {"parts = -1", [](Args& a) { a.parts = -1; }},
      {"tokens = 4294967297", [](Args& a) { a.tokens = (int64_t{1} << 32) + 1; }},
      {"heads = -3", [](Args& a) { a.heads = -3; }},
      {"head_dim = 104", [](Args& a) { a.head_dim = 104; }, kUnimplemented},
      {"part_type i32", [](Args& a) { a.part_type = kI32; }},
      {"output_type e4m3", [](Args& a) { a.output_type = kF8E4M3; }},
      {"lse_base = 2", [](Args& a) { a.lse_base = static_cast<LseBase>(2); }},
      {"part_o is null", [](Args& a) { a.part_o.data = nullptr; }},
      {"part_lse is null", [](Args& a) { a.part_lse.data = nullptr; }},
      {"o is null", [](Args& a) { a.o.data = nullptr; }},
      {"lse is null",
       [](Args& a) {
         a.accumulate = true;
         a.lse.data = nullptr;
       }},
      {"o overlaps part_o", [](Args& a) { a.part_o.data = a.o.data; }},
      {"part_o.outer_stride = -1", [](Args& a) { a.part_o.outer_stride = -1; }},
      {"o.token_stride = 0", [](Args& a) { a.o.token_stride = 0; }},
      {"numerics = 9", [](Args& a) { a.numerics = static_cast<Numerics>(9); }},
  };
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceMerge merge,
                            DeviceMerge::Create({}, Draw({}, 0, trial.random)));
  for (const auto& [naming, make, code] : mistakes) {
    Args args = merge.Args(trial);
    make(args);
    LOCKSTEP_RETURN_IF_ERROR(
        ExpectRefusal(trial.package.merge_attention(args, nullptr), code, naming));
    LOCKSTEP_RETURN_IF_ERROR(merge.result.o.Take({}).status());
    LOCKSTEP_RETURN_IF_ERROR(merge.result.lse.Take({}).status());
  }
  return MergeOnce({}, trial);
}

}  // namespace

std::vector<Case> MergeCases() {
  constexpr std::array kTypes = {kF16, kBf16, kF32};
  std::vector<MergeProblem> types;
  std::vector<MergeProblem> accumulating;
  for (int i = 0; i < 9; ++i) {
    MergeProblem p = {.parts = 2 + i % 4,
                      .dim = 64 << (i + i / 3) % 3,
                      .part_type = kTypes.at(i / 3),
                      .output = kTypes.at(i % 3),
                      .base = static_cast<LseBase>(i % 2),
                      .with_lse = i != 5};
    types.push_back(p);
    p.accumulate = true;
    if (p.part_type == p.output) accumulating.push_back(p);
  }
  return {
      MergeEach("merge/types", types),
      MergeEach("merge/accumulate", accumulating),
      MergeEach("merge/counts", {{.parts = 0},
                                 {.parts = 1},
                                 {.parts = 300, .tokens = 3},
                                 {.tokens = 0},
                                 {.tokens = 1, .heads = 1},
                                 {.parts = 1, .accumulate = true}}),
      MergeEach("merge/far_lse", {{.lse_centre = 3000}, {.lse_centre = -3000}}),
      MergeEach("merge/views", {{.place = {.head_major = true}},
                                {.place = {.pad = 3, .offset = 1}},
                                {.place = {.straddles_4gib = true}},
                                {.tokens = 3, .place = {.min_token_stride = int64_t{1} << 30}}}),
      MergeEach("finite/merge", {{.parts = 9, .value = 3e38},
                                 {.output = kF32, .value = -0x1.FEp127},
                                 {.part_type = kF16, .output = kF16, .value = 65504}}),
      {"merge/empty_parts", Tier::kBounded, MergeFromTheLeft},
      {"merge/bad_arguments", Tier::kBounded, RefuseBadMerges}};
}

}  // namespace lockstep::conformance::attention
