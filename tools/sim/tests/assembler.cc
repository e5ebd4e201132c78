#include "tools/sim/tests/assembler.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/runtime/arch.h"
#include "llvm-c/Core.h"
#include "llvm-c/Object.h"
#include "llvm-c/Target.h"
#include "llvm-c/TargetMachine.h"
#include "llvm/Support/AMDHSAKernelDescriptor.h"
#include "tools/sim/tests/blank_gfx1250.h"
#include "tools/sim/tests/blank_gfx942.h"
#include "tools/sim/tests/blank_gfx950.h"

namespace lockstep::sim {
namespace {

constexpr const char* kTriple = "amdgcn-amd-amdhsa";
constexpr size_t kSnippetBytes = 3072;

template <typename T>
auto Own(T* pointer, void (*dispose)(T*)) {
  if (pointer == nullptr) throw std::runtime_error("an LLVM call failed");
  return std::unique_ptr<T, void (*)(T*)>(pointer, dispose);
}

LLVMTargetMachineRef NewMachine(Arch arch) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmParser();
  LLVMInitializeAMDGPUAsmPrinter();
  return LLVMCreateTargetMachine(LLVMGetTargetFromName("amdgcn"), kTriple,
                                 std::string(ArchName(arch)).c_str(),
                                 arch == Arch::kGfx1250 ? "+real-true16" : "", LLVMCodeGenLevelNone,
                                 LLVMRelocPIC, LLVMCodeModelDefault);
}

void CollectDiagnostic(LLVMDiagnosticInfoRef info, void* text) {
  *static_cast<std::string*>(text) +=
      Own(LLVMGetDiagInfoDescription(info), LLVMDisposeMessage).get();
}

// The C API reaches the assembler through a module that holds nothing else.
std::string ObjectFile(Arch arch, const std::string& source) {
  const auto machine = Own(NewMachine(arch), LLVMDisposeTargetMachine);
  const auto context = Own(LLVMContextCreate(), LLVMContextDispose);
  std::string errors;
  LLVMContextSetDiagnosticHandler(context.get(), CollectDiagnostic, &errors);
  const auto module = Own(LLVMModuleCreateWithNameInContext("", context.get()), LLVMDisposeModule);
  LLVMSetTarget(module.get(), kTriple);
  LLVMSetModuleInlineAsm2(module.get(), source.data(), source.size());
  LLVMMemoryBufferRef output = nullptr;
  char* message = nullptr;
  LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module.get(), LLVMObjectFile, &message,
                                      &output);
  const auto buffer = Own(output, LLVMDisposeMemoryBuffer);
  if (!errors.empty()) throw std::runtime_error(errors);
  return {LLVMGetBufferStart(buffer.get()), LLVMGetBufferSize(buffer.get())};
}

std::span<char> Section(std::string& file, std::string_view name) {
  const auto buffer = Own(LLVMCreateMemoryBufferWithMemoryRange(file.data(), file.size(), "", 0),
                          LLVMDisposeMemoryBuffer);
  char* message = nullptr;
  const auto binary = Own(LLVMCreateBinary(buffer.get(), nullptr, &message), LLVMDisposeBinary);
  const auto section =
      Own(LLVMObjectFileCopySectionIterator(binary.get()), LLVMDisposeSectionIterator);
  for (; LLVMObjectFileIsSectionIteratorAtEnd(binary.get(), section.get()) == 0;
       LLVMMoveToNextSection(section.get())) {
    const char* found = LLVMGetSectionName(section.get());
    if (found == nullptr || found != name) continue;
    return std::span(file).subspan(LLVMGetSectionContents(section.get()) - file.data(),
                                   LLVMGetSectionSize(section.get()));
  }
  throw std::runtime_error("no section " + std::string(name));
}

void SetResources(Arch arch, const KernelResources& resources, std::span<char> bytes) {
  llvm::amdhsa::kernel_descriptor_t descriptor = {};
  std::memcpy(&descriptor, bytes.data(), sizeof(descriptor));
  descriptor.group_segment_fixed_size = resources.lds_bytes;
  descriptor.private_segment_fixed_size = resources.scratch_bytes;
  const auto set_count = [&](uint32_t& word, int granule) {
    word = (word & ~63U) | ((resources.registers / granule) - 1);
  };
  set_count(descriptor.compute_pgm_rsrc1, arch == Arch::kGfx1250 ? 16 : 8);
  // The first accumulation register, in fours.
  if (arch != Arch::kGfx1250) set_count(descriptor.compute_pgm_rsrc3, 8);
  std::memcpy(bytes.data(), &descriptor, sizeof(descriptor));
}

}  // namespace

std::string AssembleKernel(Arch arch, const std::string& assembly,
                           const KernelResources& resources) {
  // .text would be padded.
  std::string source = ".section .snippet, \"ax\"\n" + assembly + "\ns_endpgm\n.text\n";
  std::ranges::replace(source, ';', '\n');
  std::string object = ObjectFile(arch, source);
  const std::span<const char> code = Section(object, ".snippet");
  if (code.size() > kSnippetBytes) throw std::runtime_error("the snippet takes more than 3 KiB");

  // Patching a linked file spares running a linker for each snippet.
  std::string file(std::array{BlankGfx942, BlankGfx950, BlankGfx1250}.at(static_cast<int>(arch))());
  const std::span<char> text = Section(file, ".text");
  // What a short snippet left of the blank's first instructions would decode as nonsense.
  constexpr std::array<char, 4> kNop = {0, 0, '\x80', '\xBF'};
  for (size_t i = 0; i < kSnippetBytes; ++i) text[i] = i < code.size() ? code[i] : kNop.at(i % 4);
  SetResources(arch, resources, Section(file, ".rodata"));
  // In the metadata, this key is followed by a type byte and a big-endian 16-bit number.
  constexpr std::string_view kKey = ".max_flat_workgroup_size";
  const size_t number = file.find(kKey) + kKey.size() + 1;
  file[number] = static_cast<char>(resources.max_threads >> 8);
  file[number + 1] = static_cast<char>(resources.max_threads);
  return file;
}

}  // namespace lockstep::sim
