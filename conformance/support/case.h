// What an operator contributes to the suite.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/expectation.h"
#include "conformance/support/package.h"
#include "conformance/support/random.h"

namespace lockstep::conformance {

// What a case saw on one chip.
struct Findings {
  std::set<std::string> kernels;  // Those that were launched.
  Accuracy accuracy;
  Digest digest;       // Of the calls that are made alike on every chip.
  std::string remark;  // For the report's summary.
};

// One run of one case. The package's device is current.
struct Trial {
  const Package& package;
  Tier tier;
  Random random;  // In the same state for every chip.
  Findings findings;
};

struct Case {
  std::string name;  // "family/variant"
  Tier tier = Tier::kIdentical;
  std::function<absl::Status(Trial&)> run;
  bool heavy = false;  // Too slow on the simulator for every run.
};

struct Operator {
  std::string name;
  std::vector<Case> cases;
  // The kernels that a package ships. Between them, the cases that are not heavy must launch all.
  std::vector<std::string> (*kernels)(const Package&) = nullptr;
};

// The ways in which a case puts a problem to a package.
template <typename Problem>
using ProcedureOf = std::function<absl::Status(const Problem&, Trial&)>;

// Stops at the first failure, whose message then describes its problem.
template <typename Problem>
absl::Status ApplyToEach(const ProcedureOf<Problem>& procedure,
                         const std::vector<Problem>& problems, Trial& trial) {
  for (const Problem& problem : problems)
    LOCKSTEP_RETURN_IF_ERROR(Within(problem.Describe(), procedure(problem, trial)));
  return absl::OkStatus();
}

template <typename Problem>
Case CaseOf(std::string name, Tier tier, ProcedureOf<Problem> procedure,
            std::vector<Problem> problems) {
  return {std::move(name), tier,
          [procedure = std::move(procedure), problems = std::move(problems)](Trial& trial) {
            return ApplyToEach(procedure, problems, trial);
          }};
}

inline Case Heavy(Case test_case) {
  test_case.heavy = true;
  return test_case;
}

// OK if `status` has that code, and `naming` in its message.
inline absl::Status ExpectError(const absl::Status& status, absl::StatusCode code,
                                const std::string& naming) {
  if (status.code() == code && status.message().find(naming) != std::string::npos)
    return absl::OkStatus();
  return absl::InternalError("expected " + absl::StatusCodeToString(code) + " with '" + naming +
                             "', got " + status.ToString());
}

}  // namespace lockstep::conformance
