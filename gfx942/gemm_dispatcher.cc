#include "gfx942/gemm_dispatcher.h"

#include "common/arch.h"
#include "common/gemm_dispatch.h"

namespace lockstep::gfx942 {

GemmDispatcher& GetGemmDispatcher() {
  static auto* const dispatcher = new GemmDispatcher(Arch::kGfx942, {}, {});
  return *dispatcher;
}

}  // namespace lockstep::gfx942
