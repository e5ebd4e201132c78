#include "tools/bench/calibrate/command.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/runtime/status_macros.h"
#include "tools/base/files.h"
#include "tools/base/printable.h"
#include "tools/bench/calibrate/calibration.h"
#include "tools/bench/calibrate/fit.h"
#include "tools/bench/calibrate/measured_times.h"
#include "tools/bench/calibrate/plot.h"
#include "tools/bench/job/platform.h"
#include "tools/bench/peers/aiter/checkout.h"
#include "tools/bench/peers/aiter/history.h"
#include "tools/bench/peers/prebuilt/set.h"
#include "tools/bench/timing/flags.h"
#include "tools/bench/timing/timed_run.h"
#include "tools/sim/device.h"

namespace lockstep::bench {
namespace {

// Enough to tell a wrong launch from a right one; `lockstep peers` checks every element.
constexpr int64_t kCheckBudget = int64_t{1} << 26;

std::string Label(const MeasuredTime& row) {
  const std::string file = row.kernel.substr(row.kernel.rfind('/') + 1);
  return absl::StrCat("line ", row.line, ": ", row.device, " ", row.op, " ", file, " ",
                      row.problem.ok() ? Describe(*row.problem) : "",
                      row.splits > 1 ? absl::StrCat(" split ", row.splits) : "");
}

absl::StatusOr<std::vector<MeasuredTime>> ReadRows(const base::Arguments& arguments) {
  const std::string& path = arguments.operands[0];
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string text, base::ReadFile(path, kMaxMeasuredTimesBytes));
  absl::StatusOr<std::vector<MeasuredTime>> rows = ParseMeasuredTimes(text);
  if (!rows.ok())
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", rows.status().message()));
  const std::string wanted = arguments.Text("--only");
  std::erase_if(*rows,
                [&](const MeasuredTime& row) { return !absl::StrContains(Label(row), wanted); });
  if (rows->empty()) return absl::InvalidArgumentError("no row has '" + wanted + "' in its label");
  return rows;
}

// Of several names, as in "MI350X or MI355X", the last that fits is taken.
absl::StatusOr<const sim::Device*> DeviceOf(const MeasuredTime& row) {
  const sim::Device* chosen = nullptr;
  for (const absl::string_view name : absl::StrSplit(row.device, " or ")) {
    const sim::Device* device = sim::FindDevice(std::string(name));
    if (device != nullptr && ArchName(device->arch) == row.arch &&
        device->compute_units == row.compute_units) {
      chosen = device;
    }
  }
  if (chosen != nullptr) return chosen;
  return absl::UnimplementedError(absl::StrCat("the simulator has no ", row.arch, " device ",
                                               row.device, " with ", row.compute_units, " CUs"));
}

// Where the measured kernels are.
struct Kernels {
  AiterCheckout checkout;
  std::string history;
  std::optional<PrebuiltSet> prebuilt;
};

absl::StatusOr<Kernels> OpenKernels(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(AiterCheckout checkout, AiterCheckout::Open(arguments.Text("--peers")));
  Kernels kernels = {std::move(checkout), arguments.Text("--history", arguments.Text("--peers"))};
  if (arguments.Has("--prebuilt")) {
    LOCKSTEP_ASSIGN_OR_RETURN(kernels.prebuilt, PrebuiltSet::Open(arguments.Text("--prebuilt")));
  }
  return kernels;
}

absl::StatusOr<Contender> KernelOf(CalibrationRow& row, const Kernels& kernels) {
  const MeasuredTime& measured = row.measured;
  if (absl::string_view name = measured.kernel; absl::ConsumePrefix(&name, "prebuilt:")) {
    if (!kernels.prebuilt) return absl::UnimplementedError("its kernel needs --prebuilt");
    return kernels.prebuilt->Named(std::string(name));
  }
  LOCKSTEP_ASSIGN_OR_RETURN(AiterFile file, AiterFile::Parse(measured.kernel));
  if (ArchName(file.arch) != measured.arch) {
    return absl::InvalidArgumentError("the kernel is for another chip than the row");
  }
  if (!measured.older_commit.empty()) {
    absl::StatusOr<std::string> image =
        ReadFromHistory(kernels.history, measured.older_commit, file.path);
    if (image.ok()) {
      file.image = *std::move(image);
      return AiterContender(std::move(file), measured.splits);
    }
    row.note = absl::StrCat("ran a newer file than was measured: ", image.status().message());
  }
  return kernels.checkout.Load(std::move(file), measured.splits);
}

absl::StatusOr<TimedRun> Model(CalibrationRow& row, const Kernels& kernels,
                               const base::Arguments& arguments, TimerOptions options) {
  LOCKSTEP_ASSIGN_OR_RETURN(const sim::Device* product, DeviceOf(row.measured));
  row.device = product->name;
  LOCKSTEP_RETURN_IF_ERROR(row.measured.problem.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const Contender kernel, KernelOf(row, kernels));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, UseSimulated(*product));
  options.megahertz = row.measured.megahertz;
  options.sensitivities = arguments.Has("--fit") && row.measured.is_fitted;
  return TimeAndCheck(kernel, *row.measured.problem, *device, options, kCheckBudget);
}

void ShowProgress(const CalibrationRow& row) {
  if (row.run.ok()) {
    absl::FPrintF(stderr, "    measured %.1f us, modelled %.1f us: %+.1f%%\n",
                  row.measured.microseconds, row.run->timing.microseconds, 100 * row.Error());
    absl::PrintF("%s", row.run->timing.longest->profile);
  } else {
    absl::FPrintF(stderr, "    not run: %s\n",
                  base::Printable(std::string(row.run.status().message())));
  }
  if (!row.note.empty()) absl::FPrintF(stderr, "    %s\n", base::PrintableLine(row.note));
}

// A row that cannot be posed only counts as not run. A kernel that goes wrong is our failure.
absl::Status Verdict(const std::vector<CalibrationRow>& rows) {
  for (const CalibrationRow& row : rows) {
    const absl::Status& status = row.run.status();
    if (!status.ok() && !absl::IsUnimplemented(status) && !absl::IsInvalidArgument(status)) {
      return absl::DataLossError(absl::StrCat(Label(row.measured), ": ", status.message()));
    }
  }
  if (Summarise(rows).ran > 0) return absl::OkStatus();
  return absl::FailedPreconditionError("no row could run");
}

std::string FitText(const std::vector<CalibrationRow>& rows) {
  std::string text = absl::StrFormat("\n%-40s %5s %10s %10s\n", "Constant", "rows", "now", "best");
  for (const auto& [name, value] : Fit(rows)) {
    absl::StrAppendFormat(&text, "%-40s %5d %10.4g %10.4g\n", name, value.rows, value.now,
                          value.best);
  }
  return text;
}

absl::Status Run(const base::Arguments& arguments) {
  if (TimeEvidence() != "modelled") {
    return absl::FailedPreconditionError(
        "calibrate needs the simulator; build without --config=gpu");
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<MeasuredTime> measured, ReadRows(arguments));
  LOCKSTEP_ASSIGN_OR_RETURN(const Kernels kernels, OpenKernels(arguments));
  LOCKSTEP_ASSIGN_OR_RETURN(const TimerOptions options, TimerOptionsFrom(arguments));
  for (const char* flag : {"--json", "--plot"}) {
    if (!arguments.Has(flag)) continue;
    LOCKSTEP_RETURN_IF_ERROR(base::CheckWritable(arguments.Text(flag)));
    if (std::error_code error;
        std::filesystem::equivalent(arguments.Text(flag), arguments.operands[0], error)) {
      return absl::InvalidArgumentError(absl::StrCat(flag, " would overwrite the measured times"));
    }
  }
  if (arguments.Has("--json") && arguments.Text("--json") == arguments.Text("--plot")) {
    return absl::InvalidArgumentError("--json and --plot name the same file");
  }

  std::vector<CalibrationRow> rows;
  for (const MeasuredTime& time : measured) {
    absl::FPrintF(stderr, "[%d/%d] %s\n", rows.size() + 1, measured.size(), Label(time));
    CalibrationRow& row = rows.emplace_back(CalibrationRow{.measured = time});
    row.run = Model(row, kernels, arguments, options);
    ShowProgress(row);
  }

  const std::string json = CalibrationJson(rows);
  const std::string plot = CalibrationPlot(rows);
  std::vector<base::OutputFile> files;
  if (arguments.Has("--json")) files.push_back({arguments.Text("--json"), json});
  if (arguments.Has("--plot")) files.push_back({arguments.Text("--plot"), plot});
  const absl::Status written = base::WriteFiles(files);
  absl::PrintF("%s", CalibrationText(rows));
  if (arguments.Has("--fit")) absl::PrintF("%s", FitText(rows));
  LOCKSTEP_RETURN_IF_ERROR(written);
  return Verdict(rows);
}

}  // namespace

base::Command CalibrateCommand() {
  return {.name = "calibrate",
          .summary = "Compare the timing model with times measured on hardware.",
          .operands = {"TIMES.csv"},
          .flags = {{.name = "--peers",
                     .value = "AITER_CHECKOUT",
                     .help = "Where the measured kernels are.",
                     .required = true},
                    {"--history", "REPOSITORY", "AITER's git history, if the checkout lacks it."},
                    {"--prebuilt", "DIRECTORY", "Where the kernels named prebuilt:NAME are."},
                    {"--only", "TEXT",
                     "Only the rows whose label, as progress shows it, has this text."},
                    {"--json", "FILE", "Write every row's result there."},
                    {"--plot", "FILE", "Write an SVG plot of modelled against measured time."},
                    {"--fit", "", "Suggest constants, from the rows that are marked as fitted."},
                    {"--profile", "", "Print where the cycles of each row went."},
                    FlipFlag()},
          .run = Run};
}

}  // namespace lockstep::bench
