#include "tools/bench/calibrate/calibration.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "absl/strings/str_format.h"
#include "tools/bench/timing/json_values.h"
#include "tools/bench/timing/quantile.h"

namespace lockstep::bench {
namespace {

std::string SummaryLine(const std::string& label, std::span<const CalibrationRow> rows) {
  const ErrorSummary summary = Summarise(rows);
  std::string line = absl::StrFormat("%-40s %5d %5d", label, summary.rows, summary.ran);
  if (summary.ran > 0) {
    line += absl::StrFormat(" %7.1f%% %7.1f%% %+7.1f%%", 100 * *summary.median,
                            100 * *summary.percentile_90, 100 * *summary.bias);
  }
  return line + "\n";
}

Json RowJson(const CalibrationRow& row) {
  const MeasuredTime& measured = row.measured;
  Json json = {{"arch", measured.arch},
               {"kernel", measured.kernel},
               {"measured_us", measured.microseconds},
               {"modelled_us", row.run.ok() ? Json(row.run->timing.microseconds) : Json()},
               {"line", measured.line},
               {"device", row.device},
               {"op", measured.op},
               {"case", measured.problem.ok() ? Json(Describe(*measured.problem)) : Json()},
               {"splits", measured.splits},
               {"fitted", measured.is_fitted}};
  if (!row.note.empty()) json["note"] = row.note;
  if (!row.run.ok()) {
    json["reason"] = std::string(row.run.status().message());
    return json;
  }
  json["error"] = row.Error();
  json["cycles"] = std::llround(row.run->timing.cycles);
  if (row.run->timing.longest) json.update(ModelJson(*row.run->timing.longest));
  if (row.run->timing.sensitivities.front() != 0)
    json["sensitivities"] = row.run->timing.sensitivities;
  json["elements_compared"] = row.run->check.compared;
  return json;
}

}  // namespace

ErrorSummary Summarise(std::span<const CalibrationRow> rows) {
  std::vector<double> errors;
  std::vector<double> sizes;
  for (const CalibrationRow& row : rows) {
    if (row.run.ok()) sizes.push_back(std::abs(errors.emplace_back(row.Error())));
  }
  return {static_cast<int>(rows.size()), static_cast<int>(errors.size()), Quantile(sizes, 0.5),
          Quantile(sizes, 0.9), Quantile(errors, 0.5)};
}

std::string CalibrationText(std::span<const CalibrationRow> rows) {
  std::map<std::string, std::vector<CalibrationRow>> groups;
  for (const CalibrationRow& row : rows) {
    groups[row.measured.device + ", " + row.measured.op].push_back(row);
  }
  std::string text =
      absl::StrFormat("%-40s %5s %5s %8s %8s %8s\n", "Error of modelled against measured time",
                      "rows", "ran", "median", "90th", "bias");
  for (const auto& [label, group] : groups) text += SummaryLine(label, group);
  groups.clear();
  for (const CalibrationRow& row : rows) {
    groups[row.measured.arch + (row.measured.is_fitted ? ", fitted" : ", not fitted")].push_back(
        row);
  }
  for (const auto& [label, group] : groups) text += SummaryLine(label, group);
  return text + SummaryLine("All", rows);
}

std::string CalibrationJson(std::span<const CalibrationRow> rows) {
  const ErrorSummary summary = Summarise(rows);
  Json list = Json::array();
  for (const CalibrationRow& row : rows) list.push_back(RowJson(row));
  return JsonText({{"rows_run", summary.ran},
                   {"median_error", OrNull(summary.median)},
                   {"percentile_90_error", OrNull(summary.percentile_90)},
                   {"rows", list}});
}

}  // namespace lockstep::bench
