#include "tools/sim/isa/disassembler.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "llvm-c/Disassembler.h"
#include "llvm-c/Target.h"

namespace lockstep::sim {
namespace {

using Words = std::array<uint32_t, 6>;  // Longer than any instruction.

// The hardware ignores these fields, and AMD's own assembler leaves them at zero, but LLVM decodes
// only one value of each.
void NormaliseGfx1250(Words& words) {
  const auto normalise_fp4_wmma = [](uint32_t& word) {
    if (word >> 16 == 0xCC88) word |= 1U << 14;
  };
  const uint32_t encoding = words[0] >> 16;
  if ((words[0] & 0xFFBF8000) == 0xD0310000) {  // Tensor load and store.
    words[0] |= 0x00400001;
    words[1] |= 0x7C000000;
  } else if (encoding == 0xCC35 || encoding == 0xCC3A) {  // The prefix that loads WMMA scales.
    words[1] = (words[1] & ~(0x1FFU << 18)) | (0x100U << 18);
    normalise_fp4_wmma(words[2]);
  } else {
    normalise_fp4_wmma(words[0]);
  }
}

}  // namespace

// Without real-true16, the high half of v1 is printed as v129.
const char* LlvmFeatures(Arch arch) { return arch == Arch::kGfx1250 ? "+real-true16" : ""; }

std::vector<DisassembledLine> Disassemble(Arch arch, std::string_view code) {
  // With std::call_once's thread-local data, Python could not load the simulator.
  [[maybe_unused]] static const bool kInitialised = std::invoke([] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
    return true;
  });
  const std::unique_ptr<void, decltype(&LLVMDisasmDispose)> context(
      LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", std::string(ArchName(arch)).c_str(),
                                  LlvmFeatures(arch), nullptr, 0, nullptr, nullptr),
      &LLVMDisasmDispose);

  std::vector<DisassembledLine> lines;
  std::array<char, 512> text = {};
  for (uint32_t offset = 0; offset + sizeof(uint32_t) <= code.size(); offset += lines.back().size) {
    Words words = {};
    const size_t available = std::min(sizeof(words), code.size() - offset);
    std::memcpy(words.data(), &code[offset], available);
    if (arch == Arch::kGfx1250) NormaliseGfx1250(words);
    const size_t size =
        LLVMDisasmInstruction(context.get(), reinterpret_cast<uint8_t*>(words.data()), available,
                              offset, text.data(), text.size());
    lines.push_back({
        .offset = offset,
        .size = static_cast<uint32_t>(std::max(size, sizeof(uint32_t))),
        .first_word = words[0],
        .text = size == 0 ? absl::StrCat(".long 0x", absl::Hex(words[0], absl::kZeroPad8))
                          : std::string(absl::StripAsciiWhitespace(text.data())),
    });
  }
  return lines;
}

}  // namespace lockstep::sim
