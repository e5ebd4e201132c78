// What the interfaces of all operators have in common.
#pragma once

#include <cstdint>
#include <string_view>

namespace lockstep {

// The numeric contract of a call; see docs/numerics.md.
enum class Numerics : uint8_t {
  kFast,            // The matrix units' own rounding, which differs between chips.
  kReproducible,    // The same bits on every chip, whatever else is in the call.
  kBatchInvariant,  // As kFast, but a row's or a request's bits do not depend on the others.
};

// What a call would do, as answered by an operator's query.
struct KernelPlan {
  // The kernel's symbol, valid for the life of the program. Empty if there is nothing to launch.
  // Names may change between releases.
  std::string_view kernel;
  // Device memory that the caller must provide.
  int64_t workspace_bytes = 0;
};

}  // namespace lockstep
