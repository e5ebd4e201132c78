#include "tools/sim/tests/hip_objects.h"

#include <hip/hip_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/tests/assembler.h"

namespace lockstep::sim {

void Must(hipError_t error) {
  if (error != hipSuccess) throw std::runtime_error(hipGetErrorString(error));
}

bool UseDevice(Arch arch) {
  int devices = 0;
  Must(hipGetDeviceCount(&devices));
  for (int device = 0; device < devices; ++device) {
    hipDeviceProp_t properties = {};
    Must(hipGetDeviceProperties(&properties, device));
    if (!std::string_view(properties.gcnArchName).starts_with(ArchName(arch))) continue;
    Must(hipSetDevice(device));
    return true;
  }
  return false;
}

Buffer::Buffer(size_t bytes) : bytes_(bytes) {
  void* memory = nullptr;
  Must(hipMalloc(&memory, bytes));
  memory_.reset(memory);
}

void Buffer::Write(const std::vector<uint32_t>& words) const {
  if (words.size() * 4 < bytes_) throw std::runtime_error("too few words for the buffer");
  Must(hipMemcpy(Get(), words.data(), bytes_, hipMemcpyHostToDevice));
}

std::vector<uint32_t> Buffer::Read() const {
  std::vector<uint32_t> words((bytes_ + 3) / 4);
  Must(hipMemcpy(words.data(), Get(), bytes_, hipMemcpyDeviceToHost));
  return words;
}

LoadedKernel::LoadedKernel(Arch arch, const std::string& assembly,
                           const KernelResources& resources) {
  hipModule_t module = nullptr;
  Must(hipModuleLoadData(&module, AssembleKernel(arch, assembly, resources).data()));
  module_.reset(module);
  Must(hipModuleGetFunction(&function_, module, "Snippet"));
}

hipError_t LoadedKernel::Launch(const LaunchShape& shape, void* first, void* second) const {
  std::array<void*, 2> arguments = {static_cast<void*>(&first), static_cast<void*>(&second)};
  return hipModuleLaunchKernel(function_, shape.groups, 1, 1, shape.threads, 1, 1,
                               shape.dynamic_lds, shape.stream, arguments.data(), nullptr);
}

}  // namespace lockstep::sim
