// gfx942's GEMM kernels and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/gemm_table.h"
#include "common/layout.h"
#include "gfx942/chip.h"

namespace lockstep::gfx942 {

inline constexpr int kMemoryBytesPerCycle = 7;

// LDS holds one step. The slots are sets of registers, into which later steps are being fetched.
inline constexpr GemmTiling kLargeTile = {.m = 256, .n = 256, .step_cycles = 4200};
inline constexpr GemmTiling kWideTile = {.m = 128, .n = 256, .step_cycles = 2200};
inline constexpr GemmTiling kMiddleTile = {.m = 128, .n = 192, .step_cycles = 1750};
inline constexpr GemmTiling kSmallTile = {.m = 128, .n = 128, .step_cycles = 1400};
inline constexpr GemmTiling kFlatTile = {.m = 64, .n = 128, .slots = 2, .step_cycles = 900};
inline constexpr GemmTiling kSkinnyTile = {
    .m = 32, .n = 128, .waves_m = 1, .waves_n = 4, .slots = 2, .step_cycles = 800};
// For operands that are widened, where even rows of zeros cost time.
inline constexpr GemmTiling kThinTile = {
    .m = 16, .n = 128, .waves_m = 1, .waves_n = 4, .slots = 2, .step_cycles = 500};
inline constexpr GemmTiling kUnalignedTile = {
    .m = 128, .n = 128, .loader = GemmLoader::kUnaligned, .step_cycles = 2600};

// In LDS, k always runs along the rows: an operand stored the other way is transposed by its copy.
// A lane reads one chunk per fragment, which feeds two MFMAs, or else half a chunk at a time.
struct OperandPlan {
  GemmOperand operand;
  int run_bytes = kChunkBytes;
  FragmentLayout fragment = kMfmaLayout;

  constexpr int ReadBytes() const { return run_bytes; }

  constexpr TileLayout Layout() const {
    // A phase of a short read takes a run from each of 16 rows, and no swizzle is that fine.
    if (run_bytes < kChunkBytes) return {operand.extent, kGemmStepBytes, run_bytes};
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
    return {first + fragment.Index(lane), fragment.Group(lane) * run_bytes};
  }

  // From there to the fragment at `index`.
  constexpr Coord ReadOrigin(int index, int half, int read) const {
    return {index, half * kGemmHalfBytes + read * fragment.Groups() * run_bytes};
  }
};

constexpr OperandPlan PlanA(const GemmConfig& config) {
  return {config.A(), config.MfmaRunBytes()};
}
constexpr OperandPlan PlanB(const GemmConfig& config) {
  return {config.B(), config.MfmaRunBytes()};
}

constexpr int Threads(const GemmConfig& config) { return config.tile.Waves() * kWaveSize; }
constexpr int TileBytes(const GemmConfig& config) {
  return Max(config.EpilogueBytes(), PlanA(config).Layout().Bytes() +
                                         PlanB(config).Layout().Bytes() +
                                         config.ScaleBytes(Threads(config)));
}
inline constexpr int kMxfp4TableBytes = 256 * kChunkBytes;  // A chunk for each code of a scale.
constexpr int LdsBytes(const GemmConfig& config) {
  return TileBytes(config) + (config.input == DataType::kF4E2M1x2 ? kMxfp4TableBytes : 0);
}

}  // namespace lockstep::gfx942

// The kernel table, which drives instantiation, selection and tests. It has a part for each code
// object. Of equally fast kernels the earlier is chosen.
#define LOCKSTEP_GFX942_GEMM_16_BIT(X)                                            \
  LOCKSTEP_GEMM_TILES_ALL_AND_UNALIGNED(X, gemm_f16, .input = DataType::kF16,     \
                                        .instruction = {16, 16, 16}, .k_pack = 2) \
  LOCKSTEP_GEMM_TILES_ALL_AND_UNALIGNED(X, gemm_bf16, .input = DataType::kBf16,   \
                                        .instruction = {16, 16, 16}, .k_pack = 2)
#define LOCKSTEP_GFX942_GEMM_TILES_MX(X, name, ...)                  \
  LOCKSTEP_GEMM_NT(X, name##_16x128, __VA_ARGS__, .tile = kThinTile) \
  LOCKSTEP_GEMM_TILES_RARE(X, name, __VA_ARGS__)
#define LOCKSTEP_GFX942_GEMM_NARROW(X)                                                         \
  LOCKSTEP_GEMM_TILES_ALL_AND_UNALIGNED(X, gemm_i8, .input = DataType::kI8,                    \
                                        .instruction = {16, 16, 32}, .k_pack = 2)              \
  LOCKSTEP_GEMM_GENERAL(X, gemm_i8_pack1, .input = DataType::kI8, .instruction = {16, 16, 32}) \
  LOCKSTEP_GEMM_TILES_FP8(X, gemm_e4m3fnuz, .input = DataType::kF8E4M3Fnuz,                    \
                          .instruction = {16, 16, 32}, .k_pack = 2)                            \
  LOCKSTEP_GEMM_NT(X, gemm_e4m3fnuz_128x256, .input = DataType::kF8E4M3Fnuz,                   \
                   .instruction = {16, 16, 32}, .k_pack = 2, .tile = kWideTile)                \
  LOCKSTEP_GEMM_GENERAL(X, gemm_e4m3fnuz_pack1, .input = DataType::kF8E4M3Fnuz,                \
                        .instruction = {16, 16, 32})                                           \
  LOCKSTEP_GEMM_TILES_FOREIGN(X, gemm_e4m3, .input = DataType::kF8E4M3,                        \
                              .instruction = {16, 16, 32}, .k_pack = 2)                        \
  LOCKSTEP_GFX942_GEMM_TILES_MX(X, gemm_mxfp8, .input = DataType::kF8E4M3,                     \
                                .instruction = {16, 16, 16}, .k_pack = 4,                      \
                                .scaling = StepScaling::kMx)                                   \
  LOCKSTEP_GFX942_GEMM_TILES_MX(X, gemm_mxfp4, .input = DataType::kF4E2M1x2,                   \
                                .instruction = {16, 16, 16}, .k_pack = 8,                      \
                                .scaling = StepScaling::kMx)
#define LOCKSTEP_GFX942_GEMM_BLOCK_SCALED(X)                                        \
  LOCKSTEP_GEMM_TILES_BLOCK(X, gemm_block_e4m3fnuz, .input = DataType::kF8E4M3Fnuz, \
                            .instruction = {16, 16, 32}, .k_pack = 2,               \
                            .scaling = StepScaling::kBlock)                         \
  LOCKSTEP_GEMM_TILES_RARE(X, gemm_block_e4m3, .input = DataType::kF8E4M3,          \
                           .instruction = {16, 16, 32}, .k_pack = 2,                \
                           .scaling = StepScaling::kBlock)
#define LOCKSTEP_GFX942_GEMM_KERNELS(X) \
  LOCKSTEP_GFX942_GEMM_16_BIT(X)        \
  LOCKSTEP_GFX942_GEMM_NARROW(X)        \
  LOCKSTEP_GFX942_GEMM_BLOCK_SCALED(X)
