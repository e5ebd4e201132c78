#include "tools/sim/timing/sample.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/sim/launch.h"

namespace lockstep::sim {
namespace {

absl::Status Record(const Dispatch& dispatch, const Switches& switches,
                    const std::vector<uint64_t>& numbers, std::vector<Role>& roles,
                    std::vector<Trace>& traces) {
  // One after another: where workgroups meet in memory, as on a counter of finished parts, what
  // each does depends on which came first.
  for (const uint64_t number : numbers) {
    Recorder recorder(dispatch, switches, number);
    absl::Status status =
        RunSample(dispatch, {}, std::array{number}, [&](uint64_t) { return &recorder; });
    if (!status.ok()) return status;
    traces.push_back(recorder.TakeTrace());
    std::ranges::transform(roles, recorder.Roles(), roles.begin(), std::ranges::max);
  }
  std::ranges::sort(traces, {},
                    [](const Trace& each) { return std::pair(each.Work(), each.workgroup); });
  return absl::OkStatus();
}

// The shortest, the median and the longest workgroup, unless a trace is of much the same length.
std::vector<uint64_t> Unrepresented(std::vector<SurveyedWork> work,
                                    const std::vector<Trace>& traces) {
  if (work.empty()) return {};
  std::ranges::sort(work, {},
                    [](const SurveyedWork& each) { return std::pair(each.work, each.workgroup); });
  std::vector<SurveyedWork> known;
  known.reserve(traces.size());
  for (const Trace& trace : traces) known.push_back({trace.workgroup, trace.Work()});
  std::vector<uint64_t> numbers;
  for (const SurveyedWork& wanted : {work.back(), work.front(), work[work.size() / 2]}) {
    constexpr double kTolerance = 0.02;
    const auto stands_for_it = [&](const SurveyedWork& other) {
      return other.workgroup == wanted.workgroup ||
             std::abs(other.work - wanted.work) <= kTolerance * wanted.work;
    };
    if (std::ranges::any_of(known, stands_for_it)) continue;
    known.push_back(wanted);
    numbers.push_back(wanted.workgroup);
  }
  return numbers;
}

}  // namespace

absl::StatusOr<Sample> TakeSample(const Dispatch& dispatch, const Switches& switches) {
  Sample sample = {.device = dispatch.device,
                   .workgroups = Volume(dispatch.grid),
                   .occupancy = Occupancy(dispatch),
                   .cluster_size = static_cast<int>(Volume(dispatch.cluster)),
                   .operations = OperationsOf(*dispatch.program, dispatch.device->arch, switches)};
  std::vector<Role> roles(sample.operations.size(), Role::kNotSeen);
  std::vector<uint64_t> ends = {0};
  if (sample.workgroups > 1) ends.push_back(sample.workgroups - 1);
  absl::Status status = Record(dispatch, switches, ends, roles, sample.traces);
  if (!status.ok()) return status;
  sample.work = SurveyWork(dispatch, roles, sample.Longest());
  status =
      Record(dispatch, switches, Unrepresented(sample.work, sample.traces), roles, sample.traces);
  if (!status.ok()) return status;
  sample.reuse = SurveyReuse(dispatch, roles, sample.Longest());
  return sample;
}

}  // namespace lockstep::sim
