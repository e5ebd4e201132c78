#include "tools/bench/task.h"

#include <algorithm>
#include <cstdio>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/devices.h"
#include "tools/base/numerics_flag.h"
#include "tools/base/printable.h"
#include "tools/bench/timing/limit.h"
#include "tools/bench/timing/timed_run.h"

namespace lockstep::bench {
namespace {

constexpr int64_t kCheckBudget = int64_t{1} << 32;

// Keeps the fastest of those with the best standing. Lesser ones are not even run.
absl::Status KeepBestPeer(std::vector<Contender> peers, const Problem& problem,
                          const Device& device, const TimerOptions& options,
                          std::optional<TimedRun>& best) {
  std::ranges::stable_sort(peers, {}, &Contender::standing);
  for (const Contender& peer : peers) {
    if (best && best->standing < peer.standing) break;
    absl::FPrintF(stderr, "    %s\n", base::PrintableLine(peer.name));
    absl::StatusOr<TimedRun> run = TimeAndCheck(peer, problem, device, options, kCheckBudget);
    if (absl::IsUnimplemented(run.status())) {
      absl::FPrintF(stderr, "      left out: %s\n",
                    base::Printable(std::string(run.status().message())));
      continue;
    }
    if (!run.ok()) return Within(peer.name, run.status());
    if (!best || peer.standing < best->standing || run->timing.cycles < best->timing.cycles)
      best = *std::move(run);
  }
  return absl::OkStatus();
}

absl::Status AddPeer(const Task& task, const PeerSources& sources, const TimerOptions& options,
                     BenchRow& row) {
  const BenchCase& bench_case = task.bench_case;
  const Device& device = *task.device;
  LOCKSTEP_ASSIGN_OR_RETURN(auto peers, sources.For(bench_case.problem, device));
  LOCKSTEP_RETURN_IF_ERROR(KeepBestPeer(peers, bench_case.problem, device, options, row.peer));
  if (!bench_case.peer_problem) return absl::OkStatus();
  LOCKSTEP_ASSIGN_OR_RETURN(peers, sources.For(*bench_case.peer_problem, device));
  std::erase_if(peers, [](const Contender& peer) { return peer.standing != Standing::kStrong; });
  for (Contender& peer : peers) {
    peer.standing = Standing::kNeighbour;
    peer.remark = bench_case.peer_difference;
  }
  return KeepBestPeer(peers, *bench_case.peer_problem, device, options, row.peer);
}

}  // namespace

std::string Task::Label() const {
  return absl::StrCat(device->target, " ", op, " ", base::PrintableLine(bench_case.name));
}

absl::StatusOr<BenchRow> Task::Run(const PeerSources& sources, const TimerOptions& for_ours,
                                   TimerOptions for_peers) const {
  BenchRow row = {.arch = *device->arch,
                  .device = device->name,
                  .op = op,
                  .name = bench_case.name,
                  .numerics = base::NumericsName(numerics),
                  .evidence = TimeEvidence(),
                  .refusal = refusal};
  if (!refusal.empty()) return row;
  LOCKSTEP_RETURN_IF_ERROR(conformance::UseDevice(row.arch).status());
  const std::vector<BenchOperator> operators = Operators();
  const Contender library =
      std::ranges::find(operators, op, &BenchOperator::name)->Library(row.arch, numerics);
  absl::StatusOr<TimedRun> ours =
      TimeAndCheck(library, bench_case.problem, *device, for_ours, kCheckBudget);
  if (absl::IsUnimplemented(ours.status())) {
    row.refusal = std::string(ours.status().message());
    return row;
  }
  LOCKSTEP_ASSIGN_OR_RETURN(row.ours, std::move(ours));
  const Work work = WorkOf(bench_case.problem, row.arch, numerics);
  row.multiplications = work.multiplications;
  for_peers.megahertz = row.ours.timing.Megahertz();
  row.limit_cycles = LimitCycles(work, *device, *for_peers.megahertz);
  LOCKSTEP_RETURN_IF_ERROR(AddPeer(*this, sources, for_peers, row));
  return row;
}

}  // namespace lockstep::bench
