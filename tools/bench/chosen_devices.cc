#include "tools/bench/chosen_devices.h"

#include "common/status_macros.h"

namespace lockstep::bench {

absl::StatusOr<std::vector<const Device*>> ChosenDevices(const cli::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Arch> archs, arguments.Archs());
  std::vector<const Device*> devices;
  absl::Status missing;
  for (const Arch arch : archs) {
    const absl::StatusOr<const Device*> device = FindDevice(arch);
    if (device.ok()) devices.push_back(*device);
    missing.Update(device.status());
  }
  if (devices.empty()) return missing;
  return devices;
}

}  // namespace lockstep::bench
