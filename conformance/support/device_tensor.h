#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "conformance/support/device_buffer.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

// Where a tensor lies in its allocation. The default fills the allocation exactly.
struct Placement {
  // In elements, one per axis; empty for dense. The last is 1, and elements do not overlap.
  std::vector<int64_t> strides;
  // Elements before the first one, which also set its alignment.
  int64_t offset = 0;
  // Puts a multiple of 4 GiB in the middle of the tensor's addresses.
  bool straddles_4gib = false;
};

std::vector<int64_t> DenseStrides(const Shape& shape);

// A view of device memory whose surroundings are poisoned: reading them spoils the result, and
// writing them is reported. Unless it straddles, the allocation ends with the last element.
// Only the bytes near rows are touched, so huge strides cost nothing.
class DeviceTensor {
 public:
  DeviceTensor() = default;

  // The contents are unspecified.
  static absl::StatusOr<DeviceTensor> Allocate(DataType type, const Shape& shape,
                                               const Placement& placement = {});
  // Every element starts as poison, as an output should.
  static absl::StatusOr<DeviceTensor> Poisoned(DataType type, const Shape& shape,
                                               const Placement& placement = {});
  static absl::StatusOr<DeviceTensor> CopyOf(const HostTensor& tensor,
                                             const Placement& placement = {});

  // Null if there are no elements.
  void* data() const { return buffer_.data() + origin_; }
  const std::vector<int64_t>& strides() const { return strides_; }

  // `tensor` must have this one's type and size. One that repeats needs the default placement.
  absl::Status Write(const HostTensor& tensor) const;
  absl::Status Poison() const;
  // Fails if a byte around the view has changed.
  absl::StatusOr<HostTensor> Read() const;

 private:
  // A run of elements that are adjacent both here and in a host tensor.
  struct Row {
    int64_t device_offset;
    int64_t host_offset;
  };
  // Neighbouring rows and their margins, which move in one copy.
  struct Window {
    int64_t begin;
    int64_t end;
    std::vector<Row> rows;
  };

  void PlanWindows();
  bool FillsBuffer() const { return row_bytes_ == buffer_.size(); }

  DataType type_ = DataType::kF32;
  Shape shape_ = {0};
  std::vector<int64_t> strides_;
  DeviceBuffer buffer_;
  int64_t origin_ = 0;
  int64_t row_bytes_ = 0;
  std::vector<Window> windows_;
};

}  // namespace lockstep::conformance
