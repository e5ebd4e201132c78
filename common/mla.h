// The interface of DeepSeek's multi-head latent attention, which every chip's package implements.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "common/operator.h"
#include "common/prefill.h"

namespace lockstep {

// Decodes on a paged latent cache. All query heads share one key of 576 channels for each token,
// whose first 512 channels are also its value:
//
//   o = softmax(sm_scale * q * kv^T) * kv[:, :512]
//
// The caller has absorbed the up-projection into q, and rotated the last 64 channels. It is tuned
// for a few queries a request; prompts belong to Mha(). A field means what it does in PrefillArgs.
//
// Set fields by name. Later releases append fields, whose defaults keep today's meaning.
struct MlaArgs {
  int64_t q_heads = 0;
  int64_t qk_dim = 576;  // No other pair of widths is supported.
  int64_t v_dim = 512;

  int64_t total_q = 0;
  int64_t requests = 1;
  const int32_t* qo_indptr = nullptr;  // [requests + 1]
  // Either a block table, or a page table with kv_indptr.
  std::optional<BlockTable> block_table = std::nullopt;
  const int32_t* kv_indptr = nullptr;
  std::optional<PageTable> page_table = std::nullopt;
  std::optional<int64_t> max_q_len = std::nullopt;
  std::optional<int64_t> max_kv_len = std::nullopt;

  DataType q_type = DataType::kBf16;       // bf16, or the type of an fp8 cache.
  DataType kv_type = DataType::kBf16;      // bf16 or either e4m3.
  DataType output_type = DataType::kBf16;  // bf16 or f32.

  InputHeads q;
  InputHeads kv;  // It has one head, and outer_stride leads from page to page.
  OutputHeads o;
  OutputLse lse;  // Optional.
  LseBase lse_base = LseBase::kNatural;

  // 1 / sqrt(qk_dim) by default. DeepSeek's models use another.
  std::optional<double> sm_scale = std::nullopt;
  // What q is multiplied by, and the cache as a key and as a value.
  double q_scale = 1;
  double k_scale = 1;
  double v_scale = 1;
  DeviceScale q_descale;
  DeviceScale k_descale;
  DeviceScale v_descale;
  bool causal = false;

  KvSplit split;
  Numerics numerics = Numerics::kFast;
};

// These three behave as their namesakes in common/prefill.h do.
using MlaFunction = absl::Status(const MlaArgs& args, hipStream_t stream);
using QueryMlaFunction = absl::StatusOr<KernelPlan>(const MlaArgs& args);
absl::Status ValidateMlaIndices(const MlaArgs& args, hipStream_t stream);

}  // namespace lockstep
