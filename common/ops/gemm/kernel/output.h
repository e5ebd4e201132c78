// From a finished accumulator to an element of C, for the epilogue and for the sum over parts of k.
#pragma once

#include <cstdint>
#include <type_traits>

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

// Finds results that will not be finite once stored, by the sum of their squares. It may also take
// large ones for such.
class OverflowProbe {
 public:
  template <int kCount>
  LOCKSTEP_DEVICE void Add(const Vector<float, kCount>& values) {
    Unroll<kCount / 2>([&](int i) {
      const auto pair = BitCast<Vector<float, 2>>(Part<8>(values, i));
      squares_ = __builtin_elementwise_fma(pair, pair, squares_);
    });
  }
  LOCKSTEP_DEVICE void Add(float value) { squares_[0] = __builtin_fmaf(value, value, squares_[0]); }
  LOCKSTEP_DEVICE bool Fired(DataType type) const {
    const float limit = type == DataType::kF16 ? 65504.0F * 65504.0F : __builtin_inff();
    return !(squares_[0] + squares_[1] < limit);
  }

 private:
  Vector<float, 2> squares_ = 0;
};

// A number of either width, as two loads. In a branch on its type, the compiler would wait for
// every earlier load.
struct FetchedNumber {
  uint32_t low = 0;
  uint32_t high = 0;

  // A narrow number is in the upper half. The compiler would move a shift up to its load, and wait
  // for that there.
  LOCKSTEP_DEVICE uint32_t Bits(bool is_narrow) const {
    return __builtin_amdgcn_perm(high, low, is_narrow ? 0x05040C0C : 0x05040100);
  }
};

LOCKSTEP_DEVICE FetchedNumber ReadF32OrBf16(const char* address, bool is_narrow) {
  return {ReadGlobal<uint16_t>(address), ReadGlobal<uint16_t>(address + (is_narrow ? 0 : 2))};
}

// Starts the load of one number, and is not waited for until VectorValue().
LOCKSTEP_DEVICE FetchedNumber FetchVectorBits(const GemmVector& vector, int batch, int index) {
  if (vector.data == nullptr) return {};
  return ReadF32OrBf16(vector.data + batch * vector.batch_stride + int64_t{index} * vector.stride,
                       vector.type != DataType::kF32);
}

LOCKSTEP_DEVICE float VectorValue(const GemmVector& vector, FetchedNumber number, float if_absent) {
  const uint32_t bits = number.Bits(vector.type != DataType::kF32);
  const float value = vector.type == DataType::kF16
                          ? static_cast<float>(BitCast<_Float16>(static_cast<uint16_t>(bits >> 16)))
                          : BitCast<float>(bits);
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

using SummedRun = Vector<float, kSummedColumns>;

// Stores the first `count` results of a run. Those of i8 that stay integers keep their bits.
LOCKSTEP_DEVICE void StoreRun(char* address, DataType type, SummedRun run, int count) {
  if (count < kSummedColumns) [[unlikely]] {
#pragma nounroll
    for (int i = 0; i < count; ++i) {
      StoreElement(address + i * (IsNarrow(type) ? 2 : 4), type, BitCast<Words<16>>(run)[0]);
      run = run.yzwx;
    }
    return;
  }
  if (type == DataType::kF16) {
    WriteGlobal(address, Words<8>{NarrowPair<DataType::kF16>(run[0], run[1]),
                                  NarrowPair<DataType::kF16>(run[2], run[3])});
  } else if (type == DataType::kBf16) {
    WriteGlobal(address, Words<8>{NarrowPair<DataType::kBf16>(run[0], run[1]),
                                  NarrowPair<DataType::kBf16>(run[2], run[3])});
  } else {
    WriteGlobal(address, run);
  }
}

// A run of sums in f32, or in i32 without a sign, so that they may wrap.
template <typename Sum>
LOCKSTEP_DEVICE SummedRun AsFloats(Vector<Sum, kSummedColumns> sums) {
  if constexpr (std::is_same_v<Sum, float>) {
    return sums;
  } else {
    return __builtin_convertvector(BitCast<Vector<int, kSummedColumns>>(sums), SummedRun);
  }
}

}  // namespace lockstep
