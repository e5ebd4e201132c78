// What host and device code agree on about a GEMM kernel.
#pragma once

#include <cstdint>

#include "common/data_type.h"

namespace lockstep {

// Each step of a main loop takes one cache line of k from every row of A and B.
inline constexpr int kGemmStepBytes = 128;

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

// The template argument of a kernel.
struct GemmConfig {
  bool trans_a = false;
  bool trans_b = false;
  DataType input = DataType::kBf16;
  MatrixShape instruction;
  GemmTiling tile;

  constexpr int StepK() const { return kGemmStepBytes / SizeOf(input); }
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
