// One GEMM call of the suite: its description, its data, and its tensors on the device.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "common/gemm.h"
#include "conformance/case.h"
#include "conformance/device_tensor.h"
#include "conformance/expectation.h"
#include "conformance/tensor.h"

namespace lockstep::conformance {

// How a matrix lies in memory, in elements.
struct MatrixPlace {
  int64_t min_ld = 0;  // The leading dimension is this, or the row's length and `pad` if more.
  int64_t pad = 0;
  int64_t offset = 0;
  bool straddles_4gib = false;
};

struct GemmProblem {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  DataType input = DataType::kBf16;
  DataType output = DataType::kBf16;
  bool trans_a = false;
  bool trans_b = false;
  MatrixPlace a;
  MatrixPlace b;
  MatrixPlace c;
  // A [m, k] and B [k, n] start as random values that suit the tier. This may then change them.
  std::function<void(HostTensor& a, HostTensor& b)> edit;
  // The first elements of C, where they are known without the reference.
  std::vector<double> answer;

  // "nt" and the like.
  std::string Transposes() const;
  std::string Describe() const;
};

class DeviceGemm {
 public:
  // Uploads a first set of operands, and poisons C.
  static absl::StatusOr<DeviceGemm> Create(const GemmProblem& problem, Trial& trial);

  const GemmArgs& args() const { return args_; }

  // New operands at the same addresses. Poisons C.
  absl::Status Refill(Trial& trial);
  // Waits for the device, holds C to the tier, and poisons it for the next call.
  absl::StatusOr<HostTensor> TakeResult(Trial& trial) const;
  // Waits for the device, and fails unless C is still all poison.
  absl::Status ExpectUntouched() const;

 private:
  absl::StatusOr<HostTensor> AwaitC() const;

  GemmProblem problem_;
  DeviceTensor a_;
  DeviceTensor b_;
  DeviceTensor c_;
  GemmArgs args_;
  Expectation expected_;
};

}  // namespace lockstep::conformance
