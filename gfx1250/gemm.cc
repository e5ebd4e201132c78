#include "gfx1250/gemm.h"

#include "gfx1250/gemm_dispatcher.h"

namespace lockstep {

// A qualified definition compiles only if it matches the declaration.
absl::Status gfx1250::Gemm(const GemmArgs& args, hipStream_t stream) {
  return GetGemmDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx1250::QueryGemm(const GemmArgs& args) {
  return GetGemmDispatcher().Query(args);
}

absl::Status gfx1250::Preshuffle(const PreshuffleArgs& args, hipStream_t stream) {
  return GetGemmDispatcher().Preshuffle(args, stream);
}

}  // namespace lockstep
