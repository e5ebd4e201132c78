// One small call of each entry point. It has every tensor that the call can have, and takes them
// wherever a case puts them.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/operator.h"
#include "conformance/package.h"
#include "conformance/random.h"
#include "conformance/tensor.h"

namespace lockstep::conformance::sharing {

enum class Role : uint8_t { kInput, kOutput, kWorkspace };

struct Operand {
  std::string name;  // As the library's messages have it.
  Role role = Role::kInput;
  // [rows, columns]. One that takes no stride is a single row.
  HostTensor contents;
};

using Operands = std::vector<Operand>;

struct Place {
  void* data = nullptr;
  int64_t stride = 0;  // In elements. For a workspace, its size.
};

using Places = std::map<std::string, Place>;

struct Sample {
  std::string op;
  std::string name;
  // All but the workspace. Their shapes are always the same.
  std::function<Operands(Random&)> draw;
  std::function<absl::Status(const Package&, const Places&, hipStream_t)> enqueue;
  // Only for a call with a workspace. Missing places are null.
  std::string workspace;
  std::function<absl::StatusOr<KernelPlan>(const Package&, const Places&)> query;
};

const std::vector<Sample>& Samples();

}  // namespace lockstep::conformance::sharing
