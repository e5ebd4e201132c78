#include "tools/bench/attention_cases.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "common/attention_dispatch.h"
#include "common/status_macros.h"
#include "gfx1250/attention_128_code.h"
#include "gfx1250/attention_192_code.h"
#include "gfx1250/attention_256_code.h"
#include "gfx1250/attention_dispatcher.h"
#include "gfx1250/reproducible_attention_code.h"
#include "gfx942/attention_128_code.h"
#include "gfx942/attention_192_code.h"
#include "gfx942/attention_256_code.h"
#include "gfx942/attention_dispatcher.h"
#include "gfx942/reproducible_attention_code.h"
#include "gfx950/attention_128_code.h"
#include "gfx950/attention_192_code.h"
#include "gfx950/attention_256_code.h"
#include "gfx950/attention_dispatcher.h"
#include "gfx950/reproducible_attention_code.h"
#include "tools/bench/attention_data.h"

namespace lockstep::bench {
namespace {

struct Package {
  AttentionDispatcher& (*dispatcher)();
  std::array<std::string_view (*)(), 3> code;  // For queries of 128, 192 and 256 channels.
  std::string_view (*reproducible_code)();
};

constexpr std::array<Package, kArchs.size()> kPackages = {{
    {gfx942::GetAttentionDispatcher,
     {gfx942::Attention128Code, gfx942::Attention192Code, gfx942::Attention256Code},
     gfx942::ReproducibleAttentionCode},
    {gfx950::GetAttentionDispatcher,
     {gfx950::Attention128Code, gfx950::Attention192Code, gfx950::Attention256Code},
     gfx950::ReproducibleAttentionCode},
    {gfx1250::GetAttentionDispatcher,
     {gfx1250::Attention128Code, gfx1250::Attention192Code, gfx1250::Attention256Code},
     gfx1250::ReproducibleAttentionCode},
}};
constexpr int64_t kPageSize = 16;

template <typename Args>
Args WithTensors(Args args, const AttentionData& data, const AttentionOutputs& outputs,
                 JobMemory& memory) {
  const AttentionProblem& p = data.problem;
  const int64_t keys = p.page_size > 0 ? p.page_size : p.keys;
  args.q_heads = p.heads;
  args.kv_heads = p.kv_heads;
  args.causal = p.causal;
  args.q = InputHeads::TokenMajor(memory.Upload(data.q), p.queries, p.heads, p.d_qk);
  args.k = InputHeads::TokenMajor(memory.Upload(data.k), keys, p.kv_heads, p.d_qk);
  args.v = InputHeads::TokenMajor(memory.Upload(data.v), keys, p.kv_heads, p.d_v);
  args.o = OutputHeads::TokenMajor(outputs.o.data, p.queries, p.heads, p.d_v);
  return args;
}

const int32_t* Indices(const std::vector<int32_t>& values, JobMemory& memory) {
  return static_cast<const int32_t*>(memory.Upload(values));
}

PrefillArgs PrefillBatch(const AttentionData& data, JobMemory& memory) {
  const AttentionProblem& p = data.problem;
  PrefillArgs args = {.head_dim = p.d_qk,
                      .total_q = data.q.rows(),
                      .total_kv = data.k.rows(),
                      .requests = p.batch,
                      .max_q_len = p.queries,
                      .max_kv_len = p.keys};
  if (p.batch > 1 || p.page_size > 0) {
    args.qo_indptr = Indices(data.first_queries, memory);
    args.kv_indptr = Indices(data.first_keys, memory);
  }
  if (p.page_size == 0) return args;
  const int64_t pages = std::ssize(data.page_table);
  const std::vector<int32_t> last_lengths(p.batch, (p.keys - 1) % p.page_size + 1);
  args.total_kv = 0;
  args.page_table = {p.page_size, pages, Indices(data.page_table, memory), pages,
                     Indices(last_lengths, memory)};
  return args;
}

MhaArgs MhaBatch(const AttentionData& data, JobMemory& memory) {
  const AttentionProblem& p = data.problem;
  MhaArgs args = {.batch = p.batch, .q_len = p.queries, .kv_len = p.keys};
  if (p.lengths.empty()) return args;
  args.packed = {Indices(data.first_queries, memory), Indices(data.first_keys, memory),
                 data.q.rows(), data.k.rows()};
  return args;
}

// With `split_kernel`, that kernel runs, on several parts. Otherwise the library chooses.
template <auto kBatch>
absl::StatusOr<Job> Prepare(const Package& package, const AttentionProblem& problem,
                            Numerics numerics, const AttentionKernel* split_kernel = nullptr) {
  AttentionDispatcher& dispatcher = package.dispatcher();
  const auto data = std::make_shared<const AttentionData>(problem);
  Job job;
  const AttentionOutputs outputs = data->PoisonedOutputs(job.memory);
  auto args = WithTensors(kBatch(*data, job.memory), *data, outputs, job.memory);
  args.numerics = numerics;
  if (split_kernel != nullptr) args.split.parts = 3;
  LOCKSTEP_RETURN_IF_ERROR(job.memory.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, dispatcher.Query(args));
  if (plan.workspace_bytes > 0) {
    args.split.workspace = job.memory.Zeros(args.split.workspace_bytes = plan.workspace_bytes);
    LOCKSTEP_RETURN_IF_ERROR(job.memory.status());
  }
  const AttentionKernel* kernel = split_kernel;
  if (kernel == nullptr && plan.workspace_bytes > 0)
    kernel = &*std::ranges::find(dispatcher.kernels(), plan.kernel, &AttentionKernel::name);
  job.kernel = kernel != nullptr ? kernel->name : plan.kernel;
  job.code_object = numerics == Numerics::kReproducible ? package.reproducible_code()
                                                        : package.code.at(problem.d_qk / 64 - 2)();
  job.launch = [&dispatcher, args, split_kernel] {
    return split_kernel != nullptr ? dispatcher.RunKernel(*split_kernel, args, nullptr)
                                   : dispatcher.Run(args, nullptr);
  };
  job.check = [&package, data, outputs, kernel, split = plan.workspace_bytes > 0](
                  const CheckOptions& options) -> absl::StatusOr<CheckReport> {
    if (!split || options.least_share == 1)
      return data->Check(outputs, Rounding::kNearest, options);
    // A sample of workgroups leaves parts missing, so the same kernel runs in full on less.
    LOCKSTEP_ASSIGN_OR_RETURN(const Job stand_in, Prepare<kBatch>(package, data->problem.StandIn(),
                                                                  Numerics::kFast, kernel));
    return RunInFull(stand_in);
  };
  return job;
}

template <auto kBatch>
Contender Library(Arch arch, Numerics numerics) {
  return {.name = "lockstep", .prepare = [=](const Problem& problem) {
            return Prepare<kBatch>(kPackages.at(static_cast<size_t>(arch)),
                                   std::get<AttentionProblem>(problem), numerics);
          }};
}

struct Model {
  int64_t heads;
  int64_t kv_heads;
  int64_t d_qk;
  int64_t d_v;

  AttentionProblem Causal(int64_t batch, int64_t queries, int64_t keys,
                          int64_t page_size = 0) const {
    return {batch, heads, kv_heads,        queries,       keys,
            d_qk,  d_v,   /*causal=*/true, /*lse=*/false, page_size};
  }
  AttentionProblem Full(int64_t queries, int64_t keys) const {
    return {1, heads, kv_heads, queries, keys, d_qk, d_v};
  }
};

// A problem that is there already keeps its place.
void Add(const std::vector<AttentionProblem>& problems, bool is_default, BenchOperator& op) {
  for (const AttentionProblem& problem : problems) {
    const auto same = [&](const BenchCase& known) {
      return Describe(known.problem) == Describe(problem);
    };
    if (std::ranges::none_of(op.cases, same)) op.cases.push_back({problem, is_default});
  }
}

}  // namespace

BenchOperator PrefillCases() {
  constexpr Model kLlama8b = {32, 8, 128, 128};
  constexpr Model kLlama70b = {64, 8, 128, 128};
  constexpr Model kLlama70bOverEight = {8, 1, 128, 128};
  constexpr Model kQwen3Next = {16, 2, 256, 256};
  BenchOperator prefill = {.name = "prefill", .library = Library<PrefillBatch>};
  Add({kLlama8b.Causal(1, 4096, 4096), kLlama8b.Causal(1, 16384, 16384), kLlama8b.Full(4096, 4096),
       kLlama8b.Causal(16, 1024, 1024), kLlama8b.Causal(16, 1024, 1024, kPageSize),
       kLlama8b.Causal(16, 4, 32768), kQwen3Next.Causal(1, 4096, 4096)},
      true, prefill);
  for (const Model& model : {kLlama8b, kLlama70b, kLlama70bOverEight, kQwen3Next}) {
    Add({model.Causal(1, 1024, 1024), model.Causal(1, 4096, 4096), model.Causal(1, 16384, 16384),
         model.Causal(1, 512, 32768), model.Causal(16, 1024, 1024),
         model.Causal(16, 1024, 1024, kPageSize)},
        false, prefill);
  }
  return prefill;
}

BenchOperator MhaCases() {
  BenchOperator mha = {.name = "mha", .library = Library<MhaBatch>};
  // DeepSeek-V3, split over eight devices and whole.
  for (const int heads : {16, 128}) {
    const Model model = {heads, heads, 192, 128};
    Add({model.Causal(1, 4096, 4096), model.Causal(1, 16384, 16384), model.Full(2048, 16384)},
        heads == 16, mha);
    AttentionProblem ragged = model.Causal(3, 481, 481);
    ragged.lengths = {481, 100, 401};
    Add({model.Causal(1, 1024, 1024), ragged}, false, mha);
  }
  return mha;
}

}  // namespace lockstep::bench
