// AITER's prebuilt kernels as contenders, read from a checkout that the user names.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/aiter/file.h"

namespace lockstep::bench {

// Whether the kernel serves the problem with k cut into `splits` parts. Needs only the file's name.
absl::Status CheckAiter(const AiterFile& file, int splits, const Problem& problem);

// `file` must have its image.
Contender AiterContender(AiterFile file, int splits);

class AiterCheckout {
 public:
  static absl::StatusOr<AiterCheckout> Open(const std::string& directory);

  // The code objects of one chip, by name and without their images.
  std::vector<AiterFile> List(Arch arch) const;

  absl::StatusOr<std::string> ReadImage(const AiterFile& file) const;
  absl::StatusOr<Contender> Load(AiterFile file, int splits) const;

  // For GEMM: the few kernels, each with its split of k, that may be the fastest, and every pick
  // that serves it. For attention: the kernel that AITER's host code would take.
  absl::StatusOr<std::vector<Contender>> Shortlist(const Problem& problem, Arch arch,
                                                   int compute_units) const;

 private:
  explicit AiterCheckout(std::string directory) : directory_(std::move(directory)) {}

  std::string directory_;
};

}  // namespace lockstep::bench
