#pragma once

#include <cstdint>

namespace lockstep {

// Element types of tensors. New types are appended, so the values are stable.
enum class DataType : uint8_t {
  kF16,
  kBf16,
  kF32,
  kI8,
  kI32,
  kF8E4M3,      // OCP: bias 7, largest 448, NaN is 0x7F or 0xFF.
  kF8E4M3Fnuz,  // Bias 8, largest 240, NaN is 0x80, and there is no -0.
  kF4E2M1x2,    // Two 4-bit floats in a byte, the first in the low half.
  kF8E8M0,      // A scale, 2^(code - 127). NaN is 0xFF.
  kU8,
};

// Bytes per element, or 0 for a value that names no type.
constexpr int SizeOf(DataType type) {
  switch (type) {
    case DataType::kI8:
    case DataType::kF8E4M3:
    case DataType::kF8E4M3Fnuz:
    case DataType::kF4E2M1x2:
    case DataType::kF8E8M0:
    case DataType::kU8:
      return 1;
    case DataType::kF16:
    case DataType::kBf16:
      return 2;
    case DataType::kF32:
    case DataType::kI32:
      return 4;
  }
  return 0;
}

constexpr const char* DataTypeName(DataType type) {
  switch (type) {
    case DataType::kF16:
      return "f16";
    case DataType::kBf16:
      return "bf16";
    case DataType::kF32:
      return "f32";
    case DataType::kI8:
      return "i8";
    case DataType::kI32:
      return "i32";
    case DataType::kF8E4M3:
      return "e4m3";
    case DataType::kF8E4M3Fnuz:
      return "e4m3fnuz";
    case DataType::kF4E2M1x2:
      return "e2m1";
    case DataType::kF8E8M0:
      return "e8m0";
    case DataType::kU8:
      return "u8";
  }
  return "unknown";
}

// One matrix instruction multiplies an m by k tile with a k by n tile.
struct MatrixShape {
  int m = 0;
  int n = 0;
  int k = 0;

  friend constexpr bool operator==(const MatrixShape&, const MatrixShape&) = default;
};

}  // namespace lockstep
