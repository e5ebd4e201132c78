// How the gated delta net's operands lie on the device.
#pragma once

#include <hip/hip_runtime_api.h>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/gdn.h"
#include "conformance/gdn/problem.h"
#include "conformance/support/operands.h"
#include "conformance/support/package.h"

namespace lockstep::conformance {

// The arguments of both entry points, of which one is used.
struct EitherGdnArgs {
  // Changes a field that both have.
  template <typename Change>
  EitherGdnArgs With(const Change& change) const {
    EitherGdnArgs args = *this;
    change(args.whole);
    change(args.scan);
    return args;
  }

  absl::Status Run(const Package& package, hipStream_t stream) const;
  absl::StatusOr<KernelPlan> Query(const Package& package) const;
  absl::Status ValidateIndices() const;

  bool is_scan = false;
  GdnArgs whole;
  GdnScanArgs scan;
};

// Operands have the names of docs/call-files.md. A state that is updated in place is "final_state".
void Upload(const GdnInputs& inputs, Operands& operands);
EitherGdnArgs ArgsOf(const GdnProblem& problem, const Views& at);

}  // namespace lockstep::conformance
