// Merges the parts of a balanced split. A tile may have two parts or a thousand, so each slot's
// waves take a share of the tile's outputs, and several lanes a share of one output's parts.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/balance.h"
#include "common/ops/attention/kernel/merge.h"
#include "common/ops/attention/kernel/online_softmax.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

// Eight channels of one row, summed over parts.
class SumOfParts {
 public:
  // The weights shrink by so much that the sum of all parts cannot overflow.
  LOCKSTEP_DEVICE explicit SumOfParts(int parts)
      : shrink_(__builtin_ldexpf(1, __builtin_clz(parts) - 33)) {}

  // Those of that row of the tile's first slot, from `first` on and `step` apart.
  LOCKSTEP_DEVICE void AddSlots(const AttentionParams& params, int row, int channel, int first,
                                int step, int parts) {
    const BalancedSplit& split = params.balance;
#pragma nounroll
    for (int done = 0; done < parts; done += kPartsAtOnce * step) {
      float lse[kPartsAtOnce];
      MergeChannels values[kPartsAtOnce];
      Unroll<kPartsAtOnce>([&](int i) {
        const unsigned at = row + Min(done + i * step + first, parts - 1) * split.slot_rows;
        lse[i] = ReadGlobal<float>(split.lse + 4 * at);
        values[i] = ReadGlobal<MergeChannels>(split.o + 4 * (at * params.options.v_dim + channel));
      });
      SchedBarrier();
      float max_lse = max_lse_;
      Unroll<kPartsAtOnce>([&](int i) { max_lse = MaxOf(max_lse, lse[i]); });
      RaiseTo(max_lse);
      Unroll<kPartsAtOnce>([&](int i) {
        if (done + i * step + first >= parts) return;
        const float weight = Exp2(lse[i] - max_lse) * shrink_;
        weight_ += weight;
        Unroll<kMergeChannels>(
            [&](int c) { sums_[c] = __builtin_fmaf(values[i][c], weight, sums_[c]); });
      });
    }
  }

  // Adds up the lanes that lie multiples of `width` apart.
  template <int kWaveSize>
  LOCKSTEP_DEVICE void AddLanes(int width) {
    const int lane = LaneId<kWaveSize>();
    float max_lse = max_lse_;
#pragma nounroll
    for (int apart = width; apart < kWaveSize; apart *= 2)
      max_lse = MaxOf(max_lse, FromLane(lane ^ apart, max_lse));
    RaiseTo(max_lse);
#pragma nounroll
    for (int apart = width; apart < kWaveSize; apart *= 2) {
      weight_ += FromLane(lane ^ apart, weight_);
      Unroll<kMergeChannels>([&](int i) { sums_[i] += FromLane<float>(lane ^ apart, sums_[i]); });
    }
  }

  LOCKSTEP_DEVICE MergeChannels Mean(float scale, const Saturation& saturation) const {
    const float half_inverse = weight_ == 0 ? 0 : Reciprocal(2 * weight_);
    MergeChannels mean;
    Unroll<kMergeChannels>(
        [&](int i) { mean[i] = saturation.Product(sums_[i] * half_inverse * scale, 2); });
    return mean;
  }
  // In log2 units.
  LOCKSTEP_DEVICE float Lse() const { return max_lse_ + Log2(weight_ * Reciprocal(shrink_)); }

 private:
  LOCKSTEP_DEVICE void RaiseTo(float max_lse) {
    const float fade = Exp2(max_lse_ - max_lse);
    weight_ *= fade;
    Unroll<kMergeChannels>([&](int i) { sums_[i] *= fade; });
    max_lse_ = max_lse;
  }

  float shrink_;
  float max_lse_ = -__FLT_MAX__;
  float weight_ = 0;
  MergeChannels sums_ = {};
};

template <int kWaveSize>
LOCKSTEP_DEVICE void MergeSlotsWave(const MergeSlotsParams& params) {
  PrefetchKernelArgument<offsetof(MergeSlotsParams, call.options.rope_steps)>();
  const AttentionParams& call = params.call;
  const int of_head = params.kv_heads.Quotient(static_cast<int>(WorkgroupId()));
  const auto [work, parts] = Balancer<kWaveSize>(call).template Find<PartOrder::kOnlySplit>(
      params.waves_per_slot.Quotient(of_head),
      params.kv_heads.Remainder(static_cast<int>(WorkgroupId())));
  if (work.slot < 0) return;
  const BalancedSplit& split = call.balance;
  const int outputs = (work.end_row - work.first_row) * params.runs.value;
  const int waves = parts * params.waves_per_slot.value;
  int width = kWaveSize;  // The outputs that a wave takes at a time.
  constexpr int kLineOutputs = 4;
  while (width > kLineOutputs && width / 2 * waves >= outputs &&
         kPartsAtOnce * kWaveSize < parts * width)
    width /= 2;

  const int lane = LaneId<kWaveSize>();
  const int wave =
      work.part * params.waves_per_slot.value + params.waves_per_slot.Remainder(of_head);
  const AttentionResult& result = call.result;
#pragma nounroll
  for (int first = wave * width; first < outputs; first += waves * width) {
    const int output = Min(first + (lane & (width - 1)), outputs - 1);
    const int row = params.runs.Quotient(output);
    const int channel = params.runs.Remainder(output) * kMergeChannels;
    const int in_slots = (work.slot - work.part) * split.slot_rows + row;
    const int width_bits = __builtin_ctz(width);
    SumOfParts sum(parts);
    sum.AddSlots(call, in_slots, channel, lane >> width_bits, kWaveSize >> width_bits, parts);
    sum.AddLanes<kWaveSize>(width);
    if (lane >= Min(width, outputs - first)) continue;

    const Query query = Query::OfRow(call, work, work.first_row + row);
    WriteChannels<FastMergeMath>(query.In(result.o, work), channel, result.type,
                                 sum.Mean(OutputScaleOf(call, work), result.saturation));
    if (result.lse.data == nullptr || channel != 0) continue;
    const float offset = split.offset_distance != 0
                             ? ReadGlobal<float>(split.lse + 4 * in_slots + split.offset_distance)
                             : 0;
    WriteGlobal(query.In(result.lse, work), (sum.Lse() + offset) * result.lse_scale);
  }
}

}  // namespace lockstep
