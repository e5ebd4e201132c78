#include "tools/bench/replay/command.h"

#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "tools/base/printable.h"
#include "tools/bench/replay/comparison.h"
#include "tools/bench/replay/replay.h"
#include "tools/bench/replay/thread_trace.h"
#include "tools/bench/timing/flags.h"
#include "tools/bench/timing/quantile.h"

namespace lockstep::bench {
namespace {

double Mean(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

std::string DistancesText(const Distances& distances) {
  // Other waves and waits only ever lengthen a distance, so the rule shows in the short ones.
  constexpr double kUsualShortest = 0.1;
  std::string text = absl::StrFormat("\n%-52s %8s %8s %8s\n", "Usual shortest distance, in cycles",
                                     "samples", "traced", "modelled");
  for (const auto& [kind, cycles] : distances) {
    absl::StrAppendFormat(&text, "%-52s %8d %8.0f %8.0f\n", kind, cycles[0].size(),
                          *Quantile(cycles[0], kUsualShortest),
                          *Quantile(cycles[1], kUsualShortest));
  }
  return text;
}

absl::Status Run(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const sim::Switches switches, SwitchesFrom(arguments));
  std::string listings;
  std::string loops =
      "Cycles for each pass of the main loop, measured in a trace and modelled\n"
      "  passes   traced modelled  median error  memory waits  trace\n";
  Distances distances;
  std::vector<double> all_errors;
  for (const std::string& directory : arguments.operands) {
    LOCKSTEP_ASSIGN_OR_RETURN(const ThreadTrace trace, ReadThreadTrace(directory));
    const std::vector<TracedUnit> modelled = Replay(trace, switches);
    if (arguments.Has("--profile")) listings += Listing(trace, modelled) + "\n";
    AddDistances(trace, modelled, distances);
    const LoopPasses passes = PassesOf(trace, modelled);
    if (passes.traced.empty()) continue;
    const std::vector<double> errors = passes.Errors();
    all_errors.insert(all_errors.end(), errors.begin(), errors.end());
    absl::StrAppendFormat(&loops, "%8d %8.0f %8.0f %12.1f%% %12.0f%%  %s\n", passes.traced.size(),
                          Mean(passes.traced), Mean(passes.modelled), 100 * *Quantile(errors, 0.5),
                          100 * passes.memory_wait_share, base::PrintableLine(directory));
  }
  loops += all_errors.empty()
               ? "No trace has a loop.\n"
               : absl::StrFormat("Median error over all %d passes: %.1f%%\n", all_errors.size(),
                                 100 * *Quantile(all_errors, 0.5));
  absl::PrintF("%s%s%s", listings, loops, DistancesText(distances));
  return absl::OkStatus();
}

}  // namespace

base::Command ReplayCommand() {
  return {.name = "replay",
          .summary = "Compare the timing model with thread traces of a real gfx950.",
          .operands = {"TRACE_DIRECTORY..."},
          .flags = {{"--profile", "", "Print each instruction's cycles too."}, FlipFlag()},
          .run = Run};
}

}  // namespace lockstep::bench
