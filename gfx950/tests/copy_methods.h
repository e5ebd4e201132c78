// The copies for which test_kernels.hip has kernels.
#pragma once

#include "conformance/support/package.h"

namespace lockstep::gfx950 {

inline constexpr conformance::CopyMethod kCopyMethods[] = {
    {"direct16", 16, "buffer_load_dwordx4 .* lds"},
    {"direct4", 4, "buffer_load_dword .* lds"},
    {"unaligned", 1, "global_load_dwordx4"},
};
inline constexpr bool kHasTransposingCopy = false;

}  // namespace lockstep::gfx950
