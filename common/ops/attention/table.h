// What a chip's table of attention kernels is written with.
#pragma once

// Calls X(symbol, fields of AttentionConfig...) for prefill's two types, or for MHA.
#define LOCKSTEP_PREFILL_KERNELS(X, dim, name, kv_loader, tiling)                      \
  X(prefill_f16_##dim##_##name, DataType::kF16, dim, dim, KvLoader::kv_loader, tiling) \
  X(prefill_bf16_##dim##_##name, DataType::kBf16, dim, dim, KvLoader::kv_loader, tiling)
#define LOCKSTEP_MHA_KERNEL(X, name, kv_loader, tiling) \
  X(mha_bf16_##name, DataType::kBf16, 192, 128, KvLoader::kv_loader, tiling)

// The two uses of a table, in the namespace of a chip that defines kWaveSize, AttentionLdsBytes()
// and AttentionWorkgroup().
#define LOCKSTEP_ATTENTION_TABLE_ROW(name, ...)         \
  {#name,                                               \
   {__VA_ARGS__},                                       \
   AttentionConfig{__VA_ARGS__}.tile.waves * kWaveSize, \
   AttentionLdsBytes({__VA_ARGS__})},

#define LOCKSTEP_DEFINE_ATTENTION_KERNEL(name, ...)                      \
  LOCKSTEP_KERNEL((AttentionConfig{__VA_ARGS__}.tile.waves * kWaveSize)) \
  name(AttentionParams params) { AttentionWorkgroup<AttentionConfig{__VA_ARGS__}>(params); }
