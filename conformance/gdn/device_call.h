// A gated delta net's call whose tensors lie on the current device.
#pragma once

#include <hip/hip_runtime_api.h>

#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/gdn.h"
#include "conformance/device_tensor.h"
#include "conformance/gdn/judge.h"
#include "conformance/gdn/problem.h"
#include "conformance/package.h"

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

class DeviceGdn {
 public:
  // The outputs and the workspace start as poison.
  static absl::StatusOr<DeviceGdn> Create(const GdnInputs& inputs, const Package& package);

  const EitherGdnArgs& args() const { return args_; }

  // Uploads other inputs of the same problem, and poisons the outputs again.
  absl::Status Refill(const GdnInputs& inputs) const;
  // Waits for the device.
  absl::StatusOr<GdnOutputs> Read() const;

 private:
  absl::Status Allocate(const GdnInputs& inputs);
  void Bind(const GdnProblem& problem);
  void* Data(const std::string& name) const;
  template <typename Element>
  Heads<Element> PerToken(const std::string& name) const;

  std::map<std::string, DeviceTensor> tensors_;
  EitherGdnArgs args_;
  GdnProblem problem_;
};

}  // namespace lockstep::conformance
