#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/ops/gemm/call.h"
#include "conformance/gemm/operands.h"
#include "lockstep.h"
#include "tools/cli/run/operators.h"
#include "tools/cli/run/reader.h"

namespace lockstep::cli {
namespace {

using conformance::ElementCount;
using conformance::GemmProblem;

// An input, which may have a first axis for the batch.
struct Input {
  std::string name;
  bool is_given = false;
  HostTensor tensor;
  Shape shape = tensor.shape();
  bool has_batch = false;

  Shape One() const { return {shape.begin() + (has_batch ? 1 : 0), shape.end()}; }
  std::string Text() const { return name + " " + ShapeText(shape); }
  // As a matrix or a batch of them. What is no matrix becomes a row. Only the shape stays here.
  HostTensor TakeStored() {
    if (!is_given) return {};
    Shape stored = One().size() == 2 ? One() : Shape{1, ElementCount(One())};
    if (has_batch) stored.insert(stored.begin(), shape[0]);
    return Resized(std::move(tensor), stored);
  }
};

struct Inputs {
  Input a, b, a_scale, b_scale, bias;
};

Input Matrix(Reader& in, const std::string& name) {
  Input input = {name, true, in.Tensor(name)};
  const size_t rank = input.shape.size();
  in.Require(rank == 2 || rank == 3, "tensor '", name, "' has ", rank,
             " dimensions, not 2, or 3 for a batch");
  input.has_batch = rank == 3;
  return input;
}

Input Optional(Reader& in, const std::string& name) {
  return in.Takes(name) ? Input{name, true, in.Tensor(name)} : Input{name};
}

Inputs ReadInputs(Reader& in) {
  Inputs inputs = {Matrix(in, "a"), Matrix(in, "b"), Optional(in, "a_scale"),
                   Optional(in, "b_scale"), Optional(in, "bias")};
  auto& [a, b, a_scale, b_scale, bias] = inputs;
  a_scale.has_batch = a_scale.is_given && a.has_batch && !a_scale.shape.empty();
  b_scale.has_batch = b_scale.is_given && b.has_batch && !b_scale.shape.empty();
  bias.has_batch = (a.has_batch || b.has_batch) && bias.shape.size() == 2;
  return inputs;
}

std::optional<int> SmallInteger(Reader& in, const std::string& param) {
  const std::optional<double> value = in.Param<double>(param);
  const bool is_small = value && *value == std::floor(*value) && std::abs(*value) <= 1e6;
  in.Require(!value || is_small, "the parameter '", param, "' must be a small integer");
  return is_small ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

// Such as "16x16x64". `example` has as many numbers. Empty if the file gives none.
std::vector<int> Sizes(Reader& in, const std::string& param, const std::string& example) {
  const std::optional<std::string> text = in.Param<std::string>(param);
  if (!text) return {};
  std::vector<int> sizes;
  bool parsed = std::ranges::count(*text, 'x') == std::ranges::count(example, 'x');
  for (const auto word : absl::StrSplit(*text, 'x'))
    parsed &= absl::SimpleAtoi(word, &sizes.emplace_back());
  in.Require(parsed, param, " is ", base::Quoted(*text), "; expected sizes such as ", example);
  return parsed ? sizes : std::vector<int>();
}

GemmTiles Tiles(Reader& in, const std::string& param, DataType type) {
  if (in.Param<std::string>(param) == "aiter") return GemmTiles::Aiter(type);
  const std::vector<int> sizes = Sizes(in, param, "16x64");
  return sizes.empty() ? GemmTiles() : GemmTiles{sizes[0], sizes[1]};
}

ScaleOrder Order(Reader& in, const std::string& param) {
  return static_cast<ScaleOrder>(
      in.Choice(param, {"row_major", "transposed", "tiled_32x4", "interleaved_32x8"}).value_or(0));
}

// Returns whether the library is to put the operands into their tiles.
bool ReadParams(Reader& in, GemmProblem& p) {
  using enum DataType;
  p.trans_a = in.RequiredParam<bool>("trans_a");
  p.trans_b = in.RequiredParam<bool>("trans_b");
  in.RequiredParam<std::string>("out_dtype");
  p.output = in.Type("out_dtype", {kF16, kBf16, kF32, kI32}).value_or(kF32);
  p.a_scale_order = Order(in, "a_scale_order");
  p.b_scale_order = Order(in, "b_scale_order");
  p.a_tiles = Tiles(in, "a_tiles", p.input);
  p.b_tiles = Tiles(in, "b_tiles", p.TypeOfB());
  const bool preshuffle = in.Param<bool>("preshuffle").value_or(false);
  in.Require(!preshuffle || p.a_tiles != GemmTiles() || p.b_tiles != GemmTiles(),
             "preshuffle needs a_tiles or b_tiles");
  if (const std::vector<int> sizes = Sizes(in, "instruction", "16x16x32"); !sizes.empty())
    p.instruction = {sizes[0], sizes[1], sizes[2]};
  p.k_pack = SmallInteger(in, "k_pack");
  p.split_k = SmallInteger(in, "split_k").value_or(1);
  return preshuffle;
}

DataType ElementsOf(const Input& input) {
  const DataType type = input.tensor.type();
  return type == DataType::kU8 ? DataType::kF4E2M1x2 : type;
}

// The library has yet to validate them.
struct Groups {
  std::vector<int32_t> offsets;
  std::optional<std::vector<int32_t>> a_indices;
};

Groups ReadGroups(Reader& in, const Inputs& inputs) {
  Groups groups;
  if (in.Takes("a_indices")) groups.a_indices = in.Indices("a_indices");
  if (!in.Takes("group_offsets")) {
    in.Require(!groups.a_indices, "a_indices needs group_offsets");
    return groups;
  }
  in.Require(inputs.b.has_batch && !inputs.a.has_batch,
             "with group_offsets, a has 2 dimensions and b 3");
  groups.offsets = in.Indices("group_offsets", inputs.b.has_batch ? inputs.b.shape[0] + 1 : kAny);
  return groups;
}

// In values.
int64_t DepthOf(DataType type, int64_t elements) {
  // Too large a k is refused later, and must not overflow now.
  return type == DataType::kF4E2M1x2 && elements <= kMaxGemmExtent ? 2 * elements : elements;
}

void SetShape(Reader& in, const Inputs& inputs, const Groups& groups, GemmProblem& p) {
  const auto& [a, b, a_scale, b_scale, bias] = inputs;
  p.m = a.One()[p.trans_a ? 1 : 0];
  p.k = DepthOf(p.input, a.One()[p.trans_a ? 0 : 1]);
  p.n = b.One()[p.trans_b ? 0 : 1];
  const int64_t k = DepthOf(p.TypeOfB(), b.One()[p.trans_b ? 1 : 0]);
  in.Require(k == p.k, "with these transposes, ", a.Text(), " has K = ", p.k, " but ", b.Text(),
             " has K = ", k);
  if (groups.a_indices) p.a_rows = std::exchange(p.m, std::ssize(*groups.a_indices));

  Shape c = {p.m, p.n};
  const int64_t count = a.has_batch || b.has_batch ? (a.has_batch ? a : b).shape[0] : 1;
  if (groups.offsets.empty()) {
    if (a.has_batch || b.has_batch) c.insert(c.begin(), p.batch = count);
  } else {
    // The output would be undefined in other rows.
    in.Require(groups.offsets.front() == 0 && groups.offsets.back() == p.m,
               "group_offsets must run from 0 to the ", p.m, " rows of c");
  }
  for (const Input* input : {&b, &a_scale, &b_scale, &bias}) {
    in.Require(!input->has_batch || input->shape[0] == count, input->Text(),
               " does not start with the batch of ", count);
  }
  in.Require(in.AddOutput("c", p.output, c), "c, ", p.batch, " of ", ShapeText({p.m, p.n}),
             ", would pass the limit of ", kMaxOutputBytes, " bytes");
}

// A row or a column with a scale for each of `extent` rows.
bool IsPerRow(const Shape& shape, int64_t extent) {
  return shape == Shape{extent} || shape == Shape{extent, 1} || shape == Shape{1, extent};
}

bool IsMatrixOfScales(const Input& input, int64_t extent) {
  const Shape shape = input.One();
  return shape.size() == 2 && ElementCount(shape) != 1 && !IsPerRow(shape, extent);
}

// It follows from the tensor's type and shape. `extent` is m or n.
Scaling ScalingOf(Reader& in, const Input& input, int64_t extent, bool has_blocks) {
  if (!input.is_given) return Scaling::kNone;
  const Shape shape = input.One();
  const DataType type = input.tensor.type();
  const bool is_mx = type == DataType::kF8E8M0 || type == DataType::kU8;
  in.Require(is_mx || type == DataType::kF32 || type == DataType::kBf16, input.name, " is ",
             DataTypeName(type), ", not f32, bf16, e8m0 or u8");
  if (is_mx || has_blocks) {
    in.Require(shape.size() == 2, input.Text(), " is no matrix of block scales");
    return is_mx ? Scaling::kMx : Scaling::kBlock128;
  }
  if (IsPerRow(shape, extent)) return Scaling::kPerRow;
  in.Require(ElementCount(shape) == 1, input.Text(), " has neither one scale nor ", extent);
  return Scaling::kPerTensor;
}

void SetScalesAndBias(Reader& in, const Inputs& inputs, GemmProblem& p) {
  const Params& params = in.call().params;
  const bool is_fp8 = p.TypeOfB() == DataType::kF8E4M3 || p.TypeOfB() == DataType::kF8E4M3Fnuz;
  const int64_t rows = p.a_rows != 0 ? p.a_rows : p.m;
  // A router's single row of blocks can be as long as N.
  const Shape weight_blocks = {CeilDiv(p.n, kScaleBlock), CeilDiv(p.k, kScaleBlock)};
  const bool has_weight_blocks = p.weights && !inputs.a_scale.is_given && inputs.b_scale.is_given &&
                                 inputs.b_scale.One() == weight_blocks;
  const bool has_blocks =
      is_fp8 && (has_weight_blocks || IsMatrixOfScales(inputs.a_scale, rows) ||
                 IsMatrixOfScales(inputs.b_scale, p.n) || params.contains("a_scale_order") ||
                 params.contains("b_scale_order"));
  in.Require(!p.weights || !has_blocks || !inputs.a_scale.is_given,
             "quantised weights with block scales take no a_scale");
  p.a_scale = ScalingOf(in, inputs.a_scale, rows, has_blocks);
  p.b_scale = ScalingOf(in, inputs.b_scale, p.n, has_blocks);
  if (inputs.a_scale.is_given && inputs.a_scale.tensor.type() == DataType::kBf16)
    p.a_scale_type = DataType::kBf16;
  if (inputs.b_scale.is_given && inputs.b_scale.tensor.type() == DataType::kBf16)
    p.b_scale_type = DataType::kBf16;
  if (!inputs.bias.is_given) return;
  in.Require(inputs.bias.One() == Shape{p.n}, inputs.bias.Text(), " does not have N = ", p.n);
  p.bias = inputs.bias.tensor.type();
}

// Only the tiled orders may have more padding than they need.
absl::Status CheckBlockScales(const Input& input, const GemmSide& side) {
  if (conformance::BlockDepth(side.scale.kind) == 0) return absl::OkStatus();
  const Shape shape = input.One();
  const Shape least = {side.scales.rows, side.scales.columns};
  const bool is_tiled = side.scale.order > ScaleOrder::kTransposed;
  if (shape == least || (is_tiled && shape[0] >= least[0] && shape[1] >= least[1]))
    return absl::OkStatus();
  return base::Invalid(input.Text(), " should be ", ShapeText(least),
                       input.has_batch ? " after its first axis" : "");
}

// Puts a row-major operand into its tiles. A batch is one tall matrix.
absl::StatusOr<const void*> Shuffled(const GemmSide& side, const std::string& name, DataType type,
                                     Operands& operands) {
  const int64_t size = operands.views()[name].size();
  if (!side.IsTiled() || size == 0) return side.matrix.data;
  void* const tiled = operands.Output("tiled " + name, type, {size});
  LOCKSTEP_RETURN_IF_ERROR(operands.status());
  LOCKSTEP_RETURN_IF_ERROR(Preshuffle({.type = type,
                                       .rows = size / side.matrix.columns,
                                       .columns = side.matrix.columns,
                                       .k_is_row = side.k_is_row,
                                       .tiles = side.tiles,
                                       .source = side.matrix.data,
                                       .ld = side.matrix.ld,
                                       .destination = tiled},
                                      nullptr));
  return tiled;
}

}  // namespace

absl::StatusOr<CallResult> RunGemm(Reader& in, Numerics numerics) {
  Inputs inputs = ReadInputs(in);
  const Groups groups = ReadGroups(in, inputs);
  GemmProblem p = {.input = ElementsOf(inputs.a), .numerics = numerics};
  if (ElementsOf(inputs.b) != p.input) p.weights = ElementsOf(inputs.b);
  in.Require(!p.weights || (SizeOf(p.input) == 2 && SizeOf(*p.weights) == 1), "a is ",
             DataTypeName(p.input), " but b is ", DataTypeName(p.TypeOfB()));
  const bool preshuffle = ReadParams(in, p);
  LOCKSTEP_RETURN_IF_ERROR(in.CallVerdict());
  SetShape(in, inputs, groups, p);
  SetScalesAndBias(in, inputs, p);
  LOCKSTEP_RETURN_IF_ERROR(in.CallVerdict());

  Operands operands;
  Upload(p,
         {inputs.a.TakeStored(), inputs.b.TakeStored(), inputs.a_scale.TakeStored(),
          inputs.b_scale.TakeStored(), inputs.bias.TakeStored(),
          conformance::IndexTensor(groups.offsets),
          conformance::IndexTensor(groups.a_indices.value_or(std::vector<int32_t>()))},
         operands);
  const auto query = [&](const GemmArgs& args) -> absl::StatusOr<KernelPlan> {
    LOCKSTEP_RETURN_IF_ERROR(CheckBlockScales(inputs.a_scale, GemmSide::A(args)));
    LOCKSTEP_RETURN_IF_ERROR(CheckBlockScales(inputs.b_scale, GemmSide::B(args)));
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryGemm(args));
    if (plan.workspace_bytes <= conformance::kMaxSafetensorsBytes) return plan;
    return base::Invalid("split_k needs a workspace above the limit of ",
                         conformance::kMaxSafetensorsBytes, " bytes");
  };
  const auto enqueue = [&](GemmArgs args, hipStream_t stream) -> absl::Status {
    LOCKSTEP_RETURN_IF_ERROR(ValidateGemmIndices(args, stream));
    if (preshuffle) {
      LOCKSTEP_ASSIGN_OR_RETURN(args.a, Shuffled(GemmSide::A(args), "a", p.input, operands));
      LOCKSTEP_ASSIGN_OR_RETURN(args.b, Shuffled(GemmSide::B(args), "b", p.TypeOfB(), operands));
    }
    return Gemm(args, stream);
  };
  return in.Run(operands, [&] { return ArgsOf(p, operands.views()); }, query, enqueue);
}

}  // namespace lockstep::cli
