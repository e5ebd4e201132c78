// gfx1250's GEMM kernels and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/table.h"
#include "gfx1250/kernels/chip.h"

namespace lockstep::gfx1250 {

// The copies take any alignment, so there are no separate kernels for unaligned operands.
constexpr GemmTiling ByTensorDma(GemmTiling tile) {
  tile.loader = GemmLoader::kTensor;
  return tile;
}

inline constexpr GemmTiling kTile256x256 =
    ByTensorDma({.m = 256, .n = 256, .slots = 4, .step_cycles = 1000});
inline constexpr GemmTiling kTile128x256 =
    ByTensorDma({.m = 128, .n = 256, .slots = 5, .step_cycles = 720});
inline constexpr GemmTiling kTile128x192 =
    ByTensorDma({.m = 128, .n = 192, .slots = 6, .step_cycles = 620});
inline constexpr GemmTiling kTile128x128 =
    ByTensorDma({.m = 128, .n = 128, .slots = 6, .step_cycles = 500});
inline constexpr GemmTiling kTile64x128 =
    ByTensorDma({.m = 64, .n = 128, .slots = 7, .step_cycles = 380});
inline constexpr GemmTiling kTile32x128 =
    ByTensorDma({.m = 32, .n = 128, .waves_m = 1, .waves_n = 4, .slots = 7, .step_cycles = 330});
inline constexpr GemmTiling kGeneralTile = {
    .m = 64, .n = 64, .loader = GemmLoader::kGeneral, .step_cycles = 5000};

inline constexpr GemmTiling kStream16x32 = StreamedTile(16, 32, /*waves=*/8, /*slots=*/3);
inline constexpr GemmTiling kStream16x128 = StreamedTile(16, 128, 4, 1);
inline constexpr GemmTiling kStream32x64 = StreamedTile(32, 64, 4, 2);
inline constexpr GemmTiling kStream64x128 = StreamedTile(64, 128, 4, 1);

// A phase of a read takes a chunk from each of 16 rows.
constexpr TileLayout StreamedLayout(int row_bytes) {
  return {kStreamedRows, row_bytes, kChunkBytes};
}

// An operand lies in LDS as it does in memory, with padding. If k runs down its rows, the reads
// transpose it.
struct OperandPlan {
  GemmOperand operand;
  // The two halves of the wave alternate along k, this many bytes each. A and B must agree.
  int run_bytes = 0;
  bool is_pipelined = false;
  bool takes_tiles = false;
  // A slot holds one step of all rows, or two steps of half of them, which tensor DMA moves in half
  // as many requests. The halves then take turns, so that each step still frees one slot:
  //   fill   0  1    2    3    4
  //   half   0  1    0    1    0
  //   steps  0  0-1  1-2  2-3  3-4
  int steps = 1;
  FragmentLayout fragment = kWmmaLayout;

  constexpr int ReadBytes() const { return run_bytes; }
  constexpr int SlotRows() const { return operand.Rows() / steps; }
  constexpr int SlotRowBytes() const { return operand.RowBytes() * steps; }
  constexpr int SlotBytes() const { return Layout().Bytes() / steps; }
  constexpr int BytesOf(int rows) const { return rows * SlotBytes() / SlotRows(); }

  // Of the first `steps` slots. A phase of a read takes 16 bytes from each of 16 rows, or 32 from
  // each of 8 when it transposes 16-bit elements. Padding by that much puts them side by side in
  // the banks. Once in 256 bytes is enough, and serves preshuffled tiles of every depth too.
  constexpr TileLayout Layout() const {
    if (operand.k_is_row) {
      return {operand.Rows(), operand.RowBytes(), fragment.extent * operand.element_bytes};
    }
    const int row_bytes = is_pipelined ? 256 : kGemmStepBytes;
    return {operand.Rows() * SlotRowBytes() / row_bytes, row_bytes, kChunkBytes};
  }

  // Where element k of row or column `index` lies in that layout, unless it is preshuffled.
  constexpr Coord At(int index, int k) const {
    const Coord at = operand.At(index, k);
    const int rows = Layout().row_bytes / SlotRowBytes();
    return {at.row / rows, at.row % rows * SlotRowBytes() + at.byte};
  }

  // Where a lane's first read points, for a wave that starts at row or column `first`.
  constexpr Coord LaneOrigin(int lane, int first) const {
    const int k = fragment.Group(lane) * run_bytes / operand.element_bytes;
    const int i = fragment.Index(lane);
    if (!operand.k_is_row) return At(first + i, k);
    if (operand.element_bytes == 2) return At(first + i / 8 * 8, k + i % 8);
    return At(first + i / 4 % 2 * 8, k + i % 4 + i / 8 * 4);
  }

  // From there to a read of the fragment at `index`.
  constexpr Coord ReadOrigin(int index, int half, int read) const {
    const int k_byte = half * kGemmHalfBytes + read * fragment.Groups() * run_bytes;
    return At(index, k_byte / operand.element_bytes);
  }
};

// A transposing read gives a lane eight elements; a plain one could give it a whole chunk.
constexpr int RunBytes(const GemmConfig& config) {
  return config.A().k_is_row || config.B().k_is_row ? 8 * SizeOf(config.input) : kChunkBytes;
}
constexpr OperandPlan PlanOf(const GemmConfig& config, GemmOperand operand) {
  const bool is_pipelined = config.tile.loader == GemmLoader::kTensor;
  return {.operand = operand,
          .run_bytes = RunBytes(config),
          .is_pipelined = is_pipelined,
          .takes_tiles = is_pipelined && !config.trans_a && config.trans_b};
}
constexpr OperandPlan PlanA(const GemmConfig& config) {
  OperandPlan plan = PlanOf(config, config.A());
  if (plan.is_pipelined && !config.trans_a && config.tile.m >= 128) plan.steps = 2;
  return plan;
}
constexpr OperandPlan PlanB(const GemmConfig& config) { return PlanOf(config, config.B()); }

constexpr int Threads(const GemmConfig& config) { return config.tile.Waves() * kWaveSize; }

// LDS holds a ring of slots for A, then one for B, then one for the scales, which does without a
// slot if there is no room for it.
constexpr int SlotsOfA(const GemmConfig& config) {
  return config.tile.slots + PlanA(config).steps - 1;
}
constexpr int RingOfB(const GemmConfig& config) {
  return SlotsOfA(config) * PlanA(config).SlotBytes();
}
constexpr int RingOfScales(const GemmConfig& config) {
  return RingOfB(config) + config.tile.slots * PlanB(config).SlotBytes();
}
constexpr int SlotsOfScales(const GemmConfig& config) {
  const int wanted = config.tile.slots * config.ScaleBytes(Threads(config));
  return config.tile.slots - (RingOfScales(config) + wanted > kLdsBytes ? 1 : 0);
}

constexpr int LdsBytes(const GemmConfig& config) {
  if (config.tile.Streams()) return config.tile.Waves() * StreamLds(config, kWaveSize).bytes;
  const int used =
      Max(RingOfScales(config) + SlotsOfScales(config) * config.ScaleBytes(Threads(config)),
          config.EpilogueBytes());
  if (config.tile.loader == GemmLoader::kGeneral) return used;
  return Max(used, LdsForTensorRequests(kTensorCopiesInFlight * kMostRequestsPerCopy));
}

}  // namespace lockstep::gfx1250

// The kernel table, which drives instantiation, selection and tests; table.h has the notation.
#define LOCKSTEP_GEMM_COLUMNS(X, name, kind, a, b, c, d, e, f)                    \
  LOCKSTEP_GEMM_CELL_##a(X, name##_256x256, kind, kTile256x256)                   \
      LOCKSTEP_GEMM_CELL_##b(X, name##_128x256, kind, kTile128x256)               \
          LOCKSTEP_GEMM_CELL_##c(X, name##_128x128, kind, kTile128x128)           \
              LOCKSTEP_GEMM_CELL_##d(X, name##_128x192, kind, kTile128x192)       \
                  LOCKSTEP_GEMM_CELL_##e(X, name##_64x128, kind, kTile64x128)     \
                      LOCKSTEP_GEMM_CELL_##f(X, name##_32x128, kind, kTile32x128) \
                          LOCKSTEP_GEMM_GENERAL(X, name, kind)

// clang-format off
//                                    MMA     k_       m: 256  128  128  128  64   32
//       name            input        mn  k   pack     n: 256  256  128  192  128  128
#define LOCKSTEP_GEMM_16_BIT_ROWS(ROW, X)                                               \
  ROW(X, f16,            kF16,        16, 32,  1, kNone,  ALL, NT,  ALL, NT,  NT,  NT ) \
  ROW(X, bf16,           kBf16,       16, 32,  1, kNone,  ALL, NT,  ALL, NT,  NT,  NT )
#define LOCKSTEP_GEMM_NARROW_ROWS(ROW, X)                                               \
  ROW(X, i8,             kI8,         16, 64,  1, kNone,  ALL, NT,  ALL, NT,  NT,  NT ) \
  ROW(X, e4m3,           kF8E4M3,     16, 64,  1, kNone,  NT,     , ALL, NT,  NT,  NT ) \
  ROW(X, e4m3fnuz,       kF8E4M3Fnuz, 16, 32,  1, kNone,  NT,     , NT,     ,    , NT ) \
  ROW(X, mxfp8,          kF8E4M3,     16, 128, 1, kMx,    NT,     ,    , NT,  NT,  NT ) \
  ROW(X, mxfp4,          kF4E2M1x2,   16, 128, 1, kMx,    NT,     ,    , NT,  NT,  NT )
#define LOCKSTEP_GEMM_BLOCK_SCALED_ROWS(ROW, X)                                         \
  ROW(X, block_e4m3,     kF8E4M3,     16, 128, 1, kBlock, NT,  NT,     , NT,  NT,  NT ) \
  ROW(X, block_e4m3fnuz, kF8E4M3Fnuz, 16, 32,  1, kBlock,    ,    ,    ,    , NT,  NT )

//                                                  MMA  k_      m: 16   16   16   32   64   gen-
//       name              A            B            k    pack    n: 32   64   128  64   128  eral
#define LOCKSTEP_GEMM_STREAM_ROWS(ROW, X)                                                          \
  ROW(X, f16,              kF16,        kF16,        32,  1, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, bf16,             kBf16,       kBf16,       32,  1, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, i8,               kI8,         kI8,         64,  1, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, e4m3,             kF8E4M3,     kF8E4M3,     64,  1, kNone,  YES,    , YES, YES,    ,    ) \
  ROW(X, block_e4m3,       kF8E4M3,     kF8E4M3,     128, 1, kBlock, YES,    , YES, YES,    ,    ) \
  ROW(X, mxfp8,            kF8E4M3,     kF8E4M3,     128, 1, kMx,    YES,    , YES, YES,    ,    ) \
  ROW(X, mxfp4,            kF4E2M1x2,   kF4E2M1x2,   128, 1, kMx,    YES,    , YES, YES,    ,    )
#define LOCKSTEP_GEMM_WEIGHT_ONLY_ROWS(ROW, X)                                                     \
  ROW(X, f16_by_e4m3,      kF16,        kF8E4M3,     32,  1, kBlock, YES,    , YES, YES, YES, YES) \
  ROW(X, f16_by_e4m3fnuz,  kF16,        kF8E4M3Fnuz, 32,  1, kBlock,    ,    ,    , YES,    , YES) \
  ROW(X, f16_by_mxfp4,     kF16,        kF4E2M1x2,   32,  1, kMx,       ,    , YES, YES,    , YES) \
  ROW(X, bf16_by_e4m3,     kBf16,       kF8E4M3,     32,  1, kBlock, YES,    , YES, YES, YES, YES) \
  ROW(X, bf16_by_e4m3fnuz, kBf16,       kF8E4M3Fnuz, 32,  1, kBlock,    ,    ,    , YES,    , YES) \
  ROW(X, bf16_by_mxfp4,    kBf16,       kF4E2M1x2,   32,  1, kMx,    YES,    , YES, YES, YES, YES)
// clang-format on
