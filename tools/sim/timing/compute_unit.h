// Replays traces on one compute unit, cycle by cycle.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tools/sim/barrier.h"
#include "tools/sim/timing/memory_path.h"
#include "tools/sim/timing/operation.h"
#include "tools/sim/timing/trace.h"

namespace lockstep::sim {

inline constexpr Cycle kNever = std::numeric_limits<Cycle>::max();

// What kept an instruction from issuing as soon as the one before it allowed.
enum class Stall : uint8_t {
  kNone,
  kMatrixUnit,
  kPort,
  kDependence,
  kMemoryWait,
  kLdsWait,
  kScalarWait,
  kBarrier,
  kMemoryQueue,
  kLdsQueue,
};
inline constexpr int kStalls = 10;

std::string_view StallName(Stall stall);

// One step of one wave: it stalls from `ready` to `issued`, and the next is ready at `passed`.
struct IssueEvent {
  int workgroup;  // In the order of their starts.
  int wave;
  int simd;
  uint32_t instruction;
  Stall stall;
  Cycle ready;
  Cycle issued;
  Cycle passed;
};

class ComputeUnit {
 public:
  using Listener = std::function<void(const IssueEvent&)>;

  // The operations, the memory and every started trace must outlive it.
  ComputeUnit(Arch arch, std::span<const Operation> operations, OuterMemory& outer,
              Listener listener = nullptr);

  // The waves go to the SIMDs in turn.
  void Start(const Trace& trace, Cycle at);
  // When the next step issues; kNever once all workgroups have ended.
  Cycle Next();
  // Issues the step that Next() found. If it was a workgroup's last, returns when that is gone.
  std::optional<Cycle> Issue();

 private:
  // The times of the latest events of some kind.
  template <size_t kSize>
  class History {
   public:
    void Add(Cycle time) { times_[count_++ % kSize] = time; }
    // 0 is the latest; one that never happened is at time 0.
    [[nodiscard]] Cycle Back(size_t age) const { return times_[(count_ - 1 - age) % kSize]; }

   private:
    static_assert(std::has_single_bit(kSize));
    std::array<Cycle, kSize> times_ = {};
    size_t count_ = 0;
  };

  // The latest of several limits, and which it was.
  struct Bound {
    Cycle time = 0;
    Stall stall = Stall::kNone;

    void Raise(Cycle limit, Stall cause) {
      if (limit > time) *this = {limit, cause};
    }
  };

  struct Simd {
    std::array<Cycle, kPorts> port_free = {};
    Cycle matrix_start = 0;
    Cycle matrix_free = 0;
    Cycle multipliers_free = 0;
    uint8_t open_cycles = 0;
    History<8> tensor_copies;
  };

  struct Resident {
    const Trace* trace;
    Barrier barrier;
    int running_waves;
    bool is_warm;  // An earlier workgroup had ended when it started.
    Cycle end = 0;
  };

  struct WaveState {
    const Step* step;
    const Step* end;
    int index;
    int simd;
    int workgroup;
    Cycle ready;
    Bound own;  // What the wave itself has to wait for before its next step.
    int priority = 0;
    uint64_t signals = 0;
    bool has_signalled = false;  // In the step that it is at.
    Cycle released = 0;          // By its latest barrier.
    std::array<Cycle, kPorts> port_ready = {};
    std::array<History<64>, kQueues> completions;
    History<16> results;
    History<4> tensor_copies;
  };

  static constexpr size_t kLdsQueueDepth = 8;  // Per pair of SIMDs.

  [[nodiscard]] Bound Earliest(const WaveState& wave) const;
  // Returns whether the wave may go on.
  bool MeetBarrier(WaveState& wave, Cycle now);
  void Release(int workgroup, Cycle now);
  [[nodiscard]] Cycle CyclesHeld(const WaveState& wave, const Operation& operation) const;
  void StartMatrix(const WaveState& wave, const Operation& operation, Cycle now);
  Cycle UseLds(const WaveState& wave, Cycle now, int cycles);
  Cycle StartAccess(WaveState& wave, const Operation& operation, Cycle now);
  void Prepare(WaveState& wave);
  std::optional<Cycle> End(WaveState& wave);

  Arch arch_;
  const CoreTiming* core_;
  std::span<const Operation> operations_;
  Listener listener_;

  MemoryPath memory_;
  std::array<Simd, kSimdsPerCu> simds_;
  std::array<History<kLdsQueueDepth>, 2> lds_queues_;
  std::array<Cycle, 2> lds_port_free_ = {};
  std::array<Cycle, 16> lds_segment_free_ = {};
  std::vector<Resident> workgroups_;
  std::vector<WaveState> waves_;  // Oldest first.
  int next_simd_ = 0;
  Cycle first_end_ = kNever;

  WaveState* next_ = nullptr;
  Bound next_bound_;
};

}  // namespace lockstep::sim
