// The cases in which a token replaces a value far larger than its own, and later queries read it.
// The old value's rounding errors would then outweigh the new one.
#include <cmath>
#include <cstdint>
#include <vector>

#include "conformance/gdn/case_list.h"
#include "conformance/gdn/procedures.h"

namespace lockstep::conformance::gdn_cases {
namespace {

struct Overwrite {
  Lengths writers;  // Without any, the initial state has the large value.
  int64_t replacer = 0;
  double size = 100;  // Of each large channel of the writers' v.
  double writer_beta = 1;
  int64_t first_column = 0;
  int64_t end_column = 64;
};

// For one head.
void Apply(const Overwrite& how, GdnInputs& in) {
  const GdnProblem& p = in.problem;
  const auto key = [&](int64_t channel) { return in.k.Get(how.replacer * p.d_k + channel); };
  const auto large = [&](int64_t column) {
    // The sizes differ a little, so that they do not all round alike.
    const double value = (column % 3 == 0 ? how.size : -how.size) * (1 + std::sin(column) / 16);
    return column >= how.first_column && column < how.end_column ? value : 0;
  };
  in.beta.Set(how.replacer, 1);
  for (int64_t i = how.replacer * p.d_k; i < in.q.size(); ++i) in.q.Set(i, key(i % p.d_k));
  for (int64_t i = 0; i < in.state.size(); ++i) in.state.Set(i, key(i / p.d_v) * large(i % p.d_v));
  for (const int64_t token : how.writers) {
    in.beta.Set(token, how.writer_beta);
    for (int64_t c = 0; c < p.d_k; ++c) in.k.Set(token * p.d_k + c, key(c));
    for (int64_t c = 0; c < p.d_v; ++c) in.v.Set(token * p.d_v + c, large(c));
  }
}

// By default the other tokens write weakly, or they would hide the error.
GdnProblem Overwriting(GdnProblem problem, const std::vector<Overwrite>& all, double beta = 0.002) {
  problem.log_decay = {-1e-4, -1e-4};
  problem.beta = {beta, beta};
  problem.has_initial_state = all[0].writers.empty();
  problem.l2norm_qk = true;
  problem.edit = [all](GdnInputs& in) {
    for (const Overwrite& how : all) Apply(how, in);
  };
  return Small(problem);
}

// Near beta 2, a run of one key leaves a value of several times the size of v.
GdnProblem AfterARun(double run_beta, double later_beta) {
  GdnProblem problem = Repeating(128, run_beta, {.end = 65});
  problem.late_beta = later_beta;
  problem.first_late_token = 65;
  problem.edit = [](GdnInputs& in) { in.beta.Set(64, 0.97); };
  return problem;
}

void AddWholeSequences(List& list) {
  list.Add("overwrite/after_a_run", CallOnce,
           {AfterARun(1.94, 0.1), AfterARun(1.94, 0.4), AfterARun(2, 0.1)});
  list.Add("overwrite/chunks_later", CallOnce,
           {Overwriting({.lengths = {192}}, {{{10}, 130}}),
            Overwriting({.lengths = {128}, .d_k = 64}, {{{63}, 64}}),
            Overwriting({.lengths = {128}, .d_k = 256}, {{{0}, 127}}),
            Overwriting({.lengths = {128}, .type = kF16}, {{{20}, 100}})});
  list.Add("overwrite/barely_larger", CallOnce,
           {Overwriting({.lengths = {128}}, {{{63}, 64, 1.4}}),
            Overwriting({.lengths = {128}}, {{{63}, 64, 3.5}})});
  // The writes are too weak to crowd the chunk.
  list.Add("overwrite/in_one_chunk", CallOnce,
           {Overwriting({.lengths = {64}}, {{{3}, 40, 100, 0.4}}),
            Overwriting({.lengths = {64}}, {{{1, 2, 3, 4, 5, 6}, 7, 60, 0.01}})});
  // Only the outputs show the error, since the chunk's last token resets the state.
  GdnProblem forgotten = Overwriting({.lengths = {64}}, {Overwrite()});
  forgotten.edit = [edit = forgotten.edit](GdnInputs& in) {
    edit(in);
    in.log_decay.Set(63, -200);
  };
  list.Add("overwrite/initial_state", CallOnce,
           {Overwriting({.lengths = {64}}, {Overwrite()}), forgotten});
  list.Add("overwrite/some_columns", CallEverySlice,
           {Overwriting({.lengths = {128}}, {{{5}, 77, 100, 1, 16, 32}}),
            Overwriting({.lengths = {128}}, {{{5}, 77, 100, 1, 51, 52}})});
}

void AddSplitSequences(List& list) {
  const GdnProblem in_128s = {.lengths = {448}, .segment_tokens = 128};
  const GdnProblem in_64s = {.lengths = {320}, .segment_tokens = 64};
  list.Add("overwrite/in_one_segment", CallOnce,
           {Overwriting(in_128s, {{{10}, 70}}), Overwriting(in_128s, {{{140}, 200}})});
  list.Add("overwrite/across_cuts", CallOnce,
           {Overwriting(in_128s, {{{10}, 140}}), Overwriting(in_128s, {{{270}, 400}}),
            Overwriting(in_64s, {{{10}, 70, 100, 1, 51, 52}}),
            Overwriting({.lengths = {192}, .d_k = 64, .segment_tokens = 64}, {{{10}, 70}}),
            Overwriting({.lengths = {192}, .d_k = 256, .segment_tokens = 64}, {{{10}, 70}})});
  // The state stays large all the same. The two keys share no channel, or what each leaves at the
  // other would hide the error.
  GdnProblem two = Overwriting(in_64s, {{{10}, 70}, {{20}, 300}});
  two.edit = [edit = two.edit](GdnInputs& in) {
    const int64_t d_k = in.problem.d_k;
    for (int64_t c = 0; c < d_k; ++c) in.k.Set((c % 2 == 0 ? 70 : 300) * d_k + c, 0);
    edit(in);
  };
  // How large a map's error is depends on how the key's length rounds, so each problem draws
  // another.
  list.Add("overwrite/beside_another_value", CallOnce, Problems(4, two));
  list.Add(
      "overwrite/in_a_full_state", CallOnce,
      Problems(4, Overwriting({.lengths = {256}, .segment_tokens = 64}, {{{126}, 129, 40}}, 0.9)));
  // Keys that share no channel take turns, and each round replaces all of the one before. So the
  // second segment's map is almost 0, and its errors are not.
  GdnProblem rounds = Overwriting({.lengths = {192}, .d_k = 64, .segment_tokens = 64}, {{{0}, 64}});
  rounds.edit = [](GdnInputs& in) {
    for (int64_t i = 0; i < int64_t{128} * 64; ++i) {
      in.k.Set(i, i / 64 % 64 == i % 64 ? in.k.Get(i) : 0);
      in.v.Set(i, in.v.Get(i) * (i / 64 < 64 ? 100 : 1));
      in.beta.Set(i / 64, 1);
    }
  };
  list.Add("overwrite/every_key", CallOnce, {rounds});
  // The new value fades as fast as the error, and nothing takes its place.
  GdnProblem faded = Overwriting({.lengths = {192}, .segment_tokens = 64}, {{{63}, 64}}, 1e-5);
  faded.log_decay = {-0.05, -0.05};
  list.Add("overwrite/then_faded", CallOnce, Problems(3, faded));
  GdnProblem with_checkpoints = Overwriting(in_64s, {{{10}, 140}});
  with_checkpoints.checkpoints = {.every = 128, .width = 2, .indices = {1, 0}, .own_slots = 2};
  // Its later cuts are precise again.
  GdnProblem fading = Overwriting({.lengths = {640}, .segment_tokens = 64}, {{{60}, 70}});
  fading.log_decay = {-0.02, -0.02};
  list.Add("overwrite/merged_segments", CallOnce, {with_checkpoints, fading});
}

}  // namespace

void AddOverwrites(List& list) {
  AddWholeSequences(list);
  AddSplitSequences(list);
  constexpr Numerics kInvariant = Numerics::kBatchInvariant;
  list.Add("overwrite/resumed", With(Resume, 64),
           {Overwriting({.lengths = {128}, .numerics = kInvariant}, {{{}, 90}})});
  // The overwrite comes after the second sequence's end, when that is made longer.
  list.Add("overwrite/spares_earlier_tokens", VaryNeighbours,
           {Overwriting({.lengths = {3, 110, 30}, .numerics = kInvariant}, {{{10}, 120}})});
  list.Add("overwrite/before_a_nan", With(SpoilToken, 85),
           {Overwriting({.lengths = {128}, .value_slice = 64}, {{{10}, 70}})});
}

}  // namespace lockstep::conformance::gdn_cases
