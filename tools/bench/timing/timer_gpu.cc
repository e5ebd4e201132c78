#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>

#include "common/runtime/status_macros.h"
#include "conformance/support/hardware.h"
#include "tools/bench/timing/timer.h"

namespace lockstep::bench {
namespace {

using Event = std::unique_ptr<std::remove_pointer_t<hipEvent_t>, decltype(&hipEventDestroy)>;

constexpr double kBatchMicroseconds = 20'000;
constexpr double kMostLaunchesPerBatch = 1000;

absl::StatusOr<Event> RecordEvent() {
  hipEvent_t created = nullptr;
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipEventCreate(&created), "creating an event"));
  Event event(created, hipEventDestroy);
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipEventRecord(created, nullptr), "recording an event"));
  return event;
}

absl::StatusOr<double> MicrosecondsPerLaunch(const Job& job, int launches) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Event start, RecordEvent());
  for (int i = 0; i < launches; ++i) LOCKSTEP_RETURN_IF_ERROR(job.launch());
  LOCKSTEP_ASSIGN_OR_RETURN(const Event stop, RecordEvent());
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipEventSynchronize(stop.get()), "running the kernel"));
  float milliseconds = 0;
  LOCKSTEP_RETURN_IF_ERROR(
      HipStatus(hipEventElapsedTime(&milliseconds, start.get(), stop.get()), "reading the events"));
  return 1000.0 * milliseconds / launches;
}

}  // namespace

std::string TimeEvidence() { return "measured"; }

absl::StatusOr<Timing> Time(const Job& job, const Device& device, const TimerOptions& /*options*/) {
  // An emulator's clock says nothing about the chip.
  LOCKSTEP_RETURN_IF_ERROR(Within("no time can be measured", conformance::CheckIsHardware(device)));
  // The first launch loads the code. Batches are long enough for the clock to settle.
  LOCKSTEP_RETURN_IF_ERROR(MicrosecondsPerLaunch(job, 1).status());
  LOCKSTEP_ASSIGN_OR_RETURN(const double estimate, MicrosecondsPerLaunch(job, 1));
  const auto launches =
      static_cast<int>(std::clamp(kBatchMicroseconds / estimate, 1.0, kMostLaunchesPerBatch));
  std::array<double, 9> batches = {};
  for (double& batch : batches) {
    LOCKSTEP_ASSIGN_OR_RETURN(batch, MicrosecondsPerLaunch(job, launches));
  }
  std::ranges::sort(batches);
  const double median = batches[batches.size() / 2];

  int kilohertz = 0;
  LOCKSTEP_RETURN_IF_ERROR(
      HipStatus(hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeClockRate, device.ordinal),
                "asking for the clock"));
  return Timing{.microseconds = median, .cycles = median * kilohertz / 1000};
}

}  // namespace lockstep::bench
