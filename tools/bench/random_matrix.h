// Seeded random operands that stay cheap at any size.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace lockstep::bench {

enum class Element : uint8_t {
  kF16,
  kBf16,
  kI8,
  kE4m3,
  kE4m3Fnuz,
  kE2m1,
  kF32Scale,
  kE8m0Scale,
};

int BitsOf(Element element);

// Each element is one of 256 random values, and the rows of a tall matrix repeat. The period is an
// odd multiple of kRowGroup, and at least 17 of them, so neighbouring tiles never look alike.
class RandomMatrix {
 public:
  // No layout mixes rows from different groups of this many.
  static constexpr int64_t kRowGroup = 32;
  static constexpr int64_t kDefaultDistinctElements = 2 << 20;

  RandomMatrix() = default;
  // Matrices of different names are independent.
  RandomMatrix(std::string_view name, Element element, int64_t rows, int64_t columns,
               int64_t distinct_elements = kDefaultDistinctElements);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  int64_t row_bytes() const { return (columns_ * bits_ + 7) / 8; }
  int64_t period() const { return period_; }

  // Rows past the end exist too, as padding.
  double Value(int64_t row, int64_t column) const { return values_[Choices(row)[column]]; }
  void Values(int64_t row, int64_t first_column, std::span<double> values) const;
  // Writes row_bytes(). Of two 4-bit elements the first is the low one.
  void Encode(int64_t row, uint8_t* bytes) const;

 private:
  static constexpr int kChoices = 256;

  const uint8_t* Choices(int64_t row) const { return &choices_[row % period_ * columns_]; }

  int bits_ = 0;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t period_ = kRowGroup;
  std::array<uint32_t, kChoices> codes_ = {};
  std::array<double, kChoices> values_ = {};
  std::vector<uint8_t> choices_;
};

}  // namespace lockstep::bench
