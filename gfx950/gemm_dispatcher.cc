#include "gfx950/gemm_dispatcher.h"

#include "common/arch.h"
#include "common/gemm_dispatch.h"

namespace lockstep::gfx950 {

GemmDispatcher& GetGemmDispatcher() {
  static auto* const dispatcher = new GemmDispatcher(Arch::kGfx950, {}, {});
  return *dispatcher;
}

}  // namespace lockstep::gfx950
