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

// A streaming kernel's row has the type of B too, and a cell is YES or empty.
#define LOCKSTEP_GEMM_STREAM_(X, name, kind, tiling)  // NOLINT(readability-identifier-naming)
// clang-format off
#define LOCKSTEP_GEMM_STREAM_COLUMNS(X, name, kind, a, b, c, d, e, f)    \
  LOCKSTEP_GEMM_STREAM_##a(X, name##_stream_16x32, kind, kStream16x32)   \
  LOCKSTEP_GEMM_STREAM_##b(X, name##_stream_16x64, kind, kStream16x64)   \
  LOCKSTEP_GEMM_STREAM_##c(X, name##_stream_16x128, kind, kStream16x128) \
  LOCKSTEP_GEMM_STREAM_##d(X, name##_stream_32x64, kind, kStream32x64)   \
  LOCKSTEP_GEMM_STREAM_##e(X, name##_stream_64x128, kind, kStream64x128) \
  LOCKSTEP_GEMM_STREAM_##f(X, name##_general, kind, StreamedTile(16, 16, 4, 1, GemmLoader::kGeneral))
// clang-format on

// These call X(symbol, fields of GemmConfig...) for each kernel of one code object. Of equally fast
// kernels the earlier is chosen.
#define LOCKSTEP_GEMM_16_BIT_KERNELS(X) LOCKSTEP_GEMM_16_BIT_ROWS(LOCKSTEP_GEMM_ROW, X)
#define LOCKSTEP_GEMM_NARROW_KERNELS(X) LOCKSTEP_GEMM_NARROW_ROWS(LOCKSTEP_GEMM_ROW, X)
#define LOCKSTEP_GEMM_BLOCK_SCALED_KERNELS(X) LOCKSTEP_GEMM_BLOCK_SCALED_ROWS(LOCKSTEP_GEMM_ROW, X)
#define LOCKSTEP_GEMM_STREAM_KERNELS(X) LOCKSTEP_GEMM_STREAM_ROWS(LOCKSTEP_GEMM_STREAM_ROW, X)
#define LOCKSTEP_GEMM_WEIGHT_ONLY_KERNELS(X) \
  LOCKSTEP_GEMM_WEIGHT_ONLY_ROWS(LOCKSTEP_GEMM_STREAM_ROW, X)

// NOLINTBEGIN(bugprone-macro-parentheses): `kind` is a list of arguments.
#define LOCKSTEP_GEMM_ROW(X, name, type, mn, k, pack, scales, ...) \
  LOCKSTEP_GEMM_COLUMNS(X, gemm_##name, (type, mn, k, pack, scales), __VA_ARGS__)
#define LOCKSTEP_GEMM_KERNEL(X, name, a, b, kind, tiling) \
  X(name, .trans_a = a, .trans_b = b, LOCKSTEP_GEMM_KIND kind, .tile = tiling)
#define LOCKSTEP_GEMM_KIND(type, mn, k, pack, scales)                  \
  .input = DataType::type, .instruction = {mn, mn, k}, .k_pack = pack, \
  .scaling = StepScaling::scales
#define LOCKSTEP_GEMM_STREAM_ROW(X, name, a, b, k, pack, scales, ...) \
  LOCKSTEP_GEMM_STREAM_COLUMNS(X, gemm_##name, (a, b, k, pack, scales), __VA_ARGS__)
#define LOCKSTEP_GEMM_STREAM_YES(X, name, kind, tiling) \
  X(name, .trans_b = true, LOCKSTEP_GEMM_STREAM_KIND kind, .tile = tiling)
#define LOCKSTEP_GEMM_STREAM_KIND(a, b, k, pack, scales)                                    \
  .input = DataType::a, .weights = DataType::b, .instruction = {16, 16, k}, .k_pack = pack, \
  .scaling = StepScaling::scales
// NOLINTEND(bugprone-macro-parentheses)

// The two uses of a table, in the namespace of a chip that defines Threads(), LdsBytes(),
// kGemmCosts, ConversionCycles() and GemmWorkgroup().
#define LOCKSTEP_GEMM_TABLE_ROW(name, ...) \
  {#name,                                  \
   {__VA_ARGS__},                          \
   Threads({__VA_ARGS__}),                 \
   LdsBytes({__VA_ARGS__}),                \
   kGemmCosts,                             \
   ConversionCycles({__VA_ARGS__})},

#define LOCKSTEP_DEFINE_GEMM_KERNEL(name, ...)                                \
  LOCKSTEP_KERNEL(Threads(GemmConfig{__VA_ARGS__})) name(GemmParams params) { \
    GemmWorkgroup<GemmConfig{__VA_ARGS__}>(params);                           \
  }

// Likewise, with StreamGemmWorkgroup().
#define LOCKSTEP_DEFINE_STREAM_KERNEL(name, ...)                                \
  LOCKSTEP_KERNEL(Threads(GemmConfig{__VA_ARGS__})) name(StreamParams params) { \
    StreamGemmWorkgroup<GemmConfig{__VA_ARGS__}>(params);                       \
  }
