// What an operator contributes to the suite.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "conformance/expectation.h"
#include "conformance/package.h"
#include "conformance/random.h"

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

}  // namespace lockstep::conformance
