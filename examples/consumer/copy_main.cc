// Copies the left half of a matrix on the current device, which must be a gfx950.
#include <hip/hip_runtime_api.h>

#include <cstdlib>
#include <iostream>
#include <string>

#include "gfx950/tile_copy.h"

namespace {

void Check(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << '\n';
  std::exit(1);
}

void Check(hipError_t error) {
  if (error != hipSuccess) Check(absl::InternalError(hipGetErrorString(error)));
}

}  // namespace

int main() {
  const std::string matrix = "lock....step....";
  std::string half(8, '?');
  lockstep::TileCopyArgs args = {
      .rows = 2, .row_bytes = 4, .source_stride = 8, .destination_stride = 4};
  // The query needs no memory, so it reports a missing or wrong GPU first.
  Check(lockstep::gfx950::QueryTileCopy(args).status());

  void* source = nullptr;
  Check(hipMalloc(&source, matrix.size()));
  Check(hipMalloc(&args.destination, half.size()));
  Check(hipMemcpy(source, matrix.data(), matrix.size(), hipMemcpyHostToDevice));
  args.source = source;
  Check(lockstep::gfx950::TileCopy(args, /*stream=*/nullptr));
  Check(hipMemcpy(half.data(), args.destination, half.size(), hipMemcpyDeviceToHost));
  Check(hipFree(source));
  Check(hipFree(args.destination));

  std::cout << half << '\n';
  return half == "lockstep" ? 0 : 1;
}
