#include "conformance/gemm/procedures.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/device.h"
#include "common/status_macros.h"
#include "conformance/device_buffer.h"
#include "conformance/graph.h"

namespace lockstep::conformance {
namespace {

// The kernel that the public call uses, which is noted as launched.
absl::StatusOr<std::string> NoteKernel(const GemmArgs& args, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, trial.package.query_gemm(args));
  if (!plan.kernel.empty()) trial.findings.kernels.emplace(plan.kernel);
  return std::string(plan.kernel);
}

absl::StatusOr<HostTensor> Call(const DeviceGemm& gemm, const GemmArgs& args, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string kernel, NoteKernel(args, trial));
  LOCKSTEP_RETURN_IF_ERROR(trial.package.gemm(args, nullptr));
  absl::StatusOr<HostTensor> c = gemm.TakeResult(trial);
  LOCKSTEP_RETURN_IF_ERROR(Within(kernel, c.status()));
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipGetLastError(), "the call left an error behind"));
  return c;
}

// The call as every chip makes it, so its output goes into the digest.
absl::StatusOr<HostTensor> PlainCall(const DeviceGemm& gemm, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(HostTensor c, Call(gemm, gemm.args(), trial));
  trial.findings.digest.Add(c, trial.tier);
  return c;
}

absl::Status ExpectSameBits(const HostTensor& first, const HostTensor& again) {
  Accuracy unused;
  return Compare({.name = "c", .tier = Tier::kIdentical, .model = first}, again, unused);
}

// The call must fail in this way, and so must its query, which ignores where pointers lead.
absl::Status ExpectRefusal(const DeviceGemm& gemm, const GemmArgs& args, const Package& package,
                           absl::StatusCode code, const std::string& naming) {
  const absl::Status status = package.gemm(args, nullptr);
  if (status.code() != code || status.message().find(naming) == std::string::npos) {
    return absl::InternalError(absl::StrCat("expected ", absl::StatusCodeToString(code), " with '",
                                            naming, "', got ", status.ToString()));
  }
  const bool about_pointers = naming.ends_with("is null") || naming.starts_with("c overlaps");
  if (!about_pointers && package.query_gemm(args).status() != status) {
    return absl::InternalError(absl::StrCat("the query does not say: ", status.message()));
  }
  return gemm.ExpectUntouched();
}

absl::Status TryInstruction(const DeviceGemm& gemm, MatrixShape shape, Trial& trial) {
  GemmArgs args = gemm.args();
  args.instruction = shape;
  const auto kernels = trial.package.gemm_dispatcher().kernels();
  const auto uses_it = [&](const GemmKernel& kernel) {
    return kernel.config.input == args.input_type && kernel.config.instruction == shape;
  };
  if (std::ranges::none_of(kernels, uses_it)) {
    return ExpectRefusal(gemm, args, trial.package, absl::StatusCode::kUnimplemented,
                         "instruction");
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string name, NoteKernel(args, trial));
  const auto chosen = std::ranges::find(kernels, name, &GemmKernel::name);
  if (chosen == kernels.end() || !uses_it(*chosen)) {
    return absl::InternalError(absl::StrCat(name, " uses another instruction"));
  }
  return Call(gemm, args, trial).status();
}

absl::StatusOr<DeviceBuffer> Ones(DataType type, int64_t count) {
  return DeviceBuffer::CopyOf(HostTensor(type, {count}, std::vector<double>(count, 1)).bytes());
}

}  // namespace

absl::Status CallOnce(const GemmProblem& problem, Trial& trial) {
  return CallRepeatedly(problem, trial, 1);
}

absl::Status CallEveryKernel(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGemm gemm, DeviceGemm::Create(problem, trial));
  LOCKSTEP_RETURN_IF_ERROR(PlainCall(gemm, trial).status());
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string chosen, NoteKernel(gemm.args(), trial));
  if (chosen.empty()) return absl::OkStatus();
  GemmDispatcher& dispatcher = trial.package.gemm_dispatcher();
  for (const GemmKernel& kernel : dispatcher.kernels()) {
    if (kernel.name == chosen || !Serves(kernel, gemm.args())) continue;
    LOCKSTEP_RETURN_IF_ERROR(
        Within(kernel.name, dispatcher.RunKernel(kernel, gemm.args(), nullptr)));
    trial.findings.kernels.insert(kernel.name);
    LOCKSTEP_RETURN_IF_ERROR(Within(kernel.name, gemm.TakeResult(trial).status()));
  }
  return absl::OkStatus();
}

absl::Status CallRepeatedly(const GemmProblem& problem, Trial& trial, int calls) {
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGemm gemm, DeviceGemm::Create(problem, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor first, PlainCall(gemm, trial));
  for (int call = 2; call <= calls; ++call) {
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor again, Call(gemm, gemm.args(), trial));
    LOCKSTEP_RETURN_IF_ERROR(
        Within(absl::StrCat("call ", call, " against the first"), ExpectSameBits(first, again)));
  }
  return absl::OkStatus();
}

absl::Status ReplayGraph(const GemmProblem& problem, Trial& trial) {
  constexpr int kReplays = 30;
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceGemm gemm, DeviceGemm::Create(problem, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream even, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream odd, CreateStream());
  const auto enqueue = [&] { return trial.package.gemm(gemm.args(), even.get()); };
  LOCKSTEP_ASSIGN_OR_RETURN(const Graph graph, Capture(even.get(), enqueue));
  LOCKSTEP_RETURN_IF_ERROR(Within("after the capture", gemm.ExpectUntouched()));

  const auto replay = [&](hipStream_t stream) -> absl::StatusOr<HostTensor> {
    LOCKSTEP_RETURN_IF_ERROR(gemm.Refill(trial));
    LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipGraphLaunch(graph.get(), stream), "launching the graph"));
    return gemm.TakeResult(trial);
  };
  absl::StatusOr<HostTensor> replayed;
  for (int i = 0; i < kReplays; ++i) {
    replayed = replay(i % 2 == 0 ? even.get() : odd.get());
    LOCKSTEP_RETURN_IF_ERROR(Within(absl::StrCat("replay ", i + 1), replayed.status()));
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor eager, PlainCall(gemm, trial));
  return Within("the last replay against an eager call", ExpectSameBits(eager, *replayed));
}

absl::Status TryOptions(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGemm gemm, DeviceGemm::Create(problem, trial));
  constexpr std::array<MatrixShape, 6> kShapes = {
      {{16, 16, 16}, {16, 16, 32}, {16, 16, 64}, {32, 32, 32}, {7, 7, 7}, {0, 0, 0}}};
  for (const MatrixShape& shape : kShapes) {
    LOCKSTEP_RETURN_IF_ERROR(
        Within(absl::StrFormat("instruction %dx%dx%d", shape.m, shape.n, shape.k),
               TryInstruction(gemm, shape, trial)));
  }
  GemmArgs args = gemm.args();
  args.numerics = Numerics::kReproducible;
  LOCKSTEP_RETURN_IF_ERROR(IsFloat(problem.input)
                               ? ExpectRefusal(gemm, args, trial.package,
                                               absl::StatusCode::kUnimplemented, "reproducible")
                               : Call(gemm, args, trial).status());
  return PlainCall(gemm, trial).status();
}

absl::Status TryBadArguments(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGemm gemm, DeviceGemm::Create(problem, trial));
  const std::vector<std::pair<std::string, void (*)(GemmArgs&)>> mistakes = {
      {"m = -1", [](GemmArgs& args) { args.m = -1; }},
      {"n = -2", [](GemmArgs& args) { args.n = -2; }},
      {"k = 4294967304", [](GemmArgs& args) { args.k = (int64_t{1} << 32) + 8; }},
      {"lda = 1 ", [](GemmArgs& args) { args.lda = 1; }},
      {"ldb = -64", [](GemmArgs& args) { args.ldb = -64; }},
      {"ldc = 0", [](GemmArgs& args) { args.ldc = 0; }},
      {"ldc = 9223372036854775807", [](GemmArgs& args) { args.ldc = INT64_MAX; }},
      {"a is null", [](GemmArgs& args) { args.a = nullptr; }},
      {"b is null", [](GemmArgs& args) { args.b = nullptr; }},
      {"c is null", [](GemmArgs& args) { args.c = nullptr; }},
      {"c overlaps a", [](GemmArgs& args) { args.a = args.c; }},
      {"c overlaps b", [](GemmArgs& args) { args.b = static_cast<char*>(args.c) + 200; }},
      {"c overlaps b", [](GemmArgs& args) { args.b = static_cast<char*>(args.c) - 200; }},
      {"not aligned", [](GemmArgs& args) { args.c = static_cast<char*>(args.c) + 1; }},
      {"input_type f32", [](GemmArgs& args) { args.input_type = DataType::kF32; }},
      {"output_type i8", [](GemmArgs& args) { args.output_type = DataType::kI8; }},
      {"numerics = 9", [](GemmArgs& args) { args.numerics = static_cast<Numerics>(9); }},
  };
  for (const auto& [naming, spoil] : mistakes) {
    GemmArgs args = gemm.args();
    spoil(args);
    LOCKSTEP_RETURN_IF_ERROR(
        ExpectRefusal(gemm, args, trial.package, absl::StatusCode::kInvalidArgument, naming));
  }
  return PlainCall(gemm, trial).status();
}

absl::Status InterleaveWithInputs(const GemmProblem& problem, Trial& trial) {
  // Each row of one buffer holds a row of A, of B and of C.
  const int64_t side = problem.m;
  const int64_t row_bytes = side * SizeOf(problem.input);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer all, Ones(problem.input, 3 * side * side));
  const GemmArgs args = {.m = side,
                         .n = side,
                         .k = side,
                         .input_type = problem.input,
                         .output_type = problem.input,
                         .a = all.data(),
                         .lda = 3 * side,
                         .b = all.data() + 2 * row_bytes,
                         .ldb = 3 * side,
                         .c = all.data() + row_bytes,
                         .ldc = 3 * side};
  LOCKSTEP_RETURN_IF_ERROR(NoteKernel(args, trial).status());
  LOCKSTEP_RETURN_IF_ERROR(trial.package.gemm(args, nullptr));

  Expectation expected = {
      .name = "[a c b]", .tier = trial.tier, .model = {problem.input, {side, 3 * side}}};
  HostTensor actual = expected.model;
  for (int64_t i = 0; i < actual.size(); ++i) {
    expected.model.Set(i, i / side % 3 == 1 ? static_cast<double>(side) : 1);
  }
  LOCKSTEP_RETURN_IF_ERROR(all.Read(actual.bytes()));
  trial.findings.digest.Add(actual, trial.tier);
  return Compare(expected, actual, trial.findings.accuracy);
}

absl::Status QueryEveryM(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGemm gemm, DeviceGemm::Create(problem, trial));
  for (GemmArgs args = gemm.args(); args.m > 0; --args.m) {
    LOCKSTEP_RETURN_IF_ERROR(
        Within(absl::StrCat("m = ", args.m), trial.package.query_gemm(args).status()));
  }
  return PlainCall(gemm, trial).status();
}

absl::Status MultiplyOnes(const GemmProblem& problem, Trial& trial) {
  const auto [m, n, k] = std::array{problem.m, problem.n, problem.k};
  const int64_t row_bytes = n * SizeOf(problem.output);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer a, Ones(problem.input, m * k));
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer b, Ones(problem.input, k * n));
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer c, DeviceBuffer::Poisoned(m * row_bytes));
  const GemmArgs args = {.m = m,
                         .n = n,
                         .k = k,
                         .input_type = problem.input,
                         .output_type = problem.output,
                         .a = a.data(),
                         .lda = k,
                         .b = b.data(),
                         .ldb = n,
                         .c = c.data(),
                         .ldc = n};
  LOCKSTEP_RETURN_IF_ERROR(NoteKernel(args, trial).status());
  LOCKSTEP_RETURN_IF_ERROR(trial.package.gemm(args, nullptr));

  const std::vector<double> sums(n, static_cast<double>(k));
  const Expectation expected = {
      .name = "c", .tier = trial.tier, .model = {problem.output, {n}, sums}};
  HostTensor row(problem.output, {n});
  for (int64_t i = 0; i < m; ++i) {
    LOCKSTEP_RETURN_IF_ERROR(c.Read(row.bytes(), i * row_bytes));
    if (row == expected.model) continue;
    return Within(absl::StrCat("row ", i), Compare(expected, row, trial.findings.accuracy));
  }
  trial.findings.digest.Add(row, trial.tier);
  return absl::OkStatus();
}

}  // namespace lockstep::conformance
