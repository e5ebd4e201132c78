#include "tools/inspect/instruction_mix.h"

#include <array>
#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tools/sim/isa/disassembler.h"

namespace lockstep::inspect {
namespace {

using enum Kind;

// The first match decides.
constexpr auto kPrefixes = std::to_array<std::pair<std::string_view, Kind>>({
    {"v_mfma", kMatrix},
    {"v_smfmac", kMatrix},
    {"v_wmma", kMatrix},
    {"v_swmmac", kMatrix},
    {"v_exp_", kTranscendental},
    {"v_log_", kTranscendental},
    {"v_rcp_", kTranscendental},
    {"v_rsq_", kTranscendental},
    {"v_sqrt_", kTranscendental},
    {"v_sin_", kTranscendental},
    {"v_cos_", kTranscendental},
    {"v_tanh_", kTranscendental},
    {"v_s_", kTranscendental},
    {"v_nop", kNop},
    {"v_", kVector},
    {"ds_", kLds},
    {"scratch_", kScratch},
    {"s_branch", kBranch},
    {"s_cbranch", kBranch},
    {"s_wait", kWait},
    {"s_barrier", kBarrier},
    {"s_nop", kNop},
    {"s_delay_alu", kNop},
    {"s_clause", kNop},
    {"s_", kScalar},
    {".long", kUndecoded},
});

}  // namespace

std::string_view KindName(Kind kind) {
  constexpr std::array<std::string_view, kKinds> kNames = {
      "matrix", "vector", "transcendental", "LDS",     "memory", "scratch",
      "scalar", "branch", "wait",           "barrier", "no-op",  "undecoded"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view Mnemonic(const sim::DisassembledLine& line) {
  std::string_view name = std::string_view(line.text).substr(0, line.text.find(' '));
  for (const std::string_view suffix : {"_dpp", "_sdwa", "_e32", "_e64"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return name;
}

Kind KindOf(const sim::DisassembledLine& line) {
  for (const auto& [prefix, kind] : kPrefixes) {
    if (line.text.starts_with(prefix)) return kind;
  }
  return kMemory;
}

InstructionMix::InstructionMix(std::span<const sim::DisassembledLine> lines)
    : total_(static_cast<int>(lines.size())) {
  for (const sim::DisassembledLine& line : lines) {
    std::string name(Mnemonic(line));
    if (line.text.ends_with(" lds")) name += " lds";
    ++mnemonics_.at(static_cast<size_t>(KindOf(line)))[name];
  }
}

int InstructionMix::Count(Kind kind) const {
  int total = 0;
  for (const auto& [name, count] : Mnemonics(kind)) total += count;
  return total;
}

double InstructionMix::PerMatrixInstruction() const {
  const int matrix = Count(kMatrix);
  if (matrix == 0) return std::numeric_limits<double>::infinity();
  return static_cast<double>(total_) / matrix;
}

}  // namespace lockstep::inspect
