#include "tools/sim/hip/runtime.h"

#include <cstdlib>
#include <map>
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

// Fails with `error` if there is a capture to break.
template <typename Predicate>
hipError_t BreakCaptures(Runtime& runtime, hipError_t error, Predicate is_affected) {
  hipError_t result = hipSuccess;
  for (auto& [handle, stream] : runtime.streams.All()) {
    if (!stream.capture || !is_affected(*stream.capture)) continue;
    stream.capture->is_invalidated = true;
    result = Fail(error);
  }
  return result;
}

// A device does nothing more until its fault has been reported.
void RunOn(VisibleDevice& device, const Command& command) {
  if (device.fault) return;
  if (const absl::Status status = command(); !status.ok()) {
    device.fault = std::string(status.message());
  }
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
  // Headers before ROCm 6 have no hipStreamLegacy.
  const bool is_legacy = reinterpret_cast<uintptr_t>(stream) == 1;
  if (stream == nullptr || is_legacy || stream == hipStreamPerThread) return ThisThread().device;
  const Stream* found = streams.Find(stream);
  return found == nullptr ? std::nullopt : std::optional(found->device);
}

hipError_t Runtime::Enqueue(hipStream_t stream, Command command, bool may_wait) {
  const std::optional<int> ordinal = DeviceOf(stream);
  if (!ordinal) return Fail(hipErrorInvalidHandle, "no such stream");
  if (const hipError_t error = CheckDevice(*ordinal); error != hipSuccess) return error;
  if (Stream* found = streams.Find(stream); found != nullptr && found->capture) {
    if (found->capture->is_invalidated) return Fail(hipErrorStreamCaptureInvalidated);
    found->follows.insert(found->capture->commands.size());
    found->capture->commands.push_back(std::move(command));
    return hipSuccess;
  }
  if (may_wait && streams.Find(stream) != nullptr) {
    queued.push_back({stream, *ordinal, std::move(command)});
    return hipSuccess;
  }
  RunQueued();
  RunOn(devices[*ordinal], command);
  return hipSuccess;
}

void Runtime::RunQueued() {
  std::map<hipStream_t, size_t> counts;
  std::multimap<size_t, QueuedCommand> by_turn;
  for (QueuedCommand& each : std::exchange(queued, {})) {
    const size_t turn = counts[each.stream]++;
    by_turn.emplace(turn, std::move(each));
  }
  for (const auto& [turn, each] : by_turn) RunOn(devices[each.device], each.command);
}

hipError_t Runtime::CheckNotCapturing() {
  const hipStreamCaptureMode mode = ThisThread().capture_mode;
  return BreakCaptures(*this, hipErrorStreamCaptureUnsupported, [mode](const Capture& capture) {
    if (mode == hipStreamCaptureModeRelaxed || capture.mode == hipStreamCaptureModeRelaxed)
      return false;
    return capture.thread == std::this_thread::get_id() ||
           (mode == hipStreamCaptureModeGlobal && capture.mode == hipStreamCaptureModeGlobal);
  });
}

hipError_t Runtime::CheckNoCaptureAtAll(hipError_t otherwise) {
  return BreakCaptures(*this, otherwise, [](const Capture&) { return true; });
}

hipError_t Runtime::Synchronize(int ordinal) {
  if (const hipError_t error = CheckDevice(ordinal); error != hipSuccess) return error;
  RunQueued();
  std::optional<std::string> fault = std::exchange(devices[ordinal].fault, std::nullopt);
  return fault ? Fail(hipErrorLaunchFailure, std::move(*fault)) : hipSuccess;
}

}  // namespace lockstep::sim
