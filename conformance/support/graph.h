// Streams and captured graphs that release themselves.
#pragma once

#include <hip/hip_runtime_api.h>

#include <functional>
#include <memory>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace lockstep::conformance {

using Stream = std::unique_ptr<std::remove_pointer_t<hipStream_t>, hipError_t (*)(hipStream_t)>;
using Graph =
    std::unique_ptr<std::remove_pointer_t<hipGraphExec_t>, hipError_t (*)(hipGraphExec_t)>;

absl::StatusOr<Stream> CreateStream();

// Records what `enqueue` puts on the stream, in the mode that forbids allocating and waiting.
absl::StatusOr<Graph> Capture(hipStream_t stream, const std::function<absl::Status()>& enqueue);

}  // namespace lockstep::conformance
