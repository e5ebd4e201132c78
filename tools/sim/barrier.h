#pragma once

#include <cstdint>

namespace lockstep::sim {

// Counts the members, waves or workgroups, that have arrived. It completes when all have arrived or
// left for good.
class Barrier {
 public:
  explicit Barrier(int members) : members_(members) {}

  // Both return whether that completed the barrier.
  bool Arrive() {
    ++arrived_;
    return Complete();
  }
  bool Leave(bool has_arrived) {
    --members_;
    arrived_ -= has_arrived ? 1 : 0;
    return Complete();
  }

  [[nodiscard]] uint64_t Completions() const { return completions_; }
  [[nodiscard]] int Arrived() const { return arrived_; }

 private:
  bool Complete() {
    if (arrived_ == 0 || arrived_ < members_) return false;
    arrived_ = 0;
    ++completions_;
    return true;
  }

  int members_;
  int arrived_ = 0;
  uint64_t completions_ = 0;
};

}  // namespace lockstep::sim
