// The host side of the tile copy for any chip.
#pragma once

#include <hip/hip_runtime_api.h>

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/operator.h"
#include "common/runtime/arch.h"
#include "common/runtime/module.h"
#include "common/tile_copy.h"

namespace lockstep {

struct TileCopyChip {
  Arch arch;
  int wave_size = 0;
  // Whether each shape has a second kernel, for a source that is aligned to 16 bytes.
  bool has_aligned_kernels = false;
  int workgroups_per_unit = 1;  // That keep a compute unit busy.
  int most_tiles_per_workgroup = 1;
};

class TileCopyDispatcher {
 public:
  TileCopyDispatcher(const TileCopyChip& chip, std::string_view code_object)
      : chip_(chip), module_(code_object) {}

  absl::StatusOr<KernelPlan> Query(const TileCopyArgs& args) const;
  absl::Status Run(const TileCopyArgs& args, hipStream_t stream);

 private:
  TileCopyChip chip_;
  Module module_;
};

LOCKSTEP_CHIPS(LOCKSTEP_DECLARE_DISPATCHER, TileCopyDispatcher)

}  // namespace lockstep
