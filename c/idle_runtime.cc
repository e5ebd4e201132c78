// A HIP runtime whose launches do nothing, against which python/benchmarks/host_time.py times the
// host's part of a call. It has one device, of the chip that LOCKSTEP_IDLE_ARCH names.
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

// The latest launch, for tests to see what a GPU would have been given.
struct IdleLaunch {  // NOLINT(misc-use-internal-linkage): the variable is exported.
  int64_t count;
  hipStream_t stream;
  std::array<uint64_t, 128> arguments;
};
extern "C" {
IdleLaunch idle_launch;
}

const char* hipGetErrorString(hipError_t /*error*/) { return "an error of the idle runtime"; }

hipError_t hipGetDeviceCount(int* count) {
  *count = 1;
  return hipSuccess;
}

hipError_t hipGetDevice(int* ordinal) {
  *ordinal = 0;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int /*ordinal*/) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment by then.
  const char* const named = std::getenv("LOCKSTEP_IDLE_ARCH");
  const std::string_view arch = named != nullptr ? named : "gfx950";
  *properties = {};
  arch.copy(properties->gcnArchName, sizeof(properties->gcnArchName) - 1);
  properties->multiProcessorCount = arch == "gfx942" ? 304 : 256;
  properties->sharedMemPerBlock = 320 << 10;
  properties->asicRevision = 1;
  return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* /*image*/) {
  *module = reinterpret_cast<hipModule_t>(&idle_launch);
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t /*module*/,
                                const char* /*name*/) {
  *function = reinterpret_cast<hipFunction_t>(&idle_launch);
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t /*function*/, unsigned /*grid_x*/,
                                 unsigned /*grid_y*/, unsigned /*grid_z*/, unsigned /*block_x*/,
                                 unsigned /*block_y*/, unsigned /*block_z*/,
                                 unsigned /*dynamic_lds*/, hipStream_t stream,
                                 void** /*parameters*/, void** extra) {
  idle_launch = {.count = idle_launch.count + 1, .stream = stream};
  std::memcpy(idle_launch.arguments.data(), extra[1],
              std::min(*static_cast<size_t*>(extra[3]), sizeof(idle_launch.arguments)));
  return hipSuccess;
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
