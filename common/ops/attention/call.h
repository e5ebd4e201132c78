// Validates the arguments of prefill, MHA and MLA, and brings them into one form.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "common/mha.h"
#include "common/mla.h"
#include "common/operator.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/tensor.h"
#include "common/prefill.h"
#include "common/runtime/overlap.h"

namespace lockstep {

struct AttentionCall {
  DataType type = DataType::kBf16;  // Of the matrix instructions' operands.
  int qk_dim = 0;
  int v_dim = 0;
  int q_heads = 0;
  int kv_heads = 0;
  // Of q, o and lse: a dense batch has several sequences, and any other call one.
  int64_t sequences = 1;
  int64_t tokens = 0;
  int64_t max_q_len = 0;
  int64_t max_kv_len = 0;

  StoredHeads q;
  StoredHeads k;
  StoredHeads v;
  StoredHeads o;
  StoredHeads lse;  // Empty if it is not wanted.
  // The other inputs: index arrays, the mask, and what each head has.
  static constexpr int kMaxArrays = 16;
  std::array<Footprint, kMaxArrays> arrays = {};
  KvSplit split;
  Numerics numerics = Numerics::kFast;
  bool may_be_paged = false;  // Whether its operator takes pages.
  AttentionParams params;     // All but what depends on the kernel and the split.

  int64_t Rows() const { return sequences * tokens * q_heads; }
  // That of the kernels that serve it.
  int Width() const {
    return qk_dim != v_dim ? qk_dim : qk_dim <= 64 ? 64 : qk_dim <= 128 ? 128 : 256;
  }
  bool HasWork() const { return Rows() > 0 && params.requests > 0 && max_q_len > 0; }
};

// These check everything that does not depend on the chip, but let q, k, v and o be null.
absl::StatusOr<AttentionCall> DescribeCall(const PrefillArgs& args);
absl::StatusOr<AttentionCall> DescribeCall(const MhaArgs& args);
absl::StatusOr<AttentionCall> DescribeCall(const MlaArgs& args);

// All but the widths, which prefill does not take.
PrefillArgs AsPrefill(const MlaArgs& args);

// Part of DescribeCall(), in call_options.cc. It needs the call's widths and lengths.
absl::Status AddOptions(const PrefillArgs& args, AttentionCall& call);

// What an operator's messages start with.
constexpr const char* OperatorName(const PrefillArgs& /*args*/) { return "prefill"; }
constexpr const char* OperatorName(const MhaArgs& /*args*/) { return "MHA"; }
constexpr const char* OperatorName(const MlaArgs& /*args*/) { return "MLA"; }

// How many floats its strides span. They must be valid.
int64_t EntriesOf(const DeviceScale& scale, const PrefillArgs& args);

// An array of 32-bit entries.
absl::Status CheckArray(const char* name, const void* data, bool needed);

// For the merge as well.
absl::Status CheckType(const char* name, DataType type, std::initializer_list<DataType> allowed);
absl::Status CheckModes(LseBase lse_base, Numerics numerics);
absl::Status CheckHeadDim(int64_t head_dim);
absl::Status CheckRows(int64_t tokens, int64_t heads);

}  // namespace lockstep
