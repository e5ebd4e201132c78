// Whether a GEMM call is valid, apart from any chip.
#pragma once

#include "absl/status/status.h"
#include "common/gemm.h"

namespace lockstep {

// Checks everything that does not depend on the chip. Null pointers pass.
absl::Status ValidateGemm(const GemmArgs& args);
// What remains to check of valid arguments before a launch in that many parts.
absl::Status ValidateGemmPointers(const GemmArgs& args, int parts, int64_t further_workspace = 0);
absl::Status ValidatePreshuffle(const PreshuffleArgs& args);

}  // namespace lockstep
