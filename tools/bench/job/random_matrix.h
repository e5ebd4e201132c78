// Seeded random operands that stay cheap at any size.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/data_type.h"
#include "conformance/support/tensor.h"

namespace lockstep::bench {

inline constexpr uint64_t kSeed = 1;

// Each element is one of 256 random values, and the rows of a tall matrix repeat. The period is an
// odd multiple of 32 rows, and at least 17 times that, so neighbouring tiles never look alike.
//
// Matrices of different names are independent. f32 and e8m0 get values that suit scales, and e2m1
// is held as e4m3.
conformance::HostTensor RandomMatrix(std::string_view name, DataType type, int64_t rows,
                                     int64_t columns, int64_t distinct_elements = 2 << 20);

// About the RMS of such a matrix of fp8, as a power of two.
double TypicalSize(DataType fp8);

}  // namespace lockstep::bench
