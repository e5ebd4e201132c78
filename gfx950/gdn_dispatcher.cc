#include "gfx950/gdn_dispatcher.h"

#include "common/arch.h"
#include "common/gdn_config.h"
#include "common/gdn_dispatch.h"
#include "gfx950/gdn_code.h"
#include "gfx950/gdn_config.h"
#include "gfx950/reproducible_gdn_code.h"

namespace lockstep::gfx950 {

GdnDispatcher& GetGdnDispatcher() {
  static constexpr gdn::Kernel kKernels[] = {LOCKSTEP_GFX950_GDN_KERNELS(LOCKSTEP_GDN_TABLE_ROW)};
  static auto* const dispatcher =
      new GdnDispatcher(Arch::kGfx950, kKernels, GdnCode(), ReproducibleGdnCode());
  return *dispatcher;
}

}  // namespace lockstep::gfx950
