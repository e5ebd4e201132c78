#include "tools/sim/ops/values.h"

#include <cmath>

#include "tools/sim/wave.h"

namespace lockstep::sim {

float RoundToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const u32 toward_zero =
      std::bit_cast<u32>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(toward_zero | 1);
}

u64 UniformBits(const Wave& wave, const Operand& operand, ValueType type) {
  if (operand.kind == Operand::Kind::kReal) {
    if (type == ValueType::kF16) return Half::From(operand.real).bits;
    if (type == ValueType::kBf16) return Bf16::From(operand.real).bits;
    if (WidthOf(type) == 64) return ToBits(operand.real);
  }
  constexpr i64 kLargestInlineInteger = 64;
  const bool is_short_literal = operand.kind == Operand::Kind::kInteger &&
                                operand.integer > kLargestInlineInteger &&
                                operand.integer <= UINT32_MAX;
  if (type == ValueType::kF64 && is_short_literal) return operand.integer << 32;
  return wave.ReadScalar(operand);
}

}  // namespace lockstep::sim
