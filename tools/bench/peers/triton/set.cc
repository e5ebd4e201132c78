#include "tools/bench/peers/triton/set.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <variant>

#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"
#include "tools/base/files.h"
#include "tools/bench/peers/triton/call.h"
#include "tools/bench/peers/triton/launch.h"
#include "tools/bench/peers/triton/plan.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {
namespace {

// Each candidate costs a run of the timing model, so GEMM tiles that are far too flat or too tall
// for the problem are not tried.
bool IsHopeless(const TritonKernel& kernel, const Problem& problem) {
  constexpr int64_t kFlatTile = 32;
  constexpr int64_t kTallTile = 256;
  const auto* gemm = std::get_if<GemmProblem>(&problem);
  if (gemm == nullptr) return false;
  const int64_t rows = kernel.Constant("block_m");
  if (rows <= kFlatTile) return gemm->m > kTallTile;
  return gemm->m <= (rows < kTallTile ? kFlatTile : kTallTile);
}

}  // namespace

absl::StatusOr<TritonSet> TritonSet::Open(const std::string& directory) {
  const std::string path = std::filesystem::path(directory) / kTritonManifest;
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string text, base::ReadFile(path, kMaxTritonManifestBytes));
  absl::StatusOr<TritonManifest> manifest = ParseTritonManifest(text);
  if (!manifest.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", manifest.status().message()));
  }
  return TritonSet(directory, *std::move(manifest));
}

absl::StatusOr<TritonSet> TritonSet::OpenSweep(const std::string& directory) {
  LOCKSTEP_ASSIGN_OR_RETURN(TritonSet set, Open(directory));
  if (std::ranges::none_of(set.kernels(), &TritonKernel::in_sweep)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", directory, "' has only the quick set; run tools/triton/compile.sh with --sweep"));
  }
  return set;
}

absl::StatusOr<std::string> TritonSet::ReadImage(const TritonKernel& kernel) const {
  return base::ReadFile(std::filesystem::path(directory_) / kernel.File(),
                        sim::kMaxCodeObjectBytes);
}

std::vector<TritonPlan> TritonSet::PlansFor(const Problem& problem, Arch arch) const {
  const std::optional<std::string> call = TritonCall(problem, arch);
  std::vector<TritonPlan> plans;
  std::ranges::copy_if(manifest_.plans, std::back_inserter(plans),
                       [&](const TritonPlan& plan) { return manifest_.calls[plan.call] == call; });
  return plans;
}

absl::StatusOr<Contender> TritonSet::Load(const TritonPlan& plan, const Problem& problem) const {
  std::map<std::string, std::string> images;
  for (const auto& [name, kernel] : plan.kernels) {
    LOCKSTEP_ASSIGN_OR_RETURN(images[name], ReadImage(kernel));
  }
  return ContenderOf(plan, images, problem);
}

absl::StatusOr<std::vector<Contender>> TritonSet::Shortlist(const Problem& problem,
                                                            Arch arch) const {
  if (const std::optional<std::string> call = TritonCall(problem, arch);
      call && std::ranges::count(manifest_.calls, *call) == 0) {
    std::fputs(
        "warning: no package's peers were compiled for this call; give tools/triton/compile.sh "
        "the same --calls or --all\n",
        stderr);
  }
  std::vector<Contender> contenders;
  for (const TritonPlan& plan : PlansFor(problem, arch)) {
    LOCKSTEP_ASSIGN_OR_RETURN(contenders.emplace_back(), Load(plan, problem));
  }
  for (const TritonKernel& kernel : kernels()) {
    if (kernel.arch == arch && kernel.in_sweep && CheckTriton(kernel, problem).ok() &&
        !IsHopeless(kernel, problem)) {
      LOCKSTEP_ASSIGN_OR_RETURN(const std::string image, ReadImage(kernel));
      contenders.push_back({.name = "Triton " + kernel.name,
                            .standing = Standing::kWeak,
                            .remark = "it is Triton that we wrote, and nobody tuned on the chip",
                            .prepare = std::bind_front(PrepareTriton, kernel, image)});
    }
  }
  return contenders;
}

}  // namespace lockstep::bench
