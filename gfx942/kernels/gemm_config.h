// gfx942's GEMM kernels and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/table.h"
#include "gfx942/kernels/chip.h"

namespace lockstep::gfx942 {

// LDS holds one step. The slots are sets of registers, into which later steps are being fetched.
inline constexpr GemmTiling kTile256x256 = {.m = 256, .n = 256, .step_cycles = 4200};
// Block-scaled sums must lie in VGPRs, so a tile this large takes eight waves.
inline constexpr GemmTiling kTile192x256 = {.m = 192, .n = 256, .waves_n = 4, .step_cycles = 2900};
inline constexpr GemmTiling kTile128x256 = {.m = 128, .n = 256, .step_cycles = 2200};
inline constexpr GemmTiling kTile128x192 = {.m = 128, .n = 192, .step_cycles = 1750};
inline constexpr GemmTiling kTile128x128 = {.m = 128, .n = 128, .step_cycles = 1400};
inline constexpr GemmTiling kTile64x128 = {.m = 64, .n = 128, .slots = 2, .step_cycles = 900};
inline constexpr GemmTiling kTile32x128 = {
    .m = 32, .n = 128, .waves_m = 1, .waves_n = 4, .slots = 2, .step_cycles = 800};
// For operands that are widened, where even rows of zeros cost time.
inline constexpr GemmTiling kTile16x128 = {
    .m = 16, .n = 128, .waves_m = 1, .waves_n = 4, .slots = 2, .step_cycles = 500};
inline constexpr GemmTiling kUnalignedTile = {
    .m = 128, .n = 128, .loader = GemmLoader::kUnaligned, .step_cycles = 2600};
inline constexpr GemmTiling kGeneralTile = {
    .m = 64, .n = 64, .loader = GemmLoader::kGeneral, .step_cycles = 5000};

inline constexpr GemmTiling kStream16x32 = StreamedTile(16, 32, /*waves=*/8, /*slots=*/3);
// For MXFP4 weights, whose steps are half a cache line. With more rows L2 would lose the other
// half.
inline constexpr GemmTiling kStream16x64 = StreamedTile(16, 64, 4, 2);
inline constexpr GemmTiling kStream16x128 = StreamedTile(16, 128, 4, 1);
inline constexpr GemmTiling kStream32x64 = StreamedTile(32, 64, 4, 2);
inline constexpr GemmTiling kStream64x128 = StreamedTile(64, 128, 4, 1);

// A phase of a read takes a chunk from each of eight adjacent rows.
constexpr TileLayout StreamedLayout(int row_bytes) {
  return {kStreamedRows, row_bytes, 0, Swizzle::Of(row_bytes < 128 ? 0b110 : 0b111, kChunkBytes)};
}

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
  if (config.tile.Streams()) return config.tile.Waves() * StreamLds(config, kWaveSize).bytes;
  return Max(config.EpilogueBytes(), PlanA(config).Layout().Bytes() +
                                         PlanB(config).Layout().Bytes() +
                                         config.ScaleBytes(Threads(config)));
}
inline constexpr int kMxfp4TableBytes = 256 * kChunkBytes;  // A chunk for each code of a scale.
constexpr int LdsBytes(const GemmConfig& config) {
  return TileBytes(config) + (config.weights == DataType::kF4E2M1x2 ? kMxfp4TableBytes : 0);
}

}  // namespace lockstep::gfx942

// The kernel table, which drives instantiation, selection and tests; table.h has the notation.
// One tile of e4m3fnuz follows its row, so that it loses ties.
#define LOCKSTEP_GEMM_COLUMNS(X, name, kind, a, b, c, d, e, f, g, h)                       \
  LOCKSTEP_GEMM_CELL_##a(X, name##_16x128, kind, kTile16x128)                              \
      LOCKSTEP_GEMM_CELL_##b(X, name##_256x256, kind, kTile256x256)                        \
          LOCKSTEP_GEMM_CELL_##c(X, name##_128x256, kind, kTile128x256)                    \
              LOCKSTEP_GEMM_CELL_##d(X, name##_128x128, kind, kTile128x128)                \
                  LOCKSTEP_GEMM_CELL_##e(X, name##_128x192, kind, kTile128x192)            \
                      LOCKSTEP_GEMM_CELL_##f(X, name##_64x128, kind, kTile64x128)          \
                          LOCKSTEP_GEMM_CELL_##g(X, name##_32x128, kind, kTile32x128)      \
                              LOCKSTEP_GEMM_GENERAL(X, name, kind) LOCKSTEP_GEMM_CELL_##h( \
                                  X, name##_unaligned, kind, kUnalignedTile)

// clang-format off
//                                    MMA     k_      m: 16   256  128  128  128  64   32   un-
//       name            input        mn  k   pack    n: 128  256  256  128  192  128  128  aligned
#define LOCKSTEP_GEMM_16_BIT_ROWS(ROW, X)                                                        \
  ROW(X, f16,            kF16,        16, 16, 2, kNone,     , ALL, NT,  ALL, NT,  NT,  NT,  ALL) \
  ROW(X, bf16,           kBf16,       16, 16, 2, kNone,     , ALL, NT,  ALL, NT,  NT,  NT,  ALL)
#define LOCKSTEP_GEMM_NARROW_ROWS(ROW, X)                                                        \
  ROW(X, i8,             kI8,         16, 32, 2, kNone,     , ALL, NT,  ALL, NT,  NT,  NT,  ALL) \
  ROW(X, i8_pack1,       kI8,         16, 32, 1, kNone,     ,    ,    ,    ,    ,    ,    ,    ) \
  ROW(X, e4m3fnuz,       kF8E4M3Fnuz, 16, 32, 2, kNone,     , NT,     , ALL, NT,  NT,  NT,     ) \
  LOCKSTEP_GEMM_CELL_NT(X, gemm_e4m3fnuz_128x256, (kF8E4M3Fnuz, 16, 32, 2, kNone), kTile128x256) \
  ROW(X, e4m3fnuz_pack1, kF8E4M3Fnuz, 16, 32, 1, kNone,     ,    ,    ,    ,    ,    ,    ,    ) \
  ROW(X, e4m3,           kF8E4M3,     16, 32, 2, kNone,     , NT,     , NT,     ,    , NT,     ) \
  ROW(X, mxfp8,          kF8E4M3,     16, 16, 4, kMx,    NT,     ,    , NT,     ,    , NT,     ) \
  ROW(X, mxfp4,          kF4E2M1x2,   16, 16, 8, kMx,    NT,     ,    , NT,     ,    , NT,     )
#define LOCKSTEP_GEMM_BLOCK_SCALED_ROWS(ROW, X)                                                         \
  LOCKSTEP_GEMM_CELL_NT(X, gemm_block_e4m3fnuz_192x256, (kF8E4M3Fnuz, 16, 32, 2, kBlock), kTile192x256) \
  ROW(X, block_e4m3fnuz, kF8E4M3Fnuz, 16, 32, 2, kBlock,    ,    , NT,     , NT,  NT,  NT,     )        \
  ROW(X, block_e4m3,     kF8E4M3,     16, 32, 2, kBlock,    ,    ,    , NT,     ,    , NT,     )

//                                                  MMA  k_      m: 16   16   16   32   64   gen-
//       name              A            B            k    pack    n: 32   64   128  64   128  eral
#define LOCKSTEP_GEMM_STREAM_ROWS(ROW, X)                                                          \
  ROW(X, f16,              kF16,        kF16,        16,  2, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, bf16,             kBf16,       kBf16,       16,  2, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, i8,               kI8,         kI8,         32,  2, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, e4m3fnuz,         kF8E4M3Fnuz, kF8E4M3Fnuz, 32,  2, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, block_e4m3fnuz,   kF8E4M3Fnuz, kF8E4M3Fnuz, 32,  2, kBlock, YES,    , YES, YES,    ,    ) \
  ROW(X, mxfp8,            kF8E4M3,     kF8E4M3,     16,  4, kMx,    YES,    , YES,    ,    ,    ) \
  ROW(X, mxfp4,            kF4E2M1x2,   kF4E2M1x2,   16,  8, kMx,    YES,    , YES,    ,    ,    )
#define LOCKSTEP_GEMM_WEIGHT_ONLY_ROWS(ROW, X)                                                     \
  ROW(X, f16_by_e4m3fnuz,  kF16,        kF8E4M3Fnuz, 16,  1, kBlock, YES,    , YES, YES, YES, YES) \
  ROW(X, f16_by_e4m3,      kF16,        kF8E4M3,     16,  1, kBlock,    ,    ,    , YES,    , YES) \
  ROW(X, f16_by_mxfp4,     kF16,        kF4E2M1x2,   16,  1, kMx,       , YES,    , YES,    , YES) \
  ROW(X, bf16_by_e4m3fnuz, kBf16,       kF8E4M3Fnuz, 16,  1, kBlock, YES,    , YES, YES, YES, YES) \
  ROW(X, bf16_by_e4m3,     kBf16,       kF8E4M3,     16,  1, kBlock,    ,    ,    , YES,    , YES) \
  ROW(X, bf16_by_mxfp4,    kBf16,       kF4E2M1x2,   16,  1, kMx,    YES, YES,    , YES, YES, YES)
// clang-format on
