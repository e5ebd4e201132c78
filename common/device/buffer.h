#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"

namespace lockstep {

// Two bytes take the low half of a register.
template <int kBytes>
using Registers = Words<Max(kBytes, 4)>;

template <int kBytes>
LOCKSTEP_DEVICE Registers<kBytes> ReadRegisters(const char* address) {
  if constexpr (kBytes == 2) {
    return Words<4>{ReadGlobal<uint16_t>(address)};
  } else {
    return ReadGlobal<Words<kBytes>>(address);
  }
}

// Memory with a range check: beyond its size, loads give zeros and stores are dropped.
class Buffer {
 public:
  LOCKSTEP_DEVICE Buffer(const char* data, int bytes)
      : descriptor_(
            __builtin_amdgcn_make_buffer_rsrc(const_cast<char*>(data), 0, bytes, kRawBuffer)) {}

  template <int kBytes>
  LOCKSTEP_DEVICE Registers<kBytes> Load(int offset) const {
    if constexpr (kBytes == 2) {
      return Words<4>{__builtin_amdgcn_raw_buffer_load_b16(descriptor_, offset, 0, 0)};
    } else if constexpr (kBytes == 4) {
      return Words<4>{__builtin_amdgcn_raw_buffer_load_b32(descriptor_, offset, 0, 0)};
    } else if constexpr (kBytes == 8) {
      return __builtin_amdgcn_raw_buffer_load_b64(descriptor_, offset, 0, 0);
    } else {
      Words<kBytes> words;
      Unroll<kBytes / 16>([&](int i) {
        SetPart(words, i,
                __builtin_amdgcn_raw_buffer_load_b128(descriptor_, offset + 16 * i, 0, 0));
      });
      return words;
    }
  }

  template <int kBytes>
  LOCKSTEP_DEVICE void Store(int offset, Registers<kBytes> words) const {
    if constexpr (kBytes == 2) {
      __builtin_amdgcn_raw_buffer_store_b16(words[0], descriptor_, offset, 0, 0);
    } else if constexpr (kBytes == 4) {
      __builtin_amdgcn_raw_buffer_store_b32(words[0], descriptor_, offset, 0, 0);
    } else if constexpr (kBytes == 8) {
      __builtin_amdgcn_raw_buffer_store_b64(words, descriptor_, offset, 0, 0);
    } else {
      Unroll<kBytes / 16>([&](int i) {
        __builtin_amdgcn_raw_buffer_store_b128(Part<16>(words, i), descriptor_, offset + 16 * i, 0,
                                               0);
      });
    }
  }

 private:
  static constexpr int kRawBuffer = 0x00020000;  // A chip without a format field drops these bits.
  __amdgpu_buffer_rsrc_t descriptor_;
};

}  // namespace lockstep
