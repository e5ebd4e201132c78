// gfx1250's GEMM kernels and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/layout.h"
#include "gfx1250/chip.h"

namespace lockstep::gfx1250 {

// Tensor DMA takes any alignment, so there are no separate kernels for unaligned operands.
inline constexpr GemmTiling kLargeTile = {
    .m = 256, .n = 256, .waves_m = 2, .waves_n = 2, .slots = 3, .percent_of_peak = 95};
inline constexpr GemmTiling kWideTile = {
    .m = 128, .n = 256, .waves_m = 2, .waves_n = 2, .slots = 3, .percent_of_peak = 80};
inline constexpr GemmTiling kSmallTile = {
    .m = 128, .n = 128, .waves_m = 2, .waves_n = 2, .slots = 3, .percent_of_peak = 60};

// An operand lies in LDS as it does in memory, with padded rows. If k runs down its rows, the reads
// transpose it.
struct OperandPlan {
  GemmOperand operand;
  // The two halves of the wave take turns along k, this many bytes each. A and B must agree.
  int run_bytes = 0;
  FragmentLayout fragment = kWmmaLayout;

  constexpr int ReadBytes() const { return run_bytes; }

  // A phase of a read takes 16 bytes from each of 16 rows, or 32 from each of 8 when it transposes
  // 16-bit elements. Padding by that much puts them side by side in the banks.
  constexpr TileLayout Layout() const {
    return {.rows = operand.Rows(),
            .row_bytes = operand.RowBytes(),
            .pad_bytes = operand.k_is_row ? fragment.extent * operand.element_bytes : kChunkBytes};
  }

  // Where a lane's first read points, for a wave that starts at row or column `first`.
  constexpr Coord LaneOrigin(int lane, int first) const {
    const int k = fragment.Group(lane) * run_bytes / operand.element_bytes;
    const int i = fragment.Index(lane);
    if (!operand.k_is_row) return operand.At(first + i, k);
    if (operand.element_bytes == 2) return operand.At(first + i / 8 * 8, k + i % 8);
    return operand.At(first + i / 4 % 2 * 8, k + i % 4 + i / 8 * 4);
  }

  // From there to a read of the fragment at `index`.
  constexpr Coord ReadOrigin(int index, int half, int read) const {
    const int k_byte = half * kGemmHalfBytes + read * fragment.Groups() * run_bytes;
    return operand.At(index, k_byte / operand.element_bytes);
  }
};

// A transposing read gives a lane eight elements; a plain one could give it a whole chunk.
constexpr int RunBytes(const GemmConfig& config) {
  return config.A().k_is_row || config.B().k_is_row ? 8 * SizeOf(config.input) : kChunkBytes;
}
constexpr OperandPlan PlanA(const GemmConfig& config) { return {config.A(), RunBytes(config)}; }
constexpr OperandPlan PlanB(const GemmConfig& config) { return {config.B(), RunBytes(config)}; }

constexpr int Threads(const GemmConfig& config) { return config.tile.Waves() * kWaveSize; }
constexpr int SlotBytes(const GemmConfig& config) {
  return PlanA(config).Layout().Bytes() + PlanB(config).Layout().Bytes();
}
constexpr int LdsBytes(const GemmConfig& config) { return config.tile.slots * SlotBytes(config); }

// What all the workgroups that fit on one WGP can have asked the tensor DMA unit for.
constexpr int BytesInFlight(const GemmConfig& config) {
  const int step_bytes = (config.tile.m + config.tile.n) * kGemmStepBytes;
  return kLdsBytes / LdsBytes(config) * (config.tile.slots - 1) * step_bytes;
}

}  // namespace lockstep::gfx1250

// The wide tile is built only for the layout of inference: activations [m, k] and weights [n, k].
#define LOCKSTEP_GFX1250_GEMM_TILES(X, name, ...)                              \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_256x256, __VA_ARGS__, .tile = kLargeTile) \
  X(name##_128x256_nt, .trans_b = true, __VA_ARGS__, .tile = kWideTile)        \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_128x128, __VA_ARGS__, .tile = kSmallTile)

// The kernel table, which drives instantiation, selection and tests.
#define LOCKSTEP_GFX1250_GEMM_KERNELS(X)                                                           \
  LOCKSTEP_GFX1250_GEMM_TILES(X, gemm_f16, .input = DataType::kF16, .instruction = {16, 16, 32})   \
  LOCKSTEP_GFX1250_GEMM_TILES(X, gemm_bf16, .input = DataType::kBf16, .instruction = {16, 16, 32}) \
  LOCKSTEP_GFX1250_GEMM_TILES(X, gemm_i8, .input = DataType::kI8, .instruction = {16, 16, 64})
