#include "gfx942/gemm.h"

#include "gfx942/gemm_dispatcher.h"

namespace lockstep {

// A qualified definition compiles only if it matches the declaration.
absl::Status gfx942::Gemm(const GemmArgs& args, hipStream_t stream) {
  return GetGemmDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx942::QueryGemm(const GemmArgs& args) {
  return GetGemmDispatcher().Query(args);
}

absl::Status gfx942::Preshuffle(const PreshuffleArgs& args, hipStream_t stream) {
  return GetGemmDispatcher().Preshuffle(args, stream);
}

}  // namespace lockstep
