#include "conformance/machine_code/disassembly.h"

#include <regex.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "tools/sim/isa/instruction.h"

namespace lockstep::test {
namespace {

bool IsMatrix(const sim::Instruction& instruction) { return instruction.matrix_cycles > 0; }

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
    const int distance = 4 * static_cast<int16_t>(branch->immediate);
    if (branch->mnemonic.find("branch") == std::string::npos || distance >= 0) continue;
    const uint32_t target = branch->offset + branch->size + distance;
    const Instructions loop(std::ranges::find(code, target, &sim::Instruction::offset), branch + 1);
    if (std::ranges::any_of(loop, IsMatrix) &&
        (shortest.empty() || loop.size() < shortest.size())) {
      shortest = loop;
    }
  }
  return shortest;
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
