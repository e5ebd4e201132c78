#include "conformance/gemm/procedures.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/ops/gemm/call.h"
#include "common/ops/gemm/dispatch.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/gemm/checked_call.h"
#include "conformance/gemm/operands.h"
#include "conformance/gemm/steps.h"
#include "conformance/support/device_buffer.h"
#include "conformance/support/device_tensor.h"
#include "conformance/support/graph.h"

namespace lockstep::conformance {
namespace {

bool UsesInstruction(const GemmKernel& kernel, const GemmArgs& args) {
  const GemmConfig& config = kernel.config;
  return config.input == args.input_type && config.weights == config.input &&
         config.scaling == KindOf(args).scaling && config.instruction == args.instruction &&
         config.k_pack == args.k_pack.value_or(config.k_pack);
}

bool HasInstruction(const Package& package, const GemmArgs& args) {
  return std::ranges::any_of(package.gemm_dispatcher().kernels(), [&](const GemmKernel& kernel) {
    return !kernel.config.tile.Streams() && UsesInstruction(kernel, args);
  });
}

absl::Status TryInstruction(const CheckedGemm& gemm, MatrixShape shape, std::optional<int> k_pack,
                            Trial& trial) {
  GemmArgs args = gemm.args();
  args.instruction = shape;
  args.k_pack = k_pack;
  if (!HasInstruction(trial.package, args)) {
    return ExpectRefusal(gemm, args, trial.package, absl::StatusCode::kUnimplemented,
                         "; supported: ");
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string name, NoteKernel(args, trial));
  const auto kernels = trial.package.gemm_dispatcher().kernels();
  const auto chosen = std::ranges::find(kernels, name, &GemmKernel::name);
  if (chosen == kernels.end() || !UsesInstruction(*chosen, args)) {
    return absl::InternalError(absl::StrCat(name, " uses another instruction"));
  }
  return Call(gemm, args, trial).status();
}

absl::Status TryTiles(GemmProblem problem, MatrixShape shape, int k_pack, int choices,
                      Trial& trial) {
  problem.trans_a = (choices & 1) != 0;
  problem.trans_b = (choices & 2) != 0;
  if ((choices & 4) != 0) problem.a_tiles = GemmTiles::ForA(problem.input, shape, k_pack);
  if ((choices & 8) != 0) problem.b_tiles = GemmTiles::ForB(problem.input, shape, k_pack);
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  return Within(problem.Describe(), TryInstruction(gemm, shape, k_pack, trial));
}

absl::StatusOr<DeviceBuffer> Ones(DataType type, int64_t count) {
  return DeviceBuffer::CopyOf(HostTensor(type, {count}, std::vector<double>(count, 1)).bytes());
}

}  // namespace

absl::Status CallOnce(const GemmProblem& problem, Trial& trial) {
  return CallRepeatedly(problem, trial, 1);
}

absl::Status CallEveryKernel(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  LOCKSTEP_RETURN_IF_ERROR(PlainCall(gemm, trial).status());
  return CallOtherKernels(gemm.args(), trial, [&] { return gemm.TakeResult(trial).status(); });
}

absl::Status TakeFewerRows(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor all, PlainCall(gemm, trial));
  const int64_t row_bytes = problem.n * SizeOf(problem.output);
  for (const int64_t m : {1, 16, 33}) {
    const auto check = [&]() -> absl::Status {
      HostTensor wanted = all;
      std::ranges::fill(wanted.bytes().subspan(m * row_bytes), kPoison);
      LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor c, gemm.TakeC());
      return Within(absl::StrCat("the first ", m, " rows alone"), ExpectSameBits(wanted, c));
    };
    GemmArgs args = gemm.args();
    args.m = m;
    LOCKSTEP_RETURN_IF_ERROR(trial.package.gemm(args, nullptr));
    LOCKSTEP_RETURN_IF_ERROR(check());
    if (m != 16) continue;
    if (IsSliced(args)) {
      LOCKSTEP_RETURN_IF_ERROR(CallOtherKernels(args, trial, check));
      continue;
    }
    // Any kernel with the same instruction might be chosen for some m.
    LOCKSTEP_ASSIGN_OR_RETURN(const std::string chosen, NoteKernel(args, trial));
    const GemmConfig& config =
        std::ranges::find(trial.package.gemm_dispatcher().kernels(), chosen, &GemmKernel::name)
            ->config;
    args.instruction = config.instruction;
    args.k_pack = config.k_pack;
    LOCKSTEP_RETURN_IF_ERROR(CallOtherKernels(args, trial, check));
  }
  return absl::OkStatus();
}

absl::Status ShrinkWorkspace(const GemmProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  GemmArgs args = gemm.args();
  if (args.workspace_bytes == 0) return absl::InternalError("the call wants no workspace");
  for (const int64_t bytes : {args.workspace_bytes / 2, int64_t{0}}) {
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer workspace, DeviceBuffer::Poisoned(bytes));
    args.workspace = workspace.data();
    args.workspace_bytes = bytes;
    LOCKSTEP_RETURN_IF_ERROR(Call(gemm, args, trial).status());
  }
  return PlainCall(gemm, trial).status();
}

absl::Status CallRepeatedly(const GemmProblem& problem, Trial& trial, int calls) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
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
  LOCKSTEP_ASSIGN_OR_RETURN(CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream even, CreateStream());
  LOCKSTEP_ASSIGN_OR_RETURN(const Stream odd, CreateStream());
  const auto enqueue = [&] { return trial.package.gemm(gemm.args(), even.get()); };
  LOCKSTEP_ASSIGN_OR_RETURN(const Graph graph, Capture(even.get(), enqueue));
  LOCKSTEP_RETURN_IF_ERROR(Within("after the capture", gemm.ExpectUntouched()));

  std::vector<int64_t> groups = problem.groups;
  const auto replay = [&](hipStream_t stream) -> absl::StatusOr<HostTensor> {
    for (int64_t& rows : groups)
      std::swap(rows, groups[trial.random.Integer(0, std::ssize(groups) - 1)]);
    LOCKSTEP_RETURN_IF_ERROR(gemm.Refill(groups, trial));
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
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  constexpr std::array<MatrixShape, 6> kShapes = {
      {{16, 16, 16}, {16, 16, 32}, {16, 16, 64}, {32, 32, 32}, {7, 7, 7}, {0, 0, 0}}};
  for (const MatrixShape& shape : kShapes) {
    for (const std::optional<int> k_pack : {std::optional<int>(), {0}, {1}, {2}, {3}}) {
      LOCKSTEP_RETURN_IF_ERROR(
          Within(absl::StrCat("instruction ", shape.m, "x", shape.n, "x", shape.k),
                 TryInstruction(gemm, shape, k_pack, trial)));
    }
  }
  GemmArgs args = gemm.args();
  args.numerics = Numerics::kReproducible;
  LOCKSTEP_RETURN_IF_ERROR(Call(gemm, args, trial).status());
  const Mistakes<GemmArgs> not_with_digits = {
      {"no instruction", [](GemmArgs& with) { with.instruction = {16, 16, 32}; }},
      {"no k_pack", [](GemmArgs& with) { with.k_pack = 1; }},
      {"no split_k", [](GemmArgs& with) { with.split_k = 2; }}};
  for (const auto& [naming, add] :
       IsFloat(problem.input) ? not_with_digits : Mistakes<GemmArgs>()) {
    GemmArgs with = args;
    add(with);
    LOCKSTEP_RETURN_IF_ERROR(
        ExpectRefusal(gemm, with, trial.package, absl::StatusCode::kUnimplemented, naming));
  }
  return PlainCall(gemm, trial).status();
}

absl::Status TryPreshuffledInstructions(const GemmProblem& problem, Trial& trial) {
  // The chips have different instructions, so only this call's bits are compared between them. It
  // comes first, since they draw different amounts of data.
  LOCKSTEP_RETURN_IF_ERROR(CallOnce(problem, trial));
  const Arch arch = trial.package.arch;
  const bool wide_i8 = arch == Arch::kGfx950 && problem.input == DataType::kI8;
  const DataType other_fp8 = arch == Arch::kGfx942 ? DataType::kF8E4M3 : DataType::kF8E4M3Fnuz;
  const bool is_native = arch != Arch::kGfx1250 && problem.input != other_fp8;
  struct Instruction {
    MatrixShape shape;
    int k_pack;
    bool is_offered;
  };
  for (const auto& [shape, k_pack, is_offered] : {Instruction{{16, 16, 32}, 1, is_native},
                                                  {{16, 16, 32}, 2, is_native},
                                                  {{16, 16, 64}, 1, wide_i8},
                                                  {{32, 32, 32}, 1, wide_i8},
                                                  {{32, 32, 64}, 1, false}}) {
    const bool exists = HasInstruction(
        trial.package, {.input_type = problem.input, .instruction = shape, .k_pack = k_pack});
    if (is_offered && !exists) return absl::NotFoundError("an instruction is missing");
    for (int choices = 0; choices < (exists ? 16 : 1); ++choices)
      LOCKSTEP_RETURN_IF_ERROR(TryTiles(problem, shape, k_pack, choices, trial));
  }
  return absl::OkStatus();
}

absl::Status ShuffleOnDevice(const GemmProblem& problem, Trial& trial) {
  const bool k_is_row = !problem.trans_b;
  const Shape shape = k_is_row ? Shape{problem.k, problem.n} : Shape{problem.n, problem.k};
  HostTensor b(problem.input, shape);
  for (uint8_t& byte : b.bytes()) byte = trial.random.Integer(0, 255);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceTensor source,
                            DeviceTensor::CopyOf(b, {.strides = {shape[1] + 3, 1}, .offset = 1}));
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceTensor tiled, DeviceTensor::Poisoned(b.type(), shape));
  const PreshuffleArgs good = {.type = b.type(),
                               .rows = shape[0],
                               .columns = shape[1],
                               .k_is_row = k_is_row,
                               .tiles = problem.b_tiles,
                               .source = source.data(),
                               .ld = source.strides()[0],
                               .destination = tiled.data()};
  const Mistakes<PreshuffleArgs> mistakes = {
      {"rows = -1", [](auto& args) { args.rows = -1; }},
      {"not whole tiles", [](auto& args) { --args.rows; }},
      {"tiles = 0x0", [](auto& args) { args.tiles = {}; }},
      {"ld = 1 ", [](auto& args) { args.ld = 1; }},
      {"type f32", [](auto& args) { args.type = DataType::kF32; }},
      {"source is null", [](auto& args) { args.source = nullptr; }},
      {"destination overlaps source", [](auto& args) { args.source = args.destination; }},
  };
  for (const auto& [naming, spoil] : mistakes) {
    PreshuffleArgs args = good;
    spoil(args);
    LOCKSTEP_RETURN_IF_ERROR(ExpectError(trial.package.preshuffle(args, nullptr),
                                         absl::StatusCode::kInvalidArgument, naming));
  }
  LOCKSTEP_RETURN_IF_ERROR(trial.package.preshuffle(good, nullptr));
  trial.findings.kernels.emplace(kGemmPreshuffleKernel);
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor actual, tiled.Read());
  trial.findings.digest.Add(actual, Tier::kIdentical);
  return ExpectSameBits(InTiles(b, problem.b_tiles, k_is_row), actual);
}

absl::Status TryBadArguments(const GemmProblem& problem, Trial& trial) {
  const Mistakes<GemmArgs> mistakes = {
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
  return ExpectRefusals(problem, mistakes, trial);
}

absl::Status TryBadOptions(const GemmProblem& problem, Trial& trial) {
  const Mistakes<GemmArgs> mistakes = {
      {"e2m1 needs MX", [](auto& args) { args.a_scale = args.b_scale = {}; }},
      {"same kind", [](auto& args) { args.a_scale.kind = Scaling::kPerRow; }},
      {"its kind is kNone", [](auto& args) { args.b_scale.kind = Scaling::kNone; }},
      {"a_scale.kind = 9", [](auto& args) { args.a_scale.kind = static_cast<Scaling>(9); }},
      {"a_scale.order", [](auto& args) { args.a_scale.order = ScaleOrder::kTransposed; }},
      {"b_scale.ld = 1 ", [](auto& args) { args.b_scale.ld = 1; }},
      {"b_scale is null", [](auto& args) { args.b_scale.data = nullptr; }},
      {"c overlaps a_scale", [](auto& args) { args.a_scale.data = args.c; }},
      {"not e4m3fnuz", [](auto& args) { args.input_type = DataType::kF8E4M3Fnuz; }},
      {"whole MX blocks", [](auto& args) { args.k -= 2; }},
      {"packed along k", [](auto& args) { args.trans_a = true; }},
      {"bias_type i8", [](auto& args) { args.bias_type = DataType::kI8; }},
      {"c overlaps bias", [](auto& args) { args.bias = args.c; }},
      {"i32 takes no scales",
       [](auto& args) {
         args.input_type = DataType::kI8;
         args.output_type = DataType::kI32;
       }},
      {"b_tiles = 8x16", [](auto& args) { args.b_tiles = {8, 16}; }},
      {"not whole tiles", [](auto& args) { args.a_tiles = {32, 16}; }},
      {"has no gaps",
       [](auto& args) {
         args.b_tiles = {16, 16};
         args.ldb += 16;
       }},
      {"batch = -1", [](auto& args) { args.batch = -1; }},
      {"a_batch_stride = -4", [](auto& args) { args.a_batch_stride = -4; }},
      {"2^47", [](auto& args) { args.b_batch_stride = INT64_MAX; }},
      {"c_batch_stride", [](auto& args) { --args.c_batch_stride; }},
      {"c overlaps a",
       [](auto& args) { args.a = static_cast<char*>(args.c) + 2 * args.c_batch_stride; }},
      {"split_k = 65", [](auto& args) { args.split_k = 65; }},
      {"workspace_bytes", [](auto& args) { --args.workspace_bytes; }},
      {"workspace is null", [](auto& args) { args.workspace = nullptr; }},
      {"workspace overlaps", [](auto& args) { args.workspace = args.c; }},
  };
  return ExpectRefusals(problem, mistakes, trial);
}

absl::Status InterleaveWithInputs(const GemmProblem& problem, Trial& trial) {
  // Each row of one buffer holds a row of A, of B and of C.
  const int64_t side = problem.m;
  const int64_t row_bytes = side * SizeOf(problem.input);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer all, Ones(problem.input, 3 * side * side));
  const auto block = [&](int i) {
    return View{all.data() + i * row_bytes, {side, side}, {3 * side, 1}};
  };
  const GemmArgs args = ArgsOf(problem, {{{"a", block(0)}, {"c", block(1)}, {"b", block(2)}}});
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
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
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
  const GemmArgs args = ArgsOf(problem, {{{"a", {a.data(), {m, k}, {k, 1}}},
                                          {"b", {b.data(), {k, n}, {n, 1}}},
                                          {"c", {c.data(), {m, n}, {n, 1}}}}});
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
