// How a GEMM kernel receives GemmParams. A wave starts with the sizes and the operands' addresses
// in its registers, so its first copies are under way while the rest misses the scalar cache.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/device/builtins.h"
#include "common/ops/gemm/params.h"

namespace lockstep::gfx1250 {

// The compiler preloads only whole arguments that are not structs, so a kernel declares the same
// bytes as two vectors and a Rest.
class GemmArguments {
  static constexpr int kPreloadedBytes = 64 + 32;
  static_assert(offsetof(GemmParams, b) + sizeof(GemmInput) <= kPreloadedBytes);

 public:
  struct Rest {
    uint64_t words[(sizeof(GemmParams) - kPreloadedBytes) / sizeof(uint64_t)];
  };

  LOCKSTEP_DEVICE GemmArguments(Words<64> first, Words<32> second)
      : first_(first), second_(second) {}

  // Everything after the operands is zero.
  LOCKSTEP_DEVICE GemmParams Preloaded() const {
    return BitCast<GemmParams>(Bytes{first_, second_, {}});
  }

  // Waits for the rest, here and only once. The compiler would load each field where it is used.
  LOCKSTEP_DEVICE GemmParams LoadAll() const {
    using Constant = __attribute__((address_space(4))) const uint64_t;
    const auto* const segment = Pinned(BitCast<Constant*>(__builtin_amdgcn_kernarg_segment_ptr()));
    Rest rest;
    constexpr int kWords = sizeof(Rest) / sizeof(uint64_t);
    Unroll<kWords>([&](int i) { rest.words[i] = segment[kPreloadedBytes / sizeof(uint64_t) + i]; });
    Unroll<kWords>([&](int i) { Precompute(rest.words[i]); });
    return BitCast<GemmParams>(Bytes{first_, second_, rest});
  }

 private:
  struct __attribute__((packed)) Bytes {
    Words<64> first;
    Words<32> second;
    Rest rest;
  };

  Words<64> first_;
  Words<32> second_;
};

}  // namespace lockstep::gfx1250
