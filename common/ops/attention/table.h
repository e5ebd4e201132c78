// What a chip's table of attention kernels is written with.
#pragma once

// These call X(symbol, fields of AttentionConfig...). `type` is F16 or Bf16.
#define LOCKSTEP_ATTENTION_KERNEL(X, name, type, qk_dim, v_dim, kv_loader, ...) \
  X(name, DataType::k##type, qk_dim, v_dim, KvLoader::kv_loader, __VA_ARGS__)
#define LOCKSTEP_IN_BOTH_TYPES(X, op, name, ...)                  \
  LOCKSTEP_ATTENTION_KERNEL(X, op##_f16_##name, F16, __VA_ARGS__) \
  LOCKSTEP_ATTENTION_KERNEL(X, op##_bf16_##name, Bf16, __VA_ARGS__)
// After the tiling may come the type of the cache.
#define LOCKSTEP_PREFILL_KERNELS(X, dim, name, ...) \
  LOCKSTEP_IN_BOTH_TYPES(X, prefill, dim##_##name, dim, dim, __VA_ARGS__)
#define LOCKSTEP_BF16_PREFILL_KERNEL(X, dim, name, ...) \
  LOCKSTEP_ATTENTION_KERNEL(X, prefill_bf16_##dim##_##name, Bf16, dim, dim, __VA_ARGS__)
#define LOCKSTEP_MHA_KERNELS(X, name, ...) \
  LOCKSTEP_IN_BOTH_TYPES(X, mha, name, 192, 128, __VA_ARGS__)
// Its 576 channels are rounded up to whole chunks in each lane of each wave.
#define LOCKSTEP_MLA_KERNEL(X, name, tiling, cache) \
  LOCKSTEP_ATTENTION_KERNEL(X, mla_##name, Bf16, 640, 512, kPaged, tiling, DataType::cache)

// The two uses of a table, in the namespace of a chip that defines kWaveSize, kChipFp8,
// AttentionLdsBytes() and AttentionWorkgroup().
#define LOCKSTEP_ATTENTION_TABLE_ROW(name, ...)                                  \
  {#name,                                                                        \
   {__VA_ARGS__},                                                                \
   AttentionConfig{__VA_ARGS__}.tile.waves * kWaveSize,                          \
   AttentionConfig{__VA_ARGS__}.tile.streams ? 0                                 \
   : AttentionConfig{__VA_ARGS__}.IsLatent() ? LatentLdsBytes({__VA_ARGS__})     \
                                             : AttentionLdsBytes({__VA_ARGS__}), \
   kChipFp8},

#define LOCKSTEP_DEFINE_ATTENTION_KERNEL(name, ...)                                              \
  LOCKSTEP_KERNEL((AttentionConfig{__VA_ARGS__}.tile.waves * kWaveSize))                         \
  __attribute__((amdgpu_waves_per_eu((AttentionConfig{__VA_ARGS__}.tile.waves_per_simd)))) name( \
      AttentionParams params) {                                                                  \
    AttentionWorkgroup<AttentionConfig{__VA_ARGS__}>(params);                                    \
  }
