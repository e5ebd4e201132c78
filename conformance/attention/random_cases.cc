// Small problems with any mix of the operator's options and layouts.
#include <functional>
#include <string>
#include <utility>

#include "conformance/attention/case_list.h"

namespace lockstep::conformance::attention {
namespace {

HeadsPlace RandomPlace(int64_t unit, Random& random) {
  return {.head_major = OneIn(2, random),
          .pad = unit * random.Integer(0, 2),
          .offset = unit * random.Integer(0, 3)};
}

AttentionProblem RandomProblem(bool mha, Random& random) {
  const int64_t group = Pick({1, 1, 2, 3, 4, 7}, random);
  AttentionProblem p = {.kv_heads = random.Integer(1, 3), .dim = kMhaDim};
  p.q_heads = p.kv_heads * group;
  // The first request has enough rows and keys for a steady RMS.
  const int64_t most_queries = 300 / p.q_heads;
  p.requests = {{random.Integer(most_queries / 3, most_queries), random.Integer(100, 400)}};
  p.dense = OneIn(4, random);
  for (int64_t more = p.dense && !mha ? 0 : random.Integer(0, 3); more > 0; --more) {
    p.requests.push_back(
        p.dense ? p.requests[0]
                : Request{random.Integer(0, most_queries / 2), random.Integer(0, 130)});
  }
  if (OneIn(3, random)) p.output = DataType::kF32;
  p.lse = Pick<std::optional<LseBase>>({LseBase::kNatural, LseBase::kTwo, std::nullopt}, random);
  p.causal = OneIn(2, random);
  if (OneIn(3, random)) p.sm_scale = Real(0.02, 0.1, random);
  p.parts = Pick({1, 1, 2, 5}, random);
  p.spare_tokens = Pick({0, 3}, random);
  p.loose_bounds = OneIn(3, random);
  // Half of the problems keep to what every kernel serves.
  const bool plain = OneIn(2, random);
  for (HeadsPlace* place : {&p.q, &p.k, &p.v, &p.o})
    *place = RandomPlace(plain || OneIn(2, random) ? 16 : 1, random);
  if (mha) return p;

  p.dim = Pick({64, 128, 256}, random);
  p.type = Pick({DataType::kF16, DataType::kBf16}, random);
  if (!p.dense && OneIn(2, random)) p.page_size = random.Integer(1, 40);
  AddRandomOptions(p, plain, random);
  return p;
}

// A step of an engine: decodes of very different lengths, perhaps beside a piece of a prompt.
AttentionProblem RandomStep(bool mla, Random& random) {
  using enum DataType;
  AttentionProblem p = {.kv_heads = mla ? 1 : random.Integer(1, 2),
                        .dim = mla ? kMlaDim : Pick({64, 72, 80, 96, 128, 128, 256}, random),
                        .type = mla ? kBf16 : Pick({kF16, kBf16, kBf16}, random),
                        .causal = !OneIn(4, random),
                        .parts = 0,
                        .descales = OneIn(2, random),
                        .page_size = Pick({1, 16, 16, 48, 64}, random),
                        .block_table = !OneIn(3, random),
                        .spare_tokens = Pick({0, 3}, random),
                        .loose_bounds = OneIn(4, random)};
  p.q_heads = p.kv_heads * Pick({1, 4, 6, 16}, random);
  p.requests = {{random.Integer(1, 2), random.Integer(600, mla ? 900 : 2000)}};
  for (int64_t more = random.Integer(0, 5); more > 0; --more)
    p.requests.push_back({random.Integer(0, 2), random.Integer(0, 200)});
  if (OneIn(3, random)) p.requests.push_back({160 / p.q_heads, random.Integer(50, 300)});
  if (OneIn(2, random)) p.kv_type = Pick({kF8E4M3, kF8E4M3Fnuz}, random);
  if (p.kv_type && OneIn(2, random)) p.type = *p.kv_type;
  if (mla) return p;
  if (OneIn(3, random)) p.window_left = random.Integer(0, 900);
  if (OneIn(3, random)) p.window_right = random.Integer(0, 40);
  if (OneIn(3, random)) p.soft_cap = Real(1, 60, random);
  p.alibi_slopes = OneIn(3, random);
  p.sinks = OneIn(3, random);
  if (OneIn(5, random)) p.output = Pick({kF8E4M3, kF8E4M3Fnuz}, random);
  return p;
}

Case RandomCase(std::string name, int count, const std::function<AttentionProblem(Random&)>& draw) {
  return {std::move(name), Tier::kBounded, [=](Trial& trial) {
            Problems problems(count);
            for (AttentionProblem& problem : problems) problem = draw(trial.random);
            return ApplyToEach<AttentionProblem>(CallEveryKernel, problems, trial);
          }};
}

}  // namespace

Case RandomMixes(std::string name, bool is_mha, int count) {
  return RandomCase(std::move(name), count,
                    [=](Random& random) { return RandomProblem(is_mha, random); });
}

Case RandomSteps(std::string name, bool is_mla, int count) {
  return RandomCase(std::move(name), count,
                    [=](Random& random) { return RandomStep(is_mla, random); });
}

}  // namespace lockstep::conformance::attention
