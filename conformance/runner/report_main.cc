#include <cstdio>
#include <filesystem>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "conformance/reporting/compare.h"
#include "conformance/reporting/merge.h"
#include "conformance/reporting/report.h"
#include "conformance/reporting/storage.h"
#include "conformance/reporting/text.h"
#include "conformance/runner/run.h"
#include "conformance/runner/suite.h"
#include "conformance/support/package.h"
#include "tools/base/command.h"
#include "tools/base/errors.h"
#include "tools/base/printable.h"

namespace lockstep::conformance {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<Selection> SelectionOf(const base::Arguments& arguments) {
  std::vector<std::string> names;
  for (const Operator& op : Operators()) names.push_back(op.name);
  LOCKSTEP_RETURN_IF_ERROR(arguments.Choice("--op", names).status());
  LOCKSTEP_ASSIGN_OR_RETURN(const int64_t seed,
                            arguments.Integer("--seed", kDefaultSeed, 0, INT64_MAX));
  return Selection{.op = arguments.Text("--op"),
                   .name = arguments.Text("--case"),
                   .heavy = arguments.Has("--heavy"),
                   .seed = seed};
}

absl::Status List(const Selection& selection) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Operator> operators, SelectCases(selection));
  for (const Operator& op : operators) {
    for (const Case& test_case : op.cases) {
      absl::PrintF("%-10s %-28s %s%s\n", op.name, test_case.name, TierName(test_case.tier),
                   test_case.heavy ? ", heavy" : "");
    }
  }
  return absl::OkStatus();
}

void PrintLines(const char* prefix, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) absl::PrintF("%s%s\n", prefix, base::PrintableLine(line));
}

// A line for each case.
void PrintProgress(const Report& report, int64_t cases) {
  const std::span<const Row> rows = std::span(report.rows).last(report.chips.size());
  const size_t done = report.rows.size() / rows.size();
  if (done == 1) {
    absl::PrintF(
        "Figures: the relative L2 error, and the share of the allowed error that the worst "
        "element uses.\nUp to 100%% passes; a correct last rounding can use nearly all.\n\n");
    absl::PrintF("%7s  %-10s %-28s %-9s", "", "operator", "case", "tier");
    for (const Row& row : rows) absl::PrintF("  %-19s", ArchName(row.arch));
    absl::PrintF("\n");
  }
  absl::PrintF("%7s  %-10s %-28s %-9s", absl::StrCat(done, "/", cases), rows[0].op, rows[0].name,
               TierName(rows[0].tier));
  for (const Row& row : rows) {
    const Accuracy shown = row.Passed() ? row.findings.accuracy : Accuracy();
    absl::PrintF("  %-4s %7s %6s", row.Passed() ? "ok" : "FAIL", RelativeErrorText(shown),
                 ShareText(shown));
  }
  absl::PrintF("\n");
  std::fflush(stdout);
}

// base::Main() knows only success, failure and bad input.
constexpr int kIncompleteExitStatus = 3;
Verdict verdict = Verdict::kPassed;

absl::StatusOr<fs::path> OutputDirectory(const base::Arguments& arguments, const char* fallback) {
  std::error_code error;
  fs::path directory = fs::absolute(arguments.Text("--out", fallback), error);
  LOCKSTEP_RETURN_IF_ERROR(CheckReportDirectory(directory));
  return directory;
}

absl::Status Conclude(const Report& report, const fs::path& directory) {
  const std::vector<std::string> failures = report.Failures();
  for (const std::string& failure : failures) absl::PrintF("FAIL %s\n\n", base::Printable(failure));
  PrintLines("", report.Summary());
  PrintLines("Incomplete: ", report.Gaps());
  PrintLines("", {report.Headline()});
  LOCKSTEP_RETURN_IF_ERROR(WriteReport(report, directory));
  absl::PrintF("Wrote %s, report.json and report.xml\n",
               base::PrintableLine((directory / "report.html").string()));
  verdict = report.Judge();
  if (failures.empty()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("failed checks: ", failures.size()));
}

absl::Status RunCases(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Selection selection, SelectionOf(arguments));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Arch> archs, arguments.Archs());
  if (arguments.Has("--list")) return List(selection);
  LOCKSTEP_ASSIGN_OR_RETURN(const fs::path directory,
                            OutputDirectory(arguments, "conformance-report"));
  std::vector<Package> packages;
  packages.reserve(archs.size());
  for (const Arch arch : archs) packages.push_back(LinkedPackages().at(arch));
  LOCKSTEP_ASSIGN_OR_RETURN(const Report report, RunSuite(selection, packages, PrintProgress));
  absl::PrintF("\n");
  return Conclude(report, directory);
}

absl::Status MergeFiles(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const fs::path directory,
                            OutputDirectory(arguments, "conformance-report/merged"));
  std::vector<ReportFile> files;
  for (const std::string& path : arguments.operands) {
    LOCKSTEP_ASSIGN_OR_RETURN(ReportFile file, ReadReport(path));
    std::error_code error;
    if (fs::equivalent(file.path, directory / kReportJson, error))
      return base::Invalid("the result would replace ", file.path, "; give another --out");
    files.push_back(std::move(file));
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const Report report, Merge(files));
  return Conclude(report, directory);
}

absl::Status CompareFiles(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const ReportFile first, ReadReport(arguments.operands[0]));
  LOCKSTEP_ASSIGN_OR_RETURN(const ReportFile second, ReadReport(arguments.operands[1]));
  LOCKSTEP_ASSIGN_OR_RETURN(const Comparison result, CompareReports(first, second));
  PrintLines("Changed: ", result.changes);
  PrintLines("Incomplete: ", result.gaps);
  PrintLines("DIFFERS: ", result.differences);
  PrintLines("Compared ", result.pairs);
  absl::PrintF("Differences: %d; gaps: %d; changes that the contract allows: %d\n",
               result.differences.size(), result.gaps.size(), result.changes.size());
  verdict = result.Judge();
  return verdict == Verdict::kFailed ? absl::DataLossError("the reports differ") : absl::OkStatus();
}

int Main(std::span<const std::string> words) {
  if (!words.empty() && words[0] == "merge") {
    return base::Main(
        {.name = "report merge",
         .summary =
             "Joins reports, as JSON files or their directories, into one verdict for all chips.",
         .operands = {"REPORT", "REPORT..."},
         .flags = {{"--out", "DIR", "Where to write; conformance-report/merged by default."}},
         .run = MergeFiles},
        words.subspan(1));
  }
  if (!words.empty() && words[0] == "compare") {
    return base::Main({.name = "report compare",
                       .summary = "Lists what differs between two reports, case by case.",
                       .operands = {"FIRST", "SECOND"},
                       .run = CompareFiles},
                      words.subspan(1));
  }
  return base::Main(
      {.name = "report",
       .summary =
           "Runs the conformance cases on each chip, and writes report.html, .json and .xml.\n"
           "'report merge' and 'report compare' work on such reports.",
       .flags = {{"--out", "DIR", "Where to write; conformance-report by default."},
                 {"--arch", "ARCH", "Only " + base::ArchList() + "."},
                 {"--op", "OP", "Only this operator."},
                 {"--case", "NAME", "Only this case, or this family of cases."},
                 {"--seed", "N", "Other random data; 1 by default."},
                 {"--heavy", "", "Include the cases that are slow on the simulator."},
                 {"--list", "", "Print the selected cases and stop."}},
       .run = RunCases},
      words);
}

}  // namespace
}  // namespace lockstep::conformance

int main(int argc, char** argv) {
  namespace conformance = lockstep::conformance;
  const int status = conformance::Main(std::vector<std::string>(argv + 1, argv + argc));
  const bool is_incomplete = conformance::verdict == conformance::Verdict::kIncomplete;
  return status == 0 && is_incomplete ? conformance::kIncompleteExitStatus : status;
}
