// Text for people. What it is made from may come from anyone's file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lockstep::conformance {

// Spells as \xNN the bytes that a terminal would act on or that XML forbids: controls other than
// newline and tab, and anything that is not UTF-8.
std::string Printable(std::string_view text);

// Printable, and safe as the content or a quoted attribute of an HTML or XML element.
std::string Escape(std::string_view text);

// A figure of Accuracy, or nothing.
std::string RatioText(const std::optional<double>& ratio);

}  // namespace lockstep::conformance
