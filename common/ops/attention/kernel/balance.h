// Divides the work by the requests' real lengths, so that one long request among many short ones
// still fills the chip.
//
// A KV head's work is the sum of its tiles' iterations, and a tile gets a part for each whole share
// of that. Every wave works this out for itself from the lengths, a request to a lane. So there is
// no launch to plan, nothing to clear, and the same call always splits alike.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

// How parts are numbered. Each order starts with the last tile of the last request.
enum class PartOrder : uint8_t {
  kAll,
  // Those of prompts and of decodes alternate, since some need the matrix units and the others
  // memory.
  kMixed,
  kOnlySplit,  // Tiles that stay whole get no number.
};

struct BalancedPart {
  AttentionWork work;  // With all the keys of its tile. It is spare if there is no such part.
  int parts = 1;
};

template <int kWaveSize>
class Balancer {
 public:
  LOCKSTEP_DEVICE explicit Balancer(const AttentionParams& params) : params_(params) {
    // A large batch's lengths then take one trip to memory, and not one for each wave of them.
    const int ahead =
        Min(FreshLaneId<kWaveSize>() * (kMostBalancedRequests / kWaveSize), params.requests - 1);
    const auto touch = [&](const int32_t* array) {
      return params.requests > kWaveSize && array != nullptr ? ReadEntry(array, ahead) : 0;
    };
    const int touched[] = {touch(params.qo_indptr), touch(params.kv_indptr),
                           touch(params.kv_lengths)};
    first_ = RequestAt(0);
    PrecomputePerLane(touched[0] | touched[1] | touched[2]);
    const float work = SumOverRequests([](const Request& r) {
      return static_cast<float>(r.tiles) * static_cast<float>(r.iterations);
    });
    const BalancedSplit& split = params.balance;
    // A little more, so that a tile of just so many shares gets as many parts.
    constexpr float kMargin = 1.01F;
    per_iteration_ = kMargin * __builtin_fminf(split.shares * __builtin_amdgcn_rcpf(work),
                                               split.most_per_iteration);
  }

  template <PartOrder kOrder>
  LOCKSTEP_DEVICE BalancedPart Find(int number, int kv_head) const {
    const bool among_prompts = kOrder == PartOrder::kMixed && ChoosePrompts(number);
    int slot = kv_head * params_.balance.Slots();
    Request request = first_;
#pragma nounroll
    for (int first = kWaveSize;; first += kWaveSize) {
      const int parts = PartsOf(request.iterations);
      const int slots = parts > 1 ? request.tiles * parts : 0;
      const bool counts = kOrder != PartOrder::kMixed || request.is_prompt == among_prompts;
      const int numbers = kOrder == PartOrder::kOnlySplit ? slots
                          : counts                        ? request.tiles * parts
                                                          : 0;
      const int slots_up_to = SumUpToLane<kWaveSize>(slots);
      const int numbers_up_to =
          kOrder == PartOrder::kOnlySplit ? slots_up_to : SumUpToLane<kWaveSize>(numbers);
      if (const uint64_t owners = __builtin_amdgcn_ballot_w64(numbers_up_to > number);
          owners != 0) {
        const int within = number - (numbers_up_to - numbers);
        return PartOf(request, __builtin_ctzll(owners), kv_head, within,
                      slot + slots_up_to - slots + within);
      }
      if (first >= params_.requests) return {};
      number -= OfLane(kWaveSize - 1, numbers_up_to);
      slot += OfLane(kWaveSize - 1, slots_up_to);
      request = RequestAt(first);
    }
  }

 private:
  struct Request {
    AttentionWork lengths;
    int tiles;
    int iterations;  // About those of its longest tile.
    bool is_prompt;
  };

  LOCKSTEP_DEVICE Request RequestAt(int first) const {
    constexpr int kMostDecodeRows = 32;
    const int request = params_.requests - 1 - first - FreshLaneId<kWaveSize>();
    AttentionWork work = {.request = Max(request, 0)};
    FindLengths(params_, work);
    const Divisor& tile_rows = params_.balance.tile_rows;
    const int rows = request >= 0 ? work.q_len * params_.group.value : 0;
    const int tiles = tile_rows.Quotient(rows + tile_rows.value - 1);
    const unsigned keys = Min(work.kv_len, params_.balance.most_tile_keys);
    return {work, tiles, static_cast<int>(CeilDiv(keys, kIterationKeys)), rows > kMostDecodeRows};
  }

  template <typename Value>
  LOCKSTEP_DEVICE auto SumOverRequests(const Value& value) const {
    auto sum = value(first_);
#pragma nounroll
    for (int first = kWaveSize; first < params_.requests; first += kWaveSize)
      sum += value(RequestAt(first));
    return SumOfWave<kWaveSize>(sum);
  }

  LOCKSTEP_DEVICE int PartsOf(int iterations) const {
    return Max(static_cast<int>(static_cast<float>(iterations) * per_iteration_), 1);
  }

  // Also makes the number count among the parts of that kind.
  LOCKSTEP_DEVICE bool ChoosePrompts(int& number) const {
    const auto parts_of = [&](bool prompts) {
      return SumOverRequests([&](const Request& r) {
        return r.is_prompt == prompts ? r.tiles * PartsOf(r.iterations) : 0;
      });
    };
    const int prompts = parts_of(true);
    const int decodes = parts_of(false);
    const int pairs = Min(prompts, decodes);
    const bool is_prompt = number < 2 * pairs ? number % 2 == 0 : prompts > decodes;
    number = number < 2 * pairs ? number / 2 : number - pairs;
    return is_prompt;
  }

  // `within` counts among the parts of the request of lane `owner`.
  LOCKSTEP_DEVICE BalancedPart PartOf(const Request& request, int owner, int kv_head, int within,
                                      int slot) const {
    // Each of its tiles has numbers for the parts of the longest.
    const int most = PartsOf(request.iterations);
    const int tiles_before =
        most == 1 ? within
                  : static_cast<int>((static_cast<float>(within) + 0.5F) *
                                     __builtin_amdgcn_rcpf(static_cast<float>(most)));
    const AttentionWork& own = request.lengths;
    AttentionWork work = {.request = OfLane(owner, own.request),
                          .kv_head = kv_head,
                          .part = OfLane(owner, within - tiles_before * most),
                          .q_begin = OfLane(owner, own.q_begin),
                          .kv_begin = OfLane(owner, own.kv_begin),
                          .q_len = OfLane(owner, own.q_len),
                          .kv_len = OfLane(owner, own.kv_len)};
    work.TakeTile(params_, OfLane(owner, request.tiles - 1 - tiles_before),
                  params_.balance.tile_rows.value);
    const int parts = OfLane(owner, Min(PartsOf(work.Iterations()), most));
    if (work.part >= parts) return {};
    if (parts > 1) work.slot = OfLane(owner, slot);
    return {work, parts};
  }

  const AttentionParams& params_;
  Request first_;            // Most batches need no other, so it is kept.
  float per_iteration_ = 0;  // Parts.
};

}  // namespace lockstep
