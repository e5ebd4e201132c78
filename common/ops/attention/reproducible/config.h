// What the host and the kernels of reproducible attention agree on. None of it changes a bit.
#pragma once

#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/reproducible/arithmetic.h"

namespace lockstep::reproducible::attention {

// Of a wave, and so of a decode's workgroup.
inline constexpr int kWaveRows = 16;
inline constexpr int kDecodeWaves = 4;
inline constexpr int kSlicingWaves = 4;
inline constexpr int kJoinThreads = 256;
// A number is three signed bytes.
inline constexpr int kDigits = 3;
// Two tables with a float for each key of a block.
inline constexpr int kTableBytes = 2 * 4 * kBlock;

// The channels that a kernel takes. A call may have fewer.
struct Widths {
  int qk = 0;
  int v = 0;

  constexpr int KeyChunk() const { return KeyChunkOf(qk); }
  constexpr int KeyChunks() const { return qk / KeyChunk(); }
  constexpr int ValueChunk() const { return Min(v, kMostValueChunk); }
  constexpr int ValueChunks() const { return v / ValueChunk(); }

  // A prompt takes a block in stages: all or half of its keys, and then each chunk of its values.
  constexpr int KeyStages() const { return qk > kMostValueChunk ? 2 : 1; }
  constexpr int Stages() const { return KeyStages() + ValueChunks(); }
  // A stage has digits, and then the tables.
  constexpr int DigitBytes() const { return kDigits * kBlock * ValueChunk(); }
  constexpr int StageBytes() const { return DigitBytes() + kTableBytes; }

  // Two chunks of accumulators take all the registers of a SIMD.
  constexpr int PromptWaves() const { return ValueChunks() == 1 ? 8 : 4; }
  constexpr int PromptRows() const { return PromptWaves() * kWaveRows; }

  // One row's result for one segment: the accumulators, and then its RowState.
  constexpr int SlotBytes() const { return 4 * v + kChunkBytes; }
};

// Calls X(name, qk, v) for each kernel for prompts. MLA has none.
#define LOCKSTEP_REPRODUCIBLE_PROMPTS(X) \
  X(64, 64, 64) X(128, 128, 128) X(mha, 192, 128) X(256, 256, 256)

// Likewise for decodes, with the bytes of an element of the cache. They keep loads in flight, which
// the compiler cannot count across a branch on that size.
#define LOCKSTEP_REPRODUCIBLE_DECODES(X) \
  X(64, 64, 64, 2)                       \
  X(64_fp8, 64, 64, 1)                   \
  X(128, 128, 128, 2)                    \
  X(128_fp8, 128, 128, 1)                \
  X(mha, 192, 128, 2)                    \
  X(256, 256, 256, 2)                    \
  X(256_fp8, 256, 256, 1)                \
  X(mla, 576, 512, 2)                    \
  X(mla_fp8, 576, 512, 1)

// Slicing keys ahead pays for a request with more rows than this.
inline constexpr int kMostUnslicedRows = 256;

struct Params {
  AttentionParams call;  // Shared code expects it at the start of a kernel's argument.
  // A request with more rows for each KV head is a prompt, and any other a decode.
  int most_decode_rows = 0;
  // It holds either the prompts' sliced blocks or, later, the slots of the decodes' segments.
  char* workspace = nullptr;
  int capacity = 0;  // Of those, for each KV head. 0 if this launch does not use it.
  // The decodes' tiles of a KV head are divided into about `shares` parts in all, or else each into
  // at most `parts`.
  int shares = 0;
  int parts = 0;
  Widths widths;  // For the kernel that joins segments.
};

inline constexpr const char* kJoinKernel = "reproducible_attention_join";
inline constexpr const char* kMergeKernel = "reproducible_merge";

}  // namespace lockstep::reproducible::attention
