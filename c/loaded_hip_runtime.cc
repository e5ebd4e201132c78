// Defines the HIP functions that the library calls, as calls to the runtime that the process has
// loaded. Naming a runtime at link time would tie us to one ROCm release, and could put a second
// runtime beside the caller's, which would know neither its pointers nor its streams.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <link.h>

#include <atomic>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "c/hip_runtime.h"

namespace lockstep::c {
namespace {

constexpr const char* kProbe = "hipModuleLaunchKernel";

std::atomic<bool> is_found = false;
std::atomic<void*> runtime = nullptr;

// Python's extensions load their libraries privately, and wheels add a hash to their names.
void* OpenPrivateRuntime() {
  std::string path;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* found) {
        const std::string_view name = library->dlpi_name;
        if (!name.substr(name.rfind('/') + 1).starts_with("libamdhip64")) return 0;
        *static_cast<std::string*>(found) = name;
        return 1;
      },
      &path);
  return path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace

absl::Status FindHipRuntime() {
  if (is_found) return absl::OkStatus();
  void* const library = dlsym(RTLD_DEFAULT, kProbe) ? RTLD_DEFAULT : OpenPrivateRuntime();
  if (dlsym(library, kProbe) == nullptr) {
    return absl::FailedPreconditionError(
        "this process has loaded no HIP runtime; link or load ROCm's libamdhip64 first");
  }
  runtime = library;
  is_found = true;
  return absl::OkStatus();
}

}  // namespace lockstep::c

// The name is quoted after expansion, since HIP's header may rename a function to the version that
// matches its structs.
#define LOCKSTEP_QUOTE(name) #name
#define LOCKSTEP_FORWARD_OR(if_missing, name, ...)                                            \
  static const auto kFunction =                                                               \
      reinterpret_cast<decltype(&(name))>(dlsym(lockstep::c::runtime, LOCKSTEP_QUOTE(name))); \
  return kFunction == nullptr ? (if_missing) : kFunction(__VA_ARGS__)
#define LOCKSTEP_FORWARD(...) LOCKSTEP_FORWARD_OR(hipErrorNotSupported, __VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they vary with HIP's version.

const char* hipGetErrorString(hipError_t error) {
  LOCKSTEP_FORWARD_OR("unknown error", hipGetErrorString, error);
}

hipError_t hipGetDeviceCount(int* count) { LOCKSTEP_FORWARD(hipGetDeviceCount, count); }

hipError_t hipGetDevice(int* ordinal) { LOCKSTEP_FORWARD(hipGetDevice, ordinal); }

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal) {
  LOCKSTEP_FORWARD(hipGetDeviceProperties, properties, ordinal);
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  LOCKSTEP_FORWARD(hipModuleLoadData, module, image);
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  LOCKSTEP_FORWARD(hipModuleGetFunction, function, module, name);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned dynamic_lds, hipStream_t stream,
                                 void** parameters, void** extra) {
  LOCKSTEP_FORWARD(hipModuleLaunchKernel, function, grid_x, grid_y, grid_z, block_x, block_y,
                   block_z, dynamic_lds, stream, parameters, extra);
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  LOCKSTEP_FORWARD(hipMemcpyAsync, to, from, bytes, kind, stream);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  LOCKSTEP_FORWARD(hipStreamSynchronize, stream);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
