#include "conformance/support/device_buffer.h"

#include <hip/hip_runtime_api.h>

#include "absl/strings/str_cat.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"

namespace lockstep::conformance {

void DeviceBuffer::Free::operator()(uint8_t* data) const { static_cast<void>(hipFree(data)); }

absl::StatusOr<DeviceBuffer> DeviceBuffer::Allocate(int64_t bytes) {
  DeviceBuffer buffer;
  if (bytes == 0) return buffer;
  void* data = nullptr;
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipMalloc(&data, bytes),
                                     absl::StrCat("allocating ", bytes, " bytes on the device")));
  buffer.data_.reset(static_cast<uint8_t*>(data));
  buffer.size_ = bytes;
  return buffer;
}

absl::StatusOr<DeviceBuffer> DeviceBuffer::Poisoned(int64_t bytes) {
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceBuffer buffer, Allocate(bytes));
  if (bytes == 0) return buffer;
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipMemset(buffer.data(), kPoison, bytes), "filling a buffer"));
  return buffer;
}

absl::StatusOr<DeviceBuffer> DeviceBuffer::CopyOf(std::span<const uint8_t> bytes) {
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceBuffer buffer, Allocate(std::ssize(bytes)));
  LOCKSTEP_RETURN_IF_ERROR(buffer.Write(bytes));
  return buffer;
}

absl::Status DeviceBuffer::Write(std::span<const uint8_t> bytes, int64_t offset) const {
  if (bytes.empty()) return absl::OkStatus();
  return HipStatus(hipMemcpy(data() + offset, bytes.data(), bytes.size(), hipMemcpyHostToDevice),
                   "copying to the device");
}

absl::Status DeviceBuffer::Read(std::span<uint8_t> bytes, int64_t offset) const {
  if (bytes.empty()) return absl::OkStatus();
  return HipStatus(hipMemcpy(bytes.data(), data() + offset, bytes.size(), hipMemcpyDeviceToHost),
                   "copying from the device");
}

}  // namespace lockstep::conformance
