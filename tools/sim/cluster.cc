#include "tools/sim/cluster.h"

#include <algorithm>

namespace lockstep::sim {
namespace {

int Members(const Dispatch& dispatch, const RunOptions& options) {
  return options.is_sample ? 1 : static_cast<int>(Volume(dispatch.cluster));
}

}  // namespace

Cluster::Cluster(const Dispatch& dispatch, const RunOptions& options, uint64_t first,
                 const ObserverSource& observers)
    : first_(first), barrier_(Members(dispatch, options)) {
  for (uint64_t number = first; number < first + Members(dispatch, options); ++number) {
    workgroups_.emplace_back(dispatch, options, dispatch.WorkgroupId(number), barrier_,
                             observers ? observers(number) : nullptr);
  }
}

bool Cluster::Run() {
  for (;;) {
    bool progressed = false;
    bool polls = false;
    for (Workgroup& workgroup : workgroups_) {
      progressed |= workgroup.Run();
      polls |= workgroup.FindWave(Wave::State::kPolling) != nullptr;
    }
    if (std::ranges::all_of(workgroups_, &Workgroup::HasEnded)) return true;
    if (polls) return false;
    if (!progressed) {
      throw DiagnoseDeadlock(Wave::State::kAtBarrier,
                             "every remaining wave waits for a barrier that cannot complete");
    }
  }
}

Diagnosis Cluster::DiagnoseEndlessPolling() const {
  return DiagnoseDeadlock(Wave::State::kPolling,
                          "the wave polls memory that no resident workgroup changes");
}

Diagnosis Cluster::DiagnoseDeadlock(Wave::State state, const char* detail) const {
  const Workgroup& stuck = *std::ranges::find_if(
      workgroups_, [&](const Workgroup& each) { return each.FindWave(state) != nullptr; });
  return stuck.Diagnose(*stuck.FindWave(state),
                        {.rule = Rule::kDeadlock, .lane = kWholeWave, .detail = detail});
}

}  // namespace lockstep::sim
