// Passing on the failures of functions that give absl::Status or absl::StatusOr.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace lockstep {

// Puts `context` before a failure's message.
inline absl::Status Within(const std::string& context, const absl::Status& status) {
  if (status.ok() || context.empty()) return status;
  return {status.code(), context + ": " + std::string(status.message())};
}

}  // namespace lockstep

#define LOCKSTEP_RETURN_IF_ERROR(expression)                                   \
  do {                                                                         \
    if (absl::Status failure_ = (expression); !failure_.ok()) return failure_; \
  } while (false)

// LOCKSTEP_ASSIGN_OR_RETURN(const int count, CountThings());
#define LOCKSTEP_ASSIGN_OR_RETURN(target, expression) \
  LOCKSTEP_ASSIGN_VIA(LOCKSTEP_JOIN(result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define LOCKSTEP_ASSIGN_VIA(result, target, expression) \
  auto result = (expression);                           \
  if (!result.ok()) return result.status();             \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define LOCKSTEP_JOIN(a, b) LOCKSTEP_JOIN_EXPANDED(a, b)
#define LOCKSTEP_JOIN_EXPANDED(a, b) a##b
