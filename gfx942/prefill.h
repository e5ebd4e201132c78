#pragma once

#include "common/prefill.h"

namespace lockstep::gfx942 {

// common/prefill.h documents these.
PrefillFunction Prefill;
QueryPrefillFunction QueryPrefill;
MergeAttentionFunction MergeAttention;

}  // namespace lockstep::gfx942
