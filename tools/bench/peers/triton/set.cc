#include "tools/bench/peers/triton/set.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <variant>

#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"
#include "tools/base/files.h"
#include "tools/bench/peers/triton/launch.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {
namespace {

// Each candidate costs a run of the timing model, so GEMM tiles that are far too flat or too tall
// for the problem are not tried.
bool IsHopeless(const TritonKernel& kernel, const Problem& problem) {
  constexpr int64_t kFlatTile = 32;
  constexpr int64_t kMostRowsForFlatTiles = 256;
  const auto* gemm = std::get_if<GemmProblem>(&problem);
  if (gemm == nullptr || !kernel.constants.contains("block_m")) return false;
  return kernel.constants.at("block_m") <= kFlatTile ? gemm->m > kMostRowsForFlatTiles
                                                     : gemm->m <= kFlatTile;
}

}  // namespace

absl::StatusOr<TritonSet> TritonSet::Open(const std::string& directory) {
  const std::string path = std::filesystem::path(directory) / kTritonManifest;
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string text, base::ReadFile(path, kMaxTritonManifestBytes));
  absl::StatusOr<std::vector<TritonKernel>> kernels = ParseTritonManifest(text);
  if (!kernels.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", kernels.status().message()));
  }
  return TritonSet(directory, *std::move(kernels));
}

absl::StatusOr<TritonSet> TritonSet::OpenSweep(const std::string& directory) {
  LOCKSTEP_ASSIGN_OR_RETURN(TritonSet set, Open(directory));
  if (std::ranges::none_of(set.kernels_, &TritonKernel::in_sweep)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", directory, "' has only the quick set; run tools/triton/compile.sh with --sweep"));
  }
  return set;
}

absl::StatusOr<std::string> TritonSet::ReadImage(const TritonKernel& kernel) const {
  return base::ReadFile(std::filesystem::path(directory_) / kernel.File(),
                        sim::kMaxCodeObjectBytes);
}

absl::StatusOr<std::vector<Contender>> TritonSet::Shortlist(const Problem& problem,
                                                            Arch arch) const {
  std::vector<Contender> contenders;
  for (const TritonKernel& kernel : kernels_) {
    if (kernel.arch == arch && kernel.in_sweep && CheckTriton(kernel, problem).ok() &&
        !IsHopeless(kernel, problem)) {
      LOCKSTEP_ASSIGN_OR_RETURN(const std::string image, ReadImage(kernel));
      contenders.push_back({.name = "Triton " + kernel.name,
                            .standing = Standing::kWeak, .remark = "it is the best of a small sweep, which nobody tuned on the chip",
                            .prepare = std::bind_front(PrepareTriton, kernel, image)});
    }
  }
  return contenders;
}

}  // namespace lockstep::bench
