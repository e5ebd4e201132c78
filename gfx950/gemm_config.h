// gfx950's GEMM kernels and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/layout.h"
#include "gfx950/chip.h"

namespace lockstep::gfx950 {

inline constexpr GemmTiling kLargeTile = {.m = 256,
                                          .n = 256,
                                          .waves_m = 2,
                                          .waves_n = 2,
                                          .slots = 2,
                                          .needs_alignment = true,
                                          .percent_of_peak = 95};
inline constexpr GemmTiling kWideTile = {.m = 128,
                                         .n = 256,
                                         .waves_m = 2,
                                         .waves_n = 2,
                                         .slots = 3,
                                         .needs_alignment = true,
                                         .percent_of_peak = 85};
inline constexpr GemmTiling kSmallTile = {.m = 128,
                                          .n = 128,
                                          .waves_m = 2,
                                          .waves_n = 2,
                                          .slots = 4,
                                          .needs_alignment = true,
                                          .percent_of_peak = 65};
inline constexpr GemmTiling kUnalignedTile = {.m = 128,
                                              .n = 128,
                                              .waves_m = 2,
                                              .waves_n = 2,
                                              .slots = 2,
                                              .needs_alignment = false,
                                              .percent_of_peak = 30};

// An operand lies in LDS as it does in memory. If k runs down its rows, the reads transpose it.
struct OperandPlan {
  GemmOperand operand;
  FragmentLayout fragment;

  constexpr int ReadBytes() const { return operand.k_is_row ? 8 : kChunkBytes; }

  constexpr TileLayout Layout() const {
    // The rows that one phase of a read touches, as the row bits in which they differ, and the
    // bytes that it takes from each.
    int row_bits = 0b1111;
    int granule = kChunkBytes;
    if (operand.k_is_row) {
      // 32 lanes: a block for each of two groups, or two blocks side by side for one.
      const int second_group = fragment.extent == 16 ? LaneK() : 0;
      row_bits = (BlockRows() - 1) | second_group;
      granule = fragment.extent * operand.element_bytes;
    }
    // Rows shorter than a line of banks are already apart from their neighbour.
    if (operand.RowBytes() < kLdsLineBytes) row_bits &= ~1;
    return {.rows = operand.Rows(),
            .row_bytes = operand.RowBytes(),
            .swizzle = Swizzle::Of(row_bits, granule)};
  }

  // Where a lane's first read points, for a wave that starts at row or column `first`.
  constexpr Coord LaneOrigin(int lane, int first) const {
    const int k = fragment.Group(lane) * LaneK();
    if (!operand.k_is_row) return operand.At(first + fragment.Index(lane), k);
    const int lanes_per_row = 16 / BlockRows();
    return operand.At(first + fragment.Index(lane) / 16 * 16, k + lane % 16 / lanes_per_row) +
           Coord{0, lane % lanes_per_row * 8};
  }

  // From there to a read of the fragment at `index`.
  constexpr Coord ReadOrigin(int index, int half, int read) const {
    const int byte = read * ReadBytes();
    const int k_byte = half * kGemmHalfBytes +
                       byte / kChunkBytes * kChunkBytes * fragment.Groups() + byte % kChunkBytes;
    return operand.At(index, k_byte / operand.element_bytes);
  }

 private:
  constexpr int LaneK() const { return kChunkBytes / operand.element_bytes; }
  constexpr int BlockRows() const { return 8 / operand.element_bytes; }
};

constexpr OperandPlan PlanA(const GemmConfig& config) {
  return {config.A(), MfmaLayout(config.instruction.m)};
}
constexpr OperandPlan PlanB(const GemmConfig& config) {
  return {config.B(), MfmaLayout(config.instruction.n)};
}

constexpr int Threads(const GemmConfig& config) { return config.tile.Waves() * kWaveSize; }
constexpr int SlotBytes(const GemmConfig& config) {
  return PlanA(config).Layout().Bytes() + PlanB(config).Layout().Bytes();
}
constexpr int LdsBytes(const GemmConfig& config) { return config.tile.slots * SlotBytes(config); }

}  // namespace lockstep::gfx950

// The wide tile is built only for the layout of inference: activations [m, k] and weights [n, k].
#define LOCKSTEP_GFX950_GEMM_TILES(X, name, ...)                               \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_256x256, __VA_ARGS__, .tile = kLargeTile) \
  X(name##_128x256_nt, .trans_b = true, __VA_ARGS__, .tile = kWideTile)        \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_128x128, __VA_ARGS__, .tile = kSmallTile) \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_unaligned, __VA_ARGS__, .tile = kUnalignedTile)

// The kernel table, which drives instantiation, selection and tests. The 16x16 instructions come
// first, and so are the default, because they draw less power.
#define LOCKSTEP_GFX950_GEMM_KERNELS(X)                                                           \
  LOCKSTEP_GFX950_GEMM_TILES(X, gemm_f16, .input = DataType::kF16, .instruction = {16, 16, 32})   \
  LOCKSTEP_GFX950_GEMM_TILES(X, gemm_bf16, .input = DataType::kBf16, .instruction = {16, 16, 32}) \
  LOCKSTEP_GFX950_GEMM_TILES(X, gemm_i8, .input = DataType::kI8, .instruction = {16, 16, 64})     \
  LOCKSTEP_GFX950_GEMM_TILES(X, gemm_i8_mfma32, .input = DataType::kI8, .instruction = {32, 32, 32})
