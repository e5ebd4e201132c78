#include "gfx1250/gemm_dispatcher.h"

#include "common/arch.h"
#include "common/gemm_dispatch.h"

namespace lockstep::gfx1250 {

GemmDispatcher& GetGemmDispatcher() {
  static auto* const dispatcher = new GemmDispatcher(Arch::kGfx1250, {}, {});
  return *dispatcher;
}

}  // namespace lockstep::gfx1250
