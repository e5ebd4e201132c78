// What a chip's table of GEMM kernels is written with.
#pragma once

// Calls X(symbol, fields of GemmConfig...) for the layout of inference, activations [m, k] and
// weights [n, k]; for all four ways to store A and B; and for the kernel that serves any call.
#define LOCKSTEP_GEMM_NT(X, name, ...) X(name##_nt, .trans_b = true, __VA_ARGS__)
#define LOCKSTEP_GEMM_TRANSPOSES(X, name, ...)                  \
  X(name##_nn, .trans_a = false, .trans_b = false, __VA_ARGS__) \
  X(name##_nt, .trans_a = false, .trans_b = true, __VA_ARGS__)  \
  X(name##_tn, .trans_a = true, .trans_b = false, __VA_ARGS__)  \
  X(name##_tt, .trans_a = true, .trans_b = true, __VA_ARGS__)
#define LOCKSTEP_GEMM_GENERAL(X, name, ...) \
  X(name##_general, .trans_b = true, __VA_ARGS__, .tile = kGeneralTile)

// Sets of tiles, each for one input type. Rare types get few. The chip defines the tilings.
#define LOCKSTEP_GEMM_TILES_FEW(X, name, ...)                          \
  LOCKSTEP_GEMM_NT(X, name##_32x128, __VA_ARGS__, .tile = kSkinnyTile) \
  LOCKSTEP_GEMM_GENERAL(X, name, __VA_ARGS__)
#define LOCKSTEP_GEMM_TILES_RARE(X, name, ...)                         \
  LOCKSTEP_GEMM_NT(X, name##_128x128, __VA_ARGS__, .tile = kSmallTile) \
  LOCKSTEP_GEMM_TILES_FEW(X, name, __VA_ARGS__)
#define LOCKSTEP_GEMM_TILES_FOREIGN(X, name, ...)                      \
  LOCKSTEP_GEMM_NT(X, name##_256x256, __VA_ARGS__, .tile = kLargeTile) \
  LOCKSTEP_GEMM_TILES_RARE(X, name, __VA_ARGS__)
#define LOCKSTEP_GEMM_TILES_MIDDLE(X, name, ...)                        \
  LOCKSTEP_GEMM_NT(X, name##_128x192, __VA_ARGS__, .tile = kMiddleTile) \
  LOCKSTEP_GEMM_NT(X, name##_64x128, __VA_ARGS__, .tile = kFlatTile)    \
  LOCKSTEP_GEMM_TILES_FEW(X, name, __VA_ARGS__)
#define LOCKSTEP_GEMM_TILES_ALL(X, name, ...)                                  \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_256x256, __VA_ARGS__, .tile = kLargeTile) \
  LOCKSTEP_GEMM_NT(X, name##_128x256, __VA_ARGS__, .tile = kWideTile)          \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_128x128, __VA_ARGS__, .tile = kSmallTile) \
  LOCKSTEP_GEMM_TILES_MIDDLE(X, name, __VA_ARGS__)
#define LOCKSTEP_GEMM_TILES_FP8(X, name, ...)                                  \
  LOCKSTEP_GEMM_NT(X, name##_256x256, __VA_ARGS__, .tile = kLargeTile)         \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_128x128, __VA_ARGS__, .tile = kSmallTile) \
  LOCKSTEP_GEMM_TILES_MIDDLE(X, name, __VA_ARGS__)
#define LOCKSTEP_GEMM_TILES_MX(X, name, ...)                           \
  LOCKSTEP_GEMM_NT(X, name##_256x256, __VA_ARGS__, .tile = kLargeTile) \
  LOCKSTEP_GEMM_TILES_MIDDLE(X, name, __VA_ARGS__)
#define LOCKSTEP_GEMM_TILES_BLOCK(X, name, ...)                       \
  LOCKSTEP_GEMM_NT(X, name##_128x256, __VA_ARGS__, .tile = kWideTile) \
  LOCKSTEP_GEMM_TILES_MIDDLE(X, name, __VA_ARGS__)

// For a chip whose fast loader needs alignment.
#define LOCKSTEP_GEMM_TILES_ALL_AND_UNALIGNED(X, name, ...) \
  LOCKSTEP_GEMM_TILES_ALL(X, name, __VA_ARGS__)             \
  LOCKSTEP_GEMM_TRANSPOSES(X, name##_unaligned, __VA_ARGS__, .tile = kUnalignedTile)

// The two uses of a table, in the namespace of a chip that defines Threads(), LdsBytes(),
// kMemoryBytesPerCycle and GemmWorkgroup().
#define LOCKSTEP_GEMM_TABLE_ROW(name, ...) \
  {#name, {__VA_ARGS__}, Threads({__VA_ARGS__}), LdsBytes({__VA_ARGS__}), kMemoryBytesPerCycle},

#define LOCKSTEP_DEFINE_GEMM_KERNEL(name, ...)                                \
  LOCKSTEP_KERNEL(Threads(GemmConfig{__VA_ARGS__})) name(GemmParams params) { \
    GemmWorkgroup<GemmConfig{__VA_ARGS__}>(params);                           \
  }
