#include "conformance/gemm/storage.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/data_type.h"
#include "conformance/device_buffer.h"

namespace lockstep::conformance {
namespace {

constexpr std::array kE2m1Magnitudes = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};

// Copies each element to the index that `place` gives for its row and column.
template <typename Place>
void Scatter(const HostTensor& from, HostTensor& to, Place place) {
  const int64_t columns = from.shape()[1];
  const int size = SizeOf(from.type());
  for (int64_t i = 0; i < from.size(); ++i) {
    std::copy_n(&from.bytes()[i * size], size, &to.bytes()[place(i / columns, i % columns) * size]);
  }
}

int64_t RoundUp(int64_t value, int64_t step) { return (value + step - 1) / step * step; }

}  // namespace

double E2m1Value(int code) { return (code < 8 ? 1 : -1) * kE2m1Magnitudes.at(code % 8); }

HostTensor PackE2m1(const HostTensor& values) {
  HostTensor pairs(DataType::kF4E2M1x2, {values.shape()[0], values.shape()[1] / 2});
  for (int64_t i = 0; i < values.size(); ++i) {
    const double value = values.Get(i);
    const auto code = std::ranges::find(kE2m1Magnitudes, std::abs(value)) - kE2m1Magnitudes.begin();
    pairs.bytes()[i / 2] |= (code + (std::signbit(value) ? 8 : 0)) << (i % 2 * 4);
  }
  return pairs;
}

HostTensor InTiles(const HostTensor& stored, GemmTiles tiles, bool k_is_row) {
  HostTensor tiled = stored;
  if (tiles == GemmTiles()) return tiled;
  const int64_t r = tiles.extent;
  const int64_t p = tiles.depth;
  const int64_t columns = stored.shape()[1];
  if (k_is_row) {
    Scatter(stored, tiled, [=](int64_t k, int64_t x) {
      return (k / p * (columns / r) + x / r) * r * p + k % p * r + x % r;
    });
  } else {
    Scatter(stored, tiled, [=](int64_t x, int64_t k) {
      return (x / r * (columns / p) + k / p) * r * p + x % r * p + k % p;
    });
  }
  return tiled;
}

HostTensor InScaleOrder(const HostTensor& scales, ScaleOrder order, int64_t pad) {
  const HostTensor from = order == ScaleOrder::kTransposed ? scales.Transposed() : scales;
  const bool is_tiled = order == ScaleOrder::kTiled32x4;
  const bool is_interleaved = order == ScaleOrder::kInterleaved32x8;
  const int64_t width = RoundUp(from.shape()[1] + pad, is_tiled ? 4 : is_interleaved ? 8 : 1);
  HostTensor stored(from.type(),
                    {RoundUp(from.shape()[0], is_tiled || is_interleaved ? 32 : 1), width});
  std::ranges::fill(stored.bytes(), kPoison);
  Scatter(from, stored, [=](int64_t x, int64_t b) {
    if (is_tiled) return x / 32 * 32 * width + b / 4 * 128 + x % 32 * 4 + b % 4;
    if (!is_interleaved) return x * width + b;
    return x / 32 * 32 * width + b / 8 * 256 + b % 4 * 64 + x % 16 * 4 + b / 4 % 2 * 2 + x / 16 % 2;
  });
  return stored;
}

}  // namespace lockstep::conformance
