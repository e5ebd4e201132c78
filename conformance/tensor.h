// Dense tensors on the host. Their number formats share no code with the kernels', since a shared
// mistake would cancel out.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/data_type.h"

namespace lockstep::conformance {

using Shape = std::vector<int64_t>;

int64_t ElementCount(const Shape& shape);
// "[70, 136]"
std::string ShapeText(const Shape& shape);
// The coordinate of a row-major index.
Shape CoordinateOf(int64_t index, const Shape& shape);

bool IsFloat(DataType type);
// The nearest value of that type, ties to even. Floats overflow to infinity; integers wrap.
double RoundTo(DataType type, double value);
// The distance between neighbouring values of a float type at that magnitude.
double UnitInLastPlace(DataType type, double magnitude);

// Row-major and without gaps. Every value of every type is exact as a double.
class HostTensor {
 public:
  HostTensor() = default;
  // All zero.
  HostTensor(DataType type, Shape shape);
  // Rounds `values`, of which there must be ElementCount(shape).
  HostTensor(DataType type, Shape shape, std::span<const double> values);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return std::ssize(bytes_) / SizeOf(type_); }
  std::span<const uint8_t> bytes() const { return bytes_; }
  std::span<uint8_t> bytes() { return bytes_; }

  uint32_t Bits(int64_t index) const;
  double Get(int64_t index) const;
  void Set(int64_t index, double value);  // Rounds as RoundTo does.
  std::vector<double> Values() const;

  // For a matrix.
  HostTensor Transposed() const;

  friend bool operator==(const HostTensor&, const HostTensor&) = default;

 private:
  DataType type_ = DataType::kF32;
  Shape shape_ = {0};
  std::vector<uint8_t> bytes_;
};

}  // namespace lockstep::conformance
