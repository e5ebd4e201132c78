#include "tools/bench/calibrate/table_numbers.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace lockstep::bench {

bool MayGroupThousands(const std::string& text) {
  const size_t mark = text.find_first_of(".,");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text[0] != '0' &&
         std::ranges::count_if(text, absl::ascii_isdigit) == std::ssize(text) - 1;
}

std::optional<char> DecimalMarkOf(std::span<const std::string> column, char separator) {
  std::set<char> marks;
  for (const std::string& text : column) {
    const size_t mark = text.find_first_of(".,");
    if (mark != std::string::npos && !MayGroupThousands(text)) marks.insert(text[mark]);
  }
  if (marks.size() == 1) return *marks.begin();
  // Spreadsheets turn to semicolons where the comma is the decimal mark.
  if (marks.empty() && separator != ';') return '.';
  return std::nullopt;
}

std::optional<double> ParseDecimal(std::string text) {
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const bool is_decimal = text.find_first_not_of("0123456789.eE+-") == std::string::npos;
  return is_decimal && absl::SimpleAtod(text, &value) ? std::optional(value) : std::nullopt;
}

}  // namespace lockstep::bench
