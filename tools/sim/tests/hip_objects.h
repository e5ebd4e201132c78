// Owners of HIP's handles. They throw std::runtime_error where a call fails.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/tests/assembler.h"

namespace lockstep::sim {

void Must(hipError_t error);

// Makes a device of that architecture the current one; false if there is none.
bool UseDevice(Arch arch);

constexpr int WaveSize(Arch arch) { return arch == Arch::kGfx1250 ? 32 : 64; }

class Buffer {
 public:
  explicit Buffer(size_t bytes);

  [[nodiscard]] void* Get() const { return memory_.get(); }

  // Both ignore the bytes of the last word that are outside the buffer.
  void Write(const std::vector<uint32_t>& words) const;
  [[nodiscard]] std::vector<uint32_t> Read() const;

 private:
  size_t bytes_;
  std::unique_ptr<void, decltype(&hipFree)> memory_ = {nullptr, hipFree};
};

struct LaunchShape {
  unsigned groups = 1;
  unsigned threads = 64;
  unsigned dynamic_lds = 0;
  hipStream_t stream = nullptr;
};

// A kernel of AssembleKernel, loaded on the current device.
class LoadedKernel {
 public:
  LoadedKernel(Arch arch, const std::string& assembly, const KernelResources& resources = {});

  [[nodiscard]] hipModule_t Module() const { return module_.get(); }
  [[nodiscard]] hipFunction_t Function() const { return function_; }

  [[nodiscard]] hipError_t Launch(const LaunchShape& shape, void* first = nullptr,
                                  void* second = nullptr) const;

 private:
  std::unique_ptr<ihipModule_t, decltype(&hipModuleUnload)> module_ = {nullptr, hipModuleUnload};
  hipFunction_t function_ = nullptr;
};

}  // namespace lockstep::sim
