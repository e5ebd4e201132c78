// Names as people type them.
#pragma once

#include <string>
#include <string_view>

#include "absl/strings/ascii.h"

namespace lockstep::base {

// Only the letters and digits, in lower case: "splitK", "split_k" and "Split K" are one name.
inline std::string BareName(std::string_view name) {
  std::string bare;
  for (const char c : name) {
    if (absl::ascii_isalnum(c)) bare += absl::ascii_tolower(c);
  }
  return bare;
}

}  // namespace lockstep::base
