#include <cstdio>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "conformance/package.h"
#include "conformance/reporting/formats.h"
#include "conformance/reporting/report.h"
#include "conformance/suite.h"
#include "tools/cli/command.h"
#include "tools/cli/files.h"

namespace lockstep::conformance {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<Selection> SelectionOf(const cli::Arguments& arguments) {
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

// A line for each case, which grows by a cell as each chip finishes.
void PrintProgress(const Report& report, int64_t total_rows) {
  const int64_t chips = std::ssize(report.chips);
  const int64_t index = std::ssize(report.rows) - 1;
  const Row& row = report.rows.back();
  if (index == 0) {
    absl::PrintF("%7s  %-10s %-28s %-9s", "", "operator", "case", "tier");
    for (const Report::Chip& chip : report.chips) absl::PrintF("  %-10s", ArchName(chip.arch));
    absl::PrintF("\n");
  }
  if (index % chips == 0) {
    absl::PrintF("%7s  %-10s %-28s %-9s", absl::StrCat(index / chips + 1, "/", total_rows / chips),
                 row.op, row.name, TierName(row.tier));
  }
  absl::PrintF("  %-4s %-5s%s", row.Passed() ? "ok" : "FAIL",
               row.Passed() ? RatioText(row.findings.accuracy.error_over_bound) : "",
               index % chips == chips - 1 ? "\n" : "");
  std::fflush(stdout);
}

// Creates nothing, so that a run that never starts leaves no trace.
absl::Status CheckDirectory(fs::path directory) {
  std::error_code error;
  fs::path child = directory / "report.json";
  for (; !fs::exists(directory, error) && directory.has_relative_path();
       directory = directory.parent_path()) {
    child = directory;
  }
  return cli::CheckWritable(child);
}

absl::Status Run(const cli::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Selection selection, SelectionOf(arguments));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Arch> archs, arguments.Archs());
  if (arguments.Has("--list")) return List(selection);
  std::error_code error;
  const fs::path directory = fs::absolute(arguments.Text("--out", "conformance-report"), error);
  LOCKSTEP_RETURN_IF_ERROR(CheckDirectory(directory));

  std::vector<Package> packages;
  packages.reserve(archs.size());
  for (const Arch arch : archs) packages.push_back(LinkedPackages().at(arch));
  LOCKSTEP_ASSIGN_OR_RETURN(const Report report, RunSuite(selection, packages, PrintProgress));
  const std::vector<std::string> failures = report.Failures();
  absl::PrintF("\nA figure is the worst element's error as a share of its bound.\n\n");
  for (const std::string& failure : failures) absl::PrintF("FAIL %s\n\n", failure);
  for (const std::string& line : report.Summary()) absl::PrintF("%s\n", line);

  const std::string html = ToHtml(report);
  const std::string json = ToJson(report);
  const std::vector<cli::OutputFile> files = {{directory / "report.html", html},
                                              {directory / "report.json", json}};
  fs::create_directories(directory, error);  // A failure shows when the files are written.
  LOCKSTEP_RETURN_IF_ERROR(cli::WriteFiles(files));
  absl::PrintF("Wrote %s and report.json\n", files[0].path);
  if (failures.empty()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("failed checks: ", failures.size()));
}

}  // namespace
}  // namespace lockstep::conformance

int main(int argc, char** argv) {
  const lockstep::cli::Command command = {
      .name = "report",
      .summary = "Runs the conformance cases on each chip, and writes report.html and report.json.",
      .flags = {{"--out", "DIR", "Where to write; conformance-report by default."},
                {"--arch", "ARCH", "Only gfx942, gfx950 or gfx1250."},
                {"--op", "OP", "Only this operator."},
                {"--case", "NAME", "Only this case, or this family of cases."},
                {"--seed", "N", "Other random data; 1 by default."},
                {"--heavy", "", "Include the cases that are slow on the simulator."},
                {"--list", "", "Print the selected cases and stop."}},
      .run = lockstep::conformance::Run};
  return lockstep::cli::Main(command, std::vector<std::string>(argv + 1, argv + argc));
}
