#include "gfx950/gdn.h"

#include "gfx950/gdn_dispatcher.h"

namespace lockstep {

absl::Status gfx950::Gdn(const GdnArgs& args, hipStream_t stream) {
  return GetGdnDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx950::QueryGdn(const GdnArgs& args) {
  return GetGdnDispatcher().Query(args);
}

absl::Status gfx950::GdnScan(const GdnScanArgs& args, hipStream_t stream) {
  return GetGdnDispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx950::QueryGdnScan(const GdnScanArgs& args) {
  return GetGdnDispatcher().Query(args);
}

}  // namespace lockstep
