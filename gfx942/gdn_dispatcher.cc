#include "gfx942/gdn_dispatcher.h"

#include "common/arch.h"
#include "common/gdn_config.h"
#include "common/gdn_dispatch.h"
#include "gfx942/gdn_code.h"
#include "gfx942/gdn_config.h"
#include "gfx942/reproducible_gdn_code.h"

namespace lockstep::gfx942 {

GdnDispatcher& GetGdnDispatcher() {
  static constexpr gdn::Kernel kKernels[] = {LOCKSTEP_GFX942_GDN_KERNELS(LOCKSTEP_GDN_TABLE_ROW)};
  static auto* const dispatcher =
      new GdnDispatcher(Arch::kGfx942, kKernels, GdnCode(), ReproducibleGdnCode());
  return *dispatcher;
}

}  // namespace lockstep::gfx942
