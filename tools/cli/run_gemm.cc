#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/data_type.h"
#include "common/device.h"
#include "common/gemm_call.h"
#include "common/status_macros.h"
#include "conformance/device_buffer.h"
#include "conformance/tensor.h"
#include "lockstep.h"
#include "tools/cli/errors.h"
#include "tools/cli/run_operators.h"

namespace lockstep::cli {
namespace {

using conformance::DeviceBuffer;
using conformance::ElementCount;
using conformance::HostTensor;
using conformance::Shape;
using conformance::ShapeText;

// An input, which may have a first axis for the batch.
struct Batched {
  std::string name;
  const HostTensor* tensor = nullptr;  // Null if the file has none.
  bool has_batch = false;

  Shape One() const {
    return {tensor->shape().begin() + (has_batch ? 1 : 0), tensor->shape().end()};
  }
  int64_t Stride() const { return has_batch && tensor->size() > 0 ? ElementCount(One()) : 0; }
  std::string Text() const { return name + " " + ShapeText(tensor->shape()); }
};

struct Inputs {
  Batched a;
  Batched b;
  Batched a_scale;
  Batched b_scale;
  Batched bias;
};

absl::StatusOr<Batched> Operand(const CallFile& call, const std::string& name) {
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* tensor, FindTensor(call.file, name));
  const size_t rank = tensor->shape().size();
  if (rank == 2 || rank == 3) return Batched{name, tensor, rank == 3};
  return Invalid("tensor '", name, "' has ", rank, " dimensions, not 2, or 3 for a batch");
}

absl::StatusOr<Batched> Optional(const CallFile& call, const std::string& name) {
  if (!call.file.Has(name)) return Batched();
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* tensor, FindTensor(call.file, name));
  return Batched{name, tensor};
}

absl::StatusOr<Inputs> InputsOf(const CallFile& call) {
  Inputs in;
  LOCKSTEP_ASSIGN_OR_RETURN(in.a, Operand(call, "a"));
  LOCKSTEP_ASSIGN_OR_RETURN(in.b, Operand(call, "b"));
  LOCKSTEP_ASSIGN_OR_RETURN(in.a_scale, Optional(call, "a_scale"));
  LOCKSTEP_ASSIGN_OR_RETURN(in.b_scale, Optional(call, "b_scale"));
  LOCKSTEP_ASSIGN_OR_RETURN(in.bias, Optional(call, "bias"));
  const auto rank = [](const Batched& input) {
    return input.tensor ? input.tensor->shape().size() : 0;
  };
  in.a_scale.has_batch = in.a.has_batch && rank(in.a_scale) > 0;
  in.b_scale.has_batch = in.b.has_batch && rank(in.b_scale) > 0;
  in.bias.has_batch = (in.a.has_batch || in.b.has_batch) && rank(in.bias) == 2;
  return in;
}

// The index of a parameter's value among `names`; 0 if the file does not give it.
absl::StatusOr<size_t> Choice(const CallFile& call, const std::string& param,
                              const std::vector<std::string>& names) {
  if (!call.params.contains(param)) return 0;
  LOCKSTEP_ASSIGN_OR_RETURN(const auto name, call.Param<std::string>(param));
  const size_t index = std::ranges::find(names, name) - names.begin();
  if (index < names.size()) return index;
  return Invalid(param, " is ", Quoted(name), "; expected one of ", absl::StrJoin(names, ", "));
}

absl::StatusOr<int> SmallInteger(const CallFile& call, const std::string& param) {
  LOCKSTEP_ASSIGN_OR_RETURN(const double value, call.Param<double>(param));
  if (value == std::floor(value) && std::abs(value) <= 1e6) return static_cast<int>(value);
  return Invalid("the parameter '", param, "' must be a small integer");
}

// Such as "16x16x64". `example` has as many numbers.
absl::StatusOr<std::vector<int>> Sizes(const CallFile& call, const std::string& param,
                                       const std::string& example) {
  LOCKSTEP_ASSIGN_OR_RETURN(const auto text, call.Param<std::string>(param));
  std::vector<int> sizes;
  bool parsed = std::ranges::count(text, 'x') == std::ranges::count(example, 'x');
  for (const auto word : absl::StrSplit(text, 'x'))
    parsed &= absl::SimpleAtoi(word, &sizes.emplace_back());
  if (parsed) return sizes;
  return Invalid(param, " is ", Quoted(text), "; expected sizes such as ", example);
}

absl::StatusOr<GemmTiles> TilesOf(const CallFile& call, const std::string& param, DataType type) {
  if (!call.params.contains(param)) return GemmTiles();
  if (call.Param<std::string>(param).value_or("") == "aiter") return GemmTiles::Aiter(type);
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<int> sizes, Sizes(call, param, "16x64"));
  return GemmTiles{sizes[0], sizes[1]};
}

absl::Status SetOptions(const CallFile& call, GemmArgs& args) {
  LOCKSTEP_ASSIGN_OR_RETURN(args.a_tiles, TilesOf(call, "a_tiles", args.input_type));
  LOCKSTEP_ASSIGN_OR_RETURN(args.b_tiles, TilesOf(call, "b_tiles", args.input_type));
  if (call.params.contains("instruction")) {
    LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<int> sizes, Sizes(call, "instruction", "16x16x32"));
    args.instruction = MatrixShape{sizes[0], sizes[1], sizes[2]};
  }
  if (call.params.contains("k_pack")) {
    LOCKSTEP_ASSIGN_OR_RETURN(args.k_pack, SmallInteger(call, "k_pack"));
  }
  if (call.params.contains("split_k")) {
    LOCKSTEP_ASSIGN_OR_RETURN(args.split_k, SmallInteger(call, "split_k"));
  }
  return absl::OkStatus();
}

absl::Status SetShape(const CallFile& call, const Inputs& in, GemmArgs& args) {
  const DataType type = in.a.tensor->type();
  if (type != in.b.tensor->type()) {
    return Invalid("a is ", DataTypeName(type), " but b is ", DataTypeName(in.b.tensor->type()));
  }
  args.input_type = type == DataType::kU8 ? DataType::kF4E2M1x2 : type;
  LOCKSTEP_ASSIGN_OR_RETURN(args.trans_a, call.Param<bool>("trans_a"));
  LOCKSTEP_ASSIGN_OR_RETURN(args.trans_b, call.Param<bool>("trans_b"));
  LOCKSTEP_RETURN_IF_ERROR(call.Param<std::string>("out_dtype").status());
  LOCKSTEP_ASSIGN_OR_RETURN(const size_t output,
                            Choice(call, "out_dtype", {"f16", "bf16", "f32", "i32"}));
  args.output_type =
      std::array{DataType::kF16, DataType::kBf16, DataType::kF32, DataType::kI32}.at(output);
  const Shape a = in.a.One();
  const Shape b = in.b.One();
  args.lda = a[1];
  args.ldb = b[1];
  args.m = a[args.trans_a ? 1 : 0];
  args.k = a[args.trans_a ? 0 : 1];
  args.n = args.ldc = b[args.trans_b ? 0 : 1];
  if (const int64_t k = b[args.trans_b ? 1 : 0]; k != args.k) {
    return Invalid("with these transposes, ", in.a.Text(), " has K = ", args.k, " but ",
                   in.b.Text(), " has K = ", k);
  }
  // Too large a k is refused later, and must not overflow now.
  if (args.input_type == DataType::kF4E2M1x2 && args.k <= kMaxGemmExtent) args.k *= 2;

  if (in.a.has_batch || in.b.has_batch)
    args.batch = (in.a.has_batch ? in.a : in.b).tensor->shape()[0];
  for (const Batched& input : {in.b, in.a_scale, in.b_scale, in.bias}) {
    if (input.has_batch && input.tensor->shape()[0] != args.batch)
      return Invalid(input.Text(), " does not start with the batch of ", args.batch);
  }
  // Small operands can ask for a vast result.
  constexpr int64_t kMaxOutputBytes = kMaxSafetensorsBytes - kMaxHeaderBytes;
  if (args.n > 0 && args.m > kMaxOutputBytes / SizeOf(args.output_type) / args.n /
                                 std::max<int64_t>(args.batch, 1)) {
    return Invalid("c, ", args.batch, " of ", ShapeText({args.m, args.n}),
                   ", would pass the limit of ", kMaxOutputBytes, " bytes");
  }
  args.a_batch_stride = in.a.Stride();
  args.b_batch_stride = in.b.Stride();
  args.c_batch_stride = args.m * args.n;
  return absl::OkStatus();
}

// A row or a column with a scale for each of `extent` rows.
bool IsPerRow(const Shape& shape, int64_t extent) {
  return shape == Shape{extent} || shape == Shape{extent, 1} || shape == Shape{1, extent};
}

bool IsMatrixOfScales(const Batched& input, int64_t extent) {
  if (input.tensor == nullptr) return false;
  const Shape shape = input.One();
  return shape.size() == 2 && ElementCount(shape) != 1 && !IsPerRow(shape, extent);
}

// The kind follows from the tensor's type and shape. `extent` is m or n.
absl::StatusOr<GemmScale> ScaleOf(const CallFile& call, const std::string& name,
                                  const Batched& input, int64_t extent, bool has_blocks) {
  LOCKSTEP_ASSIGN_OR_RETURN(
      const size_t order,
      Choice(call, name + "_order", {"row_major", "transposed", "tiled_32x4", "interleaved_32x8"}));
  GemmScale scale = {.order = static_cast<ScaleOrder>(order)};
  if (input.tensor == nullptr) return scale;
  scale.batch_stride = input.Stride();
  const Shape shape = input.One();
  const DataType type = input.tensor->type();
  const bool is_mx = type == DataType::kF8E8M0 || type == DataType::kU8;
  if (!is_mx && type != DataType::kF32) {
    return Invalid(name, " is ", DataTypeName(type), ", not f32, e8m0 or u8");
  }
  if (is_mx || has_blocks) {
    if (shape.size() != 2) return Invalid(input.Text(), " is no matrix of block scales");
    scale.kind = is_mx ? Scaling::kMx : Scaling::kBlock128;
    scale.ld = shape[1];
  } else if (IsPerRow(shape, extent)) {
    scale.kind = Scaling::kPerRow;
  } else if (ElementCount(shape) == 1) {
    scale.kind = Scaling::kPerTensor;
  } else {
    return Invalid(input.Text(), " has neither one scale nor ", extent);
  }
  return scale;
}

// Only the tiled orders may have more padding than they need.
absl::Status CheckBlockScales(const Batched& input, const GemmSide& side) {
  if (side.scale.kind != Scaling::kBlock128 && side.scale.kind != Scaling::kMx)
    return absl::OkStatus();
  const Shape shape = input.One();
  const Shape least = {side.scales.rows, side.scales.columns};
  const bool is_tiled = side.scale.order > ScaleOrder::kTransposed;
  if (shape == least || (is_tiled && shape[0] >= least[0] && shape[1] >= least[1]))
    return absl::OkStatus();
  return Invalid(input.Text(), " should be ", ShapeText(least));
}

absl::Status SetFactors(const CallFile& call, const Inputs& in, GemmArgs& args) {
  const bool is_fp8 =
      args.input_type == DataType::kF8E4M3 || args.input_type == DataType::kF8E4M3Fnuz;
  const bool has_blocks =
      is_fp8 && (IsMatrixOfScales(in.a_scale, args.m) || IsMatrixOfScales(in.b_scale, args.n) ||
                 call.params.contains("a_scale_order") || call.params.contains("b_scale_order"));
  LOCKSTEP_ASSIGN_OR_RETURN(args.a_scale, ScaleOf(call, "a_scale", in.a_scale, args.m, has_blocks));
  LOCKSTEP_ASSIGN_OR_RETURN(args.b_scale, ScaleOf(call, "b_scale", in.b_scale, args.n, has_blocks));
  if (in.bias.tensor == nullptr) return absl::OkStatus();
  if (in.bias.One() != Shape{args.n}) return Invalid(in.bias.Text(), " does not have N = ", args.n);
  args.bias_type = in.bias.tensor->type();
  args.bias_batch_stride = in.bias.Stride();
  return absl::OkStatus();
}

// Owns the device's copies of a call's tensors.
class Buffers {
 public:
  absl::StatusOr<uint8_t*> Upload(const Batched& input) {
    if (input.tensor == nullptr) return nullptr;
    LOCKSTEP_ASSIGN_OR_RETURN(buffers_.emplace_back(), DeviceBuffer::CopyOf(input.tensor->bytes()));
    return buffers_.back().data();
  }

  absl::StatusOr<uint8_t*> Poisoned(int64_t bytes) {
    LOCKSTEP_ASSIGN_OR_RETURN(buffers_.emplace_back(), DeviceBuffer::Poisoned(bytes));
    return buffers_.back().data();
  }

  // Puts a row-major operand into its tiles. A batch is one tall matrix.
  absl::StatusOr<const void*> Shuffled(const Batched& input, const GemmSide& side, DataType type) {
    if (!side.IsTiled() || input.tensor->size() == 0) return side.matrix.data;
    LOCKSTEP_ASSIGN_OR_RETURN(uint8_t* const tiled, Poisoned(std::ssize(input.tensor->bytes())));
    LOCKSTEP_RETURN_IF_ERROR(Preshuffle({.type = type,
                                         .rows = input.tensor->size() / side.matrix.columns,
                                         .columns = side.matrix.columns,
                                         .k_is_row = side.k_is_row,
                                         .tiles = side.tiles,
                                         .source = side.matrix.data,
                                         .ld = side.matrix.ld,
                                         .destination = tiled},
                                        nullptr));
    return tiled;
  }

 private:
  std::vector<DeviceBuffer> buffers_;
};

absl::Status Upload(const CallFile& call, const Inputs& in, Buffers& buffers, GemmArgs& args) {
  LOCKSTEP_ASSIGN_OR_RETURN(args.a, buffers.Upload(in.a));
  LOCKSTEP_ASSIGN_OR_RETURN(args.b, buffers.Upload(in.b));
  LOCKSTEP_ASSIGN_OR_RETURN(args.a_scale.data, buffers.Upload(in.a_scale));
  LOCKSTEP_ASSIGN_OR_RETURN(args.b_scale.data, buffers.Upload(in.b_scale));
  LOCKSTEP_ASSIGN_OR_RETURN(args.bias, buffers.Upload(in.bias));
  if (!call.params.contains("preshuffle")) return absl::OkStatus();
  LOCKSTEP_ASSIGN_OR_RETURN(const bool preshuffle, call.Param<bool>("preshuffle"));
  if (!preshuffle) return absl::OkStatus();
  if (args.a_tiles == GemmTiles() && args.b_tiles == GemmTiles())
    return Invalid("preshuffle needs a_tiles or b_tiles");
  LOCKSTEP_ASSIGN_OR_RETURN(args.a, buffers.Shuffled(in.a, GemmSide::A(args), args.input_type));
  LOCKSTEP_ASSIGN_OR_RETURN(args.b, buffers.Shuffled(in.b, GemmSide::B(args), args.input_type));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CallResult> RunGemm(const CallFile& call, Numerics numerics) {
  LOCKSTEP_RETURN_IF_ERROR(
      call.AcceptOnly({"a", "b", "a_scale", "b_scale", "bias"},
                      {"trans_a", "trans_b", "out_dtype", "a_scale_order", "b_scale_order",
                       "a_tiles", "b_tiles", "preshuffle", "instruction", "k_pack", "split_k"}));
  LOCKSTEP_ASSIGN_OR_RETURN(const Inputs in, InputsOf(call));
  GemmArgs args = {.numerics = numerics};
  LOCKSTEP_RETURN_IF_ERROR(SetShape(call, in, args));
  LOCKSTEP_RETURN_IF_ERROR(SetOptions(call, args));
  LOCKSTEP_RETURN_IF_ERROR(SetFactors(call, in, args));
  CallResult result;
  LOCKSTEP_RETURN_IF_ERROR(CheckBlockScales(in.a_scale, GemmSide::A(args)));
  LOCKSTEP_RETURN_IF_ERROR(CheckBlockScales(in.b_scale, GemmSide::B(args)));
  LOCKSTEP_ASSIGN_OR_RETURN(result.plan, QueryGemm(args));
  if (result.plan.workspace_bytes > kMaxSafetensorsBytes) {
    return Invalid("split_k needs a workspace above the limit of ", kMaxSafetensorsBytes, " bytes");
  }

  Shape shape = {args.m, args.n};
  if (in.a.has_batch || in.b.has_batch) shape.insert(shape.begin(), args.batch);
  HostTensor& c = result.outputs["c"] = HostTensor(args.output_type, shape);
  Buffers buffers;
  LOCKSTEP_RETURN_IF_ERROR(Upload(call, in, buffers, args));
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer device_c,
                            DeviceBuffer::Poisoned(std::ssize(c.bytes())));
  args.c = device_c.data();
  args.workspace_bytes = result.plan.workspace_bytes;
  LOCKSTEP_ASSIGN_OR_RETURN(args.workspace, buffers.Poisoned(args.workspace_bytes));
  LOCKSTEP_RETURN_IF_ERROR(Gemm(args, nullptr));
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
  LOCKSTEP_RETURN_IF_ERROR(device_c.Read(c.bytes()));
  return result;
}

}  // namespace lockstep::cli
