// The copies for which test_kernels.hip has kernels.
#pragma once

#include "conformance/support/package.h"

namespace lockstep::gfx942 {

inline constexpr conformance::CopyMethod kCopyMethods[] = {
    {"staged", 16, "buffer_load_dwordx4"},
    {"unaligned", 1, "global_load_dwordx4"},
    {"direct", 4, "buffer_load_dword .* lds"},
};
inline constexpr bool kHasTransposingCopy = true;

}  // namespace lockstep::gfx942
