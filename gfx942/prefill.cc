#include "gfx942/prefill.h"

#include "gfx942/attention_dispatcher.h"

namespace lockstep {

absl::Status gfx942::Prefill(const PrefillArgs& args, hipStream_t stream) {
  return GetAttentionDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx942::QueryPrefill(const PrefillArgs& args) {
  return GetAttentionDispatcher().Query(args);
}

absl::Status gfx942::MergeAttention(const MergeAttentionArgs& args, hipStream_t stream) {
  return GetAttentionDispatcher().Merge(args, stream);
}

}  // namespace lockstep
