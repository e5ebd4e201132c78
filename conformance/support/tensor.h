// Dense tensors on the host. Their number formats share no code with the kernels', since a shared
// mistake would cancel out.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/data_type.h"

// For the references' inner loops, which take most of the suite's time. Neither changes a result;
// without the second, each FMA is a library call.
#define LOCKSTEP_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#define LOCKSTEP_WITH_FMA __attribute__((target_clones("fma", "default")))

namespace lockstep::conformance {

using Shape = std::vector<int64_t>;

// These two saturate, since a file may give an empty tensor any other extents.
int64_t ElementCount(const Shape& shape);
int64_t SaturatingProduct(int64_t a, int64_t b);
// "[70, 136]"
std::string ShapeText(const Shape& shape);
// The coordinate of a row-major index.
Shape CoordinateOf(int64_t index, const Shape& shape);

bool IsFloat(DataType type);
// The nearest value of that type, ties to even. Floats overflow to infinity; integers wrap.
double RoundTo(DataType type, double value);
// The distance between neighbouring values of a float type at that magnitude.
double UnitInLastPlace(DataType type, double magnitude);

// Row-major and without gaps. Every value of every type is exact as a double. A huge tensor may
// store only a pattern that its elements repeat; see Resized().
class HostTensor {
 public:
  HostTensor() = default;
  // All zero.
  HostTensor(DataType type, Shape shape);
  // Rounds `values`, of which there must be ElementCount(shape).
  HostTensor(DataType type, Shape shape, std::span<const double> values);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }
  // The elements that bytes() holds: all, unless they repeat.
  int64_t period() const { return period_; }
  std::span<const uint8_t> bytes() const { return bytes_; }
  std::span<uint8_t> bytes() { return bytes_; }

  uint32_t Bits(int64_t index) const;
  double Get(int64_t index) const;
  void Get(int64_t first, std::span<double> values) const;
  // These two take an index below period(). Set() rounds as RoundTo() does.
  void Set(int64_t index, double value);
  void SetBits(int64_t index, uint32_t bits);
  std::vector<double> Values() const;

  // For a matrix.
  HostTensor Transposed() const;

  friend HostTensor Resized(HostTensor tensor, Shape shape);
  friend bool operator==(const HostTensor&, const HostTensor&) = default;

 private:
  DataType type_ = DataType::kF32;
  Shape shape_ = {0};
  int64_t size_ = 0;
  int64_t period_ = 0;
  std::vector<uint8_t> bytes_;
};

// As numpy.resize: the same elements in another shape, cut short or repeated to fill it. Repeats
// take no memory.
HostTensor Resized(HostTensor tensor, Shape shape);
// That byte over and over, cheaply at any size.
HostTensor RepeatedByte(uint8_t byte, DataType type, const Shape& shape);
HostTensor IndexTensor(std::span<const int32_t> indices);

}  // namespace lockstep::conformance
