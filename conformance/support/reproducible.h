// What the operators' reproducible cases share. A case on floats is in the identical tier exactly
// if its calls are reproducible, so any case can be run again in that mode.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "conformance/support/case.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

// Appends a twin, reproducible/FAMILY_VARIANT, of each case that is in a family or has a name among
// `light` or `heavy`. Each entry must find a case.
void AddReproducibleTwins(const std::vector<std::string>& light,
                          const std::vector<std::string>& heavy, std::vector<Case>& cases);

// Adds those 8 apart, then 4, 2 and 1.
using TreeLeaves = std::array<float, 16>;
float SumAsTree(TreeLeaves leaves);

// Rounds as outputs do: every NaN becomes the positive one without payload.
HostTensor OutputOf(DataType type, const Shape& shape, std::vector<double> values);

}  // namespace lockstep::conformance
