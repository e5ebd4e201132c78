// A chip's functions of this operator. Compiled once for each chip.
#include "common/ops/gdn/dispatch.h"
#include "common/runtime/arch.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_FILE(gdn.h)
#include LOCKSTEP_CHIP_KERNELS(gdn_config.h)
#include LOCKSTEP_CHIP_FILE(gdn_code.h)
#include LOCKSTEP_CHIP_FILE(reproducible_gdn_code.h)

namespace lockstep {

GdnDispatcher& LOCKSTEP_CHIP::GetGdnDispatcher() {
  static constexpr gdn::Kernel kKernels[] = {LOCKSTEP_GDN_KERNELS(LOCKSTEP_GDN_TABLE_ROW)};
  static auto* const dispatcher =
      new GdnDispatcher(LOCKSTEP_CHIP_ARCH, kKernels, GdnCode(), ReproducibleGdnCode());
  return *dispatcher;
}

namespace {
GdnDispatcher& Dispatcher() { return LOCKSTEP_CHIP::GetGdnDispatcher(); }
}  // namespace

LOCKSTEP_DEFINE_ENTRY_POINTS(GDN)

}  // namespace lockstep
