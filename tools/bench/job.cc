#include "tools/bench/job.h"

#include <hip/hip_runtime_api.h>

#include "common/device.h"
#include "common/status_macros.h"

namespace lockstep::bench {

absl::StatusOr<CheckReport> RunInFull(const Contender& contender, const Problem& problem) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Job job, contender.prepare(problem));
  LOCKSTEP_RETURN_IF_ERROR(job.launch());
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running " + contender.name));
  return job.check({});
}

}  // namespace lockstep::bench
