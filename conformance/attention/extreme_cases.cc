// Cases whose inputs are not finite where no query looks, or are finite but huge.
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "conformance/attention/case_list.h"

namespace lockstep::conformance::attention {
namespace {

using enum DataType;

double LargestOf(DataType type) { return type == kF16 ? 65504 : 0x1.FEp127; }

// Makes every `step`th channel of those tokens NaN or, if the type has them, infinite.
void Poison(HostTensor& tensor, int64_t first, int64_t end, int64_t step = 1) {
  constexpr std::array<double, 3> kValues = {NAN, HUGE_VAL, -HUGE_VAL};
  const int64_t width = tensor.size() / tensor.shape()[0];
  for (int64_t i = first * width; i < end * width; i += step)
    tensor.Set(i, SizeOf(tensor.type()) == 1 ? NAN : kValues.at(i / step % 3));
}

Edit PoisonedKeysAndValues(int64_t first, int64_t end) {
  return [=](AttentionInputs& inputs) {
    Poison(inputs.k, first, end);
    Poison(inputs.v, first, end);
  };
}

// Of one request with that many keys, no query sees those from `written` on.
Edit HideKeysFrom(int64_t written, int64_t keys) {
  return [=](AttentionInputs& inputs) {
    for (int64_t bit = 0; bit < inputs.q.shape()[0] * keys; ++bit) {
      if (bit % keys >= written) inputs.mask.bytes()[bit / 8] &= ~(1 << bit % 8);
    }
  };
}

// Channels take these values in turn.
Edit Values(std::vector<double> values) {
  return [=](AttentionInputs& inputs) {
    Fill(inputs.v, [&](int64_t, int64_t d) { return values[d % values.size()]; });
  };
}

void Scale(HostTensor& tensor, double factor, int64_t step = 1) {
  for (int64_t i = 0; i < tensor.size(); i += step) tensor.Set(i, tensor.Get(i) * factor);
}

// In some orders the partial sums of q.k overflow. Only each `period`th key has these channels, and
// the value `value`. The others are 0, with a value of 3.
Edit OverflowingKeys(std::array<double, 16> channels, int64_t period, double value) {
  return [=](AttentionInputs& inputs) {
    Fill(inputs.q, [](int64_t, int64_t d) { return d < 16 ? 0x1p63 : 0; });
    Fill(inputs.k, [&](int64_t j, int64_t d) {
      return (j + 1) % period == 0 && d < 16 ? channels.at(d) : 0;
    });
    Fill(inputs.v, [&](int64_t j, int64_t) { return (j + 1) % period == 0 ? value : 3; });
  };
}

// An overflow would hide every key, or cap some at the wrong end.
void AddNegativeScores(CaseList& list, int64_t dim) {
  std::array<double, 16> channels = {0x1.8p64};
  channels[8] = -0x1p65;
  Problems problems = {{.requests = {{9, 40}},
                        .dim = dim,
                        .edit = OverflowingKeys(channels, 1, 3),
                        .answer = {3},
                        .answer_tolerance = 0x1p-7}};
  if (!list.IsMha()) {
    channels = {-0x1.8p64};
    channels[8] = 0x1p65;
    channels[12] = -0x1p64;
    problems.push_back(problems.back());
    problems.back().soft_cap = 30;
    problems.back().edit = OverflowingKeys(channels, 2, -1);
  }
  list.AddAsGiven("finite/negative_scores", problems);
}

void AddRotatedKeys(CaseList& list) {
  const auto rotated = [](int64_t dim, double q_sign, double soft_cap) {
    return AttentionProblem{.requests = {{40, 90}},
                            .dim = dim,
                            .type = kF16,
                            .causal = true,
                            .sm_scale = 1e-5,
                            .soft_cap = soft_cap,
                            .rope = RopeProblem{},
                            .edit = [=](AttentionInputs& inputs) {
                              if (q_sign != 0) Fill(inputs.q, q_sign);
                              Fill(inputs.k, 50000);
                            }};
  };
  // One channel overflows, and its score of minus infinity would look like a mask.
  AttentionProblem lone = rotated(64, 0, 0);
  lone.requests = {{1, 2}};
  lone.edit = [](AttentionInputs& inputs) {
    Fill(inputs.q, [](int64_t, int64_t d) { return d == 0 ? -1 : 0; });
    Fill(inputs.k, [](int64_t j, int64_t d) { return j == 1 && d % 32 == 0 ? 50000 : 0; });
  };
  AttentionProblem huge_queries = rotated(128, 0, 0);
  huge_queries.edit = [](AttentionInputs& inputs) { Fill(inputs.q, -65504); };
  list.AddAsGiven("finite/rope", {rotated(64, 0, 0), rotated(128, -0.25, 0), rotated(256, 0, 3),
                                  lone, huge_queries});
}

}  // namespace

void AddUnseenKeys(CaseList& list) {
  // The later rows see the poison, in some channels of V and at last in K.
  const Edit later_tokens = [](AttentionInputs& inputs) {
    Poison(inputs.v, 45, 46, 7);
    Poison(inputs.v, 70, 73, 5);
    inputs.k.Set(inputs.k.size() - 1, NAN);
  };
  list.AddInEveryForm("unseen/later_tokens", {{.requests = {{70, 100}}, .causal = true}},
                      PoisonKeys(later_tokens));
  list.Add("unseen/split",
           {{.requests = {{40, 140}}, .q_heads = 2, .output = kF32, .causal = true, .parts = 2}},
           PoisonKeys([](AttentionInputs& inputs) { Poison(inputs.v, 130, 140, 3); }));
  if (list.IsMha()) return;

  // The first query's window starts at key 50. Later ones leave further keys behind.
  const auto windowed = [](int64_t page_size) {
    return AttentionProblem{
        .requests = {{70, 150}}, .causal = true, .window_left = 30, .page_size = page_size};
  };
  list.Add("unseen/before_window", {windowed(0), windowed(16), windowed(5)},
           PoisonKeys([](AttentionInputs& inputs) {
             PoisonedKeysAndValues(0, 50)(inputs);
             Poison(inputs.v, 60, 61);
           }));
  const AttentionProblem cache = {
      .requests = {{20, 128}}, .q_heads = 2, .custom_mask = true, .edit = HideKeysFrom(41, 128)};
  AttentionProblem with_options = cache;
  with_options.soft_cap = 8;
  with_options.alibi = true;
  with_options.rope = RopeProblem{.random_positions = 5000};
  with_options.sinks = true;
  with_options.page_size = 3;
  AttentionProblem fp8 = with_options;
  fp8.kv_type = kF8E4M3Fnuz;
  fp8.v_scale = 0.5;
  AttentionProblem plain_fp8 = cache;
  plain_fp8.kv_type = kF8E4M3;
  list.Add("unseen/static_cache", {cache, cache, cache, with_options, with_options, fp8, plain_fp8},
           PoisonKeys(PoisonedKeysAndValues(41, 128)));
}

void AddExtremeValues(CaseList& list) {
  const int64_t dim = list.IsMha() ? kMhaDim : 128;
  Problems largest;
  for (const DataType type : list.IsMha() ? std::vector{kBf16} : std::vector{kF16, kBf16}) {
    const double most = LargestOf(type);
    for (const int64_t parts : {1, 3}) {
      // With two keys, the roundings of the weights do not average out.
      largest.push_back({.requests = {{64, 2}, {9, 200}},
                         .dim = dim,
                         .type = type,
                         .parts = parts,
                         .edit = Values({most, -most}),
                         .answer = {most, -most},
                         .answer_tolerance = UnitInLastPlace(type, 1)});
      if (list.IsMha()) continue;
      largest.push_back(largest.back());
      largest.back().v_scale = 4;
      largest.back().edit = Values({most / 4, -most / 4});
    }
  }
  list.AddAsGiven("finite/largest_values", largest);

  // After the first block every weight is 128. Small channels beside the huge must stay right.
  const Edit heavy_weights = [](AttentionInputs& inputs) {
    Fill(inputs.q, [](int64_t, int64_t d) { return d == 0; });
    Fill(inputs.k, [](int64_t j, int64_t) { return j < 32 ? 0 : 4.875; });
    Values({1e35, 0x1p-110, -1e35, 3})(inputs);
  };
  const double huge = RoundTo(kBf16, 1e35);
  Problems sums;
  for (const int64_t width : list.IsMha() ? std::vector{dim} : std::vector<int64_t>{64, 128, 256}) {
    sums.push_back({.requests = {{35, 300}},
                    .dim = width,
                    .output = width == 128 ? kF32 : kBf16,
                    .sm_scale = 1,
                    .parts = width == 64 ? 2 : 1,
                    .edit = heavy_weights,
                    .answer = {huge, 0x1p-110, -huge, 3},
                    .answer_tolerance = 0x1p-7});
  }
  list.AddAsGiven("finite/large_sums", sums);

  // In any order but that of the channels, the partial sums of q.k overflow.
  const Edit cancelling = [](AttentionInputs& inputs) {
    Fill(inputs.q, [](int64_t, int64_t d) { return d < 16 ? 0x1p63 : 0; });
    Fill(inputs.k, [](int64_t, int64_t d) { return d == 0 ? -0x1.8p64 : d == 8 ? 0x1p65 : 0; });
  };
  Problems any = {
      {.requests = {{9, 40}}, .dim = dim, .sm_scale = 1e-30, .edit = cancelling},
      {.requests = {{70, 90}, {9, 9}}, .dim = dim, .causal = true, .any_bits = 3000},
      {.requests = {{40, 200}}, .dim = dim, .parts = 2, .edit = [](AttentionInputs& inputs) {
         Scale(inputs.v, 5e37, 3);
       }}};
  if (!list.IsMha()) {
    AddRotatedKeys(list);
    any.push_back({.requests = std::vector<Request>(8, {12, 12}),
                   .dim = 64,
                   .type = kF16,
                   .causal = true,
                   .window_left = 3,
                   .rope = RopeProblem{},
                   .v_scale = 3,
                   .any_bits = 60});
  }
  list.AddAsGiven("finite/like_reproducible", any, FiniteLikeReproducible);
  AddNegativeScores(list, dim);
}

}  // namespace lockstep::conformance::attention
