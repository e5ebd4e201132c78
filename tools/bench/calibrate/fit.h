#pragma once

#include <map>
#include <span>
#include <string>

#include "tools/bench/calibrate/calibration.h"

namespace lockstep::bench {

struct FittedValue {
  double now = 0;
  double best = 0;
  int rows = 0;  // That depend on it.
};

// The constants and clocks that bring the fitted rows' mean absolute log error lowest, by name. It
// goes by the rows' sensitivities, so a large step needs another run from its result.
std::map<std::string, FittedValue> Fit(std::span<const CalibrationRow> rows);

}  // namespace lockstep::bench
