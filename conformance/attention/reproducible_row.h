// The arithmetic of one row of reproducible attention, as docs/internals/reproducible.md defines
// it.
#pragma once

#include <array>
#include <cfloat>
#include <cstdint>
#include <span>
#include <vector>

#include "common/data_type.h"

namespace lockstep::conformance {

// Channels of a query, key or value that share an exponent, as three signed digits each.
struct SlicedChunk {
  explicit SlicedChunk(std::span<const float> channels);

  std::vector<float> values;
  std::array<std::vector<int16_t>, 3> digits;  // The highest comes first.
  float power = 0;
  int inexact = 0;       // Values that the digits do not hold.
  bool is_huge = false;  // Or not finite. It then has no digits.
};

using SlicedVector = std::vector<SlicedChunk>;
SlicedVector Slice(std::span<const float> channels, int chunk_channels);

struct SeenKey {
  int64_t number;  // Within the request.
  const SlicedVector* channels;
  const SlicedVector* values;
  float logit = 0;
};

// Sets each logit to q . k times the scale, which also decides where digits are accurate enough.
void SetReproducibleLogits(const SlicedVector& q, float scale, std::span<SeenKey> keys);

float ReproducibleSoftCap(float logit, float cap);

struct RowSums {
  std::vector<float> acc_o;
  float row_max = -FLT_MAX;
  float row_sum = 0;
  float shrink = 1;
};

// `keys` are those that the row sees, in rising order. `type` is that of the default mode's
// weights.
RowSums ReproducibleSums(std::span<const SeenKey> keys, int64_t channels, DataType type);

}  // namespace lockstep::conformance
