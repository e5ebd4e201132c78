#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep::base {

inline constexpr int kMaxJsonDepth = 8;
inline constexpr int kMaxJsonItems = 16384;

// Parses one object. Unlike a plain parse, it refuses a repeated key, and stops early on input that
// is nested too deeply or has too many items. `what` names the text in an error.
absl::StatusOr<nlohmann::json> ParseJsonObject(std::string_view text, const std::string& what,
                                               int max_items = kMaxJsonItems);

}  // namespace lockstep::base
