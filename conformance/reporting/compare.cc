#include "conformance/reporting/compare.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/runtime/status_macros.h"
#include "conformance/reporting/text.h"
#include "tools/base/errors.h"

namespace lockstep::conformance {
namespace {

// One chip of one file.
struct Side {
  const ReportFile* file;
  size_t index;

  const Report::Chip& chip() const { return file->report.chips[index]; }
  std::string Name() const { return file->report.ChipName(index); }
  std::string Describe() const {
    const Build& build = chip().build;
    return absl::StrFormat("%s (%s, %s, commit %s)", chip().device, chip().evidence,
                           build.compiler.empty() ? "unknown compiler" : build.compiler,
                           build.CommitText());
  }

  std::map<std::string, const Row*> Rows() const {
    std::map<std::string, const Row*> rows;
    for (const Row& row : file->report.rows) {
      if (row.chip == index) rows[row.op + " " + row.name] = &row;
    }
    return rows;
  }

  // Of the operators whose coverage both sides measured.
  std::set<std::string> IdleKernels(const Side& other) const {
    std::set<std::string> kernels;
    for (const Report::Coverage& entry : file->report.coverage) {
      if (entry.chip == index && other.Covers(entry.op))
        kernels.insert(entry.not_launched.begin(), entry.not_launched.end());
    }
    return kernels;
  }

  bool Covers(const std::string& op) const {
    return std::ranges::any_of(file->report.coverage, [&](const Report::Coverage& entry) {
      return entry.chip == index && entry.op == op;
    });
  }
};

using Pair = std::pair<Side, Side>;

// A device goes with itself if the other report has it, and else with each of its arch.
std::vector<Pair> PairChips(const ReportFile& first, const ReportFile& second) {
  const auto has = [](const ReportFile& file, const Side& side) {
    return std::ranges::count(file.report.chips, side.chip().device, &Report::Chip::device) > 0;
  };
  std::vector<Pair> all;
  std::vector<Pair> alike;
  for (Side a = {&first, 0}; a.index < first.report.chips.size(); ++a.index) {
    for (Side b = {&second, 0}; b.index < second.report.chips.size(); ++b.index) {
      all.emplace_back(a, b);
      const bool is_same = a.chip().device == b.chip().device;
      if (a.chip().arch == b.chip().arch && (is_same || !has(second, a) || !has(first, b)))
        alike.emplace_back(a, b);
    }
  }
  return alike.empty() ? all : alike;
}

std::string Outcome(const Row& row) {
  return row.Passed() ? "passes" : "fails (" + row.failure + ")";
}

std::string OnlyIn(const std::set<std::string>& some, const std::set<std::string>& others) {
  std::vector<std::string> names;
  std::ranges::set_difference(some, others, std::back_inserter(names));
  return names.empty() ? "none" : absl::StrJoin(names, ", ");
}

void CompareRows(const std::string& label, const Row& a, const Row& b, Comparison& result) {
  const auto add = [&](std::vector<std::string>& list, const std::string& what,
                       const std::string& first, const std::string& second) {
    list.push_back(absl::StrCat(label, ": ", what, first, ", then ", second));
  };
  const Findings& first = a.findings;
  const Findings& second = b.findings;
  if (a.Passed() != b.Passed()) {
    add(result.differences, "", Outcome(a), Outcome(b));
  } else if (!a.Passed()) {
    result.gaps.push_back(label + ": fails in both");
  } else if (a.tier != b.tier) {
    add(result.differences, "tier ", TierName(a.tier), TierName(b.tier));
  } else if (a.tier != Tier::kBounded && first.digest != second.digest) {
    add(result.differences, TierName(a.tier) + " bits ", first.digest.Hex(), second.digest.Hex());
  } else if (a.arch != b.arch) {
    return;  // Of course their kernels and roundings differ.
  } else if (first.digest != second.digest) {
    add(result.changes, "other bits within the bound: ", AccuracyText(first.accuracy),
        AccuracyText(second.accuracy));
  } else if (first.kernels != second.kernels) {
    add(result.changes, "the same bits from other kernels: ", OnlyIn(first.kernels, second.kernels),
        OnlyIn(second.kernels, first.kernels));
  }
}

void NoteCasesOfOne(const Side& side, const Side& other, Comparison& result) {
  std::map<std::string, const Row*> rows = side.Rows();
  for (const auto& [name, row] : other.Rows()) rows.erase(name);
  if (rows.empty()) return;
  const auto failed =
      std::ranges::count_if(rows, [](const auto& r) { return !r.second->Passed(); });
  result.gaps.push_back(absl::StrFormat("%s: %d cases only in %s (%d failed), such as %s",
                                        side.Name(), rows.size(), side.file->path, failed,
                                        rows.begin()->first));
}

// Returns the number of cases that both have.
int CompareChips(const Side& a, const Side& b, Comparison& result) {
  const std::string chips = a.Name() == b.Name() ? a.Name() : a.Name() + " and " + b.Name();
  const std::map<std::string, const Row*> others = b.Rows();
  int shared = 0;
  for (const auto& [name, row] : a.Rows()) {
    const auto other = others.find(name);
    if (other == others.end()) continue;
    CompareRows(absl::StrCat(name, " on ", chips), *row, *other->second, result);
    ++shared;
  }
  NoteCasesOfOne(a, b, result);
  NoteCasesOfOne(b, a, result);
  const std::set<std::string> first_idle = a.IdleKernels(b);
  const std::set<std::string> second_idle = b.IdleKernels(a);
  if (first_idle != second_idle) {
    result.differences.push_back(
        absl::StrCat(chips, ": kernels not launched: ", OnlyIn(first_idle, second_idle), ", then ",
                     OnlyIn(second_idle, first_idle)));
  }
  result.pairs.push_back(absl::StrCat(shared, " cases of ", a.Describe(), " and ", b.Describe()));
  return shared;
}

}  // namespace

Verdict Comparison::Judge() const {
  if (!differences.empty()) return Verdict::kFailed;
  return gaps.empty() ? Verdict::kPassed : Verdict::kIncomplete;
}

absl::StatusOr<Comparison> CompareReports(const ReportFile& first, const ReportFile& second) {
  LOCKSTEP_RETURN_IF_ERROR(RequireSameSeed(first, second));
  Comparison result;
  std::set<const Report::Chip*> paired;
  int shared = 0;
  for (const auto& [a, b] : PairChips(first, second)) {
    shared += CompareChips(a, b, result);
    paired.insert({&a.chip(), &b.chip()});
  }
  if (shared == 0)
    return base::Invalid(first.path, " and ", second.path, " have no case in common");
  for (const ReportFile* file : {&first, &second}) {
    for (Side side = {file, 0}; side.index < file->report.chips.size(); ++side.index) {
      if (!paired.contains(&side.chip()))
        result.gaps.push_back(absl::StrCat(side.Name(), ": only in ", file->path));
    }
    for (const std::string& failure : file->report.SharedFailures())
      result.gaps.push_back(absl::StrCat(file->path, " fails by itself: ", failure));
  }
  return result;
}

}  // namespace lockstep::conformance
