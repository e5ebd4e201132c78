// HIP's calls about devices and errors.
#include <algorithm>
#include <utility>

#include "tools/sim/hip/runtime.h"

using lockstep::sim::Fail;
using lockstep::sim::LockedRuntime;
using lockstep::sim::ThisThread;

namespace lockstep::sim {
namespace {

struct ErrorText {
  hipError_t error;
  const char* name;
  const char* meaning;
};

#define ERROR_TEXT(error, meaning) {error, #error, meaning}
constexpr auto kErrors = std::to_array<ErrorText>({
    ERROR_TEXT(hipSuccess, "no error"),
    ERROR_TEXT(hipErrorInvalidValue, "invalid argument"),
    ERROR_TEXT(hipErrorOutOfMemory, "out of memory"),
    ERROR_TEXT(hipErrorInvalidConfiguration, "invalid launch configuration"),
    ERROR_TEXT(hipErrorNoDevice, "no device"),
    ERROR_TEXT(hipErrorInvalidDevice, "invalid device"),
    ERROR_TEXT(hipErrorInvalidImage, "invalid code object"),
    ERROR_TEXT(hipErrorNoBinaryForGpu, "no code for this device"),
    ERROR_TEXT(hipErrorInvalidHandle, "invalid handle"),
    ERROR_TEXT(hipErrorIllegalState, "not possible in this state"),
    ERROR_TEXT(hipErrorNotFound, "name not found"),
    ERROR_TEXT(hipErrorLaunchOutOfResources, "too few resources for the launch"),
    ERROR_TEXT(hipErrorLaunchFailure, "launch failure"),
    ERROR_TEXT(hipErrorNotSupported, "not supported"),
    ERROR_TEXT(hipErrorStreamCaptureUnsupported, "not allowed while a stream is being captured"),
    ERROR_TEXT(hipErrorStreamCaptureImplicit, "a blocking copy or fill during a capture"),
    ERROR_TEXT(hipErrorStreamCaptureUnjoined, "a stream has not rejoined its capture"),
    ERROR_TEXT(hipErrorStreamCaptureWrongThread, "the capture began on another thread"),
    ERROR_TEXT(hipErrorStreamCaptureMerge, "the wait would join two captures"),
    ERROR_TEXT(hipErrorStreamCaptureUnmatched, "the capture began on another stream"),
    ERROR_TEXT(hipErrorStreamCaptureInvalidated, "an earlier call has broken the capture"),
    ERROR_TEXT(hipErrorUnknown, "unknown error"),
});
#undef ERROR_TEXT

const ErrorText& TextOf(hipError_t error) {
  const auto* found = std::ranges::find(kErrors, error, &ErrorText::error);
  return found == kErrors.end() ? kErrors.back() : *found;
}

hipDeviceProp_t PropertiesOf(const Device& product) {
  const ChipLimits& chip = LimitsOf(product.arch);
  hipDeviceProp_t properties = {};
  const std::string name = "Simulated AMD Instinct " + std::string(product.name);
  name.copy(properties.name, sizeof(properties.name) - 1);
  const std::string target = std::string(ArchName(product.arch)) + ":sramecc+:xnack-";
  target.copy(properties.gcnArchName, sizeof(properties.gcnArchName) - 1);
  properties.totalGlobalMem = size_t{1 << 30} * product.memory_gib;
  properties.sharedMemPerBlock = properties.maxSharedMemoryPerMultiProcessor = chip.lds_bytes;
  properties.warpSize = chip.wave_size;
  properties.maxThreadsPerBlock = kMaxWorkgroupThreads;
  properties.maxThreadsPerMultiProcessor = kSimdsPerCu * chip.waves_per_simd * chip.wave_size;
  std::ranges::fill(properties.maxThreadsDim, kMaxWorkgroupThreads);
  std::ranges::fill(properties.maxGridSize, UINT16_MAX);
  properties.maxGridSize[0] = INT32_MAX;
  properties.clockRate = product.peak_mhz * 1000;
  properties.multiProcessorCount = product.compute_units;
  properties.asicRevision = product.name.ends_with("-A0") ? 0 : 1;
  return properties;
}

}  // namespace
}  // namespace lockstep::sim

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they vary with HIP's version.

hipError_t hipGetLastError() { return std::exchange(ThisThread().last_error, hipSuccess); }
hipError_t hipPeekAtLastError() { return ThisThread().last_error; }
const char* hipGetErrorName(hipError_t error) { return lockstep::sim::TextOf(error).name; }

const char* hipGetErrorString(hipError_t error) {
  const lockstep::sim::ThreadState& thread = ThisThread();
  const bool is_explained = error == thread.explained_error && !thread.explanation.empty();
  return is_explained ? thread.explanation.c_str() : lockstep::sim::TextOf(error).meaning;
}

hipError_t hipInit(unsigned int /*flags*/) { return LockedRuntime()->CheckDevice(0); }

hipError_t hipGetDeviceCount(int* count) {
  if (count == nullptr) return Fail(hipErrorInvalidValue);
  const LockedRuntime runtime;
  *count = static_cast<int>(runtime->devices.size());
  return runtime->CheckDevice(0);
}

hipError_t hipGetDevice(int* ordinal) {
  if (ordinal == nullptr) return Fail(hipErrorInvalidValue);
  *ordinal = ThisThread().device;
  return LockedRuntime()->CheckDevice(*ordinal);
}

hipError_t hipSetDevice(int ordinal) {
  const hipError_t error = LockedRuntime()->CheckDevice(ordinal);
  if (error == hipSuccess) ThisThread().device = ordinal;
  return error;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal) {
  if (properties == nullptr) return Fail(hipErrorInvalidValue);
  const LockedRuntime runtime;
  if (const hipError_t error = runtime->CheckDevice(ordinal); error != hipSuccess) return error;
  *properties = lockstep::sim::PropertiesOf(*runtime->devices[ordinal].product);
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int ordinal) {
  hipDeviceProp_t properties;
  const hipError_t error = hipGetDeviceProperties(&properties, ordinal);
  if (error != hipSuccess) return error;
  const std::map<hipDeviceAttribute_t, int> known = {
      {hipDeviceAttributeMultiprocessorCount, properties.multiProcessorCount},
      {hipDeviceAttributeWarpSize, properties.warpSize},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, properties.sharedMemPerBlock},
      {hipDeviceAttributeMaxThreadsPerBlock, properties.maxThreadsPerBlock},
      {hipDeviceAttributeClockRate, properties.clockRate},
  };
  const auto found = known.find(attribute);
  if (value == nullptr || found == known.end()) return Fail(hipErrorInvalidValue);
  *value = found->second;
  return hipSuccess;
}

hipError_t hipDeviceSynchronize() {
  const LockedRuntime runtime;
  const hipError_t error = runtime->CheckNoCaptureAtAll(hipErrorStreamCaptureUnsupported);
  return error != hipSuccess ? error : runtime->Synchronize(ThisThread().device);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
