// What the runtime hands a kernel in memory.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tools/sim/dispatch.h"

namespace lockstep::sim {

// The argument segment, hidden arguments included, from either of HIP's two ways to pass arguments.
absl::StatusOr<std::string> PackArguments(const Dispatch& dispatch, void** parameters,
                                          void** extra);

// The HSA dispatch packet.
std::string PackPacket(const Dispatch& dispatch);

}  // namespace lockstep::sim
