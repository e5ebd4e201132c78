#include "tools/sim/hip/controls.h"

#include <algorithm>
#include <utility>

namespace lockstep::sim {
namespace {

Launcher ExchangeLauncher(Launcher launcher) {
  const LockedRuntime runtime;
  runtime->RunQueued();
  return std::exchange(runtime->launcher, std::move(launcher));
}

}  // namespace

absl::StatusOr<void*> AllocateAt(uint64_t address, uint64_t bytes) {
  const absl::StatusOr<Region> region = LockedRuntime()->memory.AllocateAt(address, bytes);
  if (!region.ok()) return region.status();
  return reinterpret_cast<void*>(region->address);
}

absl::Status FillRepeating(void* allocation, std::span<const uint8_t> pattern) {
  const LockedRuntime runtime;
  runtime->RunQueued();
  const Region* region = runtime->memory.Find(reinterpret_cast<uint64_t>(allocation), 1);
  if (region == nullptr) return absl::InvalidArgumentError("no such allocation");
  return region->FillRepeating(pattern);
}

int OrdinalOf(const Device& product) {
  const LockedRuntime runtime;
  std::vector<VisibleDevice>& devices = runtime->devices;
  const auto ordinal =
      std::ranges::find(devices, &product, &VisibleDevice::product) - devices.begin();
  if (ordinal == std::ssize(devices)) devices.push_back({.product = &product});
  return static_cast<int>(ordinal);
}

absl::Status SetClusterShape(hipFunction_t function, const Dim3& shape) {
  const LockedRuntime runtime;
  Function* found = runtime->functions.Find(function);
  if (found == nullptr) return absl::InvalidArgumentError("no such function");
  found->cluster = shape;
  return absl::OkStatus();
}

absl::Status Waive(hipFunction_t function, const Waivers& waivers) {
  const LockedRuntime runtime;
  Function* found = runtime->functions.Find(function);
  if (found == nullptr) return absl::InvalidArgumentError("no such function");
  found->waivers = waivers;
  return absl::OkStatus();
}

ScopedLauncher::ScopedLauncher(Launcher launcher)
    : previous_(ExchangeLauncher(std::move(launcher))) {}

ScopedLauncher::~ScopedLauncher() { ExchangeLauncher(std::move(previous_)); }

}  // namespace lockstep::sim
