#include "tools/bench/job_memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/layout.h"
#include "tools/bench/platform.h"

namespace lockstep::bench {
namespace {

constexpr int64_t kConstantPatternBytes = 4 << 20;

std::vector<uint8_t> Constant(uint8_t value, int64_t bytes) {
  return std::vector<uint8_t>(std::min(bytes, kConstantPatternBytes), value);
}

}  // namespace

uint8_t* JobMemory::Repeat(std::span<const uint8_t> pattern, int64_t bytes) {
  if (!status_.ok() || bytes == 0) return nullptr;
  absl::StatusOr<conformance::DeviceBuffer> buffer = conformance::DeviceBuffer::Allocate(bytes);
  status_ = buffer.ok() ? FillRepeating(*buffer, pattern) : buffer.status();
  if (!status_.ok()) return nullptr;
  return buffers_.emplace_back(*std::move(buffer)).data();
}

void* JobMemory::Upload(const RandomMatrix& matrix, const Layout& layout) {
  const int64_t rows = CeilDiv(matrix.rows(), layout.row_multiple) * layout.row_multiple;
  const int64_t width = CeilDiv(matrix.row_bytes(), layout.width_multiple) * layout.width_multiple;
  std::vector<uint8_t> pattern(matrix.period() * width);
  std::vector<uint8_t> row(width);
  for (int64_t r = 0; r < matrix.period(); ++r) {
    if (layout.offset == nullptr) {
      matrix.Encode(r, &pattern[r * width]);
      continue;
    }
    matrix.Encode(r, row.data());
    for (int64_t c = 0; c < width; c += layout.run_bytes) {
      std::memcpy(&pattern[layout.offset(r, c, width)], &row[c], layout.run_bytes);
    }
  }
  return Repeat(pattern, rows * width);
}

void* JobMemory::UploadTransposed(const RandomMatrix& matrix) {
  const int64_t size = matrix.row_bytes() / matrix.columns();
  std::vector<uint8_t> bytes(matrix.rows() * matrix.row_bytes());
  std::vector<uint8_t> row(matrix.row_bytes());
  for (int64_t r = 0; r < matrix.rows(); ++r) {
    matrix.Encode(r, row.data());
    for (int64_t c = 0; c < matrix.columns(); ++c) {
      std::memcpy(&bytes[(c * matrix.rows() + r) * size], &row[c * size], size);
    }
  }
  return Repeat(bytes, std::ssize(bytes));
}

void* JobMemory::Upload(std::span<const int32_t> values) {
  return Repeat({reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()},
                static_cast<int64_t>(values.size_bytes()));
}

void* JobMemory::Zeros(int64_t bytes) { return Repeat(Constant(0, bytes), bytes); }

Output JobMemory::Poisoned(DataType type, int64_t rows, int64_t columns, int64_t spare_rows) {
  const int64_t bytes = (rows + spare_rows) * columns * SizeOf(type);
  return {Repeat(Constant(conformance::kPoison, bytes), bytes), type, rows, columns};
}

}  // namespace lockstep::bench
