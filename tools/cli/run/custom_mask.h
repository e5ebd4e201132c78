// The mask of a call file, in the packed form that prefill takes. docs/call-files.md lists the
// forms.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/attention/problem.h"
#include "conformance/support/tensor.h"
#include "tools/cli/call_file.h"

namespace lockstep::cli {

struct PackedMask {
  conformance::HostTensor bits;
  std::vector<int32_t> indptr;
};

// Reads custom_mask and mask_indptr, which must fit the requests exactly: a mask of another size
// was made in another form, or for another call.
absl::StatusOr<PackedMask> ReadCustomMask(const CallFile& call,
                                          std::span<const conformance::Request> requests);

}  // namespace lockstep::cli
