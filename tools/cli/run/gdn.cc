#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "conformance/gdn/operands.h"
#include "lockstep.h"
#include "tools/cli/run/operators.h"
#include "tools/cli/run/reader.h"

namespace lockstep::cli {
namespace {

using conformance::GdnInputs;
using conformance::GdnProblem;

HostTensor Input(Reader& in, const std::string& name, DataType type, const Shape& shape) {
  HostTensor tensor = in.Tensor(name, Shape(shape.size(), kAny));
  in.Require(tensor.type() == type && tensor.shape() == shape, "tensor '", name, "' is ",
             DataTypeName(tensor.type()), " ", ShapeText(tensor.shape()), "; expected ",
             DataTypeName(type), " ", ShapeText(shape));
  return tensor;
}

// k and the values give the sizes, to which all else is held.
GdnInputs ReadTokens(Reader& in, bool is_scan, int64_t tokens) {
  const Shape k = in.ShapeOf("k", 3);
  const Shape v = in.ShapeOf(is_scan ? "u" : "v", 3);
  GdnInputs inputs = {{.heads = v[1],
                       .key_heads = k[1],
                       .d_k = k[2],
                       .d_v = v[2],
                       .is_scan = is_scan,
                       .has_max_length = true}};
  GdnProblem& p = inputs.problem;
  const auto vectors = [&](const char* name, int64_t heads, int64_t channels) {
    return Input(in, name, DataType::kBf16, {tokens, heads, channels});
  };
  const auto gates = [&](const char* name) {
    return Input(in, name, DataType::kF32, {tokens, p.heads});
  };
  if (is_scan) {
    inputs.k = vectors("k", p.key_heads, p.d_k);
    inputs.w = vectors("w", p.heads, p.d_k);
    inputs.u = vectors("u", p.heads, p.d_v);
    p.has_g = in.Takes("g");
    if (p.has_g) inputs.g = gates("g");
    return inputs;
  }
  p.scale = in.RequiredParam<double>("scale");
  p.l2norm_qk = in.RequiredParam<bool>("l2norm_qk");
  inputs.q = vectors("q", p.key_heads, p.d_k);
  inputs.k = vectors("k", p.key_heads, p.d_k);
  inputs.v = vectors("v", p.heads, p.d_v);
  inputs.log_decay = gates("g");
  inputs.beta = gates("beta");
  return inputs;
}

absl::StatusOr<CallResult> RunEither(Reader& in, bool is_scan, Numerics numerics) {
  const int64_t tokens = in.ShapeOf("k", 3)[0];
  GdnInputs inputs = ReadTokens(in, is_scan, tokens);
  GdnProblem& p = inputs.problem;
  p.numerics = numerics;
  const std::vector<int32_t> starts = in.Indices("cu_seqlens");
  in.Require(!starts.empty(), "cu_seqlens has no entries");
  p.lengths = StepsOf(starts, tokens);
  p.tokens_after = tokens - p.Tokens();
  const auto states = [&](int64_t count) { return Shape{count, p.heads, p.d_k, p.d_v}; };
  p.has_initial_state = in.Takes("initial_state");
  if (p.has_initial_state)
    inputs.state = Input(in, "initial_state", DataType::kF32, states(p.Sequences()));

  const auto output = [&](const std::string& name, DataType type, const Shape& shape) {
    in.Require(in.AddOutput(name, type, shape), name, " ", ShapeText(shape),
               " would take the outputs past the limit of ", kMaxOutputBytes, " bytes");
  };
  output(is_scan ? "v_new" : "o", DataType::kBf16, {tokens, p.heads, p.d_v});
  output("final_state", DataType::kF32, states(p.Sequences()));
  if (is_scan) output("h", DataType::kBf16, states(p.Chunks()));
  LOCKSTEP_RETURN_IF_ERROR(in.CallVerdict());

  Operands operands;
  Upload(inputs, operands);
  // As the file has it, for the library to validate.
  operands.Input("cu_seqlens", conformance::IndexTensor(starts));
  LOCKSTEP_RETURN_IF_ERROR(operands.status());
  const auto args = [&] { return ArgsOf(p, operands.views()); };
  LOCKSTEP_RETURN_IF_ERROR(args().ValidateIndices());
  // A token that no sequence owns would have no output.
  if (starts.front() != 0 || starts.back() != tokens) {
    return base::Invalid("cu_seqlens runs from ", starts.front(), " to ", starts.back(),
                         ", not from 0 to the ", tokens, " tokens");
  }
  if (is_scan) return in.Run(operands, [&] { return args().scan; }, QueryGdnScan, GdnScan);
  return in.Run(operands, [&] { return args().whole; }, QueryGdn, Gdn);
}

}  // namespace

absl::StatusOr<CallResult> RunGdn(Reader& in, Numerics numerics) {
  return RunEither(in, /*is_scan=*/false, numerics);
}

absl::StatusOr<CallResult> RunGdnScan(Reader& in, Numerics numerics) {
  return RunEither(in, /*is_scan=*/true, numerics);
}

}  // namespace lockstep::cli
