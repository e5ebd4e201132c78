#include "tools/bench/random_matrix.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "common/data_type.h"
#include "common/layout.h"
#include "conformance/random.h"
#include "conformance/tensor.h"

namespace lockstep::bench {
namespace {

constexpr uint64_t kSeed = 1;
constexpr int64_t kFewestGroups = 17;

struct Number {
  uint32_t code;
  double value;
};

Number Typed(DataType type, double value) {
  conformance::HostTensor tensor(type, {1});
  tensor.Set(0, value);
  return {tensor.Bits(0), tensor.Get(0)};
}

// A small float of that magnitude code, which must be finite.
Number SmallFloat(uint32_t magnitude, bool negative, int bits, int mantissa_bits, int bias) {
  const int exponent = static_cast<int>(magnitude >> mantissa_bits);
  const uint32_t one = 1U << mantissa_bits;
  const double value = std::ldexp(magnitude % one + (exponent > 0 ? one : 0),
                                  std::max(exponent, 1) - bias - mantissa_bits);
  // FNUZ has its NaN where the others have minus zero.
  if (!negative || magnitude == 0) return {magnitude, value};
  return {magnitude | 1U << (bits - 1), -value};
}

// Quantised operands fill their range; a few fp8 values are subnormal.
Number Draw(Element element, bool negative, conformance::Random& random) {
  const double sign = negative ? -1 : 1;
  switch (element) {
    case Element::kF16:
      return Typed(DataType::kF16, sign * std::abs(random.Normal()));
    case Element::kBf16:
      return Typed(DataType::kBf16, sign * std::abs(random.Normal()));
    case Element::kI8:
      return Typed(DataType::kI8, sign * random.Integer(0, 127));
    case Element::kE4m3:
    case Element::kE4m3Fnuz:
      return SmallFloat(126 - std::lround(126 * std::pow(random.Uniform(0, 1), 3)), negative, 8, 3,
                        element == Element::kE4m3 ? 7 : 8);
    case Element::kE2m1:
      return SmallFloat(random.Integer(0, 7), negative, 4, 1, 1);
    case Element::kF32Scale:
      return Typed(DataType::kF32, random.Uniform(0x1p-8, 0x1p-6));
    case Element::kE8m0Scale:
      break;
  }
  const int exponent = static_cast<int>(random.Integer(-4, -1));
  return {static_cast<uint32_t>(exponent + 127), std::ldexp(1, exponent)};
}

template <typename Code>
void EncodeAs(const uint32_t* codes, const uint8_t* choices, int64_t count, uint8_t* bytes) {
  for (int64_t i = 0; i < count; ++i) {
    const auto code = static_cast<Code>(codes[choices[i]]);
    std::memcpy(bytes + i * sizeof code, &code, sizeof code);
  }
}

}  // namespace

int BitsOf(Element element) {
  constexpr std::array kBits = {16, 16, 8, 8, 8, 4, 32, 8};
  return kBits.at(static_cast<size_t>(element));
}

RandomMatrix::RandomMatrix(std::string_view name, Element element, int64_t rows, int64_t columns,
                           int64_t distinct_elements)
    : bits_(BitsOf(element)), rows_(rows), columns_(columns) {
  const int64_t groups = std::max(kFewestGroups, distinct_elements / (kRowGroup * columns)) | 1;
  period_ = kRowGroup * std::min(groups, CeilDiv(rows, kRowGroup));

  // Values come in pairs of opposite sign, so that long sums do not drift.
  conformance::Random random(kSeed, name);
  for (int i = 0; i < kChoices; i += 2) {
    conformance::Random again = random;
    const Number positive = Draw(element, false, random);
    const Number negative = Draw(element, true, again);
    codes_[i] = positive.code;
    values_[i] = positive.value;
    codes_[i + 1] = negative.code;
    values_[i + 1] = negative.value;
  }

  std::mt19937_64 engine(random.Integer(0, std::numeric_limits<int32_t>::max()));
  choices_.resize(period_ * columns);
  for (size_t i = 0; i < choices_.size(); i += sizeof(uint64_t)) {
    const uint64_t bits = engine();
    std::memcpy(&choices_[i], &bits, sizeof bits);
  }
}

void RandomMatrix::Values(int64_t row, int64_t first_column, std::span<double> values) const {
  const uint8_t* choices = Choices(row) + first_column;
  for (size_t i = 0; i < values.size(); ++i) values[i] = values_[choices[i]];
}

void RandomMatrix::Encode(int64_t row, uint8_t* bytes) const {
  const uint8_t* choices = Choices(row);
  if (bits_ == 32) {
    EncodeAs<uint32_t>(codes_.data(), choices, columns_, bytes);
  } else if (bits_ == 16) {
    EncodeAs<uint16_t>(codes_.data(), choices, columns_, bytes);
  } else if (bits_ == 8) {
    EncodeAs<uint8_t>(codes_.data(), choices, columns_, bytes);
  } else {
    for (int64_t i = 0; i < columns_; i += 2) {
      bytes[i / 2] = codes_[choices[i]] | (i + 1 < columns_ ? codes_[choices[i + 1]] << 4 : 0);
    }
  }
}

}  // namespace lockstep::bench
