#include "tools/sim/cluster.h"

#include <algorithm>

namespace lockstep::sim {

Cluster::Cluster(const Dispatch& dispatch, const RunOptions& options, uint64_t index,
                 const ObserverSource& observers)
    : index_(index), barrier_(static_cast<int>(Volume(dispatch.cluster))) {
  const Dim3& size = dispatch.cluster;
  const Dim3 origin = Unflatten(
      index, {dispatch.grid[0] / size[0], dispatch.grid[1] / size[1], dispatch.grid[2] / size[2]});
  for (int member = 0; member < static_cast<int>(Volume(size)); ++member) {
    Dim3 id = Unflatten(member, size);
    for (size_t axis = 0; axis < id.size(); ++axis) id[axis] += origin[axis] * size[axis];
    workgroups_.emplace_back(dispatch, options, id, barrier_,
                             observers ? observers(index, member) : nullptr);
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
