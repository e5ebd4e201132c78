#include "gfx1250/mha.h"

#include "gfx1250/attention_dispatcher.h"

namespace lockstep {

absl::Status gfx1250::Mha(const MhaArgs& args, hipStream_t stream) {
  return GetAttentionDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx1250::QueryMha(const MhaArgs& args) {
  return GetAttentionDispatcher().Query(args);
}

}  // namespace lockstep
