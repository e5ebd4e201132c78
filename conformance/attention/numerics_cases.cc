// Batch-invariant and reproducible attention. docs/internals/conformance.md says what each family
// is there to catch.
#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "conformance/attention/case_list.h"
#include "conformance/attention/problem.h"
#include "conformance/attention/procedures.h"
#include "conformance/support/reproducible.h"

namespace lockstep::conformance::attention {
namespace {

using enum DataType;

Problems WithAnyBits(bool is_mha) {
  const std::vector<Request> requests = {{140, 150}, {30, 9}, {9, 9}, {9, 9}, {9, 9}};
  if (is_mha) return {{.requests = requests, .dim = kMhaDim, .causal = true, .any_bits = 8000}};
  return {{.requests = requests, .dim = 64, .output = kF32, .causal = true, .any_bits = 3000},
          {.requests = requests, .type = kF16, .causal = true, .window_left = 5, .any_bits = 1000},
          {.requests = requests,
           .q_heads = 3,
           .dim = 64,
           .kv_type = kF8E4M3Fnuz,
           .window_left = 20,
           .custom_mask = true,
           .soft_cap = 3,
           .alibi = true,
           .rope = RopeProblem{},
           .sinks = true,
           .any_bits = 3000},
          {.requests = std::vector<Request>(20, {2, 2}), .dim = 64, .causal = true, .any_bits = 20},
          {.requests = {{20, 140}}, .dim = 256, .causal = true, .any_bits = 20000},
          // Subnormal outputs.
          {.requests = {{9, 40}},
           .dim = 64,
           .output = kF32,
           .v_scale = 1e-42F,
           .any_bits = 1 << 30,
           .edit = [](AttentionInputs& inputs) { inputs.v = inputs.k; }}};
}

}  // namespace

std::vector<Case> InvarianceCases(bool is_mha) {
  // Large scores make rows raise their reference at different blocks.
  const AttentionProblem plain = {.requests = {{150, 150}},
                                  .dim = is_mha ? kMhaDim : 128,
                                  .output = kF32,
                                  .causal = true,
                                  .parts = 0,
                                  .numerics = Numerics::kBatchInvariant,
                                  .deviation = 2};
  // Alone, fast numerics would split this one.
  AttentionProblem few_queries = plain;
  few_queries.requests = {{3, 1100}};
  std::vector<Case> cases = {
      MakeCase("batch_invariant/neighbours", ChangeNeighbours(200), {plain}),
      MakeCase("batch_invariant/few_queries", ChangeNeighbours(2), {few_queries}),
      Heavy(MakeCase("batch_invariant/start_of_5000", ChangeNeighbours(4850), {plain}))};
  if (is_mha) return cases;
  AttentionProblem windowed = plain;
  windowed.requests = {{70, 200}};
  windowed.dim = 64;
  windowed.q_heads = 3;
  windowed.type = kF16;
  windowed.window_left = 77;
  windowed.sinks = true;
  AttentionProblem rare = windowed;
  rare.kv_type = kF8E4M3;
  rare.soft_cap = 20;
  rare.rope = RopeProblem{};
  AttentionProblem wide = plain;
  wide.requests = {{40, 100}};
  wide.dim = 256;
  cases.push_back(
      MakeCase("batch_invariant/options", ChangeNeighbours(30), {windowed, rare, wide}));
  // Some pages have a tuned kernel for these, and others none.
  Problems partly_tuned(3, plain);
  partly_tuned[0].dim = 96;
  partly_tuned[1].dim = partly_tuned[2].dim = 64;
  partly_tuned[1].kv_type = kF8E4M3;
  partly_tuned[2].kv_type = kF8E4M3Fnuz;
  for (AttentionProblem& problem : partly_tuned) problem.requests = {{20, 70}};
  cases.push_back(MakeCase("batch_invariant/paging", ChangeNeighbours(5), partly_tuned));
  return cases;
}

std::vector<Case> WithReproducibleCases(bool is_mha, std::vector<Case> cases) {
  std::vector<std::string> light = {
      "empty",      "shapes/loose_bounds",        "views/misaligned",     "scores/huge",
      "known/ties", "batch_invariant/neighbours", "finite/largest_values"};
  std::vector<std::string> heavy = {
      "graph",           "tiles",  "shapes",      "views",  "far",    "scores", "known",
      "batch_invariant", "random", "random_many", "unseen", "finite", "split"};
  if (is_mha) {
    light.emplace_back("f16/tiles");
  } else {
    light.insert(light.end(), {"fp8/every_code", "mixed", "merge", "serving/everything",
                               "fp8_output/saturates", "steps/huge_values", "finite/merge"});
    heavy.insert(heavy.end(), {"paged", "pages", "options", "fp8", "block_table", "dims", "serving",
                               "fp8_queries", "fp8_output", "steps"});
  }
  AddReproducibleTwins(light, heavy, cases);
  cases.push_back(CaseOf<AttentionProblem>("reproducible/any_bits", Tier::kIdentical, CallOnce,
                                           WithAnyBits(is_mha)));
  std::ranges::move(ReproduciblePlanCases(is_mha ? kMhaDim : 0), std::back_inserter(cases));
  return cases;
}

}  // namespace lockstep::conformance::attention
