#pragma once

#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

#include "common/data_type.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

// Seeded test data that is the same on every machine. The standard fixes its engines' output but
// not its distributions', and log() and cos() vary by library, so none of those is used.
class Random {
 public:
  // Streams of different names are independent, so adding a case changes no other's data.
  explicit Random(uint64_t seed, std::string_view stream = {});

  int64_t Integer(int64_t lowest, int64_t highest);  // Both included.
  double Uniform(double low, double high);
  // Mean 0 and deviation 1. It is a sum of uniform values, so its tails end near 4.9.
  double Normal();

  // 0 to count - 1, shuffled.
  std::vector<int32_t> Permutation(int32_t count);

  HostTensor Integers(DataType type, const Shape& shape, int64_t lowest, int64_t highest);
  HostTensor Uniforms(DataType type, const Shape& shape, double low, double high);
  HostTensor Normals(DataType type, const Shape& shape, double deviation = 1);
  // Gives one element in `one_in` random bits, or those of a zero, subnormal, infinity or NaN.
  void ScatterAnyBits(HostTensor& tensor, int one_in);

 private:
  std::mt19937_64 engine_;
};

}  // namespace lockstep::conformance
