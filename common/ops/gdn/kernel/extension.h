// The bits of T and P beyond bf16, which only a refined chunk stores. docs/internals/kernels.md
// says which chunks those are. T keeps all of f32's: its errors are summed over the whole triangle
// and carried on in the state. Those of P are summed only over a row.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/state.h"

namespace lockstep::gdn {

// The chunk's decay, as each token's scales have it. A refined chunk's is negative, and gives up
// its last bit to say whether that token's output is refined.
struct MarkedDecay {
  static constexpr uint32_t kRefinesChunk = 1U << 31;
  static constexpr uint32_t kRefinesOutput = 1;

  static constexpr MarkedDecay Of(uint32_t decay, bool refines_chunk, bool refines_output) {
    // Branch-free, or the factors' kernel spills. A NaN may come with either sign.
    const auto chunk = static_cast<uint32_t>(refines_chunk);
    return {(decay & ~(kRefinesChunk | chunk * kRefinesOutput)) | chunk * kRefinesChunk |
            static_cast<uint32_t>(refines_output) * kRefinesOutput};
  }

  constexpr bool RefinesChunk() const { return (bits & kRefinesChunk) != 0; }
  // These two are for a refined chunk.
  constexpr bool RefinesOutput() const { return (bits & kRefinesOutput) != 0; }
  constexpr uint32_t Unmarked() const { return bits & ~(kRefinesChunk | kRefinesOutput); }

  uint32_t bits;
};

inline constexpr int kExtensionTileBytes = 2 * kTile;  // Of each row.

// Where T's extensions of a row of tiles start in the chunk's factors. They lie above the diagonal,
// and never in a later token's record, which a short chunk would lack.
constexpr Coord ExtensionsOf(int row) {
  constexpr int kTileBytes = 2 * kExtensionTileBytes;
  return row == 3 ? Coord{kTile, 2 * kTileBytes}
                  : Coord{0, kTileBytes + row * (row + 1) / 2 * kExtensionTileBytes};
}

// How far a float's bits are from those of its nearest bf16, as a signed number of kBits.
template <int kBits>
struct Extension {
  static constexpr int kDropped = 16 - kBits;
  static constexpr int kPerWord = 32 / kBits;

  // Of each of `values`, which `narrowed` has in bf16.
  template <int kCount, typename Narrowed>
  static LOCKSTEP_DEVICE auto Encode(const Vector<float, kCount>& values,
                                     const Narrowed& narrowed) {
    Words<kCount * kBits / 8> words = {};
    Unroll<kCount>([&](int i) {
      const float value = values[i];
      const auto distance =
          BitCast<int>(BitCast<uint32_t>(value) - BitCast<uint32_t>(WidenBf16(narrowed, i)));
      const int field = Min((distance + (1 << kDropped >> 1)) >> kDropped, (1 << (kBits - 1)) - 1);
      words[i / kPerWord] |= (field & ((1U << kBits) - 1)) << (i % kPerWord * kBits);
    });
    return words;
  }

  // What `narrowed` lacks of the value, by the `index`th of some extensions.
  template <typename Extensions>
  static LOCKSTEP_DEVICE float Remainder(const Extensions& words, int index, float narrowed) {
    const uint32_t on_top = words[index / kPerWord] << (32 - kBits - index % kPerWord * kBits);
    const auto field = BitCast<uint32_t>(BitCast<int>(on_top) >> (32 - kBits));
    return BitCast<float>(BitCast<uint32_t>(narrowed) + (field << kDropped)) - narrowed;
  }
};

using ExtensionOfT = Extension<16>;
using ExtensionOfP = Extension<8>;

}  // namespace lockstep::gdn
