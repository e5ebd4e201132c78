#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

namespace lockstep::sim {

// Which code a workgroup's first wave runs, and how often.
class Path {
 public:
  // It ran the instructions from `first` up to `end` without a jump.
  void Add(uint32_t first, uint32_t end) { ++stretches_[{first, end}]; }

  [[nodiscard]] double Instructions() const;
  // The sum of a cost over all that it ran. totals[i] is the cost of the instructions before i.
  [[nodiscard]] double Cost(std::span<const double> totals) const;
  // From 0 for the same code as often, over 1/3 for twice as often, to 1 for no code in common.
  [[nodiscard]] double DistanceTo(const Path& other) const;

  auto operator<=>(const Path&) const = default;

 private:
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> stretches_;
};

}  // namespace lockstep::sim
