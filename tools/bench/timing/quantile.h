#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

namespace lockstep::bench {

// Interpolates between neighbouring ranks.
inline std::optional<double> Quantile(std::vector<double> values, double share) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  const double rank = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(rank);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], rank - below);
}

}  // namespace lockstep::bench
