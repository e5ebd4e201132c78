// Streams, events and graphs, as the sources of ROCm 6 and 7 have them.
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/tests/hip_objects.h"

namespace lockstep::sim {
namespace {

// Appends a decimal digit to a dword, which so records what ran and in which order.
std::string AppendDigit(int digit) {
  return "s_load_dwordx2 s[8:9], s[0:1], 0; s_waitcnt 0; global_load_dword v1, v0, s[8:9];"
         "s_waitcnt 0; v_mad_u32_u24 v1, v1, 10, " +
         std::to_string(digit) + "; global_store_dword v0, v1, s[8:9]";
}

class StreamsTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(UseDevice(Arch::kGfx942));
    for (const int digit : {1, 2, 3}) kernels_.emplace_back(Arch::kGfx942, AppendDigit(digit));
    for (hipStream_t& stream : streams_) Must(hipStreamCreate(&stream));
    Must(hipEventCreate(&event_));
    log_.emplace(4).Write({0});
  }

  void TearDown() override {
    for (hipStream_t stream : streams_) EXPECT_EQ(hipStreamDestroy(stream), hipSuccess);
    EXPECT_EQ(hipEventDestroy(event_), hipSuccess);
    if (graph_ != nullptr) EXPECT_EQ(hipGraphDestroy(graph_), hipSuccess);
    if (executable_ != nullptr) EXPECT_EQ(hipGraphExecDestroy(executable_), hipSuccess);
  }

  void Append(int digit, hipStream_t stream, void* log = nullptr) {
    Must(kernels_.at(digit - 1).Launch({.threads = 1, .stream = stream},
                                       log != nullptr ? log : LogPointer()));
  }

  void Join(hipStream_t from, hipStream_t to) const {
    Must(hipEventRecord(event_, from));
    Must(hipStreamWaitEvent(to, event_, 0));
  }

  void Instantiate(hipStream_t stream) {
    Must(hipStreamEndCapture(stream, &graph_));
    Must(hipGraphInstantiate(&executable_, graph_, nullptr, nullptr, 0));
  }

  void* LogPointer() { return log_.value().Get(); }

  uint32_t Log() {
    Must(hipDeviceSynchronize());
    return log_.value().Read().front();
  }

  // What the call returns during a capture, which it must break exactly if it fails.
  hipError_t During(hipStreamCaptureMode mode, bool on_other_thread,
                    const std::function<hipError_t()>& call) {
    Must(hipStreamBeginCapture(streams_[0], mode));
    hipError_t error = hipSuccess;
    if (on_other_thread) {
      std::thread([&] { error = call(); }).join();
    } else {
      error = call();
    }
    hipGraph_t graph = nullptr;
    EXPECT_EQ(hipStreamEndCapture(streams_[0], &graph),
              error == hipSuccess ? hipSuccess : hipErrorStreamCaptureInvalidated);
    if (graph != nullptr) Must(hipGraphDestroy(graph));
    return error;
  }

  std::array<hipStream_t, 2> streams_ = {};
  hipEvent_t event_ = nullptr;
  hipGraph_t graph_ = nullptr;
  hipGraphExec_t executable_ = nullptr;

 private:
  std::vector<LoadedKernel> kernels_;
  std::optional<Buffer> log_;
};

TEST_F(StreamsTest, EventsOrderTwoStreams) {
  Append(1, streams_[0]);
  Append(2, streams_[0]);
  Join(streams_[0], streams_[1]);
  Append(3, streams_[1]);
  uint32_t copy = 0;
  Must(hipMemcpyAsync(&copy, LogPointer(), 4, hipMemcpyDeviceToHost, streams_[1]));
  Must(hipStreamSynchronize(streams_[1]));
  EXPECT_EQ(copy, 123);
  EXPECT_EQ(hipEventSynchronize(event_), hipSuccess);
}

TEST_F(StreamsTest, StreamsTakeTurnsUntilTheDefaultStreamHasWork) {
  for (const int digit : {1, 1, 1}) Append(digit, streams_[0]);
  for (const int digit : {2, 2}) Append(digit, streams_[1]);
  Append(3, nullptr);
  EXPECT_EQ(Log(), 121213);
}

TEST_F(StreamsTest, FreeingMemoryWaitsForTheKernelsThatUseIt) {
  Append(1, streams_[0], Buffer(4).Get());
  EXPECT_EQ(hipStreamSynchronize(streams_[0]), hipSuccess);
}

TEST_F(StreamsTest, AFaultSurfacesAtItsStream) {
  const Buffer small(3);
  Append(1, streams_[0], small.Get());
  EXPECT_EQ(hipStreamSynchronize(streams_[0]), hipErrorLaunchFailure);
}

TEST_F(StreamsTest, ThreadsLaunchAtOnce) {
  const Buffer other(4);
  other.Write({0});
  std::thread helper([&] {
    for (int i = 0; i < 7; ++i) Append(2, streams_[1], other.Get());
  });
  for (int i = 0; i < 7; ++i) Append(1, streams_[0]);
  helper.join();
  EXPECT_EQ(Log(), 1111111);
  EXPECT_EQ(other.Read().front(), 2222222);
}

TEST_F(StreamsTest, CapturedWorkRunsOnlyOnReplay) {
  Must(hipStreamBeginCapture(streams_[0], hipStreamCaptureModeGlobal));
  Append(1, streams_[0]);
  Append(2, streams_[0]);
  hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
  Must(hipStreamIsCapturing(streams_[0], &status));
  EXPECT_EQ(status, hipStreamCaptureStatusActive);
  Instantiate(streams_[0]);
  EXPECT_EQ(Log(), 0);
  Must(hipGraphLaunch(executable_, streams_[0]));
  Append(3, streams_[0]);
  Join(streams_[0], streams_[1]);
  Must(hipGraphLaunch(executable_, streams_[1]));
  EXPECT_EQ(Log(), 12312);
}

TEST_F(StreamsTest, CaptureFollowsEventsAndHoldsCopies) {
  const Buffer source(4);
  Must(hipStreamBeginCapture(streams_[0], hipStreamCaptureModeGlobal));
  Must(hipMemcpyAsync(LogPointer(), source.Get(), 4, hipMemcpyDeviceToDevice, streams_[0]));
  Must(hipMemsetAsync(source.Get(), 7, 1, streams_[0]));
  Join(streams_[0], streams_[1]);
  Append(1, streams_[1]);
  Join(streams_[1], streams_[0]);
  Append(2, streams_[0]);
  Instantiate(streams_[0]);
  EXPECT_EQ(Log(), 0);
  source.Write({9});
  for (const uint32_t expected : {912, 712}) {
    Must(hipGraphLaunch(executable_, streams_[1]));
    EXPECT_EQ(Log(), expected);
  }
}

// This is what lets a test show that an operator neither allocates nor synchronises.
TEST_F(StreamsTest, AllocatingOrWaitingSpoilsACapture) {
  void* memory = nullptr;
  uint32_t word = 0;
  for (int call = 0; call < 4; ++call) {
    SCOPED_TRACE(call);
    Must(hipStreamBeginCapture(streams_[0], hipStreamCaptureModeGlobal));
    if (call == 0) EXPECT_NE(hipMalloc(&memory, 4), hipSuccess);
    if (call == 1) EXPECT_NE(hipStreamSynchronize(streams_[0]), hipSuccess);
    if (call == 2) EXPECT_NE(hipDeviceSynchronize(), hipSuccess);
    if (call == 3) EXPECT_NE(hipMemcpy(&word, LogPointer(), 4, hipMemcpyDeviceToHost), hipSuccess);
    EXPECT_EQ(hipStreamEndCapture(streams_[0], &graph_), hipErrorStreamCaptureInvalidated);
  }
  Append(1, streams_[0]);
  EXPECT_EQ(Log(), 1);
}

TEST_F(StreamsTest, TheModeSaysWhoseCallsSpoilACapture) {
  const auto wait = [&] { return hipStreamSynchronize(streams_[1]); };
  EXPECT_EQ(During(hipStreamCaptureModeGlobal, true, wait), hipErrorStreamCaptureUnsupported);
  EXPECT_EQ(During(hipStreamCaptureModeThreadLocal, false, wait), hipErrorStreamCaptureUnsupported);
  EXPECT_EQ(During(hipStreamCaptureModeThreadLocal, true, wait), hipSuccess);
  EXPECT_EQ(During(hipStreamCaptureModeRelaxed, false, wait), hipSuccess);
}

TEST_F(StreamsTest, BlockingCallsSpoilEvenARelaxedCaptureOfAnotherThread) {
  const auto fill = [&] { return hipMemset(LogPointer(), 0, 4); };
  EXPECT_EQ(During(hipStreamCaptureModeRelaxed, true, fill), hipErrorStreamCaptureImplicit);
  EXPECT_EQ(During(hipStreamCaptureModeRelaxed, true, hipDeviceSynchronize),
            hipErrorStreamCaptureUnsupported);
}

TEST_F(StreamsTest, ACaptureAllowsLoadingButNotUnloading) {
  std::optional<LoadedKernel> kernel;
  const auto load = [&] {
    kernel.emplace(Arch::kGfx942, "");
    return hipSuccess;
  };
  EXPECT_EQ(During(hipStreamCaptureModeGlobal, false, load), hipSuccess);
  EXPECT_EQ(During(hipStreamCaptureModeGlobal, false,
                   [&] { return hipModuleUnload(kernel.value().Module()); }),
            hipErrorStreamCaptureUnsupported);
}

TEST_F(StreamsTest, ACaptureEndsJoinedAndOnItsOwnThread) {
  Must(hipStreamBeginCapture(streams_[0], hipStreamCaptureModeGlobal));
  Join(streams_[0], streams_[1]);
  Append(1, streams_[1]);
  std::thread([&] {
    EXPECT_EQ(hipStreamEndCapture(streams_[0], &graph_), hipErrorStreamCaptureWrongThread);
  }).join();
  EXPECT_EQ(hipStreamEndCapture(streams_[0], &graph_), hipErrorStreamCaptureUnjoined);
}

TEST_F(StreamsTest, RefusesCapturesThatDoNotPair) {
  EXPECT_NE(hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal), hipSuccess);
  EXPECT_NE(hipStreamEndCapture(streams_[0], &graph_), hipSuccess);
  Must(hipStreamBeginCapture(streams_[0], hipStreamCaptureModeGlobal));
  EXPECT_NE(hipStreamBeginCapture(streams_[0], hipStreamCaptureModeGlobal), hipSuccess);
  Join(streams_[0], streams_[1]);
  EXPECT_EQ(hipStreamEndCapture(streams_[1], &graph_), hipErrorStreamCaptureUnmatched);
  Join(streams_[1], streams_[0]);
  Instantiate(streams_[0]);
}

}  // namespace
}  // namespace lockstep::sim
