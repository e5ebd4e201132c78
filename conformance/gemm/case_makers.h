// What the lists of GEMM cases are written with.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/status_macros.h"
#include "conformance/case.h"
#include "conformance/gemm/problem.h"

namespace lockstep::conformance::gemm {

using Procedure = std::function<absl::Status(const GemmProblem&, Trial&)>;
using Problems = std::vector<GemmProblem>;
using Cases = std::vector<Case>;

inline Case Make(std::string name, Tier tier, Procedure procedure, Problems problems) {
  return {.name = std::move(name),
          .tier = tier,
          .run = [procedure = std::move(procedure), problems = std::move(problems)](Trial& trial) {
            for (const GemmProblem& problem : problems) {
              LOCKSTEP_RETURN_IF_ERROR(Within(problem.Describe(), procedure(problem, trial)));
            }
            return absl::OkStatus();
          }};
}

inline Case Heavy(Case test_case) {
  test_case.heavy = true;
  return test_case;
}

// The strictest tier that a type can reach.
inline Tier BitTier(DataType input) {
  return input != DataType::kI8 ? Tier::kExact : Tier::kIdentical;
}

inline GemmProblem WithTransposes(GemmProblem problem, int64_t bits) {
  problem.trans_a = (bits & 2) != 0;
  problem.trans_b = (bits & 1) != 0;
  return problem;
}

inline Problems InEveryLayout(const Problems& problems) {
  Problems all;
  for (const GemmProblem& problem : problems) {
    for (int bits = 0; bits < 4; ++bits) all.push_back(WithTransposes(problem, bits));
  }
  return all;
}

inline void Fill(HostTensor& tensor, const std::function<double(int64_t index)>& value) {
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.Set(i, value(i));
}

inline auto Constants(double a_value, double b_value) {
  return [=](HostTensor& a, HostTensor& b) {
    Fill(a, [=](int64_t) { return a_value; });
    Fill(b, [=](int64_t) { return b_value; });
  };
}

// With B all ones, C holds the sums of A's rows.
inline auto RowSums(const std::function<double(int64_t index)>& a_value) {
  return [=](HostTensor& a, HostTensor& b) {
    Fill(a, a_value);
    Fill(b, [](int64_t) { return 1; });
  };
}

}  // namespace lockstep::conformance::gemm
