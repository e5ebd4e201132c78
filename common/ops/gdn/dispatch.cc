#include "common/ops/gdn/dispatch.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/gdn.h"
#include "common/operator.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/ops/gdn/validation.h"
#include "common/runtime/arch.h"
#include "common/runtime/device.h"
#include "common/runtime/module.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

constexpr int kBf16Bytes = SizeOf(DataType::kBf16);

int64_t Workgroups(const GdnBatch& batch, const gdn::Kernel& kernel) {
  return batch.sequences * batch.heads * (batch.value_dim / kernel.slice);
}

// One sequence's chunks follow each other, so time is at least the longest sequence's. Beyond that
// the compute units share the work, which wide slices do with fewer loads of the keys.
double EstimatedCycles(const GdnBatch& batch, const gdn::Kernel& kernel, int compute_units) {
  const int64_t mean = batch.total_tokens / std::max<int64_t>(batch.sequences, 1);
  const int64_t longest = batch.cu_seqlens == nullptr
                              ? mean
                              : std::min(batch.max_length.value_or(2 * mean), batch.total_tokens);
  const int64_t workgroups = Workgroups(batch, kernel);
  const auto chunks_of = [](int64_t tokens) {
    return std::max<int64_t>(CeilDiv(tokens, gdn::kChunk), 1);
  };
  const int64_t chunks =
      std::max(chunks_of(longest), CeilDiv(workgroups, compute_units) * chunks_of(mean));
  const double busy_share = std::min(1.0, static_cast<double>(workgroups) / compute_units);
  return static_cast<double>(chunks * kernel.cycles_per_chunk) *
         (1 + kernel.contention * busy_share);
}

// A call launches a helper kernel, if it needs one, and then the recurrence.
struct Choice {
  const Device* device;
  Launch helper;
  Launch recurrence;

  KernelPlan Plan(int64_t workspace_bytes) const {
    return {recurrence.workgroups == 0 ? "" : recurrence.kernel, workspace_bytes};
  }
};

Launch HelperOf(const GdnArgs& args) {
  const GdnBatch& batch = args.batch;
  const int64_t places = batch.cu_seqlens == nullptr
                             ? batch.sequences * CeilDiv(GdnTokensPerRun(batch), gdn::kChunk)
                             : batch.total_tokens / gdn::kChunk + batch.sequences;
  const bool is_needed =
      batch.total_tokens > 0 && batch.sequences > 0 && args.numerics != Numerics::kReproducible;
  return {.kernel = gdn::kFactorKernel, .workgroups = is_needed ? places * batch.heads : 0};
}

Launch HelperOf(const GdnScanArgs& args) {
  return {.kernel = gdn::kOffsetsKernel, .workgroups = args.batch.cu_seqlens == nullptr ? 0 : 1};
}

template <typename Args>
absl::StatusOr<Choice> Choose(Arch arch, std::span<const gdn::Kernel> kernels, const Args& args) {
  constexpr gdn::Variant kVariant =
      std::is_same_v<Args, GdnArgs> ? gdn::Variant::kFused : gdn::Variant::kScan;
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdn(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch));
  const gdn::Kernel& kernel =
      SelectGdnKernel(kernels, kVariant, args.batch, args.value_slice, device->compute_units);
  Choice choice = {device,
                   HelperOf(args),
                   {kernel.name, Workgroups(args.batch, kernel), kernel.threads, kernel.lds_bytes}};
  choice.helper.threads = kernel.wave_size;
  if (args.numerics == Numerics::kReproducible) {
    const gdn::Kernel& row =
        reproducible::kGdnKernels[static_cast<int>(kVariant)][args.batch.key_dim / 128];
    choice.recurrence = {row.name, Workgroups(args.batch, row), row.threads};
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, choice.helper));
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, choice.recurrence));
  return choice;
}

gdn::Batch ForKernel(const GdnBatch& batch) {
  return {.starts = batch.cu_seqlens,
          .sequences = static_cast<int>(batch.sequences),
          .tokens = static_cast<int>(GdnTokensPerRun(batch)),
          .heads = static_cast<int>(batch.heads),
          .heads_per_key = static_cast<int>(batch.heads / batch.key_heads),
          .key_dim = static_cast<int>(batch.key_dim),
          .value_dim = static_cast<int>(batch.value_dim)};
}

// A stride that the call never takes has not been checked, so its product may wrap.
int64_t InBytes(int64_t stride, int element_bytes) {
  return static_cast<int64_t>(static_cast<uint64_t>(stride) * element_bytes);
}

gdn::States ForKernel(const GdnState& state, const GdnBatch& batch) {
  return {.input = static_cast<const char*>(state.input),
          .output = static_cast<char*>(state.output),
          .indices = state.indices,
          .slot_stride = InBytes(GdnStateStride(batch, state.slot_stride), SizeOf(state.type)),
          .slots = static_cast<int>(state.indices == nullptr ? batch.sequences : state.pool_slots),
          .is_bf16 = state.type == DataType::kBf16 ? 1 : 0,
          .is_value_major = state.layout == GdnStateLayout::kValueByKey ? 1 : 0};
}

template <typename Element>
gdn::Tensor ForKernel(const Heads<Element>& tensor, const GdnBatch& batch, int64_t channels) {
  if (tensor.data == nullptr) return {};
  const int bytes = std::is_same_v<Element, const float> ? SizeOf(DataType::kF32) : kBf16Bytes;
  const int64_t token_stride = GdnTokensPerRun(batch) > 1 ? tensor.token_stride : channels;
  return {.data = static_cast<char*>(const_cast<void*>(static_cast<const void*>(tensor.data))),
          .head_stride = InBytes(tensor.head_stride, bytes),
          .sequence_stride = batch.cu_seqlens == nullptr ? InBytes(tensor.outer_stride, bytes) : 0,
          .token_stride = static_cast<int>(token_stride * bytes)};
}

// A record for each head and token, from that byte of each token's share of the workspace on.
gdn::Tensor Records(const GdnArgs& args, int first_byte, int bytes) {
  const GdnBatch& batch = args.batch;
  if (args.workspace == nullptr) return {};
  return {
      .data = static_cast<char*>(args.workspace) + batch.heads * batch.total_tokens * first_byte,
      .head_stride = batch.total_tokens * bytes,
      .sequence_stride = batch.cu_seqlens == nullptr ? GdnTokensPerRun(batch) * bytes : 0,
      .token_stride = bytes};
}

float ToLog2(GdnGateBase base) { return base == GdnGateBase::kTwo ? 1 : gdn::kLog2E; }

}  // namespace

const gdn::Kernel& SelectGdnKernel(std::span<const gdn::Kernel> kernels, gdn::Variant variant,
                                   const GdnBatch& batch, int64_t value_slice, int compute_units) {
  return *std::ranges::min_element(kernels, {}, [&](const gdn::Kernel& kernel) {
    const bool serves =
        kernel.variant == variant && (value_slice == 0 || kernel.slice == value_slice);
    return serves ? EstimatedCycles(batch, kernel, compute_units)
                  : std::numeric_limits<double>::max();
  });
}

absl::StatusOr<KernelPlan> GdnDispatcher::Query(const GdnArgs& args) const {
  LOCKSTEP_ASSIGN_OR_RETURN(const Choice choice, Choose(arch_, kernels_, args));
  return choice.Plan(GdnWorkspaceBytes(args));
}

absl::StatusOr<KernelPlan> GdnDispatcher::Query(const GdnScanArgs& args) const {
  LOCKSTEP_ASSIGN_OR_RETURN(const Choice choice, Choose(arch_, kernels_, args));
  return choice.Plan(0);
}

absl::Status GdnDispatcher::Run(const GdnArgs& args, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Choice choice, Choose(arch_, kernels_, args));
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdnPointers(args));
  const GdnBatch& batch = args.batch;
  const gdn::FusedParams params = {
      .batch = ForKernel(batch),
      .states = ForKernel(args.state, batch),
      .q = ForKernel(args.q, batch, batch.key_dim),
      .k = ForKernel(args.k, batch, batch.key_dim),
      .v = ForKernel(args.v, batch, batch.value_dim),
      .factors = Records(args, 0, gdn::kFactorBytes),
      .scales = Records(args, gdn::kFactorBytes, gdn::kScaleBytes),
      .o = ForKernel(args.o, batch, batch.value_dim),
      .g = ForKernel(args.g, batch, 1),
      .beta = ForKernel(args.beta, batch, 1),
      .scale = static_cast<float>(args.scale.value_or(1 / std::sqrt(batch.key_dim))),
      .normalises = args.l2norm_qk ? 1 : 0,
      .p_extensions = Records(args, gdn::kFactorBytes + gdn::kScaleBytes, gdn::kPExtensionBytes)};
  if (args.numerics == Numerics::kReproducible) {
    return reproducible_.Run(*choice.device, choice.recurrence, params, stream);
  }
  LOCKSTEP_RETURN_IF_ERROR(module_.Run(*choice.device, choice.helper, params, stream));
  return module_.Run(*choice.device, choice.recurrence, params, stream);
}

absl::Status GdnDispatcher::Run(const GdnScanArgs& args, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Choice choice, Choose(arch_, kernels_, args));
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
      .h_chunk_stride = InBytes(GdnStateStride(batch, args.h_chunk_stride), kBf16Bytes),
      .chunk_offsets = args.chunk_offsets,
      .h_chunks = static_cast<int>(args.h_chunks),
      .g_to_log2 = ToLog2(args.g_base),
      .gk_to_log2 = ToLog2(args.gk_base)};
  const gdn::OffsetsParams helper = {recurrence.batch, args.chunk_offsets};
  Module& module = args.numerics == Numerics::kReproducible ? reproducible_ : module_;
  LOCKSTEP_RETURN_IF_ERROR(module.Load(*choice.device, choice.recurrence.kernel));
  LOCKSTEP_RETURN_IF_ERROR(module_.Run(*choice.device, choice.helper, helper, stream));
  return module.Run(*choice.device, choice.recurrence, recurrence, stream);
}

}  // namespace lockstep
