// What an operator contributes to `lockstep bench`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/arch.h"
#include "common/operator.h"
#include "tools/bench/job.h"
#include "tools/bench/problem.h"

namespace lockstep::bench {

struct BenchCase {
  Problem problem;
  bool is_default = false;
  // A neighbouring problem whose peers count too, and how it differs.
  std::optional<Problem> peer_problem;
  std::string peer_difference;
};

struct BenchOperator {
  std::string name;
  std::vector<BenchCase> cases;
  Contender (*library)(Arch arch, Numerics numerics) = nullptr;
};

}  // namespace lockstep::bench
