#include "conformance/machine_code/disassembly.h"

#include <regex.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "tools/sim/isa/instruction.h"

namespace lockstep::test {
namespace {

bool IsMatrix(const sim::Instruction& instruction) { return instruction.matrix_cycles > 0; }

int BranchDistance(const sim::Instruction& branch) {
  return 4 * static_cast<int16_t>(branch.immediate);
}

Instructions::iterator TargetOf(Instructions code, const sim::Instruction& branch) {
  return std::ranges::find(code, branch.offset + branch.size + BranchDistance(branch),
                           &sim::Instruction::offset);
}

}  // namespace

int CountMatches(Instructions code, const std::string& pattern) {
  // <regex> would take longer to compile than the rest of these tests.
  regex_t regex;
  if (regcomp(&regex, ("^" + pattern).c_str(), REG_EXTENDED | REG_NOSUB) != 0) std::abort();
  const auto count = std::ranges::count_if(code, [&](const sim::Instruction& instruction) {
    return regexec(&regex, instruction.text.c_str(), 0, nullptr, 0) == 0;
  });
  regfree(&regex);
  return static_cast<int>(count);
}

Instructions MainLoop(Instructions code) {
  Instructions shortest;
  for (auto branch = code.begin(); branch != code.end(); ++branch) {
    if (branch->mnemonic.find("branch") == std::string::npos || BranchDistance(*branch) >= 0)
      continue;
    const Instructions loop(TargetOf(code, *branch), branch + 1);
    if (std::ranges::any_of(loop, IsMatrix) &&
        (shortest.empty() || loop.size() < shortest.size())) {
      shortest = loop;
    }
  }
  return shortest;
}

bool ReachesWithout(Instructions code, const std::string& goal, const std::string& obstacle) {
  std::vector<bool> seen(code.size());
  std::vector<Instructions::iterator> open = {code.begin()};
  while (!open.empty()) {
    const auto at = open.back();
    open.pop_back();
    if (at == code.end() || seen[at - code.begin()] || at->mnemonic == obstacle) continue;
    if (at->mnemonic == goal) return true;
    seen[at - code.begin()] = true;
    if (at->mnemonic.find("branch") != std::string::npos) open.push_back(TargetOf(code, *at));
    if (at->mnemonic != "s_branch" && at->mnemonic != "s_endpgm") open.push_back(at + 1);
  }
  return false;
}

double IssueLimitedShare(Instructions loop, int issue_cycles, int scalar_only_cycles) {
  int now = 0;
  int matrix_start = 0;
  int matrix_end = 0;
  int busy = 0;
  int iteration_start = 0;
  for (int iteration = 0; iteration < 2; ++iteration) {  // The first only reaches the steady state.
    busy = 0;
    iteration_start = matrix_start;
    for (const sim::Instruction& instruction : loop) {
      if (IsMatrix(instruction)) {
        now = matrix_start = std::max(now, matrix_end);
        matrix_end = now + instruction.matrix_cycles;
        busy += instruction.matrix_cycles;
      } else if (!instruction.mnemonic.starts_with("s_")) {
        now = std::max(now, matrix_start + scalar_only_cycles);
      }
      now += issue_cycles * (instruction.mnemonic == "s_nop" ? 1 + instruction.immediate : 1);
    }
  }
  return static_cast<double>(busy) / (matrix_start - iteration_start);
}

}  // namespace lockstep::test
