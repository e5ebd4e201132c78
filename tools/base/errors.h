// Messages about bad input.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace lockstep::base {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Text from a file, made short and safe for a terminal.
inline std::string Quoted(const std::string& text) {
  constexpr size_t kMaxLength = 60;
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kMaxLength)),
                      text.size() > kMaxLength ? "...'" : "'");
}

}  // namespace lockstep::base
