// The case lists of attention. docs/internals/conformance.md explains the less obvious
// families.
#include "conformance/attention/cases.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/ops/attention/dispatch.h"
#include "common/ops/attention/reproducible/plan.h"
#include "conformance/attention/case_list.h"
#include "conformance/attention/problem.h"
#include "conformance/attention/procedures.h"

namespace lockstep::conformance::attention {
namespace {

using enum DataType;

// With an sm_scale of 1, adds `score` to the scores of key j, times 1, -1, 1/2 and 0 in turn for
// the queries, so that a wave's rows disagree on when to rescale.
Edit AddedScores(const std::function<double(int64_t j)>& score) {
  return [=](AttentionInputs& inputs) {
    constexpr std::array kFactors = {1.0, -1.0, 0.5, 0.0};
    const int64_t width = inputs.q.shape()[2];
    for (int64_t i = 0; i < inputs.q.size(); i += width)
      inputs.q.Set(i, kFactors.at(i / width % 4));
    for (int64_t i = 0; i < inputs.k.size(); i += width) inputs.k.Set(i, score(i / width));
  };
}

// Blocks have 32 keys and rounds 64. Waves have 32 or 64 rows, and tiles 128 or 256.
void AddShapes(CaseList& list) {
  list.AddPerForm(
      "tiles",
      {{.requests = {{31, 33},
                     {32, 64},
                     {33, 31},
                     {63, 129},
                     {64, 32},
                     {65, 97},
                     {127, 65},
                     {128, 128},
                     {129, 63},
                     {255, 1},
                     {256, 96},
                     {257, 161}}},
       {.requests = {{127, 127}, {128, 128}, {129, 161}, {255, 254}, {256, 319}, {257, 257}},
        .output = kF32,
        .causal = true}});
  // A pipeline's start and drain differ with the number of stages.
  Requests depths;
  for (int blocks = 1; blocks <= 12; ++blocks)
    depths.push_back({3 + blocks, 32 * blocks - blocks % 3});
  list.AddInEveryForm("shapes/depths", {{.requests = depths}});
  Problems groups;
  for (const int group : {2, 3, 4, 5, 7, 8, 16, 130, 300}) {
    groups.push_back({.requests = {{256 / group + 1, 256 / group + 20}, {1, 5}},
                      .q_heads = 2 * group,
                      .kv_heads = 2,
                      .causal = group % 4 != 0});
  }
  list.Add("shapes/groups", groups);
  // Heads and tiles are dealt out to eight XCDs.
  Problems heads;
  for (const int count : {3, 8, 12, 17}) {
    heads.push_back(
        {.requests = {{count < 9 ? 140 : 9, 20}, {2, 33}}, .q_heads = count, .kv_heads = count});
  }
  list.Add("shapes/heads", heads, CallOnce);
  Requests many(300);
  for (int i = 0; i < 300; ++i) many[i] = {i == 200 ? 400 : i % 4, i % 7};
  list.Add("shapes/many_requests", {{.requests = many, .causal = true}}, CallOnce);
  const Requests uneven = {{300, 70}, {1, 40}, {0, 9}, {130, 130}, {2, 2}};
  list.Add("shapes/loose_bounds",
           {{.requests = uneven, .q_heads = 2, .loose_bounds = true},
            {.requests = uneven, .causal = true, .parts = 2, .spare_tokens = 5}});
  const int64_t batch = list.IsMha() ? 3 : 1;
  list.Add("shapes/dense",
           {{.requests = Requests(batch, {133, 150}), .q_heads = 2, .causal = true, .dense = true},
            {.requests = Requests(batch, {20, 90}),
             .q_heads = 2,
             .kv_heads = 2,
             .lse = std::nullopt,
             .parts = 2,
             .dense = true}});
  list.AddInEveryForm("shapes/one_token",
                      {{.requests = {{1, 203}, {1, 77}, {1, 2}}, .q_heads = 2, .causal = true}});
}

void AddEmptiness(CaseList& list) {
  list.Add(
      "empty/no_work",
      {{}, {.requests = {{0, 0}}, .dense = true}, {.requests = {{0, 40}, {0, 0}}, .parts = 2}});
  list.Add("empty/masked_rows",
           {{.requests = {{7, 3}}, .causal = true, .dense = true},
            {.requests = {{300, 3}}, .causal = true},
            {.requests = {{70, 40}}, .lse = LseBase::kTwo, .causal = true, .parts = 3}});
  const Requests gaps = {{5, 0}, {0, 11}, {9, 40}};
  list.Add("empty/sequences", {{.requests = gaps},
                               {.requests = gaps, .parts = 4},
                               {.requests = {{130, 0}}, .dense = true}});
}

void AddSplits(CaseList& list) {
  const Requests requests = {{40, 700}, {33, 65}, {4, 0}};
  list.Add("split/given", {{.requests = requests, .q_heads = 2, .parts = 2},
                           {.requests = requests, .lse = LseBase::kTwo, .causal = true, .parts = 7},
                           {.requests = {{260, 300}}, .output = kF32, .causal = true, .parts = 3}});
  list.Add("split/empty_rows_beside_nan_value",
           {{.requests = {{7, 1}}, .causal = true, .edit = Constants(1, 1, NAN)},
            {.requests = {{7, 1}}, .causal = true, .parts = 2, .edit = Constants(1, 1, NAN)}});
  list.Add("split/mostly_empty_parts", {{.requests = {{9, 100}}, .parts = kMaxKvSplits}}, CallOnce);
  list.Add("split/chosen",
           {{.requests = {{4, 5000}, {4, 1300}}, .q_heads = 4, .causal = true, .parts = 0}},
           ExpectSplit);
  list.Add("split/no_workspace", {{.requests = {{4, 2000}}, .parts = 0, .no_workspace = true}},
           CallOnce);
}

void AddPlacements(CaseList& list) {
  const auto everywhere = [](const HeadsPlace& place, Requests requests, int64_t kv_heads = 2) {
    return AttentionProblem{.requests = std::move(requests),
                            .q_heads = 2 * kv_heads,
                            .kv_heads = kv_heads,
                            .q = place,
                            .k = place,
                            .v = place,
                            .o = place};
  };
  const Requests small = {{3, 70}, {18, 5}};
  list.Add("views/strided", {everywhere({.head_major = true}, small),
                             everywhere({.pad = 8, .offset = 40, .min_token_stride = 2000}, small),
                             everywhere({.offset = 40, .min_token_stride = 2000}, {{1, 1}}),
                             {.requests = small,
                              .q_heads = 2,
                              .kv_heads = 2,
                              .k = {.head_major = true},
                              .v = {.pad = 24}}});
  const HeadsPlace odd = {.pad = 1, .offset = 3};
  AttentionProblem odd_q = {.requests = small, .q_heads = 2, .q = odd, .o = odd};
  list.Add("views/misaligned",
           {everywhere(odd, small),
            odd_q,
            {.requests = small, .output = kF32, .parts = 2, .v = {.offset = 4}, .o = odd}});
  // A stride of 0 repeats one key.
  list.Add("views/broadcast", {{.requests = small,
                                .edit =
                                    [](AttentionInputs& inputs) {
                                      Fill(inputs.k, [](int64_t, int64_t d) { return d % 5 - 2; });
                                    },
                                .alias = [](InputHeads& k, InputHeads&) { k.token_stride = 0; }}});

  AttentionProblem across = everywhere({.straddles_4gib = true}, {{40, 200}});
  list.Add("far/across_4gib_line", {across});
  // The second is the longest stride that kernels with 32-bit offsets accept.
  list.Add("far/token_stride",
           {everywhere({.min_token_stride = 8 << 20}, {{150, 10}, {150, 290}}, 1),
            everywhere({.min_token_stride = (16 << 20) - 8}, {{70, 150}}, 1),
            everywhere({.min_token_stride = (int64_t{1} << 31) + 32}, {{2, 3}}, 1)});
  list.Add(
      "far/head_stride",
      {everywhere({.head_major = true, .min_head_stride = (int64_t{1} << 30) + 64}, small, 3)});
  if (!list.IsMha()) return;
  AttentionProblem batch = everywhere(
      {.head_major = true, .min_outer_stride = (int64_t{1} << 31) + 64}, Requests(3, {5, 40}));
  batch.dense = true;
  list.Add("far/batch_stride", {batch});
}

void AddScores(CaseList& list) {
  const auto shaped = [](const std::function<double(int64_t)>& score, int64_t parts = 1) {
    return AttentionProblem{.requests = {{70, 400}},
                            .sm_scale = 1,
                            .parts = parts,
                            .deviation = 0.25,
                            .edit = AddedScores(score)};
  };
  // The maximum is raised after a gain of 5.5: here seldom, nearly, and in every block.
  Problems rising;
  for (const double per_block : {1.0, 5.25, 12.0})
    rising.push_back(shaped([=](int64_t j) { return j * per_block / 32; }));
  rising.push_back(shaped([](int64_t j) { return j / 8.0; }, 3));
  list.Add("scores/rising", rising);
  list.Add("scores/late_peak", {shaped([](int64_t j) { return j == 399 ? 100 : 0; }),
                                shaped([](int64_t j) { return j == 33 ? 100 : 0; })});
  list.Add("scores/large",
           {{.requests = {{70, 200}}, .deviation = 5},
            {.requests = {{70, 200}}, .causal = true, .parts = 2, .deviation = 20}});
  // Whatever the weights, their mean of one value is that value, but for two roundings.
  const auto constant = [](double q, double k, int64_t parts) {
    return AttentionProblem{.requests = {{9, 100}},
                            .causal = true,
                            .parts = parts,
                            .edit = Constants(q, k, 0.5),
                            .answer = {0.5},
                            .answer_tolerance = 0x1p-7};
  };
  list.AddInEveryForm("scores/very_negative", {constant(24, -24, 1)});
  list.Add("scores/huge", {constant(300, 300, 1), constant(300, -300, 2), constant(60000, 60000, 1),
                           constant(60000, -60000, 1), constant(60000, 60000, 2)});
  list.Add("scores/any_scale", {{.requests = {{20, 70}}, .causal = true, .sm_scale = 0},
                                {.requests = {{20, 70}}, .causal = true, .sm_scale = -0.1},
                                {.requests = {{20, 70}}, .causal = true, .sm_scale = 1e-35},
                                {.requests = {{20, 70}}, .sm_scale = 30, .deviation = 0.06}});
}

// One key has the score `first` and the others `rest`, given an sm_scale of 1.
Edit OneScoreAndRest(double first, double rest, double value) {
  return [=](AttentionInputs& inputs) {
    Fill(inputs.q, [](int64_t, int64_t d) { return d == 0; });
    Fill(inputs.k, [=](int64_t j, int64_t) { return j == 0 ? first : rest; });
    Fill(inputs.v, value);
  };
}

void AddKnownAnswers(CaseList& list) {
  const auto small_weights = [](std::optional<DataType> cache) {
    return AttentionProblem{.requests = {{2, 1201}},
                            .kv_type = cache,
                            .sm_scale = 1,
                            .edit = OneScoreAndRest(0, -8, 2),
                            .answer = {2},
                            .answer_tolerance = 0x1p-8};
  };
  list.Add("known/small_weights", list.IsMha() ? Problems{small_weights({})}
                                               : Problems{small_weights({}), small_weights(kF8E4M3),
                                                          small_weights(kF8E4M3Fnuz)});
  Problems one_key;
  for (int i = 0; i < 4; ++i) {
    one_key.push_back({.requests = {{2, 1}},
                       .q_heads = 6,
                       .kv_heads = 6,
                       .lse = static_cast<LseBase>(i % 2),
                       .sm_scale = 1,
                       .parts = 1 + i / 2,
                       .o = {.head_major = i % 3 == 0},
                       .edit = OneScoreAndRest(3, 0, 1),
                       .answer = {1},
                       .lse_answer = 3});
  }
  list.Add("known/lse", one_key);
  list.Add("known/7000_keys",
           {{.requests = {{1, 7000}},
             .dense = true,
             .edit = Constants(0, 1, 1),
             .answer = {1},
             .lse_answer = std::log(7000)}},
           CallOnce);
  Problems ties;
  for (const DataType type : list.IsMha() ? std::vector{kBf16} : std::vector{kF16, kBf16}) {
    // Two equal weights on neighbouring values.
    const double unit = UnitInLastPlace(type, 1);
    const Edit neighbours = [=](AttentionInputs& inputs) {
      Fill(inputs.q, 0);
      Fill(inputs.v,
           [=](int64_t j, int64_t d) { return (d % 4 < 2 ? 1 : -1) * (1 + unit * (j + d % 2)); });
    };
    ties.push_back({.requests = {{1, 2}},
                    .dim = list.IsMha() ? kMhaDim : 64,
                    .type = type,
                    .edit = neighbours,
                    .answer = {1, 1 + 2 * unit, -1, -1 - 2 * unit}});
  }
  list.AddAsGiven("known/ties", ties);
}

void AddCalls(CaseList& list) {
  // This comes first so that the captured call is also the one that loads the kernels.
  list.Add("graph/cold_capture",
           {{.requests = {{9, 70}, {3, 0}, {20, 33}},
             .q_heads = 2,
             .causal = true,
             .parts = 2,
             .page_size = list.IsMha() ? 0 : 16}},
           ReplayGraph);
  const AttentionProblem repeated = {
      .requests = {{75, 330}}, .dim = list.IsMha() ? kMhaDim : 128, .output = kF32, .parts = 3};
  list.Append({MakeCase("repeats/3", CallRepeatedly(3), {repeated}),
               Heavy(MakeCase("repeats/400", CallRepeatedly(400), {repeated}))});
}

void AddPages(CaseList& list) {
  // Row addresses are refreshed every 64 to 512 keys.
  list.AddPerForm("paged",
                  {{.requests = {{20, 511}, {3, 512}, {5, 513}, {130, 130}, {2, 0}, {9, 1100}},
                    .causal = true,
                    .page_size = 16}});
  Problems sizes;
  for (const int size : {1, 2, 5, 24, 32, 100, 1000}) {
    const HeadsPlace place = {.head_major = size % 5 == 0,
                              .min_outer_stride = size == 24 ? 1 << 16 : 0};
    sizes.push_back({.requests = {{9, 600}, {1, size}, {4, size + 1}},
                     .q_heads = 4,
                     .kv_heads = 2,
                     .parts = size % 2 + 1,
                     .page_size = size,
                     .k = place,
                     .v = place});
  }
  list.Add("pages/sizes", sizes);
  list.Add("pages/unused_slots", {{.requests = {{6, 21}}, .page_size = 8},
                                  {.requests = {{6, 21}}, .kv_type = kF8E4M3, .page_size = 8}});
  list.Add("pages/table_end",
           {{.requests = {{6, 96}}, .page_size = 32},
            {.requests = {{6, 64}, {3, 0}}, .page_size = 1, .loose_bounds = true},
            {.requests = {{3, 0}}, .page_size = 4}});
  list.AddAsGiven("pages/huge_pool",
                  {{.requests = {{6, 170}}, .page_size = 64, .page_spread = 90000}});
  const HeadsPlace across = {.straddles_4gib = true};
  list.Add("pages/across_4gib_line",
           {{.requests = {{6, 170}}, .page_size = 16, .k = across, .v = across}});
}

CaseList SharedCases(std::vector<Form> forms) {
  CaseList list(std::move(forms));
  AddCalls(list);
  AddShapes(list);
  AddEmptiness(list);
  AddSplits(list);
  AddPlacements(list);
  AddScores(list);
  AddKnownAnswers(list);
  AddUnseenKeys(list);
  AddExtremeValues(list);
  list.Append(InvarianceCases(list.IsMha()));
  list.Append({RandomMixes("random/mixes", list.IsMha(), list.IsMha() ? 6 : 20),
               Heavy(RandomMixes("random_many/mixes", list.IsMha(), list.IsMha() ? 40 : 200))});
  return list;
}

// The worst-case bound is loosest here, and the RMS check does the work.
Case LongestKeys(int64_t dim) {
  return MakeCase("longest/keys", CallOnce,
                  {{.requests = {{32, 32768 + 8}}, .dim = dim, .causal = true}});
}

// Those of that width, or with 0 those of prefill.
template <int kWidth>
std::vector<std::string> KernelNames(const Package& package) {
  constexpr bool kIsPrefill = kWidth == 0;
  std::vector<std::string> names;
  if (kIsPrefill) {
    names = {kMergeKernel, kMergeSlotsKernel, reproducible::attention::kMergeKernel,
             reproducible::attention::kJoinKernel};
  }
  for (const auto& kernel : reproducible::attention::Kernels()) {
    if (kernel.widths.qk == (kIsPrefill ? kernel.widths.v : kWidth))
      names.emplace_back(kernel.name);
  }
  for (const AttentionKernel& kernel : package.attention_dispatcher().kernels()) {
    if (kIsPrefill ? kernel.config.IsPrefill() : kernel.config.Width() == kWidth)
      names.emplace_back(kernel.name);
  }
  return names;
}

}  // namespace
}  // namespace lockstep::conformance::attention

namespace lockstep::conformance {

Operator PrefillOperator() {
  using enum DataType;
  attention::CaseList list = attention::SharedCases(
      {{kF16, 64}, {kBf16, 128}, {kF16, 256}, {kBf16, 64}, {kF16, 128}, {kBf16, 256}});
  attention::AddPages(list);
  attention::AddOptions(list);
  attention::AddServingCalls(list);
  list.Append(attention::PrefillRefusals());
  list.Append(attention::MergeCases());
  list.Append(attention::UpstreamPrefillCases());
  std::vector<Case> cases = attention::WithReproducibleCases(false, list.cases());
  cases.push_back(attention::LongestKeys(64));
  return {"prefill", std::move(cases), attention::KernelNames<0>};
}

Operator MhaOperator() {
  attention::CaseList list = attention::SharedCases({{DataType::kBf16, kMhaDim}});
  attention::AddF16Mha(list);
  list.Append(attention::MhaRefusals());
  list.Append(attention::UpstreamMhaCases());
  std::vector<Case> cases = attention::WithReproducibleCases(true, list.cases());
  cases.push_back(Heavy(attention::LongestKeys(kMhaDim)));
  return {"mha", std::move(cases), attention::KernelNames<kMhaDim>};
}

Operator MlaOperator() { return {"mla", attention::MlaCases(), attention::KernelNames<kMlaDim>}; }

}  // namespace lockstep::conformance
