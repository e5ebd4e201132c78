#include "gfx950/prefill.h"

#include "gfx950/attention_dispatcher.h"

namespace lockstep {

absl::Status gfx950::Prefill(const PrefillArgs& args, hipStream_t stream) {
  return GetAttentionDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx950::QueryPrefill(const PrefillArgs& args) {
  return GetAttentionDispatcher().Query(args);
}

absl::Status gfx950::MergeAttention(const MergeAttentionArgs& args, hipStream_t stream) {
  return GetAttentionDispatcher().Merge(args, stream);
}

}  // namespace lockstep
