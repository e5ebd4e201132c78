#include "tools/bench/timing/flags.h"

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "common/runtime/status_macros.h"

namespace lockstep::bench {

absl::StatusOr<std::vector<const Device*>> ChosenDevices(const base::Arguments& arguments) {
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

base::Flag FlipFlag() {
  return {"--flip", "SWITCH,...", "Take the other side of these disputed timings of the model."};
}

absl::StatusOr<sim::Switches> SwitchesFrom(const base::Arguments& arguments) {
  sim::Switches switches;
  if (!arguments.Has("--flip")) return switches;
  const std::vector<std::string> names = absl::StrSplit(arguments.Text("--flip"), ',');
  for (const std::string& name : names) LOCKSTEP_RETURN_IF_ERROR(switches.Flip(name));
  return switches;
}

absl::StatusOr<TimerOptions> TimerOptionsFrom(const base::Arguments& arguments) {
  for (const std::string flag : {"--flip", "--full-replay", "--profile", "--trace"}) {
    if (arguments.Has(flag) && TimeEvidence() != "modelled") {
      return absl::InvalidArgumentError(flag + " needs the simulator's timing model");
    }
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const sim::Switches switches, SwitchesFrom(arguments));
  return TimerOptions{.switches = switches,
                      .full_replay = arguments.Has("--full-replay"),
                      .profile = arguments.Has("--profile"),
                      .trace = arguments.Has("--trace")};
}

}  // namespace lockstep::bench
