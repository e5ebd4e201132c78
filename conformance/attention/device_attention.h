// One call of prefill or MHA with its tensors on the device.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/mha.h"
#include "common/prefill.h"
#include "conformance/attention/device_heads.h"
#include "conformance/attention/problem.h"
#include "conformance/attention/reference.h"
#include "conformance/attention/reproducible.h"
#include "conformance/case.h"
#include "conformance/device_tensor.h"

namespace lockstep::conformance {

using AttentionArgs = std::variant<PrefillArgs, MhaArgs>;

// The package's functions for either kind of arguments.
absl::Status Enqueue(const Package& package, const AttentionArgs& args, hipStream_t stream);
absl::StatusOr<KernelPlan> Query(const Package& package, const AttentionArgs& args);
absl::Status ValidateIndices(const AttentionArgs& args);

// The LSE counts only if `actual` has one.
absl::Status ExpectSameBits(const AttentionOutputs& wanted, const AttentionOutputs& actual);

class DeviceAttention {
 public:
  // Uploads a first set of inputs, and poisons the outputs and the workspace.
  static absl::StatusOr<DeviceAttention> Create(const AttentionProblem& problem, Trial& trial);

  const AttentionArgs& args() const { return args_; }
  const ExpectedAttention& expected() const { return expected_; }

  // New inputs at the same addresses, with the requests in another order.
  absl::Status Refill(Trial& trial);
  // Waits for the device, holds the outputs to the reference, and poisons them for the next call.
  absl::StatusOr<AttentionOutputs> TakeResult(Trial& trial) const;
  // Waits for the device, and fails unless outputs and workspace are still all poison.
  absl::Status ExpectUntouched() const;

 private:
  absl::Status Allocate();
  absl::Status Fill(Trial& trial);
  template <typename Args>
  Args SharedArgs() const;
  absl::StatusOr<PrefillArgs> PrefillArgsOf(const AttentionInputs& inputs);
  absl::StatusOr<MhaArgs> MhaArgsOf();
  absl::Status AddPages(PrefillArgs& args);
  absl::Status AddMask(const AttentionInputs& inputs, PrefillArgs& args);
  // The same name keeps its address.
  absl::StatusOr<void*> Put(const std::string& name, const HostTensor& tensor,
                            const Placement& placement = {});
  absl::StatusOr<const int32_t*> PutIndices(const std::string& name,
                                            std::span<const int32_t> values, int64_t addend = 0);
  int64_t Longest(int64_t Request::* length) const;

  AttentionProblem problem_;
  bool allocated_ = false;
  TokenMap queries_;
  TokenMap keys_;
  std::vector<int32_t> page_order_;
  DeviceHeads q_;
  DeviceHeads k_;
  DeviceHeads v_;
  DeviceHeads o_;
  DeviceHeads lse_;
  std::map<std::string, DeviceTensor> small_tensors_;
  DeviceTensor workspace_;
  AttentionArgs args_;
  ExpectedAttention expected_;
  std::optional<AttentionOutputs> reproducible_;
};

}  // namespace lockstep::conformance
