#include "tools/bench/peers/triton/plan.h"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/reference.h"
#include "tools/bench/ops/attention/data.h"
#include "tools/bench/ops/gdn/data.h"
#include "tools/bench/peers/triton/call.h"
#include "tools/bench/peers/triton/launch.h"

namespace lockstep::bench {
namespace {

using conformance::HostTensor;
using conformance::IndexTensor;
using conformance::Request;
using Images = std::map<std::string, std::string>;

// The Stage functions put the operands of tools/triton/calls.py on the device, and give the job its
// check. Where a sample of workgroups leaves nothing to check, they also give it a stand-in.

void Stage(const TritonPlan& /*plan*/, const CopyProblem& /*p*/, Job& /*job*/) {}

void Stage(const TritonPlan& plan, const GemmProblem& p, Job& job) {
  StageGemm(p, /*b_by_k=*/false, job);
  // Launchers split k only on problems that are small enough to run in full.
  if (!plan.run.scratch_bytes.empty()) job.stand_in = p;
}

// Lengths lie on the device, so the very same launches serve shorter requests, as they do when an
// engine replays a graph. Only the first and the longest keep enough keys for several parts.
AttentionProblem Shortened(AttentionProblem p) {
  constexpr int64_t kEnoughKeys = 2100;
  const auto longest = std::ranges::max_element(p.requests, {}, &Request::keys);
  for (Request& request : p.requests) {
    const bool stays_long = &request == &p.requests.front() || &request == &*longest;
    request.keys = std::min(request.keys, request.queries + (stays_long ? kEnoughKeys : 0));
  }
  return p;
}

std::vector<int32_t> BlockTable(const AttentionData& data, int64_t width) {
  const std::vector<int32_t> first_pages = data.problem.FirstPages();
  std::vector<int32_t> table(data.problem.requests.size() * width);
  for (int64_t i = 0; i + 1 < std::ssize(first_pages); ++i) {
    std::copy_n(data.inputs.page_indices.begin() + first_pages[i],
                std::min<int64_t>(width, first_pages[i + 1] - first_pages[i]),
                table.begin() + i * width);
  }
  return table;
}

// An engine's tables have room for its largest batch, and kernels count on that. vLLM's reads the
// pages of a whole tile of keys. TokenSpeed's prefill on gfx950 reads the starts of a whole group
// of requests, so the spare ones must be empty.
HostTensor WithRoom(std::vector<int32_t> table) {
  constexpr size_t kSpareEntries = 512;
  table.insert(table.end(), kSpareEntries, int32_t{table.back()});
  return IndexTensor(table);
}

void Stage(const TritonPlan& plan, AttentionProblem p, int64_t most_keys, Job& job) {
  if (plan.run.launches.size() > 1) job.stand_in = Shortened(p);
  p.dense = false;
  p.page_size = plan.layout.page_size;
  const auto data = std::make_shared<const AttentionData>(p);
  job.check = [data, outputs = data->Upload(job.operands)](const CheckOptions& options) {
    return data->Check(outputs, Rounding::kNearest, options);
  };
  std::vector<int32_t> lengths;
  lengths.reserve(p.requests.size());
  for (const Request& request : p.requests) lengths.push_back(request.keys);
  job.operands.Input("kv_lengths", IndexTensor(lengths));
  job.operands.Input("query_starts", WithRoom(p.Starts(&Request::queries)));
  job.operands.Input("key_starts", WithRoom(p.Starts(&Request::keys)));
  job.operands.Input("k_scale", HostTensor(DataType::kF32, {1}, std::array{p.k_scale}));
  job.operands.Input("v_scale", HostTensor(DataType::kF32, {1}, std::array{p.v_scale}));
  if (p.page_size == 0) return;
  job.operands.Input("block_table", WithRoom(BlockTable(*data, CeilDiv(most_keys, p.page_size))));
}

void Stage(const TritonPlan& plan, GdnProblem p, Job& job) {
  p.is_dense = false;
  p.indices.clear();
  p.in_place = plan.layout.in_place;
  p.state_layout =
      plan.layout.value_by_key ? GdnStateLayout::kValueByKey : GdnStateLayout::kKeyByValue;
  StageGdn(p, job);
  if (job.stand_in) job.stand_in = TritonStandIn(p);
  std::vector<int32_t> chunks;
  for (int32_t sequence = 0; sequence < p.Sequences(); ++sequence) {
    for (int32_t i = 0; i < CeilDiv(p.lengths[sequence], conformance::kGdnChunk); ++i)
      chunks.insert(chunks.end(), {sequence, i});
  }
  job.operands.Input("chunk_indices", IndexTensor(chunks));
  job.operands.Input("chunk_offsets", IndexTensor(p.FirstChunks()));
}

absl::StatusOr<TritonValue> Resolve(const TritonTensor& tensor, const Job& job) {
  const conformance::View& view = job.operands.views()[tensor.name];
  if (view.data == nullptr || tensor.offset >= view.size() * SizeOf(view.type)) {
    return absl::InvalidArgumentError(absl::StrCat("the plan needs byte ", tensor.offset, " of '",
                                                   tensor.name, "', which the problem lacks"));
  }
  return TritonValue(view.As<const char>() + tensor.offset);
}
absl::StatusOr<TritonValue> Resolve(const TritonValue& value, const Job& /*job*/) { return value; }

absl::StatusOr<Job> Bind(const TritonPlan& plan, const TritonRun& run, const Images& images,
                         Job job) {
  for (const auto& [name, bytes] : run.scratch_bytes) job.Zeros(name, bytes);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  std::vector<std::function<absl::Status()>> steps;
  for (const TritonLaunch& launch : run.launches) {
    std::vector<TritonValue> values;
    for (const auto& argument : launch.arguments) {
      LOCKSTEP_ASSIGN_OR_RETURN(
          values.emplace_back(),
          std::visit([&](const auto& each) { return Resolve(each, job); }, argument));
    }
    LOCKSTEP_ASSIGN_OR_RETURN(
        steps.emplace_back(),
        BindTriton(plan.kernels.at(launch.kernel), images.at(launch.kernel), launch.grid, values));
  }
  job.launch = [steps] {
    for (const auto& step : steps) LOCKSTEP_RETURN_IF_ERROR(step());
    return absl::OkStatus();
  };
  return job;
}

absl::StatusOr<Job> Prepare(const TritonPlan& plan, const Images& images, const Problem& planned,
                            const Problem& problem) {
  const TritonKernel& main = plan.kernels.at(plan.main_kernel);
  Job job = {.kernel = main.symbol, .code_object = images.at(main.name)};
  std::visit(
      [&]<typename P>(const P& p) {
        if constexpr (std::is_same_v<P, AttentionProblem>) {
          Stage(plan, p, std::get<P>(planned).Longest().keys, job);
        } else {
          Stage(plan, p, job);
        }
      },
      problem);
  const auto* gdn = std::get_if<GdnProblem>(&problem);
  const bool is_shorter = gdn != nullptr && gdn->lengths != std::get<GdnProblem>(planned).lengths;
  return Bind(plan, is_shorter ? plan.stand_in : plan.run, images, std::move(job));
}

}  // namespace

Contender ContenderOf(const TritonPlan& plan, const Images& images, const Problem& problem) {
  return {.name = plan.name,
          .standing = plan.is_strong ? Standing::kStrong : Standing::kWeak,
          .remark = plan.remark,
          .prepare = std::bind_front(Prepare, plan, images, problem)};
}

}  // namespace lockstep::bench
