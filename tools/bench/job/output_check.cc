#include "tools/bench/job/output_check.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"

namespace lockstep::bench {
namespace {

using conformance::IsPoison;

constexpr int64_t kBandRows = 16;
constexpr int64_t kLargestFullRead = 32 << 20;

struct Place {
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
};

absl::StatusOr<std::vector<Place>> FindWritten(const Output& output, int64_t block_rows,
                                               int64_t block_columns) {
  const int64_t size = SizeOf(output.type);
  const int64_t width = output.RowBytes();
  std::vector<Place> places;
  std::vector<uint8_t> band(kBandRows * width);
  for (int64_t top = 0; top < output.rows; top += kBandRows) {
    const int64_t height = std::min(kBandRows, output.rows - top);
    if (output.rows * width > kLargestFullRead) {
      LOCKSTEP_RETURN_IF_ERROR(output.Read(top, 0, std::span(band).first(width)));
      if (IsPoison(std::span(band).first(width), output.poison)) continue;
    }
    LOCKSTEP_RETURN_IF_ERROR(output.Read(top, 0, std::span(band).first(height * width)));
    for (int64_t r = 0; r < height; r += block_rows) {
      for (int64_t c = 0; c < output.columns; c += block_columns) {
        const Place place = {top + r, c, std::min(block_rows, height - r),
                             std::min(block_columns, output.columns - c)};
        bool written = false;
        for (int64_t i = r; i < r + place.rows && !written; ++i) {
          written = !IsPoison(std::span(band).subspan(i * width + c * size, place.columns * size),
                              output.poison);
        }
        if (written) places.push_back(place);
      }
    }
  }
  return places;
}

absl::StatusOr<Block> ReadBlock(const Output& output, const Place& place) {
  const int64_t size = SizeOf(output.type);
  Block block = {place.row, place.column, {output.type, {place.rows, place.columns}}};
  for (int64_t i = 0; i < place.rows; ++i) {
    LOCKSTEP_RETURN_IF_ERROR(
        output.Read(place.row + i, place.column,
                    block.values.bytes().subspan(i * place.columns * size, place.columns * size)));
  }
  return block;
}

}  // namespace

Output Output::Of(const conformance::View& view, int64_t columns) {
  return {view.As<uint8_t>(), view.type, view.size() / columns, columns};
}

Output Output::Poisoned(conformance::Operands& operands, const std::string& name, DataType type,
                        int64_t rows, int64_t columns) {
  return {static_cast<uint8_t*>(operands.Output(name, type, {rows, columns})), type, rows, columns};
}

absl::Status Output::PoisonWithoutNan() {
  poison = 0x7B;
  return HipStatus(hipMemset(data, poison, rows * RowBytes()), "filling the output");
}

absl::Status Output::Read(int64_t row, int64_t column, std::span<uint8_t> bytes) const {
  return HipStatus(hipMemcpy(bytes.data(), data + row * RowBytes() + column * SizeOf(type),
                             bytes.size(), hipMemcpyDeviceToHost),
                   "reading the output");
}

double Roundoff(DataType type, Rounding rounding) {
  if (!conformance::IsFloat(type)) return 0;
  const double step = conformance::UnitInLastPlace(type, 1);
  return type != DataType::kF32 && rounding == Rounding::kNearest ? step / 2 : step;
}

absl::StatusOr<std::vector<Block>> ReadWrittenBlocks(const Output& output, int64_t block_rows,
                                                     int64_t block_columns, int64_t element_cost,
                                                     const CheckOptions& options,
                                                     CheckReport& report) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Place> places,
                            FindWritten(output, block_rows, block_columns));
  report.elements = output.rows * output.columns;
  for (const Place& place : places) report.written += place.rows * place.columns;
  const auto least = std::max<int64_t>(1, std::llround(options.least_share * report.elements));
  if (report.written < least) {
    return absl::DataLossError(
        absl::StrFormat("only %d of the output's %d elements were written; expected at least %d",
                        report.written, report.elements, least));
  }
  const Place& last = places.back();
  report.last_written =
      last.row + last.rows == output.rows && last.column + last.columns == output.columns;

  const int64_t affordable = options.budget / (block_rows * block_columns * element_cost);
  const int64_t count = std::min(std::ssize(places), std::max<int64_t>(2, affordable));
  std::vector<Block> blocks;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = i * (std::ssize(places) - 1) / std::max<int64_t>(1, count - 1);
    LOCKSTEP_ASSIGN_OR_RETURN(blocks.emplace_back(), ReadBlock(output, places[index]));
  }
  return blocks;
}

absl::Status Comparison::Add(int64_t row, int64_t column, double actual, double expected,
                             double bound) {
  ++report_.compared;
  if (std::isinf(expected) && actual == expected) return absl::OkStatus();
  const double error = std::abs(actual - expected);
  if (std::isnan(error) || error > bound) {
    return absl::DataLossError(
        absl::StrFormat("the output at row %d, column %d is %.9g; expected %.9g within %.3g", row,
                        column, actual, expected, bound));
  }
  if (error > 0) report_.worst_error = std::max(report_.worst_error, error / bound);
  error_squares_ += error * error;
  expected_squares_ += expected * expected;
  return absl::OkStatus();
}

absl::Status Comparison::Finish(double rms_limit) {
  report_.rms_error = error_squares_ == 0 ? 0 : std::sqrt(error_squares_ / expected_squares_);
  if (report_.rms_error <= rms_limit) return absl::OkStatus();
  return absl::DataLossError(absl::StrFormat(
      "the output's relative RMS error is %.3g; the limit is %.3g", report_.rms_error, rms_limit));
}

}  // namespace lockstep::bench
