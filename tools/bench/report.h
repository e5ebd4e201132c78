// The results of `lockstep bench`, as text and as JSON.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "common/runtime/arch.h"
#include "tools/bench/timing/timed_run.h"

namespace lockstep::bench {

struct BenchRow {
  Arch arch = Arch::kGfx942;
  std::string device;
  std::string op;
  std::string name;
  std::string numerics;
  std::string evidence;
  std::string refusal;  // Why the library does not serve it. All that follows is then empty.
  double multiplications = 0;
  double limit_cycles = 0;
  TimedRun ours;
  std::optional<TimedRun> peer;  // The fastest of those with the best standing.
};

// Rows of one device must be adjacent.
std::string BenchText(std::span<const BenchRow> rows);
std::string BenchJson(std::span<const BenchRow> rows);

}  // namespace lockstep::bench
