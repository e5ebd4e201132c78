#include "tools/bench/calibrate/fit.h"

#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/sim/device.h"

namespace lockstep::bench {
namespace {

// Tuning tables are timed with warm caches, so they would take a bandwidth that no stream from HBM
// is known to reach.
constexpr double kMostSustainedShare = 0.8;

// A row's log error, and how it follows the logarithms of the values.
struct Equation {
  double error;
  std::map<std::string, double> slopes;
};

Equation EquationOf(const CalibrationRow& row, std::map<std::string, FittedValue>& values) {
  const Timing& timing = row.run->timing;
  Equation equation = {.error = std::log1p(row.Error())};
  const auto add = [&](const std::string& name, double now, double microseconds) {
    values[name] = {now, now, values[name].rows + 1};
    equation.slopes[name] = microseconds / timing.microseconds;
  };
  const sim::Device& device = *sim::FindDevice(row.device);
  const std::string family = device.arch == Arch::kGfx1250 ? "gfx1250" : "gfx942 and gfx950";
  for (size_t i = 0; const auto& [name, constant] : sim::kFittedConstants) {
    add(absl::StrCat(family, ", ", name), sim::FittedFor(device.arch).*constant,
        timing.sensitivities[i++]);
  }
  const sim::WorkKind kind = timing.longest->kind;
  if (!row.measured.megahertz && sim::HasFittedClock(device, kind)) {
    add(absl::StrCat(row.device, ", MHz of ", std::string(sim::WorkKindName(kind))),
        sim::ClockMegahertz(device, kind), timing.sensitivities.back());
  }
  return equation;
}

bool MoveIfBetter(const std::string& name, FittedValue& value, double step,
                  std::vector<Equation>& equations) {
  // A move must earn this much, so that a value which the rows hardly feel stays where it is.
  constexpr double kInertia = 0.3;
  const double moved = std::log(value.best / value.now);
  double change = kInertia * (std::abs(moved + step) - std::abs(moved));
  for (Equation& each : equations)
    change += std::abs(each.error + (step * each.slopes[name])) - std::abs(each.error);
  const bool is_too_fast = name.ends_with("sustained_share") && step > 0 &&
                           value.best * std::exp(step) > kMostSustainedShare;
  if (change > -1e-9 || is_too_fast) return false;
  for (Equation& each : equations) each.error += step * each.slopes[name];
  value.best *= std::exp(step);
  return true;
}

}  // namespace

std::map<std::string, FittedValue> Fit(std::span<const CalibrationRow> rows) {
  std::map<std::string, FittedValue> values;
  std::vector<Equation> equations;
  for (const CalibrationRow& row : rows) {
    if (row.run.ok() && row.measured.is_fitted) equations.push_back(EquationOf(row, values));
  }
  // A search along one value at a time, in ever finer steps.
  for (int halvings = 0; halvings < 6; ++halvings) {
    for (bool has_moved = true; std::exchange(has_moved, false);) {
      for (auto& [name, value] : values) {
        for (const double step : {std::ldexp(0.1, -halvings), std::ldexp(-0.1, -halvings)})
          has_moved |= MoveIfBetter(name, value, step, equations);
      }
    }
  }
  return values;
}

}  // namespace lockstep::bench
