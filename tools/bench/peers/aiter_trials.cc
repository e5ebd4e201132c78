#include "tools/bench/peers/aiter_trials.h"

#include <algorithm>
#include <array>

#include "tools/bench/peers/aiter.h"

namespace lockstep::bench {
namespace {

struct Pick {
  std::string_view id;
  Arch arch;
  std::string_view file;
};

constexpr auto kPicks = std::to_array<Pick>({
    {"A1", Arch::kGfx942, "/I8gemm_bf16_perTokenI8_BpreShuffle_112x256.co"},
    {"A2", Arch::kGfx942, "/fp8gemm_bf16_blockscale_BpreShuffle_128x128.co"},
    {"A3", Arch::kGfx942, "/bf16gemm_fp32bf16_tn_64x64_splitk_clean.co"},
    {"A4", Arch::kGfx942, "/MI300/fwd_hd128_bf16_rtna.co"},
    {"A5", Arch::kGfx942, "/MI300/fwd_hd128_bf16_causal_rtna.co"},
    {"A6", Arch::kGfx942, "/MI300/fwd_hd192x128_bf16_causal_rtna.co"},
    {"B1", Arch::kGfx950, "/bf16gemm_bf16_tn_256x256.co"},
    {"B2", Arch::kGfx950, "/f4gemm_bf16_per1x32Fp4_BpreShuffle_256x256.co"},
    {"B3", Arch::kGfx950, "/fp8gemm_bf16_blockscale_BpreShuffle_128x128.co"},
    {"B4", Arch::kGfx950, "/fwd_hd128_bf16.co"},
    {"B5", Arch::kGfx950, "/fwd_hd128_bf16_causal.co"},
    {"B6", Arch::kGfx950, "/fwd_hd192_hd128_bf16_causal.co"},
    {"C1", Arch::kGfx1250, "/f8gemm_bf16_mxfp8fp8_ABpreShuffle_256x256_4x4_ps.co"},
    {"C2", Arch::kGfx1250, "/f4gemm_bf16_mxfp4_ABpreShuffle_256x256_4x4_ps.co"},
    {"C3", Arch::kGfx1250, "/fmha_bf16_pertokenBf16_hd128_128x256.co"},
    {"C4", Arch::kGfx1250, "/fmha_bf16_pertokenBf16_hd128_128x256_mask.co"},
});

void AddGemmTrials(const AiterFile& file, GemmType type, std::vector<Trial>& trials) {
  const int64_t m = file.tile_m * file.cluster_y;
  const int64_t n = file.tile_n * file.cluster_x;
  if (file.arch == Arch::kGfx1250) {
    trials.push_back({GemmProblem{type, m, n, 2304}});
    trials.push_back({GemmProblem{type, m / 4 + 2, n, 512}});
    // One more tile than there are persistent workgroups for.
    const int64_t clusters = 256 / (file.cluster_x * file.cluster_y);
    trials.push_back({GemmProblem{type, m, (clusters + 1) * n, 512}});
    return;
  }
  for (const int splits : {1, 2, 3}) {
    trials.push_back({GemmProblem{type, m + m / 2 + 3, 2 * n, 1792}, splits});
    trials.push_back({GemmProblem{type, 1, n, 512, DataType::kF32}, splits});
  }
  trials.push_back({GemmProblem{type, m, n, 256}});
  trials.push_back({GemmProblem{type, 5, n + 32, 768}});
}

void AddAttentionTrials(int64_t d_qk, bool causal, std::vector<Trial>& trials) {
  const auto add = [&](int64_t batch, int64_t heads, int64_t kv_heads, int64_t queries,
                       int64_t keys, bool lse) {
    trials.push_back(
        {AttentionProblem{batch, heads, kv_heads, queries, keys, d_qk, 128, causal, lse}});
  };
  add(1, 2, 1, 768, 768, true);
  add(2, 8, 2, 77, 256, false);
  add(1, 1, 1, 301, 555, true);
}

}  // namespace

std::string_view PickName(const AiterFile& file) {
  for (const Pick& pick : kPicks) {
    if (pick.arch == file.arch && file.path.ends_with(pick.file)) return pick.id;
  }
  return {};
}

int PickCount(Arch arch) { return static_cast<int>(std::ranges::count(kPicks, arch, &Pick::arch)); }

std::vector<Trial> TrialsFor(const AiterFile& file) {
  // Every kind is proposed, and the kernel's launch description says which it serves.
  std::vector<Trial> trials;
  for (const GemmType type : {GemmType::kBf16, GemmType::kScaledI8, GemmType::kBlockScaledFp8,
                              GemmType::kMxfp8, GemmType::kMxfp4}) {
    AddGemmTrials(file, type, trials);
  }
  for (const int64_t d_qk : {128, 192}) {
    for (const bool causal : {false, true}) AddAttentionTrials(d_qk, causal, trials);
  }
  std::erase_if(trials, [&](const Trial& trial) {
    return !CheckAiter(file, trial.splits, trial.problem).ok();
  });
  return trials;
}

}  // namespace lockstep::bench
