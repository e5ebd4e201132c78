// What tests and tools need of the simulator that HIP does not offer.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "tools/sim/hip/runtime.h"

namespace lockstep::sim {

// Like hipMalloc, at a chosen address.
absl::StatusOr<void*> AllocateAt(uint64_t address, uint64_t bytes);

// Fills a whole allocation with copies of `pattern`, at next to no cost if that is whole pages.
absl::Status FillRepeating(void* allocation, std::span<const uint8_t> pattern);

// The ordinal of a device of that kind. One is added if none is visible.
int OrdinalOf(const Device& product);

// Later launches of the function run in clusters of that many workgroups.
absl::Status SetClusterShape(hipFunction_t function, const Dim3& shape);

// Later launches of the function may break those rules.
absl::Status Waive(hipFunction_t function, const Waivers& waivers);

// While it lives, launches are carried out by `launcher` rather than by RunGrid.
class ScopedLauncher {
 public:
  explicit ScopedLauncher(Launcher launcher);
  ScopedLauncher(const ScopedLauncher&) = delete;
  ScopedLauncher& operator=(const ScopedLauncher&) = delete;
  ~ScopedLauncher();

 private:
  Launcher previous_;
};

}  // namespace lockstep::sim
