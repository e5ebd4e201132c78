// HIP's calls about memory.
#include <cstring>

#include "tools/sim/hip/runtime.h"

using lockstep::sim::Fail;
using lockstep::sim::LockedRuntime;
using lockstep::sim::ThisThread;

namespace lockstep::sim {
namespace {

// Fresh memory holds junk, as it may on a GPU. Larger allocations stay sparse, and hold zeros.
constexpr size_t kLargestJunkFill = 16 << 20;

enum class Side : uint8_t { kHost, kDevice, kEither };

// The host's pointer to a range on either side, or null.
uint8_t* Resolve(const AddressSpace& memory, const void* pointer, size_t bytes, Side side) {
  const auto address = reinterpret_cast<uint64_t>(pointer);
  const Region* region = memory.Find(address, 1);
  if (region == nullptr) {
    return side == Side::kDevice ? nullptr : static_cast<uint8_t*>(const_cast<void*>(pointer));
  }
  return side != Side::kHost && region->Contains(address, bytes) ? region->At(address) : nullptr;
}

Side SideOf(hipMemcpyKind kind, hipMemcpyKind one_way) {
  if (kind == hipMemcpyDefault) return Side::kEither;
  return kind == one_way || kind == hipMemcpyDeviceToDevice ? Side::kDevice : Side::kHost;
}

std::string DescribeBadRange(const AddressSpace& memory, const void* pointer, size_t bytes) {
  return "a copy or fill does not fit its memory: " +
         memory.DescribeMiss(reinterpret_cast<uint64_t>(pointer), bytes);
}

// Checks the ranges now, and again when the command runs, since a graph can outlive its buffers.
hipError_t EnqueueChecked(hipStream_t stream, bool may_wait,
                          const std::function<absl::Status(bool apply)>& work) {
  const LockedRuntime runtime;
  if (const absl::Status status = work(/*apply=*/false); !status.ok()) {
    return Fail(hipErrorInvalidValue, std::string(status.message()));
  }
  return runtime->Enqueue(stream, [work] { return work(/*apply=*/true); }, may_wait);
}

template <typename Enqueue>
hipError_t Blocking(Enqueue enqueue) {
  const LockedRuntime runtime;
  hipError_t error = runtime->CheckNoCaptureAtAll(hipErrorStreamCaptureImplicit);
  if (error == hipSuccess) error = runtime->Synchronize(ThisThread().device);
  return error != hipSuccess ? error : enqueue();
}

}  // namespace
}  // namespace lockstep::sim

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they vary with HIP's version.

hipError_t hipMalloc(void** pointer, size_t bytes) {
  if (pointer == nullptr) return Fail(hipErrorInvalidValue);
  *pointer = nullptr;
  const LockedRuntime runtime;
  const int ordinal = ThisThread().device;
  if (const hipError_t error = runtime->CheckDevice(ordinal); error != hipSuccess) return error;
  if (const hipError_t error = runtime->CheckNotCapturing(); error != hipSuccess) return error;
  if (bytes == 0) return hipSuccess;
  if (std::cmp_greater_equal(bytes >> 30, runtime->devices[ordinal].product->memory_gib)) {
    return Fail(hipErrorOutOfMemory);
  }
  const absl::StatusOr<lockstep::sim::Region> region = runtime->memory.Allocate(bytes);
  if (!region.ok()) return Fail(hipErrorOutOfMemory, std::string(region.status().message()));
  if (bytes <= lockstep::sim::kLargestJunkFill) std::memset(region->data, 0xFF, bytes);
  *pointer = reinterpret_cast<void*>(region->address);
  return hipSuccess;
}

hipError_t hipFree(void* pointer) {
  if (pointer == nullptr) return hipSuccess;
  const LockedRuntime runtime;
  if (const hipError_t error = runtime->CheckNotCapturing(); error != hipSuccess) return error;
  runtime->RunQueued();
  return runtime->memory.Free(reinterpret_cast<uint64_t>(pointer))
             ? hipSuccess
             : Fail(hipErrorInvalidValue, "no allocation starts at that address");
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  if (bytes == 0) return hipSuccess;
  using lockstep::sim::Resolve;
  using lockstep::sim::SideOf;
  const bool may_wait = kind == hipMemcpyDeviceToDevice;
  return lockstep::sim::EnqueueChecked(stream, may_wait, [=](bool apply) {
    const lockstep::sim::AddressSpace& memory = LockedRuntime()->memory;
    uint8_t* target = Resolve(memory, to, bytes, SideOf(kind, hipMemcpyHostToDevice));
    const uint8_t* source = Resolve(memory, from, bytes, SideOf(kind, hipMemcpyDeviceToHost));
    if (target == nullptr || source == nullptr) {
      return absl::InvalidArgumentError(
          lockstep::sim::DescribeBadRange(memory, target == nullptr ? to : from, bytes));
    }
    if (apply) std::memmove(target, source, bytes);
    return absl::OkStatus();
  });
}

hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t stream) {
  if (bytes == 0) return hipSuccess;
  return lockstep::sim::EnqueueChecked(stream, /*may_wait=*/true, [=](bool apply) {
    const lockstep::sim::AddressSpace& memory = LockedRuntime()->memory;
    uint8_t* target = lockstep::sim::Resolve(memory, to, bytes, lockstep::sim::Side::kDevice);
    if (target == nullptr) {
      return absl::InvalidArgumentError(lockstep::sim::DescribeBadRange(memory, to, bytes));
    }
    if (apply) std::memset(target, value, bytes);
    return absl::OkStatus();
  });
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return lockstep::sim::Blocking([&] { return hipMemcpyAsync(to, from, bytes, kind, nullptr); });
}

hipError_t hipMemset(void* to, int value, size_t bytes) {
  return lockstep::sim::Blocking([&] { return hipMemsetAsync(to, value, bytes, nullptr); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
