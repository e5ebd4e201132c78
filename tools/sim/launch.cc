#include "tools/sim/launch.h"

#include <algorithm>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "tools/sim/entry.h"

namespace lockstep::sim {
namespace {

// Threads start clusters in order, and run each to its end. One that polls memory stays resident,
// up to what the device holds, and is resumed on a single thread, where a lack of progress is
// certain rather than a matter of timing.
class Scheduler {
 public:
  Scheduler(const Dispatch& dispatch, const RunOptions& options, uint64_t count,
            std::function<uint64_t(uint64_t)> cluster_at, ObserverSource observers)
      : dispatch_(dispatch),
        options_(options),
        count_(count),
        cluster_at_(std::move(cluster_at)),
        observers_(std::move(observers)),
        capacity_(std::max<uint64_t>(
            1, Occupancy(dispatch) * dispatch.device->compute_units / Volume(dispatch.cluster))) {}

  absl::Status Run() {
    if (dispatch_.program->At(EntryOffset(dispatch_)) == nullptr) {
      return absl::AbortedError(dispatch_.kernel->name + " has no instruction at its entry");
    }
    while (!failure_ && (started_ < count_ || !polling_.empty())) {
      StartOnAllCores();
      if (!failure_) ResumeUntilOneEnds();
    }
    return failure_ ? absl::AbortedError(failure_->text) : absl::OkStatus();
  }

 private:
  void StartOnAllCores() {
    const uint64_t threads =
        std::min<uint64_t>(std::thread::hardware_concurrency(), count_ - started_);
    std::vector<std::jthread> helpers;
    for (uint64_t i = 1; i < threads; ++i) helpers.emplace_back([this] { Start(); });
    Start();
  }

  void Start() {
    std::unique_lock lock(mutex_);
    while (!failure_ && started_ < count_ && resident_ < capacity_) {
      const uint64_t index = cluster_at_(started_++);
      ++resident_;
      lock.unlock();
      auto cluster = std::make_unique<Cluster>(dispatch_, options_, index, observers_);
      if (Advance(*cluster)) cluster.reset();
      lock.lock();
      if (cluster) {
        polling_.push_back(std::move(cluster));
      } else {
        --resident_;
      }
    }
  }

  // Whether the cluster is over, by ending or by failing.
  bool Advance(Cluster& cluster) {
    try {
      return cluster.Run();
    } catch (const Diagnosis& diagnosis) {
      const std::scoped_lock lock(mutex_);
      if (!failure_ || cluster.First() < failed_cluster_) {
        failure_ = diagnosis;
        failed_cluster_ = cluster.First();
      }
      return true;
    }
  }

  void ResumeUntilOneEnds() {
    constexpr int kPatience = 20000;
    polling_.sort([](const auto& a, const auto& b) { return a->First() < b->First(); });
    for (int round = 0; !polling_.empty(); ++round) {
      const size_t ended = polling_.remove_if([&](auto& cluster) { return Advance(*cluster); });
      resident_ -= ended;
      if (ended > 0) return;
      if (round == kPatience) {
        failure_ = polling_.front()->DiagnoseEndlessPolling();
        return;
      }
    }
  }

  const Dispatch& dispatch_;
  const RunOptions& options_;
  uint64_t count_;
  std::function<uint64_t(uint64_t)> cluster_at_;
  ObserverSource observers_;
  uint64_t capacity_;

  std::mutex mutex_;
  uint64_t started_ = 0;
  uint64_t resident_ = 0;
  std::list<std::unique_ptr<Cluster>> polling_;
  std::optional<Diagnosis> failure_;
  uint64_t failed_cluster_ = 0;
};

}  // namespace

int Occupancy(const Dispatch& dispatch) {
  return WorkgroupsPerCu(dispatch.device->arch, static_cast<int>(Volume(dispatch.block)),
                         dispatch.kernel->vector_registers, dispatch.lds_bytes);
}

absl::Status RunGrid(const Dispatch& dispatch, const RunOptions& options,
                     const ObserverSource& observers) {
  const auto cluster_at = [&](uint64_t i) { return i * Volume(dispatch.cluster); };
  return Scheduler(dispatch, options, dispatch.Clusters(), cluster_at, observers).Run();
}

absl::Status RunSample(const Dispatch& dispatch, RunOptions options,
                       std::span<const uint64_t> workgroups, const ObserverSource& observers) {
  options.is_sample = true;
  const auto cluster_at = [workgroups](uint64_t i) { return workgroups[i]; };
  return Scheduler(dispatch, options, workgroups.size(), cluster_at, observers).Run();
}

}  // namespace lockstep::sim
