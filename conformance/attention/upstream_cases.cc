// The shapes that FlashInfer's ROCm port, FlyDSL and AITER test, held to our bounds.
#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "conformance/attention/case_list.h"
#include "conformance/attention/pairwise.h"
#include "conformance/attention/problem.h"
#include "conformance/attention/procedures.h"

namespace lockstep::conformance::attention {
namespace {

using P = AttentionProblem;
using Values = std::vector<int64_t>;

// One axis of a test matrix, with the cheapest value first.
struct Factor {
  Values values;
  void (*set)(P&, int64_t);
};

Factor Queries(Values values) {
  return {std::move(values), [](P& p, int64_t n) { p.requests[0].queries = n; }};
}
Factor Keys(Values values) {
  return {std::move(values), [](P& p, int64_t n) { p.requests[0].keys = n; }};
}
// It repeats the first request, so it follows the lengths.
Factor Batch(Values values) {
  return {std::move(values), [](P& p, int64_t n) { p.requests.resize(n, Request(p.requests[0])); }};
}
Factor Dim(Values values = {64, 128, 256}) {
  return {std::move(values), [](P& p, int64_t dim) { p.dim = dim; }};
}
Factor Cap(Values values) {
  return {std::move(values), [](P& p, int64_t cap) { p.soft_cap = static_cast<double>(cap); }};
}
Factor QueryHeads(Values values) {
  return {std::move(values), [](P& p, int64_t heads) { p.q_heads = heads; }};
}
Factor Causal() {
  return {{1, 0}, [](P& p, int64_t on) { p.causal = on != 0; }};
}
Factor Layout() {
  return {{0, 1}, [](P& p, int64_t hnd) { p.k.head_major = p.v.head_major = hnd != 0; }};
}
Factor Rotary() {
  return {{0, 1}, [](P& p, int64_t on) {
            if (on != 0) p.rope.emplace();
          }};
}
Factor Type() {
  return {{0, 1},
          [](P& p, int64_t bf16) { p.type = bf16 != 0 ? DataType::kBf16 : DataType::kF16; }};
}

// As upstream calls it: f16, a base-2 LSE, and a split where the library wants one.
P Base(int64_t q_heads, int64_t kv_heads, bool single = true) {
  return {.requests = {{}},
          .q_heads = q_heads,
          .kv_heads = kv_heads,
          .type = DataType::kF16,
          .lse = LseBase::kTwo,
          .parts = 0,
          .dense = single};
}

Case Upstream(const std::string& name, const Problems& problems, bool heavy) {
  const Case test_case = MakeCase("upstream/" + name, CallOnce, problems);
  return heavy ? Heavy(test_case) : test_case;
}

Case Matrix(const std::string& name, const P& base, const std::vector<Factor>& factors,
            bool heavy = true) {
  std::vector<int> sizes(factors.size());
  std::ranges::transform(factors, sizes.begin(),
                         [](const Factor& factor) { return factor.values.size(); });
  Problems problems;
  for (const std::vector<int>& row : Pairwise(sizes)) {
    P& problem = problems.emplace_back(base);
    for (size_t i = 0; i < factors.size(); ++i) factors[i].set(problem, factors[i].values[row[i]]);
  }
  return Upstream(name, problems, heavy);
}

// Both masks for each list of lengths. The numbers of heads, and the LSE, take turns.
Case AiterLengths(const std::string& name, const std::vector<std::vector<Request>>& batches,
                  const Values& heads, bool heavy) {
  Problems problems;
  for (const std::vector<Request>& requests : batches) {
    for (const bool causal : {false, true}) {
      const size_t turn = problems.size();
      P& p = problems.emplace_back(P{.requests = requests, .dim = kMhaDim, .causal = causal});
      p.q_heads = p.kv_heads = heads[turn % heads.size()];
      if (turn % 4 == 1 || turn % 4 == 2) p.lse.reset();
    }
  }
  return Upstream(name, problems, heavy);
}

}  // namespace

std::vector<Case> UpstreamPrefillCases() {
  // Upstream draws q, k and v from one restarted generator.
  P identical = Base(1, 1);
  identical.requests = {{128, 128}};
  identical.dim = 64;
  identical.edit = [](AttentionInputs& inputs) { inputs.k = inputs.v = inputs.q; };
  P masked = Base(1, 1);
  masked.type = DataType::kBf16;
  masked.custom_mask = true;
  const Factor lengths = {{2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37},
                          [](P& p, int64_t n) { p.requests = {{n, n}}; }};
  const Factor kv_heads = {{4, 8, 32}, [](P& p, int64_t heads) { p.kv_heads = heads; }};
  const Factor page_size = {{1, 5, 16}, [](P& p, int64_t size) { p.page_size = size; }};
  return {
      MakeCase("upstream/first_port", CallOnce, {identical}),
      Matrix("custom_mask", masked, {Queries({8, 24}), Keys({128, 512}), QueryHeads({1, 4, 8})},
             /*heavy=*/false),
      Matrix("short", Base(32, 4),
             {lengths, kv_heads, Dim(), Causal(), Rotary(), Layout(), Type()}),
      Matrix(
          "medium", Base(12, 12),
          {Queries({399, 400, 401}), Keys({533, 534, 535}), Dim(), Causal(), Rotary(), Layout()}),
      Matrix("long", Base(1, 1),
             {Queries({1, 31, 63, 127}), Keys({31717}), Dim(), Causal(), Rotary(), Layout()}),
      Matrix("single", Base(4, 4),
             {Queries({17, 37, 127, 577}), Keys({54, 97, 128, 512, 2048}), QueryHeads({4, 32}),
              Dim(), Cap({0, 8}), Layout(), Causal(), Type()}),
      Matrix("paged", Base(2, 1, false),
             {Queries({17, 37, 127}), Keys({54, 97, 512, 2048}), Batch({12, 17, 30}), page_size,
              Dim({128, 256}), Causal()}),
      Matrix("ragged", Base(1, 1, false),
             {Queries({17, 37, 127, 577}), Keys({54, 97, 512, 2048}), Batch({12, 17, 30, 128}),
              Dim({128, 256}), Causal()}),
      Matrix("soft_cap", Base(1, 1),
             {Queries({1, 17, 81, 987}), Keys({1, 17, 81, 987, 31111}), Cap({30, 50})}),
  };
}

std::vector<Case> UpstreamMhaCases() {
  const auto flydsl = [](int64_t queries) {
    const HeadsPlace bhld = {.head_major = true};
    return P{.requests = {{queries, 512}},
             .dim = kMhaDim,
             .output = DataType::kF32,
             .lse = std::nullopt,
             .dense = true,
             .q = bhld,
             .k = bhld,
             .v = bhld,
             .o = bhld};
  };
  return {
      MakeCase("upstream/ping_pong", ReportWorstError(4.68e-4, 5e-3), {flydsl(256)}),
      MakeCase("upstream/pipeline", CallOnce, {flydsl(128)}),
      AiterLengths("short",
                   {{{5, 5}},
                    {{128, 128}},
                    {{184, 184}},
                    {{1, 512}},
                    {{16, 1024}},
                    {{72, 600}},
                    {{128, 256}},
                    {{128, 0}},
                    {{300, 0}},
                    {{72, 600}, {1, 256}},
                    {{128, 0}, {128, 128}}},
                   {1, 2, 4}, false),
      AiterLengths("long",
                   {{{300, 300}},
                    {{341, 341}},
                    {{512, 512}},
                    {{1024, 1024}},
                    {{128, 512}},
                    {{128, 2048}},
                    {{481, 481}, {100, 100}, {401, 401}},
                    {{1, 512}, {128, 1024}},
                    {{693, 693}, {692, 692}, {461, 701}}},
                   {1, 2, 4}, true),
      AiterLengths("128_heads", {{{5, 5}}, {{184, 184}}, {{1, 512}}, {{128, 0}, {128, 128}}}, {128},
                   true),
  };
}

}  // namespace lockstep::conformance::attention
