#include "tools/sim/timing/path.h"

#include <algorithm>

namespace lockstep::sim {

double Path::Instructions() const {
  double sum = 0;
  for (const auto& [stretch, runs] : stretches_)
    sum += static_cast<double>(runs) * (stretch.second - stretch.first);
  return sum;
}

double Path::Cost(std::span<const double> totals) const {
  double sum = 0;
  for (const auto& [stretch, runs] : stretches_)
    sum += runs * (totals[stretch.second] - totals[stretch.first]);
  return sum;
}

double Path::DistanceTo(const Path& other) const {
  double common = 0;
  for (const auto& [stretch, runs] : stretches_) {
    const auto found = other.stretches_.find(stretch);
    if (found == other.stretches_.end()) continue;
    common += static_cast<double>(std::min(runs, found->second)) * (stretch.second - stretch.first);
  }
  return 1 - (2 * common / std::max(1.0, Instructions() + other.Instructions()));
}

}  // namespace lockstep::sim
