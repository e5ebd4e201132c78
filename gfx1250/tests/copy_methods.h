// The copies for which test_kernels.hip has kernels.
#pragma once

#include "conformance/support/package.h"

namespace lockstep::gfx1250 {

inline constexpr conformance::CopyMethod kCopyMethods[] = {
    {"tensor", 1, "tensor_load_to_lds"},
    {"lane16", 16, "global_load_async_to_lds_b128"},
    {"lane4", 4, "global_load_async_to_lds_b32"},
};
inline constexpr bool kHasTransposingCopy = false;

}  // namespace lockstep::gfx1250
