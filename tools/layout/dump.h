// A matrix rebuilt from what each lane of a kernel printed.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tools/layout/layout.h"

namespace lockstep::layout {

// Returns the elements at `places` as CSV. docs/internals/development.md describes the dump.
absl::StatusOr<std::string> RebuildMatrix(const Tiling& tiling, const Grid<Place>& places,
                                          const std::string& dump);

}  // namespace lockstep::layout
