#include "tools/bench/job.h"

#include <hip/hip_runtime_api.h>

#include "common/device.h"
#include "common/status_macros.h"

namespace lockstep::bench {

absl::StatusOr<CheckReport> RunInFull(const Job& job) {
  LOCKSTEP_RETURN_IF_ERROR(job.launch());
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running " + job.kernel));
  return job.check({});
}

absl::StatusOr<CheckReport> RunInFull(const Contender& contender, const Problem& problem) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Job job, contender.prepare(problem));
  return RunInFull(job);
}

}  // namespace lockstep::bench
