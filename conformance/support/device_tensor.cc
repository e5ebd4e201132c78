#include "conformance/support/device_tensor.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"

namespace lockstep::conformance {
namespace {

constexpr int64_t kFourGib = int64_t{1} << 32;
// Wider than any tile's row, so that a store that misses its mask lands in it.
constexpr int64_t kMarginBytes = 4096;
constexpr int64_t kAllocationAlignment = 256;

int64_t OffsetOf(const Shape& coordinate, const std::vector<int64_t>& strides) {
  return std::inner_product(coordinate.begin(), coordinate.end(), strides.begin(), int64_t{0});
}

}  // namespace

std::vector<int64_t> DenseStrides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      SaturatingProduct);
  return strides;
}

absl::StatusOr<DeviceTensor> DeviceTensor::Allocate(DataType type, const Shape& shape,
                                                    const Placement& placement) {
  DeviceTensor tensor;
  tensor.type_ = type;
  tensor.shape_ = shape;
  tensor.strides_ = placement.strides.empty() ? DenseStrides(shape) : placement.strides;
  if (tensor.strides_.size() != shape.size() || (!shape.empty() && tensor.strides_.back() != 1)) {
    return absl::InvalidArgumentError(absl::StrCat("strides ", ShapeText(tensor.strides_),
                                                   " do not suit the shape ", ShapeText(shape)));
  }
  const int64_t count = ElementCount(shape);
  if (count == 0) return tensor;

  const int64_t extent =
      (OffsetOf(CoordinateOf(count - 1, shape), tensor.strides_) + 1) * SizeOf(type);
  tensor.origin_ = placement.offset * SizeOf(type);
  // HIP cannot choose an address, but a buffer that is 4 GiB too long holds the one we want.
  const int64_t slack = placement.straddles_4gib ? kFourGib : 0;
  LOCKSTEP_ASSIGN_OR_RETURN(tensor.buffer_,
                            DeviceBuffer::Allocate(tensor.origin_ + extent + slack));
  if (placement.straddles_4gib) {
    const uintptr_t middle = reinterpret_cast<uintptr_t>(tensor.data()) + extent / 2;
    tensor.origin_ += -(middle / kAllocationAlignment * kAllocationAlignment) % kFourGib;
  }
  tensor.PlanWindows();
  return tensor;
}

void DeviceTensor::PlanWindows() {
  const int64_t count = ElementCount(shape_);
  const int64_t row_length = strides_ == DenseStrides(shape_) ? count : shape_.back();
  row_bytes_ = row_length * SizeOf(type_);
  std::vector<Row> rows;
  for (int64_t first = 0; first < count; first += row_length) {
    rows.push_back({origin_ + OffsetOf(CoordinateOf(first, shape_), strides_) * SizeOf(type_),
                    first * SizeOf(type_)});
  }
  std::ranges::sort(rows, {}, &Row::device_offset);
  for (const Row& row : rows) {
    const int64_t begin = std::max<int64_t>(row.device_offset - kMarginBytes, 0);
    if (windows_.empty() || begin > windows_.back().end) windows_.push_back({.begin = begin});
    windows_.back().end = std::min(row.device_offset + row_bytes_ + kMarginBytes, buffer_.size());
    windows_.back().rows.push_back(row);
  }
}

absl::StatusOr<DeviceTensor> DeviceTensor::Poisoned(DataType type, const Shape& shape,
                                                    const Placement& placement) {
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceTensor result, Allocate(type, shape, placement));
  LOCKSTEP_RETURN_IF_ERROR(result.Poison());
  return result;
}

absl::StatusOr<DeviceTensor> DeviceTensor::CopyOf(const HostTensor& tensor,
                                                  const Placement& placement) {
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceTensor result,
                            Allocate(tensor.type(), tensor.shape(), placement));
  LOCKSTEP_RETURN_IF_ERROR(result.Write(tensor));
  return result;
}

absl::Status DeviceTensor::Write(const HostTensor& tensor) const {
  if (tensor.type() != type_ || tensor.size() != ElementCount(shape_)) {
    return absl::InvalidArgumentError("the host tensor's type or size differs from the device's");
  }
  const bool repeats = tensor.period() < tensor.size();
  if (FillsBuffer())
    return repeats ? buffer_.Repeat(tensor.bytes()) : buffer_.Write(tensor.bytes());
  if (repeats) return absl::InvalidArgumentError("a tensor that repeats must fill its allocation");
  for (const Window& window : windows_) {
    std::vector<uint8_t> image(window.end - window.begin, kPoison);
    for (const Row& row : window.rows) {
      std::copy_n(&tensor.bytes()[row.host_offset], row_bytes_,
                  &image[row.device_offset - window.begin]);
    }
    LOCKSTEP_RETURN_IF_ERROR(buffer_.Write(image, window.begin));
  }
  return absl::OkStatus();
}

absl::Status DeviceTensor::Poison() const {
  if (FillsBuffer()) return Write(RepeatedByte(kPoison, type_, shape_));
  for (const Window& window : windows_) {
    const std::vector<uint8_t> image(window.end - window.begin, kPoison);
    LOCKSTEP_RETURN_IF_ERROR(buffer_.Write(image, window.begin));
  }
  return absl::OkStatus();
}

absl::StatusOr<HostTensor> DeviceTensor::Read() const {
  HostTensor tensor(type_, shape_);
  if (FillsBuffer()) {
    LOCKSTEP_RETURN_IF_ERROR(buffer_.Read(tensor.bytes()));
    return tensor;
  }
  for (const Window& window : windows_) {
    std::vector<uint8_t> image(window.end - window.begin);
    LOCKSTEP_RETURN_IF_ERROR(buffer_.Read(image, window.begin));
    for (const Row& row : window.rows) {
      uint8_t* const first = &image[row.device_offset - window.begin];
      std::copy_n(first, row_bytes_, &tensor.bytes()[row.host_offset]);
      std::fill_n(first, row_bytes_, kPoison);
    }
    const auto stray = std::ranges::find_if(image, [](uint8_t byte) { return byte != kPoison; });
    if (stray != image.end()) {
      return absl::DataLossError(absl::StrCat("a byte outside the tensor was written, at offset ",
                                              window.begin + (stray - image.begin()) - origin_,
                                              " from its first element"));
    }
  }
  return tensor;
}

}  // namespace lockstep::conformance
