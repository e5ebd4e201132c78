// What a peer demands of a problem.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "absl/status/status.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

struct Condition {
  bool holds;
  std::string needs;
};

// "N" and 256 give the condition that N be a multiple of 256.
Condition Multiple(const char* name, int64_t value, int64_t of);

// kUnimplemented, naming the first condition that does not hold.
absl::Status Require(std::initializer_list<Condition> conditions);

// For a kernel of bf16 queries and outputs that has no option but the causal mask and sm_scale.
// Every query must see a key. The cache's type and pages are left to the caller.
absl::Status RequirePlainAttention(const AttentionProblem& problem);

// Likewise, and the keys and values are unscaled bf16 without pages.
absl::Status RequirePlainUnpagedAttention(const AttentionProblem& problem);

}  // namespace lockstep::bench
