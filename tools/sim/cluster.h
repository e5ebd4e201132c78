#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "tools/sim/workgroup.h"

namespace lockstep::sim {

// Gives the observer of a workgroup, or null. It may be called from several threads at once.
using ObserverSource = std::function<Observer*(uint64_t cluster, int workgroup_in_cluster)>;

// Workgroups that are resident together and share a barrier. Without clusters, each is alone in
// one.
class Cluster {
 public:
  Cluster(const Dispatch& dispatch, const RunOptions& options, uint64_t index,
          const ObserverSource& observers);

  // Runs until it has ended, and returns true, or until it polls. Throws Diagnosis.
  bool Run();

  [[nodiscard]] uint64_t Index() const { return index_; }

  // For a cluster that has polled for too long.
  [[nodiscard]] Diagnosis DiagnoseEndlessPolling() const;

 private:
  [[nodiscard]] Diagnosis DiagnoseDeadlock(Wave::State state, const char* detail) const;

  uint64_t index_;
  Barrier barrier_;
  std::deque<Workgroup> workgroups_;
};

}  // namespace lockstep::sim
