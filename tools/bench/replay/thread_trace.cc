#include "tools/bench/replay/thread_trace.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "common/runtime/status_macros.h"
#include "tools/base/errors.h"
#include "tools/base/files.h"
#include "tools/base/strict_json.h"
#include "tools/sim/isa/opcode.h"
#include "tools/sim/program.h"

namespace lockstep::bench {
namespace {

constexpr int kTurnCycles = 4;
constexpr int64_t kLastCycle = int64_t{1} << 40;
// A workgroup's waves start a turn apart, and the next workgroup of a unit far later.
constexpr int64_t kLongestGapInWorkgroup = 32;

absl::StatusOr<nlohmann::json> ReadJson(const std::string& path) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string text, base::ReadFile(path, kMaxThreadTraceFileBytes));
  return base::ParseJsonObject(text, path, kMaxThreadTraceFileBytes);
}

// The number that follows `prefix` in the text, or `fallback`.
int NumberAfter(const std::string& text, const std::string& prefix, int fallback) {
  const size_t at = text.find(prefix);
  if (at == std::string::npos) return fallback;
  const std::string rest = text.substr(at + prefix.size());
  int number = 0;
  return absl::SimpleAtoi(rest.substr(0, rest.find(')')), &number) ? number : fallback;
}

// Program control keeps its argument in the encoding, which a trace has only as text.
sim::Instruction Decoded(const std::string& text) {
  const std::string mnemonic = text.substr(0, text.find(' '));
  const bool is_wait = mnemonic == "s_waitcnt";
  sim::Instruction instruction = {.text = text};
  constexpr int kFirstAccumulator = 256;
  sim::Decode(is_wait ? mnemonic : text, Arch::kGfx950, kFirstAccumulator, instruction);
  const int loads = NumberAfter(text, "vmcnt(", 63) & 63;
  instruction.immediate =
      is_wait ? (loads & 15) | (loads >> 4 << 14) | ((NumberAfter(text, "lgkmcnt(", 15) & 15) << 8)
              : NumberAfter(text, " ", 0);
  return instruction;
}

struct PlacedWave {
  int64_t begin;
  int simd;
  TracedWave steps;
};

// Throws the JSON library's exceptions.
absl::StatusOr<PlacedWave> WaveOf(const nlohmann::json& wave,
                                  const std::vector<sim::Instruction>& program) {
  PlacedWave placed = {wave.at("begin").get<int64_t>(), wave.at("simd").get<int>()};
  if (placed.begin < 0 || placed.begin > kLastCycle) return base::Invalid("begin is out of range");
  for (const nlohmann::json& entry : wave.at("instructions")) {
    const auto [cycle, stall, index] = std::array{
        entry.at(0).get<int64_t>(), entry.at(2).get<int64_t>(), entry.at(4).get<int64_t>()};
    if (index < 0 || index >= std::ssize(program) || std::min(cycle, stall) < 0 ||
        std::max(cycle, stall) > kLastCycle) {
      return base::Invalid("instruction ", placed.steps.size(), " has a number out of range");
    }
    if (!placed.steps.empty() && cycle < placed.steps.back().ready) {
      return base::Invalid("instruction ", placed.steps.size(), " comes before the one above it");
    }
    const sim::Instruction& instruction = program[index];
    if (instruction.opcode == nullptr) {
      return base::Invalid("the simulator cannot decode ", base::Quoted(instruction.text));
    }
    // For waits and their like, the trace counts the instruction's own turns as a stall.
    const bool is_control = instruction.opcode->unit == sim::Unit::kControl;
    const int64_t own =
        kTurnCycles * (instruction.opcode->traits.is_nop ? (instruction.immediate & 15) + 1
                       : is_control                      ? 1
                                                         : 0);
    placed.steps.push_back(
        {static_cast<uint32_t>(index), cycle, cycle + std::max<int64_t>(0, stall - own)});
  }
  if (placed.steps.empty()) return base::Invalid("the wave has no instructions");
  return placed;
}

TracedUnit UnitOf(std::vector<PlacedWave> waves) {
  std::ranges::stable_sort(waves, {}, &PlacedWave::begin);
  TracedUnit unit;
  for (auto first = waves.begin(); first != waves.end();) {
    auto end = first + 1;
    while (end != waves.end() && end->begin - end[-1].begin <= kLongestGapInWorkgroup) ++end;
    std::ranges::stable_sort(first, end, {}, &PlacedWave::simd);
    unit.emplace_back();
    for (; first != end; ++first) unit.back().push_back(std::move(first->steps));
  }
  return unit;
}

}  // namespace

absl::StatusOr<ThreadTrace> ReadThreadTrace(const std::string& directory) {
  ThreadTrace trace;
  std::string path = directory + "/code.json";
  try {
    LOCKSTEP_ASSIGN_OR_RETURN(const nlohmann::json code, ReadJson(path));
    for (const nlohmann::json& line : code.at("code"))
      trace.program.push_back(Decoded(line.at(0).get<std::string>()));

    if (trace.program.empty()) return base::Invalid(path, " has no instructions");

    std::set<std::string> names;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(directory, error))
      names.insert(entry.path().filename());
    std::map<std::pair<std::string, int>, std::vector<PlacedWave>> units;
    int64_t steps = 0;
    const std::regex wave_file(R"(se\d+_sm\d+_sl\d+_wv\d+\.json)");
    for (const std::string& name : names) {
      if (!std::regex_match(name, wave_file)) continue;
      path = absl::StrCat(directory, "/", name);
      LOCKSTEP_ASSIGN_OR_RETURN(const nlohmann::json file, ReadJson(path));
      absl::StatusOr<PlacedWave> wave = WaveOf(file.at("wave"), trace.program);
      if (!wave.ok()) return base::Invalid(path, ": ", wave.status().message());
      steps += std::ssize(wave->steps);
      if (steps > kMaxThreadTraceSteps) {
        return base::Invalid(directory, " has more than ", kMaxThreadTraceSteps, " instructions");
      }
      units[{file.at("name"), file.at("wave").at("cu")}].push_back(*std::move(wave));
    }
    for (auto& [place, waves] : units) trace.units.push_back(UnitOf(std::move(waves)));
  } catch (const nlohmann::json::exception& error) {
    return base::Invalid(path, " is not part of a thread trace: ", error.what());
  }
  if (trace.units.empty()) return base::Invalid(directory, " has no wave, as se*.json");
  return trace;
}

}  // namespace lockstep::bench
