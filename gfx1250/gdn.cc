#include "gfx1250/gdn.h"

#include "gfx1250/gdn_dispatcher.h"

namespace lockstep {

absl::Status gfx1250::Gdn(const GdnArgs& args, hipStream_t stream) {
  return GetGdnDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx1250::QueryGdn(const GdnArgs& args) {
  return GetGdnDispatcher().Query(args);
}

absl::Status gfx1250::GdnScan(const GdnScanArgs& args, hipStream_t stream) {
  return GetGdnDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx1250::QueryGdnScan(const GdnScanArgs& args) {
  return GetGdnDispatcher().Query(args);
}

}  // namespace lockstep
