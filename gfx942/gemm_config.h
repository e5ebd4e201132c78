// gfx942's GEMM kernels and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/layout.h"
#include "gfx942/chip.h"

namespace lockstep::gfx942 {

inline constexpr GemmTiling kLargeTile = {.m = 256,
                                          .n = 256,
                                          .waves_m = 2,
                                          .waves_n = 2,
                                          .slots = 1,
                                          .needs_alignment = true,
                                          .percent_of_peak = 95};
inline constexpr GemmTiling kWideTile = {.m = 128,
                                         .n = 256,
                                         .waves_m = 2,
                                         .waves_n = 2,
                                         .slots = 1,
                                         .needs_alignment = true,
                                         .percent_of_peak = 88};
inline constexpr GemmTiling kSmallTile = {.m = 128,
                                          .n = 128,
                                          .waves_m = 2,
                                          .waves_n = 2,
                                          .slots = 1,
                                          .needs_alignment = true,
                                          .percent_of_peak = 75};
inline constexpr GemmTiling kUnalignedTile = {.m = 128,
                                              .n = 128,
                                              .waves_m = 2,
                                              .waves_n = 2,
                                              .slots = 1,
                                              .needs_alignment = false,
                                              .percent_of_peak = 40};

// In LDS, k always runs along the rows: an operand stored the other way is transposed by its copy.
// A lane reads one chunk per fragment, which feeds two MFMAs.
struct OperandPlan {
  GemmOperand operand;
  FragmentLayout fragment = kMfmaLayout;

  static constexpr int ReadBytes() { return kChunkBytes; }

  constexpr TileLayout Layout() const {
    // A phase of a read takes a chunk from each of eight adjacent rows. A phase of a transposing
    // write takes one from every fourth or eighth row.
    const Swizzle for_reads = Swizzle::Of(0b000111, kChunkBytes);
    const Swizzle for_writes = Swizzle::Of(0b111000, kChunkBytes);
    return {.rows = operand.extent,
            .row_bytes = kGemmStepBytes,
            .swizzle = operand.k_is_row ? for_reads ^ for_writes : for_reads};
  }

  // Where a lane's first read points, for a wave that starts at row or column `first`.
  constexpr Coord LaneOrigin(int lane, int first) const {
    return {first + fragment.Index(lane), fragment.Group(lane) * kChunkBytes};
  }

  // From there to the fragment at `index`.
  static constexpr Coord ReadOrigin(int index, int half, int /*read*/) {
    return {index, half * kGemmHalfBytes};
  }
};

constexpr OperandPlan PlanA(const GemmConfig& config) { return {config.A()}; }
constexpr OperandPlan PlanB(const GemmConfig& config) { return {config.B()}; }

constexpr int Threads(const GemmConfig& config) { return config.tile.Waves() * kWaveSize; }
constexpr int LdsBytes(const GemmConfig& config) {
  return (config.tile.m + config.tile.n) * kGemmStepBytes;
}

}  // namespace lockstep::gfx942

// The wide tile is built only for the layout of inference: activations [m, k] and weights [n, k].
#define LOCKSTEP_GFX942_GEMM_TILES(X, name, ...)                               \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_256x256, __VA_ARGS__, .tile = kLargeTile) \
  X(name##_128x256_nt, .trans_b = true, __VA_ARGS__, .tile = kWideTile)        \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_128x128, __VA_ARGS__, .tile = kSmallTile) \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_unaligned, __VA_ARGS__, .tile = kUnalignedTile)

// The kernel table, which drives instantiation, selection and tests.
#define LOCKSTEP_GFX942_GEMM_KERNELS(X)                                                           \
  LOCKSTEP_GFX942_GEMM_TILES(X, gemm_f16, .input = DataType::kF16, .instruction = {16, 16, 16})   \
  LOCKSTEP_GFX942_GEMM_TILES(X, gemm_bf16, .input = DataType::kBf16, .instruction = {16, 16, 16}) \
  LOCKSTEP_GFX942_GEMM_TILES(X, gemm_i8, .input = DataType::kI8, .instruction = {16, 16, 32})
