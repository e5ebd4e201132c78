// gfx950's GEMM kernels and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/table.h"
#include "gfx950/kernels/chip.h"

namespace lockstep::gfx950 {

inline constexpr GemmTiling kTile256x256 = {.m = 256, .n = 256, .slots = 2, .step_cycles = 2100};
// Block-scaled sums must lie in VGPRs, so a tile this large takes eight waves.
inline constexpr GemmTiling kTile192x256 = {
    .m = 192, .n = 256, .waves_n = 4, .slots = 2, .step_cycles = 1750};
inline constexpr GemmTiling kTile128x256 = {.m = 128, .n = 256, .slots = 3, .step_cycles = 1300};
inline constexpr GemmTiling kTile128x192 = {.m = 128, .n = 192, .slots = 3, .step_cycles = 1100};
inline constexpr GemmTiling kTile128x128 = {.m = 128, .n = 128, .slots = 4, .step_cycles = 900};
inline constexpr GemmTiling kTile64x128 = {.m = 64, .n = 128, .slots = 4, .step_cycles = 750};
inline constexpr GemmTiling kTile32x128 = {
    .m = 32, .n = 128, .waves_m = 1, .waves_n = 4, .slots = 4, .step_cycles = 650};
inline constexpr GemmTiling kUnalignedTile = {
    .m = 128, .n = 128, .slots = 2, .loader = GemmLoader::kUnaligned, .step_cycles = 1900};
inline constexpr GemmTiling kGeneralTile = {
    .m = 64, .n = 64, .loader = GemmLoader::kGeneral, .step_cycles = 5000};

inline constexpr GemmTiling kStream16x32 = StreamedTile(16, 32, /*waves=*/8, /*slots=*/3);
// For MXFP4 weights, whose steps are half a cache line. With more rows L2 would lose the other
// half.
inline constexpr GemmTiling kStream16x64 = StreamedTile(16, 64, 4, 2);
inline constexpr GemmTiling kStream16x128 = StreamedTile(16, 128, 4, 1);
inline constexpr GemmTiling kStream32x64 = StreamedTile(32, 64, 4, 2);
inline constexpr GemmTiling kStream64x128 = StreamedTile(64, 128, 4, 1);

// A phase of a read takes a chunk from each of 16 rows, and for the middle eight the next one.
// Short rows share a line of banks.
constexpr TileLayout StreamedLayout(int row_bytes) {
  return {kStreamedRows, row_bytes, 0,
          row_bytes < kGemmStepBytes
              ? Swizzle::Of(0b1000, 2 * kChunkBytes)
              : Swizzle::Of(0b1111 & -(kLdsLineBytes / row_bytes), kChunkBytes)};
}

// An operand lies in LDS as it does in memory. If k runs down its rows, the reads transpose it.
struct OperandPlan {
  GemmOperand operand;
  FragmentLayout fragment;
  int run_bytes = kChunkBytes;  // The groups of lanes alternate along k, this many bytes each.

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
  if (config.tile.Streams()) return config.tile.Waves() * StreamLds(config, kWaveSize).bytes;
  return Max(config.tile.slots * SlotBytes(config), config.EpilogueBytes());
}

}  // namespace lockstep::gfx950

// The kernel table, which drives instantiation, selection and tests; table.h has the notation.
// Of the instructions for i8, 16x16 comes first and so is the default: it draws less power.
#define LOCKSTEP_GEMM_COLUMNS(X, name, kind, a, b, c, d, e, f, g)                 \
  LOCKSTEP_GEMM_CELL_##a(X, name##_256x256, kind, kTile256x256)                   \
      LOCKSTEP_GEMM_CELL_##b(X, name##_128x256, kind, kTile128x256)               \
          LOCKSTEP_GEMM_CELL_##c(X, name##_128x128, kind, kTile128x128)           \
              LOCKSTEP_GEMM_CELL_##d(X, name##_128x192, kind, kTile128x192)       \
                  LOCKSTEP_GEMM_CELL_##e(X, name##_64x128, kind, kTile64x128)     \
                      LOCKSTEP_GEMM_CELL_##f(X, name##_32x128, kind, kTile32x128) \
                          LOCKSTEP_GEMM_GENERAL(X, name, kind)                    \
                              LOCKSTEP_GEMM_CELL_##g(X, name##_unaligned, kind, kUnalignedTile)

// clang-format off
//                                    MMA     k_      m: 256  128  128  128  64   32   un-
//       name            input        mn  k   pack    n: 256  256  128  192  128  128  aligned
#define LOCKSTEP_GEMM_16_BIT_ROWS(ROW, X)                                                   \
  ROW(X, f16,            kF16,        16, 32, 1, kNone,  ALL, NT,  ALL, NT,  NT,  NT,  ALL) \
  ROW(X, bf16,           kBf16,       16, 32, 1, kNone,  ALL, NT,  ALL, NT,  NT,  NT,  ALL)
#define LOCKSTEP_GEMM_NARROW_ROWS(ROW, X)                                                   \
  ROW(X, i8,             kI8,         16, 64, 1, kNone,  ALL, NT,  ALL, NT,  NT,  NT,  ALL) \
  ROW(X, i8_mfma32,      kI8,         32, 32, 1, kNone,  ALL, NT,  ALL, NT,  NT,  NT,  ALL) \
  ROW(X, i8_k32_pack2,   kI8,         16, 32, 2, kNone,     ,    ,    ,    ,    ,    ,    ) \
  ROW(X, i8_k32_pack1,   kI8,         16, 32, 1, kNone,     ,    ,    ,    ,    ,    ,    ) \
  ROW(X, e4m3,           kF8E4M3,     32, 64, 1, kNone,  NT,     , ALL, NT,  NT,  NT,     ) \
  ROW(X, e4m3_k32_pack2, kF8E4M3,     16, 32, 2, kNone,     ,    ,    ,    ,    ,    ,    ) \
  ROW(X, e4m3_k32_pack1, kF8E4M3,     16, 32, 1, kNone,     ,    ,    ,    ,    ,    ,    ) \
  ROW(X, e4m3fnuz,       kF8E4M3Fnuz, 16, 32, 2, kNone,  NT,     , NT,     ,    , NT,     ) \
  ROW(X, mxfp8,          kF8E4M3,     32, 64, 1, kMx,    NT,     ,    , NT,  NT,  NT,     ) \
  ROW(X, mxfp4,          kF4E2M1x2,   32, 64, 1, kMx,    NT,     ,    , NT,  NT,  NT,     )
#define LOCKSTEP_GEMM_BLOCK_SCALED_ROWS(ROW, X)                                                 \
  LOCKSTEP_GEMM_CELL_NT(X, gemm_block_e4m3_192x256, (kF8E4M3, 32, 64, 1, kBlock), kTile192x256) \
  ROW(X, block_e4m3,     kF8E4M3,     32, 64, 1, kBlock,    , NT,     , NT,  NT,  NT,     )     \
  ROW(X, block_e4m3fnuz, kF8E4M3Fnuz, 16, 32, 2, kBlock,    ,    , NT,     ,    , NT,     )

//                                                  MMA  k_      m: 16   16   16   32   64   gen-
//       name              A            B            k    pack    n: 32   64   128  64   128  eral
#define LOCKSTEP_GEMM_STREAM_ROWS(ROW, X)                                                          \
  ROW(X, f16,              kF16,        kF16,        32,  1, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, bf16,             kBf16,       kBf16,       32,  1, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, i8,               kI8,         kI8,         64,  1, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, e4m3,             kF8E4M3,     kF8E4M3,     128, 1, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, block_e4m3,       kF8E4M3,     kF8E4M3,     128, 1, kBlock, YES,    , YES, YES,    ,    ) \
  ROW(X, mxfp8,            kF8E4M3,     kF8E4M3,     128, 1, kMx,    YES,    , YES, YES,    ,    ) \
  ROW(X, mxfp4,            kF4E2M1x2,   kF4E2M1x2,   128, 1, kMx,    YES,    , YES, YES,    ,    )
#define LOCKSTEP_GEMM_WEIGHT_ONLY_ROWS(ROW, X)                                                     \
  ROW(X, f16_by_e4m3,      kF16,        kF8E4M3,     32,  1, kBlock, YES,    , YES, YES, YES, YES) \
  ROW(X, f16_by_e4m3fnuz,  kF16,        kF8E4M3Fnuz, 32,  1, kBlock,    ,    ,    , YES,    , YES) \
  ROW(X, f16_by_mxfp4,     kF16,        kF4E2M1x2,   32,  1, kMx,       , YES,    , YES,    , YES) \
  ROW(X, bf16_by_e4m3,     kBf16,       kF8E4M3,     32,  1, kBlock, YES,    , YES, YES, YES, YES) \
  ROW(X, bf16_by_e4m3fnuz, kBf16,       kF8E4M3Fnuz, 32,  1, kBlock,    ,    ,    , YES,    , YES) \
  ROW(X, bf16_by_mxfp4,    kBf16,       kF4E2M1x2,   32,  1, kMx,    YES, YES,    , YES, YES, YES)
// clang-format on
