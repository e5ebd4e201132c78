// The cases of latent attention.
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/attention/case_list.h"
#include "conformance/support/reproducible.h"

namespace lockstep::conformance::attention {
namespace {

using enum DataType;

// Those without a page size get pages of 16 behind a block table.
Problems Latent(Problems problems) {
  for (AttentionProblem& p : problems) {
    p.dim = kMlaDim;
    p.causal = true;
    p.block_table = p.page_size == 0;
    if (p.block_table) p.page_size = 16;
  }
  return problems;
}

void AddShapes(CaseList& list) {
  Problems heads;
  for (const int count : {1, 5, 16, 17, 128})
    heads.push_back({.requests = {{count == 128 ? 1 : 2, 70}, {1, 3}}, .q_heads = count});
  list.AddAsGiven("shapes/heads", Latent(heads));
  Requests depths;
  for (int queries = 1; queries <= 8; ++queries)
    depths.push_back({queries, 32 * queries - queries % 3});
  list.AddAsGiven("shapes/queries", Latent({{.requests = depths, .q_heads = 8, .output = kF32}}));
  list.AddAsGiven("shapes/empty", Latent({{},
                                          {.requests = {{0, 40}, {2, 0}, {7, 3}}, .q_heads = 2},
                                          {.requests = {{1, 0}}, .parts = 2, .spare_tokens = 2}}));
  Problems sizes;
  for (const int size : {1, 5, 64, 1000}) {
    sizes.push_back({.requests = {{1, 300}, {2, size % 99 + 1}},
                     .q_heads = 4,
                     .lse = size == 5 ? LseBase::kTwo : LseBase::kNatural,
                     .page_size = size});
  }
  list.AddAsGiven("pages/sizes", Latent(sizes));
  list.AddAsGiven("pages/huge_pool", Latent({{.requests = {{2, 70}}, .page_spread = 90000}}));
  const HeadsPlace odd = {.pad = 1, .offset = 3};
  list.AddAsGiven("views/misaligned",
                  Latent({{.requests = {{2, 70}}, .q_heads = 3, .q = odd, .k = odd, .o = odd},
                          {.requests = {{2, 70}}, .kv_type = kF8E4M3, .k = odd}}));
}

void AddSplits(CaseList& list) {
  list.AddAsGiven("split/given",
                  Latent({{.requests = {{2, 300}, {1, 9}}, .q_heads = 16, .parts = 2},
                          {.requests = {{3, 200}}, .parts = 5, .descales = true}}));
  Requests skewed(9, {2, 30});
  skewed[4] = {2, 1500};
  list.AddAsGiven("split/skewed", Latent({{.requests = skewed, .q_heads = 16, .parts = 0}}),
                  ExpectSplit);
  list.AddAsGiven("graph/steps",
                  Latent({{.requests = {{1, 270}, {1, 0}, {1, 33}}, .parts = 0, .descales = true}}),
                  ReplayGraph);
}

void AddValues(CaseList& list) {
  for (const DataType format : {kF8E4M3, kF8E4M3Fnuz}) {
    const AttentionProblem cache = {.requests = {{2, 170}, {1, 20}},
                                    .q_heads = 16,
                                    .kv_type = format,
                                    .k_scale = 0.25,
                                    .v_scale = 0.25};
    AttentionProblem queries = cache;
    queries.type = format;
    queries.q_scale = 0.125;
    queries.descales = true;
    list.AddAsGiven(absl::StrCat("fp8/", DataTypeName(format)), Latent({cache, queries}));
  }
  list.AddAsGiven("scores/any_scale",
                  Latent({{.requests = {{2, 130}}, .q_heads = 8, .sm_scale = 0.5},
                          {.requests = {{2, 70}}, .sm_scale = 0},
                          {.requests = {{2, 70}}, .sm_scale = -0.0722F}}));
  // Only the last query sees the last key.
  const auto poisoned = [](int64_t channel) {
    return PoisonKeys([=](AttentionInputs& inputs) { inputs.k.Set(69 * kMlaDim + channel, NAN); });
  };
  list.AddAsGiven("unseen/value", Latent({{.requests = {{3, 70}}, .q_heads = 6, .output = kF32}}),
                  poisoned(300));
  list.AddAsGiven("unseen/fp8", Latent({{.requests = {{3, 70}}, .kv_type = kF8E4M3}}), poisoned(7));
  const Edit largest = [](AttentionInputs& inputs) {
    Fill(inputs.q, 0);
    Fill(inputs.k, 0x1.FEp127);
  };
  list.AddAsGiven("finite/largest_values", Latent({{.requests = {{2, 100}},
                                                    .edit = largest,
                                                    .answer = {0x1.FEp127},
                                                    .answer_tolerance = 0x1p-7}}));
  list.AddAsGiven("batch_invariant/neighbours",
                  Latent({{.requests = {{3, 290}},
                           .output = kF32,
                           .parts = 0,
                           .numerics = Numerics::kBatchInvariant,
                           .deviation = 2}}),
                  ChangeNeighbours(2));
}

}  // namespace

std::vector<Case> MlaCases() {
  CaseList list({{kBf16, kMlaDim}});
  AddSplits(list);
  AddShapes(list);
  AddValues(list);
  list.Append({RandomSteps("random/steps", true, 3), Heavy(RandomSteps("random/many", true, 40))});
  list.Append(MlaRefusals());
  list.Append(ReproduciblePlanCases(kMlaDim));
  std::vector<Case> cases = list.cases();
  AddReproducibleTwins({"shapes/empty", "views", "fp8/e4m3"},
                       {"shapes", "pages", "fp8", "scores", "unseen", "batch_invariant", "random",
                        "finite", "split", "graph"},
                       cases);
  return cases;
}

}  // namespace lockstep::conformance::attention
