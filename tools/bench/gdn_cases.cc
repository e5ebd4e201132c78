#include "tools/bench/gdn_cases.h"

#include <array>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "common/gdn.h"
#include "common/reproducible/config.h"
#include "common/status_macros.h"
#include "gfx1250/gdn_code.h"
#include "gfx1250/reproducible_gdn_code.h"
#include "gfx942/gdn_code.h"
#include "gfx942/reproducible_gdn_code.h"
#include "gfx950/gdn_code.h"
#include "gfx950/reproducible_gdn_code.h"
#include "lockstep.h"
#include "tools/bench/gdn_data.h"
#include "tools/bench/gdn_scan_data.h"

namespace lockstep::bench {
namespace {

using Pair = std::pair<int64_t, int64_t>;

// Value and key heads of Qwen3-Next and Qwen3.5-35B, then of Qwen3.5-397B: whole, and split over
// several devices.
constexpr auto kHeads = std::to_array<Pair>({{32, 16}, {16, 8}, {8, 4}, {64, 16}, {16, 4}, {8, 2}});
// Sequences, and the length of each.
constexpr auto kBatches =
    std::to_array<Pair>({{1, 2500}, {1, 8192}, {1, 60000}, {32, 1024}, {4, 8192}});

bool IsDefault(const Pair& heads, const Pair& batch) {
  if (heads == Pair{8, 2}) return batch == Pair{1, 60000};
  return heads == Pair{32, 16} && (batch == Pair{1, 8192} || batch == Pair{32, 1024});
}

template <typename Kind>
std::vector<BenchCase> Cases() {
  std::vector<BenchCase> cases;
  for (const Pair& heads : kHeads) {
    for (const Pair& batch : kBatches) {
      const GdnScanProblem sizes = {std::vector(batch.first, batch.second), heads.first,
                                    heads.second};
      cases.push_back({Kind{sizes}, IsDefault(heads, batch)});
    }
  }
  return cases;
}

Job EmptyJob(Arch arch, Numerics numerics) {
  constexpr std::array kFast = {gfx942::GdnCode, gfx950::GdnCode, gfx1250::GdnCode};
  constexpr std::array kReproducible = {gfx942::ReproducibleGdnCode, gfx950::ReproducibleGdnCode,
                                        gfx1250::ReproducibleGdnCode};
  const auto& codes = numerics == Numerics::kReproducible ? kReproducible : kFast;
  return {.code_object = std::string(codes.at(static_cast<size_t>(arch))())};
}

// The cases' sequences are equally long, so they are passed as a dense batch, as the peer's are.
GdnBatch BatchOf(const GdnScanProblem& p) {
  return {p.heads, p.key_heads, p.d_k, p.d_v, p.Tokens(), std::ssize(p.lengths)};
}

InputHeads Vectors(const void* data, const GdnScanProblem& p, int64_t heads, int64_t channels) {
  return InputHeads::TokenMajor(data, p.lengths[0], heads, channels);
}

Heads<const float> Gates(const void* data, const GdnScanProblem& p) {
  return Heads<const float>::TokenMajor(static_cast<const float*>(data), p.lengths[0], p.heads, 1);
}

OutputHeads Values(const Output& output, const GdnScanProblem& p) {
  return OutputHeads::TokenMajor(output.data, p.lengths[0], p.heads, p.d_v);
}

absl::StatusOr<Job> Prepare(Arch arch, Numerics numerics, const GdnScanProblem& p) {
  const auto data = std::make_shared<const GdnScanData>(p);
  Job job = EmptyJob(arch, numerics);
  const GdnScanOutputs outputs = data->PoisonedOutputs(job.memory);
  const GdnScanArgs args = {.batch = BatchOf(p),
                            .k = Vectors(data->k.Upload(job.memory), p, p.key_heads, p.d_k),
                            .w = Vectors(data->w.Upload(job.memory), p, p.heads, p.d_k),
                            .u = Vectors(data->u.Upload(job.memory), p, p.heads, p.d_v),
                            .g = Gates(data->g.Upload(job.memory), p),
                            .g_base = GdnGateBase::kTwo,
                            .v_new = Values(outputs.v_new, p),
                            .h = outputs.h.data,
                            .h_chunks = p.Chunks(),
                            .state = {.input = data->initial_state.Upload(job.memory),
                                      .output = outputs.final_state.data},
                            .numerics = numerics};
  LOCKSTEP_RETURN_IF_ERROR(job.memory.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryGdnScan(args));
  job.kernel = plan.kernel;
  job.launch = [args] { return GdnScan(args, nullptr); };
  job.check = [data, outputs](const CheckOptions& options) {
    return data->Check(outputs, options);
  };
  return job;
}

// The slice of the kernel that the library chooses.
absl::StatusOr<int64_t> ChosenSlice(const GdnProblem& problem, Numerics numerics) {
  if (numerics == Numerics::kReproducible) return reproducible::kGdnSlice;
  if (problem.value_slice != 0) return problem.value_slice;
  const GdnScanProblem& p = problem.sizes;
  const InputHeads keys = Vectors(nullptr, p, p.key_heads, p.d_k);
  GdnArgs args = {
      BatchOf(p),        keys,         keys, Vectors(nullptr, p, p.heads, p.d_v), Gates(nullptr, p),
      Gates(nullptr, p), Values({}, p)};
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan chosen, QueryGdn(args));
  for (const int64_t slice : {16, 32}) {
    args.value_slice = slice;
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryGdn(args));
    if (plan.kernel == chosen.kernel) return slice;
  }
  return 64;
}

absl::StatusOr<Job> Prepare(Arch arch, Numerics numerics, const GdnProblem& problem) {
  const GdnScanProblem& p = problem.sizes;
  LOCKSTEP_ASSIGN_OR_RETURN(const int64_t slice, ChosenSlice(problem, numerics));
  Job job = EmptyJob(arch, numerics);
  const GdnOperands operands = StageGdn(problem, slice, job);
  GdnArgs args = {.batch = BatchOf(p),
                  .q = Vectors(operands.q, p, p.key_heads, p.d_k),
                  .k = Vectors(operands.k, p, p.key_heads, p.d_k),
                  .v = Vectors(operands.v, p, p.heads, p.d_v),
                  .g = Gates(operands.g, p),
                  .beta = Gates(operands.beta, p),
                  .o = Values(operands.o, p),
                  .state = {.input = operands.initial_state, .output = operands.final_state.data},
                  .l2norm_qk = true,
                  .value_slice = slice,
                  .numerics = numerics};
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryGdn(args));
  args.workspace = job.memory.Zeros(plan.workspace_bytes);
  args.workspace_bytes = plan.workspace_bytes;
  LOCKSTEP_RETURN_IF_ERROR(job.memory.status());
  job.kernel = plan.kernel;
  job.launch = [args] { return Gdn(args, nullptr); };
  return job;
}

template <typename Kind>
Contender Library(Arch arch, Numerics numerics) {
  return {.name = "lockstep", .prepare = [=](const Problem& problem) {
            return Prepare(arch, numerics, std::get<Kind>(problem));
          }};
}

}  // namespace

BenchOperator GdnScanCases() {
  return {"gdn_fwd_h", Cases<GdnScanProblem>(), Library<GdnScanProblem>};
}

BenchOperator GdnCases() { return {"gdn", Cases<GdnProblem>(), Library<GdnProblem>}; }

}  // namespace lockstep::bench
