// The simulator sees only the paths that a test takes, and the compiler has been seen to leave out
// wait states. So this walks every path of every shipped kernel.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tools/cli/files.h"
#include "tools/sim/checks/hazards.h"
#include "tools/sim/code_object.h"
#include "tools/sim/fault.h"
#include "tools/sim/isa/opcode.h"
#include "tools/sim/program.h"

namespace lockstep::coverage {
namespace {

using sim::Instruction;

// No rule asks for more wait states.
constexpr int kLongestSpacing = 24;

struct Path {
  const Instruction* next;
  sim::Hazards hazards;
  sim::SlotOffsets offsets = {};
  int left = std::numeric_limits<int>::max();

  void Step(const Instruction& instruction) {
    const Instruction* const partner = instruction.partner.get();
    hazards.Check(instruction, offsets);
    if (partner != nullptr) hazards.Check(*partner, offsets);
    hazards.Record(instruction, offsets);
    if (partner != nullptr) hazards.Record(*partner, offsets);
    hazards.Pass(instruction);
    if (instruction.mnemonic != "s_set_vgpr_msb") return;
    for (int slot = 0; slot < 4; ++slot)
      offsets.at(slot) = 256 * (instruction.immediate >> 2 * slot & 3);
  }
};

// Walks the code in order, and from each branch as far as what came before it still matters.
// Gives the first fault, or nothing.
std::string FirstFault(Arch arch, const sim::Kernel& kernel, const sim::Program& program) {
  const sim::Hazards fresh(arch, kernel.vector_registers, {});
  const Instruction* const end = std::to_address(program.Instructions().end());
  std::vector<Path> paths = {{program.Instructions().data(), fresh}};
  while (!paths.empty()) {
    Path& path = paths.back();
    if (path.next == end || path.left-- == 0) {
      paths.pop_back();
      continue;
    }
    const Instruction& instruction = *path.next++;
    if (instruction.opcode == nullptr) return Describe(instruction) + ": " + instruction.problem;
    try {
      path.Step(instruction);
    } catch (const sim::Fault& fault) {
      return Describe(instruction) + ": " + fault.detail;
    }
    std::optional<Path> taken;
    if (instruction.mnemonic.starts_with("s_cbranch") || instruction.mnemonic == "s_branch") {
      const int distance = 4 * static_cast<int16_t>(instruction.immediate);
      taken = {program.At(instruction.offset + instruction.size + distance), path.hazards,
               path.offsets, std::min(path.left, kLongestSpacing)};
    }
    if (instruction.mnemonic == "s_branch" || instruction.mnemonic == "s_endpgm") {
      path.hazards = fresh;
      if (path.left < kLongestSpacing) path.left = 0;
    }
    if (taken) paths.push_back(*std::move(taken));
  }
  return "";
}

TEST(Spacing, EveryPathOfEveryShippedKernelHasItsWaitStates) {
  int kernels = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(".")) {
    if (entry.path().extension() != ".hsaco") continue;
    const sim::CodeObject object =
        sim::ParseCodeObject(cli::ReadFile(entry.path(), sim::kMaxCodeObjectBytes).value()).value();
    for (const sim::Kernel& kernel : object.kernels) {
      EXPECT_EQ(FirstFault(object.arch, kernel, sim::Program(object, kernel)), "")
          << entry.path() << ", " << kernel.name;
      ++kernels;
    }
  }
  EXPECT_GT(kernels, 0);
}

TEST(Spacing, FindsAFaultThatOnlyATakenBranchMeets) {
  // v_mfma_f32_16x16x16_bf16 v[0:3], v[4:5], v[6:7], 0; s_cbranch_scc1 1; s_nop 15;
  // v_mov_b32 v4, v0; s_endpgm
  const std::vector<uint32_t> words = {0xD3E10000, 0x02020D04, 0xBF850001,
                                       0xBF80000F, 0x7E080300, 0xBF810000};
  const sim::Kernel kernel = {.vector_registers = 8, .first_accumulator = 8, .scalar_registers = 8};
  const sim::Program program(Arch::kGfx942, kernel,
                             {reinterpret_cast<const char*>(words.data()), 4 * words.size()});
  EXPECT_THAT(FirstFault(Arch::kGfx942, kernel, program), testing::HasSubstr("needs 7"));
}

}  // namespace
}  // namespace lockstep::coverage
