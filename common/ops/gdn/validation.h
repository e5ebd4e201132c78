// Checks of the gated delta net's arguments that do not depend on the chip.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "common/gdn.h"

namespace lockstep {

// Everything but where the pointers lead. Null pointers to tensors pass.
absl::Status ValidateGdn(const GdnArgs& args);
absl::Status ValidateGdn(const GdnScanArgs& args);

// For valid arguments: what is needed is there, and no output lies on another tensor.
absl::Status ValidateGdnPointers(const GdnArgs& args);
absl::Status ValidateGdnPointers(const GdnScanArgs& args);

// These take a valid batch.
int64_t GdnWorkspaceBytes(const GdnArgs& args);
// The tokens that a tensor's token stride leads through: all if they are packed, else a sequence's.
int64_t GdnTokensPerRun(const GdnBatch& batch);
// In elements. `stride` is that of a pool or of h, and may be 0.
int64_t GdnStateStride(const GdnBatch& batch, int64_t stride);

}  // namespace lockstep
