// One small call of each entry point. It has every tensor that the call can have, and takes them
// wherever a case puts them.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/operator.h"
#include "conformance/support/operands.h"
#include "conformance/support/package.h"
#include "conformance/support/random.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance::sharing {

enum class Role : uint8_t { kInput, kOutput, kWorkspace };

struct Operand {
  std::string name;   // Among the views.
  std::string field;  // As the library's messages have it.
  Role role = Role::kInput;
  HostTensor contents;
  int64_t rows = 1;  // Which may lie apart. A tensor that takes no stride is a single row.
};

struct Sample {
  std::string op;
  std::string name;
  // All but the workspace. Their shapes are always the same.
  std::function<std::vector<Operand>(Random&)> draw;
  std::function<absl::Status(const Package&, const Views&, hipStream_t)> enqueue;
  // Only for a call with a workspace: its field, and the query.
  std::string workspace;
  std::function<absl::StatusOr<KernelPlan>(const Package&, const Views&)> query;
};

const std::vector<Sample>& Samples();

}  // namespace lockstep::conformance::sharing
