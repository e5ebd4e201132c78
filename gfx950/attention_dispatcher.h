#pragma once

#include "common/attention_dispatch.h"

namespace lockstep::gfx950 {

// The kernels behind Prefill() and Mha(), for tests and tools. Not part of the public interface.
AttentionDispatcher& GetAttentionDispatcher();

}  // namespace lockstep::gfx950
