// Reproducible attention: every plan of one request, on inputs that take each of its exact paths.
// docs/internals/reproducible.md says when those are taken.
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "conformance/attention/case_list.h"
#include "conformance/attention/problem.h"
#include "conformance/attention/procedures.h"

namespace lockstep::conformance::attention {
namespace {

using enum DataType;

// The request has enough rows to be sliced ahead, and its queries' own keys straddle two segments.
constexpr int64_t kQueries = 33;
constexpr int64_t kKeys = 530;

Case Identical(const std::string& variant, Procedure procedure, Problems problems) {
  return CaseOf("reproducible/" + variant, Tier::kIdentical, std::move(procedure),
                std::move(problems));
}

AttentionProblem Prompt(int64_t dim, Edit edit = nullptr) {
  const bool is_mha = dim == kMhaDim;
  const bool is_mla = dim == kMlaDim;
  const int64_t queries = is_mha ? 8 * kQueries : kQueries;
  return {.requests = {{queries, kKeys}},
          .q_heads = is_mha || is_mla ? 1 : 8,
          .dim = dim,
          .output = kF32,
          .causal = true,
          .page_size = is_mla ? 16 : 0,
          .block_table = is_mla,
          .edit = std::move(edit)};
}

template <typename Change>
void Update(HostTensor& tensor, const Change& change) {
  if (tensor.size() == 0) return;  // MLA has no v.
  const int64_t width = tensor.shape()[2];
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.Set(i, change(tensor.Get(i), i / width / tensor.shape()[1], i % width));
}

// In MLA the keys are the values too.
HostTensor& ValuesOf(AttentionInputs& inputs) { return inputs.v.size() > 0 ? inputs.v : inputs.k; }

// Only the last rows see these. Other channels and earlier rows must stay right.
void NotFinite(AttentionInputs& inputs) {
  Update(inputs.v, [](double v, int64_t key, int64_t d) {
    const bool is_hit = key >= kKeys - 20 && key % 4 == 0 && d == key % 50;
    return !is_hit ? v : key % 3 == 0 ? NAN : key % 3 == 1 ? HUGE_VAL : -HUGE_VAL;
  });
  Update(inputs.k,
         [](double k, int64_t key, int64_t d) { return key == kKeys - 2 && d == 9 ? NAN : k; });
  Update(inputs.q,
         [](double q, int64_t token, int64_t d) { return token == 3 && d == 1 ? NAN : q; });
}

// The channels of some keys span 2^32, and the queries make up for it. So do those of some values.
void WideVectors(AttentionInputs& inputs) {
  Update(inputs.q, [](double q, int64_t token, int64_t d) {
    return token % 16 == 5 && d % 8 == 3 ? q * 0x1p-24 : q;
  });
  Update(inputs.q, [](double q, int64_t, int64_t d) { return d == 7 ? q * 0x1p-32 : q; });
  Update(inputs.k,
         [](double k, int64_t key, int64_t d) { return key % 97 == 1 && d == 7 ? k * 0x1p32 : k; });
  Update(inputs.v, [](double v, int64_t key, int64_t d) {
    return d % 8 != 2 ? v : key % 9 == 0 ? v * 0x1p-30 : 0;
  });
}

// Logits lie so far apart that a block takes many passes. Each level has channels of its own, so
// that the smallest weights decide some outputs.
void WideWeights(AttentionInputs& inputs) {
  const double scale = std::sqrt(inputs.q.shape()[2]);
  Update(inputs.q, [](double q, int64_t token, int64_t d) { return d == 0 ? token % 3 : q; });
  Update(inputs.k,
         [&](double k, int64_t key, int64_t d) { return d == 0 ? -(key % 4) * 10 * scale : k; });
  Update(inputs.v, [](double v, int64_t key, int64_t d) { return key % 4 == d % 4 ? v : 0; });
}

// Logits so large that a score's need is often met by its neighbours alone, or not at all.
void LargeChannels(AttentionInputs& inputs) {
  Update(inputs.q, [](double q, int64_t, int64_t d) { return d == 0 ? 32 : d == 1 ? 0 : q; });
  Update(inputs.k, [](double k, int64_t key, int64_t d) {
    return d == 0 ? k / 2 : d == 1 ? (key % 64 == 0 ? 1024 : 64) : k;
  });
}

// Huge channels of q and k meet zeros, and huge values a weight of zero.
void HugeMeetsZero(AttentionInputs& inputs) {
  Update(inputs.q, [](double q, int64_t token, int64_t d) {
    return d == 0 ? 1 : d == 1 ? 0 : d == 2 && token == 20 ? 1e30 : q;
  });
  Update(inputs.k, [](double k, int64_t key, int64_t d) {
    if (d == 0 && key % 100 == 7) return -1e4;
    return d == 1 && key % 150 == 3 ? -3e38 : d == 2 ? 0 : k;
  });
  Update(inputs.v, [](double v, int64_t key, int64_t d) {
    return key % 100 == 7 && d % 5 == 0 ? 3e38 : v * 0x1p-20;
  });
}

// Only the second segment has huge values, and in wide heads only its last chunk.
void LateHugeValues(AttentionInputs& inputs) {
  const int64_t last =
      ValuesOf(inputs).shape()[2] == kMlaDim ? kMlaValueDim - 1 : inputs.v.shape()[2] - 1;
  Update(inputs.q, [&](double q, int64_t, int64_t d) { return d == last ? 0 : q; });
  Update(ValuesOf(inputs),
         [&](double v, int64_t key, int64_t d) { return key > 515 && d == last ? 3e38 : v; });
}

AttentionProblem Subnormal(int64_t dim, DataType type) {
  const double least_normal = type == kF16 ? 0x1p-14 : 0x1p-126;
  AttentionProblem problem = Prompt(dim, [=](AttentionInputs& inputs) {
    // One channel of some keys is subnormal, and the queries make up for it.
    Update(inputs.q, [&](double q, int64_t token, int64_t d) {
      return d != 4 ? q : token == 30 ? 1 / least_normal : 0;
    });
    Update(inputs.k, [&](double k, int64_t key, int64_t d) {
      return d != 4 ? k : key % 100 == 0 ? k * least_normal / 4 : 0;
    });
    Update(inputs.v,
           [&](double v, int64_t key, int64_t) { return key % 8 == 0 ? v * least_normal : 0; });
  });
  problem.type = type;
  return problem;
}

AttentionProblem WithAnyBits(int64_t dim) {
  AttentionProblem problem = Prompt(dim);
  problem.any_bits = 30000;
  return problem;
}

// Those that the planner takes for prompts and slices ahead, beside decodes.
Problems SlicedWithOptions() {
  const Requests requests = {{70, 600}, {1, 700}, {0, 5}, {90, 60}, {66, 130}, {2, 1100}};
  const AttentionProblem plain = {.requests = requests, .q_heads = 4, .dim = 64, .parts = 0};
  AttentionProblem masked = plain;
  masked.custom_mask = true;
  masked.rope = RopeProblem{.random_positions = 5000};
  masked.alibi = true;
  masked.soft_cap = 8;
  masked.page_size = 5;
  AttentionProblem windowed = plain;
  windowed.dim = 72;
  windowed.q_heads = 8;
  windowed.kv_heads = 2;
  windowed.kv_type = kF8E4M3Fnuz;
  windowed.output = kF8E4M3;
  windowed.causal = true;
  windowed.window_left = 200;
  windowed.sinks = true;
  windowed.descales = true;
  windowed.page_size = 16;
  windowed.block_table = true;
  ClaimManyRows(masked);
  ClaimManyRows(windowed);
  return {masked, windowed};
}

// A decode of each width, from each format of cache.
Problems Decodes() {
  Problems problems;
  for (const int64_t dim : {64, 128, 256}) {
    for (const DataType cache : {kBf16, kF8E4M3, kF8E4M3Fnuz}) {
      problems.push_back({.requests = {{1, 600}, {3, 140}},
                          .q_heads = 3,
                          .dim = dim,
                          .kv_type = cache,
                          .causal = true,
                          .parts = 0,
                          .page_size = 16});
    }
  }
  return problems;
}

}  // namespace

std::vector<Case> ReproduciblePlanCases(int64_t dim) {
  const auto exact_paths = [](int64_t width) {
    return std::vector{Identical("not_finite", ChangePlan, {Prompt(width, NotFinite)}),
                       Identical("subnormals", ChangePlan, {Subnormal(width, kBf16)}),
                       Identical("wide_vectors", ChangePlan, {Prompt(width, WideVectors)}),
                       Identical("wide_weights", ChangePlan, {Prompt(width, WideWeights)}),
                       Identical("large_channels", ChangePlan, {Prompt(width, LargeChannels)}),
                       Identical("huge_meets_zero", ChangePlan, {Prompt(width, HugeMeetsZero)}),
                       Identical("late_huge_values", ChangePlan, {Prompt(width, LateHugeValues)}),
                       Identical("plans_on_any_bits", ChangePlan, {WithAnyBits(width)})};
  };
  std::vector<Case> cases;
  const auto add_heavy = [&](int64_t width, const std::string& suffix) {
    for (Case& each : exact_paths(width)) {
      each.name += suffix;
      cases.push_back(Heavy(std::move(each)));
    }
  };
  if (dim == kMhaDim || dim == kMlaDim) {
    add_heavy(dim, "");
    cases.push_back(Identical("plans", ChangePlan, {Prompt(dim)}));
    return cases;
  }
  cases = exact_paths(64);
  add_heavy(128, "_128");
  add_heavy(256, "_256");
  cases.push_back(Identical("plans", ChangePlan, {Prompt(128), Prompt(256)}));
  cases.push_back(Identical("f16_subnormals", ChangePlan, {Subnormal(64, kF16)}));
  cases.push_back(Identical("decodes", CallOnce, Decodes()));
  cases.push_back(Identical("any_workspace", ShrinkWorkspace, SlicedWithOptions()));
  return cases;
}

}  // namespace lockstep::conformance::attention
