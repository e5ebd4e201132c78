#include "tools/bench/peers/prebuilt_kernel.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "tools/bench/job/platform.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {

size_t KernelArguments::Copy(size_t offset, const void* field, size_t size) {
  bytes_.resize(std::max(bytes_.size(), offset + size));
  std::copy_n(static_cast<const uint8_t*>(field), size, &bytes_[offset]);
  return size;
}

bool KernelArguments::SetInteger(size_t offset, size_t size, int64_t value) {
  if (size == 0) return value == 0;
  Copy(offset, &value, size);
  return size == sizeof value || value >> (8 * size) == 0 || value >> (8 * size - 1) == -1;
}

absl::StatusOr<std::function<absl::Status()>> BindKernel(const Job& job, const LaunchShape& shape,
                                                         const KernelArguments& arguments,
                                                         const sim::Waivers& waivers) {
  const std::string& image = job.code_object;
  const std::string& symbol = job.kernel;
  if (!arguments.fits()) return absl::UnimplementedError("a stride does not fit in 32 bits");
  // The runtime takes the image without its size, so it would read past the end of a cut file.
  LOCKSTEP_ASSIGN_OR_RETURN(const sim::CodeObject object, sim::ParseCodeObject(image));
  hipModule_t loaded = nullptr;
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipModuleLoadData(&loaded, image.data()), "loading the file"));
  const std::shared_ptr<std::remove_pointer_t<hipModule_t>> module(loaded, hipModuleUnload);
  hipFunction_t function = nullptr;
  LOCKSTEP_RETURN_IF_ERROR(
      HipStatus(hipModuleGetFunction(&function, loaded, symbol.c_str()), "looking up " + symbol));
  LOCKSTEP_RETURN_IF_ERROR(bench::Waive(function, waivers));
  if (shape.cluster != LaunchShape().cluster) {
    LOCKSTEP_RETURN_IF_ERROR(SetClusterShape(function, shape.cluster));
  }

  // The runtime reads every declared argument, be it padding, whatever size the buffer has.
  std::vector<uint8_t> bytes = arguments.bytes();
  if (const sim::Kernel* kernel = object.Find(symbol)) {
    for (const sim::KernelArgument& argument : kernel->arguments)
      bytes.resize(std::max<size_t>(bytes.size(), argument.offset + argument.size));
  }
  return [module, function, shape, symbol, bytes]() mutable {
    size_t size = bytes.size();
    std::array<void*, 5> extra = {HIP_LAUNCH_PARAM_BUFFER_POINTER, bytes.data(),
                                  HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    return HipStatus(
        hipModuleLaunchKernel(function, shape.grid[0], shape.grid[1], shape.grid[2], shape.threads,
                              1, 1, shape.dynamic_lds_bytes, nullptr, nullptr, extra.data()),
        "launching " + symbol);
  };
}

}  // namespace lockstep::bench
