// Traced cycles beside modelled ones.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/bench/replay/thread_trace.h"

namespace lockstep::bench {

// The passes of the loop in which a kernel spends the most cycles. Empty if it has none.
struct LoopPasses {
  std::vector<double> traced;
  std::vector<double> modelled;
  double memory_wait_share = 0;  // Of the traced cycles. The model takes that part from the trace.

  // Of each pass, as modelled over traced cycles less one, without its sign.
  std::vector<double> Errors() const;
};

LoopPasses PassesOf(const ThreadTrace& trace, std::span<const TracedUnit> modelled);

// The cycles from one instruction's issue to the wave's next, traced and modelled, by the kinds of
// the two.
using Distances = std::map<std::string, std::array<std::vector<double>, 2>>;

void AddDistances(const ThreadTrace& trace, std::span<const TracedUnit> modelled,
                  Distances& distances);

// Each instruction with its runs, and its mean cycles since the one before it, traced and modelled.
std::string Listing(const ThreadTrace& trace, std::span<const TracedUnit> modelled);

}  // namespace lockstep::bench
