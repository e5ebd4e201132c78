// What each operator contributes to `lockstep bench`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/operator.h"
#include "common/runtime/arch.h"
#include "conformance/support/package.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

struct BenchCase {
  Problem problem;
  bool is_default = false;
  std::string name = Describe(problem);
  // A neighbouring problem whose peers count too, and how it differs.
  std::optional<Problem> peer_problem;
  std::string peer_difference;
};

struct BenchOperator {
  std::string name;
  std::vector<BenchCase> (*cases)(Arch arch) = nullptr;
  // Our library's job, without its code object.
  absl::StatusOr<Job> (*prepare)(const conformance::Package& package,
                                 const Problem& problem) = nullptr;

  Contender Library(Arch arch, Numerics numerics) const;
};

BenchOperator GemmCases();
BenchOperator PrefillCases();
BenchOperator MhaCases();
BenchOperator MlaCases();
BenchOperator GdnScanCases();
BenchOperator GdnCases();
BenchOperator AsyncCopyCases();

inline std::vector<BenchOperator> Operators() {
  return {GemmCases(),    PrefillCases(), MhaCases(),      MlaCases(),
          GdnScanCases(), GdnCases(),     AsyncCopyCases()};
}

}  // namespace lockstep::bench
