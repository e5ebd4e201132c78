// Merges partial attention results. A thread has eight channels of one row. Up to 256
// channels share a wave, so all have read the old lse before one writes the new.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/fp8.h"
#include "common/device/number_formats.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/online_softmax.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

using MergeChannels = Vector<float, kMergeChannels>;

template <DataType kType>
LOCKSTEP_DEVICE MergeChannels ReadChannels(const char* vector, int channel) {
  const auto words =
      ReadGlobal<Words<kMergeChannels * SizeOf(kType)>>(vector + channel * SizeOf(kType));
  if constexpr (kType == DataType::kF32) {
    return BitCast<MergeChannels>(words);
  } else {
    MergeChannels values;
    Unroll<kMergeChannels / 2>([&](int i) { SetPart(values, i, WidenPair<kType>(words[i])); });
    return values;
  }
}

// The chip's own instructions. Reproducible mode has other functions of these names.
struct FastMergeMath {
  static constexpr bool kMergesSplits = true;
  static LOCKSTEP_DEVICE float Exp2(float x) { return lockstep::Exp2(x); }
  static LOCKSTEP_DEVICE float Log2(float x) { return lockstep::Log2(x); }
  static LOCKSTEP_DEVICE float Reciprocal(float x) { return lockstep::Reciprocal(x); }

  template <DataType kType, typename Values>
  static LOCKSTEP_DEVICE void Write(char* address, Values values) {
    if constexpr (kType == DataType::kF32) {
      WriteGlobal(address, values);
    } else {
      Words<2 * kMergeChannels> words;
      Unroll<kMergeChannels / 2>(
          [&](int i) { words[i] = NarrowPair<kType>(values[2 * i], values[2 * i + 1]); });
      WriteGlobal(address, words);
    }
  }
};

// Calls body.template operator()<type>().
template <typename Body>
LOCKSTEP_DEVICE void WithFloatType(DataType type, const Body& body) {
  if (type == DataType::kF32) {
    body.template operator()<DataType::kF32>();
  } else if (type == DataType::kF16) {
    body.template operator()<DataType::kF16>();
  } else {
    body.template operator()<DataType::kBf16>();
  }
}

// Only the merge of a split may write fp8.
template <typename Math>
LOCKSTEP_DEVICE void WriteChannels(char* vector, int channel, DataType type, MergeChannels values) {
  if (Math::kMergesSplits && (type == DataType::kF8E4M3 || type == DataType::kF8E4M3Fnuz)) {
    WriteGlobal(vector + channel, NarrowToAnyE4m3<kMergeChannels>(values, type));
    return;
  }
  WithFloatType(type, [&]<DataType kType>() {
    Math::template Write<kType>(vector + channel * SizeOf(kType), values);
  });
}

template <typename Math>
struct MergedParts {
  float max_lse = -kInfinity;  // The largest lse so far, which has weight 1.
  float weight_sum = 0;
  MergeChannels acc = {};

  LOCKSTEP_DEVICE void Add(float lse, MergeChannels values, float to_log2) {
    if (lse == -kInfinity) return;
    const bool is_max = lse > max_lse;
    const float lesser = Math::Exp2(-__builtin_fabsf(lse - max_lse) * to_log2);
    const float old_weight = is_max ? lesser : 1;
    const float new_weight = is_max ? 1 : lesser;
    max_lse = is_max ? lse : max_lse;
    weight_sum = __builtin_fmaf(weight_sum, old_weight, new_weight);
    acc = acc * old_weight + values * new_weight;
  }
};

// in(tensor, part) is where the thread's row lies. The values are multiplied by `gain`.
template <typename Math, typename In>
LOCKSTEP_DEVICE MergedParts<Math> AddParts(const MergeParams& params, const In& in, int channel,
                                           float gain) {
  MergedParts<Math> merged;
  if (params.accumulate) {
    WithFloatType(params.output, [&]<DataType kType>() {
      merged.Add(ReadGlobal<float>(in(params.lse, 0)),
                 ReadChannels<kType>(in(params.o, 0), channel) * gain, params.to_log2);
    });
  }
  WithFloatType(params.part_type, [&]<DataType kType>() {
    // Several parts are read at once, since latency is all that a short merge costs.
    constexpr int kAtOnce = 8;
    for (int first = 0; first < params.parts; first += kAtOnce) {
      float lse[kAtOnce];
      MergeChannels values[kAtOnce];
      Unroll<kAtOnce>([&](int i) {
        const int part = Min(first + i, params.parts - 1);
        lse[i] = ReadGlobal<float>(in(params.part_lse, part));
        values[i] = ReadChannels<kType>(in(params.part_o, part), channel);
      });
      SchedBarrier();
      Unroll<kAtOnce>([&](int i) {
        merged.Add(first + i < params.parts ? lse[i] : -kInfinity, values[i] * gain,
                   params.to_log2);
      });
    }
  });
  return merged;
}

LOCKSTEP_DEVICE float OutputScaleOf(const MergeParams& params, int token, int head) {
  if (params.v_descale.data == nullptr && params.o_descale.data == nullptr)
    return params.output_scale;
  AttentionWork work = {.kv_head = params.group.Quotient(head)};
  for (int end = params.requests; end - work.request > 1;) {
    const int middle = (work.request + end) / 2;
    (ReadConstant(params.qo_indptr, middle) <= token ? work.request : end) = middle;
  }
  return OutputScaleOf(params.output_scale, params, work);
}

template <typename Math>
LOCKSTEP_DEVICE void MergeAttentionThread(const MergeParams& params) {
  const uint64_t thread = uint64_t{WorkgroupId()} * kMergeThreads + ThreadId();
  const auto row = static_cast<int>(thread >> params.row_bits);
  if (row >= params.rows) return;
  const int channel = (ThreadId() & ((1 << params.row_bits) - 1)) * kMergeChannels;
  if (channel >= params.channels) return;
  const int token = params.tokens.Remainder(params.heads.Quotient(row));
  if (params.qo_indptr != nullptr && (token < ReadConstant(params.qo_indptr, 0) ||
                                      token >= ReadConstant(params.qo_indptr, params.requests))) {
    return;
  }
  const auto in = [&](const HeadsParams& heads, int part) {
    return heads.At(params.tokens.Quotient(params.heads.Quotient(row)), token,
                    params.heads.Remainder(row)) +
           part * heads.page_or_part;
  };

  const MergedParts<Math> merged = AddParts<Math>(params, in, channel, 1);
  // A lone part passes unchanged, which the approximate instructions would not promise.
  const bool is_trivial = merged.weight_sum == 0 || merged.weight_sum == 1;
  const float factor =
      (is_trivial ? 1 : Math::Reciprocal(merged.weight_sum)) *
      (Math::kMergesSplits ? OutputScaleOf(params, token, params.heads.Remainder(row))
                           : params.output_scale);
  MergeChannels values;
  bool overflowed = false;
  Unroll<kMergeChannels>([&](int i) {
    values[i] = params.saturation.Product(merged.acc[i], factor);
    overflowed |= !__builtin_isfinite(merged.acc[i]);
  });
  if (overflowed) [[unlikely]] {
    // A mean of finite values is finite, even if their sum is not.
    constexpr float kShrink = 0x1p-32F;
    const MergeChannels small = AddParts<Math>(params, in, channel, kShrink).acc;
    Unroll<kMergeChannels>([&](int i) {
      if (__builtin_isfinite(merged.acc[i])) return;
      values[i] = params.saturation.Product(small[i] * factor, 1 / kShrink);
    });
  }
  WriteChannels<Math>(in(params.o, 0), channel, params.output, values);
  if (params.lse.data == nullptr || channel != 0) return;
  const float growth = is_trivial ? 0 : Math::Log2(merged.weight_sum) * params.from_log2;
  const float offset = params.offset_distance != 0
                           ? ReadGlobal<float>(in(params.part_lse, 0) + params.offset_distance)
                           : 0;
  Math::template Write<DataType::kF32>(in(params.lse, 0),
                                       (merged.max_lse + growth + offset) * params.lse_scale);
}

}  // namespace lockstep
