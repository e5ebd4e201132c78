// gfx950's GEMM kernels and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/gemm_table.h"
#include "common/layout.h"
#include "gfx950/chip.h"

namespace lockstep::gfx950 {

inline constexpr int kMemoryBytesPerCycle = 10;

inline constexpr GemmTiling kLargeTile = {.m = 256, .n = 256, .slots = 2, .step_cycles = 2100};
inline constexpr GemmTiling kWideTile = {.m = 128, .n = 256, .slots = 3, .step_cycles = 1300};
inline constexpr GemmTiling kMiddleTile = {.m = 128, .n = 192, .slots = 3, .step_cycles = 1100};
inline constexpr GemmTiling kSmallTile = {.m = 128, .n = 128, .slots = 4, .step_cycles = 900};
inline constexpr GemmTiling kFlatTile = {.m = 64, .n = 128, .slots = 4, .step_cycles = 750};
inline constexpr GemmTiling kSkinnyTile = {
    .m = 32, .n = 128, .waves_m = 1, .waves_n = 4, .slots = 4, .step_cycles = 650};
inline constexpr GemmTiling kUnalignedTile = {
    .m = 128, .n = 128, .slots = 2, .loader = GemmLoader::kUnaligned, .step_cycles = 1900};

// An operand lies in LDS as it does in memory. If k runs down its rows, the reads transpose it.
struct OperandPlan {
  GemmOperand operand;
  FragmentLayout fragment;
  int run_bytes = kChunkBytes;  // The groups of lanes take turns along k, this many bytes each.

  constexpr int ReadBytes() const { return operand.k_is_row ? 8 : run_bytes; }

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
    const int k_byte =
        half * kGemmHalfBytes + byte / run_bytes * run_bytes * fragment.Groups() + byte % run_bytes;
    return operand.At(index, k_byte / operand.element_bytes);
  }

 private:
  constexpr int LaneK() const { return run_bytes / operand.element_bytes; }
  constexpr int BlockRows() const { return 8 / operand.element_bytes; }
};

constexpr OperandPlan PlanA(const GemmConfig& config) {
  return {config.A(), MfmaLayout(config.instruction.m), config.MfmaRunBytes()};
}
constexpr OperandPlan PlanB(const GemmConfig& config) {
  return {config.B(), MfmaLayout(config.instruction.n), config.MfmaRunBytes()};
}

constexpr int Threads(const GemmConfig& config) { return config.tile.Waves() * kWaveSize; }
constexpr int SlotBytes(const GemmConfig& config) {
  return PlanA(config).Layout().Bytes() + PlanB(config).Layout().Bytes() +
         config.ScaleBytes(Threads(config));
}
constexpr int LdsBytes(const GemmConfig& config) {
  return Max(config.tile.slots * SlotBytes(config), config.EpilogueBytes());
}

}  // namespace lockstep::gfx950

// The kernel table, which drives instantiation, selection and tests. It has a part for each code
// object. Of equally fast kernels the earlier is chosen, so i8 defaults to the 16x16 instruction,
// which draws less power.
#define LOCKSTEP_GFX950_GEMM_16_BIT(X)                                          \
  LOCKSTEP_GEMM_TILES_ALL_AND_UNALIGNED(X, gemm_f16, .input = DataType::kF16,   \
                                        .instruction = {16, 16, 32})            \
  LOCKSTEP_GEMM_TILES_ALL_AND_UNALIGNED(X, gemm_bf16, .input = DataType::kBf16, \
                                        .instruction = {16, 16, 32})
#define LOCKSTEP_GFX950_GEMM_NARROW(X)                                                             \
  LOCKSTEP_GEMM_TILES_ALL_AND_UNALIGNED(X, gemm_i8, .input = DataType::kI8,                        \
                                        .instruction = {16, 16, 64})                               \
  LOCKSTEP_GEMM_TILES_ALL_AND_UNALIGNED(X, gemm_i8_mfma32, .input = DataType::kI8,                 \
                                        .instruction = {32, 32, 32})                               \
  LOCKSTEP_GEMM_GENERAL(X, gemm_i8_k32_pack2, .input = DataType::kI8, .instruction = {16, 16, 32}, \
                        .k_pack = 2)                                                               \
  LOCKSTEP_GEMM_GENERAL(X, gemm_i8_k32_pack1, .input = DataType::kI8, .instruction = {16, 16, 32}) \
  LOCKSTEP_GEMM_TILES_FP8(X, gemm_e4m3, .input = DataType::kF8E4M3, .instruction = {32, 32, 64})   \
  LOCKSTEP_GEMM_GENERAL(X, gemm_e4m3_k32_pack2, .input = DataType::kF8E4M3,                        \
                        .instruction = {16, 16, 32}, .k_pack = 2)                                  \
  LOCKSTEP_GEMM_GENERAL(X, gemm_e4m3_k32_pack1, .input = DataType::kF8E4M3,                        \
                        .instruction = {16, 16, 32})                                               \
  LOCKSTEP_GEMM_TILES_FOREIGN(X, gemm_e4m3fnuz, .input = DataType::kF8E4M3Fnuz,                    \
                              .instruction = {16, 16, 32}, .k_pack = 2)                            \
  LOCKSTEP_GEMM_TILES_MX(X, gemm_mxfp8, .input = DataType::kF8E4M3, .instruction = {32, 32, 64},   \
                         .scaling = StepScaling::kMx)                                              \
  LOCKSTEP_GEMM_TILES_MX(X, gemm_mxfp4, .input = DataType::kF4E2M1x2, .instruction = {32, 32, 64}, \
                         .scaling = StepScaling::kMx)
#define LOCKSTEP_GFX950_GEMM_BLOCK_SCALED(X)                                             \
  LOCKSTEP_GEMM_TILES_BLOCK(X, gemm_block_e4m3, .input = DataType::kF8E4M3,              \
                            .instruction = {32, 32, 64}, .scaling = StepScaling::kBlock) \
  LOCKSTEP_GEMM_TILES_RARE(X, gemm_block_e4m3fnuz, .input = DataType::kF8E4M3Fnuz,       \
                           .instruction = {16, 16, 32}, .k_pack = 2,                     \
                           .scaling = StepScaling::kBlock)
#define LOCKSTEP_GFX950_GEMM_KERNELS(X) \
  LOCKSTEP_GFX950_GEMM_16_BIT(X)        \
  LOCKSTEP_GFX950_GEMM_NARROW(X)        \
  LOCKSTEP_GFX950_GEMM_BLOCK_SCALED(X)
