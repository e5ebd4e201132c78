#include "conformance/runner/run.h"

#include <algorithm>
#include <cstdio>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/runner/build.h"
#include "conformance/runner/suite.h"
#include "conformance/support/devices.h"
#include "conformance/support/hardware.h"

namespace lockstep::conformance {

absl::StatusOr<std::vector<Operator>> SelectCases(const Selection& selection) {
  std::vector<Operator> selected;
  bool only_heavy = false;
  for (Operator op : Operators()) {
    if (!selection.op.empty() && op.name != selection.op) continue;
    std::erase_if(op.cases, [&](const Case& test_case) {
      return !selection.name.empty() && !(test_case.name + "/").starts_with(selection.name + "/");
    });
    only_heavy |= !op.cases.empty();
    if (!selection.heavy)
      std::erase_if(op.cases, [](const Case& test_case) { return test_case.heavy; });
    if (!op.cases.empty()) selected.push_back(op);
  }
  if (!selected.empty()) return selected;
  return absl::InvalidArgumentError(
      only_heavy ? absl::StrCat("'", selection.name, "' is heavy; add --heavy to run it")
                 : absl::StrCat("no case or family is named '", selection.name, "'; see --list"));
}

absl::StatusOr<Report> FindChips(const Selection& selection, const std::vector<Package>& packages) {
  Report report = {.selection = selection};
  const Build build = ThisBuild();
  absl::Status absent;
  for (const Package& package : packages) {
    const absl::StatusOr<const Device*> device = FindDevice(package.arch);
    if (device.ok()) {
      // Some runtimes know no name for a new product.
      std::string name = (*device)->name.empty() ? "unnamed" : (*device)->name;
      // An emulator takes the name of a product, from which a merge must keep it apart.
      if (const absl::Status real = CheckIsHardware(**device);
          !real.ok() && !(*device)->IsSimulated()) {
        absl::FPrintF(stderr, "The results count as simulated, since %s.\n", real.message());
        name.insert(0, "Emulated ");
      }
      report.chips.push_back({package.arch, name, EvidenceOf(**device), build});
    } else {
      absent.Update(device.status());
      report.skipped.push_back({package.arch, std::string(device.status().message())});
    }
  }
  if (report.chips.empty() && !absent.ok()) return absent;
  return report;
}

void AddCoverage(const Operator& op, const Package& package, size_t chip, Report& report) {
  report.coverage.push_back({chip, op.name, std::ssize(op.kernels(package)),
                             KernelsNotLaunched(op, package, report.rows)});
}

absl::StatusOr<Report> RunSuite(const Selection& selection, const std::vector<Package>& packages,
                                const Progress& progress) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Operator> operators, SelectCases(selection));
  LOCKSTEP_ASSIGN_OR_RETURN(Report report, FindChips(selection, packages));
  std::vector<Package> present = packages;
  std::erase_if(present, [&](const Package& package) {
    return std::ranges::count(report.skipped, package.arch, &Report::Skipped::arch) > 0;
  });
  int64_t cases = 0;
  for (const Operator& op : operators) cases += std::ssize(op.cases);

  for (const Operator& op : operators) {
    for (const Case& test_case : op.cases) {
      for (size_t chip = 0; chip < present.size(); ++chip) {
        report.rows.push_back(RunCase(op, test_case, present[chip], selection.seed));
        report.rows.back().chip = chip;
      }
      if (progress) progress(report, cases);
    }
    for (size_t chip = 0; chip < present.size() && selection.name.empty(); ++chip)
      AddCoverage(op, present[chip], chip, report);
  }
  return report;
}

}  // namespace lockstep::conformance
