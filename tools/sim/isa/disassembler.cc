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

// LLVM 22 decodes the reserved values of these fields, and then crashes printing them.
bool HasReservedSdwaField(const Words& words) {
  constexpr uint32_t kSdwaSource = 0xF9;
  if (words[0] >> 31 != 0 || (words[0] & 0x1FF) != kSdwaSource) return false;
  const auto is_all_ones = [&](uint32_t mask) { return (words[1] & mask) == mask; };
  const bool is_compare = words[0] >> 25 == 0x3E;  // Its destination takes the place of dst_sel.
  return is_all_ones(7 << 16) || is_all_ones(7 << 24) ||
         (!is_compare && (is_all_ones(7 << 8) || is_all_ones(3 << 11)));
}

}  // namespace

// Without real-true16, the high half of v1 is printed as v129.
const char* LlvmFeatures(Arch arch) { return arch == Arch::kGfx1250 ? "+real-true16" : ""; }

std::vector<DisassembledLine> Disassemble(Arch arch, std::string_view code) {
  // With std::call_once's thread-local data, Python could not load the simulator.
  [[maybe_unused]] static const bool is_initialised = std::invoke([] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
    return true;
  });
  // LLVM 22 crashes if a literal lies past the bytes that it is given, or past the chip's longest
  // instruction. So it gets bytes to spare, and a feature that raises that length to 20.
  const bool is_gfx1250 = arch == Arch::kGfx1250;
  const std::string features = absl::StrCat(LlvmFeatures(arch), is_gfx1250 ? "" : "+nsa-encoding");
  const std::unique_ptr<void, decltype(&LLVMDisasmDispose)> context(
      LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", std::string(ArchName(arch)).c_str(),
                                  features.c_str(), nullptr, 0, nullptr, nullptr),
      &LLVMDisasmDispose);

  std::vector<DisassembledLine> lines;
  std::array<char, 512> text = {};
  for (uint32_t offset = 0; offset + sizeof(uint32_t) <= code.size(); offset += lines.back().size) {
    Words words = {};
    const size_t available = std::min(sizeof(words), code.size() - offset);
    std::memcpy(words.data(), &code[offset], available);
    if (is_gfx1250) NormaliseGfx1250(words);
    size_t size = 0;
    if (is_gfx1250 || !HasReservedSdwaField(words)) {
      size = LLVMDisasmInstruction(context.get(), reinterpret_cast<uint8_t*>(words.data()),
                                   sizeof(words), offset, text.data(), text.size());
    }
    // Before gfx1250, only an instruction of one word can have a literal.
    if (size > available || (!is_gfx1250 && size > 8 && size % 8 != 0)) size = 0;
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
