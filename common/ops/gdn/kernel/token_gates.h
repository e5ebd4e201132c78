// A token's g and beta, from whatever the call has for them.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/gates.h"
#include "common/ops/gdn/kernel/memory.h"

namespace lockstep::gdn {

// An f32, bf16 or f16 on its way from memory. Both of its ends are read as 16 bits, since a branch
// on the type would have each load wait for the one before.
class StoredFloat {
 public:
  StoredFloat() = default;
  LOCKSTEP_DEVICE StoredFloat(const char* address, int type)
      : low_(ReadGlobal<uint16_t>(address)),
        high_(ReadGlobal<uint16_t>(address + (BytesOf(type) - 2))) {}

  static constexpr int BytesOf(int type) { return Is(type, DataType::kF32) ? 4 : 2; }

  LOCKSTEP_DEVICE float Value(int type) const {
    const auto wide = BitCast<float>(high_ << 16 | (low_ & (Is(type, DataType::kF32) ? ~0U : 0U)));
    const auto half = static_cast<float>(BitCast<_Float16>(static_cast<uint16_t>(low_)));
    return Is(type, DataType::kF16) ? half : wide;
  }

 private:
  static constexpr bool Is(int type, DataType other) { return type == static_cast<int>(other); }

  uint32_t low_;
  uint32_t high_;
};

class TokenGates {
 public:
  TokenGates() = default;
  // Only starts the loads. The sequence must have that token.
  LOCKSTEP_DEVICE TokenGates(const Gates& gates, const Sequence& sequence, int token) {
    const auto of_token = [&](const Tensor& tensor) {
      return sequence.View(tensor, sequence.head, 0).origin + int64_t{token} * tensor.token_stride;
    };
    // What is absent reads the first a in its place, whose type it has. Opaque, or the compiler
    // would move the result to a scalar register, and wait for it at once.
    const auto of_head = [&](const char* array, int type) {
      const char* const address = array == nullptr
                                      ? sequence.View(gates.a, sequence.head, 0).origin
                                      : array + sequence.head * StoredFloat::BytesOf(type);
      return StoredFloat(address + Opaque(0U), type);
    };
    a_ = StoredFloat(of_token(gates.a), gates.a_type);
    b_ = StoredFloat(of_token(gates.b), gates.b_type);
    a_log_ = of_head(gates.a_log, gates.a_log_type);
    dt_bias_ = of_head(gates.dt_bias, gates.dt_bias_type);
  }

  LOCKSTEP_DEVICE float G(const Gates& gates) const {
    const float a = a_.Value(gates.a_type);
    if (gates.a_log == nullptr) return a;
    return LogDecay(gates.dt_bias == nullptr ? a : a + dt_bias_.Value(gates.dt_bias_type),
                    a_log_.Value(gates.a_log_type), gates.softplus_beta,
                    gates.inverse_softplus_beta, gates.softplus_threshold);
  }

  LOCKSTEP_DEVICE float Beta(const Gates& gates) const {
    const float b = b_.Value(gates.b_type);
    return BitCast<uint32_t>(gates.sigmoid_scale) == 0 ? b : Sigmoid(b) * gates.sigmoid_scale;
  }

 private:
  StoredFloat a_, b_, a_log_, dt_bias_;
};

}  // namespace lockstep::gdn
