#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace lockstep::conformance {

// Repeated, this byte is a NaN in every float format, and -1 as an integer.
inline constexpr uint8_t kPoison = 0xFF;

inline bool IsPoison(std::span<const uint8_t> bytes, uint8_t poison = kPoison) {
  return bytes.empty() ||
         (bytes[0] == poison && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

// Owns memory on the device that was current when it was made. Copies are synchronous.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;

  // The contents are unspecified. A buffer of no bytes has a null pointer.
  static absl::StatusOr<DeviceBuffer> Allocate(int64_t bytes);
  static absl::StatusOr<DeviceBuffer> Poisoned(int64_t bytes);
  static absl::StatusOr<DeviceBuffer> CopyOf(std::span<const uint8_t> bytes);

  uint8_t* data() const { return data_.get(); }
  int64_t size() const { return size_; }

  absl::Status Write(std::span<const uint8_t> bytes, int64_t offset = 0) const;
  absl::Status Read(std::span<uint8_t> bytes, int64_t offset = 0) const;
  // Fills the buffer with copies of `pattern`, the last of which may be cut short. In the simulator
  // they share their memory until they are written.
  absl::Status Repeat(std::span<const uint8_t> pattern) const;

 private:
  struct Free {
    void operator()(uint8_t* data) const;
  };

  std::unique_ptr<uint8_t, Free> data_;
  int64_t size_ = 0;
};

}  // namespace lockstep::conformance
