#include "conformance/support/tensor.h"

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

// The value of each code, for a type of 8 or 16 bits. Inputs are read many times.
const std::vector<double>& ValuesOfCodes(DataType type) {
  static const std::vector<std::vector<double>> tables = [] {
    std::vector<std::vector<double>> all;
    while (const int bytes = SizeOf(static_cast<DataType>(all.size()))) {
      std::vector<double> values(bytes < 4 ? 1 << 8 * bytes : 0);
      for (uint32_t code = 0; code < values.size(); ++code)
        values[code] = Decode(static_cast<DataType>(all.size()), code);
      all.push_back(std::move(values));
    }
    return all;
  }();
  return tables[static_cast<size_t>(type)];
}

template <typename Code>
Code Load(const std::vector<uint8_t>& bytes, int64_t index) {
  Code code = 0;
  std::memcpy(&code, &bytes[index * sizeof code], sizeof code);
  return code;
}

template <typename Code>
void Store(Code code, std::vector<uint8_t>& bytes, int64_t index) {
  std::memcpy(&bytes[index * sizeof code], &code, sizeof code);
}

}  // namespace

int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

int64_t ElementCount(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count = SaturatingProduct(count, extent);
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
    : type_(type),
      shape_(std::move(shape)),
      size_(ElementCount(shape_)),
      period_(size_),
      bytes_(size_ * SizeOf(type)) {}

HostTensor::HostTensor(DataType type, Shape shape, std::span<const double> values)
    : HostTensor(type, std::move(shape)) {
  for (int64_t i = 0; i < size(); ++i) Set(i, values[i]);
}

uint32_t HostTensor::Bits(int64_t index) const {
  if (index >= period_) index %= period_;
  if (SizeOf(type_) == 1) return bytes_[index];
  return SizeOf(type_) == 2 ? Load<uint16_t>(bytes_, index) : Load<uint32_t>(bytes_, index);
}

double HostTensor::Get(int64_t index) const {
  return SizeOf(type_) == 4 ? Decode(type_, Bits(index)) : ValuesOfCodes(type_)[Bits(index)];
}

void HostTensor::Get(int64_t first, std::span<double> values) const {
  if (values.empty()) return;
  const int64_t count = std::ssize(values);
  const std::vector<double>& table = ValuesOfCodes(type_);
  first %= period_;
  if (table.empty() || first + count > period_) {
    for (int64_t i = 0; i < count; ++i) values[i] = Get(first + i);
  } else if (SizeOf(type_) == 1) {
    for (int64_t i = 0; i < count; ++i) values[i] = table[bytes_[first + i]];
  } else {
    for (int64_t i = 0; i < count; ++i) values[i] = table[Load<uint16_t>(bytes_, first + i)];
  }
}

void HostTensor::Set(int64_t index, double value) { SetBits(index, Encode(type_, value)); }

void HostTensor::SetBits(int64_t index, uint32_t bits) {
  if (SizeOf(type_) == 1) {
    bytes_[index] = bits;
  } else if (SizeOf(type_) == 2) {
    Store<uint16_t>(bits, bytes_, index);
  } else {
    Store(bits, bytes_, index);
  }
}

std::vector<double> HostTensor::Values() const {
  std::vector<double> values(size_);
  Get(0, values);
  return values;
}

HostTensor HostTensor::Transposed() const {
  const int64_t rows = shape_.at(0);
  const int64_t columns = shape_.at(1);
  HostTensor result(type_, {columns, rows});
  for (int64_t i = 0; i < size_; ++i) result.SetBits(i % columns * rows + i / columns, Bits(i));
  return result;
}

HostTensor Resized(HostTensor tensor, Shape shape) {
  tensor.size_ = ElementCount(shape);
  tensor.shape_ = std::move(shape);
  tensor.period_ = std::min(tensor.period_, tensor.size_);
  tensor.bytes_.resize(tensor.period_ * SizeOf(tensor.type_));
  return tensor;
}

HostTensor RepeatedByte(uint8_t byte, DataType type, const Shape& shape) {
  constexpr int64_t kPatternBytes = 4 << 20;
  HostTensor pattern(type, {std::min(ElementCount(shape), kPatternBytes / SizeOf(type))});
  std::ranges::fill(pattern.bytes(), byte);
  return Resized(std::move(pattern), shape);
}

HostTensor IndexTensor(std::span<const int32_t> indices) {
  HostTensor tensor(DataType::kI32, {std::ssize(indices)});
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetBits(i, indices[i]);
  return tensor;
}

}  // namespace lockstep::conformance
