// The mask of a call file, in the packed form that prefill takes. docs/run.md lists the forms.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "conformance/tensor.h"
#include "tools/cli/call_file.h"

namespace lockstep::cli {

struct RequestLengths {
  int64_t queries = 0;
  int64_t keys = 0;
};

struct PackedMask {
  conformance::HostTensor bits;
  conformance::HostTensor indptr;
};

// Reads custom_mask and mask_indptr, which must fit the requests exactly: a mask of another size
// was made in another form, or for another call.
absl::StatusOr<PackedMask> ReadCustomMask(const CallFile& call,
                                          std::span<const RequestLengths> requests);

}  // namespace lockstep::cli
