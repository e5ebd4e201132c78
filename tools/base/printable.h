// Text for a terminal. What it is made from may come from anyone's file or file name.
#pragma once

#include <string>
#include <string_view>

namespace lockstep::base {

// Spells as \xNN the bytes that a terminal would act on or that XML forbids: controls other than
// newline and tab, and anything that is not UTF-8.
std::string Printable(std::string_view text);

// Likewise newline and tab, so that a path or a name cannot pose as a further line.
std::string PrintableLine(std::string_view text);

}  // namespace lockstep::base
