// What the host and this operator's reproducible kernels agree on. They are the same on every chip.
#pragma once

#include "common/data_type.h"
#include "common/device/reproducible/config.h"
#include "common/ops/attention/config.h"

namespace lockstep::reproducible {

// A workgroup has this many rows, and the softmax advances by this many keys.
inline constexpr int kAttentionBlock = 128;
inline constexpr AttentionConfig kAnyAttention = {
    .tile = {.waves = 1, .wave_rows = kAttentionBlock}};
// By the width of v: 64, 128 and 256.
inline constexpr AttentionKernel kAttentionKernels[] = {
    {"reproducible_attention_64", kAnyAttention, kThreads},
    {"reproducible_attention_128", kAnyAttention, kThreads},
    {"reproducible_attention_256", kAnyAttention, kThreads}};
inline constexpr const char* kMergeKernel = "reproducible_merge";

}  // namespace lockstep::reproducible
