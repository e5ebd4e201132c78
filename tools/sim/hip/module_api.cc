// HIP's calls that load code and launch it.
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "tools/sim/hip/arguments.h"
#include "tools/sim/hip/runtime.h"
#include "tools/sim/launch.h"

using lockstep::sim::Fail;
using lockstep::sim::LockedRuntime;
using lockstep::sim::ThisThread;

namespace lockstep::sim {
namespace {

// The start of the chip's code object in a clang offload bundle, or null if it has none. Anything
// that is not a bundle is returned as it is.
const void* Unbundle(const void* image, Arch arch) {
  constexpr std::string_view kMagic = "__CLANG_OFFLOAD_BUNDLE__";
  const char* start = static_cast<const char*>(image);
  if (std::strncmp(start, kMagic.data(), kMagic.size()) != 0) return image;
  const char* cursor = start + kMagic.size();
  const auto read = [&cursor] {
    uint64_t value = 0;
    std::memcpy(&value, std::exchange(cursor, cursor + sizeof(value)), sizeof(value));
    return value;
  };
  for (uint64_t entries = read(); entries > 0; --entries) {
    const uint64_t offset = read();
    read();  // The size, which the ELF file also holds.
    const uint64_t length = read();
    const std::string_view target(std::exchange(cursor, cursor + length), length);
    if (target.substr(0, target.find(':')).ends_with(ArchName(arch))) return start + offset;
  }
  return nullptr;
}

absl::StatusOr<uint64_t> Upload(AddressSpace& memory, std::string_view bytes) {
  const absl::StatusOr<Region> region = memory.Allocate(bytes.size());
  if (!region.ok()) return region.status();
  std::ranges::copy(bytes, region->data);
  return region->address;
}

hipError_t CheckShape(const Dispatch& dispatch) {
  constexpr uint64_t kLargestCluster = 16;
  const bool is_gfx1250 = dispatch.device->arch == Arch::kGfx1250;
  constexpr uint32_t kMostRows = INT32_MAX / kMaxWorkgroupThreads;
  if (dispatch.grid[0] > INT32_MAX || dispatch.grid[1] > kMostRows || dispatch.grid[2] > kMostRows)
    return Fail(hipErrorInvalidValue, "the grid is too large");
  for (size_t axis = 0; axis < dispatch.grid.size(); ++axis) {
    const uint64_t threads = uint64_t{dispatch.grid[axis]} * dispatch.block[axis];
    if (threads == 0) return Fail(hipErrorInvalidConfiguration, "the grid is empty");
    if (threads > UINT32_MAX || (is_gfx1250 && axis > 0 && dispatch.grid[axis] > UINT16_MAX)) {
      return Fail(hipErrorInvalidConfiguration, "the grid is too large");
    }
    if (dispatch.cluster[axis] == 0 || dispatch.grid[axis] % dispatch.cluster[axis] != 0) {
      return Fail(hipErrorInvalidConfiguration, "the grid is not made of whole clusters");
    }
  }
  if (Volume(dispatch.cluster) > (is_gfx1250 ? kLargestCluster : 1)) {
    return Fail(hipErrorInvalidConfiguration, "the cluster is too large for the chip");
  }
  if (Volume(dispatch.block) > kMaxWorkgroupThreads) {
    return Fail(hipErrorInvalidValue, "a workgroup has over 1024 threads");
  }
  return hipSuccess;
}

hipError_t CheckBudgets(const Dispatch& dispatch, uint64_t dynamic_lds) {
  const Kernel& kernel = *dispatch.kernel;
  const ChipLimits& chip = LimitsOf(dispatch.device->arch);
  const std::string arch(ArchName(dispatch.device->arch));
  if (Volume(dispatch.block) > kernel.max_threads) {
    return Fail(hipErrorLaunchFailure, absl::StrCat(kernel.name, " allows ", kernel.max_threads,
                                                    " threads, not ", Volume(dispatch.block)));
  }
  if (std::cmp_greater(dynamic_lds + kernel.lds_bytes, chip.lds_bytes)) {
    return Fail(
        std::cmp_greater(dynamic_lds, chip.lds_bytes) ? hipErrorInvalidValue : hipErrorIllegalState,
        absl::StrCat(kernel.name, " needs ", dynamic_lds + kernel.lds_bytes, " bytes of LDS, and ",
                     arch, " has ", chip.lds_bytes));
  }
  if (Occupancy(dispatch) == 0) {
    return Fail(hipErrorLaunchOutOfResources,
                absl::StrCat(dispatch.WavesPerWorkgroup(), " waves of ", kernel.name, " with ",
                             kernel.vector_registers, " registers each do not fit a ", arch,
                             " compute unit"));
  }
  return hipSuccess;
}

absl::Status Run(Dispatch dispatch, const std::string& arguments) {
  const LockedRuntime runtime;
  const absl::Cleanup release = [&] {
    runtime->memory.Free(dispatch.argument_address);
    runtime->memory.Free(dispatch.packet_address);
  };
  absl::StatusOr<uint64_t> address = Upload(runtime->memory, arguments);
  if (!address.ok()) return address.status();
  dispatch.argument_address = *address;
  if (dispatch.kernel->entry.dispatch_pointer) {
    address = Upload(runtime->memory, PackPacket(dispatch));
    if (!address.ok()) return address.status();
    dispatch.packet_address = *address;
  }
  return runtime->launcher(dispatch);
}

}  // namespace
}  // namespace lockstep::sim

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they vary with HIP's version.

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  namespace sim = lockstep::sim;
  if (module == nullptr || image == nullptr) return Fail(hipErrorInvalidValue);
  const LockedRuntime runtime;
  const int ordinal = ThisThread().device;
  if (const hipError_t error = runtime->CheckDevice(ordinal); error != hipSuccess) return error;
  const lockstep::Arch arch = runtime->devices[ordinal].product->arch;
  image = sim::Unbundle(image, arch);
  if (image == nullptr) return Fail(hipErrorNoBinaryForGpu);
  absl::StatusOr<sim::CodeObject> object = sim::ParseCodeObject(sim::ElfFileAt(image));
  if (!object.ok()) {
    return Fail(
        absl::IsFailedPrecondition(object.status()) ? hipErrorNoBinaryForGpu : hipErrorInvalidImage,
        std::string(object.status().message()));
  }
  if (object->arch != arch) {
    return Fail(hipErrorNoBinaryForGpu,
                absl::StrCat("the code object is for ", std::string(ArchName(object->arch)),
                             ", and the device is a ", std::string(ArchName(arch))));
  }
  const absl::StatusOr<uint64_t> address = sim::Upload(runtime->memory, object->image);
  if (!address.ok()) return Fail(hipErrorOutOfMemory);
  *module = runtime->modules.Add(std::make_shared<sim::Module>(
      sim::Module{.device = ordinal, .object = *std::move(object), .address = *address}));
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
  const LockedRuntime runtime;
  const auto* found = runtime->modules.Find(module);
  if (found == nullptr) return Fail(hipErrorInvalidHandle);
  if (const hipError_t error = runtime->CheckNotCapturing(); error != hipSuccess) return error;
  runtime->RunQueued();
  for (const auto& [name, function] : (*found)->functions) runtime->functions.Remove(function);
  runtime->memory.Free((*found)->address);
  runtime->modules.Remove(module);
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  if (function == nullptr || name == nullptr) return Fail(hipErrorInvalidValue);
  const LockedRuntime runtime;
  const auto* found = runtime->modules.Find(module);
  if (found == nullptr) return Fail(hipErrorInvalidHandle);
  // ROCm 6 aborts.
  if ((*found)->device != ThisThread().device)
    return Fail(hipErrorInvalidDevice, "the module was loaded for another device");
  const lockstep::sim::Kernel* kernel = (*found)->object.Find(name);
  if (kernel == nullptr) return Fail(hipErrorNotFound, absl::StrCat("no kernel is named ", name));
  hipFunction_t& handle = (*found)->functions[name];
  if (handle == nullptr) {
    handle =
        runtime->functions.Add({.module = *found, .kernel = kernel, .cluster = kernel->cluster});
  }
  *function = handle;
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t handle, unsigned int grid_x, unsigned int grid_y,
                                 unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                                 unsigned int block_z, unsigned int dynamic_lds, hipStream_t stream,
                                 void** parameters, void** extra) {
  namespace sim = lockstep::sim;
  const LockedRuntime runtime;
  sim::Function* function = runtime->functions.Find(handle);
  const std::optional<int> ordinal = runtime->DeviceOf(stream);
  if (function == nullptr || !ordinal)
    return Fail(hipErrorInvalidHandle, "no such function or stream");
  if (*ordinal != ThisThread().device)
    return Fail(hipErrorInvalidHandle, "the stream belongs to another device than the current one");
  const sim::Module& module = *function->module;
  if (*ordinal != module.device) {
    return Fail(hipErrorInvalidDevice,
                "the kernel was loaded for another device than the stream's");
  }
  if (!function->program) {
    function->program = std::make_shared<sim::Program>(module.object, *function->kernel);
  }
  const sim::Dispatch dispatch = {
      .device = runtime->devices[*ordinal].product,
      .kernel = function->kernel,
      .program = function->program.get(),
      .memory = &runtime->memory,
      .code_address = module.address + function->kernel->code_offset,
      .grid = {grid_x, grid_y, grid_z},
      .block = {block_x, block_y, block_z},
      .cluster = function->cluster,
      .lds_bytes = function->kernel->lds_bytes + dynamic_lds,
      .waivers = function->waivers,
  };
  if (const hipError_t error = sim::CheckShape(dispatch); error != hipSuccess) return error;
  if (const hipError_t error = sim::CheckBudgets(dispatch, dynamic_lds); error != hipSuccess)
    return error;
  absl::StatusOr<std::string> arguments = sim::PackArguments(dispatch, parameters, extra);
  if (!arguments.ok()) return Fail(hipErrorInvalidValue, std::string(arguments.status().message()));
  // The copy of the function keeps its code alive for a graph.
  return runtime->Enqueue(
      stream,
      [dispatch, owner = *function, bytes = *std::move(arguments)] {
        return sim::Run(dispatch, bytes);
      },
      /*may_wait=*/true);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
