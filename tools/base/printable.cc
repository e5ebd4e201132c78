#include "tools/base/printable.h"

#include <array>
#include <bit>
#include <cstdint>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace lockstep::base {
namespace {

// The bytes of the first character, or 0 if it is not fit to show.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return (lead >= ' ' && lead != 0x7F) || lead == '\n' || lead == '\t';
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & 0x7F >> length;
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  // Below these lie overlong forms, and the second set of controls.
  constexpr std::array<uint32_t, 3> kLowest = {0xA0, 0x800, 0x10000};
  const bool is_surrogate = code >> 11 == 0xD800 >> 11;
  const bool is_reserved = code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;
  const bool turns_text = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < kLowest.at(length - 2) || is_surrogate || is_reserved || turns_text ? 0 : length;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    result += text.substr(0, length);
    if (length == 0) absl::StrAppendFormat(&result, "\\x%02x", static_cast<uint8_t>(text[0]));
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

std::string PrintableLine(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"\n", "\\x0a"}, {"\t", "\\x09"}});
}

}  // namespace lockstep::base
