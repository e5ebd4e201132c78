#include "gfx942/mha.h"

#include "gfx942/attention_dispatcher.h"

namespace lockstep {

absl::Status gfx942::Mha(const MhaArgs& args, hipStream_t stream) {
  return GetAttentionDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx942::QueryMha(const MhaArgs& args) {
  return GetAttentionDispatcher().Query(args);
}

}  // namespace lockstep
