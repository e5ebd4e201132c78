// Turns C's argument structs into the library's, which then validates them.
#pragma once

#include "c/lockstep_c.h"
#include "c/reader.h"
#include "common/runtime/entry_points.h"
#include "lockstep.h"

namespace lockstep::c {

// Such as GemmArgs Convert(Reader&, const lockstep_gemm_args*).
#define LOCKSTEP_DECLARE_CONVERT(Name, name) \
  Name##Args Convert(Reader& read, const lockstep_##name##_args* given);
LOCKSTEP_ALL_ENTRY_POINTS(LOCKSTEP_DECLARE_CONVERT, LOCKSTEP_SKIP_ENTRY_POINT,
                          LOCKSTEP_SKIP_ENTRY_POINT)

}  // namespace lockstep::c
