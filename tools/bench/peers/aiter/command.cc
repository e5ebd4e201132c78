#include "tools/bench/peers/aiter/command.h"

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/devices.h"
#include "tools/bench/job/job.h"
#include "tools/bench/peers/aiter/checkout.h"
#include "tools/bench/peers/aiter/trials.h"
#include "tools/bench/peers/trial_report.h"
#include "tools/bench/timing/flags.h"

namespace lockstep::bench {
namespace {

absl::StatusOr<std::vector<AiterFile>> ChooseFiles(const AiterCheckout& checkout, Arch arch,
                                                   const base::Arguments& arguments) {
  const bool picks_only = !arguments.Has("--all") && !arguments.Has("--only");
  std::vector<AiterFile> files = checkout.List(arch);
  std::erase_if(files, [&](const AiterFile& file) {
    if (picks_only) return PickName(file).empty();
    const std::string text = arguments.Text("--only");
    return TrialsFor(file).empty() ||
           !(absl::StrContains(file.path, text) || PickName(file) == text);
  });
  if (picks_only && std::ssize(files) != PickCount(arch)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the checkout has %d of the %d picked kernels for %s", files.size(),
                        PickCount(arch), std::string(ArchName(arch))));
  }
  return files;
}

// Whether all trials passed.
absl::StatusOr<bool> Try(const AiterCheckout& checkout, const AiterFile& file) {
  absl::PrintF("%-2s %s%s%s\n", std::string(PickName(file)), file.path, WaiverNote(file.waivers),
               file.mends_wait ? " (one wait corrected)" : "");
  bool passed = true;
  for (const Trial& trial : TrialsFor(file)) {
    LOCKSTEP_ASSIGN_OR_RETURN(const Contender contender, checkout.Load(file, trial.splits));
    const absl::StatusOr<CheckReport> report = RunInFull(contender, trial.problem);
    std::string label = Describe(trial.problem);
    if (trial.splits > 1) label += absl::StrFormat(", split %d", trial.splits);
    passed &= PrintTrial(label, report);
  }
  return passed;
}

absl::Status Run(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const AiterCheckout checkout,
                            AiterCheckout::Open(arguments.operands[0]));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<const Device*> devices, ChosenDevices(arguments));
  int tried = 0;
  int right = 0;
  for (const Device* device : devices) {
    LOCKSTEP_RETURN_IF_ERROR(conformance::UseDevice(*device->arch).status());
    LOCKSTEP_ASSIGN_OR_RETURN(std::vector<AiterFile> files,
                              ChooseFiles(checkout, *device->arch, arguments));
    for (AiterFile& file : files) {
      if (arguments.Has("--strict")) {
        file.waivers = {};
        file.mends_wait = false;
      }
      LOCKSTEP_ASSIGN_OR_RETURN(const bool passed, Try(checkout, file));
      ++tried;
      right += passed;
    }
  }
  if (tried == 0) return absl::InvalidArgumentError("no kernel of the checkout matches");
  return PrintVerdict(right, tried, conformance::EvidenceOf(*devices[0]));
}

}  // namespace

base::Command PeersCommand() {
  return {
      .name = "peers",
      .summary = "Run AITER's prebuilt kernels on small problems and check their outputs.",
      .operands = {"AITER_CHECKOUT"},
      .flags = {{"--arch", "A", "Only this chip."},
                {"--all", "", "Every kernel whose launch is described, not just the picks."},
                {"--only", "TEXT", "The pick of that name, or all kernels whose path has it."},
                {"--strict", "", "Stop where a kernel relies on more than the manuals promise."}},
      .run = Run};
}

}  // namespace lockstep::bench
