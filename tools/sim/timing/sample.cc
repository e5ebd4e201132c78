#include "tools/sim/timing/sample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "tools/sim/launch.h"

namespace lockstep::sim {
namespace {

using Cohort = Census::Cohort;

constexpr size_t kMostSpecimens = 7;
constexpr double kSamePath = 0.01;  // As a distance.

// Roughly its share of the time. Even an empty workgroup waits for memory once or twice.
double WeightOf(const Cohort& cohort) {
  constexpr double kFixedInstructions = 300;
  return cohort.workgroups * (cohort.path.Instructions() + kFixedInstructions);
}

size_t Nearest(const std::vector<Specimen>& specimens, const Path& path) {
  // Of equally near ones the first counts, since the last may be an edge tile that moves less.
  return std::ranges::min_element(
             specimens, {}, [&](const Specimen& each) { return each.path.DistanceTo(path); }) -
         specimens.begin();
}

// The cohort that most needs a specimen of its own, or null if all are served well enough.
const Cohort* Unrepresented(const Sample& sample) {
  const std::vector<Cohort>& cohorts = sample.census.cohorts;
  std::vector<double> distances;
  double total = 0;
  for (const Cohort& cohort : cohorts) {
    const Path& nearest = sample.specimens[Nearest(sample.specimens, cohort.path)].path;
    distances.push_back(nearest.DistanceTo(cohort.path));
    total += WeightOf(cohort);
  }
  const auto longest = std::ranges::max_element(
      cohorts, {}, [](const Cohort& each) { return each.path.Instructions(); });
  if (distances[longest - cohorts.begin()] > kSamePath) return &*longest;

  constexpr double kLargeShare = 0.1;
  constexpr double kLeastGain = 0.08;
  constexpr double kCandidates = 64;
  const Cohort* best = nullptr;
  double best_gain = kLeastGain * total;
  double since_candidate = 0;
  for (size_t i = 0; const Cohort& candidate : cohorts) {
    if (distances[i++] <= kSamePath) continue;
    if (WeightOf(candidate) >= kLargeShare * total) return &candidate;
    since_candidate += WeightOf(candidate);
    if (since_candidate < total / kCandidates) continue;
    since_candidate = 0;
    double gain = 0;
    for (size_t j = 0; const Cohort& other : cohorts)
      gain +=
          WeightOf(other) * std::max(0.0, distances[j++] - candidate.path.DistanceTo(other.path));
    if (gain > best_gain) std::tie(best, best_gain) = std::pair(&candidate, gain);
  }
  return best;
}

// Bytes of device memory, as they were before a write.
struct Overwritten {
  uint8_t* place;
  std::vector<uint8_t> bytes;
};

class UndoingRecorder : public Recorder {
 public:
  // Nothing is kept if `log` is null.
  UndoingRecorder(const Dispatch& dispatch, const Switches& switches, uint64_t workgroup,
                  std::vector<Overwritten>* log)
      : Recorder(dispatch, switches, workgroup), memory_(*dispatch.memory), log_(log) {}

  void OnGlobalAccess(uint64_t address, uint32_t bytes, bool is_write) override {
    Recorder::OnGlobalAccess(address, bytes, is_write);
    if (!is_write || log_ == nullptr) return;
    uint8_t* place = memory_.Find(address, bytes)->At(address);
    log_->push_back({place, {place, place + bytes}});
  }

 private:
  const AddressSpace& memory_;
  std::vector<Overwritten>* log_;
};

class Sampler {
 public:
  Sampler(const Dispatch& dispatch, const Switches& switches, std::vector<Overwritten>* log)
      : dispatch_(dispatch),
        switches_(switches),
        log_(log),
        sample_{.device = dispatch.device,
                .workgroups = Volume(dispatch.grid),
                .occupancy = Occupancy(dispatch),
                .cluster_size = static_cast<int>(Volume(dispatch.cluster)),
                .operations = OperationsOf(dispatch.program->Instructions(), dispatch.device->arch,
                                           switches)},
        roles_(sample_.operations.size(), Role::kNotSeen) {}

  absl::StatusOr<Sample> Take() && {
    absl::Status status = Record(0);
    if (status.ok() && sample_.workgroups > 1) status = Record(sample_.workgroups - 1);
    if (!status.ok()) return status;
    if (!SurveyPaths()) {
      sample_.doubts.push_back("lengths depend on computed values, so all count as the longest");
      sample_.census = {sample_.workgroups, {{.workgroups = 1.0 * sample_.workgroups}}, {0}};
      sample_.specimen_of = {static_cast<size_t>(&sample_.Longest() - sample_.specimens.data())};
    } else if (status = RecordTypical(); !status.ok()) {
      return status;
    }
    if (DrawsTickets()) {
      sample_.doubts.push_back("workgroups draw their work from a counter, so one does it all");
    }
    SurveyL2();
    return std::move(sample_);
  }

 private:
  // One after another: where workgroups meet in memory, as on a counter of finished parts, what
  // each does depends on which came first.
  absl::Status Record(uint64_t number) {
    UndoingRecorder recorder(dispatch_, switches_, number, log_);
    absl::Status status =
        RunSample(dispatch_, {}, std::array{number}, [&](uint64_t) { return &recorder; });
    sample_.specimens.push_back({recorder.TakeTrace()});
    std::ranges::transform(roles_, recorder.Roles(), roles_.begin(), std::ranges::max);
    return status;
  }

  bool SurveyPaths() {
    // Where lengths lie in memory, any one workgroup may be far longer than the rest.
    const bool reads_lengths = std::ranges::any_of(sample_.specimens, [&](const Specimen& each) {
      return std::ranges::any_of(each.trace.waves.front(), [&](const Step& step) {
        return sample_.operations[step.instruction].unit == Unit::kScalarMemory && step.bytes > 0 &&
               !step.reads_arguments;
      });
    });
    const uint64_t most = reads_lengths ? 1 << 19 : 1 << 13;
    if (reads_lengths && sample_.workgroups > most)
      sample_.doubts.push_back("there are too many workgroups to find a few long ones");
    constexpr uint64_t kShortWorkgroup = 4096;
    std::optional<Census> census =
        TakeCensus(dispatch_, roles_, most, reads_lengths ? kShortWorkgroup : 0);
    if (!census) return false;
    std::vector<Path> paths;
    for (const Specimen& specimen : sample_.specimens) {
      std::optional<Path> path = SurveyPath(dispatch_, roles_, specimen.trace.workgroup);
      if (!path) return false;
      paths.push_back(*std::move(path));
    }
    for (size_t i = 0; i < paths.size(); ++i) sample_.specimens[i].path = std::move(paths[i]);
    sample_.census = *std::move(census);
    return true;
  }

  absl::Status RecordTypical() {
    while (sample_.specimens.size() < kMostSpecimens) {
      const Cohort* cohort = Unrepresented(sample_);
      if (cohort == nullptr) break;
      if (absl::Status status = Record(cohort->example); !status.ok()) return status;
      sample_.specimens.back().path = cohort->path;
    }
    for (const Cohort& cohort : sample_.census.cohorts)
      sample_.specimen_of.push_back(Nearest(sample_.specimens, cohort.path));
    return absl::OkStatus();
  }

  // The first workgroup has then used the counter up, and ends at once when it is surveyed.
  [[nodiscard]] bool DrawsTickets() const {
    const Specimen& first = sample_.specimens.front();
    const auto draws = std::ranges::count_if(first.trace.waves.front(), [&](const Step& step) {
      const Instruction& instruction = dispatch_.program->Instructions()[step.instruction];
      return instruction.modifiers.returns && step.is_write;
    });
    return draws > 2 && 2 * first.path.Instructions() < first.trace.Work();
  }

  // The workgroups that share an L2 with `start`, from it on, leaving out those that end at once.
  [[nodiscard]] std::vector<uint64_t> Neighbours(uint64_t start, const Specimen& specimen,
                                                 size_t count) const {
    const uint64_t members = sample_.cluster_size;
    std::vector<uint64_t> numbers;
    for (uint64_t i = 0; numbers.size() < count; ++i) {
      const uint64_t number = (start / members * members) +
                              (i / members * members * sample_.device->xcds) + (i % members);
      if (number >= sample_.workgroups) break;
      const Path& path = sample_.census.cohorts[sample_.census.CohortOf(number)].path;
      if (number == start || 10 * path.Instructions() >= specimen.path.Instructions())
        numbers.push_back(number);
    }
    return numbers;
  }

  // Follows workgroups from `start` on, at `effort` times the usual cost.
  void SurveyL2From(uint64_t start, const Specimen& specimen, double effort) {
    constexpr double kInstructionBudget = 1 << 26;
    constexpr double kLineBudget = 1 << 20;
    constexpr uint64_t kMostRounds = 3;
    const Device& device = *sample_.device;
    const Trace& trace = specimen.trace;
    const uint64_t resident = sample_.occupancy * device.compute_units / device.xcds;
    const double lines = std::max(1.0, trace.l1_miss_bytes / kCacheLineBytes);
    const double instructions = trace.Work() * dispatch_.WavesPerWorkgroup();
    // In rounds of workgroups. Below 1, only the start of the first round is replayed.
    const double affordable = effort *
                              std::min(kLineBudget / lines, kInstructionBudget / instructions) /
                              static_cast<double>(resident);
    const uint64_t rounds = std::clamp<uint64_t>(affordable, 1, kMostRounds);
    const std::vector<uint64_t> numbers = Neighbours(start, specimen, rounds * resident);
    Reuse reuse = SurveyReuse(dispatch_, roles_, numbers, resident,
                              static_cast<uint64_t>(trace.Work() * affordable) + 1);
    for (size_t i = 0; i < numbers.size(); ++i) {
      L2Reads& sum = l2_reads_[sample_.specimen_of[sample_.census.CohortOf(numbers[i])]];
      sum.lines += reuse.reads[i].lines;
      sum.hits += reuse.reads[i].hits;
    }
    allocations_.merge(reuse.allocations);
    is_l2_whole_ &= reuse.is_whole;
  }

  // From the launch's start, and then wherever workgroups of some weight have not yet been seen.
  void SurveyL2() {
    std::vector<double> weights(sample_.specimens.size());
    for (size_t i = 0; const Cohort& cohort : sample_.census.cohorts)
      weights[sample_.specimen_of[i++]] += WeightOf(cohort);
    l2_reads_.resize(weights.size());
    SurveyL2From(0, sample_.specimens[std::ranges::max_element(weights) - weights.begin()], 1);
    const double total = std::reduce(weights.begin(), weights.end());
    L2Reads all;
    for (size_t i = 0; const Specimen& specimen : sample_.specimens) {
      if (l2_reads_[i].lines == 0 && weights[i] >= 0.05 * total)
        SurveyL2From(specimen.trace.workgroup, specimen, 0.25);
      all.lines += l2_reads_[i].lines;
      all.hits += l2_reads_[i++].hits;
    }
    for (size_t i = 0; Specimen& specimen : sample_.specimens) {
      const L2Reads& reads = l2_reads_[i].lines > 0 ? l2_reads_[i] : all;
      specimen.l2_hit_share = reads.hits / std::max(1.0, reads.lines);
      ++i;
    }
    for (const auto& [address, size] : allocations_)
      sample_.allocated_bytes += static_cast<double>(size);
    if (!is_l2_whole_) {
      sample_.doubts.push_back("addresses depend on computed values, so L2 seems to serve less");
    }
  }

  const Dispatch& dispatch_;
  const Switches& switches_;
  std::vector<Overwritten>* log_;
  Sample sample_;
  std::vector<Role> roles_;
  std::vector<L2Reads> l2_reads_;  // By specimen.
  std::map<uint64_t, uint64_t> allocations_;
  bool is_l2_whole_ = true;
};

}  // namespace

absl::StatusOr<Sample> TakeSample(const Dispatch& dispatch, const Switches& switches,
                                  bool undoes_writes) {
  std::vector<Overwritten> log;
  absl::StatusOr<Sample> sample =
      Sampler(dispatch, switches, undoes_writes ? &log : nullptr).Take();
  for (; !log.empty(); log.pop_back()) std::ranges::copy(log.back().bytes, log.back().place);
  return sample;
}

}  // namespace lockstep::sim
