#include "conformance/support/graph.h"

#include "absl/cleanup/cleanup.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"

namespace lockstep::conformance {

absl::StatusOr<Stream> CreateStream() {
  hipStream_t stream = nullptr;
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipStreamCreate(&stream), "creating a stream"));
  return Stream(stream, hipStreamDestroy);
}

absl::StatusOr<Graph> Capture(hipStream_t stream, const std::function<absl::Status()>& enqueue) {
  LOCKSTEP_RETURN_IF_ERROR(
      HipStatus(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), "starting a capture"));
  // The capture must end even if the call failed.
  absl::Status status = enqueue();
  hipGraph_t graph = nullptr;
  status.Update(HipStatus(hipStreamEndCapture(stream, &graph), "ending a capture"));
  const absl::Cleanup release = [graph] {
    if (graph != nullptr) static_cast<void>(hipGraphDestroy(graph));
  };
  LOCKSTEP_RETURN_IF_ERROR(status);
  hipGraphExec_t executable = nullptr;
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0),
                                     "instantiating a graph"));
  return Graph(executable, hipGraphExecDestroy);
}

}  // namespace lockstep::conformance
