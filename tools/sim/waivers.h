#pragma once

namespace lockstep::sim {

// Hand-written kernels may rely on more than the manuals promise, and still work because of how
// the silicon happens to behave. A waiver lets such a kernel run. Lockstep's own never get one.
struct Waivers {
  // Dependent instructions need no spacing.
  bool wait_states = false;
  // Waves need no barrier between their LDS accesses. They advance side by side instead, so the
  // one with less to do before its access gets there first.
  bool lds_races = false;
  // A buffer's range check counts the scalar offset, as in AMD's emulator but not in the manuals.
  bool buffer_range = false;
};

}  // namespace lockstep::sim
