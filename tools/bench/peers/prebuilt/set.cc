#include "tools/bench/peers/prebuilt/set.h"

#include <filesystem>
#include <functional>
#include <utility>

#include "common/runtime/status_macros.h"
#include "tools/base/errors.h"
#include "tools/base/files.h"
#include "tools/base/printable.h"
#include "tools/bench/peers/prebuilt/description.h"
#include "tools/bench/peers/prebuilt/launch.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {
namespace {

namespace fs = std::filesystem;

// `room` is what the files of a set may still take together.
absl::StatusOr<LoadedKernel> Load(const fs::path& directory, const PrebuiltKernel& kernel,
                                  int64_t& room) {
  absl::StatusOr<std::string> image =
      base::ReadFile(directory / kernel.file, sim::kMaxCodeObjectBytes);
  LOCKSTEP_RETURN_IF_ERROR(Within("'file'", image.status()));
  room -= std::ssize(*image);
  if (room < 0) {
    return base::Invalid("'file' brings the kernels' files to more than ",
                         sim::kMaxCodeObjectBytes >> 20, " MiB");
  }
  return LoadedKernel::Of(kernel, *std::move(image));
}

Contender ContenderOf(const std::shared_ptr<const LoadedKernel>& kernel) {
  return {.name = kernel->description.name,
          .standing = kernel->description.standing,
          .remark = kernel->description.remark,
          .prepare = std::bind_front(&LoadedKernel::Prepare, kernel)};
}

}  // namespace

absl::StatusOr<PrebuiltSet> PrebuiltSet::Open(const std::string& directory) {
  const std::string path = fs::path(directory) / kPrebuiltFile;
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string text, base::ReadFile(path, kMaxPrebuiltFileBytes));
  const absl::StatusOr<std::vector<PrebuiltKernel>> kernels = ParsePrebuiltKernels(text);
  LOCKSTEP_RETURN_IF_ERROR(Within(base::PrintableLine(path), kernels.status()));
  PrebuiltSet set;
  int64_t room = sim::kMaxCodeObjectBytes;
  for (const PrebuiltKernel& kernel : *kernels) {
    absl::StatusOr<LoadedKernel> loaded = Load(directory, kernel, room);
    LOCKSTEP_RETURN_IF_ERROR(
        Within(base::PrintableLine(path) + ": " + kernel.Label(), loaded.status()));
    set.kernels_.push_back(std::make_shared<const LoadedKernel>(*std::move(loaded)));
  }
  return set;
}

absl::StatusOr<Contender> PrebuiltSet::Named(const std::string& name) const {
  for (const auto& kernel : kernels_) {
    if (kernel->description.name == name) return ContenderOf(kernel);
  }
  return absl::UnimplementedError("no prebuilt kernel is named " + base::Quoted(name));
}

absl::StatusOr<std::vector<Contender>> PrebuiltSet::Shortlist(const Problem& problem,
                                                              Arch arch) const {
  std::vector<Contender> contenders;
  for (const auto& kernel : kernels_) {
    if (kernel->description.arch != arch) continue;
    LOCKSTEP_ASSIGN_OR_RETURN(const bool is_tried, kernel->IsTried(problem));
    if (is_tried) contenders.push_back(ContenderOf(kernel));
  }
  return contenders;
}

}  // namespace lockstep::bench
