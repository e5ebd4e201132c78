#include "tools/bench/peers/aiter/checkout.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>
#include <tuple>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "tools/base/files.h"
#include "tools/bench/peers/aiter/attention.h"
#include "tools/bench/peers/aiter/gemm.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {
namespace {

namespace fs = std::filesystem;

// Each costs a run of the timing model.
constexpr size_t kShortlistLength = 4;

struct Candidate {
  AiterFile file;
  int splits;
  double cost;
};

// Roughly the cycles that the busiest compute unit needs. It only ranks candidates.
double GemmCost(const AiterFile& file, int splits, const GemmProblem& p, int compute_units) {
  constexpr double kByteProductsPerCycle = 4096;
  constexpr double kLoadedBytesPerCycle = 32;
  constexpr double kCyclesPerRound = 2000;
  const double bytes = p.k * BitsOf(p.input) / 8.0 / splits;
  const double products = file.tile_m * file.tile_n * bytes / kByteProductsPerCycle;
  const double loads = (std::min(file.tile_m, p.m) + file.tile_n) * bytes / kLoadedBytesPerCycle;
  const int64_t workgroups = CeilDiv(p.m, file.tile_m) * CeilDiv(p.n, file.tile_n) * splits;
  return CeilDiv(workgroups, compute_units) * (products + loads + kCyclesPerRound);
}

// The kernel with its most promising split, if it serves the problem.
std::optional<Candidate> Consider(const AiterFile& file, const Problem& problem,
                                  int compute_units) {
  const auto* gemm = std::get_if<GemmProblem>(&problem);
  if (gemm == nullptr) {
    // Of gfx942's roundings, nearest-even is the peer and rtna is AITER's default. MI308X, with 80
    // compute units, has builds of its own.
    const auto* attention = std::get_if<AttentionProblem>(&problem);
    const bool is_ragged = attention != nullptr && !HasEqualRequests(*attention);
    const bool is_peer = file.Has("group") == is_ragged && !file.Has("rtz") &&
                         !absl::StrContains(file.path, compute_units > 80 ? "/MI308/" : "/MI300/");
    if (!is_peer || !CheckAiter(file, 1, problem).ok()) return std::nullopt;
    return Candidate{file, 1, 0};
  }
  std::optional<Candidate> best;
  for (int splits = 1; splits <= kMostAiterSplits; ++splits) {
    if (!CheckAiter(file, splits, problem).ok()) continue;
    const double cost = GemmCost(file, splits, *gemm, compute_units);
    if (!best || cost < best->cost) best = {file, splits, cost};
  }
  return best;
}

// Why beating this kernel says little.
std::string Caveat(const AiterFile& file, const Problem& problem) {
  if (file.family == "bf16gemm" && file.tile_n == 64 && std::get<GemmProblem>(problem).m > 256) {
    return "its tiles are meant for small M";
  }
  if (file.arch == Arch::kGfx950 && (file.family == "i8gemm" || file.Has("blockscale"))) {
    return "it uses gfx942's matrix instructions, at half of this chip's rate";
  }
  return "";
}

}  // namespace

absl::Status CheckAiter(const AiterFile& file, int splits, const Problem& problem) {
  if (const auto* gemm = std::get_if<GemmProblem>(&problem)) {
    return CheckAiterGemm(file, splits, *gemm);
  }
  LOCKSTEP_RETURN_IF_ERROR(
      Require({{std::holds_alternative<AttentionProblem>(problem), "another kind of problem"},
               {splits == 1, "its keys in one part"}}));
  return CheckAiterAttention(file, std::get<AttentionProblem>(problem));
}

Contender AiterContender(AiterFile file, int splits) {
  return {.name = absl::StrCat(file.name, splits > 1 ? absl::StrCat(" split ", splits) : ""),
          .prepare = [file = std::move(file), splits](const Problem& problem) {
            const auto* gemm = std::get_if<GemmProblem>(&problem);
            return gemm != nullptr
                       ? PrepareAiterGemm(file, splits, *gemm)
                       : PrepareAiterAttention(file, std::get<AttentionProblem>(problem));
          }};
}

absl::StatusOr<AiterCheckout> AiterCheckout::Open(const std::string& directory) {
  std::error_code error;
  if (directory.empty() || !fs::is_directory(fs::path(directory) / "hsa", error)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", directory, "' is not an AITER checkout: it has no folder hsa"));
  }
  return AiterCheckout(directory);
}

std::vector<AiterFile> AiterCheckout::List(Arch arch) const {
  std::vector<AiterFile> files;
  std::error_code error;
  const fs::path root = directory_;
  for (fs::recursive_directory_iterator entry(root / "hsa" / ArchName(arch), error), end;
       !error && entry != end; entry.increment(error)) {
    absl::StatusOr<AiterFile> file = AiterFile::Parse(entry->path().lexically_relative(root));
    if (file.ok()) files.push_back(*std::move(file));
  }
  std::ranges::sort(files, {}, &AiterFile::path);
  return files;
}

absl::StatusOr<std::string> AiterCheckout::ReadImage(const AiterFile& file) const {
  return base::ReadFile(fs::path(directory_) / file.path, sim::kMaxCodeObjectBytes);
}

absl::StatusOr<Contender> AiterCheckout::Load(AiterFile file, int splits) const {
  LOCKSTEP_ASSIGN_OR_RETURN(file.image, ReadImage(file));
  return AiterContender(std::move(file), splits);
}

absl::StatusOr<std::vector<Contender>> AiterCheckout::Shortlist(const Problem& problem, Arch arch,
                                                                int compute_units) const {
  std::vector<Candidate> candidates;
  for (const AiterFile& file : List(arch)) {
    std::optional<Candidate> candidate = Consider(file, problem, compute_units);
    if (candidate) candidates.push_back(*std::move(candidate));
  }
  std::ranges::sort(candidates, {},
                    [](const Candidate& c) { return std::tie(c.cost, c.file.path); });
  std::vector<Contender> contenders;
  for (const Candidate& candidate : candidates) {
    const bool is_promising =
        contenders.size() < kShortlistLength && candidate.cost <= 1.5 * candidates[0].cost;
    if (!is_promising && PickName(candidate.file).empty()) continue;
    LOCKSTEP_ASSIGN_OR_RETURN(contenders.emplace_back(), Load(candidate.file, candidate.splits));
    contenders.back().remark = Caveat(candidate.file, problem);
  }
  return contenders;
}

}  // namespace lockstep::bench
