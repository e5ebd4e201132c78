// Between stored elements and floats. Widening is exact, and narrowing is done with integers.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/number_formats.h"

namespace lockstep::reproducible {

template <int kCount>
using Floats = Vector<float, kCount>;

template <int kCount, typename Value>
LOCKSTEP_DEVICE Floats<kCount> FloatsOf(const Value& value) {
  Floats<kCount> floats;
  Unroll<kCount>([&](int i) { floats[i] = value(i); });
  return floats;
}

// These take an index that is known only at run time, so that code which seldom runs can be a loop.
// Selecting is as quick as the chips' modes for indexing registers.
template <typename Whole>
LOCKSTEP_DEVICE float ElementAt(Whole floats, int index) {
  float element = floats[0];
  UnrollRange<1, sizeof(Whole) / 4>([&](int i) { element = i == index ? floats[i] : element; });
  return element;
}

template <typename Whole>
LOCKSTEP_DEVICE void SetElement(Whole& floats, int index, float element) {
  Unroll<sizeof(Whole) / 4>([&](int i) { floats[i] = i == index ? element : floats[i]; });
}

// Inputs travel in runs of adjacent values, which stay as they are stored until they are needed.
inline constexpr int kRun = 8;
using StoredRun = Words<2 * kRun>;

constexpr int BitsOf(DataType type) { return type == DataType::kF4E2M1x2 ? 4 : 8 * SizeOf(type); }

LOCKSTEP_DEVICE StoredRun ReadRun(const char* address, int element_bits) {
  if (element_bits == 16) return ReadGlobal<StoredRun>(address);
  StoredRun run = {};
  if (element_bits == 8) {
    SetPart(run, 0, ReadGlobal<Words<8>>(address));
  } else {
    run[0] = ReadGlobal<uint32_t>(address);
  }
  return run;
}

// Placed in an f16's fields, a code reads as a smaller value, subnormals included.
template <DataType kFormat>
LOCKSTEP_DEVICE Floats<kRun> WidenE4m3(StoredRun run) {
  constexpr bool kIsFnuz = kFormat == DataType::kF8E4M3Fnuz;
  StoredRun halves;
  Unroll<kRun / 2>([&](int i) {
    const uint32_t codes =
        __builtin_amdgcn_perm(0, run[i / 2], i % 2 == 0 ? 0x010C000C : 0x030C020C);
    halves[i] = (codes & 0x80008000) | (codes >> 1 & 0x3F803F80);
  });
  const auto small = __builtin_convertvector(BitCast<Vector<_Float16, kRun>>(halves), Floats<kRun>);
  const Floats<kRun> values = small * (kIsFnuz ? 128.0F : 256.0F);
  return FloatsOf<kRun>([&](int i) {
    const bool is_nan =
        kIsFnuz ? BitCast<uint32_t>(values[i]) == 0x80000000 : __builtin_fabsf(values[i]) == 480;
    return is_nan ? __builtin_nanf("") : values[i];
  });
}

// Likewise. Each half of the word has four codes, which are moved along with the other half's.
LOCKSTEP_DEVICE Floats<kRun> WidenE2m1(uint32_t codes) {
  return FloatsOf<kRun>([&](int i) {
           const uint32_t top = codes << (12 - i % 4 * 4);
           const uint32_t halves = (top & 0x80008000) | (top >> 3 & 0x0E000E00);
           return static_cast<float>(BitCast<Vector<_Float16, 2>>(halves)[i / 4]);
         }) *
         0x1p14F;
}

template <int kCount>
LOCKSTEP_DEVICE Floats<kCount> WidenBf16(Words<2 * kCount> words) {
  return FloatsOf<kCount>([&](int i) {
    return BitCast<float>(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xFFFF0000);
  });
}

LOCKSTEP_DEVICE Floats<kRun> Widen(DataType type, StoredRun run) {
  if (type == DataType::kBf16) return WidenBf16<kRun>(run);
  if (type == DataType::kF16) {
    return __builtin_convertvector(BitCast<Vector<_Float16, kRun>>(run), Floats<kRun>);
  }
  if (type == DataType::kF8E4M3) return WidenE4m3<DataType::kF8E4M3>(run);
  if (type == DataType::kF8E4M3Fnuz) return WidenE4m3<DataType::kF8E4M3Fnuz>(run);
  return WidenE2m1(run[0]);
}

// An output's bits, in f16, bf16 or f32. Every NaN becomes the positive quiet one without payload.
template <DataType kType>
LOCKSTEP_DEVICE uint32_t Narrow(float value) {
  constexpr uint32_t kNan = 0x7FC00000;
  const auto bits = BitCast<uint32_t>(value);
  const auto plain = BitCast<float>((bits & 0x7FFFFFFF) > 0x7F800000 ? kNan : bits);
  if (kType == DataType::kF32) return BitCast<uint32_t>(plain);
  return kType == DataType::kF16 ? F16FromFloat(plain) : Bf16FromFloat(plain);
}

LOCKSTEP_DEVICE void Store(char* address, DataType type, float value) {
  if (type == DataType::kF32) {
    WriteGlobal(address, Narrow<DataType::kF32>(value));
  } else {
    WriteGlobal<uint16_t>(address, type == DataType::kF16 ? Narrow<DataType::kF16>(value)
                                                          : Narrow<DataType::kBf16>(value));
  }
}

template <DataType kType, int kCount>
LOCKSTEP_DEVICE void StoreAs(char* address, Floats<kCount> values) {
  constexpr int kPerWord = 4 / SizeOf(kType);
  Words<kCount * SizeOf(kType)> words = {};
  Unroll<kCount>(
      [&](int i) { words[i / kPerWord] |= Narrow<kType>(values[i]) << i % kPerWord * 16; });
  WriteGlobal(address, words);
}

template <int kCount>
LOCKSTEP_DEVICE void Store(char* address, DataType type, Floats<kCount> values) {
  if (type == DataType::kF32) {
    StoreAs<DataType::kF32>(address, values);
  } else if (type == DataType::kF16) {
    StoreAs<DataType::kF16>(address, values);
  } else {
    StoreAs<DataType::kBf16>(address, values);
  }
}

}  // namespace lockstep::reproducible
