// Validates the arguments of prefill and MHA, and brings them into the one form that both share.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "common/mha.h"
#include "common/operator.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/tensor.h"
#include "common/prefill.h"
#include "common/runtime/overlap.h"

namespace lockstep {

struct AttentionCall {
  DataType type = DataType::kBf16;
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
  // The other inputs: index arrays, the mask and the sinks.
  static constexpr int kMaxArrays = 9;
  std::array<Footprint, kMaxArrays> arrays = {};
  KvSplit split;
  Numerics numerics = Numerics::kFast;
  AttentionParams params;  // All but what depends on the kernel and the split.

  int64_t Rows() const { return sequences * tokens * q_heads; }
  bool HasWork() const { return Rows() > 0 && params.requests > 0 && max_q_len > 0; }
};

// These check everything that does not depend on the chip, but let q, k, v and o be null.
absl::StatusOr<AttentionCall> DescribeCall(const PrefillArgs& args);
absl::StatusOr<AttentionCall> DescribeCall(const MhaArgs& args);

// What an operator's messages start with.
constexpr const char* OperatorName(const PrefillArgs& /*args*/) { return "prefill"; }
constexpr const char* OperatorName(const MhaArgs& /*args*/) { return "MHA"; }

// For the merge as well.
absl::Status CheckType(const char* name, DataType type, std::initializer_list<DataType> allowed);
absl::Status CheckModes(LseBase lse_base, Numerics numerics);
absl::Status CheckHeadDim(int64_t head_dim);
absl::Status CheckRows(int64_t tokens, int64_t heads);

}  // namespace lockstep
