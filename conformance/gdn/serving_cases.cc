// The cases of what serving engines ask of the gated delta net.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/case_list.h"
#include "conformance/gdn/procedures.h"

namespace lockstep::conformance::gdn_cases {
namespace {

using enum GdnBetaActivation;

constexpr GdnGateTypes kQwenGates = {.a = kBf16, .a_log = kF32, .dt_bias = kBf16, .b = kBf16};

// As vLLM and SGLang call it.
GdnProblem AsEngine(GdnProblem problem) {
  problem.has_max_length = problem.l2norm_qk = true;
  problem.state_layout = kValueByKey;
  problem.gates = kQwenGates;
  return problem;
}

GdnProblem Split(GdnProblem problem, int64_t segment_tokens = kGdnChunkTokens) {
  problem.segment_tokens = segment_tokens;
  return problem;
}

void AddDecodes(List& list) {
  list.Add(
      "decode/one_token", CallOnce,
      {Pooled(AsEngine({.lengths = {1, 1, 1, 0}, .heads = 4, .key_heads = 2}), {3, -1, 0, 1}, 5),
       Small({.lengths = {1, 1}, .heads = 2, .is_dense = true, .in_place = true})});
  list.Add("decode/up_to_8", CallOnce,
           {Small({.lengths = {2, 3, 4, 5, 7, 8}, .has_max_length = true, .tokens_after = 3})});
  Problems dims;
  for (const int64_t d_k : {64, 128, 256}) {
    for (const GdnStateLayout layout : {kKeyByValue, kValueByKey}) {
      dims.push_back({.lengths = {3},
                      .d_k = d_k,
                      .d_v = d_k == 64 ? 256 : 64,
                      .state_type = (d_k == 128) == (layout == kKeyByValue) ? kBf16 : kF32,
                      .state_layout = layout,
                      .type = layout == kKeyByValue ? kBf16 : kF16});
    }
  }
  list.Add("decode/dims", CallOnce, dims);
  list.Add(
      "decode/any_length", CallOnce,
      {Small({.lengths = {40, 1}, .numerics = Numerics::kBatchInvariant, .token_by_token = true})});
  list.Add("decode/graph", With(ReplayGraph, 3),
           {Pooled(Small(AsEngine({.lengths = {1, 0, 4}})), {2, -1, 0}, 3)});

  // So many sequences that the decodes get a launch of their own. Most are empty.
  GdnProblem mixed =
      Small(AsEngine({.lengths = Lengths(160, 0), .heads = 3, .d_k = 64, .state_type = kBf16}));
  std::ranges::copy(Lengths{1, 70, 8, 9, 2}, mixed.lengths.begin());
  std::vector<int32_t> slots(160, kGdnPaddingIndex);
  std::iota(slots.begin(), slots.begin() + 6, 1);
  list.Add("mixed/decodes_and_prompts", CallOnce,
           {Pooled(mixed, slots, 7), Small(AsEngine({.lengths = {1, 70, 3}}))});
}

void AddSpeculation(List& list) {
  // vLLM keeps nothing but the checkpoints, and pads with its block 0.
  list.Add("speculative/from_accepted", CallOnce,
           {Small(AsEngine({.lengths = {4, 2, 4, 0, 1},
                            .heads = 2,
                            .has_initial_state = false,
                            .has_final_state = false,
                            .checkpoints = {.every = 1,
                                            .width = 4,
                                            .indices = {5, 1, 9, 2, 3, 4, 6, 7,  0,  0,
                                                        0, 0, 0, 0, 0, 0, 8, 10, 11, 12},
                                            .accepted = {1, 4, 1, 1, 3},
                                            .own_slots = 14},
                            .zero_is_padding = true}))});
  // SGLang starts from the pool, and has a run of slots for each request.
  list.Add(
      "speculative/consecutive", CallOnce,
      {Small({.lengths = {3, 3},
              .is_dense = true,
              .has_final_state = false,
              .checkpoints =
                  {.every = 1, .width = 3, .indices = {2, 0}, .consecutive = true, .own_slots = 9},
              .has_int64_indices = true})});
  const GdnProblem beside_a_prompt =
      Pooled(Small(AsEngine({.lengths = {2, 70, 1},
                             .checkpoints = {.every = 1,
                                             .width = 2,
                                             .indices = {3, 4, 5, 6, -1, 7},
                                             .accepted = {2, 1, 0}}})),
             {0, 1, 2}, 8);
  GdnProblem invariant = beside_a_prompt;
  invariant.numerics = Numerics::kBatchInvariant;
  list.Add("speculative/beside_a_prompt", CallOnce, {beside_a_prompt, invariant});

  // vLLM's table starts with each sequence's own slot. The third pads the batch, with a stale row.
  list.Add("speculative/in_own_slot", CallOnce,
           {Pooled(Small(AsEngine({.lengths = {3, 70, 2},
                                   .checkpoints = {.every = 1,
                                                   .width = 3,
                                                   .indices = {0, 1, 2, 3, 4, 5, 6, 7, 1},
                                                   .accepted = {1, 2, 1}}})),
                   {0, 3, -1}, 8)});

  const GdnProblem two = Pooled(
      Small(AsEngine(
          {.lengths = {2, 1},
           .checkpoints = {.every = 1, .width = 2, .indices = {2, 3, 4, 5}, .accepted = {0, 2}}})),
      {0, 1}, 6);
  list.Add("bad_arguments/serving", TryBadServingOptions, {two});
  list.Add("bad_arguments/checkpoints", TryBadCheckpoints, {two});
}

void AddGates(List& list) {
  list.Add("gates/types", CallOnce,
           {Small({.lengths = {70}, .heads = 3, .gates = kQwenGates}),
            Small({.lengths = {20}, .heads = 2, .gates = {kF16, kBf16, kF16, kF32}}),
            Small({.lengths = {20}, .heads = 2, .gates = {.a = kF32, .a_log = kF16, .b = kF16}}),
            Small({.lengths = {20}, .gates = {.a = kBf16}}),
            Small({.lengths = {20}, .gates = {.b = kBf16, .b_activation = kNone}})});
  list.Add("gates/options", CallOnce,
           {Small({.lengths = {70},
                   .gates = {kBf16, kF32, kF32, kBf16, /*softplus_beta=*/0.25,
                             /*softplus_threshold=*/0.1, kTwiceSigmoid}})});
  // exp(a) or exp(-b) overflows f32, or is lost beside 1.
  const auto extreme = [](GdnInputs& in) {
    const std::vector<double> values = {-3e38, -200, -90, -17, 0, 17, 21, 90, 200};
    for (int64_t i = 0; i < in.a.size(); ++i) {
      in.a.Set(i, values[i % values.size()]);
      in.b.Set(i, -values[i / 2 % values.size()]);
    }
  };
  list.Add("gates/extreme", CallOnce,
           {Small({.lengths = {70}, .edit = extreme, .gates = kQwenGates}),
            Small({.lengths = {8}, .edit = extreme, .gates = kQwenGates})});
}

void AddCheckpoints(List& list) {
  // The second sequence ends at a checkpoint, the third reaches none, and the last is new.
  const GdnProblem chosen =
      Pooled(Small(AsEngine({.lengths = {200, 128, 9, 70},
                             .checkpoints = {.every = 64,
                                             .width = 3,
                                             .indices = {4, -1, 5, -1, 6, 7, 8, 8, 8, 9, -1, -1}},
                             .resumes = {1, 2, 0, 0}})),
             {0, 1, 2, 3}, 11);
  list.Add("checkpoints/chosen", CallOnce, {chosen});
  list.Add("checkpoints/across_segments", CallOnce, {Split(chosen), Split(chosen, 128)});
  list.Add("checkpoints/own_pool", CallEverySlice,
           {{.lengths = {270},
             .state_type = kBf16,
             .checkpoints = {.every = 128, .width = 1, .indices = {1}, .own_slots = 2}}});
  list.Add("checkpoints/resumed", ResumeAtCheckpoint,
           {Small({.lengths = {150},
                   .numerics = Numerics::kBatchInvariant,
                   .checkpoints = {.every = 64, .width = 1, .indices = {0}, .own_slots = 1}})});
  const GdnProblem overflowing =
      Small({.lengths = {135},
             .key_length = 1e20,
             .l2norm_qk = true,
             .checkpoints = {.every = 64, .width = 2, .indices = {1, 0}, .own_slots = 2}});
  list.Add("checkpoints/after_overflow", CallOnce, {overflowing, Split(overflowing)});
}

void AddSplits(List& list) {
  list.Add("split/automatic", CallWithoutRoomToSplit, {Small({.lengths = {4100}, .d_k = 64})});
  list.Add(
      "split/skewed", CallOnce,
      {Split(Pooled(
          Small({.lengths = {3, 270, 0, 64, 65, 130}, .tokens_before = 60, .tokens_after = 70}),
          {5, 0, 1, -1, 3, 2}, 6))});
  list.Add(
      "split/dense", CallOnce,
      {Split(Small(
          {.lengths = {140, 140}, .heads = 2, .d_k = 64, .is_dense = true, .in_place = true}))});
  list.Add("split/no_decay", CallEverySlice, {Split({.lengths = {400}, .log_decay = {0, 0}}, 128)});
  list.Add("split/repeated_keys", CallOnce,
           {Split(Repeating(330, 0.97)), Split(Repeating(520, 2, {}, 0)),
            Split(Repeating(330, 1.94, {.first = 37, .end = 171}), 128)});
  GdnProblem wide = Split(Repeating(200, 1.94, {.first = 37, .end = 171}));
  wide.d_v = 128;
  list.Add("split/every_slice_refined", CallEverySlice, {wide});
  list.Add("split/nan", With(SpoilToken, 85),
           {Split(Small({.lengths = {135}, .d_k = 64, .l2norm_qk = true}))});
  list.Add("split/graph", With(ReplayGraph, 3),
           {Split(Small({.lengths = {140, 0, 70}, .d_k = 64}))});
  list.AddHeavy("split/repeated_for_long", CallOnce,
                {Split(Repeating(8192, 2, {}, 0)), Split(Repeating(8192, 1.99, {}, 0)),
                 Split(Repeating(8192, 0.97, {}, 0), 256),
                 Split(Repeating(8192, 2, {.period = 64}, 0), 128)});
  list.AddHeavy("split/60000", CallOnce,
                {Small({.lengths = {60000}, .log_decay = {-0.002, 0}, .l2norm_qk = true})});
}

void AddTypesAndViews(List& list) {
  list.Add("dims/256", CallOnce,
           {Split(Small({.lengths = {135}, .d_k = 256})),
            Split({.lengths = {135}, .d_k = 64, .d_v = 256}),
            {.lengths = {20}, .d_k = 256, .d_v = 256, .state_layout = kValueByKey}});
  Problems dims;
  for (const int64_t d_k : {64, 128, 256})
    dims.push_back(Split(Small({.lengths = {70}, .d_k = d_k, .type = kF16})));
  list.Add("f16/dims", CallOnce, dims);
  Problems repeated = {Repeating(200, 0.97), Split(Repeating(200, 2, {}, 0))};
  for (GdnProblem& problem : repeated) problem.type = kF16;
  list.Add("f16/repeated_keys", CallOnce, repeated);
  // The updates, and then the state, leave f16's range, although the outputs do not.
  list.Add(
      "f16/range", CallOnce,
      {Small({.lengths = {70},
              .key_length = 3e4,
              .value_size = 0.01,
              .l2norm_qk = true,
              .type = kF16}),
       Small({.lengths = {70},
              .key_length = 0.01,
              .value_size = 5e3,
              .l2norm_qk = true,
              .type = kF16}),
       Small(
           {.lengths = {70}, .edit = [](GdnInputs& in) { in.state.Set(5, 1e5); }, .type = kF16})});
  // What the first segment wrote is still most of the state after the second has decayed it.
  const auto fading = [](GdnInputs& in) {
    for (int64_t i = 0; i < in.v.size(); ++i) in.v.Set(i, in.v.Get(i) * (i < 64 * 64 ? 1e4 : 1e-3));
    for (int64_t token = 64; token < 128; ++token) in.log_decay.Set(token, -0.2);
  };
  list.Add("f16/fading_across_segments", CallOnce,
           {Split(Small({.lengths = {192}, .edit = fading, .l2norm_qk = true, .type = kF16}))});
  const GdnProblem odd =
      Pooled(Small(AsEngine({.lengths = {70, 5},
                             .heads = 4,
                             .key_heads = 2,
                             .memory = kUnaligned,
                             .checkpoints = {.every = 64, .width = 1, .indices = {1, -1}},
                             .has_int64_indices = true})),
             {2, 0}, 3);
  list.Add(
      "unaligned/prompts", CallOnce,
      {odd,
       Small({.lengths = {20, 20}, .is_dense = true, .memory = kUnaligned, .state_type = kBf16})});
  list.Add("unaligned/decodes", CallOnce,
           {Small(AsEngine({.lengths = {1, 2}, .heads = 2, .memory = kUnaligned})),
            Small({.lengths = {3}, .memory = kUnaligned, .state_type = kBf16})});
}

GdnProblem RandomStep(Random& random) {
  const auto coin = [&] { return random.Integer(0, 1) == 1; };
  GdnProblem p = {.heads = random.Integer(1, 2),
                  .d_k = OneOf(random, Lengths{64, 64, 128, 256}),
                  .d_v = OneOf(random, Lengths{64, 64, 128}),
                  .has_max_length = coin(),
                  .memory = OneOf(random, std::vector{kTokenMajor, kViews, kUnaligned}),
                  .numerics = OneOf(random, std::vector{Numerics::kFast, Numerics::kFast,
                                                        Numerics::kBatchInvariant}),
                  .state_type = coin() ? kF32 : kBf16,
                  .state_layout = coin() ? kKeyByValue : kValueByKey,
                  .in_place = true,
                  .l2norm_qk = coin(),
                  .type = coin() ? kBf16 : kF16,
                  .gates = coin() ? kQwenGates : GdnGateTypes{},
                  .checkpoints = {.every = OneOf(random, Lengths{0, 1, 64})},
                  .zero_is_padding = coin(),
                  .has_int64_indices = coin()};
  if (p.checkpoints.every != 1 && coin()) p.value_slice = 64;
  if (p.numerics == Numerics::kFast) p.segment_tokens = kGdnChunkTokens * random.Integer(0, 2);
  GdnCheckpointTable& table = p.checkpoints;
  if (table.every > 0) table.width = random.Integer(1, 3);
  const int64_t sequences = random.Integer(1, 3);
  p.pool_slots = sequences * (1 + table.width) + 1;
  std::vector<int32_t> free = random.Permutation(p.pool_slots);
  const auto slot = [&] {
    free.pop_back();
    return random.Integer(0, 5) == 0 ? kGdnPaddingIndex : free.back();
  };
  for (int64_t n = 0; n < sequences; ++n) {
    p.lengths.push_back(random.Integer(0, OneOf(random, Lengths{3, 9, 200})));
    p.indices.push_back(slot());
    p.resumes.push_back(random.Integer(0, 2));
    for (int64_t j = 0; j < table.width; ++j) table.indices.push_back(slot());
    if (table.every == 1) table.accepted.push_back(random.Integer(0, table.width));
  }
  return p;
}

Case RandomSteps(const char* name, int count, bool heavy) {
  return {.name = name,
          .tier = Tier::kBounded,
          .run =
              [count](Trial& trial) {
                for (int i = 0; i < count; ++i) {
                  const GdnProblem problem = RandomStep(trial.random);
                  LOCKSTEP_RETURN_IF_ERROR(
                      Within(problem.Describe(), InTier(CallOnce, problem, trial)));
                }
                return absl::OkStatus();
              },
          .heavy = heavy};
}

}  // namespace

void AddServing(List& list) {
  for (const auto add :
       {AddDecodes, AddSpeculation, AddGates, AddCheckpoints, AddSplits, AddTypesAndViews})
    add(list);
  list.cases.push_back(RandomSteps("random/steps", 6, false));
  list.cases.push_back(RandomSteps("random/many_steps", 120, true));
  GdnProblem any_bits = Small(
      {.lengths = Lengths(8, 3), .heads = 2, .any_bits = 4000, .type = kF16, .gates = kQwenGates});
  // Mostly in the gates, so that many outputs stay finite.
  any_bits.edit = [](GdnInputs& in) {
    Random random(1);
    for (HostTensor* tensor : {&in.a, &in.b}) random.ScatterAnyBits(*tensor, 2);
  };
  list.Add("reproducible/any_gates", CallOnce, {any_bits});
  list.cases.back().tier = Tier::kIdentical;
}

}  // namespace lockstep::conformance::gdn_cases
