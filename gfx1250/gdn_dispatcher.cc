#include "gfx1250/gdn_dispatcher.h"

#include "common/arch.h"
#include "common/gdn_config.h"
#include "common/gdn_dispatch.h"
#include "gfx1250/gdn_code.h"
#include "gfx1250/gdn_config.h"
#include "gfx1250/reproducible_gdn_code.h"

namespace lockstep::gfx1250 {

GdnDispatcher& GetGdnDispatcher() {
  static constexpr gdn::Kernel kKernels[] = {LOCKSTEP_GFX1250_GDN_KERNELS(LOCKSTEP_GDN_TABLE_ROW)};
  static auto* const dispatcher =
      new GdnDispatcher(Arch::kGfx1250, kKernels, GdnCode(), ReproducibleGdnCode());
  return *dispatcher;
}

}  // namespace lockstep::gfx1250
