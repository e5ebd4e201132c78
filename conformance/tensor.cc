#include "conformance/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace lockstep::conformance {
namespace {

static_assert(std::endian::native == std::endian::little);

// For exponents of normal doubles.
double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// What a format does with its highest codes, and with the code of -0.
enum class Specials : uint8_t {
  kIeee,
  kHighestIsNan,    // No infinity.
  kMinusZeroIsNan,  // No infinity, and a bias that is one larger.
};

// A binary format in the manner of IEEE 754. Without an infinity, overflow gives NaN.
struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  Specials specials = Specials::kIeee;

  int MinExponent() const {
    return (specials == Specials::kMinusZeroIsNan ? 1 : 2) - (1 << (exponent_bits - 1));
  }
  int MaxExponent() const {
    return MinExponent() + (1 << exponent_bits) - (specials == Specials::kIeee ? 3 : 2);
  }
  uint32_t SignBit() const { return 1U << (exponent_bits + fraction_bits); }
  // The code after the largest finite one.
  uint32_t Overflow() const {
    if (specials == Specials::kIeee) return SignBit() - (1U << fraction_bits);
    return specials == Specials::kHighestIsNan ? SignBit() - 1 : SignBit();
  }

  // Subnormals count as the lowest normal exponent.
  int ExponentOf(double magnitude) const {
    const auto field = static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52 & 0x7FF);
    return std::clamp(field - 1023, MinExponent(), MaxExponent());
  }

  uint32_t Encode(double value) const {
    if (std::isnan(value)) {
      return specials == Specials::kIeee ? Overflow() | 1U << (fraction_bits - 1) : Overflow();
    }
    const int exponent = ExponentOf(value);
    const double units = std::nearbyint(std::abs(value) * PowerOfTwo(fraction_bits - exponent));
    // The leading one, and a carry out of the fraction, add to the exponent field.
    const double code = (exponent - MinExponent()) * PowerOfTwo(fraction_bits) + units;
    if (code == 0 && specials == Specials::kMinusZeroIsNan) return 0;
    return (std::signbit(value) ? SignBit() : 0) |
           static_cast<uint32_t>(std::min<double>(code, Overflow()));
  }

  double Decode(uint32_t bits) const {
    const uint32_t code = bits & (SignBit() - 1);
    const bool is_nan = specials == Specials::kMinusZeroIsNan ? bits == SignBit()
                        : specials == Specials::kHighestIsNan ? code == Overflow()
                                                              : code > Overflow();
    if (is_nan) return std::numeric_limits<double>::quiet_NaN();
    const int above_lowest = std::max(static_cast<int>(code >> fraction_bits) - 1, 0);
    const double magnitude = code == Overflow()
                                 ? std::numeric_limits<double>::infinity()
                                 : (code - (above_lowest << fraction_bits)) *
                                       PowerOfTwo(MinExponent() + above_lowest - fraction_bits);
    return bits & SignBit() ? -magnitude : magnitude;
  }
};

std::optional<FloatFormat> FormatOf(DataType type) {
  switch (type) {
    case DataType::kF16:
      return FloatFormat{5, 10};
    case DataType::kBf16:
      return FloatFormat{8, 7};
    case DataType::kF32:
      return FloatFormat{8, 23};
    case DataType::kF8E4M3:
      return FloatFormat{4, 3, Specials::kHighestIsNan};
    case DataType::kF8E4M3Fnuz:
      return FloatFormat{4, 3, Specials::kMinusZeroIsNan};
    case DataType::kI8:
    case DataType::kI32:
    case DataType::kU8:
    case DataType::kF4E2M1x2:
    case DataType::kF8E8M0:
      break;
  }
  return std::nullopt;
}

uint32_t Encode(DataType type, double value) {
  const std::optional<FloatFormat> format = FormatOf(type);
  return format ? format->Encode(value) : static_cast<uint32_t>(std::llrint(value));
}

double Decode(DataType type, uint32_t bits) {
  if (const std::optional<FloatFormat> format = FormatOf(type)) return format->Decode(bits);
  if (type == DataType::kI32) return static_cast<int32_t>(bits);
  if (type == DataType::kI8) return static_cast<int8_t>(bits);
  return static_cast<uint8_t>(bits);  // Pairs of e2m1 and e8m0 scales count as their codes.
}

// Most of the suite's data has 16 bits, and is read many times.
template <DataType kType>
double DecodeByTable(const uint8_t* bytes) {
  static const std::vector<double> values = [] {
    std::vector<double> all(1 << 16);
    for (uint32_t bits = 0; bits < all.size(); ++bits) all[bits] = Decode(kType, bits);
    return all;
  }();
  return values[bytes[0] | bytes[1] << 8];
}

}  // namespace

int64_t ElementCount(const Shape& shape) {
  // The other extents of an empty tensor may be large enough to overflow.
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

std::string ShapeText(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

Shape CoordinateOf(int64_t index, const Shape& shape) {
  Shape coordinate(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    coordinate[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return coordinate;
}

bool IsFloat(DataType type) { return FormatOf(type).has_value(); }

double RoundTo(DataType type, double value) { return Decode(type, Encode(type, value)); }

double UnitInLastPlace(DataType type, double magnitude) {
  const FloatFormat format = FormatOf(type).value();
  return PowerOfTwo(format.ExponentOf(magnitude) - format.fraction_bits);
}

HostTensor::HostTensor(DataType type, Shape shape)
    : type_(type), shape_(std::move(shape)), bytes_(ElementCount(shape_) * SizeOf(type)) {}

HostTensor::HostTensor(DataType type, Shape shape, std::span<const double> values)
    : HostTensor(type, std::move(shape)) {
  for (int64_t i = 0; i < size(); ++i) Set(i, values[i]);
}

uint32_t HostTensor::Bits(int64_t index) const {
  uint32_t bits = 0;
  std::memcpy(&bits, &bytes_[index * SizeOf(type_)], SizeOf(type_));
  return bits;
}

double HostTensor::Get(int64_t index) const {
  if (type_ == DataType::kBf16) return DecodeByTable<DataType::kBf16>(&bytes_[2 * index]);
  if (type_ == DataType::kF16) return DecodeByTable<DataType::kF16>(&bytes_[2 * index]);
  return Decode(type_, Bits(index));
}

void HostTensor::Set(int64_t index, double value) {
  const uint32_t bits = Encode(type_, value);
  std::memcpy(&bytes_[index * SizeOf(type_)], &bits, SizeOf(type_));
}

std::vector<double> HostTensor::Values() const {
  std::vector<double> values(size());
  for (int64_t i = 0; i < size(); ++i) values[i] = Get(i);
  return values;
}

HostTensor HostTensor::Transposed() const {
  const int64_t rows = shape_.at(0);
  const int64_t columns = shape_.at(1);
  const int width = SizeOf(type_);
  HostTensor result(type_, {columns, rows});
  for (int64_t i = 0; i < size(); ++i) {
    std::memcpy(&result.bytes_[(i % columns * rows + i / columns) * width], &bytes_[i * width],
                width);
  }
  return result;
}

}  // namespace lockstep::conformance
