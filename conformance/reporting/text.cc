#include "conformance/reporting/text.h"

#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tools/base/printable.h"

namespace lockstep::conformance {

std::string Escape(std::string_view text) {
  return absl::StrReplaceAll(base::Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string RatioText(const std::optional<double>& ratio) {
  if (!ratio) return "";
  return *ratio < 1000 ? absl::StrFormat("%.3f", *ratio) : absl::StrFormat("%.3g", *ratio);
}

std::string ShareText(const Accuracy& accuracy) {
  if (!accuracy.error_over_bound) return "";
  const double percent = 100 * *accuracy.error_over_bound;
  return percent < 1000 ? absl::StrFormat("%.1f%%", percent) : absl::StrFormat("%.3g%%", percent);
}

std::string RelativeErrorText(const Accuracy& accuracy) {
  return accuracy.relative_error ? absl::StrFormat("%.1e", *accuracy.relative_error) : "";
}

std::string AccuracyText(const Accuracy& accuracy) {
  std::vector<std::string> parts;
  if (accuracy.relative_error) parts.push_back("relative error " + RelativeErrorText(accuracy));
  if (accuracy.error_over_bound) parts.push_back(ShareText(accuracy) + " of the allowed error");
  return absl::StrJoin(parts, ", ");
}

}  // namespace lockstep::conformance
