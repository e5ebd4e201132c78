#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace lockstep::bench {

// The file at `path` as it was in `commit` of a git repository, bare or not. Runs `git`.
absl::StatusOr<std::string> ReadFromHistory(const std::string& repository,
                                            const std::string& commit, const std::string& path);

}  // namespace lockstep::bench
