#include "conformance/reporting/report.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace lockstep::conformance {
namespace {

using Lines = std::vector<std::string>;

std::string DigestsText(const Report& report, const CaseRows& one) {
  Lines digests;
  for (const Row* row : one.rows) {
    if (row == nullptr || !row->Passed()) continue;
    digests.push_back(absl::StrCat(row->findings.digest.Hex(), " on ", report.ChipName(row->chip)));
  }
  return absl::StrJoin(digests, ", ");
}

void AddCounts(const Report& report, Lines& lines) {
  int demanded = 0;
  int same = 0;
  for (const CaseRows& one : report.Cases()) {
    demanded += one.SameBits().has_value();
    same += one.SameBits().value_or(false);
  }
  if (demanded > 0) {
    lines.push_back(absl::StrFormat("Same bits across chips: %d of the %d cases that demand it",
                                    same, demanded));
  }
  int64_t kernels = 0;
  int64_t missed = 0;
  for (const Report::Coverage& entry : report.coverage) {
    kernels += entry.kernels;
    missed += std::ssize(entry.not_launched);
  }
  if (kernels > 0) {
    lines.push_back(absl::StrCat("Kernels launched: ", kernels - missed, " of ", kernels));
  }
}

void AddSources(const Report& report, Lines& lines) {
  if (report.merged_from.empty()) {
    lines.push_back(
        absl::StrCat("Ran ", report.selection.Describe(), ", with seed ", report.selection.seed));
    return;
  }
  for (const Report::Source& source : report.merged_from) {
    lines.push_back(absl::StrCat("From ", source.file, ": ", source.selection.Describe(),
                                 ", with seed ", report.selection.seed));
  }
  const auto is_unsure = [](const Report::Chip& chip) {
    return chip.build.commit.empty() || chip.build.dirty;
  };
  if (std::ranges::any_of(report.chips, is_unsure)) {
    lines.emplace_back("A commit is unknown or modified, so the runs' code may have differed");
  }
}

}  // namespace

std::string Selection::Describe() const {
  return absl::StrCat(name.empty() ? "every case" : "only the cases named " + name,
                      op.empty() ? "" : " of the operator " + op,
                      heavy ? ", heavy ones included" : " but heavy ones");
}

std::string Build::CommitText() const {
  return commit.empty() ? "unknown" : commit.substr(0, 12) + (dirty ? " (modified)" : "");
}

std::string VerdictName(Verdict verdict) {
  constexpr std::array kNames = {"passed", "failed", "incomplete"};
  return kNames.at(static_cast<size_t>(verdict));
}

const Row& CaseRows::Any() const {
  return **std::ranges::find_if(rows, [](const Row* row) { return row != nullptr; });
}

std::optional<bool> CaseRows::SameBits() const {
  const int64_t present = std::ssize(rows) - std::ranges::count(rows, nullptr);
  if (Any().tier == Tier::kBounded || present < 2) return std::nullopt;
  return !BitsDiffer() &&
         std::ranges::all_of(rows, [](const Row* row) { return row == nullptr || row->Passed(); });
}

bool CaseRows::BitsDiffer() const {
  std::set<std::string> digests;
  for (const Row* row : rows) {
    if (row != nullptr && row->Passed()) digests.insert(row->findings.digest.Hex());
  }
  return Any().tier != Tier::kBounded && digests.size() > 1;
}

std::string Report::ChipName(size_t chip) const {
  const Chip& own = chips.at(chip);
  std::string arch(ArchName(own.arch));
  if (std::ranges::count(chips, own.arch, &Chip::arch) == 1) return arch;
  return absl::StrCat(arch, " (", own.device, ")");
}

std::vector<CaseRows> Report::Cases() const {
  std::vector<CaseRows> cases;
  // A case that changed its tier between two commits is two cases.
  std::map<std::tuple<std::string, std::string, Tier>, size_t> places;
  for (const Row& row : rows) {
    const auto [place, is_new] = places.try_emplace({row.op, row.name, row.tier}, cases.size());
    if (is_new) cases.push_back({std::vector<const Row*>(chips.size())});
    cases[place->second].rows.at(row.chip) = &row;
  }
  return cases;
}

Lines Report::OperatorNames() const {
  Lines names;
  for (const Row& row : rows) {
    if (std::ranges::count(names, row.op) == 0) names.push_back(row.op);
  }
  return names;
}

Lines Report::Failures() const {
  Lines failures;
  for (const Row& row : rows) {
    if (row.Passed()) continue;
    failures.push_back(absl::StrFormat("%s %s on %s: %s\nTo repeat: %s", row.op, row.name,
                                       ChipName(row.chip), row.failure, row.command));
  }
  std::ranges::move(SharedFailures(), std::back_inserter(failures));
  return failures;
}

Lines Report::SharedFailures() const {
  Lines failures;
  for (const CaseRows& one : Cases()) {
    if (!one.BitsDiffer()) continue;
    failures.push_back(absl::StrCat(one.Any().op, " ", one.Any().name,
                                    ": the chips' bits differ: ", DigestsText(*this, one),
                                    "\nTo repeat on one chip: ", one.Any().command));
  }
  for (const Coverage& entry : coverage) {
    if (entry.not_launched.empty()) continue;
    failures.push_back(absl::StrFormat("%s on %s: no case launched %s", entry.op,
                                       ChipName(entry.chip),
                                       absl::StrJoin(entry.not_launched, ", ")));
  }
  return failures;
}

Lines Report::Gaps() const {
  Lines gaps;
  if (merged_from.empty()) return gaps;
  for (const Arch arch : kArchs) {
    if (std::ranges::count(chips, arch, &Chip::arch) > 0) continue;
    gaps.push_back(absl::StrFormat("no report covers %s", ArchName(arch)));
  }
  const std::vector<CaseRows> cases = Cases();
  std::set<std::string> commits;
  for (size_t chip = 0; chip < chips.size(); ++chip) {
    if (!chips[chip].build.commit.empty()) commits.insert(chips[chip].build.commit);
    const auto lacks = [&](const CaseRows& one) { return one.rows[chip] == nullptr; };
    const auto first = std::ranges::find_if(cases, lacks);
    if (first == cases.end()) continue;
    gaps.push_back(absl::StrFormat("%s did not run %d of the %d cases, such as %s %s",
                                   ChipName(chip), std::ranges::count_if(cases, lacks),
                                   cases.size(), first->Any().op, first->Any().name));
  }
  if (commits.size() > 1) {
    gaps.push_back("the reports come from different commits: " + absl::StrJoin(commits, ", "));
  }
  return gaps;
}

Verdict Report::Judge() const {
  if (!Failures().empty()) return Verdict::kFailed;
  return Gaps().empty() ? Verdict::kPassed : Verdict::kIncomplete;
}

std::string Report::Headline() const {
  std::map<std::string, Lines> names;
  for (size_t chip = 0; chip < chips.size(); ++chip) {
    names[chips[chip].evidence].push_back(ChipName(chip));
  }
  Lines parts;
  for (const auto& [evidence, list] : names) {
    parts.push_back(absl::StrCat(evidence, " on ", absl::StrJoin(list, ", ")));
  }
  std::string verdict = VerdictName(Judge());
  verdict[0] = absl::ascii_toupper(verdict[0]);
  return absl::StrCat(verdict, ": ", absl::StrJoin(parts, "; "));
}

Lines Report::Summary() const {
  Lines lines;
  AddSources(*this, lines);
  for (size_t chip = 0; chip < chips.size(); ++chip) {
    const auto passed = std::ranges::count_if(
        rows, [&](const Row& row) { return row.chip == chip && row.Passed(); });
    const Chip& own = chips[chip];
    lines.push_back(absl::StrFormat("%s: %d of %d cases pass, %s (%s), at commit %s",
                                    ArchName(own.arch), passed,
                                    std::ranges::count(rows, chip, &Row::chip), own.evidence,
                                    own.device, own.build.CommitText()));
  }
  for (const Skipped& chip : skipped) {
    lines.push_back(absl::StrFormat("%s: skipped, because %s", ArchName(chip.arch), chip.reason));
  }
  AddCounts(*this, lines);
  for (const Row& row : rows) {
    if (row.findings.remark.empty()) continue;
    lines.push_back(absl::StrFormat("%s %s on %s (%s): %s", row.op, row.name, ChipName(row.chip),
                                    row.evidence, row.findings.remark));
  }
  return lines;
}

}  // namespace lockstep::conformance
