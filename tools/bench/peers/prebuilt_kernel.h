// Loads and launches a kernel that somebody else has built.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/bench/job/job.h"
#include "tools/sim/waivers.h"

namespace lockstep::bench {

// A kernel's argument segment. Integers take 32 bits; what is not set is zero.
class KernelArguments {
 public:
  explicit KernelArguments(size_t size) : bytes_(size) {}

  // Sets fields `pitch` bytes apart, or back to back if `pitch` is 0.
  template <typename... Fields>
  void Set(size_t offset, size_t pitch, Fields... fields) {
    ((offset += std::max(pitch, SetOne(offset, fields))), ...);
  }

  // Sets a field of up to 8 bytes, signed or not. False if the value does not fit.
  bool SetInteger(size_t offset, size_t size, int64_t value);

  // False if an integer did not fit in 32 bits.
  bool fits() const { return fits_; }
  const std::vector<uint8_t>& bytes() const { return bytes_; }

 private:
  template <typename Field>
  size_t SetOne(size_t offset, Field field) {
    if constexpr (std::is_integral_v<Field>) {
      const auto word = static_cast<uint32_t>(field);
      fits_ = fits_ && word == static_cast<int64_t>(field);
      return Copy(offset, &word, sizeof word);
    } else if constexpr (std::is_floating_point_v<Field>) {
      const auto word = static_cast<float>(field);
      return Copy(offset, &word, sizeof word);
    } else {
      const auto address = reinterpret_cast<uint64_t>(field);
      return Copy(offset, &address, sizeof address);
    }
  }
  size_t Copy(size_t offset, const void* field, size_t size);

  std::vector<uint8_t> bytes_;
  bool fits_ = true;
};

struct LaunchShape {
  std::array<int64_t, 3> grid = {1, 1, 1};  // In workgroups.
  int threads = 0;
  int dynamic_lds_bytes = 0;
  std::array<uint32_t, 3> cluster = {1, 1, 1};
};

// Loads the job's code object on the current device. The result launches the job's kernel on the
// null stream, and keeps it loaded.
absl::StatusOr<std::function<absl::Status()>> BindKernel(const Job& job, const LaunchShape& shape,
                                                         const KernelArguments& arguments,
                                                         const sim::Waivers& waivers);

}  // namespace lockstep::bench
