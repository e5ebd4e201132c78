#include "tools/bench/timing/timed_run.h"

#include "common/runtime/status_macros.h"
#include "tools/inspect/instruction_mix.h"
#include "tools/inspect/main_loop.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {
namespace {

absl::StatusOr<KernelCounts> Count(const Job& job) {
  LOCKSTEP_ASSIGN_OR_RETURN(const sim::CodeObject object, sim::ParseCodeObject(job.code_object));
  const sim::Kernel* kernel = object.Find(job.kernel);
  if (kernel == nullptr) return absl::InternalError("the code object has no " + job.kernel);
  KernelCounts counts = {kernel->vector_registers, kernel->scratch_bytes};
  const inspect::InstructionMix loop(inspect::MainLoop(object, *kernel));
  if (loop.Count(inspect::Kind::kMatrix) > 0) {
    counts.loop_instructions_per_matrix = loop.PerMatrixInstruction();
  }
  return counts;
}

}  // namespace

absl::StatusOr<TimedRun> TimeAndCheck(const Contender& contender, const Problem& problem,
                                      const Device& device, const TimerOptions& options,
                                      int64_t check_budget) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Job job, contender.prepare(problem));
  TimedRun run = {.contender = contender.name,
                  .kernel = job.kernel,
                  .standing = contender.standing,
                  .remark = contender.remark};
  LOCKSTEP_ASSIGN_OR_RETURN(run.timing, Time(job, device, options));
  LOCKSTEP_ASSIGN_OR_RETURN(run.check, job.stand_in && run.timing.least_share < 1
                                           ? RunInFull(contender, *job.stand_in)
                                           : job.check({run.timing.least_share, check_budget}));
  LOCKSTEP_ASSIGN_OR_RETURN(run.counts, Count(job));
  return run;
}

}  // namespace lockstep::bench
