// Which instructions a code object contains, and which of them a launch executes.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"

namespace lockstep::coverage {

// LLVM's mnemonics. "+lds", "+dpp" and "+sdwa" mark forms that move their data differently.
using Names = std::set<std::string>;
using NamesByArch = std::map<Arch, Names>;

// `file` is the contents of a code object.
absl::StatusOr<NamesByArch> ContainedIn(std::string_view file);

// Of all .hsaco files below the directory.
absl::StatusOr<NamesByArch> ContainedBelow(const std::string& directory);

// What the launches of `run` execute, unless it fails. A vector instruction needs an active lane.
absl::StatusOr<Names> ExecutedBy(const std::function<absl::Status()>& run);

}  // namespace lockstep::coverage
