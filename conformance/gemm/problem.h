// One GEMM call of the suite: its description, its data, and its tensors on the device.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "common/gemm.h"
#include "conformance/case.h"
#include "conformance/device_tensor.h"
#include "conformance/expectation.h"
#include "conformance/gemm/reference.h"
#include "conformance/tensor.h"

namespace lockstep::conformance {

// How a matrix lies in memory, in elements.
struct MatrixPlace {
  int64_t min_ld = 0;  // The leading dimension is this, or the row's length and `pad` if more.
  int64_t pad = 0;
  int64_t offset = 0;
  bool straddles_4gib = false;
  int64_t batch_pad = 0;      // Between the matrices of a batch.
  bool side_by_side = false;  // Their rows take turns.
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
  // They hold e2m1 as e4m3.
  std::function<void(HostTensor& a, HostTensor& b)> edit;
  // The first elements of C, where they are known without the reference.
  std::vector<double> answer;

  Scaling a_scale = Scaling::kNone;
  Scaling b_scale = Scaling::kNone;
  ScaleOrder scale_order = ScaleOrder::kRowMajor;
  int64_t scale_pad = 0;
  std::optional<DataType> bias;
  std::function<void(GemmFactors& factors)> edit_factors;
  GemmTiles a_tiles;
  GemmTiles b_tiles;
  int64_t batch = 1;
  bool shares_b = false;  // The batch has one B, with its scales and bias.
  int split_k = 1;
  // Floats in the identical tier are reproducible and unsplit, whatever these two say.
  Numerics numerics = Numerics::kFast;
  // If not 0, one input, scale or bias in so many has any bits, and so no bound applies.
  int any_bits = 0;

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
  // Likewise, but without any check.
  absl::StatusOr<HostTensor> TakeC() const;
  // Waits for the device, and fails unless C is still all poison.
  absl::Status ExpectUntouched() const;

 private:
  // The tensors of one product, as the device stores them.
  struct Stored;

  absl::StatusOr<Stored> DrawOne(Trial& trial, const Stored* first) const;
  absl::Status Upload(const std::vector<Stored>& batch);
  absl::Status Poison() const;
  absl::StatusOr<HostTensor> AwaitC() const;

  GemmProblem problem_;
  // A, B, their scales and the bias.
  std::vector<DeviceTensor> inputs_;
  DeviceTensor c_;
  DeviceTensor workspace_;
  GemmArgs args_;
  Expectation expected_;
  // A reproducible result is held to the bound too.
  std::optional<Expectation> bounded_;
};

}  // namespace lockstep::conformance
