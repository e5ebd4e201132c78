// The --numerics flag of the commands that call the library.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/operator.h"
#include "common/runtime/status_macros.h"
#include "tools/base/command.h"

namespace lockstep::base {

// In the order of Numerics.
inline constexpr std::array kNumericsNames = {"fast", "reproducible", "batch-invariant"};

inline std::string NumericsName(Numerics numerics) {
  return kNumericsNames.at(static_cast<size_t>(numerics));
}

inline Flag NumericsFlag() {
  return {"--numerics", "MODE", "fast (the default), reproducible or batch-invariant."};
}

inline absl::StatusOr<Numerics> NumericsFrom(const Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(
      const std::optional<size_t> mode,
      arguments.Choice("--numerics", {kNumericsNames.begin(), kNumericsNames.end()}));
  return static_cast<Numerics>(mode.value_or(0));
}

}  // namespace lockstep::base
