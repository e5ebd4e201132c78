#include "tools/bench/peers/aiter/file.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace lockstep::bench {
namespace {

constexpr int kLargestTile = 4096;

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

bool IsPlainName(const std::string& part) {
  return !part.empty() &&
         std::ranges::all_of(part, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

std::vector<std::pair<int, int>> Sizes(const std::vector<std::string>& words) {
  std::vector<std::pair<int, int>> sizes;
  for (const std::string& word : words) {
    const std::pair<std::string, std::string> halves = absl::StrSplit(word, 'x');
    int first = 0;
    int second = 0;
    if (absl::SimpleAtoi(halves.first, &first) && absl::SimpleAtoi(halves.second, &second) &&
        std::min(first, second) > 0 && std::max(first, second) <= kLargestTile) {
      sizes.emplace_back(first, second);
    }
  }
  return sizes;
}

// What a family relies on beyond the manuals. docs/internals/peers.md lists these habits.
sim::Waivers WaiversOf(const AiterFile& file) {
  using Spacing = sim::ShortSpacing;
  static constexpr std::array kScaling = {Spacing{"v_mfma", "v_pk_fma_f32", 2}};
  static constexpr std::array kSoftmax = {Spacing{"v_mfma", "v_max3_f32", 4},
                                          Spacing{"v_mfma", "v_cndmask_b32", 7}};
  static constexpr std::array kLaneSwaps = {Spacing{"v_permlane32_swap", "v_permlane16_swap", 1}};
  static constexpr std::array kDivision = {Spacing{"v_rcp", "v_mul_f32", 0}};
  if (file.family == "i8gemm") return {.early_overwrites = true};
  if (file.family == "fp8gemm_blockscale") return {.spacings = kScaling};
  if (file.family == "fmha_v3_fwd") {
    if (file.arch == Arch::kGfx942) return {.spacings = kSoftmax, .buffer_range = true};
    return {.spacings = kLaneSwaps, .early_overwrites = true, .buffer_range = true};
  }
  if (file.arch == Arch::kGfx1250) {
    return {.spacings = kDivision, .early_overwrites = file.family != "mxfp8fp4gemm"};
  }
  if (file.family == "f4gemm") return {.early_overwrites = file.tile_m < 256};
  return {};
}

}  // namespace

absl::StatusOr<AiterFile> AiterFile::Parse(const std::string& path) {
  absl::Status malformed = absl::InvalidArgumentError(
      absl::StrCat("'", path, "' is not of the form hsa/ARCH/FAMILY/NAME.co"));
  if (!absl::EndsWith(path, ".co")) return malformed;
  const std::vector<std::string> parts = absl::StrSplit(path.substr(0, path.size() - 3), '/');
  if (parts.size() < 4 || parts[0] != "hsa" || !std::ranges::all_of(parts, IsPlainName)) {
    return malformed;
  }
  const auto* arch = std::ranges::find(kArchs, parts[1], ArchName);
  if (arch == kArchs.end()) return malformed;

  AiterFile file = {.path = path,
                    .arch = *arch,
                    .family = parts[2],
                    .name = parts.back(),
                    .words = absl::StrSplit(parts.back(), '_')};
  const std::vector<std::pair<int, int>> sizes = Sizes(file.words);
  if (!sizes.empty()) std::tie(file.tile_m, file.tile_n) = sizes[0];
  if (sizes.size() > 1) std::tie(file.cluster_x, file.cluster_y) = sizes[1];
  file.waivers = WaiversOf(file);
  file.mends_wait = file.family == "pa" && file.Has("noquant");
  return file;
}

bool AiterFile::Has(std::string_view word) const {
  return std::ranges::find(words, word) != words.end();
}

std::string AiterFile::Symbol() const {
  const std::string function = words[0] == "fwd" ? "fmha_" + name : name;
  return absl::StrCat("_ZN5aiter", function.size(), function, "E");
}

std::string_view PickName(const AiterFile& file) {
  for (const Pick& pick : kPicks) {
    if (pick.arch == file.arch && file.path.ends_with(pick.file)) return pick.id;
  }
  return {};
}

int PickCount(Arch arch) { return static_cast<int>(std::ranges::count(kPicks, arch, &Pick::arch)); }

}  // namespace lockstep::bench
