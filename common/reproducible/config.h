// What the host and the reproducible kernels agree on. They are the same on every chip.
#pragma once

#include "common/attention_config.h"
#include "common/data_type.h"
#include "common/gdn_config.h"
#include "common/gemm_config.h"
#include "common/gemm_params.h"

namespace lockstep::reproducible {

// A workgroup is a square of threads. A side of it lies within one wave of either size.
inline constexpr int kSide = 16;
inline constexpr int kThreads = kSide * kSide;

struct GemmTile {
  const char* kernel;
  int m;
  int n;
  int depth;            // Of one step.
  int percent_of_peak;  // Roughly. It only ranks the tiles.
};
inline constexpr GemmTile kGemmTiles[] = {{"reproducible_gemm_256x128", 256, 128, 16, 80},
                                          {"reproducible_gemm_64x64", 64, 64, 32, 40}};

struct GemmParams : lockstep::GemmParams {
  DataType input;
  StepScaling scaling;
};

// Gives every NaN of an integer GEMM's float output the same bits. It takes GemmReduceParams.
inline constexpr const char* kOneNanKernel = "reproducible_gemm_one_nan";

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

struct AttentionParams : lockstep::AttentionParams {
  DataType type;
  int qk_dim;
};

// The value channels of a workgroup.
inline constexpr int kGdnSlice = 2 * kSide;
// By gdn::Walk, then by the key dimension: 64 and 128.
inline constexpr gdn::Kernel kGdnKernels[2][2] = {
    {{"reproducible_gdn_scan_64", gdn::Walk::kScan, kGdnSlice, kThreads},
     {"reproducible_gdn_scan_128", gdn::Walk::kScan, kGdnSlice, kThreads}},
    {{"reproducible_gdn_64", gdn::Walk::kFused, kGdnSlice, kThreads},
     {"reproducible_gdn_128", gdn::Walk::kFused, kGdnSlice, kThreads}}};

struct GdnParams {
  gdn::Batch batch;
  gdn::States states;
  gdn::Tensor q, k, v, g, beta, o;
  float scale = 0;
  int normalises = 0;
};

}  // namespace lockstep::reproducible
