// The device buffers of one job.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "common/data_type.h"
#include "conformance/device_buffer.h"
#include "tools/bench/random_matrix.h"

namespace lockstep::bench {

// Where the bytes of a matrix go. The default is row-major.
struct Layout {
  // The offset of byte `c` of row `r`, with rows of `width` bytes after padding.
  int64_t (*offset)(int64_t r, int64_t c, int64_t width) = nullptr;
  int run_bytes = 1;       // This many bytes of a row stay together.
  int row_multiple = 1;    // Rows are added to reach a multiple of this.
  int width_multiple = 1;  // And zero bytes to each row.
};

// Tiles of kRows rows by kBytes bytes, each row-major, side by side.
template <int kRows, int kBytes>
inline constexpr Layout kTiled = {.offset =
                                      [](int64_t r, int64_t c, int64_t width) {
                                        return r / kRows * kRows * width +
                                               c / kBytes * kRows * kBytes + r % kRows * kBytes +
                                               c % kBytes;
                                      },
                                  .run_bytes = kBytes,
                                  .row_multiple = kRows,
                                  .width_multiple = kBytes};

// A row-major result in device memory.
struct Output {
  uint8_t* data = nullptr;
  DataType type = DataType::kBf16;
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t RowBytes() const { return columns * SizeOf(type); }
};

// After a failure pointers are null, and status() has the first error.
class JobMemory {
 public:
  const absl::Status& status() const { return status_; }

  void* Upload(const RandomMatrix& matrix, const Layout& layout = {});
  void* UploadTransposed(const RandomMatrix& matrix);
  void* Upload(std::span<const int32_t> values);
  void* Zeros(int64_t bytes);
  // Every element starts as poison, which tells a check what was written. `spare_rows` follow.
  Output Poisoned(DataType type, int64_t rows, int64_t columns, int64_t spare_rows = 0);
  // Copies of `pattern`, the last of which may be cut short.
  uint8_t* Repeat(std::span<const uint8_t> pattern, int64_t bytes);

 private:
  std::vector<conformance::DeviceBuffer> buffers_;
  absl::Status status_;
};

}  // namespace lockstep::bench
