#include "tools/bench/command.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "tools/base/files.h"
#include "tools/base/numerics_flag.h"
#include "tools/base/printable.h"
#include "tools/bench/calls/call_list.h"
#include "tools/bench/ops/operators.h"
#include "tools/bench/peers/sources.h"
#include "tools/bench/report.h"
#include "tools/bench/task.h"
#include "tools/bench/timing/flags.h"

namespace lockstep::bench {
namespace {

bool IsChosen(const std::string& name, const base::Arguments& arguments) {
  const std::string text = arguments.Text("--case");
  return arguments.Has("--exact") ? name == text : absl::StrContains(name, text);
}

// The cases that --calls, --all or neither offers for one device.
absl::StatusOr<std::vector<Task>> OfferedTasks(const base::Arguments& arguments,
                                               const Device* device, Numerics numerics) {
  std::vector<Task> tasks;
  if (arguments.Has("--calls")) {
    const std::string path = arguments.Text("--calls");
    LOCKSTEP_ASSIGN_OR_RETURN(const std::string text, base::ReadFile(path, kMaxCallListBytes));
    const absl::StatusOr<std::vector<Call>> calls = ParseCallList(text, *device->arch);
    LOCKSTEP_RETURN_IF_ERROR(Within(base::PrintableLine(path), calls.status()));
    for (const Call& call : *calls)
      tasks.push_back({device, call.op, {call.problem, true, call.name}, numerics, call.refusal});
    return tasks;
  }
  for (const BenchOperator& op : Operators()) {
    for (const BenchCase& bench_case : op.cases(*device->arch)) {
      if (bench_case.is_default || arguments.Has("--all"))
        tasks.push_back({device, op.name, bench_case, numerics});
    }
  }
  return tasks;
}

absl::StatusOr<std::vector<Task>> ChooseTasks(const base::Arguments& arguments) {
  if (arguments.Has("--calls") && arguments.Has("--all")) {
    return absl::InvalidArgumentError("--calls and --all exclude each other");
  }
  std::vector<std::string> ops;
  for (const BenchOperator& op : Operators()) ops.push_back(op.name);
  if (arguments.Has("--calls")) ops.emplace_back("mla");
  LOCKSTEP_ASSIGN_OR_RETURN(const std::optional<size_t> only_op, arguments.Choice("--op", ops));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<const Device*> devices, ChosenDevices(arguments));
  LOCKSTEP_ASSIGN_OR_RETURN(const Numerics numerics, base::NumericsFrom(arguments));
  std::vector<Task> tasks;
  for (const Device* device : devices) {
    LOCKSTEP_ASSIGN_OR_RETURN(const auto offered, OfferedTasks(arguments, device, numerics));
    std::ranges::copy_if(offered, std::back_inserter(tasks), [&](const Task& task) {
      return (!only_op || task.op == ops[*only_op]) && IsChosen(task.bench_case.name, arguments);
    });
  }
  if (tasks.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "no case", only_op ? " of " + ops[*only_op] : "", " has '", arguments.Text("--case"),
        "' in its name; ", arguments.Has("--calls") ? "" : "--all ", "--list shows them all"));
  }
  return tasks;
}

absl::Status CheckRequest(const base::Arguments& arguments, size_t task_count) {
  const bool inspects = arguments.Has("--profile") || arguments.Has("--trace");
  if (inspects && task_count > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("--profile and --trace show one launch, but ", task_count,
                     " cases are chosen; narrow them with --arch and --case"));
  }
  const bool has_peers = std::ranges::any_of(
      PeerSources::Flags(), [&](const base::Flag& flag) { return arguments.Has(flag.name); });
  if (arguments.Has("--of-peer") && !(inspects && has_peers)) {
    return absl::InvalidArgumentError(
        "--of-peer needs a source of peers, and --profile or --trace");
  }
  for (const char* flag : {"--json", "--trace"}) {
    if (!arguments.Has(flag)) continue;
    LOCKSTEP_RETURN_IF_ERROR(base::CheckWritable(arguments.Text(flag)));
    std::error_code absent;
    if (std::filesystem::equivalent(arguments.Text(flag), arguments.Text("--calls"), absent))
      return absl::InvalidArgumentError(absl::StrCat(flag, " would overwrite the list of calls"));
  }
  return absl::OkStatus();
}

absl::Status Report(const base::Arguments& arguments, const std::vector<BenchRow>& rows) {
  if ((arguments.Has("--profile") || arguments.Has("--trace")) && !rows[0].refusal.empty()) {
    return absl::NotFoundError("this call is refused: " + rows[0].refusal);
  }
  if (arguments.Has("--of-peer") && !rows[0].peer) {
    return absl::NotFoundError("this case has no peer to profile");
  }
  const Timing& shown = (arguments.Has("--of-peer") ? *rows[0].peer : rows[0].ours).timing;
  const std::string json = BenchJson(rows);
  std::vector<base::OutputFile> files;
  if (arguments.Has("--json")) files.push_back({arguments.Text("--json"), json});
  if (arguments.Has("--trace")) files.push_back({arguments.Text("--trace"), shown.longest->trace});
  // Files come first, since a closed pipe ends the program.
  absl::Status written = base::WriteFiles(files);
  absl::PrintF("%s", BenchText(rows));
  if (arguments.Has("--profile")) absl::PrintF("\n%s", shown.longest->profile);
  return written;
}

absl::Status Run(const base::Arguments& arguments) {
  LOCKSTEP_ASSIGN_OR_RETURN(const PeerSources sources, PeerSources::Open(arguments));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Task> tasks, ChooseTasks(arguments));
  if (arguments.Has("--list")) {
    for (const Task& task : tasks) absl::PrintF("%s\n", task.Label());
    return absl::OkStatus();
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckRequest(arguments, tasks.size()));
  LOCKSTEP_ASSIGN_OR_RETURN(TimerOptions for_ours, TimerOptionsFrom(arguments));
  TimerOptions for_peers = for_ours;
  for_peers.profile = for_peers.trace = false;
  if (arguments.Has("--of-peer")) std::swap(for_ours, for_peers);

  // A case that fails does not cost the results of the others.
  std::vector<BenchRow> rows;
  absl::Status first_failure;
  for (size_t i = 0; i < tasks.size(); ++i) {
    absl::FPrintF(stderr, "[%d/%d] %s\n", i + 1, tasks.size(), tasks[i].Label());
    absl::StatusOr<BenchRow> row = tasks[i].Run(sources, for_ours, for_peers);
    if (row.ok()) {
      rows.push_back(*std::move(row));
    } else {
      absl::FPrintF(stderr, "    FAILED: %s\n",
                    base::Printable(std::string(row.status().message())));
      first_failure.Update(Within(tasks[i].Label(), row.status()));
    }
  }
  if (!rows.empty()) LOCKSTEP_RETURN_IF_ERROR(Report(arguments, rows));
  return first_failure;
}

}  // namespace

base::Command BenchCommand() {
  base::Command command = {
      .name = "bench",
      .summary = "Time the library's kernels beside the fastest peer and the limit.",
      .flags = {{"--arch", "A", "Only this chip."},
                {"--op", "OP", "Only this operator."},
                {"--calls", "FILE", "Time the calls that this JSON file describes."},
                {"--all", "", "Add the shapes of real models to the default cases."},
                {"--case", "TEXT", "Only the cases whose name has this text."},
                {"--exact", "", "Take that text as a whole name."},
                base::NumericsFlag(),
                {"--list", "", "Print the chosen cases instead of running them."},
                {"--json", "FILE", "Also write the results there."},
                {"--profile", "", "Print where the cycles of one case went."},
                {"--trace", "FILE", "Write one case's timeline, for Perfetto."},
                {"--of-peer", "", "Profile or trace the fastest peer rather than our kernel."},
                {"--full-replay", "",
                 "Replay every workgroup, to check the estimate on a small case."},
                FlipFlag()},
      .run = Run};
  std::ranges::copy(PeerSources::Flags(), std::back_inserter(command.flags));
  return command;
}

}  // namespace lockstep::bench
