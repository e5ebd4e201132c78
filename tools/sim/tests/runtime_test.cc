// Devices, memory, modules and launches. The error codes are those of AMD's runtime 6.3, or of
// ROCm 7's where only that refuses.
#include <elf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>
#include <sys/resource.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/dispatch.h"
#include "tools/sim/hip/controls.h"
#include "tools/sim/launch.h"
#include "tools/sim/tests/assembler.h"
#include "tools/sim/tests/case_kernel.h"
#include "tools/sim/tests/hip_objects.h"

namespace lockstep::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Stores the first eight dwords of the arguments through the first.
constexpr const char* kStoreArguments = R"(
  s_load_dwordx8 s[8:15], s[0:1], 0; wait_scalar; v_mov_b32 v1, 0
  .irp r, 8,9,10,11,12,13,14,15; v_mov_b32 v2, s\r; global_store_dword v1, v2, s[8:9] offset:4*(\r-8); .endr
)";

class RuntimeTest : public testing::TestWithParam<Arch> {
 protected:
  void SetUp() override {
    ASSERT_TRUE(UseDevice(GetParam()));
    static_cast<void>(hipGetLastError());
  }

  static LoadedKernel Load(const std::string& code, const KernelResources& resources = {}) {
    return {GetParam(), Macros(GetParam()) + code, resources};
  }

  static int Attribute(hipDeviceAttribute_t attribute) {
    int device = 0;
    int value = 0;
    Must(hipGetDevice(&device));
    Must(hipDeviceGetAttribute(&value, attribute, device));
    return value;
  }

  static unsigned LdsBytes() {
    return std::array{64, 160, 320}.at(static_cast<int>(GetParam())) << 10;
  }
};

TEST_P(RuntimeTest, DescribesItsDevice) {
  int device = 0;
  hipDeviceProp_t properties = {};
  Must(hipGetDevice(&device));
  Must(hipGetDeviceProperties(&properties, device));
  EXPECT_THAT(properties.name, testing::StartsWith("Simulated "));
  if (GetParam() == Arch::kGfx942) {
    EXPECT_STREQ(properties.gcnArchName, "gfx942:sramecc+:xnack-");
  }
  EXPECT_EQ(properties.multiProcessorCount, GetParam() == Arch::kGfx942 ? 304 : 256);
  EXPECT_EQ(Attribute(hipDeviceAttributeMultiprocessorCount), properties.multiProcessorCount);
  EXPECT_EQ(Attribute(hipDeviceAttributeWarpSize), WaveSize(GetParam()));
  EXPECT_EQ(Attribute(hipDeviceAttributeMaxSharedMemoryPerBlock), LdsBytes());
  EXPECT_EQ(hipSetDevice(99), hipErrorInvalidDevice);
  std::thread([&] { Must(hipGetDevice(&device)); }).join();
  EXPECT_EQ(device, 0) << "each thread has its own current device";
}

TEST_P(RuntimeTest, CopiesStayInsideAllocations) {
  const Buffer first(10);
  const Buffer second(8);
  second.Write({1, 2});
  char* const bytes = static_cast<char*>(first.Get());
  EXPECT_EQ(hipMemset(bytes, 0xAB, 10), hipSuccess);
  EXPECT_EQ(hipMemcpy(bytes + 1, second.Get(), 5, hipMemcpyDeviceToDevice), hipSuccess);
  EXPECT_EQ(hipMemcpy(bytes + 3, second.Get(), 8, hipMemcpyDeviceToDevice), hipErrorInvalidValue);
  EXPECT_EQ(hipMemset(bytes, 0, 11), hipErrorInvalidValue);
  EXPECT_EQ(hipFree(bytes + 1), hipErrorInvalidValue);
  EXPECT_EQ(hipFree(nullptr), hipSuccess);
  EXPECT_THAT(first.Read(), ElementsAre(0x1AB, 0xABAB0200, 0xABAB));
}

TEST_P(RuntimeTest, HugeAllocationsCostOnlyWhatIsTouched) {
  const auto peak_kib = [] {
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const int64_t before = peak_kib();
  constexpr size_t kBytes = size_t{40} << 30;
  const Buffer buffer(kBytes);
  char* const end = static_cast<char*>(buffer.Get()) + kBytes;
  Must(Load(kStoreArguments).Launch({.groups = 3}, end - 32));
  uint32_t groups = 0;
  Must(hipMemcpy(&groups, end - 16, 4, hipMemcpyDeviceToHost));
  EXPECT_EQ(groups, 3);
  EXPECT_LT(peak_kib() - before, 64 << 10);
  void* too_much = nullptr;
  EXPECT_EQ(hipMalloc(&too_much, size_t{1} << 50), hipErrorOutOfMemory);
}

TEST_P(RuntimeTest, RefusesForeignModulesAndUnknownNames) {
  hipModule_t module = nullptr;
  const Arch other = GetParam() == Arch::kGfx942 ? Arch::kGfx950 : Arch::kGfx942;
  EXPECT_EQ(hipModuleLoadData(&module, AssembleKernel(other, "").data()), hipErrorNoBinaryForGpu);
  EXPECT_NE(hipModuleLoadData(&module, std::string(256, 'x').data()), hipSuccess);
  const LoadedKernel kernel = Load("");
  hipFunction_t function = nullptr;
  EXPECT_EQ(hipModuleGetFunction(&function, kernel.Module(), "other"), hipErrorNotFound);
  EXPECT_EQ(hipDeviceSynchronize(), hipSuccess);
  EXPECT_EQ(hipPeekAtLastError(), hipErrorNotFound);
  EXPECT_EQ(hipGetLastError(), hipErrorNotFound);
  EXPECT_EQ(hipGetLastError(), hipSuccess);
}

// As clang-offload-bundler writes it, without compression.
std::string BundleOf(const std::vector<Arch>& archs) {
  constexpr size_t kHeaderBytes = 1024;
  std::string header = "__CLANG_OFFLOAD_BUNDLE__";
  std::string files;
  const auto append = [&](uint64_t number) {
    header.append(std::bit_cast<std::array<char, 8>>(number).data(), 8);
  };
  append(archs.size());
  for (const Arch arch : archs) {
    const std::string file = AssembleKernel(arch, "");
    const std::string target = "hipv4-amdgcn-amd-amdhsa--" + std::string(ArchName(arch));
    for (const size_t number : {kHeaderBytes + files.size(), file.size(), target.size()})
      append(number);
    header += target;
    files += file;
  }
  header.resize(kHeaderBytes);
  return header + files;
}

TEST_P(RuntimeTest, LoadsBundlesAndVersionsFourToSix) {
  const auto load = [](const std::string& image) {
    hipModule_t module = nullptr;
    const hipError_t error = hipModuleLoadData(&module, image.data());
    return error == hipSuccess ? hipModuleUnload(module) : error;
  };
  std::vector<Arch> archs(kArchs.begin(), kArchs.end());
  EXPECT_EQ(load(BundleOf(archs)), hipSuccess);
  std::erase(archs, GetParam());
  EXPECT_EQ(load(BundleOf(archs)), hipErrorNoBinaryForGpu);
  std::string file = AssembleKernel(GetParam(), "");
  for (int version = 3; version <= 7; ++version) {
    file[EI_ABIVERSION] = static_cast<char>(version - 2);
    EXPECT_EQ(load(file) == hipSuccess, version >= 4 && version <= 6) << version;
  }
}

TEST_P(RuntimeTest, TakesArgumentsEitherWayAndFillsHiddenOnes) {
  const LoadedKernel kernel = Load(kStoreArguments);
  const Buffer buffer(32);
  struct {
    void* pointer;
    uint64_t number;
  } arguments = {buffer.Get(), 0x700000009};
  size_t size = sizeof(arguments);
  std::array<void*, 2> each = {static_cast<void*>(&arguments.pointer), &arguments.number};
  std::array<void*, 5> extra = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments,
                                HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  const auto launch = [&](void** by_pointer, void** by_buffer) {
    Must(hipMemset(buffer.Get(), 0, 32));
    return hipModuleLaunchKernel(kernel.Function(), 2, 3, 4, 5, 6, 1, 0, nullptr, by_pointer,
                                 by_buffer);
  };
  const auto expected = ElementsAre(testing::_, testing::_, 9, 7, 2, 3, 4, 0x60005);
  ASSERT_EQ(launch(each.data(), nullptr), hipSuccess);
  EXPECT_THAT(buffer.Read(), expected);
  ASSERT_EQ(launch(nullptr, extra.data()), hipSuccess);
  EXPECT_THAT(buffer.Read(), expected);
  EXPECT_EQ(launch(each.data(), extra.data()), hipErrorInvalidValue);
  --size;
  EXPECT_EQ(launch(nullptr, extra.data()), hipErrorInvalidValue);
}

TEST_P(RuntimeTest, PassesOnlyTheDeclaredArgumentsOfABuffer) {
  // No argument, hidden or not, is declared at byte 44.
  const LoadedKernel kernel = Load(R"(
    s_load_dwordx2 s[8:9], s[0:1], 0; s_load_dword s10, s[0:1], 44; wait_scalar
    v_mov_b32 v1, 0; v_mov_b32 v2, s10; global_store_dword v1, v2, s[8:9])");
  const Buffer buffer(4);
  std::vector<void*> arguments(8, buffer.Get());
  size_t size = arguments.size() * sizeof(void*);
  std::array<void*, 5> extra = {HIP_LAUNCH_PARAM_BUFFER_POINTER,
                                static_cast<void*>(arguments.data()), HIP_LAUNCH_PARAM_BUFFER_SIZE,
                                &size, HIP_LAUNCH_PARAM_END};
  Must(hipModuleLaunchKernel(kernel.Function(), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr,
                             extra.data()));
  EXPECT_THAT(buffer.Read(), ElementsAre(0));
}

TEST_P(RuntimeTest, KeepsHandlesToTheirDevice) {
  const LoadedKernel kernel = Load("");
  hipStream_t stream = nullptr;
  hipEvent_t event = nullptr;
  Must(hipStreamCreate(&stream));
  Must(hipEventCreate(&event));
  EXPECT_EQ(kernel.Launch({.stream = stream}), hipSuccess);
  EXPECT_EQ(kernel.Launch({.stream = reinterpret_cast<hipStream_t>(1)}), hipSuccess) << "legacy";
  ASSERT_TRUE(UseDevice(GetParam() == Arch::kGfx942 ? Arch::kGfx950 : Arch::kGfx942));
  EXPECT_EQ(kernel.Launch({.stream = stream}), hipErrorInvalidHandle);
  EXPECT_EQ(kernel.Launch({}), hipErrorInvalidDevice);
  hipFunction_t function = nullptr;
  EXPECT_EQ(hipModuleGetFunction(&function, kernel.Module(), "Snippet"), hipErrorInvalidDevice);
  EXPECT_EQ(hipEventRecord(event, nullptr), hipErrorInvalidHandle);
  EXPECT_EQ(hipEventRecord(event, stream), hipSuccess);
  Must(hipEventDestroy(event));
  Must(hipStreamDestroy(stream));
}

TEST_P(RuntimeTest, RefusesEmptyAndOversizedLaunches) {
  const LoadedKernel kernel = Load("");
  EXPECT_EQ(kernel.Launch({.groups = 0}), hipErrorInvalidConfiguration);
  EXPECT_EQ(kernel.Launch({.threads = 0}), hipErrorInvalidConfiguration);
  EXPECT_EQ(kernel.Launch({.threads = 1024}), hipSuccess);
  EXPECT_EQ(kernel.Launch({.threads = 1025}), hipErrorInvalidValue);
  EXPECT_EQ(kernel.Launch({.groups = 1U << 31, .threads = 1}), hipErrorInvalidValue);
  EXPECT_EQ(kernel.Launch({.groups = 1U << 26, .threads = 64}), hipErrorInvalidConfiguration);
  EXPECT_EQ(hipModuleLaunchKernel(kernel.Function(), 1, 1U << 21, 1, 1, 1, 1, 0, nullptr, nullptr,
                                  nullptr),
            hipErrorInvalidValue);
  EXPECT_THAT(hipGetErrorString(hipErrorInvalidValue), HasSubstr("the grid is too large"));
  EXPECT_EQ(Load("", {.max_threads = 256}).Launch({.threads = 256}), hipSuccess);
  EXPECT_EQ(Load("", {.max_threads = 256}).Launch({.threads = 257}), hipErrorLaunchFailure);
  EXPECT_EQ(hipDeviceSynchronize(), hipSuccess);
}

TEST_P(RuntimeTest, KeepsToTheLdsBudget) {
  const unsigned all = LdsBytes();
  const std::string last_word =
      "v_mov_b32 v1, " + std::to_string(all - 4) + "; ds_write_b32 v1, v1";
  EXPECT_EQ(Load(last_word).Launch({.dynamic_lds = all}), hipSuccess);
  EXPECT_EQ(Load(last_word, {.lds_bytes = all}).Launch({}), hipSuccess);
  EXPECT_EQ(Load(last_word, {.lds_bytes = 1024}).Launch({.dynamic_lds = all - 1024}), hipSuccess);
  EXPECT_EQ(Load("").Launch({.dynamic_lds = all + 1}), hipErrorInvalidValue);
  EXPECT_EQ(Load("", {.lds_bytes = all + 1}).Launch({}), hipErrorIllegalState);
  EXPECT_NE(Load("", {.lds_bytes = 1024}).Launch({.dynamic_lds = all - 1023}), hipSuccess);
  EXPECT_EQ(hipDeviceSynchronize(), hipSuccess);
}

TEST_P(RuntimeTest, KeepsToTheRegisterBudget) {
  // Two waves on each SIMD can have half of its registers each.
  const int half = GetParam() == Arch::kGfx1250 ? 512 : 256;
  const LaunchShape shape = {.threads = 8U * WaveSize(GetParam())};
  EXPECT_EQ(Load("", {.registers = half}).Launch(shape), hipSuccess);
  EXPECT_NE(Load("", {.registers = half + 16}).Launch(shape), hipSuccess);
  EXPECT_EQ(Load("", {.registers = 2 * half}).Launch({.threads = shape.threads / 2}), hipSuccess);
  EXPECT_EQ(hipDeviceSynchronize(), hipSuccess);
}

TEST_P(RuntimeTest, ReportsAFaultAtTheNextCopyAndRecovers) {
  const LoadedKernel kernel = Load(kStoreArguments);
  void* freed = Buffer(32).Get();
  const Buffer buffer(32);
  ASSERT_EQ(kernel.Launch({}, freed), hipSuccess);
  uint32_t word = 0;
  ASSERT_EQ(hipMemcpy(&word, buffer.Get(), 4, hipMemcpyDeviceToHost), hipErrorLaunchFailure);
  EXPECT_THAT(hipGetErrorString(hipErrorLaunchFailure), HasSubstr("global access out of bounds"));
  EXPECT_EQ(kernel.Launch({}, buffer.Get()), hipSuccess);
  EXPECT_EQ(hipDeviceSynchronize(), hipSuccess);
}

TEST_P(RuntimeTest, AddressesCarryAcrossFourGib) {
  void* const memory = AllocateAt((uint64_t{5} << 32) - 16, 32).value();
  Must(Load(kStoreArguments).Launch({.groups = 3}, memory));
  std::array<uint32_t, 8> words = {};
  Must(hipMemcpy(words.data(), memory, sizeof(words), hipMemcpyDeviceToHost));
  EXPECT_THAT(words, ElementsAre(0xFFFFFFF0, 4, 0, 0, 3, 1, 1, 0x10040));
  Must(hipFree(memory));
}

TEST_P(RuntimeTest, StopsAnEndlessLoop) {
  // The usual limit takes seconds to reach.
  const ScopedLauncher impatient(
      [](const Dispatch& dispatch) { return RunGrid(dispatch, {.instruction_limit = 1000}); });
  Must(Load("s_branch 0").Launch({}));
  EXPECT_EQ(hipDeviceSynchronize(), hipSuccess);
  Must(Load("s_branch -1").Launch({}));
  EXPECT_THAT(hipGetErrorString(hipDeviceSynchronize()), HasSubstr("deadlock"));
}

INSTANTIATE_TEST_SUITE_P(, RuntimeTest, testing::ValuesIn(kArchs),
                         [](const auto& info) { return std::string(ArchName(info.param)); });

}  // namespace
}  // namespace lockstep::sim
