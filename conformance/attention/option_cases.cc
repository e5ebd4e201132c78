// Prefill's options: their cases, their share of the random mixes, and the values to refuse.
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/attention/case_list.h"

namespace lockstep::conformance::attention {
namespace {

using enum DataType;

// K and V hold every finite code. Query i picks channel i of its request's one key.
AttentionProblem EveryCode(DataType type, DataType cache) {
  const Edit codes = [](AttentionInputs& inputs) {
    Fill(inputs.q, [](int64_t i, int64_t d) { return i % 64 == d; });
    for (HostTensor* tensor : {&inputs.k, &inputs.v}) {
      for (int code = 0; code < 256; ++code) {
        tensor->bytes()[code] = code;
        if (std::isnan(tensor->Get(code))) tensor->Set(code, 0);
      }
    }
  };
  return {.requests = Requests(4, {64, 1}),
          .dim = 64,
          .type = type,
          .kv_type = cache,
          .sm_scale = 1,
          .edit = codes};
}

}  // namespace

// Add new cases last, since a case's forms follow from its place in the list.
void AddOptions(CaseList& list) {
  const Requests requests = {{70, 200}, {33, 20}};
  const auto with = [&](AttentionProblem problem) {
    problem.requests = requests;
    return problem;
  };
  Problems windows;
  for (const int64_t left : {0, 1, 31, 32, 33, 64, 100}) {
    windows.push_back({.requests = {{140, 330}, {40, 9}},
                       .q_heads = 1 + left % 2,
                       .causal = left % 32 != 1,
                       .window_left = left});
  }
  windows.push_back(with({.causal = true, .window_left = INT64_MAX}));
  windows.push_back(
      {.requests = {{20, 1300}}, .causal = true, .parts = 3, .window_left = 600, .page_size = 7});
  list.Add("options/window", windows);
  list.AddInEveryForm("options/custom_mask",
                      {with({.q_heads = 2, .causal = true, .custom_mask = true})});
  list.Add("options/mask_bits_past_2_32", {{.requests = {{150, 800}},
                                            .window_left = 90,
                                            .custom_mask = true,
                                            .dense = true,
                                            .hidden_keys = 1 << 25}});
  list.Add("options/soft_cap",
           {with({.soft_cap = 17, .deviation = 4}), with({.causal = true, .soft_cap = 0.5}),
            with({.soft_cap = 50, .deviation = 0.1}), with({.soft_cap = 30, .deviation = 30})});
  list.Add("options/alibi", {with({.q_heads = 6, .kv_heads = 2, .causal = true, .alibi = true}),
                             with({.q_heads = 4, .alibi = true}),
                             with({.q_heads = 3, .soft_cap = 5, .alibi = true})});
  list.Add("options/alibi_split_far_out", {{.requests = {{20, 200}},
                                            .q_heads = 8,
                                            .kv_heads = 1,
                                            .type = DataType::kF16,
                                            .output = kF32,
                                            .lse = std::nullopt,
                                            .causal = true,
                                            .parts = 3,
                                            .window_left = 150,
                                            .alibi = true,
                                            .dense = true,
                                            .hidden_keys = 1 << 24}});
  list.AddInEveryForm("options/rope",
                      {with({.q_heads = 2, .causal = true, .rope = RopeProblem{}})});
  list.Add("options/rope_positions",
           {with({.rope = RopeProblem{500000, 8, 1000}, .spare_tokens = 3}),
            with({.rope = RopeProblem{.random_positions = 1 << 27}, .page_size = 5})});
  const Edit extreme_sinks = [](AttentionInputs& inputs) {
    inputs.sinks = {kF32, {3}, std::array{-HUGE_VAL, 200.0, -200.0}};
  };
  list.Add("options/sinks",
           {with({.q_heads = 4, .kv_heads = 2, .causal = true, .sinks = true}),
            with({.q_heads = 2, .lse = LseBase::kTwo, .causal = true, .parts = 3, .sinks = true}),
            with({.q_heads = 3, .causal = true, .sinks = true, .edit = extreme_sinks}),
            {.requests = {{5, 0}}, .sinks = true}});
  list.Add("options/scales", {with({.parts = 2, .q_scale = 0.3F, .k_scale = 5, .v_scale = -0.7F})});
  for (const DataType cache : {kF8E4M3, kF8E4M3Fnuz}) {
    list.AddInEveryForm(
        absl::StrCat("fp8/", DataTypeName(cache)),
        {with({.kv_type = cache, .causal = true, .k_scale = 0.07F, .v_scale = 0.03F})});
  }
  list.AddAsGiven("fp8/every_code", {EveryCode(kF16, kF8E4M3), EveryCode(kF16, kF8E4M3Fnuz),
                                     EveryCode(kBf16, kF8E4M3), EveryCode(kBf16, kF8E4M3Fnuz)});
  const HeadsPlace odd = {.pad = 1, .offset = 1};
  list.Add("mixed/window_sinks_split", {{.requests = {{45, 1500}},
                                         .q_heads = 10,
                                         .kv_heads = 2,
                                         .parts = 4,
                                         .window_left = 70,
                                         .sinks = true}});
  list.Add("mixed/everything", {with({.q_heads = 6,
                                      .kv_heads = 2,
                                      .kv_type = kF8E4M3Fnuz,
                                      .lse = LseBase::kTwo,
                                      .parts = 2,
                                      .window_left = 90,
                                      .custom_mask = true,
                                      .soft_cap = 8,
                                      .alibi = true,
                                      .rope = RopeProblem{.random_positions = 5000},
                                      .sinks = true,
                                      .k_scale = 0.25,
                                      .v_scale = 0.5,
                                      .page_size = 3,
                                      .k = odd,
                                      .v = odd})});
}

void AddRandomOptions(AttentionProblem& p, bool plain, Random& random) {
  if (OneIn(3, random)) p.window_left = random.Integer(0, 150);
  p.sinks = OneIn(3, random);
  if (OneIn(3, random)) {
    p.q_scale = Real(0.5, 2, random);
    p.v_scale = Real(0.05, 2, random);
  }
  if (plain) return;
  p.custom_mask = OneIn(2, random);
  p.alibi = OneIn(3, random);
  if (OneIn(3, random)) p.soft_cap = Real(1, 50, random);
  if (OneIn(2, random)) {
    p.rope = {Pick({1e4, 5e5}, random), Pick({1.0, 4.0}, random), Pick({0, 100000}, random)};
  }
  if (OneIn(2, random)) {
    p.kv_type = Pick({DataType::kF8E4M3, DataType::kF8E4M3Fnuz}, random);
    p.k_scale = Real(0.05, 2, random);
  }
}

std::vector<Mistake<PrefillArgs>> OptionMistakes() {
  using Args = PrefillArgs;
  return {
      {"q_scale", [](Args& a) { a.q_scale = NAN; }},
      {"k_scale", [](Args& a) { a.k_scale = INFINITY; }},
      {"v_scale", [](Args& a) { a.v_scale = NAN; }},
      {"q_scale = 1e-44", [](Args& a) { a.q_scale = 1e-44; }},
      {"k_scale = 1e-60", [](Args& a) { a.k_scale = 1e-60; }},
      {"q_scale * k_scale = 1e+60", [](Args& a) { a.q_scale = a.k_scale = 1e30; }},
      {"v_scale = 1e-37", [](Args& a) { a.v_scale = 1e-37; }},
      {"v_scale = 1e+60", [](Args& a) { a.v_scale = 1e60; }},
      {"window_left = -2", [](Args& a) { a.window_left = -2; }},
      {"window_right = -2", [](Args& a) { a.window_right = -2; }},
      {"alibi and alibi_slopes",
       [](Args& a) {
         a.alibi = true;
         a.alibi_slopes = a.lse.data;
       }},
      {"k_descale: head_stride = -1", [](Args& a) { a.k_descale = {a.lse.data, 0, -1}; }},
      {"o_descale: request_stride", [](Args& a) { a.o_descale = {a.lse.data, INT64_MAX}; }},
      {"rope with head_dim = 40",
       [](Args& a) {
         a.head_dim = 40;
         a.rope = Rope();
       },
       absl::StatusCode::kUnimplemented},
      {"logits_soft_cap = -1", [](Args& a) { a.logits_soft_cap = -1; }},
      {"logits_soft_cap = 1e+38", [](Args& a) { a.logits_soft_cap = 1e38; }},
      {"logits_soft_cap", [](Args& a) { a.logits_soft_cap = NAN; }},
      {"logits_soft_cap = 1e-60", [](Args& a) { a.logits_soft_cap = 1e-60; }},
      {"logits_soft_cap = 1e-39", [](Args& a) { a.logits_soft_cap = 1e-39; }},
      {"rope.theta = 1e-60", [](Args& a) { a.rope = Rope{.theta = 1e-60}; }},
      {"rope.scale = 1e-60", [](Args& a) { a.rope = Rope{.scale = 1e-60}; }},
      {"rope.theta = 0", [](Args& a) { a.rope = Rope{.theta = 0}; }},
      {"rope.scale = -1", [](Args& a) { a.rope = Rope{.scale = -1}; }},
      {"custom_mask.bits is null", [](Args& a) { a.custom_mask->bits = nullptr; }},
      {"custom_mask.indptr is null", [](Args& a) { a.custom_mask->indptr = nullptr; }},
      {"custom_mask.bytes = -1", [](Args& a) { a.custom_mask->bytes = -1; }},
  };
}

}  // namespace lockstep::conformance::attention
