#include "common/ops/gdn/dispatch.h"

#include <hip/hip_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "common/device/divisor.h"
#include "common/gdn.h"
#include "common/operator.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/plan.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/ops/gdn/validation.h"
#include "common/runtime/arch.h"
#include "common/runtime/device.h"
#include "common/runtime/module.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

constexpr int kHalfBytes = 2;

// The scan launches a helper kernel, if it needs one, and then the recurrence.
struct ScanChoice {
  const Device* device;
  Launch helper;
  Launch recurrence;
};

gdn::ScanKernel ScanKernelOf(const GdnTables& tables, const GdnScanArgs& args, int compute_units) {
  if (args.numerics != Numerics::kReproducible)
    return SelectGdnScanKernel(tables, args.batch, args.value_slice, compute_units);
  const reproducible::GdnKernel& by_token = SelectGdnTokenKernel(
      reproducible::kGdnScanKernels, args.batch, args.value_slice, compute_units);
  return {by_token.name, by_token.slice, reproducible::kThreads};
}

absl::StatusOr<ScanChoice> ChooseScan(Arch arch, const GdnTables& tables, const GdnScanArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdn(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch));
  const GdnBatch& batch = args.batch;
  const gdn::ScanKernel kernel = ScanKernelOf(tables, args, device->compute_units);
  const ScanChoice choice = {
      device,
      {gdn::kOffsetsKernel, batch.cu_seqlens == nullptr ? 0 : 1, tables.chip.wave_size},
      {kernel.name, batch.sequences * batch.heads * (batch.value_dim / kernel.slice),
       kernel.threads, kernel.lds_bytes}};
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, choice.recurrence));
  return choice;
}

absl::Status CheckLaunches(const Device& device, const GdnPlan& plan) {
  for (const GdnPlan::Step& step : plan.steps)
    LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(device, step.launch));
  return absl::OkStatus();
}

gdn::Batch ForKernel(const GdnBatch& batch, int64_t start_stride = 1) {
  return {.starts = batch.cu_seqlens,
          .start_stride = static_cast<int>(start_stride),
          .sequences = static_cast<int>(batch.sequences),
          .tokens = static_cast<int>(GdnTokensPerRun(batch)),
          .heads = static_cast<int>(batch.heads),
          .heads_per_key = Divisor::Of(static_cast<int>(batch.heads / batch.key_heads)),
          .key_dim = static_cast<int>(batch.key_dim),
          .value_dim = static_cast<int>(batch.value_dim)};
}

// A stride that the call never takes has not been checked, so its product may wrap.
int64_t InBytes(int64_t stride, int element_bytes) {
  return static_cast<int64_t>(static_cast<uint64_t>(stride) * element_bytes);
}

gdn::States ForKernel(const GdnState& state, const GdnBatch& batch, int64_t index_stride = 1) {
  return {.input = static_cast<const char*>(state.input),
          .output = static_cast<char*>(state.output),
          .indices = state.indices,
          .slot_stride = InBytes(GdnStateStride(batch, state.slot_stride), SizeOf(state.type)),
          .slots = static_cast<int>(state.indices == nullptr ? batch.sequences : state.pool_slots),
          .is_bf16 = state.type == DataType::kBf16 ? 1 : 0,
          .is_value_major = state.layout == GdnStateLayout::kValueByKey ? 1 : 0,
          .index_stride = static_cast<int>(index_stride)};
}

template <typename Element>
gdn::Tensor ForKernel(const Heads<Element>& tensor, const GdnBatch& batch, int64_t channels,
                      int bytes = std::is_same_v<Element, const float> ? 4 : kHalfBytes) {
  if (tensor.data == nullptr) return {};
  const int64_t token_stride = GdnTokensPerRun(batch) > 1 ? tensor.token_stride : channels;
  return {.data = static_cast<char*>(const_cast<void*>(static_cast<const void*>(tensor.data))),
          .head_stride = InBytes(tensor.head_stride, bytes),
          .sequence_stride = batch.cu_seqlens == nullptr ? InBytes(tensor.outer_stride, bytes) : 0,
          .token_stride = static_cast<int>(token_stride * bytes)};
}

gdn::Gates GatesOf(const GdnArgs& args) {
  const GdnGates& gates = args.gates;
  const bool has_a = gates.a.data != nullptr;
  const bool has_b = gates.b.data != nullptr;
  const DataType a_type = has_a ? gates.a_type : DataType::kF32;
  const auto softplus_beta = static_cast<float>(gates.softplus_beta);
  const float sigmoid_scale = gates.b_activation == GdnBetaActivation::kTwiceSigmoid ? 2 : 1;
  return {
      .a = has_a ? ForKernel(gates.a, args.batch, 1, SizeOf(a_type))
                 : ForKernel(args.g, args.batch, 1),
      .b = has_b ? ForKernel(gates.b, args.batch, 1, SizeOf(gates.b_type))
                 : ForKernel(args.beta, args.batch, 1),
      .a_log = static_cast<const char*>(gates.a_log),
      .dt_bias = static_cast<const char*>(gates.dt_bias),
      .a_type = static_cast<int>(a_type),
      .b_type = static_cast<int>(has_b ? gates.b_type : DataType::kF32),
      .a_log_type = static_cast<int>(gates.a_log != nullptr ? gates.a_log_type : a_type),
      .dt_bias_type = static_cast<int>(gates.dt_bias != nullptr ? gates.dt_bias_type : a_type),
      .softplus_beta = softplus_beta,
      .softplus_threshold = static_cast<float>(gates.softplus_threshold),
      .inverse_softplus_beta = 1 / softplus_beta,
      .sigmoid_scale = has_b && gates.b_activation != GdnBetaActivation::kNone ? sigmoid_scale : 0};
}

gdn::Checkpoints CheckpointsOf(const GdnArgs& args, const GdnIndexStrides& strides) {
  const GdnCheckpoints& table = args.checkpoints;
  if (table.every == 0) return {};
  return {.states = static_cast<char*>(table.states),
          .slot_stride =
              InBytes(GdnStateStride(args.batch, table.slot_stride), SizeOf(args.state.type)),
          .indices = table.indices,
          .accepted = table.accepted,
          .every = Divisor::Of(static_cast<int>(table.every)),
          .slots = static_cast<int>(table.pool_slots),
          .width = static_cast<int>(table.width),
          .is_consecutive = table.consecutive ? 1 : 0,
          .row_stride = static_cast<int>(strides.checkpoint_rows),
          .entry_stride = static_cast<int>(strides.checkpoint_entries),
          .accepted_stride = static_cast<int>(strides.accepted)};
}

// So many bytes for each head and token, from that byte of the workspace on.
gdn::Tensor InWorkspace(const GdnArgs& args, int64_t start, int64_t bytes) {
  const GdnBatch& batch = args.batch;
  if (args.workspace == nullptr) return {};
  return {.data = static_cast<char*>(args.workspace) + start,
          .head_stride = batch.total_tokens * bytes,
          .sequence_stride = batch.cu_seqlens == nullptr ? GdnTokensPerRun(batch) * bytes : 0,
          .token_stride = static_cast<int>(bytes)};
}

// With the caller's q, k and v.
gdn::WholeParams ParamsOf(const GdnArgs& args, const GdnPlan& plan) {
  const GdnBatch& batch = args.batch;
  const GdnIndexStrides strides = GdnIndexStridesOf(args);
  gdn::WholeParams params = {
      .batch = ForKernel(batch, strides.cu_seqlens),
      .states = ForKernel(args.state, batch, strides.state_indices),
      .has_initial_state = args.has_initial_state,
      .least_index = args.zero_is_padding ? 1 : 0,
      .longest_decode = plan.longest_decode,
      .is_f16 = args.type == DataType::kF16 ? 1 : 0,
      .normalises = args.l2norm_qk ? 1 : 0,
      .scale = static_cast<float>(args.scale.value_or(1 / std::sqrt(batch.key_dim))),
      .checkpoints = CheckpointsOf(args, strides),
      .gates = GatesOf(args),
      .q = ForKernel(args.q, batch, batch.key_dim),
      .k = ForKernel(args.k, batch, batch.key_dim),
      .v = ForKernel(args.v, batch, batch.value_dim),
      .o = ForKernel(args.o, batch, batch.value_dim),
      .scales = InWorkspace(args, plan.scales, gdn::kScaleBytes),
      .factors = InWorkspace(args, plan.factors, gdn::kFactorBytes),
      .factor_plane_bytes = batch.heads * batch.total_tokens * gdn::kFactorBytes,
      .chains_by_sequence = plan.chains_by_sequence ? 1 : 0};
  if (plan.segment_tokens > 0) {
    params.cuts = {static_cast<char*>(args.workspace) + plan.cut_records,
                   Divisor::Of(plan.segment_tokens), plan.cuts};
  }
  return params;
}

// The same, with the copies in place of those that the plan aligns.
gdn::AlignParams Aligned(const gdn::WholeParams& given, const GdnArgs& args, const GdnPlan& plan) {
  gdn::AlignParams params = {given};
  const auto replace = [&](gdn::Tensor& tensor, int64_t start, int64_t channels) {
    if (start == GdnPlan::kAbsent) return gdn::Tensor();
    return std::exchange(tensor, InWorkspace(args, start, kHalfBytes * channels));
  };
  params.q = replace(params.whole.q, plan.q, args.batch.key_dim);
  params.k = replace(params.whole.k, plan.k, args.batch.key_dim);
  params.v = replace(params.whole.v, plan.v, args.batch.value_dim);
  return params;
}

float ToLog2(GdnGateBase base) { return base == GdnGateBase::kTwo ? 1 : gdn::kLog2E; }

}  // namespace

absl::StatusOr<GdnPlan> GdnDispatcher::Plan(const GdnArgs& args) const {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdn(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  GdnPlan plan = PlanGdn(tables_, args, device->compute_units, /*may_split=*/true);
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunches(*device, plan));
  return plan;
}

absl::StatusOr<KernelPlan> GdnDispatcher::Query(const GdnArgs& args) const {
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnPlan plan, Plan(args));
  return KernelPlan{plan.Main() == nullptr ? "" : plan.Main()->launch.kernel, plan.workspace_bytes};
}

absl::StatusOr<KernelPlan> GdnDispatcher::Query(const GdnScanArgs& args) const {
  LOCKSTEP_ASSIGN_OR_RETURN(const ScanChoice choice, ChooseScan(arch_, tables_, args));
  return KernelPlan{choice.recurrence.workgroups == 0 ? "" : choice.recurrence.kernel};
}

Module& GdnDispatcher::ModuleOf(GdnPlan::Stage stage, DataType type) {
  using enum GdnPlan::Stage;
  if (stage == kMaps || stage == kOutputs) return type == DataType::kF16 ? f16_ : bf16_;
  return stage == kTokens ? reproducible_ : passes_;
}

absl::Status GdnDispatcher::Run(const GdnArgs& args, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(GdnPlan plan, Plan(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  if (args.workspace_bytes < plan.workspace_bytes) {
    plan = PlanGdn(tables_, args, device->compute_units, /*may_split=*/false);
    LOCKSTEP_RETURN_IF_ERROR(CheckLaunches(*device, plan));
  }
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdnPointers(args, plan.workspace_bytes));
  for (const GdnPlan::Step& step : plan.steps) {
    LOCKSTEP_RETURN_IF_ERROR(ModuleOf(step.stage, args.type).Load(*device, step.launch.kernel));
  }
  const gdn::WholeParams given = ParamsOf(args, plan);
  for (const GdnPlan::Step& step : plan.steps) {
    // Decodes take any alignment, and so are not among the copies.
    gdn::AlignParams params = step.stage == GdnPlan::Stage::kTokens ? gdn::AlignParams{given}
                                                                    : Aligned(given, args, plan);
    params.whole.grid = step.grid;
    params.whole.slice = step.slice;
    Module& module = ModuleOf(step.stage, args.type);
    LOCKSTEP_RETURN_IF_ERROR(step.stage == GdnPlan::Stage::kAlign
                                 ? module.Run(*device, step.launch, params, stream)
                                 : module.Run(*device, step.launch, params.whole, stream));
  }
  return absl::OkStatus();
}

absl::Status GdnDispatcher::Run(const GdnScanArgs& args, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const ScanChoice choice, ChooseScan(arch_, tables_, args));
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdnPointers(args));
  const GdnBatch& batch = args.batch;
  const gdn::ScanParams recurrence = {
      .batch = ForKernel(batch),
      .states = ForKernel(args.state, batch),
      .k = ForKernel(args.k, batch, batch.key_dim),
      .w = ForKernel(args.w, batch, batch.key_dim),
      .u = ForKernel(args.u, batch, batch.value_dim),
      .g = ForKernel(args.g, batch, 1),
      .gk = ForKernel(args.gk, batch, batch.key_dim),
      .v_new = ForKernel(args.v_new, batch, batch.value_dim),
      .h = static_cast<char*>(args.h),
      .h_chunk_stride = InBytes(GdnStateStride(batch, args.h_chunk_stride), kHalfBytes),
      .chunk_offsets = args.chunk_offsets,
      .h_chunks = static_cast<int>(args.h_chunks),
      .g_to_log2 = ToLog2(args.g_base),
      .gk_to_log2 = ToLog2(args.gk_base)};
  const gdn::OffsetsParams helper = {recurrence.batch, args.chunk_offsets};
  Module& module = args.numerics == Numerics::kReproducible ? reproducible_ : scan_;
  LOCKSTEP_RETURN_IF_ERROR(module.Load(*choice.device, choice.recurrence.kernel));
  LOCKSTEP_RETURN_IF_ERROR(scan_.Run(*choice.device, choice.helper, helper, stream));
  return module.Run(*choice.device, choice.recurrence, recurrence, stream);
}

}  // namespace lockstep
