// The case lists of the gated delta net. docs/internals/conformance.md explains the less obvious
// families.
#include "conformance/gdn/cases.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/ops/gdn/dispatch.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/case_list.h"
#include "conformance/gdn/problem.h"
#include "conformance/gdn/procedures.h"
#include "conformance/support/reproducible.h"

namespace lockstep::conformance {
namespace gdn_cases {
namespace {

GdnProblem RandomProblem(bool is_scan, Random& random) {
  const auto coin = [&] { return random.Integer(0, 1) == 1; };
  GdnProblem p = {.key_heads = random.Integer(1, 2), .is_scan = is_scan, .is_dense = coin()};
  p.heads = p.key_heads * random.Integer(1, 2);
  for (int64_t n = random.Integer(1, 2); n > 0; --n) {
    p.lengths.push_back(p.is_dense && !p.lengths.empty() ? p.lengths[0] : random.Integer(0, 140));
  }
  p.d_k = coin() ? 64 : 128;
  p.d_v = coin() ? 64 : 128;
  p.memory = OneOf(random, std::vector{kTokenMajor, kHeadMajor, kViews});
  p.value_slice = OneOf(random, Lengths{0, 16, 32, 64});
  p.log_decay.low = OneOf(random, std::vector{-0.01, -0.1, -1.0});
  p.state_type = coin() ? kF32 : kBf16;
  p.state_layout = coin() ? kKeyByValue : kValueByKey;
  p.has_initial_state = coin();
  p.l2norm_qk = coin();
  p.has_g = coin();
  p.has_gk = coin();
  p.g_base = coin() ? GdnGateBase::kNatural : GdnGateBase::kTwo;
  p.gk_base = coin() ? GdnGateBase::kNatural : GdnGateBase::kTwo;
  return p;
}

void AddShapes(List& list) {
  list.Add("slices/qwen", CallEverySlice, {{.lengths = {330}, .heads = 2, .is_prepared = true}});
  list.Add("slices/dims", CallEverySlice,
           {{.lengths = {70}, .d_k = 64},
            Small({.lengths = {70}, .d_k = 64}),
            Small({.lengths = {70}})});
  if (list.is_scan) list.Add("slices/256_values", CallEverySlice, {{.lengths = {70}, .d_v = 256}});
  list.Add("heads/grouped", CallOnce,
           {Small({.lengths = {66}, .heads = 12, .key_heads = 3, .value_slice = 64}),
            Small({.lengths = {5}, .heads = 3, .key_heads = 3})});
  list.Add("dense/batch", CallOnce,
           {Small({.lengths = {100, 100, 100}, .heads = 2, .is_dense = true, .value_slice = 32}),
            Small({.lengths = {1, 1}, .heads = 2, .is_dense = true})});
  list.Add("tails/gated", CallEverySlice, {Small({.lengths = {1, 70, 131}})});
  list.Add("tails/ungated", CallOnce,
           {Small({.lengths = {1, 70, 131}, .log_decay = {0, 0}, .has_g = false})});
  list.Add("tails/edges", CallOnce,
           {Small({.lengths = {15, 16, 17, 31, 33, 48, 63, 64, 65, 128}, .value_slice = 64})});
  list.Add("tails/unowned", CallOnce,
           {Small({.lengths = {70, 9}, .tokens_before = 67, .tokens_after = 130})});
  list.Add(
      "empty/no_work", CallOnce,
      {Small({.lengths = {}}), Small({.lengths = {}, .is_dense = true}), Small({.lengths = {0, 0}}),
       Small({.lengths = {0}, .is_dense = true, .has_initial_state = false})});
  const GdnProblem uneven = Small({.lengths = {0, 900, 2, 0, 410}, .value_slice = 64});
  list.Add("empty/uneven", With(CallRepeatedly, 2), {uneven});
  list.AddHeavy("empty/uneven_50_calls", With(CallRepeatedly, 50), {uneven});

  GdnProblem many =
      Small({.lengths = Lengths(130, 0), .d_k = 64, .value_slice = 64, .state_type = kBf16});
  for (const int n : {0, 62, 63, 64, 65, 127, 128, 129}) many.lengths[n] = n == 63 ? 66 : 2;
  list.Add("many/130", CallOnce, {many});
  // Sequences times heads pass 2^16. Most are empty, which spares the simulator.
  many.lengths = Lengths(9000, 0);
  for (size_t n = 0; n < many.lengths.size(); n += 64) many.lengths[n] = 2;
  for (const int n : {8190, 8191, 8193, 8999}) many.lengths[n] = 3;
  many.heads = 8;
  many.has_initial_state = many.has_final_state = false;
  list.AddHeavy("many/9000", CallOnce, {many});
}

void AddStates(List& list) {
  for (const DataType type : {kF32, kBf16}) {
    list.Add(
        absl::StrCat("state/", DataTypeName(type)), CallEverySlice,
        {Small({.lengths = {70}, .state_type = type, .state_layout = kValueByKey}),
         {.lengths = {9}, .heads = 2, .d_k = 64, .state_type = type, .state_layout = kValueByKey},
         Small({.lengths = {9}, .state_type = type})});
  }
  list.Add("state/optional", CallOnce,
           {Small({.lengths = {70, 0}, .has_initial_state = false}),
            Small({.lengths = {70}, .has_final_state = false, .has_v_new = false}),
            Small({.lengths = {70, 3}, .in_place = true})});
  list.Add("pool/padding", CallOnce,
           {Pooled(Small({.lengths = {70, 5, 0, 66}}), {4, -1, 0, -1}, 6),
            Pooled(Small({.lengths = {20, 20},
                          .heads = 2,
                          .is_dense = true,
                          .memory = kViews,
                          .state_type = kBf16,
                          .state_layout = kValueByKey}),
                   {2, 1}, 3)});
  list.Add("resume/at_a_chunk", With(Resume, 128), {Small({.lengths = {150}, .value_slice = 64})});
  if (!list.is_scan) {
    list.Add("resume/anywhere", With(Resume, 101), {Small({.lengths = {250}, .value_slice = 64})});
  }
  list.Add("batch_invariant/neighbours", VaryNeighbours,
           {Small({.lengths = {7, 150, 1, 0, 30, 64, 2, 9, 20},
                   .numerics = Numerics::kBatchInvariant,
                   .has_initial_state = false})});
}

void AddRepeatedKeys(List& list) {
  list.Add("keys/repeated", CallOnce,
           {{.lengths = {200},
             .keys = GdnKeys::kRepeated,
             .log_decay = {-1e-4, -1e-4},
             .beta = {0.97, 0.97},
             .is_prepared = true}});
  list.Add("keys/repeated_from_zero", CallEverySlice, {Repeating(200, 0.97)});
  // Only normalisation makes a key's length 1, and a longer one would make the state grow.
  const double strongest = list.is_scan ? 1.98 : 2;
  list.Add("keys/repeated_overshooting", CallOnce,
           {Repeating(96, 1.94), Repeating(192, 1.94, {}, 0), Repeating(150, strongest, {}, 0),
            Repeating(330, strongest, {}, -3e-3)});
  list.Add("keys/nearly_equal", CallOnce,
           {Repeating(128, 0.97, {.noise = 0.02}), Repeating(150, strongest, {.noise = 0.05})});
  list.Add("keys/alternating", CallOnce,
           {Repeating(128, 0.97, {.period = 2}), Repeating(150, strongest, {.period = 2}),
            Repeating(128, 1.5, {.period = 8})});
  list.Add("nan/spares_earlier_tokens", With(SpoilToken, 85),
           {Small({.lengths = {135}, .value_slice = 64, .l2norm_qk = true}),
            Repeating(110, 0.97, {.first = 70})});
  if (list.is_scan) return;
  // The state forgets no error, and every chunk has the same. How large that is depends on how the
  // key's length rounds, so each problem draws another key.
  list.Add("keys/reflected_for_long", CallOnce, Problems(5, Repeating(640, 2, {}, 0)));
  list.AddHeavy("keys/reflected_for_longer", CallOnce, Problems(6, Repeating(8192, 2, {}, 0)));
  list.Add("keys/repeated_weakly", CallOnce, {Repeating(320, 0.01, {}, 0), Repeating(128, 0.3)});
  list.Add("keys/repeated_then_read", CallOnce,
           {Repeating(160, 0.97, {.end = 64}), Repeating(90, 1.94, {.first = 20, .end = 50}),
            Repeating(210, 2, {.first = 37, .end = 171})});
  // The second sequence ends in a chunk that only the run after it would have refined.
  GdnProblem before_a_run = Repeating(0, 0.97, {.first = 45});
  before_a_run.lengths = {3, 40, 30};
  list.Add("batch_invariant/before_a_run", VaryNeighbours, {before_a_run});
  GdnProblem tails = Repeating(0, 1.94);
  tails.lengths = {1, 2, 15, 17, 33, 49, 65};
  tails.d_k = 64;
  list.Add("tails/repeated", CallOnce, {tails});
  // One token, neither strong nor crowded, overwrites the large state that a run has left. Then the
  // sequence ends, or is padded with zeros.
  GdnProblem overwritten = Repeating(65, 2);
  overwritten.late_beta = 1;
  overwritten.first_late_token = 64;
  GdnProblem padded = overwritten;
  padded.lengths = {128};
  padded.first_zero_key = 65;
  list.Add("tails/overwriting_a_run", CallEverySlice, {overwritten, padded});
  overwritten.has_initial_state = true;
  list.Add("resume/in_a_run", With(Resume, 64), {overwritten});
  // No chunk has a key twice, and the state keeps every error.
  GdnProblem returning = Repeating(1280, 2, {.period = 64}, 0);
  returning.d_k = 64;
  list.Add("keys/repeated_across_chunks", CallOnce, {returning});
  // The second sequence's only token has a refined output, and then one that is not.
  Problems lone_tokens = {Repeating(0, 2), Repeating(0, 0.97)};
  for (GdnProblem& problem : lone_tokens) problem.lengths = {3, 1, 30};
  list.Add("batch_invariant/one_token", VaryNeighbours, lone_tokens);
}

void AddValues(List& list) {
  list.Add("decay/none", CallOnce,
           {{.lengths = {330}, .value_slice = 32, .log_decay = {0, 0}, .is_prepared = true}});
  list.Add("decay/strong", CallOnce,
           {Small({.lengths = {90}, .log_decay = {-40, -40}, .has_gk = true})});
  Problems spoiled;
  for (const GdnSpoiled what :
       {GdnSpoiled::kEverything, GdnSpoiled::kFirstGate, GdnSpoiled::kState}) {
    spoiled.push_back(Small({.lengths = {5, 70, 9}, .value_slice = 64, .spoiled = what}));
  }
  list.Add("nan/stays_in_its_sequence", CallOnce, spoiled);
  if (list.is_scan) {
    constexpr GdnGateBase kTwo = GdnGateBase::kTwo;
    list.Add("gates/both", CallEverySlice,
             {Small({.lengths = {270, 3}, .has_gk = true, .g_base = kTwo})});
    list.Add(
        "gates/gk", CallOnce,
        {Small({.lengths = {140}, .heads = 2, .has_g = false, .has_gk = true, .gk_base = kTwo}),
         {.lengths = {70},
          .d_k = 64,
          .state_layout = kValueByKey,
          .has_g = false,
          .has_gk = true}});
    list.Add("conventions/mixed", CallOnce,
             {{.lengths = {100},
               .d_k = 64,
               .log_decay = {-0.7, -0.7},
               .state_layout = kValueByKey,
               .g_base = kTwo}});
    return;
  }
  list.Add(
      "keys/reflecting", CallOnce,
      {Small({.lengths = {130}, .keys = GdnKeys::kPositive, .beta = {1, 1.9}, .l2norm_qk = true})});
  list.Add("keys/zero", CallOnce,
           {Small({.lengths = {70}, .key_length = 0, .state_type = kBf16, .l2norm_qk = true})});
  list.Add(
      "keys/long_but_decayed", CallOnce,
      {Small(
          {.lengths = {70}, .keys = GdnKeys::kRepeated, .key_length = 9, .log_decay = {-9, -8}})});
  list.Add("decay/resets", CallOnce,
           {Small({.lengths = {200},
                   .special_log_decay = -std::numeric_limits<double>::infinity(),
                   .special_share = 0.02})});
  list.Add("conventions/mixed", CallOnce,
           {{.lengths = {100},
             .d_k = 64,
             .key_length = 9,
             .log_decay = {-0.7, -0.7},
             .state_layout = kValueByKey,
             .l2norm_qk = true},
            Small({.lengths = {140}, .key_length = 9, .l2norm_qk = true, .scale = -0.3F}),
            Small({.lengths = {70}, .key_length = 0.5, .scale = 2})});
}

// Products or partial sums of the chunked form overflow, and the recurrence does not.
void AddOverflows(List& list) {
  if (list.is_scan) {
    // The two halves of each sum in w S cancel, and each alone overflows.
    const auto cancelling = [](GdnInputs& in) {
      for (int64_t i = 0; i < in.state.size(); ++i) in.state.Set(i, 0x1p124);
      for (int64_t i = 0; i < in.w.size(); ++i) in.w.Set(i, i % 128 < 64 ? 1 : -1);
      for (int64_t i = 0; i < in.k.size(); ++i) in.k.Set(i, 0x1p-8);
      for (int64_t i = 0; i < in.u.size(); ++i) in.u.Set(i, std::ldexp(i % 7 - 3, 120));
    };
    list.Add("finite/cancelling", CallEverySlice,
             {Small({.lengths = {70}, .log_decay = {0, 0}, .edit = cancelling})});
    return;
  }
  list.Add("finite/long_keys_large_state", CallEverySlice,
           {Small({.lengths = {70}, .key_length = 1e4, .value_size = 1e35, .l2norm_qk = true})});
  list.Add("finite/overlong_keys", CallOnce,
           {Pooled(Small({.lengths = {9, 66}, .key_length = 1e20, .l2norm_qk = true}), {2, 0}, 3),
            {.lengths = {5},
             .d_k = 64,
             .key_length = 1e38,
             .state_type = kBf16,
             .state_layout = kValueByKey,
             .l2norm_qk = true}});
  // Only that token's output overflows. The state never shows it.
  const auto one_long_query = [](GdnInputs& in) {
    const int64_t d_k = in.problem.d_k;
    for (int64_t i = 20 * d_k; i < 21 * d_k; ++i) in.q.Set(i, in.q.Get(i) * 0x1p80);
  };
  list.Add("finite/one_overlong_query", CallEverySlice,
           {Small({.lengths = {70}, .edit = one_long_query, .l2norm_qk = true})});
}

void AddMemoryAndCalls(List& list) {
  for (const auto& [name, memory] : {std::pair{"head_major", kHeadMajor}, {"views", kViews}}) {
    list.Add(absl::StrCat("layouts/", name), CallOnce,
             {Small({.lengths = {70, 5},
                     .heads = 4,
                     .key_heads = 2,
                     .memory = memory,
                     .value_slice = 64,
                     .has_gk = true}),
              Small({.lengths = {66, 66},
                     .heads = 2,
                     .is_dense = true,
                     .memory = memory,
                     .value_slice = 32})});
  }
  list.Add("far/strides", CallOnce,
           {Small({.lengths = {200, 60, 40}, .memory = kFar, .has_gk = true})});
  list.Add("far/across_4gib", CallOnce, {Small({.lengths = {150}, .memory = kStraddling})});

  const GdnProblem brief = Small({.lengths = {66, 0, 5}, .value_slice = 64});
  list.Add("graph/replay", With(ReplayGraph, 4), {brief});
  list.AddHeavy("graph/30_replays", With(ReplayGraph, 30), {brief});
  list.AddHeavy("repeats/400", With(CallRepeatedly, 400), {brief});
  list.Add("plans/slice_and_workspace", CheckPlans,
           {Small({.lengths = {20}, .has_initial_state = false, .has_final_state = false})});
  const GdnProblem pooled =
      Pooled(Small({.lengths = {10, 40, 50}, .heads = 2, .value_slice = 64}), {3, 0, 1}, 4);
  list.Add("options/unsupported", TryUnsupported, {pooled});
  list.Add("bad_arguments/refused", TryBadArguments, {pooled});
  list.Add("bad_arguments/indices", TryBadIndices, {pooled});
  list.cases.push_back({"random/mixes", Tier::kBounded, [is_scan = list.is_scan](Trial& trial) {
                          for (int i = 0; i < 5; ++i) {
                            const GdnProblem problem = RandomProblem(is_scan, trial.random);
                            LOCKSTEP_RETURN_IF_ERROR(
                                Within(problem.Describe(), InTier(CallOnce, problem, trial)));
                          }
                          return absl::OkStatus();
                        }});
}

// The shapes of AITER's tests of the scan, with the heads of a model split over eight devices.
void AddAiterShapes(List& list) {
  const auto shape = [](Lengths lengths, int64_t heads, bool is_dense, double strongest) {
    return GdnProblem{.lengths = std::move(lengths),
                      .heads = heads,
                      .key_heads = 2,
                      .is_dense = is_dense,
                      .memory = kHeadMajor,
                      .value_slice = 64,
                      .log_decay = {strongest, 0},
                      .state_layout = kValueByKey,
                      .has_g = strongest < 0,
                      .g_base = GdnGateBase::kTwo};
  };
  list.Add("aiter/leading_lengths", CallOnce, {Small(shape({0, 10, 65, 704}, 2, false, -0.8))});
  list.Add("aiter/ungated", CallOnce, {Small(shape({100, 200, 300}, 2, false, 0))});
  list.AddHeavy("aiter/dense_2500", CallOnce, {shape({2500}, 8, true, -0.8)});
  list.AddHeavy("aiter/dense_60000", CallOnce, {shape({60000}, 4, true, -0.02)});
  list.AddHeavy("aiter/dense_128000", CallOnce, {Small(shape({128000}, 2, true, -0.02))});
  list.AddHeavy("aiter/two_sequences", CallOnce,
                {shape({1024, 1024}, 4, true, -0.8), Small(shape({8192, 8192}, 2, true, -0.02))});
  list.AddHeavy(
      "aiter/packed", CallOnce,
      {Small(shape({6384, 10000, 0}, 2, false, -0.8)),
       Small(shape({1000, 10000, 5000, 10000, 9536, 10000, 10000, 10000}, 2, false, -0.02))});
  GdnProblem whole_model = shape({130}, 64, true, -0.02);
  whole_model.key_heads = 16;
  list.AddHeavy("aiter/all_heads", CallOnce, {whole_model});
}

// The shapes and distributions of flash-linear-attention's tests of the whole operator. Its head
// dimensions of 60 and 100 are refused, so 64 and 128 stand in.
void AddFlaShapes(List& list) {
  const auto shape = [](Lengths lengths, int64_t heads, int64_t key_heads, int64_t dim,
                        bool is_dense, double temperature, double ungated) {
    return GdnProblem{.lengths = std::move(lengths),
                      .heads = heads,
                      .key_heads = key_heads,
                      .d_k = dim,
                      .d_v = dim,
                      .is_dense = is_dense,
                      .value_slice = 64,
                      .keys = GdnKeys::kPositive,
                      .log_decay = {-std::numbers::ln2 / temperature, -0.313 / temperature},
                      .special_share = ungated,
                      .beta = {0.5, 0.731},
                      .l2norm_qk = heads != key_heads};
  };
  list.Add("fla/short", CallOnce,
           {shape({63}, 1, 1, 64, true, 1, 0), shape({15}, 4, 1, 64, false, 0.1, 0)});
  list.Add("fla/packed", CallOnce, {shape({256, 244, 500}, 1, 1, 64, false, 10, 0.5)});
  list.AddHeavy("fla/dense", CallOnce,
                {shape(Lengths(2, 500), 3, 3, 64, true, 1, 0),
                 shape(Lengths(3, 1024), 4, 2, 128, true, 0.1, 0.5),
                 shape(Lengths(4, 1024), 4, 4, 128, true, 10, 0),
                 shape(Lengths(2, 1500), 4, 1, 128, true, 10, 0.5),
                 shape(Lengths(4, 2048), 8, 4, 64, true, 1, 0)});
  list.AddHeavy("fla/uneven", CallOnce, {shape({15, 85, 200, 900, 800}, 4, 2, 128, false, 1, 0.5)});
  list.AddHeavy(
      "decay/weak_and_long", CallOnce,
      {Small(
          {.lengths = {20000}, .value_slice = 64, .log_decay = {-0.002, 0}, .l2norm_qk = true})});
}

// This comes last.
void AddReproducible(List& list) {
  std::vector<std::string> light = {
      "slices/dims", "dense",           "tails", "empty/no_work", "state", "pool",
      "resume",      "batch_invariant", "keys",  "decay/strong",  "nan",   "finite",
      "conventions", "layouts/views",   "far",   "graph/replay",  "gates"};
  std::vector<std::string> heavy = {
      "slices", "heads",   "empty/uneven", "many/130",
      "decay",  "layouts", "random",       list.is_scan ? "aiter/dense_2500" : "fla/uneven"};
  if (!list.is_scan) {
    light.insert(light.end(), {"decay/resets", "decode", "speculative", "checkpoints/chosen",
                               "checkpoints/resumed", "f16/dims", "unaligned"});
    heavy.insert(heavy.end(), {"checkpoints", "f16", "dims"});
  }
  AddReproducibleTwins(light, heavy, list.cases);
  list.Add("reproducible/any_bits", CallOnce,
           {Small({.lengths = Lengths(6, 70), .any_bits = 8000, .l2norm_qk = true, .has_gk = true}),
            Small({.lengths = Lengths(12, 3), .d_k = 64, .any_bits = 100, .state_type = kBf16})});
  list.cases.back().tier = Tier::kIdentical;
}

std::vector<std::string> ScanKernelsOf(const Package& package) {
  std::vector<std::string> names = {gdn::kOffsetsKernel};
  for (const gdn::ScanKernel& kernel : package.gdn_dispatcher().tables().scan)
    names.emplace_back(kernel.name);
  for (const auto& kernel : reproducible::kGdnScanKernels) names.emplace_back(kernel.name);
  return names;
}

std::vector<std::string> WholeKernelsOf(const Package& package) {
  std::vector<std::string> names = {gdn::kAlignKernel};
  for (const gdn::ChunkKernel& kernel : package.gdn_dispatcher().tables().chunks)
    names.emplace_back(kernel.name);
  std::ranges::copy(gdn::kFactorKernels, std::back_inserter(names));
  std::ranges::copy(gdn::kChainKernels, std::back_inserter(names));
  for (const auto& kernel : reproducible::kGdnKernels) names.emplace_back(kernel.name);
  return names;
}

std::vector<Case> CasesOf(bool is_scan) {
  List list = {.is_scan = is_scan};
  for (const auto add : {AddShapes, AddStates, AddRepeatedKeys, AddValues, AddOverflows,
                         AddMemoryAndCalls, is_scan ? AddAiterShapes : AddFlaShapes})
    add(list);
  if (!is_scan) {
    AddServing(list);
    AddOverwrites(list);
  }
  AddReproducible(list);
  return std::move(list.cases);
}

}  // namespace
}  // namespace gdn_cases

Operator GdnScanOperator() {
  return {"gdn_fwd_h", gdn_cases::CasesOf(/*is_scan=*/true), gdn_cases::ScanKernelsOf};
}

Operator GdnOperator() {
  return {"gdn", gdn_cases::CasesOf(/*is_scan=*/false), gdn_cases::WholeKernelsOf};
}

}  // namespace lockstep::conformance
