#include "tools/bench/peers/aiter/checkout.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>
#include <tuple>
#include <utility>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "tools/base/files.h"
#include "tools/bench/peers/aiter/attention.h"
#include "tools/bench/peers/aiter/decode.h"
#include "tools/bench/peers/aiter/gemm.h"
#include "tools/bench/peers/conditions.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {
namespace {

namespace fs = std::filesystem;

// Each costs a run of the timing model.
constexpr size_t kShortlistLength = 4;
// The prefill kernels give each head a tile of 128 or 256 queries, so they are no peers for decode.
constexpr int64_t kFewestPrefillQueries = 32;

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
std::optional<Candidate> Consider(const AiterFile& file, const GemmProblem& p, int compute_units) {
  std::optional<Candidate> best;
  for (int splits = 1; splits <= kMostAiterSplits; ++splits) {
    if (!CheckAiterGemm(file, splits, p).ok()) continue;
    const double cost = GemmCost(file, splits, p, compute_units);
    if (!best || cost < best->cost) best = {file, splits, cost};
  }
  return best;
}

// A kernel is weak where AITER's tuned tables for the chip hardly ever choose its family.
std::pair<Standing, std::string> RateGemm(const AiterFile& file, const GemmProblem& p) {
  if (file.arch == Arch::kGfx942 && file.family == "bf16gemm" && p.m > 256) {
    return {Standing::kWeak, "its tiles are meant for small M"};
  }
  if (file.arch == Arch::kGfx950 && (file.family == "i8gemm" || file.Has("blockscale"))) {
    return {file.Has("blockscale") && p.m <= 2048 ? Standing::kStrong : Standing::kWeak,
            "it uses gfx942's matrix instructions, at half of this chip's rate"};
  }
  return {Standing::kStrong, ""};
}

std::pair<Standing, std::string> RateAttention(const AiterFile& file, const AttentionProblem& p,
                                               int compute_units) {
  if (file.family != "pa") {
    return {Standing::kStrong,
            file.Has("rtna") ? "it rounds ties away from zero, which is AITER's default" : ""};
  }
  if (std::ssize(p.requests) * p.q_heads <= 2 * int64_t{compute_units}) {
    return {Standing::kWeak, "it does not split the keys, so AITER avoids it for so few heads"};
  }
  return {Standing::kStrong,
          absl::StrCat("it reads a cache in its own layout",
                       file.Has("noquant") ? "" : ", and rounds probabilities to fp8")};
}

// Whether AITER's host code would take this build of an attention kernel. MI308X, with 80 compute
// units, has its own.
bool IsDefaultBuild(const AiterFile& file, const AttentionProblem& p, int compute_units) {
  return (file.family == "pa" || TakesRaggedBatches(file) != HasEqualRequests(p)) &&
         !file.Has("rtz") && !file.Has("rtne") &&
         !absl::StrContains(file.path, compute_units > 80 ? "/MI308/" : "/MI300/");
}

AttentionProblem WithoutPages(AttentionProblem problem) {
  problem.page_size = 0;
  return problem;
}

// Makes a kernel without pages the neighbour of a call with them.
void IgnorePages(Contender& contender) {
  contender.standing = Standing::kNeighbour;
  contender.remark =
      "it reads keys without pages" + (contender.remark.empty() ? "" : ", and " + contender.remark);
  contender.prepare = [prepare = std::move(contender.prepare)](const Problem& problem) {
    return prepare(WithoutPages(std::get<AttentionProblem>(problem)));
  };
}

absl::StatusOr<std::vector<Contender>> GemmPeers(const AiterCheckout& checkout,
                                                 const GemmProblem& p, Arch arch,
                                                 int compute_units) {
  std::vector<Candidate> candidates;
  for (const AiterFile& file : checkout.List(arch)) {
    std::optional<Candidate> candidate = Consider(file, p, compute_units);
    if (candidate) candidates.push_back(*std::move(candidate));
  }
  std::ranges::sort(candidates, {},
                    [](const Candidate& c) { return std::tie(c.cost, c.file.path); });
  std::vector<Contender> peers;
  for (const Candidate& candidate : candidates) {
    const bool is_promising =
        peers.size() < kShortlistLength && candidate.cost <= 1.5 * candidates[0].cost;
    if (!is_promising && PickName(candidate.file).empty()) continue;
    LOCKSTEP_ASSIGN_OR_RETURN(peers.emplace_back(),
                              checkout.Load(candidate.file, candidate.splits));
    std::tie(peers.back().standing, peers.back().remark) = RateGemm(candidate.file, p);
  }
  return peers;
}

absl::StatusOr<std::vector<Contender>> AttentionPeers(const AiterCheckout& checkout,
                                                      const AttentionProblem& p, Arch arch,
                                                      int compute_units) {
  std::vector<Contender> peers;
  for (const AiterFile& file : checkout.List(arch)) {
    if (!IsDefaultBuild(file, p, compute_units)) continue;
    const bool is_prefill = file.family != "pa";
    if (is_prefill && p.Longest().queries < kFewestPrefillQueries) continue;
    if (!CheckAiter(file, 1, is_prefill ? WithoutPages(p) : p).ok()) continue;
    LOCKSTEP_ASSIGN_OR_RETURN(peers.emplace_back(), checkout.Load(file, 1));
    std::tie(peers.back().standing, peers.back().remark) = RateAttention(file, p, compute_units);
    if (is_prefill && p.page_size > 0) IgnorePages(peers.back());
  }
  return peers;
}

}  // namespace

absl::Status CheckAiter(const AiterFile& file, int splits, const Problem& problem) {
  if (const auto* gemm = std::get_if<GemmProblem>(&problem)) {
    return CheckAiterGemm(file, splits, *gemm);
  }
  LOCKSTEP_RETURN_IF_ERROR(
      Require({{std::holds_alternative<AttentionProblem>(problem), "another kind of problem"},
               {splits == 1, "its keys in one part"}}));
  const auto& attention = std::get<AttentionProblem>(problem);
  return (file.family == "pa" ? CheckAiterDecode : CheckAiterAttention)(file, attention);
}

Contender AiterContender(AiterFile file, int splits) {
  return {.name = absl::StrCat(file.name, splits > 1 ? absl::StrCat(" split ", splits) : ""),
          .prepare = [file = std::move(file), splits](const Problem& problem) {
            if (const auto* gemm = std::get_if<GemmProblem>(&problem)) {
              return PrepareAiterGemm(file, splits, *gemm);
            }
            const auto& attention = std::get<AttentionProblem>(problem);
            return (file.family == "pa" ? PrepareAiterDecode : PrepareAiterAttention)(file,
                                                                                      attention);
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
  if (const auto* gemm = std::get_if<GemmProblem>(&problem)) {
    return GemmPeers(*this, *gemm, arch, compute_units);
  }
  if (const auto* attention = std::get_if<AttentionProblem>(&problem)) {
    return AttentionPeers(*this, *attention, arch, compute_units);
  }
  return std::vector<Contender>();
}

}  // namespace lockstep::bench
