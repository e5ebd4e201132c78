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
  // The bytes of A for each of B.
  constexpr int Widening() const {
    return weights == input ? 1 : weights == DataType::kF4E2M1x2 ? 4 : 2;
  }
  // Of a row of A. A step of widened weights is one block of 128.
  constexpr int StepBytes() const { return Widening() == 1 ? kGemmStepBytes : 2 * kScaleBlock; }
  // In A's elements of storage, which for e2m1 are pairs.
  constexpr int StepK() const { return StepBytes() / SizeOf(input); }

  DataType input;
  DataType weights;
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
  // If not 0, each of so many waves streams a tile of its own, of at most m by n: see
  // kernel/stream.h.
  int streaming_waves = 0;

  constexpr bool Streams() const { return streaming_waves != 0; }
  constexpr int Waves() const { return Streams() ? streaming_waves : waves_m * waves_n; }
};

// The slots are sets of registers.
constexpr GemmTiling StreamedTile(int m, int n, int waves, int slots,
                                  GemmLoader loader = GemmLoader::kAligned) {
  return {m, n, 1, 1, slots, loader, 0, waves};
}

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
  DataType weights = input;
  MatrixShape instruction;
  int k_pack = 1;
  StepScaling scaling = StepScaling::kNone;
  GemmTiling tile;

  constexpr GemmKind Kind() const { return {input, weights, scaling}; }
  constexpr int StepK() const { return Kind().StepK(); }
  // Whether its loader can follow GemmGroups::a_indices.
  constexpr bool GathersRows() const {
    return tile.loader == GemmLoader::kGeneral || (tile.loader == GemmLoader::kAligned && !trans_a);
  }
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
  // Widening them takes instructions for which the tallest tile's loop has no time.
  constexpr bool ReadsBf16Scales() const { return scaling == StepScaling::kBlock && tile.m < 256; }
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

// A streaming wave passes fragments of this many rows through its LDS, and its results in bands of
// as many.
inline constexpr int kStreamedRows = 16;

// That LDS holds a fragment or a band, then a step's scales, then the tile's scales and bias.
struct StreamLds {
  constexpr StreamLds(const GemmConfig& config, int wave_size)
      : band{kStreamedRows, 4 * config.tile.n, kChunkBytes},
        rows(CeilDiv(config.tile.m, wave_size) * wave_size),
        columns(CeilDiv(config.tile.n, wave_size) * wave_size),
        step_scales(Max(band.Bytes(), kStreamedRows * (config.Kind().StepBytes() + kChunkBytes))),
        vectors(step_scales + 4 * config.ScaleWords() * (rows + columns)),
        bytes(CeilDiv(vectors + 4 * (rows + 2 * columns), 256) * 256) {}

  TileLayout band;
  int rows;  // The tile's, rounded up to whole waves.
  int columns;
  int step_scales;
  int vectors;
  int bytes;
};

// Rough figures of a chip, which only rank kernels and splits of k. They are nanoseconds, unless
// their names say otherwise.
struct GemmCosts {
  // A cycle of the main loop, and what a tile and each of its elements add to it.
  struct Loop {
    double cycle = 0;
    double tile = 0;
    double element = 0;
  };

  double multiply_cycles = 0;  // Of one SIMD, for a 16x16 tile and 128 bytes of k.
  double memory_byte = 0;      // For a compute unit, while all read.
  // The further share of bytes that move if steps take half a cache line from each of 128 rows.
  double half_line_waste = 0;
  double reduction = 0;
  double workspace_byte = 0;  // Likewise for a compute unit.
  Loop tiled;
  Loop streaming;
  // The rest is for streaming waves.
  double load_byte = 0;  // The least that a compute unit needs.
  double load_latency = 0;
  double scale_bytes = 0;  // A row's scales for one step cost as much as these.
  double lds_cycles = 0;   // For a KiB that passes through a wave's LDS.
};

// A row of a chip's kernel table.
struct GemmKernel {
  const char* name = nullptr;
  GemmConfig config;
  int threads = 0;
  int lds_bytes = 0;
  GemmCosts costs;
  // Roughly, for a step of 16 rows of weights that the matrix unit cannot take as they are.
  int conversion_cycles = 0;
};

// A chip's kernels are compiled as five code objects: the tiled ones for 16-bit inputs, narrower
// inputs and block-scaled fp8, and the streaming ones for one type and for widened weights.
inline constexpr int kGemmCodeObjects = 5;
constexpr int CodeObjectOf(const GemmConfig& config) {
  if (config.tile.Streams()) return config.weights == config.input ? 3 : 4;
  return SizeOf(config.input) == 2 ? 0 : config.scaling == StepScaling::kBlock ? 2 : 1;
}

}  // namespace lockstep
