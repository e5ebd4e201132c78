// Multiplies two int8 matrices on the current device, which must be a gfx950.
#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "gfx950/gemm.h"

namespace {

void Check(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << '\n';
  std::exit(1);
}

void Check(hipError_t error) {
  if (error != hipSuccess) Check(absl::InternalError(hipGetErrorString(error)));
}

template <typename Array>
void* Upload(const Array& host) {
  void* device = nullptr;
  Check(hipMalloc(&device, sizeof(host)));
  Check(hipMemcpy(device, host.data(), sizeof(host), hipMemcpyHostToDevice));
  return device;
}

}  // namespace

int main() {
  const std::array<int8_t, 6> a = {1, 2, 3, 4, 5, 6};
  const std::array<int8_t, 6> b = {7, 8, 9, 10, 11, 12};
  std::array<int32_t, 4> c = {};

  lockstep::GemmArgs args = {.m = 2,
                             .n = 2,
                             .k = 3,
                             .input_type = lockstep::DataType::kI8,
                             .output_type = lockstep::DataType::kI32,
                             .lda = 3,
                             .ldb = 2,
                             .ldc = 2};
  // The query needs no memory, so it reports a missing or wrong GPU first.
  Check(lockstep::gfx950::QueryGemm(args).status());

  const std::array buffers = {Upload(a), Upload(b), Upload(c)};
  args.a = buffers[0];
  args.b = buffers[1];
  args.c = buffers[2];
  Check(lockstep::gfx950::Gemm(args, /*stream=*/nullptr));
  Check(hipMemcpy(c.data(), args.c, sizeof(c), hipMemcpyDeviceToHost));
  for (void* buffer : buffers) Check(hipFree(buffer));

  std::cout << c[0] << ' ' << c[1] << '\n' << c[2] << ' ' << c[3] << '\n';
  return c == std::array{58, 64, 139, 154} ? 0 : 1;
}
