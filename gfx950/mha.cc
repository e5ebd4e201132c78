#include "gfx950/mha.h"

#include "gfx950/attention_dispatcher.h"

namespace lockstep {

absl::Status gfx950::Mha(const MhaArgs& args, hipStream_t stream) {
  return GetAttentionDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx950::QueryMha(const MhaArgs& args) {
  return GetAttentionDispatcher().Query(args);
}

}  // namespace lockstep
