#include "tools/bench/peers/aiter/trials.h"

#include "tools/bench/job/random_matrix.h"
#include "tools/bench/peers/aiter/checkout.h"

namespace lockstep::bench {
namespace {

void AddGemmTrials(const AiterFile& file, GemmType type, std::vector<Trial>& trials) {
  const int64_t m = file.tile_m * file.cluster_y;
  const int64_t n = file.tile_n * file.cluster_x;
  if (file.arch == Arch::kGfx1250) {
    trials.push_back({GemmOf(type, file.arch, m, n, 2304)});
    trials.push_back({GemmOf(type, file.arch, m / 4 + 2, n, 512)});
    // One more tile than there are persistent workgroups for.
    const int64_t clusters = 256 / (file.cluster_x * file.cluster_y);
    trials.push_back({GemmOf(type, file.arch, m, (clusters + 1) * n, 512)});
    return;
  }
  for (const int splits : {1, 2, 3}) {
    trials.push_back({GemmOf(type, file.arch, m + m / 2 + 3, 2 * n, 1792), splits});
    trials.push_back({GemmOf(type, file.arch, 1, n, 512, DataType::kF32), splits});
  }
  trials.push_back({GemmOf(type, file.arch, m, n, 256)});
  trials.push_back({GemmOf(type, file.arch, 5, n - 96, 768)});
}

void AddAttentionTrials(int64_t d_qk, bool causal, std::vector<Trial>& trials) {
  const auto add = [&](int64_t batch, int64_t heads, int64_t kv_heads, int64_t queries,
                       int64_t keys, bool lse) {
    trials.push_back(
        {AttentionOf({.requests = std::vector(batch, conformance::Request{queries, keys}),
                      .q_heads = heads,
                      .kv_heads = kv_heads,
                      .dim = d_qk,
                      .causal = causal},
                     lse)});
  };
  add(1, 2, 1, 768, 768, true);
  add(2, 8, 2, 77, 256, false);
  add(1, 1, 1, 301, 555, true);
  trials.push_back({AttentionOf({.requests = {{1, 512}, {300, 768}, {70, causal ? 70 : 256}},
                                 .q_heads = 2,
                                 .dim = d_qk,
                                 .causal = causal})});
}

void AddDecodeTrials(DataType cache, std::vector<Trial>& trials) {
  const double scale = cache == DataType::kBf16 ? 1 : 1 / TypicalSize(cache);
  for (const int64_t group : {4, 8, 16}) {
    for (const int64_t queries : {1, 2, 4}) {
      trials.push_back({AttentionOf({.requests = {{queries, 700}, {queries, 5}, {queries, 256}},
                                     .q_heads = 2 * group,
                                     .kv_heads = 2,
                                     .kv_type = cache,
                                     .causal = true,
                                     .k_scale = scale,
                                     .v_scale = scale,
                                     .page_size = 16})});
    }
  }
}

}  // namespace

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
  for (const DataType cache : {DataType::kBf16, NativeFp8(file.arch)})
    AddDecodeTrials(cache, trials);
  std::erase_if(trials, [&](const Trial& trial) {
    return !CheckAiter(file, trial.splits, trial.problem).ok();
  });
  return trials;
}

}  // namespace lockstep::bench
