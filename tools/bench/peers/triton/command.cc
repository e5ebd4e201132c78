#include "tools/bench/peers/triton/command.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/devices.h"
#include "tools/bench/peers/trial_report.h"
#include "tools/bench/peers/triton/set.h"
#include "tools/bench/peers/triton/trials.h"
#include "tools/bench/timing/flags.h"

namespace lockstep::bench {
namespace {

// Whether all trials passed.
bool Try(const TritonKernel& kernel, const std::vector<TritonTrial>& trials) {
  absl::PrintF("%s%s\n", kernel.File(), WaiverNote(kernel.waivers));
  bool passed = true;
  for (const TritonTrial& trial : trials) passed &= PrintTrial(trial.label, trial.run());
  return passed;
}

absl::Status Run(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const TritonSet set, TritonSet::Open(arguments.operands[0]));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<const Device*> devices, ChosenDevices(arguments));
  std::vector<bool> results;
  for (const Device* device : devices) {
    for (TritonKernel kernel : set.kernels()) {
      if (arguments.Has("--strict")) kernel.waivers = {};
      if (kernel.arch != device->arch ||
          !absl::StrContains(kernel.File(), arguments.Text("--only"))) {
        continue;
      }
      LOCKSTEP_RETURN_IF_ERROR(conformance::UseDevice(kernel.arch).status());
      LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<TritonTrial> trials, TritonTrials(set, kernel));
      if (!trials.empty()) results.push_back(Try(kernel, trials));
    }
  }
  if (results.empty()) return absl::InvalidArgumentError("no kernel of the directory matches");
  return PrintVerdict(std::ranges::count(results, true), results.size(),
                      conformance::EvidenceOf(*devices[0]));
}

}  // namespace

base::Command TritonCommand() {
  return {
      .name = "triton",
      .summary = "Run what tools/triton/compile.sh wrote on small problems and check the outputs.",
      .operands = {"DIRECTORY"},
      .flags = {{"--arch", "A", "Only this chip."},
                {"--only", "TEXT", "Only the kernels whose path has this text."},
                {"--strict", "", "Stop where a kernel relies on more than the manuals promise."}},
      .run = Run};
}

}  // namespace lockstep::bench
