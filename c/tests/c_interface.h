// Makes each call through the shipped C library and through C++, and demands the same bytes. Fields
// have values that differ from their defaults and their neighbours', so a lost one shows.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/lockstep_c.h"
#include "lockstep.h"

namespace lockstep {

inline constexpr size_t kBytes = 1 << 19;

// All tensors lie in one allocation, so a test can compare all that a call wrote.
class CInterface : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!QueryTileCopy({}).ok()) GTEST_SKIP() << "There is no usable device.";
    ASSERT_EQ(hipMalloc(reinterpret_cast<void**>(&memory_), kTensors * kBytes), hipSuccess);
    // These bytes are small finite numbers in every float type.
    static const std::string filler = [] {
      std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
      std::string noise(kBytes + kTensors * 64, 0);
      for (size_t i = 0; i < noise.size(); ++i) noise[i] = i % 2 ? 0x3E : random() % 0x3F;
      return noise;
    }();
    for (size_t i = 0; i < kTensors; ++i) image_.append(filler, i * 64, kBytes);
  }
  void TearDown() override { EXPECT_EQ(hipFree(memory_), hipSuccess); }

  template <typename T = void>
  T* Tensor() {
    EXPECT_LT(used_, kTensors);
    return reinterpret_cast<T*>(memory_ + kBytes * used_++);
  }

  int32_t* Indices(const std::vector<int32_t>& values) {
    std::memcpy(&image_[kBytes * used_], values.data(), values.size() * sizeof(int32_t));
    return Tensor<int32_t>();
  }

  std::string MemoryAfter(const std::function<void()>& call) {
    std::string memory = image_;
    EXPECT_EQ(hipMemcpy(memory_, memory.data(), memory.size(), hipMemcpyHostToDevice), hipSuccess);
    call();
    EXPECT_EQ(hipMemcpy(memory.data(), memory_, memory.size(), hipMemcpyDeviceToHost), hipSuccess);
    return memory;
  }

  template <typename C, typename Cpp>
  void ExpectSameCall(lockstep_status (*c_call)(const C*, void*), const C& c,
                      absl::Status (*cpp_call)(const Cpp&, hipStream_t), const Cpp& cpp) {
    const std::string expected =
        MemoryAfter([&] { EXPECT_EQ(cpp_call(cpp, nullptr), absl::OkStatus()); });
    const std::string actual =
        MemoryAfter([&] { EXPECT_EQ(c_call(&c, nullptr), LOCKSTEP_OK) << lockstep_last_error(); });
    EXPECT_TRUE(expected != image_) << "The call wrote nothing.";
    EXPECT_TRUE(actual == expected) << "C and C++ wrote different bytes.";
  }

  template <typename C, typename Cpp>
  void ExpectSamePlan(lockstep_status (*c_query)(const C*, lockstep_plan*), const C& c,
                      absl::StatusOr<KernelPlan> (*cpp_query)(const Cpp&), const Cpp& cpp) {
    const absl::StatusOr<KernelPlan> expected = cpp_query(cpp);
    ASSERT_EQ(expected.status(), absl::OkStatus());
    lockstep_plan plan = {.struct_size = sizeof(plan)};
    ASSERT_EQ(c_query(&c, &plan), LOCKSTEP_OK) << lockstep_last_error();
    EXPECT_EQ(plan.kernel, expected->kernel);
    EXPECT_EQ(plan.workspace_bytes, expected->workspace_bytes);
  }

 private:
  static constexpr size_t kTensors = 16;

  char* memory_ = nullptr;
  size_t used_ = 0;
  std::string image_;
};

template <typename Element>
lockstep_input In(const Heads<Element>& tensor) {
  return {tensor.data, tensor.token_stride, tensor.head_stride, tensor.outer_stride};
}

template <typename Element>
lockstep_output Out(const Heads<Element>& tensor) {
  return {tensor.data, tensor.token_stride, tensor.head_stride, tensor.outer_stride};
}

inline void ExpectRefusal(lockstep_status status, lockstep_status expected, const char* message) {
  EXPECT_STREQ(lockstep_status_name(status), lockstep_status_name(expected)) << message;
  EXPECT_THAT(lockstep_last_error(), ::testing::HasSubstr(message));
}

}  // namespace lockstep
