// HIP's calls about streams, events and graphs.
#include <memory>
#include <thread>
#include <utility>

#include "tools/sim/hip/runtime.h"

using lockstep::sim::Fail;
using lockstep::sim::LockedRuntime;
using lockstep::sim::ThisThread;

namespace {

hipError_t Found(bool found) { return found ? hipSuccess : Fail(hipErrorInvalidHandle); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they vary with HIP's version.

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned int /*flags*/) {
  if (stream == nullptr) return Fail(hipErrorInvalidValue);
  const LockedRuntime runtime;
  const hipError_t error = runtime->CheckDevice(ThisThread().device);
  if (error == hipSuccess) *stream = runtime->streams.Add({.device = ThisThread().device});
  return error;
}

hipError_t hipStreamCreate(hipStream_t* stream) { return hipStreamCreateWithFlags(stream, 0); }

hipError_t hipStreamDestroy(hipStream_t stream) {
  return Found(LockedRuntime()->streams.Remove(stream));
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  const LockedRuntime runtime;
  if (lockstep::sim::Stream* found = runtime->streams.Find(stream); found && found->capture) {
    found->capture->is_invalidated = true;
    return Fail(hipErrorStreamCaptureUnsupported);
  }
  const std::optional<int> ordinal = runtime->DeviceOf(stream);
  if (!ordinal) return Found(false);
  const hipError_t error =
      runtime->streams.Find(stream) == nullptr ? hipSuccess : runtime->CheckNotCapturing();
  return error != hipSuccess ? error : runtime->Synchronize(*ordinal);
}

hipError_t hipStreamQuery(hipStream_t stream) { return hipStreamSynchronize(stream); }

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned /*flags*/) {
  if (event == nullptr) return Fail(hipErrorInvalidValue);
  *event = LockedRuntime()->events.Add({.device = ThisThread().device});
  return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t* event) { return hipEventCreateWithFlags(event, 0); }
hipError_t hipEventDestroy(hipEvent_t event) {
  return Found(LockedRuntime()->events.Remove(event));
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  const LockedRuntime runtime;
  lockstep::sim::Event* found = runtime->events.Find(event);
  const std::optional<int> ordinal = runtime->DeviceOf(stream);
  if (found == nullptr || !ordinal) return Found(false);
  const lockstep::sim::Stream* recorder = runtime->streams.Find(stream);
  if (recorder != nullptr && recorder->capture) {
    *found = {found->device, recorder->capture, recorder->follows};
    return hipSuccess;
  }
  if (*ordinal != found->device) {
    return Fail(hipErrorInvalidHandle, "the event belongs to another device than the stream");
  }
  // The event has then happened, so no stream needs to wait for it.
  runtime->RunQueued();
  *found = {.device = found->device};
  return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  const LockedRuntime runtime;
  const lockstep::sim::Event* found = runtime->events.Find(event);
  return found == nullptr ? Found(false) : runtime->Synchronize(found->device);
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned int /*flags*/) {
  const LockedRuntime runtime;
  const lockstep::sim::Event* found = runtime->events.Find(event);
  if (found == nullptr || !runtime->DeviceOf(stream)) return Found(false);
  const auto capture = found->capture.lock();
  if (!capture) return hipSuccess;
  lockstep::sim::Stream* waiter = runtime->streams.Find(stream);
  if (waiter == nullptr) return Fail(hipErrorStreamCaptureUnsupported);
  if (waiter->capture && waiter->capture != capture) return Fail(hipErrorStreamCaptureMerge);
  waiter->capture = capture;
  waiter->follows.insert(found->follows.begin(), found->follows.end());
  return hipSuccess;
}

// The host's clock would pass the simulator's speed off as a measurement.
hipError_t hipEventElapsedTime(float* /*ms*/, hipEvent_t /*start*/, hipEvent_t /*stop*/) {
  return Fail(hipErrorNotSupported, "the simulator measures no time; use its timing model");
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  if (mode == nullptr) return Fail(hipErrorInvalidValue);
  std::swap(*mode, ThisThread().capture_mode);
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  if (stream == nullptr) return Fail(hipErrorStreamCaptureUnsupported);
  const LockedRuntime runtime;
  lockstep::sim::Stream* found = runtime->streams.Find(stream);
  if (found == nullptr) return Found(false);
  if (found->capture) return Fail(hipErrorIllegalState);
  found->capture = std::make_shared<lockstep::sim::Capture>(
      lockstep::sim::Capture{.origin = stream, .mode = mode});
  return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  if (status == nullptr) return Fail(hipErrorInvalidValue);
  const LockedRuntime runtime;
  const lockstep::sim::Stream* found = runtime->streams.Find(stream);
  *status = found == nullptr || !found->capture ? hipStreamCaptureStatusNone
            : found->capture->is_invalidated    ? hipStreamCaptureStatusInvalidated
                                                : hipStreamCaptureStatusActive;
  return Found(runtime->DeviceOf(stream).has_value());
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  if (graph == nullptr) return Fail(hipErrorInvalidValue);
  *graph = nullptr;
  const LockedRuntime runtime;
  lockstep::sim::Stream* found = runtime->streams.Find(stream);
  if (found == nullptr || !found->capture) return Fail(hipErrorIllegalState);
  const auto capture = found->capture;
  if (capture->origin != stream) return Fail(hipErrorStreamCaptureUnmatched);
  if (capture->mode != hipStreamCaptureModeRelaxed && capture->thread != std::this_thread::get_id())
    return Fail(hipErrorStreamCaptureWrongThread);
  const bool is_joined = found->follows.size() == capture->commands.size();
  for (auto& [handle, member] : runtime->streams.All()) {
    if (member.capture == capture) member = {.device = member.device};
  }
  if (capture->is_invalidated) return Fail(hipErrorStreamCaptureInvalidated);
  if (!is_joined) return Fail(hipErrorStreamCaptureUnjoined);
  *graph = runtime->graphs.Add(std::move(capture->commands));
  return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long /*flags*/) {
  const LockedRuntime runtime;
  const lockstep::sim::Graph* found = runtime->graphs.Find(graph);
  if (executable == nullptr || found == nullptr) return Fail(hipErrorInvalidValue);
  *executable = runtime->executable_graphs.Add(*found);
  return hipSuccess;
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph,
                               hipGraphNode_t* /*error_node*/, char* /*log*/, size_t /*log_size*/) {
  return hipGraphInstantiateWithFlags(executable, graph, 0);
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  const LockedRuntime runtime;
  const lockstep::sim::Graph* found = runtime->executable_graphs.Find(executable);
  if (found == nullptr) return Fail(hipErrorInvalidValue);
  for (const lockstep::sim::Command& command : *found) {
    if (const hipError_t error = runtime->Enqueue(stream, command); error != hipSuccess)
      return error;
  }
  return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return Found(LockedRuntime()->graphs.Remove(graph));
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  return Found(LockedRuntime()->executable_graphs.Remove(executable));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
