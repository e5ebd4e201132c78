// A call of the gated delta net with its operands on the device, and the checks that follow it.
#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "conformance/gdn/judge.h"
#include "conformance/gdn/operands.h"
#include "conformance/gdn/problem.h"
#include "conformance/support/case.h"

namespace lockstep::conformance::gdn_cases {

class DeviceGdn {
 public:
  // The outputs and the workspace start as poison.
  static absl::StatusOr<DeviceGdn> Create(const GdnInputs& inputs, const Package& package);

  EitherGdnArgs args() const { return ArgsOf(problem_, operands_.views()); }

  // Uploads other inputs of the same problem, and poisons the outputs again.
  absl::Status Refill(const GdnInputs& inputs);
  // Waits for the device.
  absl::StatusOr<GdnOutputs> Read() const;

 private:
  GdnProblem problem_;
  Operands operands_;
};

absl::StatusOr<GdnOutputs> Call(const DeviceGdn& call, const EitherGdnArgs& args, Trial& trial);
absl::Status Judge(const DeviceGdn& call, const GdnInputs& inputs, const GdnOutputs& outputs,
                   Trial& trial);

// The call as every chip makes it, so its outputs go into the digest.
absl::StatusOr<GdnOutputs> JudgedCall(const DeviceGdn& call, const GdnInputs& inputs, Trial& trial);
absl::StatusOr<GdnOutputs> JudgedCall(const GdnInputs& inputs, Trial& trial);

}  // namespace lockstep::conformance::gdn_cases
