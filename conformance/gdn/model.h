// The whole gated delta rule with the rounding points of docs/internals/kernels.md, and how far
// that may take a kernel from the recurrence. It refines no chunk, so on repeated keys a kernel
// must do far better, and only the recurrence judges that. It splits no sequence either, so a split
// may cost no accuracy.
#pragma once

#include "common/data_type.h"
#include "conformance/gdn/reference.h"

namespace lockstep::conformance {

struct GdnModel {
  BoundedValues o;
  BoundedValues final_state;  // Before it is narrowed to the state's type.
};

// `tokens` has q and k as the recurrence sees them, so already normalised if they are to be.
// `key_lengths` has what each k was divided by, or is empty.
GdnModel ModelGdn(const GdnTokens& tokens, const std::vector<double>& key_lengths, DataType type);

}  // namespace lockstep::conformance
