// Kernels that Triton has compiled as contenders, read from a directory that the user names.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/triton/manifest.h"

namespace lockstep::bench {

class TritonSet {
 public:
  // `directory` is one that tools/triton/compile.sh has written.
  static absl::StatusOr<TritonSet> Open(const std::string& directory);
  // Refuses one that has only the quick set, whose kernels are not meant to be fast.
  static absl::StatusOr<TritonSet> OpenSweep(const std::string& directory);

  const std::vector<TritonKernel>& kernels() const { return manifest_.kernels; }

  absl::StatusOr<std::string> ReadImage(const TritonKernel& kernel) const;

  // What the packages' launchers did for the problem.
  std::vector<TritonPlan> PlansFor(const Problem& problem, Arch arch) const;
  absl::StatusOr<Contender> Load(const TritonPlan& plan, const Problem& problem) const;

  // Those plans, and as weak peers our own kernels that may be the fastest for the problem.
  absl::StatusOr<std::vector<Contender>> Shortlist(const Problem& problem, Arch arch) const;

 private:
  TritonSet(std::string directory, TritonManifest manifest)
      : directory_(std::move(directory)), manifest_(std::move(manifest)) {}

  std::string directory_;
  TritonManifest manifest_;
};

}  // namespace lockstep::bench
