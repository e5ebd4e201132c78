// Division by a number that the host knows, which the chips would do in some 30 instructions.
#pragma once

#include <cstdint>

namespace lockstep {

// Exact for every dividend from 0 to 2^31 - 1.
struct Divisor {
  int value = 1;
  uint32_t multiplier = 0x80000001;
  int shift = 0;

  // `value` must be positive.
  static constexpr Divisor Of(int value) {
    int shift = 0;
    while ((int64_t{1} << shift) < value) ++shift;
    return {value, static_cast<uint32_t>((uint64_t{1} << (31 + shift)) / value + 1), shift};
  }

  constexpr int Quotient(int dividend) const {
    const uint64_t product = uint64_t{static_cast<uint32_t>(dividend) * 2} * multiplier;
    return static_cast<int>(static_cast<uint32_t>(product >> 32) >> shift);
  }
  constexpr int Remainder(int dividend) const { return dividend - Quotient(dividend) * value; }
};

}  // namespace lockstep
