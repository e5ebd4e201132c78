#include "conformance/reporting/report.h"

#include <algorithm>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/device.h"
#include "common/status_macros.h"
#include "conformance/devices.h"

namespace lockstep::conformance {
namespace {

// Fills in the report's chips, and returns the packages that have one.
absl::StatusOr<std::vector<Package>> FindChips(const std::vector<Package>& packages,
                                               Report& report) {
  std::vector<Package> present;
  absl::Status absent;
  for (const Package& package : packages) {
    const absl::StatusOr<const Device*> device = FindDevice(package.arch);
    if (device.ok()) {
      present.push_back(package);
      report.chips.push_back({package.arch, (*device)->name, EvidenceOf(**device)});
    } else {
      absent.Update(device.status());
      report.skipped.push_back({package.arch, std::string(device.status().message())});
    }
  }
  if (present.empty() && !absent.ok()) return absent;
  return present;
}

}  // namespace

std::vector<std::string> Report::Failures() const {
  std::vector<std::string> failures;
  for (const Row& row : rows) {
    if (row.Passed()) continue;
    failures.push_back(absl::StrFormat("%s %s on %s: %s\nTo repeat: %s", row.op, row.name,
                                       ArchName(row.arch), row.failure, row.command));
  }
  for (const Agreement& agreement : agreements) {
    if (agreement.same_bits) continue;
    failures.push_back(absl::StrCat(agreement.op, " ", agreement.name, ": the chips' bits differ"));
  }
  for (const Coverage& entry : coverage) {
    if (entry.not_launched.empty()) continue;
    failures.push_back(absl::StrFormat("%s on %s: no case launched %s", entry.op,
                                       ArchName(entry.arch),
                                       absl::StrJoin(entry.not_launched, ", ")));
  }
  return failures;
}

std::vector<std::string> Report::Summary() const {
  std::vector<std::string> lines;
  if (!selection.op.empty()) lines.push_back("Only the operator " + selection.op);
  if (!selection.name.empty()) lines.push_back("Only the cases named " + selection.name);
  for (const Chip& chip : chips) {
    const auto passed = std::ranges::count_if(
        rows, [&](const Row& row) { return row.arch == chip.arch && row.Passed(); });
    lines.push_back(absl::StrFormat("%s: %d of %d cases pass, %s (%s)", ArchName(chip.arch), passed,
                                    rows.size() / chips.size(), chip.evidence, chip.device));
  }
  for (const Skipped& chip : skipped) {
    lines.push_back(absl::StrFormat("%s: skipped, because %s", ArchName(chip.arch), chip.reason));
  }
  if (!agreements.empty()) {
    lines.push_back(absl::StrFormat(
        "Same bits on %d chips: %d of the %d cases that demand it", chips.size(),
        std::ranges::count(agreements, true, &Agreement::same_bits), agreements.size()));
  }
  int64_t kernels = 0;
  int64_t missed = 0;
  for (const Coverage& entry : coverage) {
    kernels += entry.kernels;
    missed += std::ssize(entry.not_launched);
  }
  if (!coverage.empty()) {
    lines.push_back(absl::StrCat("Kernels launched: ", kernels - missed, " of ", kernels));
  }
  for (const Row& row : rows) {
    if (row.findings.remark.empty()) continue;
    lines.push_back(absl::StrFormat("%s %s on %s (%s): %s", row.op, row.name, ArchName(row.arch),
                                    row.evidence, row.findings.remark));
  }
  return lines;
}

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

absl::StatusOr<Report> RunSuite(const Selection& selection, const std::vector<Package>& packages,
                                const Progress& progress) {
  Report report = {.selection = selection};
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Operator> operators, SelectCases(selection));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Package> present, FindChips(packages, report));
  int64_t total_rows = 0;
  for (const Operator& op : operators) total_rows += std::ssize(op.cases) * std::ssize(present);

  for (const Operator& op : operators) {
    for (const Case& test_case : op.cases) {
      for (const Package& package : present) {
        report.rows.push_back(RunCase(op, test_case, package, selection.seed));
        progress(report, total_rows);
      }
      if (test_case.tier == Tier::kBounded || present.size() < 2) continue;
      report.agreements.push_back(
          {op.name, test_case.name, SameBits(std::span(report.rows).last(present.size()))});
    }
    if (!selection.name.empty()) continue;
    for (const Package& package : present) {
      report.coverage.push_back({package.arch, op.name, std::ssize(op.kernels(package)),
                                 KernelsNotLaunched(op, package, report.rows)});
    }
  }
  return report;
}

std::string RatioText(const std::optional<double>& ratio) {
  return ratio ? absl::StrFormat("%.3f", *ratio) : "";
}

}  // namespace lockstep::conformance
