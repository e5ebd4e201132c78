// What the attention interfaces (prefill.h, mha.h and mla.h) have in common.
#pragma once

#include <cstdint>

namespace lockstep {

// The most requests, tokens, pages or page table entries in one call.
inline constexpr int64_t kMaxAttentionTokens = int64_t{1} << 28;
inline constexpr int64_t kMaxAttentionHeads = 4096;
inline constexpr int64_t kMaxKvSplits = 256;

// A tensor in device memory with a vector of contiguous channels for each token and head.
//
// Strides count elements and are not negative. Nothing between the vectors is read or written.
// `data` need only be aligned to its element, and may be null if there is nothing to access. The
// vectors of an output must share no byte with each other or with another tensor of the call.
template <typename Element>
struct Heads {
  Element* data = nullptr;
  int64_t token_stride = 0;
  int64_t head_stride = 0;
  // Between the pages of a cache, the sequences of a dense batch, or the parts of a merge.
  int64_t outer_stride = 0;

  // [outer, tokens, heads, channels], also known as NHD.
  static constexpr Heads TokenMajor(Element* data, int64_t tokens, int64_t heads,
                                    int64_t channels) {
    return {data, heads * channels, channels, tokens * heads * channels};
  }
  // [outer, heads, tokens, channels], also known as HND.
  static constexpr Heads HeadMajor(Element* data, int64_t tokens, int64_t heads, int64_t channels) {
    return {data, channels, tokens * channels, tokens * heads * channels};
  }
};

using InputHeads = Heads<const void>;
using OutputHeads = Heads<void>;
// The logarithm of each softmax's denominator (LSE). It has one channel.
using InputLse = Heads<const float>;
using OutputLse = Heads<float>;

enum class LseBase : uint8_t { kNatural, kTwo };

// Split-KV: with few queries on many keys, several workgroups each take a part of the keys, and a
// second kernel merges their results. The parts pass through the workspace, in f32.
struct KvSplit {
  // 0 lets the library choose, among the counts that fit the workspace. 1 never splits. Any other
  // count, up to kMaxKvSplits, is used as it is, and needs the workspace that the query names.
  // With Numerics::kFast a split changes the last bits. kBatchInvariant refuses a count above 1.
  // kReproducible keeps its bits, and makes at most so many parts, of multiples of 512 keys.
  int64_t parts = 0;
  // Device memory, aligned to 16 bytes. Its contents do not matter. With kReproducible, prompts
  // keep the digits of k and v here, unless `parts` is set.
  void* workspace = nullptr;
  int64_t workspace_bytes = 0;
};

}  // namespace lockstep
