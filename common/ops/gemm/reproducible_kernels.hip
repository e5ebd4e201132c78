// The kernels of reproducible GEMM. docs/internals/reproducible.md defines their arithmetic.
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/gemm/kernel/output.h"
#include "common/ops/gemm/params.h"
#include "common/ops/gemm/reproducible/chip.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/direct.h"
#include "common/ops/gemm/reproducible/slice.h"
#include "common/ops/gemm/reproducible/stream.h"
#include "common/ops/gemm/reproducible/tiled.h"

namespace lockstep::reproducible::gemm {

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_KERNEL(kChip.Threads(kChip.decode)) reproducible_gemm_decode(Params params) {
  StreamingWorkgroup<kChip.decode>(params);
}

LOCKSTEP_KERNEL(kChip.Threads(kChip.stream)) reproducible_gemm_stream(Params params) {
  StreamingWorkgroup<kChip.stream>(params);
}

LOCKSTEP_KERNEL(kChip.Threads(kChip.direct)) reproducible_gemm_direct(Params params) {
  DirectWorkgroup(params);
}

LOCKSTEP_KERNEL(kSlicingWaves* kWaveSize) reproducible_gemm_slice(Params /*params*/) {
  SlicingWorkgroup();
}

LOCKSTEP_KERNEL(kChip.Threads(kChip.tiled)) reproducible_gemm_tiled(Params /*params*/) {
  TiledWorkgroup();
}

// An element to a thread.
LOCKSTEP_KERNEL(kGemmPassThreads) reproducible_gemm_one_nan(AnyGemmParams params) {
  const unsigned blocks = CeilDiv(params.n, kGemmPassThreads);
  const unsigned line = WorkgroupId() / blocks;
  const int column = WorkgroupId() % blocks * kGemmPassThreads + ThreadId();
  if (column >= params.n) return;
  if (const GroupParams& groups = params.groups; params.is_grouped) {
    const auto row = static_cast<int>(line);
    if (row < ReadConstant(groups.offsets, 0) || row >= ReadConstant(groups.offsets, groups.count))
      return;
  }
  char* const element = ElementOf(params.c, line / params.m, line % params.m, column);
  const float value = ValueOf({.data = element, .type = params.c.type}, 0, 0, 0);
  if (__builtin_isnan(value) != 0) Store(element, params.c.type, value);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep::reproducible::gemm
