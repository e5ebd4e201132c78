#include "tools/sim/hip/runtime.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tools/sim/launch.h"

namespace lockstep::sim {
namespace {

Runtime* CreateRuntime() {
  auto* runtime = new Runtime;
  runtime->launcher = [](const Dispatch& dispatch) { return RunGrid(dispatch); };
  const char* names = std::getenv("LOCKSTEP_SIM_DEVICES");
  if (names == nullptr) {
    for (const Arch arch : kArchs) runtime->devices.push_back({.product = &DefaultDevice(arch)});
    return runtime;
  }
  const std::vector<std::string> list =
      absl::StrSplit(names, absl::ByAnyChar(", "), absl::SkipEmpty());
  for (const std::string& name : list) {
    const Device* product = FindDevice(name);
    if (product != nullptr) {
      runtime->devices.push_back({.product = product});
      continue;
    }
    runtime->devices.clear();
    runtime->device_list_problem = "LOCKSTEP_SIM_DEVICES names " + name + ", but the simulator has";
    for (const Device& known : Devices()) {
      absl::StrAppend(&runtime->device_list_problem, " ", std::string(known.name));
    }
    break;
  }
  return runtime;
}

}  // namespace

ThreadState& ThisThread() {
  thread_local ThreadState state;
  return state;
}

hipError_t Fail(hipError_t error, std::string explanation) {
  ThreadState& thread = ThisThread();
  thread.last_error = thread.explained_error = error;
  thread.explanation = std::move(explanation);
  return error;
}

LockedRuntime::LockedRuntime() {
  // Never destroyed, so that static destructors may still free their buffers.
  static auto* const mutex = new std::recursive_mutex;
  static Runtime* const runtime = CreateRuntime();
  lock_ = std::unique_lock(*mutex);
  runtime_ = runtime;
}

hipError_t Runtime::CheckDevice(int ordinal) const {
  if (!device_list_problem.empty()) return Fail(hipErrorInvalidValue, device_list_problem);
  if (devices.empty()) return Fail(hipErrorNoDevice);
  return ordinal < 0 || ordinal >= std::ssize(devices) ? Fail(hipErrorInvalidDevice) : hipSuccess;
}

std::optional<int> Runtime::DeviceOf(hipStream_t stream) {
  if (stream == nullptr || stream == hipStreamPerThread) return ThisThread().device;
  const Stream* found = streams.Find(stream);
  return found == nullptr ? std::nullopt : std::optional(found->device);
}

hipError_t Runtime::Enqueue(hipStream_t stream, Command command) {
  const std::optional<int> ordinal = DeviceOf(stream);
  if (!ordinal) return Fail(hipErrorInvalidHandle, "no such stream");
  if (const hipError_t error = CheckDevice(*ordinal); error != hipSuccess) return error;
  if (Stream* found = streams.Find(stream); found != nullptr && found->capture) {
    if (found->capture->is_invalidated) return Fail(hipErrorStreamCaptureInvalidated);
    found->capture->commands.push_back(std::move(command));
    return hipSuccess;
  }
  if (devices[*ordinal].fault) return hipSuccess;
  if (const absl::Status status = command(); !status.ok()) {
    devices[*ordinal].fault = std::string(status.message());
  }
  return hipSuccess;
}

hipError_t Runtime::CheckNotCapturing() {
  if (ThisThread().capture_mode == hipStreamCaptureModeRelaxed) return hipSuccess;
  hipError_t error = hipSuccess;
  for (auto& [handle, stream] : streams.All()) {
    if (!stream.capture || !stream.capture->forbids_unsafe_calls) continue;
    stream.capture->is_invalidated = true;
    error = Fail(hipErrorStreamCaptureUnsupported);
  }
  return error;
}

hipError_t Runtime::Synchronize(int ordinal) {
  if (const hipError_t error = CheckDevice(ordinal); error != hipSuccess) return error;
  std::optional<std::string> fault = std::exchange(devices[ordinal].fault, std::nullopt);
  return fault ? Fail(hipErrorLaunchFailure, std::move(*fault)) : hipSuccess;
}

}  // namespace lockstep::sim
