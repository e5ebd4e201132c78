// What a chip's table of GEMM kernels is written with. A row is a kind of input with its matrix
// instruction, and a column is a tile. The chip names its columns in LOCKSTEP_GEMM_COLUMNS.
#pragma once

// A cell says which layouts have a kernel: ALL four ways to store A and B, or NT, that of inference
// with activations [m, k] and weights [n, k]. An empty cell has none.
#define LOCKSTEP_GEMM_CELL_(X, name, kind, tiling)  // NOLINT(readability-identifier-naming)
#define LOCKSTEP_GEMM_CELL_NT(X, name, kind, tiling) \
  LOCKSTEP_GEMM_KERNEL(X, name##_nt, false, true, kind, tiling)
#define LOCKSTEP_GEMM_CELL_ALL(X, name, kind, tiling)            \
  LOCKSTEP_GEMM_KERNEL(X, name##_nn, false, false, kind, tiling) \
  LOCKSTEP_GEMM_KERNEL(X, name##_nt, false, true, kind, tiling)  \
  LOCKSTEP_GEMM_KERNEL(X, name##_tn, true, false, kind, tiling)  \
  LOCKSTEP_GEMM_KERNEL(X, name##_tt, true, true, kind, tiling)

// Every row also has a kernel that serves any call.
#define LOCKSTEP_GEMM_GENERAL(X, name, kind) \
  LOCKSTEP_GEMM_KERNEL(X, name##_general, false, true, kind, kGeneralTile)

// These call X(symbol, fields of GemmConfig...) for each kernel of one code object. Of equally fast
// kernels the earlier is chosen.
#define LOCKSTEP_GEMM_16_BIT_KERNELS(X) LOCKSTEP_GEMM_16_BIT_ROWS(LOCKSTEP_GEMM_ROW, X)
#define LOCKSTEP_GEMM_NARROW_KERNELS(X) LOCKSTEP_GEMM_NARROW_ROWS(LOCKSTEP_GEMM_ROW, X)
#define LOCKSTEP_GEMM_BLOCK_SCALED_KERNELS(X) LOCKSTEP_GEMM_BLOCK_SCALED_ROWS(LOCKSTEP_GEMM_ROW, X)

// NOLINTBEGIN(bugprone-macro-parentheses): `kind` is a list of arguments.
#define LOCKSTEP_GEMM_ROW(X, name, type, mn, k, pack, scales, ...) \
  LOCKSTEP_GEMM_COLUMNS(X, gemm_##name, (type, mn, k, pack, scales), __VA_ARGS__)
#define LOCKSTEP_GEMM_KERNEL(X, name, a, b, kind, tiling) \
  X(name, .trans_a = a, .trans_b = b, LOCKSTEP_GEMM_KIND kind, .tile = tiling)
#define LOCKSTEP_GEMM_KIND(type, mn, k, pack, scales)                  \
  .input = DataType::type, .instruction = {mn, mn, k}, .k_pack = pack, \
  .scaling = StepScaling::scales
// NOLINTEND(bugprone-macro-parentheses)

// The two uses of a table, in the namespace of a chip that defines Threads(), LdsBytes(),
// kGemmCosts and GemmWorkgroup().
#define LOCKSTEP_GEMM_TABLE_ROW(name, ...) \
  {#name, {__VA_ARGS__}, Threads({__VA_ARGS__}), LdsBytes({__VA_ARGS__}), kGemmCosts},

#define LOCKSTEP_DEFINE_GEMM_KERNEL(name, ...)                                \
  LOCKSTEP_KERNEL(Threads(GemmConfig{__VA_ARGS__})) name(GemmParams params) { \
    GemmWorkgroup<GemmConfig{__VA_ARGS__}>(params);                           \
  }
