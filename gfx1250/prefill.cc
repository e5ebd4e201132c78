#include "gfx1250/prefill.h"

#include "gfx1250/attention_dispatcher.h"

namespace lockstep {

absl::Status gfx1250::Prefill(const PrefillArgs& args, hipStream_t stream) {
  return GetAttentionDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx1250::QueryPrefill(const PrefillArgs& args) {
  return GetAttentionDispatcher().Query(args);
}

absl::Status gfx1250::MergeAttention(const MergeAttentionArgs& args, hipStream_t stream) {
  return GetAttentionDispatcher().Merge(args, stream);
}

}  // namespace lockstep
