// The calls of serving engines: block tables, uneven steps, fp8 and other head dimensions.
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/attention/case_list.h"

namespace lockstep::conformance::attention {
namespace {

using enum DataType;

AttentionProblem InBlocks(AttentionProblem problem, int64_t page_size = 16) {
  problem.causal = true;
  problem.page_size = page_size;
  problem.block_table = true;
  return problem;
}

void AddBlockTables(CaseList& list) {
  const Requests requests = {{20, 300}, {0, 40}, {1, 16}, {3, 0}, {2, 129}};
  list.Add("block_table/sizes",
           {InBlocks({.requests = requests, .q_heads = 2}, 1),
            InBlocks({.requests = requests, .loose_bounds = true, .k = {.pad = 8}}),
            InBlocks({.requests = requests, .parts = 3}, 48), InBlocks({.requests = {{3, 0}}})});
  // Engines free the pages before a window.
  Problems windows;
  for (const int page_size : {16, 5, 32, 16, 1, 16}) {
    windows.push_back(InBlocks(
        {.requests = {{3, 330}, {1, 97}, {2, 30}}, .q_heads = 2, .window_left = 47}, page_size));
  }
  list.Add("block_table/freed_pages", windows);
}

// The device divides these by their lengths.
void AddSteps(CaseList& list) {
  Requests skewed(70, {1, 20});
  skewed[3] = {1, 2300};
  skewed[68] = {2, 700};
  skewed[9] = {0, 0};
  list.AddAsGiven(
      "steps/skewed",
      {InBlocks({.requests = skewed, .q_heads = 4, .dim = 64, .parts = 0, .sinks = true})},
      ExpectSplit);
  const Requests mixed = {{1, 3100}, {1, 30}, {70, 700}, {4, 260}};
  list.AddAsGiven(
      "steps/mixed",
      {InBlocks({.requests = mixed, .q_heads = 4, .kv_heads = 2, .parts = 0}),
       InBlocks({.requests = mixed, .q_heads = 2, .dim = 64, .parts = 0, .alibi = true})},
      ExpectSplit);
  list.AddAsGiven("steps/huge_values", {InBlocks({.requests = {{1, 900}, {1, 9}},
                                                  .dim = 64,
                                                  .parts = 0,
                                                  .edit = Constants(1, 1, -0x1.FEp127),
                                                  .answer = {-0x1.FEp127},
                                                  .answer_tolerance = 0x1p-7})});
  list.AddAsGiven("graph/steps",
                  {InBlocks({.requests = {{1, 600}, {1, 0}, {2, 33}},
                             .q_heads = 2,
                             .dim = 64,
                             .parts = 0,
                             .descales = true})},
                  ReplayGraph);
  list.Append({RandomSteps("steps/random", false, 12),
               Heavy(RandomSteps("steps/random_many", false, 150))});
}

void AddDims(CaseList& list) {
  const Requests requests = {{140, 200}, {33, 20}};
  const auto of = [&](int64_t dim, DataType type) {
    return AttentionProblem{
        .requests = requests, .dim = dim, .type = type, .causal = dim % 16 == 0};
  };
  for (const int dim : {72, 80, 96})
    list.AddAsGiven(absl::StrCat("dims/", dim), {of(dim, kBf16), InBlocks(of(dim, kF16))});
  Problems others;
  for (const int dim : {8, 40, 88, 104, 136, 192, 248}) {
    others.push_back({.requests = {{40, 100}}, .dim = dim, .v_dim = dim, .parts = dim % 3 + 1});
    if (dim % 5 == 0 || dim == 104) others.back().kv_type = kF8E4M3;
  }
  list.AddAsGiven("dims/others", others);
  list.AddAsGiven("dims/unseen", {of(80, kBf16), of(96, kF16)},
                  PoisonKeys([](AttentionInputs& inputs) {
                    inputs.v.Set(150 * inputs.v.shape()[2] + 77, NAN);
                    inputs.k.Set(200 * inputs.k.shape()[2] - 1, NAN);
                  }));
}

// Keys that the mask hides from every query of a tile are not even read.
Edit OnlyKeysNear(int64_t queries, int64_t keys) {
  return [=](AttentionInputs& inputs) {
    for (int64_t bit = 0; bit < queries * keys; ++bit) {
      const int64_t distance = bit % keys - 3 * (bit / keys) - (keys - 700);
      if (distance < 0 || distance > 70) inputs.mask.bytes()[bit / 8] &= ~(1 << bit % 8);
    }
  };
}

void AddNewOptions(CaseList& list) {
  const Requests requests = {{70, 200}, {33, 20}};
  Problems windows;
  for (const int64_t right : {0, 1, 32, 100})
    windows.push_back({.requests = requests, .window_left = right - 1, .window_right = right});
  windows.push_back({.requests = requests, .causal = true, .window_right = INT64_MAX});
  list.Add("serving/window_right", windows);
  list.AddInEveryForm("serving/slopes",
                      {{.requests = requests, .q_heads = 3, .alibi_slopes = true}});
  list.Add("serving/slopes_and_cap",
           {InBlocks({.requests = requests, .q_heads = 2, .soft_cap = 20, .alibi_slopes = true}),
            {.requests = requests, .parts = 2, .soft_cap = 133, .sinks = true, .deviation = 6},
            {.requests = requests, .soft_cap = 1e6},
            {.requests = requests, .soft_cap = 1e-30}});
  list.Add(
      "serving/descales",
      {{.requests = requests, .q_heads = 4, .kv_heads = 2, .descales = true},
       {.requests = requests, .q_heads = 2, .kv_heads = 2, .parts = 2, .descales = true},
       {.requests = requests, .soft_cap = 9, .descales = true, .edit = [](AttentionInputs& inputs) {
          inputs.descales[kOfK].Set(1, 0);
        }}});
  list.Add("serving/banded_mask",
           {{.requests = {{200, 4301}}, .custom_mask = true, .edit = OnlyKeysNear(200, 4301)},
            {.requests = {{9, 715}}, .parts = 2, .custom_mask = true, .edit = OnlyKeysNear(9, 715)},
            {.requests = {{9, 300}}, .custom_mask = true, .edit = OnlyKeysNear(9, 300)}});
  list.AddAsGiven("serving/everything", {InBlocks({.requests = {{20, 200}, {3, 20}},
                                                   .q_heads = 4,
                                                   .kv_heads = 2,
                                                   .dim = 72,
                                                   .type = kF8E4M3,
                                                   .window_left = 90,
                                                   .soft_cap = 8,
                                                   .alibi_slopes = true,
                                                   .sinks = true,
                                                   .descales = true}),
                                         {.requests = {{20, 40}}, .dim = 64, .window_right = 3}});
  const AttentionProblem invariant = {.requests = {{40, 130}},
                                      .q_heads = 2,
                                      .output = kF32,
                                      .causal = true,
                                      .parts = 0,
                                      .numerics = Numerics::kBatchInvariant,
                                      .soft_cap = 30,
                                      .alibi_slopes = true};
  list.AddAsGiven("batch_invariant/slopes_and_cap", {invariant}, ChangeNeighbours(30));
}

void AddFp8(CaseList& list) {
  const Requests requests = {{70, 200}, {3, 20}};
  for (const DataType format : {kF8E4M3, kF8E4M3Fnuz}) {
    const auto queries = [&](int64_t dim, std::optional<DataType> output) {
      return InBlocks({.requests = requests,
                       .dim = dim,
                       .type = format,
                       .output = output,
                       .q_scale = 0.125,
                       .k_scale = 0.25});
    };
    // 1,200 weights of e^-14 are a thousandth of the output, and would be 0 in fp8.
    const Edit one_heavy_key = [](AttentionInputs& inputs) {
      Fill(inputs.q, [](int64_t, int64_t d) { return d == 0; });
      Fill(inputs.k, [](int64_t j, int64_t) { return j == 0 ? 0 : -14; });
      Fill(inputs.v, [](int64_t j, int64_t) { return j == 0 ? 0 : 64; });
    };
    const double share = 1200 * std::exp(-14);
    list.AddAsGiven(absl::StrCat("fp8_queries/", DataTypeName(format)),
                    {queries(128, {}),
                     queries(128, kF16),
                     queries(64, kF32),
                     queries(256, {}),
                     {.requests = {{2, 1201}},
                      .type = format,
                      .sm_scale = 1,
                      .edit = one_heavy_key,
                      .answer = {64 * share / (1 + share)},
                      .answer_tolerance = 0x1p-7}});
    list.AddAsGiven(absl::StrCat("unseen/queries_in_", DataTypeName(format)), {queries(128, {})},
                    PoisonKeys([](AttentionInputs& inputs) { inputs.v.Set(170 * 128 + 5, NAN); }));
    list.Add(
        absl::StrCat("fp8_output/", DataTypeName(format)),
        {{.requests = requests, .output = format, .descales = true},
         {.requests = requests, .output = format, .parts = 2, .descales = true},
         InBlocks({.requests = {{1, 700}, {2, 9}}, .q_heads = 8, .output = format, .parts = 0})});
  }
  // Beyond the range, on a tie, among the subnormals, and below them.
  const auto rounded = [](DataType format, double largest, double least) {
    const std::vector<double> values = {1e30, -500, 17, 19, 1.5 * least, -least / 4, 0, NAN};
    return AttentionProblem{.requests = {{3, 1}, {3, 1}},
                            .dim = 64,
                            .output = format,
                            .sm_scale = 1,
                            .edit = [=](AttentionInputs& inputs) {
                              Constants(0, 0, 0)(inputs);
                              Fill(inputs.v, [&](int64_t j, int64_t d) {
                                return j == 0 && d % 8 == 7 ? largest : values[d % 8];
                              });
                            }};
  };
  list.AddAsGiven("fp8_output/saturates",
                  {rounded(kF8E4M3, 448, 0x1p-9), rounded(kF8E4M3Fnuz, 240, 0x1p-10)});
}

}  // namespace

void AddServingCalls(CaseList& list) {
  AddBlockTables(list);
  AddSteps(list);
  AddDims(list);
  AddNewOptions(list);
  AddFp8(list);
}

void AddF16Mha(CaseList& list) {
  const auto of = [](Requests requests, int64_t parts) {
    return AttentionProblem{.requests = std::move(requests),
                            .dim = kMhaDim,
                            .type = kF16,
                            .causal = true,
                            .parts = parts};
  };
  list.AddAsGiven("f16/tiles", {of({{33, 31}, {129, 161}, {5, 0}}, 1), of({{9, 300}}, 2)});
  AttentionProblem largest = of({{64, 64}}, 1);
  largest.edit = [](AttentionInputs& inputs) { Fill(inputs.v, 65504); };
  largest.answer = {65504};
  largest.answer_tolerance = 0x1p-10;
  list.AddAsGiven("f16/largest_values", {largest});
}

}  // namespace lockstep::conformance::attention
