#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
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

// In whichever of these types the file has it.
HostTensor InputOfAny(Reader& in, const std::string& name, const std::vector<DataType>& types,
                      const Shape& shape) {
  HostTensor tensor = in.Tensor(name, shape);
  in.Require(std::ranges::count(types, tensor.type()) > 0, "tensor '", name, "' is ",
             DataTypeName(tensor.type()), "; expected ",
             absl::StrJoin(types, " or ",
                           [](std::string* text, DataType type) { *text += DataTypeName(type); }));
  return tensor;
}

// Either g or a, and either beta or b.
void ReadGates(Reader& in, int64_t tokens, GdnInputs& inputs) {
  const int64_t heads = inputs.problem.heads;
  conformance::GdnGateTypes& gates = inputs.problem.gates;
  const auto read = [&](const char* name, const Shape& shape, HostTensor& tensor) {
    tensor = InputOfAny(in, name, {DataType::kF32, DataType::kBf16, DataType::kF16}, shape);
    return tensor.type();
  };
  if (in.Has("a")) {
    gates.a = read("a", {tokens, heads}, inputs.a);
    gates.a_log = read("A_log", {heads}, inputs.a_log);
    if (in.Takes("dt_bias")) gates.dt_bias = read("dt_bias", {heads}, inputs.dt_bias);
    in.Override("softplus_beta", gates.softplus_beta);
    in.Override("softplus_threshold", gates.softplus_threshold);
  } else {
    gates.a = read("g", {tokens, heads}, inputs.a);
  }
  const bool has_b = in.Has("b");
  gates.b = read(has_b ? "b" : "beta", {tokens, heads}, inputs.b);
  gates.b_activation =
      has_b ? GdnBetaActivation(in.Choice("b_activation", {"sigmoid", "twice_sigmoid"}).value_or(0))
            : GdnBetaActivation::kNone;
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
    return Input(in, name, p.type, {tokens, heads, channels});
  };
  if (is_scan) {
    inputs.k = vectors("k", p.key_heads, p.d_k);
    inputs.w = vectors("w", p.heads, p.d_k);
    inputs.u = vectors("u", p.heads, p.d_v);
    p.has_g = in.Takes("g");
    if (p.has_g) inputs.g = Input(in, "g", DataType::kF32, {tokens, p.heads});
    return inputs;
  }
  p.scale = in.RequiredParam<double>("scale");
  p.l2norm_qk = in.RequiredParam<bool>("l2norm_qk");
  p.state_layout = GdnStateLayout(in.Choice("state_layout", {"KV", "VK"}).value_or(0));
  in.Override("segment_tokens", p.segment_tokens);
  in.Override("token_by_token", p.token_by_token);
  inputs.k = InputOfAny(in, "k", {DataType::kBf16, DataType::kF16}, k);
  p.type = inputs.k.type();
  inputs.q = vectors("q", p.key_heads, p.d_k);
  inputs.v = vectors("v", p.heads, p.d_v);
  ReadGates(in, tokens, inputs);
  return inputs;
}

Shape StatesOf(const GdnProblem& p, int64_t count) {
  if (p.state_layout == GdnStateLayout::kValueByKey) return {count, p.heads, p.d_v, p.d_k};
  return {count, p.heads, p.d_k, p.d_v};
}

// With indices, initial_state is a pool, which also takes the checkpoints.
void ReadPool(Reader& in, GdnProblem& p) {
  p.in_place = true;
  p.indices = in.Indices("state_indices", p.Sequences());
  p.pool_slots = in.ShapeOf("initial_state", 4)[0];
  in.Require(p.Sequences() > 0, "state_indices has no entries");
  if (!in.Takes("checkpoint_indices")) return;
  const HostTensor table = in.IndexMatrix("checkpoint_indices", p.Sequences());
  const std::vector<double> entries = table.Values();
  p.checkpoints = {.every = in.Integer("state_every", 0),
                   .width = table.shape().back(),
                   .indices = {entries.begin(), entries.end()}};
  in.Require(p.checkpoints.every != 0, "checkpoint_indices needs the parameter 'state_every'");
  if (in.Takes("accepted")) p.checkpoints.accepted = in.Indices("accepted", p.Sequences());
}

void ReadStates(Reader& in, GdnInputs& inputs) {
  GdnProblem& p = inputs.problem;
  if (!p.is_scan && in.Takes("state_indices")) ReadPool(in, p);
  p.has_initial_state = in.Takes("initial_state");
  if (!p.has_initial_state) return;
  inputs.state =
      InputOfAny(in, "initial_state", {DataType::kF32, DataType::kBf16}, StatesOf(p, p.Slots()));
  p.state_type = inputs.state.type();
  if (p.is_scan || !in.Takes("has_initial_state")) return;
  const HostTensor flags = in.Tensor("has_initial_state", {p.Sequences()});
  for (const double flag : flags.Values()) p.resumes.push_back(flag != 0 ? 1 : 0);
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
  ReadStates(in, inputs);

  const auto output = [&](const std::string& name, DataType type, const Shape& shape) {
    in.Require(in.AddOutput(name, type, shape), name, " ", ShapeText(shape),
               " would take the outputs past the limit of ", kMaxOutputBytes, " bytes");
  };
  output(is_scan ? "v_new" : "o", p.type, {tokens, p.heads, p.d_v});
  output("final_state", p.state_type, StatesOf(p, p.Slots()));
  if (is_scan) output("h", DataType::kBf16, StatesOf(p, p.Chunks()));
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
