// The cases in which a token replaces a value far larger than its own, and later queries read it.
// The old value's rounding errors would then outweigh the new one.
#include <cstdint>

#include "conformance/gdn/case_list.h"
#include "conformance/gdn/procedures.h"

namespace lockstep::conformance::gdn_cases {
namespace {

constexpr int64_t kInitialState = -1;

struct Overwrite {
  int64_t written = 0;  // The token that writes the large value, or kInitialState.
  int64_t replaced = 0;
  double size = 100;
  double writer_beta = 1;
  // The value channels that are large.
  int64_t first_column = 0;
  int64_t end_column = 256;
};

// For one head. The other tokens write weakly, or they would hide the error.
GdnProblem Overwriting(GdnProblem problem, Overwrite how) {
  if (problem.d_v == 128 && how.end_column > 128) problem.d_v = 64;
  problem.log_decay = {-1e-4, -1e-4};
  problem.beta = {0.02, 0.02};
  problem.has_initial_state = how.written == kInitialState;
  problem.l2norm_qk = true;
  problem.edit = [how](GdnInputs& in) {
    const GdnProblem& p = in.problem;
    const auto key = [&](int64_t channel) { return in.k.Get(how.replaced * p.d_k + channel); };
    const auto size = [&](int64_t column) {
      return column >= how.first_column && column < how.end_column ? how.size : 1;
    };
    in.beta.Set(how.replaced, 1);
    for (int64_t i = how.replaced * p.d_k; i < in.q.size(); ++i) in.q.Set(i, key(i % p.d_k));
    if (how.written == kInitialState) {
      for (int64_t i = in.state.size() - 1; i >= 0; --i)
        in.state.Set(i, key(i / p.d_v) * size(i % p.d_v) * in.state.Get(i % p.d_v));
      return;
    }
    in.beta.Set(how.written, how.writer_beta);
    for (int64_t c = 0; c < p.d_k; ++c) in.k.Set(how.written * p.d_k + c, key(c));
    for (int64_t c = 0; c < p.d_v; ++c)
      in.v.Set(how.written * p.d_v + c, size(c) * in.v.Get(how.written * p.d_v + c));
  };
  return problem;
}

// Near beta 2, a run of one key leaves a value of several times the size of v.
GdnProblem AfterARun(double run_beta, double later_beta) {
  GdnProblem problem = Repeating(128, run_beta, {.end = 65});
  problem.late_beta = later_beta;
  problem.first_late_token = 65;
  problem.edit = [](GdnInputs& in) { in.beta.Set(64, 0.97); };
  return problem;
}

}  // namespace

void AddOverwrites(List& list) {
  list.Add("overwrite/after_a_run", CallOnce,
           {AfterARun(1.94, 0.1), AfterARun(1.94, 0.4), AfterARun(2, 0.1)});
  list.Add("overwrite/chunks_later", CallOnce,
           {Overwriting({.lengths = {192}}, {10, 130}),
            Overwriting({.lengths = {128}, .d_k = 64}, {63, 64, 6}),
            Overwriting({.lengths = {128}, .d_k = 256}, {0, 127}),
            Overwriting({.lengths = {128}, .type = kF16}, {20, 100})});
  // The first write is too weak to crowd the chunk.
  list.Add("overwrite/in_one_chunk", CallOnce, {Overwriting({.lengths = {64}}, {3, 40, 100, 0.4})});
  // Only the outputs show the error, since the chunk's last token resets the state.
  GdnProblem forgotten = Overwriting({.lengths = {64}}, {kInitialState, 0});
  forgotten.edit = [edit = forgotten.edit](GdnInputs& in) {
    edit(in);
    in.log_decay.Set(63, -200);
  };
  list.Add("overwrite/initial_state", CallOnce,
           {Overwriting({.lengths = {64}}, {kInitialState, 0}), forgotten});
  list.Add("overwrite/some_columns", CallEverySlice,
           {Overwriting({.lengths = {128}}, {5, 77, 100, 1, 16, 32}),
            Overwriting({.lengths = {128}}, {5, 77, 100, 1, 101, 102})});

  // In a first segment, within a later one, in a later one than the write, and in the last.
  Problems split;
  for (const Overwrite& how : {Overwrite{10, 70}, {140, 200}, {10, 140}, {140, 270}, {270, 400}})
    split.push_back(Overwriting({.lengths = {448}, .segment_tokens = 128}, how));
  split.push_back(Overwriting({.lengths = {320}, .d_k = 64, .segment_tokens = 64}, {10, 70}));
  split.push_back(Overwriting({.lengths = {192}, .d_k = 256, .segment_tokens = 64}, {10, 70}));
  split.push_back(
      Overwriting({.lengths = {192}, .segment_tokens = 64}, {10, 70, 100, 1, 101, 102}));
  split.push_back(
      Overwriting({.lengths = {320},
                   .checkpoints = {.every = 128, .width = 2, .indices = {1, 0}, .own_slots = 2},
                   .segment_tokens = 64},
                  {10, 140}));
  list.Add("overwrite/split", CallOnce, split);

  constexpr Numerics kInvariant = Numerics::kBatchInvariant;
  list.Add("overwrite/resumed", With(Resume, 64),
           {Overwriting({.lengths = {128}, .numerics = kInvariant}, {kInitialState, 90})});
  // The overwrite comes after the second sequence's end, when that is made longer.
  list.Add("overwrite/spares_earlier_tokens", VaryNeighbours,
           {Overwriting({.lengths = {3, 110, 30}, .numerics = kInvariant}, {10, 120})});
  list.Add("overwrite/before_a_nan", With(SpoilToken, 85),
           {Overwriting({.lengths = {128}, .value_slice = 64}, {10, 70})});
}

}  // namespace lockstep::conformance::gdn_cases
