// Brings an array of indices from the device, for the functions that validate its contents.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep {

// Waits for the stream. A null array gives no entries. Errors call the array `name`.
absl::StatusOr<std::vector<int32_t>> DownloadIndices(const char* name, const int32_t* array,
                                                     int64_t size, hipStream_t stream);

}  // namespace lockstep
