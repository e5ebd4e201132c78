// The host interface to async copy, which every chip's package implements.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/operator.h"

namespace lockstep {

// Copies a rectangle of bytes within device memory, tile by tile through LDS.
//
// Addresses, lengths and strides may have any alignment. Nothing between the rows is read or
// written. The two rectangles may interleave, but must share no byte.
//
// Set fields by name. Later releases append fields, whose defaults keep today's meaning.
struct TileCopyArgs {
  int64_t rows = 0;
  int64_t row_bytes = 0;

  // The pointers may be null if there is nothing to copy.
  const void* source = nullptr;
  int64_t source_stride = 0;  // Bytes from row to row; at least row_bytes, given a second row.
  void* destination = nullptr;
  int64_t destination_stride = 0;

  Numerics numerics = Numerics::kFast;  // All modes give the same bytes.
};

// Enqueues the copy on `stream`, which must belong to the current device. Never allocates or
// synchronises, so it can be captured in a graph. On an error nothing has been enqueued:
//   kInvalidArgument     a bad field, which the message names
//   kFailedPrecondition  no GPU, or the current device is another chip
using TileCopyFunction = absl::Status(const TileCopyArgs& args, hipStream_t stream);

// Says what the call would do on the current device, or why it would fail. The pointers matter only
// for their alignment, and may be null.
using QueryTileCopyFunction = absl::StatusOr<KernelPlan>(const TileCopyArgs& args);

}  // namespace lockstep
