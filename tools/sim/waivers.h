#pragma once

#include <span>
#include <string_view>

namespace lockstep::sim {

// Two instructions, by the starts of their mnemonics, that need only so many wait states.
struct ShortSpacing {
  std::string_view first;
  std::string_view second;
  int states;
};

// Others' kernels may rely on more than the manuals promise, and still work because of how the
// silicon happens to behave. A waiver names one such habit, and every other check stays on.
// Lockstep's own kernels never get one.
struct Waivers {
  std::span<const ShortSpacing> spacings;
  // LDS may be overwritten once the earlier accesses have been issued. Waves advance side by side
  // instead of from barrier to barrier, so the one with less to do gets there first. A read must
  // still be ordered after the write before it.
  bool early_overwrites = false;
  // A buffer's range check counts the scalar offset, as in AMD's emulator but not in the manuals.
  bool buffer_range = false;
};

}  // namespace lockstep::sim
