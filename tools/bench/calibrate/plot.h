#pragma once

#include <span>
#include <string>

#include "tools/bench/calibrate/calibration.h"

namespace lockstep::bench {

// An SVG image of modelled against measured time, on logarithmic axes.
std::string CalibrationPlot(std::span<const CalibrationRow> rows);

}  // namespace lockstep::bench
