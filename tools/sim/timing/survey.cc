#include "tools/sim/timing/survey.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <numeric>

#include "tools/sim/launch.h"

namespace lockstep::sim {
namespace {

// These bound the time that a survey takes.
constexpr double kInstructionBudget = 1 << 26;
constexpr double kLineBudget = 1 << 20;
constexpr uint64_t kFewestWorkgroups = 256;
constexpr uint64_t kMostWorkgroups = 2048;
constexpr uint64_t kMostRounds = 3;

// A vector load into registers may fetch a length or a page number, unless it is wide.
bool OnlyMovesData(const Instruction& instruction) {
  const Unit unit = instruction.opcode->unit;
  if (unit != Unit::kVectorMemory) return unit == Unit::kTensor;
  return instruction.operands.empty() || !instruction.operands[0].is_written ||
         instruction.operands[0].count > 3;
}

Skip SkipOf(const Instruction& instruction, Role role, bool wants_reads) {
  if (instruction.opcode == nullptr) return Skip::kNone;
  if (role == Role::kFalseComparison) return Skip::kAsFalse;
  if (role == Role::kTrueComparison) return Skip::kAsTrue;
  return role == Role::kPayload || (!wants_reads && OnlyMovesData(instruction)) ? Skip::kPlain
                                                                                : Skip::kNone;
}

std::vector<Skip> Skipped(const Dispatch& dispatch, std::span<const Role> roles, bool wants_reads) {
  std::vector<Skip> skipped;
  for (const Instruction& instruction : dispatch.program->Instructions())
    skipped.push_back(SkipOf(instruction, roles[skipped.size()], wants_reads));
  return skipped;
}

class WorkCounter : public Observer {
 public:
  void OnInstruction(const Wave& wave, const Instruction& /*instruction*/) override {
    work = static_cast<double>(wave.InstructionsRun());
  }

  double work = 0;
};

// A line that missed L1, and how far its wave had got.
struct TimedLine {
  uint64_t time;
  uint64_t line;
};

class LineCollector : public Observer {
 public:
  LineCollector(const Dispatch& dispatch, uint64_t start)
      : memory_(*dispatch.memory),
        start_(start),
        l1_(CoreTimingOf(dispatch.device->arch).l1_bytes) {}

  void OnInstruction(const Wave& wave, const Instruction& /*instruction*/) override {
    now_ = start_ + wave.InstructionsRun();
  }

  void OnGlobalAccess(uint64_t address, uint32_t bytes, bool is_write) override {
    if (is_write) return;
    for (uint64_t line = address / kCacheLineBytes; line <= (address + bytes - 1) / kCacheLineBytes;
         ++line) {
      if (std::exchange(last_line_, line) != line && !l1_.Access(line))
        lines.push_back({now_, line});
    }
    if (region_.Contains(address, bytes)) return;
    region_ = *memory_.Find(address, bytes);
    allocations[region_.address] = region_.size;
  }

  std::vector<TimedLine> lines;
  std::map<uint64_t, uint64_t> allocations;

 private:
  const AddressSpace& memory_;
  uint64_t start_;
  Cache l1_;
  uint64_t now_ = 0;
  uint64_t last_line_ = 0;
  Region region_;
};

// Skipped instructions leave junk, which may lead a workgroup astray. That is no fault of the
// kernel.
template <typename Follower>
bool Survey(const Dispatch& dispatch, const RunOptions& options,
            const std::vector<uint64_t>& numbers, std::deque<Follower>& followers) {
  const auto observer = [&](uint64_t number) {
    return &followers[std::ranges::lower_bound(numbers, number) - numbers.begin()];
  };
  return RunSample(dispatch, options, numbers, observer).ok();
}

}  // namespace

std::vector<SurveyedWork> SurveyWork(const Dispatch& dispatch, std::span<const Role> roles,
                                     const Trace& longest) {
  const uint64_t total = Volume(dispatch.grid);
  const uint64_t count =
      std::min(total, std::clamp(static_cast<uint64_t>(kInstructionBudget / longest.Work()),
                                 kFewestWorkgroups, kMostWorkgroups));
  // One from each stretch, at a scattered place, so as not to keep step with the grid's dimensions.
  std::vector<uint64_t> numbers;
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t first = i * total / count;
    const uint64_t length = ((i + 1) * total / count) - first;
    numbers.push_back(first + ((i * 0x9E3779B97F4A7C15 >> 40) % length));
  }
  const std::vector<Skip> skipped = Skipped(dispatch, roles, /*wants_reads=*/false);
  const RunOptions options = {.instruction_limit = 1 << 22,
                              .addresses_only = true,
                              .first_wave_only = true,
                              .skipped = skipped};
  std::deque<WorkCounter> counters(count);
  if (!Survey(dispatch, options, numbers, counters)) return {};
  // A branch on a skipped result, such as a softmax's rare rescaling, always goes the same
  // way. So lengths are scaled until the traced workgroup has its true one.
  std::deque<WorkCounter> traced(1);
  if (!Survey(dispatch, options, {longest.workgroup}, traced)) return {};
  std::vector<SurveyedWork> surveyed;
  surveyed.reserve(count);
  for (uint64_t i = 0; i < count; ++i) {
    surveyed.push_back({numbers[i], counters[i].work * longest.Work() / traced[0].work});
  }
  return surveyed;
}

Reuse SurveyReuse(const Dispatch& dispatch, std::span<const Role> roles, const Trace& longest) {
  const Device& device = *dispatch.device;
  const uint64_t resident = Occupancy(dispatch) * device.compute_units / device.xcds;
  const uint64_t members = Volume(dispatch.cluster);
  const double lines = std::max(1.0, longest.l1_miss_bytes / kCacheLineBytes);
  const double instructions = longest.Work() * dispatch.WavesPerWorkgroup();
  // In rounds of workgroups. Below 1, only the start of the first round is replayed.
  const double affordable =
      std::min(kLineBudget / lines, kInstructionBudget / instructions) / resident;
  const uint64_t rounds = std::clamp<uint64_t>(affordable, 1, kMostRounds);

  std::vector<uint64_t> numbers;
  std::deque<LineCollector> collectors;
  for (uint64_t i = 0; i < rounds * resident; ++i) {
    const uint64_t number = (i / members * members * device.xcds) + (i % members);
    if (number >= Volume(dispatch.grid)) break;
    numbers.push_back(number);
    collectors.emplace_back(dispatch, (i / resident) << 32);
  }
  const std::vector<Skip> skipped = Skipped(dispatch, roles, /*wants_reads=*/true);
  const RunOptions options = {
      .instruction_limit = static_cast<uint64_t>(longest.Work() * affordable) + 1,
      .addresses_only = true,
      .skipped = skipped};
  const bool is_whole = Survey(dispatch, options, numbers, collectors);
  if (!is_whole) {
    // How far the others had got when one went astray is a matter of the host's timing.
    collectors.clear();
    for (const uint64_t number : numbers) {
      collectors.emplace_back(dispatch, (collectors.size() / resident) << 32);
      const auto observer = [&](uint64_t) { return &collectors.back(); };
      if (!RunSample(dispatch, options, std::array{number}, observer).ok()) break;
    }
  }

  std::vector<TimedLine> reads;
  std::map<uint64_t, uint64_t> allocations;
  for (LineCollector& collector : collectors) {
    reads.insert(reads.end(), collector.lines.begin(), collector.lines.end());
    allocations.merge(collector.allocations);
  }
  std::ranges::sort(reads, {},
                    [](const TimedLine& each) { return std::pair(each.time, each.line); });
  Cache l2(MemoryTimingOf(device).l2_bytes);
  double hits = 0;
  for (const TimedLine& read : reads) hits += l2.Access(read.line) ? 1 : 0;
  Reuse reuse = {.l2_hit_share = hits / std::max<size_t>(1, reads.size()), .is_whole = is_whole};
  for (const auto& [address, size] : allocations)
    reuse.allocated_bytes += static_cast<double>(size);
  return reuse;
}

}  // namespace lockstep::sim
