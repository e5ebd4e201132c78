// Code objects from a directory that the user names, with the description of their launches.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

struct LoadedKernel;

class PrebuiltSet {
 public:
  // Reads and checks the description and every code object that it names.
  static absl::StatusOr<PrebuiltSet> Open(const std::string& directory);

  // kUnimplemented if there is none of that name.
  absl::StatusOr<Contender> Named(const std::string& name) const;

  // Those that serve the problem, and whose `tried_if` holds.
  absl::StatusOr<std::vector<Contender>> Shortlist(const Problem& problem, Arch arch) const;

 private:
  std::vector<std::shared_ptr<const LoadedKernel>> kernels_;
};

}  // namespace lockstep::bench
