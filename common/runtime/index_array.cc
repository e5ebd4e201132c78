#include "common/runtime/index_array.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"

namespace lockstep {

absl::StatusOr<std::vector<int32_t>> DownloadIndices(const char* name, const int32_t* array,
                                                     int64_t size, hipStream_t stream) {
  std::vector<int32_t> host(array == nullptr ? 0 : size);
  if (host.empty()) return host;
  const std::string action = absl::StrCat("reading ", size, " entries of ", name);
  // hipMemcpy would break the capture of any other thread, whatever its mode.
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(
      hipMemcpyAsync(host.data(), array, size * sizeof(int32_t), hipMemcpyDeviceToHost, stream),
      action));
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipStreamSynchronize(stream), action));
  return host;
}

}  // namespace lockstep
