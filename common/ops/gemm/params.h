// The run-time arguments of the GEMM kernels. For host and device. Strides are in bytes.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"

namespace lockstep {

// A matrix stored as contiguous tiles of 2^row_bits rows by 2^byte_bits bytes. The default, tiles
// of one byte, is row-major.
struct StorageOrder {
  int row_bits = 0;
  int byte_bits = 0;

  template <typename T>
  constexpr T Offset(Coord at, T stride) const {
    const int row = at.row & ((1 << row_bits) - 1);
    const int byte = at.byte & ((1 << byte_bits) - 1);
    return (at.row - row) * stride + (T{at.byte - byte} << row_bits) + (row << byte_bits) + byte;
  }
};

struct GemmInput {
  const char* data;
  int64_t stride;
  int64_t batch_stride;
  StorageOrder order;
};

// A matrix of scales, as dwords: an f32, a bf16 and what follows it, or the e8m0 codes of four
// blocks. Null if there is none.
struct GemmScales {
  const char* data;
  int64_t batch_stride;
  int64_t group_stride;  // Between groups of kScaleGroupRows rows.
  int64_t row_stride;    // Within a group.
  int64_t word_stride;
  int shared_row_bits;  // 2^this many rows of the operand share a row of scales.
  // Each 32 rows by 8 blocks are permuted as InterleavedScaleOffset() says.
  bool interleaved;
  bool is_bf16;
  // A row's last dword may not be whole. It is then read so many bytes early, and shifted back.
  int16_t overhang;
  uint32_t tail_mask;  // What counts of it.
  int last_word;

  constexpr uint32_t Tail(uint32_t as_read) const { return as_read >> 8 * overhang & tail_mask; }
  constexpr int64_t WordOffset(int word) const {
    return Min(word, last_word) * word_stride - (word >= last_word ? overhang : 0);
  }
  constexpr int64_t RowOffset(unsigned operand_row) const {
    const unsigned row = operand_row >> shared_row_bits;
    return row / kScaleGroupRows * group_stride + row % kScaleGroupRows * row_stride;
  }
};

// Where the scale of one of 32 rows and 8 blocks lies among their 256 bytes.
constexpr int InterleavedScaleOffset(int row, int block) {
  return block % 4 * 64 + row % 16 * 4 + block / 4 * 2 + row / 16;
}
constexpr int TiledScaleOffset(int row, int block) { return block / 4 * 128 + row * 4 + block % 4; }

// One number for each row or column of C. Null if there is none.
struct GemmVector {
  const char* data;
  int64_t batch_stride;
  int stride;  // 0 repeats one number.
  DataType type;
};

// What the epilogue does with the accumulators.
struct GemmOutput {
  char* data;
  int64_t stride;
  int64_t batch_stride;
  DataType type;
  bool is_affine;  // Whether they pass through ScaleAndBias().
  GemmVector row_scale;
  GemmVector column_scale;
  GemmVector bias;
};

inline constexpr int kMostGroups = 1024;

// See GemmGroups.
struct GroupParams {
  const int32_t* offsets;
  const int32_t* a_indices;
  int count;
  int a_rows;
};

struct GemmParams {
  int m;
  int n;
  int k;  // In elements of storage.
  int batch;
  // Each part of k has part_steps steps, and the first longer_parts one more. The parts of a
  // product are consecutive batches of the output.
  int parts;
  int part_steps;
  int longer_parts;
  bool a_is_transposed;  // These two are for kernels with the general loader.
  bool b_is_transposed;
  bool is_grouped;        // A group takes the place of a batch.
  bool scales_have_tail;  // See GemmScales::Tail().
  GemmInput a;
  GemmInput b;
  GemmScales a_scales;
  GemmScales b_scales;
  GemmOutput c;
  GroupParams groups;
};

// How a streaming kernel divides C. A team of 2^team_bits waves shares a tile and divides its k,
// and the teams of a workgroup take adjacent tiles.
struct StreamShape {
  int rows = 0;
  int columns = 0;
  int team_bits = 0;
  // The workgroups along m and n.
  int down = 0;
  int across = 0;
};

struct StreamParams : GemmParams {
  StreamShape shape;
};

// For kernels that serve every kind of input.
struct AnyGemmParams : GemmParams {
  GemmKind kind;
};

// The workgroups of the small passes.
inline constexpr int kGemmPassThreads = 256;
// A thread that adds up parts of k takes so many adjacent columns.
inline constexpr int kSummedColumns = 4;

struct GemmReduceParams : AnyGemmParams {
  const char* partial_sums;  // [batch, parts, m, n]
};

// Copies row-major MX scales into ScaleOrder::kTiled32x4, those of B behind those of A.
struct TileScalesParams {
  struct Side {
    const char* source;
    int64_t stride;
    int rows;
    unsigned dwords;  // Of the copy. 0 leaves them where they are.
  };

  Side a;
  Side b;
  int blocks;
  char* destination;
};

struct PreshuffleParams {
  const char* source;
  int64_t stride;
  char* destination;
  StorageOrder order;
  int row_bytes;
  int64_t chunks;
};

}  // namespace lockstep
