#pragma once

#include <vector>

namespace lockstep::conformance {

// A small part of a cross product, in which any two factors still meet with every pair of their
// values. `sizes` has the number of values of each factor, and each result one index for each.
// Where there is a choice, lower indices are preferred.
std::vector<std::vector<int>> Pairwise(const std::vector<int>& sizes);

}  // namespace lockstep::conformance
