#include "tools/bench/command.h"

#include <cstdio>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/devices.h"
#include "tools/base/files.h"
#include "tools/base/numerics_flag.h"
#include "tools/base/printable.h"
#include "tools/bench/ops/operators.h"
#include "tools/bench/peers/aiter/checkout.h"
#include "tools/bench/peers/triton/gdn.h"
#include "tools/bench/peers/triton/set.h"
#include "tools/bench/report.h"
#include "tools/bench/timing/flags.h"
#include "tools/bench/timing/limit.h"
#include "tools/bench/timing/timed_run.h"

namespace lockstep::bench {
namespace {

constexpr int64_t kCheckBudget = int64_t{1} << 32;

struct Task {
  const Device* device;
  const BenchOperator* op;
  BenchCase bench_case;
  Numerics numerics;

  std::string Label() const {
    return absl::StrCat(device->target, " ", op->name, " ", bench_case.name);
  }
};

// The places that peers come from.
struct PeerSources {
  std::optional<AiterCheckout> aiter;
  std::optional<TritonSet> triton;

  absl::StatusOr<std::vector<Contender>> For(const Problem& problem, const Device& device,
                                             const TimerOptions& options) const {
    std::vector<Contender> peers;
    if (aiter) {
      LOCKSTEP_ASSIGN_OR_RETURN(peers,
                                aiter->Shortlist(problem, *device.arch, device.compute_units));
    }
    if (triton) {
      LOCKSTEP_ASSIGN_OR_RETURN(const auto sweep, triton->Shortlist(problem, *device.arch));
      peers.insert(peers.end(), sweep.begin(), sweep.end());
    }
    if (const auto* gdn = std::get_if<GdnProblem>(&problem);
        triton && gdn != nullptr && !gdn->is_scan) {
      LOCKSTEP_ASSIGN_OR_RETURN(const auto chain, TunedTritonGdn(*triton, *gdn, device, options));
      if (chain) peers.push_back(*chain);
    }
    return peers;
  }
};

bool IsChosen(const std::string& name, const base::Arguments& arguments) {
  const std::string text = arguments.Text("--case");
  return arguments.Has("--exact") ? name == text : absl::StrContains(name, text);
}

absl::StatusOr<std::vector<Task>> ChooseTasks(const base::Arguments& arguments,
                                              const std::vector<BenchOperator>& operators) {
  std::vector<std::string> names;
  names.reserve(operators.size());
  for (const BenchOperator& op : operators) names.push_back(op.name);
  LOCKSTEP_ASSIGN_OR_RETURN(const std::optional<size_t> only_op, arguments.Choice("--op", names));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<const Device*> devices, ChosenDevices(arguments));
  LOCKSTEP_ASSIGN_OR_RETURN(const Numerics numerics, base::NumericsFrom(arguments));
  std::vector<Task> tasks;
  for (const Device* device : devices) {
    for (const BenchOperator& op : operators) {
      if (only_op && op.name != names[*only_op]) continue;
      for (const BenchCase& bench_case : op.cases(*device->arch)) {
        if ((bench_case.is_default || arguments.Has("--all")) &&
            IsChosen(bench_case.name, arguments)) {
          tasks.push_back({device, &op, bench_case, numerics});
        }
      }
    }
  }
  if (tasks.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("no case has '", arguments.Text("--case"),
                                                   "' in its name; --all --list shows them all"));
  }
  return tasks;
}

// `difference` says how `problem` differs from the task's own, if it does.
absl::Status KeepFastestPeer(const Task& task, const Problem& problem,
                             const std::string& difference, const PeerSources& sources,
                             const TimerOptions& options, BenchRow& row) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Contender> peers,
                            sources.For(problem, *task.device, options));
  for (const Contender& peer : peers) {
    absl::FPrintF(stderr, "    %s\n", peer.name);
    absl::StatusOr<TimedRun> run = TimeAndCheck(peer, problem, *task.device, options, kCheckBudget);
    if (absl::IsUnimplemented(run.status())) {
      absl::FPrintF(stderr, "      left out: %s\n",
                    base::Printable(std::string(run.status().message())));
      continue;
    }
    if (!run.ok()) return Within(peer.name, run.status());
    if (!difference.empty())
      absl::StrAppend(&run->caveat, run->caveat.empty() ? "" : "; ", difference);
    std::optional<TimedRun>& fastest = peer.is_aside ? row.aside : row.peer;
    if (!fastest || run->timing.cycles < fastest->timing.cycles) fastest = *std::move(run);
  }
  return absl::OkStatus();
}

absl::Status AddPeers(const Task& task, const PeerSources& sources, const TimerOptions& options,
                      BenchRow& row) {
  const BenchCase& bench_case = task.bench_case;
  LOCKSTEP_RETURN_IF_ERROR(KeepFastestPeer(task, bench_case.problem, "", sources, options, row));
  if (!bench_case.peer_problem) return absl::OkStatus();
  return KeepFastestPeer(task, *bench_case.peer_problem, bench_case.peer_difference, sources,
                         options, row);
}

absl::StatusOr<BenchRow> RunTask(const Task& task, const PeerSources& sources,
                                 const TimerOptions& for_ours, TimerOptions for_peers) {
  const Device& device = *task.device;
  const Problem& problem = task.bench_case.problem;
  LOCKSTEP_RETURN_IF_ERROR(conformance::UseDevice(*device.arch).status());
  const Work work = WorkOf(problem, *device.arch, task.numerics);
  BenchRow row = {.arch = *device.arch,
                  .device = device.name,
                  .op = task.op->name,
                  .name = task.bench_case.name,
                  .numerics = base::NumericsName(task.numerics),
                  .evidence = TimeEvidence(),
                  .multiplications = work.multiplications};
  LOCKSTEP_ASSIGN_OR_RETURN(row.ours, TimeAndCheck(task.op->Library(row.arch, task.numerics),
                                                   problem, device, for_ours, kCheckBudget));
  row.limit_cycles = LimitCycles(work, device, row.ours.timing.Megahertz());
  for_peers.megahertz = row.ours.timing.Megahertz();
  LOCKSTEP_RETURN_IF_ERROR(AddPeers(task, sources, for_peers, row));
  return row;
}

absl::Status CheckRequest(const base::Arguments& arguments, size_t task_count) {
  const bool inspects = arguments.Has("--profile") || arguments.Has("--trace");
  if (inspects && task_count > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("--profile and --trace show one launch, but ", task_count,
                     " cases are chosen; narrow them with --arch and --case"));
  }
  const bool has_peers = arguments.Has("--peers") || arguments.Has("--triton");
  if (arguments.Has("--of-peer") && !(inspects && has_peers)) {
    return absl::InvalidArgumentError(
        "--of-peer needs --peers or --triton, and --profile or --trace");
  }
  for (const char* flag : {"--json", "--trace"}) {
    if (arguments.Has(flag)) LOCKSTEP_RETURN_IF_ERROR(base::CheckWritable(arguments.Text(flag)));
  }
  return absl::OkStatus();
}

absl::Status Report(const base::Arguments& arguments, const std::vector<BenchRow>& rows) {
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
  PeerSources sources;
  if (arguments.Has("--peers")) {
    LOCKSTEP_ASSIGN_OR_RETURN(sources.aiter, AiterCheckout::Open(arguments.Text("--peers")));
  }
  if (arguments.Has("--triton")) {
    LOCKSTEP_ASSIGN_OR_RETURN(sources.triton, TritonSet::OpenSweep(arguments.Text("--triton")));
  }
  const std::vector<BenchOperator> operators = Operators();
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Task> tasks, ChooseTasks(arguments, operators));
  if (arguments.Has("--list")) {
    for (const Task& task : tasks) absl::PrintF("%s\n", task.Label());
    return absl::OkStatus();
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckRequest(arguments, tasks.size()));
  LOCKSTEP_ASSIGN_OR_RETURN(TimerOptions for_ours, TimerOptionsFrom(arguments));
  TimerOptions for_peers = {.switches = for_ours.switches};
  if (arguments.Has("--of-peer")) std::swap(for_ours, for_peers);

  // A case that fails does not cost the results of the others.
  std::vector<BenchRow> rows;
  absl::Status first_failure;
  for (size_t i = 0; i < tasks.size(); ++i) {
    absl::FPrintF(stderr, "[%d/%d] %s\n", i + 1, tasks.size(), tasks[i].Label());
    absl::StatusOr<BenchRow> row = RunTask(tasks[i], sources, for_ours, for_peers);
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
  return {.name = "bench",
          .summary = "Time the library's kernels beside the fastest peer and the limit.",
          .flags = {{"--arch", "A", "Only this chip."},
                    {"--op", "OP", "Only this operator."},
                    {"--all", "", "Add the shapes of real models to the default cases."},
                    {"--case", "TEXT", "Only the cases whose name has this text."},
                    {"--exact", "", "Take that text as a whole name."},
                    base::NumericsFlag(),
                    {"--list", "", "Print the chosen cases instead of running them."},
                    {"--peers", "AITER_CHECKOUT", "Where AITER's prebuilt kernels are."},
                    {"--triton", "DIRECTORY", "What tools/triton/compile.sh --sweep wrote."},
                    {"--json", "FILE", "Also write the results there."},
                    {"--profile", "", "Print where the cycles of one case went."},
                    {"--trace", "FILE", "Write one case's timeline, for Perfetto."},
                    {"--of-peer", "", "Profile or trace the fastest peer rather than our kernel."},
                    FlipFlag()},
          .run = Run};
}

}  // namespace lockstep::bench
