// A GEMM on the device with the suite's data, whose result is held to the reference.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/gemm.h"
#include "conformance/gemm/problem.h"
#include "conformance/support/case.h"
#include "conformance/support/operands.h"

namespace lockstep::conformance {

class CheckedGemm {
 public:
  // Floats in the identical tier are reproducible and unsplit, whatever the problem says.
  static absl::StatusOr<CheckedGemm> Create(const GemmProblem& problem, Trial& trial);

  const GemmArgs& args() const { return args_; }

  // New operands at the same addresses, and new sizes for as many groups as before. Poisons C.
  absl::Status Refill(std::vector<int64_t> groups, Trial& trial);
  // Waits for the device, holds C to the tier, and poisons it for the next call.
  absl::StatusOr<HostTensor> TakeResult(Trial& trial) const;
  // Likewise, but without any check.
  absl::StatusOr<HostTensor> TakeC() const;
  absl::Status ExpectUntouched() const { return operands_.ExpectUntouched(); }

 private:
  GemmProblem problem_;
  Operands operands_;
  GemmArgs args_;
  Expectation expected_;
  // A reproducible result is held to the bound too.
  std::optional<Expectation> bounded_;
};

}  // namespace lockstep::conformance
