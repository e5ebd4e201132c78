// Prints how fast one core of the host runs each matrix instruction.
#include <array>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <random>
#include <string>

#include "common/runtime/arch.h"
#include "tools/sim/lanes.h"
#include "tools/sim/matrix/matrix.h"

namespace lockstep::sim {
namespace {

double GigaOperationsPerSecond(const MatrixInstruction& instruction) {
  std::minstd_rand random(instruction.k);
  std::array<Lanes, 16> inputs = {};
  for (Lanes& lanes : inputs) {
    // Whichever type reads them, these bits are finite and not far from 1.
    for (uint32_t& word : lanes) word = (random() & 0x83838383) | 0x3C3C3C3C;
  }
  Lanes scales = {};
  scales.fill(0x7F7F7F7F);
  std::array<Lanes, 16> d = {};
  const MatrixRegisters registers = {inputs.data(), inputs.data(), d.data(),
                                     d.data(),      &scales,       &scales};
  constexpr double kOperations = 5e8;
  const double each = 2.0 * instruction.m * instruction.n * instruction.k;
  const int count = static_cast<int>(kOperations / each);
  const std::clock_t start = std::clock();
  for (int i = 0; i < count; ++i) Multiply(instruction, {}, registers);
  return 1e-9 * each * count * CLOCKS_PER_SEC / static_cast<double>(std::clock() - start);
}

}  // namespace
}  // namespace lockstep::sim

int main() {
  for (const lockstep::Arch arch : lockstep::kArchs) {
    for (const auto& instruction : lockstep::sim::MatrixInstructions(arch)) {
      std::printf("%-8s %-36s %6.1f GOP/s\n", std::string(lockstep::ArchName(arch)).c_str(),
                  std::string(instruction.name).c_str(),
                  lockstep::sim::GigaOperationsPerSecond(instruction));
    }
  }
}
