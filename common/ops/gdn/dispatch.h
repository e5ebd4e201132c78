// The host side of the gated delta net for any chip: from arguments to launches.
#pragma once

#include <hip/hip_runtime_api.h>

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "common/gdn.h"
#include "common/operator.h"
#include "common/ops/gdn/plan.h"
#include "common/runtime/arch.h"
#include "common/runtime/module.h"

namespace lockstep {

// One chip's kernels.
class GdnDispatcher {
 public:
  // The chip's code objects.
  struct Code {
    std::string_view bf16, f16, passes, scan, reproducible;
  };

  GdnDispatcher(Arch arch, const GdnTables& tables, const Code& code)
      : arch_(arch),
        tables_(tables),
        bf16_(code.bf16),
        f16_(code.f16),
        passes_(code.passes),
        scan_(code.scan),
        reproducible_(code.reproducible) {}

  const GdnTables& tables() const { return tables_; }

  // All that the call would launch, given the workspace that the query names.
  absl::StatusOr<GdnPlan> Plan(const GdnArgs& args) const;

  absl::StatusOr<KernelPlan> Query(const GdnArgs& args) const;
  absl::StatusOr<KernelPlan> Query(const GdnScanArgs& args) const;
  absl::Status Run(const GdnArgs& args, hipStream_t stream);
  absl::Status Run(const GdnScanArgs& args, hipStream_t stream);

 private:
  Module& ModuleOf(GdnPlan::Stage stage, DataType type);

  Arch arch_;
  GdnTables tables_;
  Module bf16_;
  Module f16_;
  Module passes_;
  Module scan_;
  Module reproducible_;
};

LOCKSTEP_CHIPS(LOCKSTEP_DECLARE_DISPATCHER, GdnDispatcher)

}  // namespace lockstep
