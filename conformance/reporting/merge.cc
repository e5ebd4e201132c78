#include "conformance/reporting/merge.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "common/runtime/status_macros.h"
#include "conformance/reporting/formats.h"
#include "tools/base/errors.h"

namespace lockstep::conformance {
namespace {

// Also the order of the columns, which thus does not depend on that of the files.
using ChipKey = std::tuple<Arch, std::string, std::string>;

ChipKey KeyOf(const Report::Chip& chip) { return {chip.arch, chip.evidence, chip.device}; }

struct FirstSeen {
  const Report::Chip* chip;
  const ReportFile* file;
};

absl::StatusOr<std::vector<Report::Chip>> MergeChips(std::span<const ReportFile> files) {
  std::map<ChipKey, FirstSeen> seen;
  for (const ReportFile& file : files) {
    for (const Report::Chip& chip : file.report.chips) {
      const FirstSeen& first = seen.try_emplace(KeyOf(chip), &chip, &file).first->second;
      if (first.chip->build == chip.build) continue;
      return base::Invalid(first.file->path, " and ", file.path, " both hold ", chip.device,
                           ", from different commits or compilers; use 'compare' for that");
    }
  }
  if (seen.size() > kMaxReportChips) {
    return base::Invalid("the reports hold ", seen.size(), " devices; the limit is ",
                         kMaxReportChips);
  }
  std::vector<Report::Chip> chips;
  chips.reserve(seen.size());
  for (const auto& [key, first] : seen) chips.push_back(*first.chip);
  return chips;
}

void AddSelection(const ReportFile& file, Report& merged) {
  const Report& part = file.report;
  if (part.merged_from.empty()) merged.merged_from.push_back({file.path, part.selection});
  std::ranges::copy(part.merged_from, std::back_inserter(merged.merged_from));
  // Empty means all, which two different parts need not add up to.
  const auto widen = [](std::string& so_far, const std::string& more) {
    if (so_far != more) so_far = so_far.empty() || more.empty() ? "" : "(several)";
  };
  widen(merged.selection.op, part.selection.op);
  widen(merged.selection.name, part.selection.name);
  merged.selection.heavy |= part.selection.heavy;
}

}  // namespace

absl::Status RequireSameSeed(const ReportFile& first, const ReportFile& second) {
  if (first.report.selection.seed == second.report.selection.seed) return absl::OkStatus();
  return base::Invalid(first.path, " has seed ", first.report.selection.seed, " and ", second.path,
                       " has seed ", second.report.selection.seed,
                       ", so their cases had different data; run both with one --seed");
}

absl::StatusOr<Report> Merge(std::span<const ReportFile> files) {
  if (files.empty()) return base::Invalid("there is no report to merge");
  Report merged = {.selection = files[0].report.selection};
  LOCKSTEP_ASSIGN_OR_RETURN(merged.chips, MergeChips(files));
  std::map<std::tuple<size_t, std::string, std::string>, const ReportFile*> owners;
  for (const ReportFile& file : files) {
    LOCKSTEP_RETURN_IF_ERROR(RequireSameSeed(files[0], file));
    AddSelection(file, merged);
    std::vector<size_t> places;
    places.reserve(file.report.chips.size());
    for (const Report::Chip& chip : file.report.chips)
      places.push_back(std::ranges::find(merged.chips, KeyOf(chip), KeyOf) - merged.chips.begin());

    for (Row row : file.report.rows) {
      row.chip = places.at(row.chip);
      const auto [owner, is_new] = owners.try_emplace({row.chip, row.op, row.name}, &file);
      if (!is_new) {
        return base::Invalid(owner->second->path, " and ", file.path, " both hold ", row.op, " ",
                             row.name, " on ", merged.chips[row.chip].device,
                             "; give each run once, or use 'compare'");
      }
      merged.rows.push_back(std::move(row));
    }
    for (Report::Coverage entry : file.report.coverage) {
      entry.chip = places.at(entry.chip);
      merged.coverage.push_back(std::move(entry));
    }
  }
  if (merged.OperatorNames().size() > kMaxReportOperators)
    return base::Invalid("the reports hold more than ", kMaxReportOperators, " operators");
  LOCKSTEP_RETURN_IF_ERROR(Within("the merged report could not be read again, so merge fewer",
                                  FromJson(ToJson(merged)).status()));
  return merged;
}

}  // namespace lockstep::conformance
