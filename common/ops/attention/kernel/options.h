// The arithmetic of prefill's rare options, which only general kernels contain.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/online_softmax.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

// The inverse of NarrowPair().
template <DataType kType>
LOCKSTEP_DEVICE Vector<float, 2> WidenPair(uint32_t word) {
  if constexpr (kType == DataType::kF16) {
    return __builtin_convertvector(BitCast<Vector<_Float16, 2>>(word), Vector<float, 2>);
  } else {
    return {BitCast<float>(word << 16), BitCast<float>(word & 0xFFFF0000)};
  }
}

// Has a transcendental's source outlive it. The compiler would let the next transcendental
// overwrite that register at once, which the CDNA 5 guide forbids.
LOCKSTEP_DEVICE void KeepSourceUntil(float& later, float source) {
  asm("" : "+v"(later) : "v"(source));
}

LOCKSTEP_DEVICE int KeyPosition(const AttentionWork& work, int key) {
  const int32_t* const offsets = KernelArgument<AttentionParams>().options.kv_position_offsets;
  return offsets == nullptr ? key : key + ReadConstant(offsets, work.request);
}

// RoPE's angle for a pair of channels.
LOCKSTEP_DEVICE float RopeTurns(int position, int pair) {
  const RopeStep step = KernelArgument<AttentionParams>().options.rope_steps[pair];
  const auto coarse = static_cast<float>(static_cast<int>(position * step.coarse));
  return __builtin_fmaf(coarse, 0x1p-32F, static_cast<float>(position) * step.fine);
}

// A rotated f16 can overflow, and an infinite score could pass for a mask or vanish under a soft
// cap. As a NaN it sends its rows to the careful path.
template <DataType kType>
LOCKSTEP_DEVICE uint32_t NarrowRotated(float low, float high, bool may_overflow) {
  if constexpr (kType != DataType::kF16) return NarrowPair<kType>(low, high);
  // Every path rounds to f32 first, so that all get the same bits.
  const uint32_t pair = NarrowPair<kType>(Opaque(low), Opaque(high));
  if (!may_overflow) return pair;
  using Halves = Vector<_Float16, 2>;
  return BitCast<uint32_t>(
      __builtin_elementwise_fma(BitCast<Halves>(pair), Halves{}, BitCast<Halves>(pair)));
}

// Rotates the channels in `low`, the first of which is `channel`, with their partners in `high`.
template <DataType kType, typename Channels>
LOCKSTEP_DEVICE void Rotate(int position, int channel, Channels& low, Channels& high,
                            bool may_overflow = true) {
  Unroll<sizeof(Channels) / 4>([&](int word) {
    const Vector<float, 2> x = WidenPair<kType>(low[word]);
    const Vector<float, 2> y = WidenPair<kType>(high[word]);
    float rotated[2][2];
    Unroll<2>([&](int i) {
      const float turns = RopeTurns(position, channel + 2 * word + i);
      const float sine = __builtin_amdgcn_sinf(turns);
      const float cosine = __builtin_amdgcn_cosf(turns);
      rotated[0][i] = __builtin_fmaf(x[i], cosine, -y[i] * sine);
      rotated[1][i] = __builtin_fmaf(y[i], cosine, x[i] * sine);
      KeepSourceUntil(rotated[1][i], turns);
    });
    low[word] = NarrowRotated<kType>(rotated[0][0], rotated[0][1], may_overflow);
    high[word] = NarrowRotated<kType>(rotated[1][0], rotated[1][1], may_overflow);
  });
}

// An infinity may come from a partial sum of either sign. If that `may_overflow`, it gives a NaN,
// which sends the row to the careful path.
LOCKSTEP_DEVICE float Tanh(float x, bool may_overflow) {
  constexpr float kToLog2 = 2 * kLog2OfE;
  static_assert(kToLog2 + 1 - 1 == kToLog2, "Both forms give the same bits for a finite x.");
  const float exponent = may_overflow ? __builtin_fmaf(x, kToLog2 + 1, -x) : x * kToLog2;
  // The quotient cancels near zero, which a large cap would magnify.
  const float square = x * x;
  const float series = __builtin_fmaf(x * square, __builtin_fmaf(square, 2.0F / 15, -1.0F / 3), x);
  const float quotient = __builtin_fmaf(-2, Reciprocal(Exp2(exponent) + 1), 1);
  return square < 0x1p-8F ? series : quotient;
}

// What the options do to one row's scores.
class RowOptions {
 public:
  LOCKSTEP_DEVICE RowOptions(const AttentionParams& params, const AttentionWork& work, Query query)
      : options_(params.options), work_(work), query_(query) {}

  LOCKSTEP_DEVICE int Position() const {
    return options_.q_positions != nullptr
               ? ReadEntry(options_.q_positions, work_.q_begin + query_.token)
               : work_.Diagonal(query_.token);
  }

  // ALiBi's bias is counted from the diagonal, where it is small and so exact, unless a cap needs
  // its true size. This is what that takes from each logit.
  LOCKSTEP_DEVICE float LogitOffset() const {
    if (options_.alibi_heads == 0) return 0;
    return Slope() * static_cast<float>(AlibiOrigin() - query_.token);
  }

  // For logits in log2 units. Logit i is that of key `first_key` + key_of(i).
  template <typename Scores, typename KeyOf>
  LOCKSTEP_DEVICE void Apply(Scores& logits, int row, int first_key, const KeyOf& key_of,
                             bool may_overflow) const {
    if (options_.alibi_heads != 0) {
      const float slope = Slope();
      const auto distance = static_cast<float>(first_key - AlibiOrigin());
      logits.Update(row, [&](float logit, int i) {
        return __builtin_fmaf(slope, distance + static_cast<float>(key_of(i)), logit);
      });
    }
    if (options_.soft_cap != 0) {
      const float inverse = Reciprocal(options_.soft_cap);
      logits.Update(row, [&](float logit, int) {
        return options_.soft_cap * Tanh(logit * inverse, may_overflow);
      });
    }
    if (options_.alibi_slopes != nullptr) {
      const float slope = GivenSlope();
      const auto distance = static_cast<float>(first_key - work_.Diagonal(query_.token));
      logits.Update(row, [&](float logit, int i) {
        return __builtin_fmaf(-slope, __builtin_fabsf(distance + static_cast<float>(key_of(i))),
                              logit);
      });
    }
    if (options_.mask != nullptr) {
      const uint32_t bits = MaskBits(first_key);
      logits.Update(row,
                    [&](float logit, int i) { return bits >> key_of(i) & 1 ? logit : -kInfinity; });
    }
  }

  LOCKSTEP_DEVICE int AlibiOrigin() const {
    return options_.soft_cap != 0 ? query_.token : work_.Diagonal(query_.token);
  }

  // In log2 units.
  LOCKSTEP_DEVICE float GivenSlope() const {
    return ReadEntry(options_.alibi_slopes, query_.head) * kLog2OfE;
  }

  // It is exact.
  LOCKSTEP_DEVICE float Log2OfSlope() const {
    const int heads = options_.alibi_heads;
    const int steps = query_.head < heads ? 2 * (query_.head + 1) : 2 * (query_.head - heads) + 1;
    return __builtin_ldexpf(static_cast<float>(-4 * steps), -__builtin_ctz(heads));
  }

 private:
  // In log2 units.
  LOCKSTEP_DEVICE float Slope() const { return kLog2OfE * Exp2(Log2OfSlope()); }

  // The bits of 32 keys. Those past the request's last key mean nothing, and their bytes are not
  // read.
  LOCKSTEP_DEVICE uint32_t MaskBits(int first_key) const {
    const int start =
        options_.mask_indptr != nullptr ? ReadConstant(options_.mask_indptr, work_.request) : 0;
    const int64_t row_bit = int64_t{query_.token} * work_.kv_len;
    const char* row = reinterpret_cast<const char*>(options_.mask) + start + (row_bit >> 3);
    const int skew = static_cast<int>(row_bit & 7);
    const int last_byte = (skew + work_.kv_len - 1) >> 3;
    uint64_t bits = 0;
    Unroll<5>([&](int i) {
      const int byte = Min(((skew + first_key) >> 3) + i, last_byte);
      bits |= uint64_t{ReadGlobal<uint8_t>(row + byte)} << 8 * i;
    });
    return static_cast<uint32_t>(bits >> ((skew + first_key) & 7));
  }

  const RareOptions& options_;
  const AttentionWork& work_;
  Query query_;
};

}  // namespace lockstep
