// What host and device code agree on about a GEMM kernel.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/layout.h"

namespace lockstep {

// Each step of a main loop takes one cache line of k from every row of A and B.
inline constexpr int kGemmStepBytes = 128;
// Registers hold a step as two halves, so that one is read while the other is multiplied.
inline constexpr int kGemmHalfBytes = kGemmStepBytes / 2;

// How a workgroup divides its work.
struct GemmTiling {
  int m = 0;
  int n = 0;
  int waves_m = 0;
  int waves_n = 0;
  int slots = 0;  // Steps of A and B that LDS holds.
  // Serves only operands that can be fetched in aligned 16-byte chunks with 32-bit offsets.
  bool needs_alignment = false;
  // An estimate of the main loop's share of the matrix units' peak. It only ranks kernels.
  int percent_of_peak = 0;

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
  GemmTiling tile;

  constexpr int StepK() const { return kGemmStepBytes / SizeOf(input); }
  constexpr GemmOperand A() const {
    return {tile.m, tile.m / tile.waves_m, SizeOf(input), trans_a};
  }
  constexpr GemmOperand B() const {
    return {tile.n, tile.n / tile.waves_n, SizeOf(input), !trans_b};
  }
};

// A row of a chip's kernel table.
struct GemmKernel {
  const char* name = nullptr;
  GemmConfig config;
  int threads = 0;
  int lds_bytes = 0;
};

// The run-time argument of a kernel. Strides are in bytes.
struct GemmParams {
  const char* a;
  const char* b;
  char* c;
  int64_t a_stride;
  int64_t b_stride;
  int64_t c_stride;
  int m;
  int n;
  int k;
  DataType output;
};

}  // namespace lockstep

// Calls X(symbol, fields of GemmConfig...) for each of the four ways to store A and B.
#define LOCKSTEP_GEMM_TRANSPOSES(X, name, ...)                  \
  X(name##_nn, .trans_a = false, .trans_b = false, __VA_ARGS__) \
  X(name##_nt, .trans_a = false, .trans_b = true, __VA_ARGS__)  \
  X(name##_tn, .trans_a = true, .trans_b = false, __VA_ARGS__)  \
  X(name##_tt, .trans_a = true, .trans_b = true, __VA_ARGS__)

// The two uses of a table, in the namespace of a chip that defines Threads(), LdsBytes() and
// GemmWorkgroup().
#define LOCKSTEP_GEMM_TABLE_ROW(name, ...) \
  {#name, {__VA_ARGS__}, Threads({__VA_ARGS__}), LdsBytes({__VA_ARGS__})},

#define LOCKSTEP_DEFINE_GEMM_KERNEL(name, ...)                                \
  LOCKSTEP_KERNEL(Threads(GemmConfig{__VA_ARGS__})) name(GemmParams params) { \
    GemmWorkgroup<GemmConfig{__VA_ARGS__}>(params);                           \
  }
