// Numbers as spreadsheets write them, with either decimal mark.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace lockstep::bench {

// Whether the text is like "1,234" or "1.234", whose mark may also group thousands.
bool MayGroupThousands(const std::string& text);

// The mark that is a decimal one even in such a text, if the column or the separator tells.
std::optional<char> DecimalMarkOf(std::span<const std::string> column, char separator);

// Takes a point or a comma as the decimal mark.
std::optional<double> ParseDecimal(std::string text);

}  // namespace lockstep::bench
