// What the checks of all operators share: finding the written part of an output, and judging it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "conformance/support/device_buffer.h"
#include "conformance/support/operands.h"
#include "conformance/support/tensor.h"

namespace lockstep::bench {

// A row-major result in device memory.
struct Output {
  // The view's elements, in rows of that length.
  static Output Of(const conformance::View& view, int64_t columns);
  // A new one. Every element starts as poison, which tells a check what was written.
  static Output Poisoned(conformance::Operands& operands, const std::string& name, DataType type,
                         int64_t rows, int64_t columns);

  // Fills it with huge finite numbers instead of NaN, for a call that rewrites every NaN.
  absl::Status PoisonWithoutNan();

  int64_t RowBytes() const { return columns * SizeOf(type); }
  // From that element on.
  absl::Status Read(int64_t row, int64_t column, std::span<uint8_t> bytes) const;

  uint8_t* data = nullptr;
  DataType type = DataType::kBf16;
  int64_t rows = 0;
  int64_t columns = 0;
  uint8_t poison = conformance::kPoison;  // Each byte of what was not written.
};

struct CheckOptions {
  // The part of the output that must have been written; less than 1 after a sampled launch.
  double least_share = 1;
  // Multiplications that the reference may spend. Beyond that, it compares an even selection.
  int64_t budget = int64_t{1} << 31;
};

struct CheckReport {
  int64_t elements = 0;
  int64_t written = 0;
  int64_t compared = 0;
  bool last_written = false;  // The last row and column: an edge tile, or the longest causal one.
  double worst_error = 0;     // As a share of that element's bound.
  double rms_error = 0;       // Relative to the reference's RMS.
};

// How an implementation narrows f32 to 16 bits.
enum class Rounding : uint8_t { kNearest, kTowardZero };

// The largest relative error of one rounding. f32 may truncate, as the matrix units do.
double Roundoff(DataType type, Rounding rounding);

// A rectangle of an output that one workgroup writes entirely or not at all.
struct Block {
  int64_t row = 0;
  int64_t column = 0;
  conformance::HostTensor values;
};

// An even selection of the blocks that are no longer all poison, with the first and the last of
// them. Fails if there are too few. Of a huge output, only the bands of 16 rows whose first row
// was written are read.
absl::StatusOr<std::vector<Block>> ReadWrittenBlocks(const Output& output, int64_t block_rows,
                                                     int64_t block_columns, int64_t element_cost,
                                                     const CheckOptions& options,
                                                     CheckReport& report);

// Holds each element to its bound, and all together to an RMS limit. The bounds are worst cases,
// so on long sums it is the RMS that notices a small part gone missing.
class Comparison {
 public:
  explicit Comparison(CheckReport& report) : report_(report) {}

  absl::Status Add(int64_t row, int64_t column, double actual, double expected, double bound);
  absl::Status Finish(double rms_limit);

 private:
  CheckReport& report_;
  double error_squares_ = 0;
  double expected_squares_ = 0;
};

}  // namespace lockstep::bench
