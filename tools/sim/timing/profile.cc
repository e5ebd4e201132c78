#include "tools/sim/timing/profile.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace lockstep::sim {
namespace {

// Cycles by cause. Those that an instruction takes to issue count under Stall::kNone.
struct Account {
  std::array<double, kStalls> cycles = {};
  int64_t executions = 0;

  void Add(const IssueEvent& event) {
    ++executions;
    cycles[0] += static_cast<double>(event.passed - event.issued);
    cycles[static_cast<size_t>(event.stall)] += static_cast<double>(event.issued - event.ready);
  }
  [[nodiscard]] double Total() const { return std::reduce(cycles.begin(), cycles.end()); }
};

std::string NameOf(size_t stall) { return std::string(StallName(static_cast<Stall>(stall))); }

std::string Heading(const Dispatch& dispatch, const Sample& sample, const ChipTiming& timing) {
  std::string text = absl::StrFormat(
      "%s on %s, modelled\n"
      "  %.0f cycles, %.0f of them to launch; %.0f MHz (%s work)\n"
      "  %d workgroups, %d per CU, %.2f rounds; %d run in full\n"
      "  matrix units busy %.1f%% of the launch, %.1f%% of the middle of the longest workgroup\n"
      "  %.1f MB through L2, where %.0f%% of the reads hit; %.1f MB beyond it\n",
      dispatch.kernel->name, std::string(sample.device->name), timing.cycles, timing.launch_cycles,
      timing.megahertz, std::string(WorkKindName(timing.kind)), sample.workgroups, sample.occupancy,
      timing.rounds, sample.specimens.size(), 100 * timing.matrix_busy,
      100 * timing.steady_matrix_busy, timing.l2_bytes / 1e6, 100 * timing.l2_hit_share,
      timing.bytes_moved / 1e6);
  for (const char* doubt : sample.doubts) absl::StrAppendFormat(&text, "  In doubt: %s.\n", doubt);
  return text;
}

}  // namespace

std::string FormatProfile(const Dispatch& dispatch, const Sample& sample, const ChipTiming& timing,
                          std::span<const IssueEvent> events) {
  const std::span<const Instruction> program = dispatch.program->Instructions();
  std::vector<Account> accounts(program.size());
  Account all;
  for (const IssueEvent& event : events) {
    accounts[event.instruction].Add(event);
    all.Add(event);
  }
  const Trace& trace = sample.Longest().trace;
  std::string text = Heading(dispatch, sample, timing);
  absl::StrAppendFormat(&text, "\nThe waves of workgroup (%s) spend their cycles on:\n",
                        absl::StrJoin(dispatch.WorkgroupId(trace.workgroup), ", "));
  for (size_t stall = 0; stall < kStalls; ++stall) {
    if (all.cycles[stall] == 0) continue;
    absl::StrAppendFormat(&text, "  %5.1f%%  %s\n", 100 * all.cycles[stall] / all.Total(),
                          NameOf(stall));
  }
  text += "\n     pc     runs   share  cycles  conflicts  main stall    instruction\n";
  for (size_t index = 0; index < program.size(); ++index) {
    const Account& account = accounts[index];
    if (account.executions == 0) continue;
    const auto runs = static_cast<double>(account.executions);
    const auto* worst = std::max_element(account.cycles.begin() + 1, account.cycles.end());
    absl::StrAppendFormat(
        &text, "%#7x %8d %6.2f%% %7.1f %10.1f  %-12s  %s\n", program[index].offset,
        account.executions, 100 * account.Total() / all.Total(), account.Total() / runs,
        trace.conflicts[index] / runs, *worst < runs ? "" : NameOf(worst - account.cycles.begin()),
        program[index].text);
  }
  return text;
}

std::string FormatTimeline(const Dispatch& dispatch, const Sample& sample, const ChipTiming& timing,
                           std::span<const IssueEvent> events) {
  constexpr size_t kMostSteps = 200'000;
  constexpr int kFirstMatrixTrack = 100;
  std::vector<std::string> records;
  const auto name_track = [&](int track, const std::string& name) {
    records.push_back(absl::StrFormat(
        R"({"ph":"M","pid":1,"tid":%d,"name":"thread_name","args":{"name":"%s"}})", track, name));
  };
  // Whole nanoseconds, so that rounding cannot make neighbours overlap.
  const auto nanoseconds = [&](Cycle cycle) {
    return std::round(static_cast<double>(cycle) * 1000 / timing.megahertz);
  };
  const auto add_slice = [&](int track, const std::string& name, Cycle from, Cycle to,
                             uint32_t pc) {
    if (from == to) return;
    records.push_back(absl::StrFormat(
        R"({"ph":"X","pid":1,"tid":%d,"name":"%s","ts":%.3f,"dur":%.3f,"args":{"pc":%d,"cycles":%d}})",
        track, name, nanoseconds(from) / 1000, (nanoseconds(to) - nanoseconds(from)) / 1000, pc,
        to - from));
  };
  records.emplace_back(R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"modelled"}})");
  for (int wave = 0; wave < dispatch.WavesPerWorkgroup(); ++wave) {
    name_track(wave + 1, absl::StrFormat("wave %d", wave));
  }
  for (int simd = 0; simd < kSimdsPerCu; ++simd) {
    name_track(kFirstMatrixTrack + simd, absl::StrFormat("matrix unit %d", simd));
  }
  for (const IssueEvent& event : events.first(std::min(events.size(), kMostSteps))) {
    const Instruction& instruction = dispatch.program->Instructions()[event.instruction];
    const uint32_t pc = instruction.offset;
    add_slice(event.wave + 1, "stall: " + NameOf(static_cast<size_t>(event.stall)), event.ready,
              event.issued, pc);
    add_slice(event.wave + 1, instruction.mnemonic, event.issued, event.passed, pc);
    add_slice(kFirstMatrixTrack + event.simd, instruction.mnemonic, event.issued,
              event.issued + sample.operations[event.instruction].matrix_cycles, pc);
  }
  return "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" + absl::StrJoin(records, ",\n") +
         "\n]}\n";
}

}  // namespace lockstep::sim
