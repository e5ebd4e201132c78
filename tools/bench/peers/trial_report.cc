#include "tools/bench/peers/trial_report.h"

#include <cstdio>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace lockstep::bench {

std::string WaiverNote(const sim::Waivers& waivers) {
  std::vector<std::string> names;
  if (!waivers.spacings.empty()) names.emplace_back("short spacings");
  if (waivers.early_overwrites) names.emplace_back("early LDS overwrites");
  if (waivers.buffer_range) names.emplace_back("buffer range");
  return names.empty() ? "" : " (waived: " + absl::StrJoin(names, ", ") + ")";
}

bool PrintTrial(const std::string& label, const absl::StatusOr<CheckReport>& report) {
  if (report.ok()) {
    absl::PrintF("     ok    %-50s worst error %.2f of its bound, RMS %.1e\n", label,
                 report->worst_error, report->rms_error);
  } else {
    absl::PrintF("     FAIL  %s: %s\n", label, report.status().message());
  }
  std::fflush(stdout);
  return report.ok();
}

absl::Status PrintVerdict(int right, int tried, const std::string& evidence) {
  absl::PrintF("%d of %d kernels gave right answers (%s).\n", right, tried, evidence);
  return right == tried ? absl::OkStatus() : absl::DataLossError("some kernels failed");
}

}  // namespace lockstep::bench
