#include "conformance/gdn/procedures.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/ops/gdn/dispatch.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/judge.h"
#include "conformance/gdn/operands.h"
#include "conformance/support/device_tensor.h"
#include "conformance/support/graph.h"

namespace lockstep::conformance::gdn_cases {
namespace {

class DeviceGdn {
 public:
  // The outputs and the workspace start as poison.
  static absl::StatusOr<DeviceGdn> Create(const GdnInputs& inputs, const Package& package) {
    DeviceGdn call;
    call.problem_ = inputs.problem;
    LOCKSTEP_RETURN_IF_ERROR(call.Refill(inputs));
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, call.args().Query(package));
    call.operands_.Workspace(plan.workspace_bytes,
                             {.straddles_4gib = inputs.problem.memory == GdnMemory::kStraddling});
    LOCKSTEP_RETURN_IF_ERROR(call.operands_.status());
    return call;
  }

  EitherGdnArgs args() const { return ArgsOf(problem_, operands_.views()); }

  // Uploads other inputs of the same problem, and poisons the outputs again.
  absl::Status Refill(const GdnInputs& inputs) {
    LOCKSTEP_RETURN_IF_ERROR(operands_.Poison());
    Upload(inputs, operands_);
    return operands_.status();
  }

  // Waits for the device.
  absl::StatusOr<GdnOutputs> Read() const {
    const GdnProblem& p = problem_;
    GdnOutputs out;
    LOCKSTEP_ASSIGN_OR_RETURN(out.values, operands_.Read(p.is_scan ? "v_new" : "o"));
    if (!p.is_scan || p.has_v_new) out.values = Resized(out.values, {p.Tokens(), p.heads, p.d_v});
    LOCKSTEP_ASSIGN_OR_RETURN(out.state, operands_.Read("final_state"));
    LOCKSTEP_ASSIGN_OR_RETURN(out.h, operands_.Read("h"));
    LOCKSTEP_ASSIGN_OR_RETURN(out.chunk_offsets, operands_.Read("chunk_offsets"));
    // Reading it checks its surroundings.
    LOCKSTEP_RETURN_IF_ERROR(operands_.Read("workspace").status());
    return out;
  }

 private:
  GdnProblem problem_;
  Operands operands_;
};

// Notes the kernels that the call launches, and gives the name of the main one.
absl::StatusOr<std::string> NoteKernels(const EitherGdnArgs& args, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, args.Query(trial.package));
  if (!plan.kernel.empty()) trial.findings.kernels.emplace(plan.kernel);
  if (plan.workspace_bytes > 0) trial.findings.kernels.emplace(gdn::kFactorKernel);
  if (args.is_scan && args.scan.chunk_offsets != nullptr) {
    trial.findings.kernels.emplace(gdn::kOffsetsKernel);
  }
  return std::string(plan.kernel);
}

absl::StatusOr<GdnOutputs> Call(const DeviceGdn& call, const EitherGdnArgs& args, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string kernel, NoteKernels(args, trial));
  LOCKSTEP_RETURN_IF_ERROR(args.ValidateIndices());
  LOCKSTEP_RETURN_IF_ERROR(args.Run(trial.package, nullptr));
  absl::StatusOr<GdnOutputs> outputs = call.Read();
  LOCKSTEP_RETURN_IF_ERROR(Within(kernel, outputs.status()));
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipGetLastError(), "the call left an error behind"));
  return outputs;
}

// The call as every chip makes it, so its outputs go into the digest.
absl::StatusOr<GdnOutputs> JudgedCall(const DeviceGdn& call, const GdnInputs& inputs,
                                      Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string kernel, NoteKernels(call.args(), trial));
  LOCKSTEP_ASSIGN_OR_RETURN(GdnOutputs outputs, Call(call, call.args(), trial));
  for (const HostTensor* tensor : {&outputs.values, &outputs.state, &outputs.h}) {
    trial.findings.digest.Add(*tensor, trial.tier);
  }
  LOCKSTEP_RETURN_IF_ERROR(Within(kernel, JudgeGdn(inputs, outputs, trial.findings.accuracy)));
  return outputs;
}

absl::StatusOr<GdnOutputs> JudgedCall(const GdnInputs& inputs, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  return JudgedCall(call, inputs, trial);
}

absl::Status ExpectSameBits(const char* name, const HostTensor& first, const HostTensor& again) {
  Accuracy unused;
  return Compare({.name = name, .tier = Tier::kExact, .model = first}, again, unused);
}

absl::Status ExpectSameBits(const GdnOutputs& first, const GdnOutputs& again) {
  LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits("the values", first.values, again.values));
  LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits("the state", first.state, again.state));
  LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits("h", first.h, again.h));
  return ExpectSameBits("chunk_offsets", first.chunk_offsets, again.chunk_offsets);
}

// Makes the problem's own call, and then one with each of these slices.
absl::Status CallAgain(const GdnProblem& problem, Trial& trial,
                       const std::vector<int64_t>& slices) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs first, JudgedCall(call, inputs, trial));
  for (int number = 2; const int64_t slice : slices) {
    LOCKSTEP_RETURN_IF_ERROR(call.Refill(inputs));
    const EitherGdnArgs args = call.args().With([&](auto& each) { each.value_slice = slice; });
    LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs again, Call(call, args, trial));
    LOCKSTEP_RETURN_IF_ERROR(
        Within(absl::StrCat("call ", number++, ", with value_slice ", slice, ", against the first"),
               ExpectSameBits(first, again)));
  }
  return absl::OkStatus();
}

// The same data, of which one sequence has these tokens.
GdnInputs Recut(GdnInputs inputs, int64_t start, int64_t length) {
  GdnProblem& p = inputs.problem;
  p.tokens_after = p.Tokens() - start - length;
  p.tokens_before = start;
  p.lengths = {length};
  return inputs;
}

struct Mistake {
  template <typename Change>
  static Mistake OfBoth(std::string naming, Change change) {
    return {std::move(naming), [change](EitherGdnArgs& args) { args = args.With(change); }};
  }

  std::string naming;
  std::function<void(EitherGdnArgs&)> make;
};

// Each call must fail in this way and write nothing. So must its query, which ignores where
// pointers lead.
absl::Status ExpectRefusals(const GdnProblem& problem, Trial& trial, absl::StatusCode code,
                            const std::vector<Mistake>& mistakes) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs before, call.Read());
  for (const auto& [naming, make] : mistakes) {
    EitherGdnArgs args = call.args();
    make(args);
    const absl::Status status = args.Run(trial.package, nullptr);
    LOCKSTEP_RETURN_IF_ERROR(ExpectError(status, code, naming));
    const bool about_pointers = naming.ends_with("is null") || naming.starts_with("workspace_") ||
                                naming.find("overlaps") != std::string::npos;
    if (!about_pointers && args.Query(trial.package).status() != status) {
      return absl::InternalError(absl::StrCat("the query does not say: ", status.message()));
    }
    LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs after, call.Read());
    if (after != before) return absl::DataLossError("an output changed despite: " + naming);
  }
  return JudgedCall(call, inputs, trial).status();
}

const void* Past(const void* address, int bytes) {
  return static_cast<const char*>(address) + bytes;
}

std::vector<Mistake> MistakesInEither() {
  return {
      Mistake::OfBoth("heads = 0", [](auto& a) { a.batch.heads = 0; }),
      Mistake::OfBoth("key_heads = 3", [](auto& a) { a.batch.key_heads = 3; }),
      Mistake::OfBoth("key_dim = -64", [](auto& a) { a.batch.key_dim = -64; }),
      Mistake::OfBoth("total_tokens = -1", [](auto& a) { a.batch.total_tokens = -1; }),
      Mistake::OfBoth("sequences = 4294967299", [](auto& a) { a.batch.sequences += 1L << 32; }),
      Mistake::OfBoth("sequences = 3 must divide", [](auto& a) { a.batch.cu_seqlens = nullptr; }),
      Mistake::OfBoth("max_length = -5", [](auto& a) { a.batch.max_length = -5; }),
      Mistake::OfBoth("k.token_stride = 8 ", [](auto& a) { a.k.token_stride = 8; }),
      Mistake::OfBoth("g.head_stride = -1", [](auto& a) { a.g.head_stride = -1; }),
      Mistake::OfBoth("g.head_stride = 92233", [](auto& a) { a.g.head_stride = INT64_MAX; }),
      Mistake::OfBoth("k is null", [](auto& a) { a.k.data = nullptr; }),
      Mistake::OfBoth("not aligned", [](auto& a) { a.k.data = Past(a.k.data, 1); }),
      Mistake::OfBoth("state.type f16", [](auto& a) { a.state.type = DataType::kF16; }),
      Mistake::OfBoth("layout = 2", [](auto& a) { a.state.layout = GdnStateLayout{2}; }),
      Mistake::OfBoth("slot_stride = 64", [](auto& a) { a.state.slot_stride = 64; }),
      Mistake::OfBoth("pool_slots = -4", [](auto& a) { a.state.pool_slots = -4; }),
      Mistake::OfBoth("needs state.indices", [](auto& a) { a.state.indices = nullptr; }),
      Mistake::OfBoth("state.output is null", [](auto& a) { a.state.output = nullptr; }),
      Mistake::OfBoth("state.output overlaps state.input",
                      [](auto& a) { a.state.input = Past(a.state.input, 32); }),
      Mistake::OfBoth("state.output overlaps k", [](auto& a) { a.k.data = a.state.output; }),
      Mistake::OfBoth("value_slice = 48", [](auto& a) { a.value_slice = 48; }),
      Mistake::OfBoth("numerics = 9", [](auto& a) { a.numerics = Numerics{9}; }),
  };
}

std::vector<Mistake> MistakesIn(bool is_scan) {
  if (is_scan) {
    return {{"h is null", [](auto& a) { a.scan.h = nullptr; }},
            {"h_chunks = -1", [](auto& a) { a.scan.h_chunks = -1; }},
            {"h_chunk_stride = 8", [](auto& a) { a.scan.h_chunk_stride = 8; }},
            {"chunk_offsets is null", [](auto& a) { a.scan.chunk_offsets = nullptr; }},
            {"g_base = 7", [](auto& a) { a.scan.g_base = GdnGateBase{7}; }},
            {"v_new overlaps u", [](auto& a) { a.scan.u.data = a.scan.v_new.data; }},
            {"v_new overlap itself", [](auto& a) { a.scan.v_new.head_stride = 0; }}};
  }
  return {{"beta is null", [](auto& a) { a.whole.beta.data = nullptr; }},
          {"o is null", [](auto& a) { a.whole.o.data = nullptr; }},
          {"workspace is null", [](auto& a) { a.whole.workspace = nullptr; }},
          {"workspace_bytes", [](auto& a) { --a.whole.workspace_bytes; }},
          {"scale = nan", [](auto& a) { a.whole.scale = NAN; }},
          {"scale = 1e-60", [](auto& a) { a.whole.scale = 1e-60; }},
          {"scale = -1e+38", [](auto& a) { a.whole.scale = -1e38; }},
          {"o overlaps v", [](auto& a) { a.whole.v.data = Past(a.whole.o.data, 1024); }},
          {"o overlap itself", [](auto& a) { a.whole.o.head_stride = 8; }}};
}

}  // namespace

absl::Status CallOnce(const GdnProblem& problem, Trial& trial) {
  return CallAgain(problem, trial, {});
}

absl::Status CallEverySlice(const GdnProblem& problem, Trial& trial) {
  if (problem.numerics == Numerics::kReproducible) return CallOnce(problem, trial);
  GdnProblem narrowest = problem;
  narrowest.value_slice = 16;
  return CallAgain(narrowest, trial, {32, 64});
}

absl::Status CallRepeatedly(const GdnProblem& problem, Trial& trial, int calls) {
  return CallAgain(problem, trial, std::vector(calls - 1, problem.value_slice));
}

absl::Status ReplayGraph(const GdnProblem& problem, Trial& trial, int replays) {
  GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream even, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream odd, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs before, call.Read());
  const auto enqueue = [&] { return call.args().Run(trial.package, even.get()); };
  LOCKSTEP_ASSIGN_OR_RETURN(const Graph graph, Capture(even.get(), enqueue));
  LOCKSTEP_ASSIGN_OR_RETURN(GdnOutputs replayed, call.Read());
  if (replayed != before) return absl::DataLossError("capturing the call changed an output");

  for (int i = 0; i < replays; ++i) {
    // The lengths lie on the device, so they may change as well.
    GdnProblem next = inputs.problem;
    std::ranges::rotate(next.lengths, next.lengths.begin() + 1);
    inputs = GdnInputs::Draw(next, trial.random);
    LOCKSTEP_RETURN_IF_ERROR(call.Refill(inputs));
    LOCKSTEP_RETURN_IF_ERROR(HipStatus(
        hipGraphLaunch(graph.get(), i % 2 == 0 ? even.get() : odd.get()), "launching the graph"));
    LOCKSTEP_ASSIGN_OR_RETURN(replayed, call.Read());
    LOCKSTEP_RETURN_IF_ERROR(Within(absl::StrCat("replay ", i + 1),
                                    JudgeGdn(inputs, replayed, trial.findings.accuracy)));
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs eager, JudgedCall(inputs, trial));
  return Within("the last replay against an eager call", ExpectSameBits(eager, replayed));
}

absl::Status Resume(const GdnProblem& problem, Trial& trial, int64_t first) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs at_once, JudgedCall(inputs, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs begun, JudgedCall(Recut(inputs, 0, first), trial));
  GdnInputs rest = Recut(inputs, first, problem.Tokens() - first);
  rest.state = begun.state;
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs resumed, JudgedCall(rest, trial));
  if (first % kGdnChunk == 0 || problem.numerics == Numerics::kReproducible)
    return ExpectSameBits("the resumed state", at_once.state, resumed.state);
  LOCKSTEP_RETURN_IF_ERROR(ExpectNearRecurrence("the resumed state", resumed.state.Values(),
                                                at_once.state.Values(), problem.state_type));
  return ExpectNearRecurrence("the resumed o", rest.Rows(resumed.values, 0, 0),
                              rest.Rows(at_once.values, 0, 0), problem.state_type);
}

absl::Status VaryNeighbours(const GdnProblem& problem, Trial& trial) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs among, JudgedCall(inputs, trial));
  const int64_t start = problem.Start(1);
  for (const int64_t length : {problem.lengths[1], problem.Tokens() - start}) {
    LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs other,
                              JudgedCall(Recut(inputs, start, length), trial));
    if (inputs.Rows(among.values, 1, 0) != inputs.Rows(other.values, 1, 0)) {
      return absl::DataLossError(absl::StrCat(
          "the second sequence's values differ at the start of one of ", length, " tokens"));
    }
  }
  return absl::OkStatus();
}

absl::Status SpoilToken(const GdnProblem& problem, Trial& trial, int64_t token) {
  using In = GdnInputs;
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr int64_t kChannel = 5;
  struct Spoiler {
    const char* name;
    HostTensor In::* tensor;
    double value;
  };
  const std::vector<Spoiler> spoilers =
      problem.is_scan ? std::vector<Spoiler>{{"w", &In::w, kNan}, {"u", &In::u, kInfinity}}
                      : std::vector<Spoiler>{{"q", &In::q, kNan},       {"k", &In::k, kNan},
                                             {"k", &In::k, kInfinity},  {"v", &In::v, kNan},
                                             {"v", &In::v, -kInfinity}, {"g", &In::log_decay, kNan},
                                             {"beta", &In::beta, kNan}};
  const GdnInputs clean = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs wanted, JudgedCall(clean, trial));
  for (const auto& [name, member, value] : spoilers) {
    GdnInputs inputs = clean;
    HostTensor& tensor = inputs.*member;
    const int64_t channels = tensor.shape()[2];
    tensor.Set(token * channels + kChannel % channels, value);
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
    LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs got, Call(call, call.args(), trial));
    const std::string cause = absl::StrCat(value, " in ", name, " of token ", token);
    for (int64_t i = 0; i < token * problem.d_v; ++i) {
      if (got.values.Bits(i) == wanted.values.Bits(i)) continue;
      return absl::DataLossError(absl::StrCat(cause, " reaches token ", i / problem.d_v));
    }
    // A query leaves no trace in the state, and the scan's tokens do not see each other.
    const int64_t end = member == &In::q || problem.is_scan ? token + 1 : problem.Tokens();
    for (int64_t later = token; later < end; ++later) {
      if (!std::isfinite(got.values.Get(later * problem.d_v + kChannel))) continue;
      return absl::DataLossError(absl::StrCat(cause, " does not reach token ", later));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckPlans(const GdnProblem& problem, Trial& trial) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(trial.package.arch));
  const auto select = [&](const GdnBatch& batch, int units) -> const auto& {
    using gdn::Variant;
    return SelectGdnKernel(trial.package.gdn_dispatcher().kernels(),
                           problem.is_scan ? Variant::kScan : Variant::kFused, batch, 0, units);
  };
  // Heads, sequences, compute units, and the narrowest and widest slice that suits them.
  for (const auto& [heads, sequences, units, least, most] : {std::tuple{2, 1, 80, 16, 16},
                                                             {32, 1, 80, 64, 64},
                                                             {32, 1, 304, 16, 32},
                                                             {8, 1, 304, 16, 16},
                                                             {32, 32, 304, 64, 64}}) {
    const GdnBatch batch = {heads, 1, 128, 128, 32768, sequences};
    if (const int slice = select(batch, units).slice; slice >= least && slice <= most) continue;
    return absl::InternalError(absl::StrCat(sequences, " x ", heads, " heads on ", units,
                                            " units get ", select(batch, units).name));
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan small, call.args().Query(trial.package));
  for (int64_t times = 1; times <= 4096; times *= 2) {
    const EitherGdnArgs args = call.args().With([&](auto& each) {
      each.batch.total_tokens *= times;
      each.batch.sequences *= times;
    });
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, args.Query(trial.package));
    if (plan.kernel != select(args.whole.batch, device->compute_units).name ||
        plan.workspace_bytes != times * small.workspace_bytes) {
      return absl::InternalError(absl::StrCat(times, " times the batch gets ",
                                              std::string(plan.kernel), " and a workspace of ",
                                              plan.workspace_bytes));
    }
  }
  return JudgedCall(call, inputs, trial).status();
}

absl::Status TryUnsupported(const GdnProblem& problem, Trial& trial) {
  return ExpectRefusals(
      problem, trial, absl::StatusCode::kUnimplemented,
      {Mistake::OfBoth("key_dim = 60", [](auto& a) { a.batch.key_dim = 60; }),
       Mistake::OfBoth("key_dim = 256", [](auto& a) { a.batch.key_dim = 256; }),
       Mistake::OfBoth("value_dim = 100", [](auto& a) { a.batch.value_dim = 100; }),
       Mistake::OfBoth("aligned to 16", [](auto& a) { a.k.data = Past(a.k.data, 2); }),
       Mistake::OfBoth("multiple of 16", [](auto& a) { a.k.token_stride += 4; }),
       Mistake::OfBoth("above the limit", [](auto& a) { a.k.token_stride = 1 << 24; }),
       Mistake::OfBoth("value_slice = 64 is not supported with reproducible",
                       [](auto& a) { a.numerics = Numerics::kReproducible; })});
}

absl::Status TryBadArguments(const GdnProblem& problem, Trial& trial) {
  std::vector<Mistake> mistakes = MistakesInEither();
  std::ranges::copy(MistakesIn(problem.is_scan), std::back_inserter(mistakes));
  return ExpectRefusals(problem, trial, absl::StatusCode::kInvalidArgument, mistakes);
}

absl::Status TryBadIndices(const GdnProblem& problem, Trial& trial) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  using Entries = std::vector<double>;
  std::vector<std::tuple<std::string, Entries, Entries>> mistakes = {
      {"cu_seqlens[0] = -1", {-1, 10, 50, 100}, {0, 1, 2}},
      {"cu_seqlens[2] = 9", {0, 10, 9, 100}, {0, 1, 2}},
      {"cu_seqlens[3] = 101", {0, 10, 50, 101}, {0, 1, 2}},
      {"max_length = 80", {0, 10, 19, 100}, {0, 1, 2}},
      {"indices[1] = -2", {0, 10, 50, 100}, {0, -2, 2}},
      {"indices[2] = 4", {0, 10, 50, 100}, {-1, -1, 4}},
      {"indices[2] = 3 repeats entry 0", {0, 10, 50, 100}, {3, 1, 3}},
  };
  if (problem.is_scan) mistakes.push_back({"h_chunks = 3", {0, 10, 30, 100}, {0, 1, 2}});
  for (const auto& [naming, starts, slots] : mistakes) {
    const auto upload = [](const Entries& entries) {
      return DeviceTensor::CopyOf({DataType::kI32, {std::ssize(entries)}, entries});
    };
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceTensor cu_seqlens, upload(starts));
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceTensor indices, upload(slots));
    const EitherGdnArgs args = call.args().With([&](auto& each) {
      each.batch.cu_seqlens = static_cast<const int32_t*>(cu_seqlens.data());
      each.batch.max_length = 80;
      each.state.indices = static_cast<const int32_t*>(indices.data());
    });
    LOCKSTEP_RETURN_IF_ERROR(
        ExpectError(args.ValidateIndices(), absl::StatusCode::kInvalidArgument, naming));
  }
  return JudgedCall(call, inputs, trial).status();
}

}  // namespace lockstep::conformance::gdn_cases
