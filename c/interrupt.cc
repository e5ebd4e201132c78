// Lets the Python package stop a simulated kernel. Only liblockstep_simulated.so has this.
#include <atomic>
#include <cstdint>

#include "tools/sim/hip/runtime.h"
#include "tools/sim/launch.h"

namespace lockstep::sim {
namespace {

std::atomic<bool> is_interrupted = false;

// One workgroup can run for minutes, so every instruction looks.
class Interrupter : public Observer {
 public:
  void OnInstruction(const Wave& /*wave*/, const Instruction& /*instruction*/) override {
    if (is_interrupted.load(std::memory_order_relaxed)) throw Diagnosis{"interrupted"};
  }
};

}  // namespace
}  // namespace lockstep::sim

// NOLINTBEGIN(readability-identifier-naming): these are C functions.

// Comes before any launch.
extern "C" void lockstep_simulated_allow_interrupts() {
  namespace sim = lockstep::sim;
  sim::LockedRuntime()->launcher = [](const sim::Dispatch& dispatch) {
    sim::Interrupter interrupter;
    return sim::RunGrid(dispatch, {}, [&](uint64_t /*workgroup*/) { return &interrupter; });
  };
}

// While this is on, every kernel faults at its next instruction. Any thread may call it.
extern "C" void lockstep_simulated_interrupt(int on) { lockstep::sim::is_interrupted = on != 0; }

// NOLINTEND(readability-identifier-naming)
