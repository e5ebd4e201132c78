#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tools/sim/barrier.h"
#include "tools/sim/checks/lds_order.h"
#include "tools/sim/fault.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {

// A broken rule with the kernel, instruction, workgroup, wave and lane. Thrown by Workgroup.
struct Diagnosis {
  std::string text;
};

// The waves that share an LDS allocation and a barrier.
class Workgroup {
 public:
  // `observer` may be null. Everything passed must outlive the workgroup.
  Workgroup(const Dispatch& dispatch, const RunOptions& options, const Dim3& id,
            Barrier& cluster_barrier, Observer* observer);
  Workgroup(const Workgroup&) = delete;
  Workgroup& operator=(const Workgroup&) = delete;
  ~Workgroup() = default;

  // Gives each wave one turn. Returns whether any got anywhere.
  bool Run();

  [[nodiscard]] bool HasEnded() const { return running_waves_ == 0; }
  // The first wave in that state, or null.
  [[nodiscard]] const Wave* FindWave(Wave::State state) const;
  [[nodiscard]] Diagnosis Diagnose(const Wave& wave, const Fault& fault) const;

  [[nodiscard]] const Dispatch& GetDispatch() const { return dispatch_; }
  [[nodiscard]] const RunOptions& Options() const { return options_; }
  [[nodiscard]] const Dim3& Id() const { return id_; }
  [[nodiscard]] Observer* GetObserver() const { return observer_; }

  // Barriers, for waves. `done` is what the wave's memory instructions are known to have done.
  void Signal(BarrierScope scope, int wave, const Tickets& done);
  // Consumes the completion that the wave has not yet seen; false if there is none.
  bool Pass(BarrierScope scope, int wave);
  void Leave(int wave, const Tickets& done);
  [[nodiscard]] bool AnyWaveHasSignalled() const { return barrier_.Arrived() > 0; }

  // LDS, for waves.
  void BeginLdsAccess(const Instruction& instruction, int wave, const Counters& counters);
  const uint8_t* ReadLds(int lane, uint32_t address, uint32_t bytes);
  void WriteLds(int lane, uint32_t address, uint32_t bytes, const void* data);

 private:
  // Completions of a barrier that a wave or workgroup has asked for and seen.
  struct BarrierProgress {
    uint64_t signalled = 0;
    uint64_t passed = 0;
    uint64_t cluster_passed = 0;
    std::vector<Tickets> published;
  };

  void CheckLdsBounds(int lane, uint32_t address, uint32_t bytes) const;

  const Dispatch& dispatch_;
  const RunOptions& options_;
  Dim3 id_;
  Observer* observer_;
  int running_waves_;

  Barrier barrier_;
  Barrier& cluster_barrier_;
  uint64_t cluster_signalled_ = 0;
  std::vector<BarrierProgress> progress_;
  std::vector<Tickets> arriving_;
  std::vector<Tickets> completed_;  // `arriving_` as it was when the barrier last completed.

  std::vector<uint8_t> lds_;
  std::optional<LdsOrder> lds_order_;
  std::deque<Wave> waves_;
};

}  // namespace lockstep::sim
