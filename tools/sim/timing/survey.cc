#include "tools/sim/timing/survey.h"

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <tuple>

#include "tools/sim/launch.h"

namespace lockstep::sim {
namespace {

// These bound the time that a census takes.
constexpr uint64_t kInstructionsPerPass = 1 << 25;
constexpr uint64_t kLongestPath = 1 << 24;
constexpr size_t kFewestWorkgroups = 256;

// A vector load into registers may fetch a length or a page number, unless it is wide and in a
// loop.
bool OnlyMovesData(const Instruction& instruction, Role role) {
  const Unit unit = instruction.opcode->unit;
  if (unit != Unit::kVectorMemory) return unit == Unit::kTensor;
  return instruction.operands.empty() || !instruction.operands[0].is_written ||
         (instruction.operands[0].count > 3 && role != Role::kControl);
}

Skip SkipOf(const Instruction& instruction, Role role, bool wants_reads) {
  if (instruction.opcode == nullptr) return Skip::kNone;
  if (role == Role::kFalseComparison) return Skip::kAsFalse;
  if (role == Role::kTrueComparison) return Skip::kAsTrue;
  return role == Role::kPayload || (!wants_reads && OnlyMovesData(instruction, role)) ? Skip::kPlain
                                                                                      : Skip::kNone;
}

std::vector<Skip> Skipped(const Dispatch& dispatch, std::span<const Role> roles, bool wants_reads) {
  std::vector<Skip> skipped;
  for (const Instruction& instruction : dispatch.program->Instructions())
    skipped.push_back(SkipOf(instruction, roles[skipped.size()], wants_reads));
  return skipped;
}

class PathFollower : public Observer {
 public:
  explicit PathFollower(const Dispatch& dispatch)
      : program_(dispatch.program->Instructions().data()) {}

  // Branches are never skipped, so all that ran since the last one lies right before this one.
  void OnInstruction(const Wave& wave, const Instruction& instruction) override {
    if (instruction.opcode->unit != Unit::kBranch) return;
    const uint32_t end = &instruction - program_ + 1;
    const uint64_t before = std::exchange(counted_, wave.InstructionsRun());
    path.Add(end - (counted_ - before), end);
    has_ended = instruction.mnemonic == "s_endpgm";
  }

  Path path;
  bool has_ended = false;

 private:
  const Instruction* program_;
  uint64_t counted_ = 0;
};

// A line that missed L1, and how far its wave had got.
struct TimedLine {
  uint64_t time;
  uint64_t line;
  size_t reader = 0;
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

std::optional<std::deque<PathFollower>> FollowPaths(const Dispatch& dispatch,
                                                    std::span<const Role> roles,
                                                    const std::vector<uint64_t>& numbers,
                                                    uint64_t instruction_limit) {
  const std::vector<Skip> skipped = Skipped(dispatch, roles, /*wants_reads=*/false);
  const RunOptions options = {.instruction_limit = instruction_limit,
                              .addresses_only = true,
                              .first_wave_only = true,
                              .skipped = skipped};
  std::deque<PathFollower> followers(numbers.size(), PathFollower(dispatch));
  if (!Survey(dispatch, options, numbers, followers)) return std::nullopt;
  return followers;
}

// One of part `index` of `parts` equal parts of `total`, at a scattered place, so as not to keep
// step with the grid's dimensions.
uint64_t Scattered(uint64_t index, uint64_t parts, uint64_t total) {
  const auto start = [&](uint64_t part) { return ((part * total) + parts - 1) / parts; };
  return start(index) + ((index * 0x9E3779B97F4A7C15 >> 40) % (start(index + 1) - start(index)));
}

// A workgroup whose path is still open, and the entries of Census::cohort_of that it stands for.
struct Candidate {
  uint64_t number;
  std::vector<size_t> entries;
};

std::vector<Candidate> ThinnedOut(const std::vector<Candidate>& all) {
  const size_t count = std::max(kFewestWorkgroups, all.size() / 4);
  std::vector<Candidate> kept(count);
  for (size_t i = 0; i < count; ++i) kept[i].number = all[Scattered(i, count, all.size())].number;
  for (size_t i = 0; i < all.size(); ++i)
    std::ranges::copy(all[i].entries, std::back_inserter(kept[i * count / all.size()].entries));
  return kept;
}

}  // namespace

std::optional<Path> SurveyPath(const Dispatch& dispatch, std::span<const Role> roles,
                               uint64_t workgroup) {
  const auto followers = FollowPaths(dispatch, roles, {workgroup}, kLongestPath);
  if (!followers || !followers->front().has_ended) return std::nullopt;
  return followers->front().path;
}

// Each pass follows the workgroups that outlasted the one before, and further. So a few long ones
// are found among many short ones. Only where many are long do some stand for others.
std::optional<Census> TakeCensus(const Dispatch& dispatch, std::span<const Role> roles,
                                 uint64_t most, uint64_t least_instructions) {
  const uint64_t total = Volume(dispatch.grid);
  const uint64_t count = std::min(total, most);
  Census census = {.workgroups = total, .cohort_of = std::vector<size_t>(count)};
  std::map<Path, size_t> known;
  const auto settle = [&](const Candidate& candidate, const Path& path) {
    const auto [cohort, is_new] = known.emplace(path, known.size());
    if (is_new) census.cohorts.push_back({path, candidate.number});
    for (const size_t entry : candidate.entries) census.cohort_of[entry] = cohort->second;
    census.cohorts[cohort->second].workgroups +=
        static_cast<double>(candidate.entries.size() * total) / static_cast<double>(count);
  };

  std::vector<Candidate> open;
  open.reserve(count);
  for (size_t i = 0; i < count; ++i) open.push_back({Scattered(i, count, total), {i}});
  while (!open.empty()) {
    const bool is_last = open.size() <= kFewestWorkgroups;
    std::vector<uint64_t> numbers(open.size());
    std::ranges::transform(open, numbers.begin(), &Candidate::number);
    const auto followers = FollowPaths(
        dispatch, roles, numbers,
        is_last ? kLongestPath : std::max(least_instructions, kInstructionsPerPass / open.size()));
    if (!followers) return std::nullopt;
    std::vector<Candidate> longer;
    for (size_t i = 0; const PathFollower& follower : *followers) {
      const Candidate& candidate = open[i++];
      follower.has_ended ? settle(candidate, follower.path) : longer.push_back(candidate);
    }
    if (is_last && !longer.empty()) return std::nullopt;
    const bool is_slow = longer.size() > std::max(kFewestWorkgroups, open.size() / 2);
    open = is_slow ? ThinnedOut(longer) : std::move(longer);
  }
  return census;
}

Reuse SurveyReuse(const Dispatch& dispatch, std::span<const Role> roles,
                  const std::vector<uint64_t>& numbers, uint64_t side_by_side,
                  uint64_t instruction_limit) {
  const std::vector<Skip> skipped = Skipped(dispatch, roles, /*wants_reads=*/true);
  const RunOptions options = {
      .instruction_limit = instruction_limit, .addresses_only = true, .skipped = skipped};
  std::deque<LineCollector> collectors;
  const auto add_collector = [&] {
    collectors.emplace_back(dispatch, (collectors.size() / side_by_side) << 32);
  };
  while (collectors.size() < numbers.size()) add_collector();
  Reuse reuse = {.reads = std::vector<L2Reads>(numbers.size()),
                 .is_whole = Survey(dispatch, options, numbers, collectors)};
  if (!reuse.is_whole) {
    // How far the others had got when one went astray is a matter of the host's timing.
    collectors.clear();
    for (const uint64_t number : numbers) {
      add_collector();
      const auto observer = [&](uint64_t) { return &collectors.back(); };
      if (!RunSample(dispatch, options, std::array{number}, observer).ok()) break;
    }
  }

  std::vector<TimedLine> reads;
  for (size_t reader = 0; LineCollector& collector : collectors) {
    for (const TimedLine& read : collector.lines) reads.push_back({read.time, read.line, reader});
    reuse.allocations.merge(collector.allocations);
    ++reader;
  }
  std::ranges::sort(
      reads, {}, [](const TimedLine& each) { return std::tie(each.time, each.line, each.reader); });
  Cache l2(MemoryTimingOf(*dispatch.device).l2_bytes);
  // Those that read a line at the same time share its miss.
  for (auto first = reads.begin(); first != reads.end();) {
    const auto end = std::find_if(first, reads.end(), [&](const TimedLine& each) {
      return each.time != first->time || each.line != first->line;
    });
    const double hit = l2.Access(first->line) ? 1 : 1 - (1 / static_cast<double>(end - first));
    for (; first != end; ++first) {
      ++reuse.reads[first->reader].lines;
      reuse.reads[first->reader].hits += hit;
    }
  }
  return reuse;
}

}  // namespace lockstep::sim
