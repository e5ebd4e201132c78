// The cases of MergeAttention().
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <string>
#include <utility>

#include "common/ops/attention/reproducible/config.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/attention/case_list.h"
#include "conformance/attention/checked_call.h"
#include "conformance/attention/expected.h"
#include "conformance/attention/slots.h"
#include "conformance/support/graph.h"

namespace lockstep::conformance::attention {
namespace {

using enum DataType;

constexpr double kEmpty = -std::numeric_limits<double>::infinity();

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
  const AttentionProblem unscaled = {.type = kF32, .sm_scale = 1};
  const AttentionQuery query = {{p.base == LseBase::kTwo ? std::numbers::ln2 : 1}};
  const int64_t rows = p.tokens * p.heads;
  for (int64_t row = 0; row < rows; ++row) {
    KvHead kv = {.d_qk = 1, .d_v = p.dim};
    for (int64_t at = row; at < parts.lse.size(); at += rows) {
      if (parts.lse.Get(at) == kEmpty) continue;
      ++kv.length;
      kv.keys.push_back(parts.lse.Get(at));
      for (int64_t d = 0; d < p.dim; ++d) kv.values.push_back(parts.o.Get(at * p.dim + d));
    }
    expected.Set(row / p.heads, row % p.heads, Attend(query, kv, unscaled, /*with_model=*/true),
                 kF32, 0);
  }
  return expected;
}

struct CheckedMerge {
  MergeProblem problem;
  Operands operands;

  // With `accumulate` the first part goes to the output, and so must have its type.
  static absl::StatusOr<CheckedMerge> Create(MergeProblem p, const Partial& host,
                                             const Trial& trial) {
    if (trial.tier == Tier::kIdentical) p.numerics = Numerics::kReproducible;
    CheckedMerge merge = {p};
    const int64_t own = p.accumulate ? 1 : 0;
    const Partial parts = merge.Stored(host, own, p.parts - own);
    Upload(p, parts.o, parts.lse, merge.operands);
    if (p.accumulate) merge.Write("o", "lse", host);
    LOCKSTEP_RETURN_IF_ERROR(merge.operands.status());
    return merge;
  }

  Partial Stored(const Partial& host, int64_t first, int64_t count) const {
    const TokenSlots slots = TokenSlots::InOrder(count, problem.tokens);
    const Partial parts = host.Tokens(first * problem.tokens, count * problem.tokens);
    return {slots.Scatter(parts.o, problem.place), slots.Scatter(parts.lse, problem.place)};
  }
  // The first part of `host`.
  void Write(const std::string& o, const std::string& lse, const Partial& host) {
    const Partial part = Stored(host, 0, 1);
    operands.Input(o, part.o);
    operands.Input(lse, part.lse);
  }
  MergeAttentionArgs Args() const { return ArgsOf(problem, operands.views()); }

  absl::StatusOr<HostTensor> TakeResult(const Partial& host, Trial& trial) const {
    const MergeProblem& p = problem;
    const bool is_reproducible = p.numerics == Numerics::kReproducible;
    if (p.tokens > 0)
      trial.findings.kernels.emplace(is_reproducible ? reproducible::attention::kMergeKernel
                                                     : kMergeKernel);
    LOCKSTEP_RETURN_IF_ERROR(operands.status());
    const TokenSlots slots = TokenSlots::InOrder(1, p.tokens);
    LOCKSTEP_ASSIGN_OR_RETURN(HostTensor o, slots.Gather(operands, "o", p.place));
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor lse, slots.Gather(operands, "lse", p.place));
    if (is_reproducible) {
      LOCKSTEP_RETURN_IF_ERROR(
          ExpectSameBits(ReproducibleMerge(host, p.tokens, p.output, p.base), {o, lse}));
    }
    const ExpectedAttention expected = Expect(p, host);
    LOCKSTEP_RETURN_IF_ERROR(Compare(expected.o, o, trial.findings.accuracy));
    if (p.with_lse) LOCKSTEP_RETURN_IF_ERROR(Compare(expected.lse, lse, trial.findings.accuracy));
    trial.findings.digest.Add(o, trial.tier);
    return o;
  }
};

// Through a graph, which shows that the call keeps to its stream and does not wait.
absl::Status MergeOnce(const MergeProblem& p, Trial& trial) {
  const Partial host = Draw(p, 30, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedMerge merge, CheckedMerge::Create(p, host, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream stream, CreateStream());
  const auto enqueue = [&] { return trial.package.merge_attention(merge.Args(), stream.get()); };
  LOCKSTEP_ASSIGN_OR_RETURN(const Graph graph, Capture(stream.get(), enqueue));
  LOCKSTEP_RETURN_IF_ERROR(
      HipStatus(hipGraphLaunch(graph.get(), stream.get()), "launching the graph"));
  return merge.TakeResult(host, trial).status();
}

Case MergeEach(const std::string& name, std::vector<MergeProblem> problems) {
  return CaseOf<MergeProblem>(name, Tier::kBounded, MergeOnce, std::move(problems));
}

// (empty, empty, x, empty), one part at a time, must give the bits of x.
absl::Status MergeFromTheLeft(Trial& trial) {
  const MergeProblem one = {.parts = 1};
  const Partial empty = Draw(one, 100, trial.random);
  const Partial x = Draw(one, 0, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(CheckedMerge merge, CheckedMerge::Create(one, empty, trial));
  MergeAttentionArgs args = merge.Args();
  for (const Partial* part : {&empty, &empty, &x, &empty}) {
    merge.Write("part_o", "part_lse", *part);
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
      {"head_dim = 100", [](Args& a) { a.head_dim = 100; }, kUnimplemented},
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
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedMerge merge,
                            CheckedMerge::Create({}, Draw({}, 0, trial.random), trial));
  for (const auto& [naming, make, code] : mistakes) {
    Args args = merge.Args();
    make(args);
    LOCKSTEP_RETURN_IF_ERROR(
        ExpectError(trial.package.merge_attention(args, nullptr), code, naming));
    LOCKSTEP_RETURN_IF_ERROR(merge.operands.ExpectUntouched());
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
