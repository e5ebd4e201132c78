// What the host and the kernels of reproducible GEMM agree on. docs/internals/reproducible.md
// defines the arithmetic.
#pragma once

#include <cstdint>

#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/params.h"

namespace lockstep::reproducible::gemm {

// So many values of a row share an exponent, and a block scale if there is one.
inline constexpr int kBlock = kScaleBlock;
inline constexpr int kDigits = 3;
// The first blocks, whose magnitudes are multiplied too.
inline constexpr int kMeasuredBlocks = 2;

// A fragment is one block of so many rows of A, or columns of B.
inline constexpr int kFragmentRows = 16;

// A fragment in the workspace: [digit][chunk of k][row], then the rows' units.
inline constexpr int kChunkPitch = kFragmentRows * kChunkBytes;
inline constexpr int kDigitPitch = kFragmentRows * kBlock;
inline constexpr int kUnitsOffset = kDigits * kDigitPitch;
inline constexpr int kFragmentBytes = kUnitsOffset + 128;  // Whole cache lines.

inline constexpr int kSlicingWaves = 4;

// A chip's schedule. It has no part in a result's bits.
struct ChipConfig {
  struct Tile {
    int rows = 0;
    int columns = 0;
    int waves = 0;
  };

  constexpr int Threads(Tile tile) const { return tile.waves * wave_size; }

  int wave_size = 0;
  bool has_maximum = false;  // An instruction for the maximum of floats that keeps NaN.
  Tile decode;               // These two may be given fewer columns.
  Tile stream;
  Tile direct;
  Tile tiled;
  // These only rank the kernels: a SIMD's time to slice a fragment and to multiply two, and a
  // compute unit's share of the bandwidth.
  int slice_cycles = 0;
  int product_cycles = 0;
  int bytes_per_cycle = 0;
};

struct Params : AnyGemmParams {
  struct Side {
    // Whether whole chunks, at offsets of 32 bits, cover a fragment.
    bool is_chunked;
    int fragments;  // Along m or n.
    char* digits;   // In the workspace: [batch or group][fragment][block].
  };

  Side sides[2];  // Of A and of B.
  int blocks;
  float threshold;  // See Total.
  int tile_columns;
  int tiles_across;
  unsigned fragments_of_a;  // In the workspace, as the next.
  unsigned fragments_of_both;
};

inline constexpr const char* kDecodeKernel = "reproducible_gemm_decode";
inline constexpr const char* kStreamKernel = "reproducible_gemm_stream";
inline constexpr const char* kDirectKernel = "reproducible_gemm_direct";
inline constexpr const char* kSliceKernel = "reproducible_gemm_slice";
inline constexpr const char* kTiledKernel = "reproducible_gemm_tiled";
// Gives every NaN of an integer GEMM's float output the same bits. It takes AnyGemmParams.
inline constexpr const char* kOneNanKernel = "reproducible_gemm_one_nan";

}  // namespace lockstep::reproducible::gemm
