// From a finished accumulator to an element of C, for the epilogue and for the sum over parts of k.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/number_formats.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// Two roundings, the same on every chip. T is a float or a vector of them.
template <typename T>
LOCKSTEP_DEVICE T ScaleAndBias(T acc, float row_scale, T column_scales, T bias) {
  return __builtin_elementwise_fma(acc * row_scale, column_scales, bias);
}

// These two leave every value as it is, -0 included.
inline constexpr float kNoScale = 1;
inline constexpr float kNoBias = -0.0F;

// Starts the load of one number, and is not waited for until VectorValue().
LOCKSTEP_DEVICE uint32_t FetchVectorBits(const GemmVector& vector, int batch, int index) {
  if (vector.data == nullptr) return 0;
  const char* const address =
      vector.data + batch * vector.batch_stride + int64_t{index} * vector.stride;
  if (vector.type == DataType::kF32) return ReadGlobal<uint32_t>(address);
  return ReadGlobal<uint16_t>(address);
}

LOCKSTEP_DEVICE float VectorValue(const GemmVector& vector, uint32_t bits, float if_absent) {
  const float narrow = vector.type == DataType::kBf16
                           ? FloatFromBf16(bits)
                           : static_cast<float>(BitCast<_Float16>(static_cast<uint16_t>(bits)));
  const float value = vector.type == DataType::kF32 ? BitCast<float>(bits) : narrow;
  return vector.data == nullptr ? if_absent : value;
}

LOCKSTEP_DEVICE float ValueOf(const GemmVector& vector, int batch, int index, float if_absent) {
  return VectorValue(vector, FetchVectorBits(vector, batch, index), if_absent);
}

LOCKSTEP_DEVICE bool IsNarrow(DataType type) {
  return type == DataType::kF16 || type == DataType::kBf16;
}

LOCKSTEP_DEVICE char* ElementOf(const GemmOutput& c, int batch, int row, int column) {
  return c.data + batch * c.batch_stride + row * c.stride +
         int64_t{column} * (IsNarrow(c.type) ? 2 : 4);
}

// `bits` are an f32, or an i32 that is stored as it is.
LOCKSTEP_DEVICE void StoreElement(char* address, DataType type, uint32_t bits) {
  if (!IsNarrow(type)) {
    WriteGlobal(address, bits);
    return;
  }
  const auto value = BitCast<float>(bits);
  WriteGlobal<uint16_t>(address, type == DataType::kF16 ? NarrowPair<DataType::kF16>(value, 0)
                                                        : NarrowPair<DataType::kBf16>(value, 0));
}

}  // namespace lockstep
