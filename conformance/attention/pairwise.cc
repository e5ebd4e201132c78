#include "conformance/attention/pairwise.h"

#include <algorithm>
#include <array>
#include <set>

namespace lockstep::conformance {
namespace {

constexpr int kOpen = -1;

// A factor and its value, then a later factor and its value.
using Pair = std::array<int, 4>;

std::vector<Pair> PairsIn(const std::vector<int>& row) {
  std::vector<Pair> pairs;
  for (int a = 0; a < std::ssize(row); ++a) {
    for (int b = a + 1; b < std::ssize(row); ++b) pairs.push_back({a, row[a], b, row[b]});
  }
  return pairs;
}

std::set<Pair> AllPairs(const std::vector<int>& sizes) {
  std::set<Pair> pairs;
  for (const auto& [a, a_size, b, b_size] : PairsIn(sizes)) {
    for (int i = 0; i < a_size * b_size; ++i) pairs.insert({a, i / b_size, b, i % b_size});
  }
  return pairs;
}

}  // namespace

std::vector<std::vector<int>> Pairwise(const std::vector<int>& sizes) {
  std::set<Pair> missing = AllPairs(sizes);
  const auto is_missing = [&](const Pair& pair) { return missing.contains(pair); };
  std::vector<std::vector<int>> rows;
  while (!missing.empty()) {
    // A row starts from a missing pair, and each other factor adds as many more as it can.
    std::vector<int>& row = rows.emplace_back(sizes.size(), kOpen);
    const auto [a, a_value, b, b_value] = *missing.begin();
    row[a] = a_value;
    row[b] = b_value;
    for (size_t factor = 0; factor < sizes.size(); ++factor) {
      if (row[factor] != kOpen) continue;
      std::vector<int> gains;
      for (row[factor] = 0; row[factor] < sizes[factor]; ++row[factor]) {
        gains.push_back(static_cast<int>(std::ranges::count_if(PairsIn(row), is_missing)));
      }
      row[factor] = static_cast<int>(std::ranges::max_element(gains) - gains.begin());
    }
    for (const Pair& pair : PairsIn(row)) missing.erase(pair);
  }
  return rows;
}

}  // namespace lockstep::conformance
