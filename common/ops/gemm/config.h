// What host and device code agree on about a GEMM kernel.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/layout.h"

namespace lockstep {

// Each step of a main loop takes one cache line of k from every row of A and B.
inline constexpr int kGemmStepBytes = 128;
// Registers hold a step as two halves, so that one is read while the other is multiplied.
inline constexpr int kGemmHalfBytes = kGemmStepBytes / 2;

inline constexpr int kScaleBlock = 128;  // Both sides of a block of fp8 that shares an f32 scale.
inline constexpr int kMxBlock = 32;
// Block scales travel as dwords, and lie in LDS in groups of this many rows.
inline constexpr int kScaleGroupRows = 32;

// How a kernel's operands reach LDS, which decides the calls that it serves.
enum class GemmLoader : uint8_t {
  kAligned,    // 16-byte chunks with 32-bit offsets, in any tiles.
  kUnaligned,  // Any alignment, but no tiles.
  kTensor,     // Any alignment. Tiles only of 16 rows, and only if both operands run along k.
  kGeneral,    // Everything, transposes included, without a pipeline.
};

// Scales that change along k, and so belong to the main loop.
enum class StepScaling : uint8_t { kNone, kBlock, kMx };

struct GemmKind {
  // Whether a sum can pass f32's range. Other inputs are too small for that.
  constexpr bool MayOverflow() const {
    return input == DataType::kBf16 || scaling != StepScaling::kNone;
  }

  DataType input;
  StepScaling scaling;
};

// How a workgroup divides its work.
struct GemmTiling {
  int m = 0;
  int n = 0;
  int waves_m = 2;
  int waves_n = 2;
  int slots = 1;  // Steps of A and B that the pipeline buffers.
  GemmLoader loader = GemmLoader::kAligned;
  // An estimate of one step's time. It only ranks kernels and splits of k.
  int step_cycles = 0;

  constexpr int Waves() const { return waves_m * waves_n; }
};

// One step of A or of B, as it is stored in global memory.
struct GemmOperand {
  int extent = 0;       // The workgroup's share of m or n.
  int wave_extent = 0;  // A wave's share.
  int element_bytes = 0;
  bool k_is_row = false;  // Stored rows run along m or n, so the tile needs transposing.

  constexpr int StepK() const { return kGemmStepBytes / element_bytes; }
  constexpr int Rows() const { return k_is_row ? StepK() : extent; }
  constexpr int RowBytes() const { return k_is_row ? extent * element_bytes : kGemmStepBytes; }
  // Where element k of row or column `index` is stored.
  constexpr Coord At(int index, int k) const {
    return k_is_row ? Coord{k, index * element_bytes} : Coord{index, k * element_bytes};
  }
  constexpr Coord Step() const { return At(0, StepK()); }
};

// The template argument of a kernel.
struct GemmConfig {
  bool trans_a = false;
  bool trans_b = false;
  DataType input = DataType::kBf16;
  MatrixShape instruction;
  int k_pack = 1;
  StepScaling scaling = StepScaling::kNone;
  GemmTiling tile;

  constexpr GemmKind Kind() const { return {input, scaling}; }
  // In elements of storage, which for e2m1 are pairs.
  constexpr int StepK() const { return kGemmStepBytes / SizeOf(input); }
  // The bytes of k that a lane of an MFMA reads at once: a chunk, unless k_pack asks for less.
  constexpr int MfmaRunBytes() const {
    return SizeOf(input) == 1 && instruction == MatrixShape{16, 16, 32} ? 8 * k_pack : kChunkBytes;
  }
  // Dwords of scales for each row and step.
  constexpr int ScaleWords() const {
    return scaling == StepScaling::kNone ? 0 : input == DataType::kF4E2M1x2 ? 2 : 1;
  }
  // Whether the fragment reads can follow ScaleOrder::kInterleaved32x8.
  constexpr bool ReadsInterleavedScales() const {
    return ScaleWords() == 2 && instruction.m == kScaleGroupRows &&
           tile.loader != GemmLoader::kGeneral;
  }
  // The rows of scales in LDS. Under kBlock, one serves a whole group of B's rows.
  constexpr int ScaleRowsOfA() const { return CeilDiv(tile.m, kScaleGroupRows) * kScaleGroupRows; }
  constexpr int ScaleRowsOfB() const {
    return scaling == StepScaling::kBlock ? tile.n / kScaleGroupRows : tile.n;
  }
  // LDS for one step's scales: a dword for each thread and load.
  constexpr int ScaleBytes(int threads) const {
    return CeilDiv((ScaleRowsOfA() + ScaleRowsOfB()) * ScaleWords(), threads) * threads * 4;
  }
  // The epilogue's LDS: a band of accumulators for each wave, then the tile's scales and bias.
  constexpr TileLayout Band() const {
    return {.rows = instruction.m, .row_bytes = 4 * B().wave_extent, .pad_bytes = kChunkBytes};
  }
  constexpr int EpilogueBytes() const {
    return tile.Waves() * Band().Bytes() + 4 * (tile.m + 2 * tile.n);
  }
  constexpr GemmOperand A() const {
    return {tile.m, tile.m / tile.waves_m, SizeOf(input), trans_a};
  }
  constexpr GemmOperand B() const {
    return {tile.n, tile.n / tile.waves_n, SizeOf(input), !trans_b};
  }
};

// Rough figures of a chip, which only rank kernels and splits of k.
struct GemmCosts {
  double memory_bytes_per_cycle = 0;  // For each compute unit.
  double steps_around_loop = 0;
  double second_launch_cycles = 0;
  // A thread of the reduction has one element, so it waits for memory more than it streams.
  double reduction_cycles_per_element = 0;
};

// A row of a chip's kernel table.
struct GemmKernel {
  const char* name = nullptr;
  GemmConfig config;
  int threads = 0;
  int lds_bytes = 0;
  GemmCosts costs;
};

// A chip's kernels are compiled as three code objects: 16-bit inputs, narrower inputs, and
// block-scaled fp8.
inline constexpr int kGemmCodeObjects = 3;
constexpr int CodeObjectOf(const GemmConfig& config) {
  return SizeOf(config.input) == 2 ? 0 : config.scaling == StepScaling::kBlock ? 2 : 1;
}

}  // namespace lockstep
