#include "common/ops/gemm/call.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/operator.h"

namespace lockstep {
namespace {

using enum DataType;

int64_t StoredK(const GemmArgs& args, DataType type) {
  return type == kF4E2M1x2 ? args.k / 2 : args.k;
}

// Of B, with its scales and bias.
int64_t WeightCount(const GemmArgs& args) { return args.groups ? args.groups->count : args.batch; }

// `rows` is the number of rows that have scales of their own.
StoredMatrix StoredScales(const char* name, const GemmScale& scale, int64_t rows, int64_t batch,
                          const GemmArgs& args) {
  StoredMatrix stored = {.name = name,
                         .data = scale.data,
                         .rows = scale.kind == Scaling::kNone ? 0 : 1,
                         .columns = scale.kind == Scaling::kPerTensor ? 1 : rows,
                         .element_bytes = scale.kind == Scaling::kMx ? 1
                                          : scale.type == kBf16      ? 2
                                                                     : 4,
                         .batch = batch,
                         .batch_stride = scale.batch_stride};
  if (IsBlockKind(scale.kind)) {
    stored.rows = rows;
    stored.columns = CeilDiv(args.k, scale.kind == Scaling::kMx ? kMxBlock : kScaleBlock);
    if (scale.order == ScaleOrder::kTransposed) std::swap(stored.rows, stored.columns);
    if (const int tile = TileColumns(scale.order); tile != 0) {
      stored.rows = CeilDiv(rows, kScaleGroupRows) * kScaleGroupRows;
      stored.columns = CeilDiv(stored.columns, tile) * tile;
    }
  }
  stored.ld = scale.ld == 0 ? stored.columns : scale.ld;
  return stored;
}

StorageOrder OrderOf(GemmTiles tiles, int element_bytes, bool k_is_row) {
  if (tiles == GemmTiles()) return {};
  const unsigned rows = k_is_row ? tiles.depth : tiles.extent;
  const unsigned bytes = (k_is_row ? tiles.extent : tiles.depth) * element_bytes;
  return {std::countr_zero(rows), std::countr_zero(bytes)};
}

GemmInput InputOf(const GemmSide& side) {
  const StoredMatrix& matrix = side.matrix;
  return {static_cast<const char*>(matrix.data), matrix.StrideBytes(), matrix.BatchStrideBytes(),
          OrderOf(side.tiles, matrix.element_bytes, side.k_is_row)};
}

GemmVector VectorOf(const StoredMatrix& stored, DataType type) {
  return {static_cast<const char*>(stored.data), stored.BatchStrideBytes(),
          stored.columns > 1 ? stored.element_bytes : 0, type};
}

GemmOutput OutputOf(const GemmArgs& args) {
  const StoredMatrix c = StoredC(args);
  GemmOutput output = {.data = static_cast<char*>(args.c),
                       .stride = c.StrideBytes(),
                       .batch_stride = c.BatchStrideBytes(),
                       .type = args.output_type,
                       .bias = VectorOf(StoredBias(args), args.bias_type)};
  if (!IsBlockKind(args.b_scale.kind)) {
    output.row_scale = VectorOf(GemmSide::A(args).scales, args.a_scale.type);
    output.column_scale = VectorOf(GemmSide::B(args).scales, args.b_scale.type);
  }
  output.is_affine = output.row_scale.data != nullptr || output.column_scale.data != nullptr ||
                     args.bias != nullptr || (args.input_type == kI8 && args.output_type != kI32);
  return output;
}

int64_t TiledBytesOf(const GemmSide& side) {
  if (side.scale.kind != Scaling::kMx || side.scale.order != ScaleOrder::kRowMajor) return 0;
  return CeilDiv(side.scales.rows, kScaleGroupRows) * kScaleGroupRows *
         CeilDiv(side.scales.columns, 4) * 4;
}

}  // namespace

bool IsBlockKind(Scaling kind) { return kind == Scaling::kBlock128 || kind == Scaling::kMx; }

int TileColumns(ScaleOrder order) {
  return order == ScaleOrder::kTiled32x4 ? 4 : order == ScaleOrder::kInterleaved32x8 ? 8 : 0;
}

StoredMatrix StoredC(const GemmArgs& args) {
  return {"c",        args.c,
          args.m,     args.n,
          args.ldc,   SizeOf(args.output_type),
          args.batch, args.c_batch_stride};
}

StoredMatrix StoredBias(const GemmArgs& args) {
  if (args.bias == nullptr) return {};
  return {"bias",
          args.bias,
          1,
          args.n,
          args.n,
          SizeOf(args.bias_type),
          WeightCount(args),
          args.bias_batch_stride};
}

StoredMatrix StoredSource(const PreshuffleArgs& args) {
  return {"source", args.source, args.rows, args.columns, args.ld, SizeOf(args.type)};
}

bool StoredMatrix::IsAlignedTo(int bytes) const {
  return Address() % bytes == 0 && StrideBytes() % bytes == 0 && BatchStrideBytes() % bytes == 0 &&
         columns * element_bytes % bytes == 0;
}

GemmSide GemmSide::A(const GemmArgs& args) {
  const int64_t rows = GathersRows(args) ? args.groups->a_rows : args.m;
  GemmSide side = {.matrix = {"a", args.a, rows, StoredK(args, args.input_type), args.lda,
                              SizeOf(args.input_type), args.batch, args.a_batch_stride},
                   .k_is_row = args.trans_a,
                   .tiles = args.a_tiles,
                   .scale = args.a_scale,
                   .scales = StoredScales("a_scale", args.a_scale, rows, args.batch, args)};
  if (side.k_is_row) std::swap(side.matrix.rows, side.matrix.columns);
  return side;
}

GemmSide GemmSide::B(const GemmArgs& args) {
  const DataType type = KindOf(args).weights;
  const int shared_rows = args.b_scale.kind == Scaling::kBlock128 ? kScaleBlock : 1;
  GemmSide side = {.matrix = {"b", args.b, args.n, StoredK(args, type), args.ldb, SizeOf(type),
                              WeightCount(args), args.b_batch_stride},
                   .k_is_row = !args.trans_b,
                   .tiles = args.b_tiles,
                   .scale = args.b_scale,
                   .scales = StoredScales("b_scale", args.b_scale, CeilDiv(args.n, shared_rows),
                                          WeightCount(args), args),
                   .shared_rows = shared_rows};
  if (side.k_is_row) std::swap(side.matrix.rows, side.matrix.columns);
  return side;
}

GemmScales GemmSide::StepScales(int64_t k) const {
  if (!IsBlockKind(scale.kind)) return {};
  const bool is_mx = scale.kind == Scaling::kMx;
  const int64_t stride = scales.StrideBytes();
  const int64_t word_bytes = is_mx ? 4 : scales.element_bytes;
  const int tail_bytes = is_mx ? k / kMxBlock % 4 : word_bytes % 4;
  GemmScales words = {.data = static_cast<const char*>(scales.data),
                      .batch_stride = scales.BatchStrideBytes(),
                      .group_stride = kScaleGroupRows * stride,
                      .row_stride = stride,
                      .word_stride = word_bytes,
                      .shared_row_bits = std::countr_zero<unsigned>(shared_rows),
                      .interleaved = scale.order == ScaleOrder::kInterleaved32x8,
                      .is_bf16 = word_bytes == 2,
                      .tail_mask = tail_bytes == 0 ? ~0U : (1U << 8 * tail_bytes) - 1,
                      .last_word = static_cast<int>(CeilDiv(k, kScaleBlock) - 1)};
  if (scale.order != ScaleOrder::kRowMajor) words.row_stride = word_bytes;
  if (scale.order == ScaleOrder::kTransposed) {
    words.group_stride = word_bytes * kScaleGroupRows;
    words.word_stride = stride;
  }
  if (TileColumns(scale.order) != 0) {
    // These orders are padded.
    words.word_stride = word_bytes * kScaleGroupRows;
    words.last_word |= words.interleaved ? 1 : 0;
  } else {
    words.overhang = static_cast<int16_t>(-tail_bytes & 3);
  }
  return words;
}

GemmKind KindOf(const GemmArgs& args) {
  const Scaling scales = args.b_scale.kind;
  return {args.input_type, args.b_type.value_or(args.input_type),
          scales == Scaling::kMx         ? StepScaling::kMx
          : scales == Scaling::kBlock128 ? StepScaling::kBlock
                                         : StepScaling::kNone};
}

bool GathersRows(const GemmArgs& args) { return args.groups && args.groups->a_indices != nullptr; }

bool IsSliced(const GemmArgs& args) {
  return args.numerics == Numerics::kReproducible && args.input_type != kI8;
}

bool NeedsOneNanPass(const GemmArgs& args) {
  return args.numerics == Numerics::kReproducible && args.input_type == kI8 &&
         (args.a_scale.kind != Scaling::kNone || args.b_scale.kind != Scaling::kNone ||
          args.bias != nullptr);
}

int64_t GemmSteps(const GemmArgs& args) {
  return std::max<int64_t>(1, CeilDiv(StoredK(args, args.input_type), KindOf(args).StepK()));
}

int64_t GemmWorkspaceBytes(const GemmArgs& args, int parts) {
  if (parts == 1 || StoredC(args).Empty()) return 0;
  return args.batch * args.m * args.n * parts * 4;
}

int64_t TiledScaleBytes(const GemmArgs& args) {
  return TiledBytesOf(GemmSide::A(args)) + TiledBytesOf(GemmSide::B(args));
}

TileScalesParams DivertScales(GemmArgs& args, char* copies) {
  char* next = copies;
  const auto divert = [&](const GemmSide& side, GemmScale& scale) -> TileScalesParams::Side {
    const int64_t bytes = TiledBytesOf(side);
    if (bytes != 0)
      scale = {Scaling::kMx, std::exchange(next, next + bytes), ScaleOrder::kTiled32x4};
    return {static_cast<const char*>(side.scales.data), side.scales.StrideBytes(),
            static_cast<int>(side.scales.rows), static_cast<unsigned>(bytes / 4)};
  };
  return {divert(GemmSide::A(args), args.a_scale), divert(GemmSide::B(args), args.b_scale),
          static_cast<int>(args.k / kMxBlock), copies};
}

GemmParams MakeGemmParams(const GemmArgs& args, int parts) {
  const GemmSide a = GemmSide::A(args);
  const GemmSide b = GemmSide::B(args);
  const auto steps = static_cast<int>(GemmSteps(args));
  const GemmOutput partial_sums = {.data = static_cast<char*>(args.workspace),
                                   .stride = 4 * args.n,
                                   .batch_stride = 4 * args.n * args.m,
                                   .type = args.input_type == kI8 ? kI32 : kF32};
  const GemmScales a_scales = a.StepScales(args.k);
  const GemmScales b_scales = b.StepScales(args.k);
  const auto has_tail = [&](const GemmScales& scales) {
    return scales.data != nullptr &&
           (scales.tail_mask != ~0U || (scales.interleaved && args.k % 256 != 0));
  };
  const GemmGroups groups = args.groups.value_or(GemmGroups());
  return {.m = static_cast<int>(args.m),
          .n = static_cast<int>(args.n),
          .k = static_cast<int>(StoredK(args, args.input_type)),
          .batch = static_cast<int>(args.batch),
          .parts = parts,
          .part_steps = steps / parts,
          .longer_parts = steps % parts,
          .a_is_transposed = args.trans_a,
          .b_is_transposed = args.trans_b,
          .is_grouped = args.groups.has_value(),
          .scales_have_tail = has_tail(a_scales) || has_tail(b_scales),
          .a = InputOf(a),
          .b = InputOf(b),
          .a_scales = a_scales,
          .b_scales = b_scales,
          .c = parts > 1 ? partial_sums : OutputOf(args),
          .groups = {groups.offsets, groups.a_indices, static_cast<int>(groups.count),
                     static_cast<int>(groups.a_rows)}};
}

AnyGemmParams MakeAnyGemmParams(const GemmArgs& args) {
  return {MakeGemmParams(args, 1), KindOf(args)};
}

GemmReduceParams MakeReduceParams(const GemmArgs& args, int parts) {
  GemmReduceParams params = {MakeAnyGemmParams(args), static_cast<const char*>(args.workspace)};
  params.parts = parts;
  return params;
}

PreshuffleParams MakePreshuffleParams(const PreshuffleArgs& args) {
  const int64_t row_bytes = args.columns * SizeOf(args.type);
  return {.source = static_cast<const char*>(args.source),
          .stride = StoredSource(args).StrideBytes(),
          .destination = static_cast<char*>(args.destination),
          .order = OrderOf(args.tiles, SizeOf(args.type), args.k_is_row),
          .row_bytes = static_cast<int>(row_bytes),
          .chunks = args.rows * row_bytes / kChunkBytes};
}

}  // namespace lockstep
