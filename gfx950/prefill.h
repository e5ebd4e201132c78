#pragma once

#include "common/prefill.h"

namespace lockstep::gfx950 {

// common/prefill.h documents these.
PrefillFunction Prefill;
QueryPrefillFunction QueryPrefill;
MergeAttentionFunction MergeAttention;

}  // namespace lockstep::gfx950
