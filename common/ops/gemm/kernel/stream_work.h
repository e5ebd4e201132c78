// Which tile, and which of its steps, a streaming wave takes.
#pragma once

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// The origin and m_end are those of the team's tile, and the steps are the wave's. It may have no
// columns or no steps.
struct StreamWork : GemmWork {
  int n_end;
  int member;  // Of its team.

  template <GemmConfig kConfig>
  static LOCKSTEP_DEVICE StreamWork Of(const StreamParams& params, const GemmWork& workgroup) {
    const StreamShape& shape = params.shape;
    StreamWork work = {workgroup};
    work.origin.column += (work.wave >> shape.team_bits) * shape.columns;
    work.m_end = Min(work.m_end, work.origin.row + shape.rows);
    work.n_end = Min(params.n, work.origin.column + shape.columns);
    work.member = work.wave & ((1 << shape.team_bits) - 1);
    const int first = workgroup.steps * work.member >> shape.team_bits;
    const int end = workgroup.steps * (work.member + 1) >> shape.team_bits;
    work.first_step += first;
    work.steps = work.n_end > work.origin.column ? end - first : 0;
    work.k_end = Min(work.k_end, (workgroup.first_step + end) * kConfig.StepK());
    return work;
  }
};

}  // namespace lockstep
