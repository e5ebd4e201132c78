// The procedures of calls that must be refused.
#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/checked_call.h"
#include "conformance/gdn/procedures.h"
#include "conformance/support/device_tensor.h"

namespace lockstep::conformance::gdn_cases {
namespace {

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
                                naming.ends_with("are given") ||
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

absl::Status TryUnsupported(const GdnProblem& problem, Trial& trial) {
  std::vector<Mistake> mistakes = {
      Mistake::OfBoth("key_dim = 60", [](auto& a) { a.batch.key_dim = 60; }),
      Mistake::OfBoth("key_dim = 512", [](auto& a) { a.batch.key_dim = 512; }),
      Mistake::OfBoth("value_dim = 100", [](auto& a) { a.batch.value_dim = 100; }),
      Mistake::OfBoth("above the limit", [](auto& a) { a.k.token_stride = 1 << 24; }),
      Mistake::OfBoth("value_slice = 64 is not supported with reproducible",
                      [](auto& a) { a.numerics = Numerics::kReproducible; })};
  if (problem.is_scan) {
    mistakes.insert(mistakes.end(),
                    {{"key_dim = 256", [](auto& a) { a.scan.batch.key_dim = 256; }},
                     {"aligned to 16", [](auto& a) { a.scan.k.data = Past(a.scan.k.data, 2); }},
                     {"multiple of 16", [](auto& a) { a.scan.k.token_stride += 4; }}});
  }
  return ExpectRefusals(problem, trial, absl::StatusCode::kUnimplemented, mistakes);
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

absl::Status TryBadServingOptions(const GdnProblem& problem, Trial& trial) {
  LOCKSTEP_RETURN_IF_ERROR(ExpectRefusals(
      problem, trial, absl::StatusCode::kInvalidArgument,
      {{"type f32", [](auto& a) { a.whole.type = DataType::kF32; }},
       {"gates.b_type i8", [](auto& a) { a.whole.gates.b_type = DataType::kI8; }},
       {"b_activation = 3", [](auto& a) { a.whole.gates.b_activation = GdnBetaActivation{3}; }},
       {"softplus_beta = -1", [](auto& a) { a.whole.gates.softplus_beta = -1; }},
       {"softplus_threshold = nan", [](auto& a) { a.whole.gates.softplus_threshold = NAN; }},
       {"gates.a is null",
        [](auto& a) {
          a.whole.g = {nullptr, 1, 1, 1};
          a.whole.gates.a = {};
        }},
       {"gates.a_log is null", [](auto& a) { a.whole.gates.a_log = nullptr; }},
       {"both are given",
        [](auto& a) { a.whole.g.data = static_cast<const float*>(a.whole.gates.a_log); }},
       {"need checkpoints.every", [](auto& a) { a.whole.checkpoints.every = 0; }},
       {"accepted needs", [](auto& a) { a.whole.checkpoints.every = 64; }},
       {"checkpoints.width = -1", [](auto& a) { a.whole.checkpoints.width = -1; }},
       {"checkpoints.states is null", [](auto& a) { a.whole.checkpoints.states = nullptr; }},
       {"checkpoints.indices is null", [](auto& a) { a.whole.checkpoints.indices = nullptr; }},
       {"checkpoints.states overlaps", [](auto& a) { a.whole.checkpoints.slot_stride = 1 << 20; }},
       {"index_strides.accepted = -2", [](auto& a) { a.whole.index_strides.accepted = -2; }},
       {"segment_tokens = 100", [](auto& a) { a.whole.segment_tokens = 100; }}}));
  return ExpectRefusals(
      problem, trial, absl::StatusCode::kUnimplemented,
      {{"checkpoints.every = 48", [](auto& a) { a.whole.checkpoints = {.every = 48}; }},
       {"value_slice = 64", [](auto& a) { a.whole.value_slice = 64; }},
       {"needs fast numerics", [](auto& a) {
          a.whole.segment_tokens = 64;
          a.whole.numerics = Numerics::kBatchInvariant;
        }}});
}

absl::Status TryBadCheckpoints(const GdnProblem& problem, Trial& trial) {
  using Entries = std::vector<int32_t>;
  for (const auto& [naming, indices, accepted] :
       std::vector<std::tuple<const char*, Entries, Entries>>{
           {"accepted[1] = 3", {2, 3, 4, 5}, {1, 3}},
           {"accepted[0] = -1", {2, 3, 4, 5}, {-1, 0}},
           {"indices[0, 1] = 6", {2, 6, 4, 5}, {0, 0}},
           {"indices[1, 1] = -2", {2, 3, 4, -2}, {0, 2}},
           {"indices[1, 0] = 3 repeats", {2, 3, 3, 5}, {0, 0}},
           {"the slot of sequence 1", {2, 1, 4, 5}, {0, 0}}}) {
    GdnProblem bad = problem;
    bad.checkpoints.indices = indices;
    bad.checkpoints.accepted = accepted;
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGdn call,
                              DeviceGdn::Create(GdnInputs::Draw(bad, trial.random), trial.package));
    LOCKSTEP_RETURN_IF_ERROR(
        ExpectError(call.args().ValidateIndices(), absl::StatusCode::kInvalidArgument, naming));
  }
  return CallOnce(problem, trial);
}

}  // namespace lockstep::conformance::gdn_cases
