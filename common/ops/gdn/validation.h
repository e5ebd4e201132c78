// Checks of the gated delta net's arguments that do not depend on the chip.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/gdn.h"

namespace lockstep {

template <typename... Parts>
absl::Status InvalidGdn(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("GDN: ", parts...));
}

absl::Status CheckGdnRange(const std::string& name, int64_t value, int64_t lowest, int64_t highest);

// Everything but where the pointers lead. Null pointers to tensors pass.
absl::Status ValidateGdn(const GdnArgs& args);
absl::Status ValidateGdn(const GdnScanArgs& args);

// For valid arguments: what is needed is there, and no output lies on another tensor.
absl::Status ValidateGdnPointers(const GdnArgs& args, int64_t workspace_bytes);
absl::Status ValidateGdnPointers(const GdnScanArgs& args);

// That h has room for so many chunks.
absl::Status ValidateGdnRoom(const GdnScanArgs& args, int64_t chunks);

// With each 0 replaced by what it stands for.
GdnIndexStrides GdnIndexStridesOf(const GdnArgs& args);

// These take a valid batch.
// The tokens that a tensor's token stride leads through: all if they are packed, else a sequence's.
int64_t GdnTokensPerRun(const GdnBatch& batch);
// In elements. `stride` is that of a pool or of h, and may be 0.
int64_t GdnStateStride(const GdnBatch& batch, int64_t stride);

}  // namespace lockstep
