// Modelled times beside measured ones: their errors, as text, JSON and a plot.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "tools/bench/calibrate/measured_times.h"
#include "tools/bench/timing/timed_run.h"

namespace lockstep::bench {

struct CalibrationRow {
  MeasuredTime measured;
  std::string device;  // The one that was simulated.
  std::string note;
  absl::StatusOr<TimedRun> run = absl::UnknownError("not tried");

  // Modelled over measured time, less one. Only for a row that ran.
  double Error() const { return run->timing.microseconds / measured.microseconds - 1; }
};

struct ErrorSummary {
  int rows = 0;
  int ran = 0;
  // Empty if no row ran.
  std::optional<double> median;  // Of the errors' sizes, as is the next.
  std::optional<double> percentile_90;
  std::optional<double> bias;  // The median with signs.
};

ErrorSummary Summarise(std::span<const CalibrationRow> rows);

std::string CalibrationText(std::span<const CalibrationRow> rows);
std::string CalibrationJson(std::span<const CalibrationRow> rows);

}  // namespace lockstep::bench
