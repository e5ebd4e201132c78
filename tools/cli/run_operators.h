// What `lockstep run` does for each operator: check the call, then make it on the current device.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "common/operator.h"
#include "conformance/tensor.h"
#include "tools/cli/call_file.h"

namespace lockstep::cli {

struct CallResult {
  std::map<std::string, conformance::HostTensor> outputs;
  KernelPlan plan;
};

absl::StatusOr<CallResult> RunAsyncCopy(const CallFile& call, Numerics numerics);
absl::StatusOr<CallResult> RunPrefill(const CallFile& call, Numerics numerics);
absl::StatusOr<CallResult> RunMha(const CallFile& call, Numerics numerics);
absl::StatusOr<CallResult> RunMergeAttention(const CallFile& call, Numerics numerics);
absl::StatusOr<CallResult> RunGemm(const CallFile& call, Numerics numerics);
absl::StatusOr<CallResult> RunGdn(const CallFile& call, Numerics numerics);
absl::StatusOr<CallResult> RunGdnScan(const CallFile& call, Numerics numerics);

}  // namespace lockstep::cli
