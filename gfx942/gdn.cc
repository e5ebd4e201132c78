#include "gfx942/gdn.h"

#include "gfx942/gdn_dispatcher.h"

namespace lockstep {

absl::Status gfx942::Gdn(const GdnArgs& args, hipStream_t stream) {
  return GetGdnDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx942::QueryGdn(const GdnArgs& args) {
  return GetGdnDispatcher().Query(args);
}

absl::Status gfx942::GdnScan(const GdnScanArgs& args, hipStream_t stream) {
  return GetGdnDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx942::QueryGdnScan(const GdnScanArgs& args) {
  return GetGdnDispatcher().Query(args);
}

}  // namespace lockstep
