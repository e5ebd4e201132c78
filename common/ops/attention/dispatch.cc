#include "common/ops/attention/dispatch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <utility>

#include "common/device/layout.h"
#include "common/ops/attention/tensor.h"
#include "common/runtime/overlap.h"

namespace lockstep {
namespace {

Launch LaunchOf(const AttentionPlan& plan) {
  return {.kernel = plan.kernel->name,
          .workgroups = plan.workgroups,
          .threads = plan.kernel->threads,
          .lds_bytes = plan.kernel->lds_bytes};
}

Launch LaunchOf(const MergeParams& merge, const char* kernel = kMergeKernel) {
  return {.kernel = kernel,
          .workgroups = CeilDiv(int64_t{merge.rows} << merge.row_bits, kMergeThreads),
          .threads = kMergeThreads};
}

// The sizes of a merge, which must not be empty.
MergeParams MergeOf(const HeadsExtents& output, int64_t parts) {
  return {.parts = static_cast<int>(parts),
          .rows = static_cast<int>(output.outer * output.tokens * output.heads),
          .row_bits = 64 - std::countl_zero<uint64_t>(output.channels / kMergeChannels - 1),
          .channels = static_cast<int>(output.channels),
          .heads = Divisor::Of(static_cast<int>(output.heads)),
          .tokens = Divisor::Of(static_cast<int>(output.tokens))};
}

MergeParams MergeOf(const AttentionCall& call, int parts) {
  return MergeOf({call.sequences, call.tokens, call.q_heads, call.v_dim}, parts);
}

absl::StatusOr<AttentionPlan> CheckedPlan(std::span<const AttentionKernel> kernels,
                                          const AttentionCosts& costs, const AttentionCall& call,
                                          const Device& device, int64_t workspace_bytes) {
  LOCKSTEP_ASSIGN_OR_RETURN(
      const AttentionPlan plan,
      PlanAttention(kernels, call, {costs, device.compute_units}, workspace_bytes));
  if (plan.kernel != nullptr) LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(device, LaunchOf(plan)));
  if (plan.parts > 1) {
    LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(device, LaunchOf(MergeOf(call, plan.parts))));
  }
  return plan;
}

absl::StatusOr<ReproduciblePlan> CheckedPlan(const AttentionCosts& costs, const AttentionCall& call,
                                             const Device& device, int64_t workspace_bytes) {
  absl::StatusOr<ReproduciblePlan> plan =
      reproducible::attention::PlanCall(call, {costs, device.compute_units}, workspace_bytes);
  LOCKSTEP_RETURN_IF_ERROR(plan.status());
  for (const auto& step : plan->Steps()) LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(device, step.launch));
  return plan;
}

int64_t GivenWorkspace(const KvSplit& split) {
  return split.workspace != nullptr ? split.workspace_bytes : 0;
}

absl::Status CheckPointers(const AttentionCall& call, int64_t workspace_bytes) {
  const KvSplit& split = call.split;
  if (workspace_bytes > 0 && split.workspace == nullptr) {
    return InvalidField("split.workspace is null");
  }
  if (split.workspace_bytes < workspace_bytes) {
    return InvalidField("split.workspace_bytes = ", split.workspace_bytes, " is less than the ",
                        workspace_bytes, " that the call needs");
  }
  LOCKSTEP_RETURN_IF_ERROR(StoredHeads::CheckPresent({&call.q, &call.k, &call.v, &call.o}));
  const Footprint workspace = {.name = "split.workspace",
                               .data = split.workspace,
                               .run_bytes = workspace_bytes,
                               .is_output = true};
  std::array<Footprint, 6 + AttentionCall::kMaxArrays> tensors = {
      call.q.AsInput(),  call.k.AsInput(),    call.v.AsInput(),
      call.o.AsOutput(), call.lse.AsOutput(), workspace};
  std::ranges::copy_backward(call.arrays, tensors.end());
  return CheckNoOverlap(tensors);
}

// A mean of values of the input's type fits the output's, unless it is scaled up.
Saturation SaturationOf(DataType input, DataType output, bool may_scale_up) {
  const float largest = output == DataType::kF16    ? kLargestF16
                        : output == DataType::kBf16 ? 0x1.FEp127F
                                                    : FLT_MAX;
  if (!may_scale_up) return {largest, FLT_MAX};
  const float step = input == DataType::kF16 ? 0x1p-10F : 0x1p-7F;
  return {largest, largest / 2 * (1 + step)};
}

// Sends the parts' results to the workspace, and gives the merge that takes them on from there.
MergeParams DivertToWorkspace(const AttentionCall& call, int parts, AttentionParams& params) {
  const auto dense = [&](char* data, int64_t channels) {
    const int64_t head = channels * int64_t{sizeof(float)};
    const int64_t token = call.q_heads * head;
    return HeadsParams{data, token, head, call.sequences > 1 ? call.tokens * token : 0,
                       call.Rows() * head};
  };
  MergeParams merge = MergeOf(call, parts);
  merge.part_o = dense(static_cast<char*>(call.split.workspace), call.v_dim);
  merge.part_lse = dense(merge.part_o.data + parts * merge.part_o.page_or_part, 1);
  merge.o = std::exchange(params.result.o, merge.part_o);
  merge.lse = std::exchange(params.result.lse, merge.part_lse);
  merge.lse_scale = std::exchange(params.result.lse_scale, 1);
  merge.output = std::exchange(params.result.type, DataType::kF32);
  // Scaled, a part of little weight could overflow where the result does not.
  merge.output_scale = std::exchange(params.result.output_scale, 1);
  merge.saturation =
      std::exchange(params.result.saturation, SaturationOf(call.type, DataType::kF32, false));
  merge.v_descale = std::exchange(params.v_descale, {});
  merge.o_descale = std::exchange(params.o_descale, {});
  merge.group = params.group;
  if (params.options.alibi_heads != 0)
    merge.offset_distance = params.result.offset_distance = parts * merge.part_lse.page_or_part;
  merge.qo_indptr = params.qo_indptr;
  merge.requests = params.requests;
  return merge;
}

// Lays the slots out in the workspace.
BalancedSplit InWorkspace(BalancedSplit split, const AttentionCall& call) {
  const int64_t lse_bytes =
      int64_t{sizeof(float)} * call.kv_heads * split.Slots() * split.slot_rows;
  split.o = static_cast<char*>(call.split.workspace);
  split.lse = split.o + lse_bytes * call.v_dim;
  split.offset_distance = call.params.options.alibi_heads != 0 ? lse_bytes : 0;
  return split;
}

// Without rows if there is nothing to do.
absl::StatusOr<MergeParams> DescribeMerge(const MergeAttentionArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(CheckCounts({{"parts", args.parts},
                                        {"tokens", args.tokens},
                                        {"heads", args.heads, 0, kMaxAttentionHeads}}));
  LOCKSTEP_RETURN_IF_ERROR(CheckRows(args.tokens, args.heads));
  LOCKSTEP_RETURN_IF_ERROR(CheckHeadDim(args.head_dim));
  LOCKSTEP_RETURN_IF_ERROR(CheckModes(args.lse_base, args.numerics));
  const auto floats = {DataType::kF16, DataType::kBf16, DataType::kF32};
  LOCKSTEP_RETURN_IF_ERROR(CheckType("part_type", args.part_type, floats));
  LOCKSTEP_RETURN_IF_ERROR(CheckType("output_type", args.output_type, floats));

  const auto extents = [&](int64_t outer, int64_t channels) {
    return HeadsExtents{outer, args.tokens, args.heads, channels};
  };
  const bool has_lse = args.lse.data != nullptr || args.accumulate;
  const std::array inputs = {
      StoredHeads("part_o", args.part_o, extents(args.parts, args.head_dim),
                  SizeOf(args.part_type)),
      StoredHeads("part_lse", args.part_lse, extents(args.parts, 1), sizeof(float))};
  const std::array outputs = {
      StoredHeads("o", args.o, extents(1, args.head_dim), SizeOf(args.output_type)),
      StoredHeads("lse", args.lse, extents(has_lse ? 1 : 0, 1), sizeof(float))};
  for (const StoredHeads& input : inputs) LOCKSTEP_RETURN_IF_ERROR(input.CheckAsInput());
  for (const StoredHeads& output : outputs) LOCKSTEP_RETURN_IF_ERROR(output.CheckAsOutput());
  if (outputs[0].IsEmpty()) return MergeParams{};
  const auto& [part_o, part_lse] = inputs;
  const auto& [o, lse] = outputs;
  LOCKSTEP_RETURN_IF_ERROR(StoredHeads::CheckPresent({&part_o, &part_lse, &o, &lse}));
  LOCKSTEP_RETURN_IF_ERROR(CheckNoOverlap(
      std::array{part_o.AsInput(), part_lse.AsInput(), o.AsOutput(), lse.AsOutput()}));

  MergeParams merge = MergeOf(extents(1, args.head_dim), args.parts);
  merge.part_o = part_o.Params(&HeadsParams::page_or_part);
  merge.part_lse = part_lse.Params(&HeadsParams::page_or_part);
  merge.o = o.Params(&HeadsParams::request);
  merge.lse = lse.Params(&HeadsParams::request);
  if (args.lse_base == LseBase::kNatural) {
    merge.to_log2 = kLog2OfE;
    merge.from_log2 = kLogOf2;
  }
  merge.part_type = args.part_type;
  merge.output = args.output_type;
  merge.accumulate = args.accumulate;
  return merge;
}

}  // namespace

absl::StatusOr<AttentionPlan> AttentionDispatcher::Plan(
    const absl::StatusOr<AttentionCall>& call) const {
  LOCKSTEP_RETURN_IF_ERROR(call.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  return CheckedPlan(kernels_, costs_, *call, *device, INT64_MAX);
}

absl::StatusOr<ReproduciblePlan> AttentionDispatcher::PlanReproducible(
    const absl::StatusOr<AttentionCall>& call) const {
  LOCKSTEP_RETURN_IF_ERROR(call.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  return CheckedPlan(costs_, *call, *device, INT64_MAX);
}

absl::StatusOr<KernelPlan> AttentionDispatcher::QueryCall(
    const absl::StatusOr<AttentionCall>& call) const {
  if (call.ok() && call->numerics == Numerics::kReproducible) {
    LOCKSTEP_ASSIGN_OR_RETURN(const ReproduciblePlan plan, PlanReproducible(call));
    return KernelPlan{.kernel = plan.kernel, .workspace_bytes = plan.workspace_bytes};
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const AttentionPlan plan, Plan(call));
  if (plan.kernel == nullptr) return KernelPlan{};
  return KernelPlan{.kernel = plan.kernel->name, .workspace_bytes = plan.workspace_bytes};
}

absl::Status AttentionDispatcher::RunReproducibly(const AttentionCall& call, const Device& device,
                                                  hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const ReproduciblePlan plan,
                            CheckedPlan(costs_, call, device, GivenWorkspace(call.split)));
  if (plan.Steps().empty()) return absl::OkStatus();
  LOCKSTEP_RETURN_IF_ERROR(CheckPointers(call, plan.workspace_bytes));
  for (const auto& step : plan.Steps())
    LOCKSTEP_RETURN_IF_ERROR(reproducible_.Load(device, step.launch.kernel));
  for (const auto& step : plan.Steps())
    LOCKSTEP_RETURN_IF_ERROR(reproducible_.Run(device, step.launch, step.params, stream));
  return absl::OkStatus();
}

absl::Status AttentionDispatcher::RunBestOf(std::span<const AttentionKernel> candidates,
                                            const absl::StatusOr<AttentionCall>& call,
                                            hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(call.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  if (call->numerics == Numerics::kReproducible) return RunReproducibly(*call, *device, stream);
  LOCKSTEP_ASSIGN_OR_RETURN(
      const AttentionPlan plan,
      CheckedPlan(candidates, costs_, *call, *device, GivenWorkspace(call->split)));
  if (plan.kernel == nullptr) return absl::OkStatus();
  LOCKSTEP_RETURN_IF_ERROR(CheckPointers(*call, plan.workspace_bytes));

  AttentionParams params = call->params;
  params.grid = plan.grid;
  params.tiles_numbered_through = plan.tiles_numbered_through;
  params.parts = Divisor::Of(plan.parts);
  const bool may_scale_up = std::abs(params.result.output_scale) > 1 ||
                            params.v_descale.data != nullptr || params.o_descale.data != nullptr;
  params.result.saturation = SaturationOf(call->type, params.result.type, may_scale_up);
  Module& module = by_dim_[Min(call->Width() / 64, by_dim_.size()) - 1];
  if (plan.balance.shares != 0) {
    params.balance = InWorkspace(plan.balance, *call);
    const int runs = call->v_dim / kMergeChannels;
    const int slots = plan.balance.Slots() * call->kv_heads;
    constexpr int kMostWavesPerUnit = 16;  // Most slots may be unused.
    const int waves = Min(CeilDiv(plan.balance.slot_rows * runs, kPartsAtOnce * costs_.wave_size),
                          CeilDiv(kMostWavesPerUnit * device->compute_units, slots));
    LOCKSTEP_RETURN_IF_ERROR(merge_.Load(*device, kMergeSlotsKernel));
    LOCKSTEP_RETURN_IF_ERROR(module.Run(*device, LaunchOf(plan), params, stream));
    return merge_.Run(*device,
                      {.kernel = kMergeSlotsKernel,
                       .workgroups = int64_t{waves} * slots,
                       .threads = costs_.wave_size},
                      MergeSlotsParams{Divisor::Of(call->kv_heads), Divisor::Of(waves),
                                       Divisor::Of(runs), params},
                      stream);
  }
  if (plan.parts == 1) return module.Run(*device, LaunchOf(plan), params, stream);
  const MergeParams merge = DivertToWorkspace(*call, plan.parts, params);
  LOCKSTEP_RETURN_IF_ERROR(merge_.Load(*device, kMergeKernel));
  LOCKSTEP_RETURN_IF_ERROR(module.Run(*device, LaunchOf(plan), params, stream));
  return merge_.Run(*device, LaunchOf(merge), merge, stream);
}

absl::Status AttentionDispatcher::Run(const MergeAttentionArgs& args, hipStream_t stream) {
  const auto run = [&]() -> absl::Status {
    LOCKSTEP_ASSIGN_OR_RETURN(const MergeParams merge, DescribeMerge(args));
    LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
    if (args.numerics == Numerics::kReproducible) {
      return reproducible_.Run(*device, LaunchOf(merge, reproducible::attention::kMergeKernel),
                               merge, stream);
    }
    return merge_.Run(*device, LaunchOf(merge), merge, stream);
  };
  return Within("merge", run());
}

}  // namespace lockstep
