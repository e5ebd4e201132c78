// Runs a kernel of our own that is built on Lockstep's async copy. The device must be a gfx950.
#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <vector>

#include "column_sums.h"
#include "column_sums_code.h"

namespace {

void Check(hipError_t error) {
  if (error == hipSuccess) return;
  std::cerr << hipGetErrorString(error) << '\n';
  std::exit(1);
}

}  // namespace

int main() {
  // Neither is a multiple of the tile.
  constexpr int kRows = 333;
  constexpr int kColumns = 200;
  std::vector<int> matrix(kRows * kColumns);
  std::vector<int> expected(kColumns);
  for (int i = 0; i < kRows * kColumns; ++i) {
    matrix[i] = i % 1009 - i % 13;
    expected[i % kColumns] += matrix[i];
  }

  hipModule_t module = nullptr;
  hipFunction_t kernel = nullptr;
  Check(hipModuleLoadData(&module, example::ColumnSumsCode().data()));
  Check(hipModuleGetFunction(&kernel, module, "ColumnSums"));
  void* device_matrix = nullptr;
  void* device_sums = nullptr;
  Check(hipMalloc(&device_matrix, matrix.size() * sizeof(int)));
  Check(hipMalloc(&device_sums, kColumns * sizeof(int)));
  Check(
      hipMemcpy(device_matrix, matrix.data(), matrix.size() * sizeof(int), hipMemcpyHostToDevice));

  ColumnSumsArgs args = {static_cast<const int*>(device_matrix), static_cast<int*>(device_sums),
                         kRows, kColumns};
  std::array<void*, 1> arguments = {&args};
  Check(hipModuleLaunchKernel(kernel, (kColumns + kThreads - 1) / kThreads, 1, 1, kThreads, 1, 1, 0,
                              nullptr, arguments.data(), nullptr));
  std::vector<int> sums(kColumns);
  Check(hipMemcpy(sums.data(), device_sums, kColumns * sizeof(int), hipMemcpyDeviceToHost));
  Check(hipFree(device_matrix));
  Check(hipFree(device_sums));
  Check(hipModuleUnload(module));

  std::cout << (sums == expected ? "The sums are right.\n" : "The sums are wrong.\n");
  return sums == expected ? 0 : 1;
}
