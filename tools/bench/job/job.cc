#include "tools/bench/job/job.h"

#include <hip/hip_runtime_api.h>

#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"

namespace lockstep::bench {

void* Job::Zeros(const std::string& name, int64_t bytes) {
  return operands.Input(name, conformance::RepeatedByte(0, DataType::kU8, {bytes}));
}

absl::StatusOr<KernelPlan> PlanOrRefusal(absl::StatusOr<KernelPlan> plan) {
  if (plan.ok()) return plan;
  return absl::UnimplementedError(plan.status().message());
}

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
