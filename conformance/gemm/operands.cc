#include "conformance/gemm/operands.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "common/device/layout.h"
#include "conformance/support/device_buffer.h"

namespace lockstep::conformance {
namespace {

int64_t RoundUp(int64_t value, int step) { return CeilDiv(value, step) * step; }

// The rows after which a matrix repeats, in whole tiles of that height.
int64_t DistinctRows(const HostTensor& matrix, int64_t height) {
  if (matrix.period() == matrix.size()) return matrix.shape()[0];
  return std::min(matrix.shape()[0], std::lcm(matrix.period() / matrix.shape()[1], height));
}

// As pairs along the rows.
HostTensor PackE2m1(const HostTensor& values) {
  std::array<uint8_t, 256> codes = {};
  HostTensor wide(values.type(), {1});
  for (int code = 0; code < 16; ++code) {
    wide.Set(0, E2m1Value(code));
    codes.at(wide.Bits(0)) = code;
  }
  const int64_t columns = values.shape()[1];
  const int64_t width = CeilDiv(columns, 2);
  HostTensor pairs(DataType::kF4E2M1x2, {DistinctRows(values, 1), width});
  for (int64_t row = 0; row < pairs.shape()[0]; ++row) {
    for (int64_t i = 0; i < columns; ++i)
      pairs.bytes()[row * width + i / 2] |= codes[values.bytes()[row * columns + i]] << i % 2 * 4;
  }
  return Resized(std::move(pairs), {values.shape()[0], width});
}

Placement PlacementOf(const Shape& shape, const MatrixPlace& place) {
  int64_t ld = std::max(place.min_ld, shape.back() + place.pad);
  Placement placement = {.offset = place.offset, .straddles_4gib = place.straddles_4gib};
  if (shape.size() == 3) {
    placement.strides = {SaturatingProduct(place.side_by_side ? 1 : shape[1], ld) +
                         place.batch_pad};
    if (place.side_by_side) ld = shape[0] * placement.strides[0];
  }
  placement.strides.insert(placement.strides.end(), {ld, 1});
  return placement;
}

}  // namespace

HostTensor InTiles(const HostTensor& stored, GemmTiles tiles, bool k_is_row) {
  if (tiles == GemmTiles()) return stored;
  const int64_t height = k_is_row ? tiles.depth : tiles.extent;
  const int64_t width = k_is_row ? tiles.extent : tiles.depth;
  const int64_t columns = stored.shape()[1];
  const int size = SizeOf(stored.type());
  HostTensor tiled(stored.type(), {DistinctRows(stored, height), columns});
  for (int64_t from = 0; from < tiled.size(); from += width) {
    const int64_t row = from / columns;
    const int64_t to = (row / height * columns + from % columns) * height + row % height * width;
    std::copy_n(&stored.bytes()[from % stored.period() * size], width * size,
                &tiled.bytes()[to * size]);
  }
  return Resized(std::move(tiled), stored.shape());
}

HostTensor StoredOperand(HostTensor values, DataType type, GemmTiles tiles, bool k_is_row) {
  if (k_is_row) values = values.Transposed();
  return InTiles(type == DataType::kF4E2M1x2 ? PackE2m1(values) : values, tiles, k_is_row);
}

HostTensor InScaleOrder(const HostTensor& scales, ScaleOrder order, int64_t pad) {
  HostTensor from = order == ScaleOrder::kTransposed ? scales.Transposed() : scales;
  const bool is_tiled = order == ScaleOrder::kTiled32x4;
  const bool is_interleaved = order == ScaleOrder::kInterleaved32x8;
  if (!is_tiled && !is_interleaved && pad == 0) return from;
  const int64_t columns = from.shape()[1];
  const int64_t width = RoundUp(columns + pad, is_tiled ? 4 : is_interleaved ? 8 : 1);
  const auto place = [=](int64_t x, int64_t b) {
    if (is_tiled) return x / 32 * 32 * width + b / 4 * 128 + x % 32 * 4 + b % 4;
    if (!is_interleaved) return x * width + b;
    return x / 32 * 32 * width + b / 8 * 256 + b % 4 * 64 + x % 16 * 4 + b / 4 % 2 * 2 + x / 16 % 2;
  };
  HostTensor stored(from.type(),
                    {RoundUp(from.shape()[0], is_tiled || is_interleaved ? 32 : 1), width});
  std::ranges::fill(stored.bytes(), kPoison);
  for (int64_t i = 0; i < from.size(); ++i)
    stored.SetBits(place(i / columns, i % columns), from.Bits(i));
  return stored;
}

StoredGemm StoredGemm::Of(const GemmProblem& problem, const GemmInputs& inputs) {
  const GemmProblem& p = problem;
  const auto scales = [&](const HostScales& of, ScaleOrder order) {
    return BlockDepth(of.kind) == 0 ? of.values : InScaleOrder(of.values, order, p.scale_pad);
  };
  return {StoredOperand(inputs.a, p.input, p.a_tiles, p.trans_a),
          StoredOperand(inputs.b, p.TypeOfB(), p.b_tiles, !p.trans_b),
          scales(inputs.a_scale, p.a_scale_order), scales(inputs.b_scale, p.b_scale_order),
          inputs.bias.value_or(HostTensor())};
}

Shape Batched(int64_t count, Shape shape) {
  if (count != 1) shape.insert(shape.begin(), count);
  return shape;
}

void Upload(const GemmProblem& problem, const StoredGemm& inputs, Operands& operands) {
  operands.Input("a", inputs.a, PlacementOf(inputs.a.shape(), problem.a));
  operands.Input("b", inputs.b, PlacementOf(inputs.b.shape(), problem.b));
  operands.Input("a_scale", inputs.a_scale);
  operands.Input("b_scale", inputs.b_scale);
  operands.Input("bias", inputs.bias);
  operands.Input("group_offsets", inputs.group_offsets);
  operands.Input("a_indices", inputs.a_indices);
  const Shape c = Batched(problem.batch, {problem.m, problem.n});
  operands.Output("c", problem.output, c, PlacementOf(c, problem.c));
}

GemmArgs ArgsOf(const GemmProblem& problem, const Views& at) {
  const GemmProblem& p = problem;
  const auto scale = [](Scaling kind, ScaleOrder order, DataType type, const View& view) {
    return GemmScale{
        kind, view.data, order, BlockDepth(kind) > 0 ? view.stride(-2) : 0, view.stride(-3), type};
  };
  std::optional<GemmGroups> groups;
  if (at["group_offsets"].size() > 0) {
    groups = {at["group_offsets"].size() - 1, at["group_offsets"].As<int32_t>(),
              at["a_indices"].As<int32_t>(), at["a_indices"].size() > 0 ? p.a_rows : 0};
  }
  return {.m = p.m,
          .n = p.n,
          .k = p.k,
          .input_type = p.input,
          .output_type = p.output,
          .a = at["a"].data,
          .lda = at["a"].stride(-2),
          .trans_a = p.trans_a,
          .b = at["b"].data,
          .ldb = at["b"].stride(-2),
          .trans_b = p.trans_b,
          .c = at["c"].data,
          .ldc = at["c"].stride(-2),
          .numerics = p.numerics,
          .instruction = p.instruction,
          .k_pack = p.k_pack,
          .a_scale = scale(p.a_scale, p.a_scale_order, p.a_scale_type, at["a_scale"]),
          .b_scale = scale(p.b_scale, p.b_scale_order, p.b_scale_type, at["b_scale"]),
          .bias = at["bias"].data,
          .bias_type = p.bias.value_or(DataType::kF32),
          .a_tiles = p.a_tiles,
          .b_tiles = p.b_tiles,
          .batch = p.batch,
          .a_batch_stride = at["a"].stride(-3),
          .b_batch_stride = at["b"].stride(-3),
          .c_batch_stride = at["c"].stride(-3),
          .bias_batch_stride = at["bias"].stride(-3),
          .split_k = p.split_k,
          .workspace = at["workspace"].data,
          .workspace_bytes = at["workspace"].size(),
          .b_type = p.weights,
          .groups = groups};
}

}  // namespace lockstep::conformance
