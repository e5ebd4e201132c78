// The types in which ALU instructions are written. An instruction is a lambda, and the types of its
// parameters and result say how its operands are read and written.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "tools/sim/isa/instruction.h"
#include "tools/sim/matrix/formats.h"

namespace lockstep::sim {

using u16 = uint16_t;  // NOLINT(readability-identifier-naming): as the manuals write them.
using u32 = uint32_t;  // NOLINT(readability-identifier-naming)
using u64 = uint64_t;  // NOLINT(readability-identifier-naming)
using i16 = int16_t;   // NOLINT(readability-identifier-naming)
using i32 = int32_t;   // NOLINT(readability-identifier-naming)
using i64 = int64_t;   // NOLINT(readability-identifier-naming)

// Narrows so that a second rounding, to a 16-bit format, gives what a single one would.
float RoundToOdd(double value);

struct Half {
  u16 bits;

  static Half From(double value) { return {FloatToHalf(RoundToOdd(value))}; }
  [[nodiscard]] double operator*() const { return HalfToFloat(bits); }
};

struct Bf16 {
  u16 bits;

  static Bf16 From(double value) { return {FloatToBf16(RoundToOdd(value))}; }
  [[nodiscard]] double operator*() const { return Bf16ToFloat(bits); }
};

// A result with a second one of a single bit: a carry, or SCC.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

enum class ValueType : uint8_t { kFlag, kInt16, kInt32, kInt64, kF16, kBf16, kF32, kF64 };

constexpr int WidthOf(ValueType type) {
  switch (type) {
    case ValueType::kInt16:
    case ValueType::kF16:
    case ValueType::kBf16:
      return 16;
    case ValueType::kInt64:
    case ValueType::kF64:
      return 64;
    default:
      return 32;
  }
}

constexpr bool IsFloat(ValueType type) { return type >= ValueType::kF16; }

template <typename T>
inline constexpr ValueType kTypeOf = sizeof(T) == 2   ? ValueType::kInt16
                                     : sizeof(T) == 4 ? ValueType::kInt32
                                                      : ValueType::kInt64;
template <>
inline constexpr ValueType kTypeOf<bool> = ValueType::kFlag;
template <>
inline constexpr ValueType kTypeOf<Half> = ValueType::kF16;
template <>
inline constexpr ValueType kTypeOf<Bf16> = ValueType::kBf16;
template <>
inline constexpr ValueType kTypeOf<float> = ValueType::kF32;
template <>
inline constexpr ValueType kTypeOf<double> = ValueType::kF64;
template <typename T>
inline constexpr ValueType kTypeOf<Flagged<T>> = kTypeOf<T>;

template <typename T>
inline constexpr bool kIsFlagged = false;
template <typename T>
inline constexpr bool kIsFlagged<Flagged<T>> = true;

template <typename T>
using BitsType =
    std::conditional_t<sizeof(T) == 2, u16, std::conditional_t<sizeof(T) == 4, u32, u64>>;

template <typename T>
T FromBits(u64 bits) {
  if constexpr (std::is_same_v<T, bool>) {
    return bits != 0;
  } else {
    return std::bit_cast<T>(static_cast<BitsType<T>>(bits));
  }
}

template <typename T>
u64 ToBits(T value) {
  if constexpr (kIsFlagged<T>) {
    return ToBits(value.value);
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? 1 : 0;
  } else {
    return std::bit_cast<BitsType<T>>(value);
  }
}

// The bits of an operand that all lanes share, read as `type`.
class Wave;
u64 UniformBits(const Wave& wave, const Operand& operand, ValueType type);

}  // namespace lockstep::sim
