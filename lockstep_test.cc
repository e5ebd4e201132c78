// //:lockstep as a server uses it: from several threads, on several streams and devices.
#include "lockstep.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <latch>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "common/device/number_formats.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/device_buffer.h"
#include "conformance/support/graph.h"
#include "tools/sim/hip/runtime.h"

namespace lockstep {
namespace {

using conformance::DeviceBuffer;
using testing::HasSubstr;

// The simulator reads its list of devices at the first HIP call. So this list takes effect only if
// nothing has made one before main().
struct Machine : testing::Environment {
  void SetUp() override {
    setenv("LOCKSTEP_SIM_DEVICES", "MI300X,MI355X,MI455X,MI308X,MI455X-A0", 1);
  }
};
const testing::Environment* const kMachine = testing::AddGlobalTestEnvironment(new Machine);
constexpr int kDevices = 4;  // Those that Lockstep runs on.

void Must(hipError_t error) { ASSERT_EQ(HipStatus(error, "a HIP call"), absl::OkStatus()); }

template <typename T>
DeviceBuffer Upload(const std::vector<T>& values) {
  return DeviceBuffer::CopyOf(
             {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)})
      .value();
}

// A small call of each operator, with memory and a stream on the device that was current.
class Calls {
 public:
  explicit Calls(int seed) {
    std::vector<uint16_t> values(kTokens * 192);
    for (int i = 0; std::cmp_less(i, values.size()); ++i)
      values[i] = Bf16FromFloat(static_cast<float>((i * i + seed * i) % 31 - 15) / 64);
    input_ = Upload(values);
    for (DeviceBuffer& output : outputs_) output = DeviceBuffer::Poisoned(kTokens * 256).value();
    workspace_ = DeviceBuffer::Allocate(QueryGdn(ArgsOfGdn()).value().workspace_bytes).value();
  }

  hipStream_t stream() const { return stream_.get(); }

  absl::Status Enqueue() const {
    const void* in = input_.data();
    LOCKSTEP_RETURN_IF_ERROR(TileCopy(
        {.rows = 1, .row_bytes = 256, .source = in, .destination = outputs_[0].data()}, stream()));
    LOCKSTEP_RETURN_IF_ERROR(Gemm({.m = kTokens,
                                   .n = kTokens,
                                   .k = 64,
                                   .a = in,
                                   .lda = 64,
                                   .b = in,
                                   .ldb = 64,
                                   .trans_b = true,
                                   .c = outputs_[1].data(),
                                   .ldc = kTokens},
                                  stream()));
    LOCKSTEP_RETURN_IF_ERROR(Prefill({.q_heads = 1,
                                      .kv_heads = 1,
                                      .head_dim = 64,
                                      .total_q = kTokens,
                                      .total_kv = kTokens,
                                      .q = In(64),
                                      .k = In(64),
                                      .v = In(64),
                                      .o = Out(2, 64)},
                                     stream()));
    LOCKSTEP_RETURN_IF_ERROR(Mha({.q_heads = 1,
                                  .kv_heads = 1,
                                  .q_len = kTokens,
                                  .kv_len = kTokens,
                                  .q = In(192),
                                  .k = In(192),
                                  .v = In(128),
                                  .o = Out(3, 128)},
                                 stream()));
    return Gdn(ArgsOfGdn(), stream());
  }

  absl::Status EnqueueThroughGraph() const {
    Must(hipStreamBeginCapture(stream(), hipStreamCaptureModeThreadLocal));
    const absl::Status status = Enqueue();
    hipGraph_t graph = nullptr;
    hipGraphExec_t executable = nullptr;
    Must(hipStreamEndCapture(stream(), &graph));
    Must(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    Must(hipGraphLaunch(executable, stream()));
    Must(hipGraphExecDestroy(executable));
    Must(hipGraphDestroy(graph));
    return status;
  }

  GdnArgs ArgsOfGdn() const {
    const auto gate = [](const DeviceBuffer& buffer) {
      return Heads<const float>::TokenMajor(reinterpret_cast<const float*>(buffer.data()), kTokens,
                                            1, 1);
    };
    return {.batch = {.heads = 1,
                      .key_heads = 1,
                      .key_dim = 64,
                      .value_dim = 64,
                      .total_tokens = kTokens,
                      .cu_seqlens = reinterpret_cast<const int32_t*>(cu_seqlens_.data())},
            .q = In(64),
            .k = In(64),
            .v = In(64),
            .g = gate(g_),
            .beta = gate(beta_),
            .o = Out(4, 64),
            .workspace = workspace_.data(),
            .workspace_bytes = workspace_.size()};
  }

  std::vector<std::vector<uint8_t>> Results() const {
    std::vector<std::vector<uint8_t>> results;
    for (const DeviceBuffer& output : outputs_)
      EXPECT_EQ(output.Read(results.emplace_back(output.size())), absl::OkStatus());
    return results;
  }

  static constexpr int kOperators = 5;

 private:
  static constexpr int kTokens = 16;

  InputHeads In(int channels) const {
    return InputHeads::TokenMajor(input_.data(), kTokens, 1, channels);
  }
  OutputHeads Out(int index, int channels) const {
    return OutputHeads::TokenMajor(outputs_.at(index).data(), kTokens, 1, channels);
  }

  conformance::Stream stream_ = conformance::CreateStream().value();
  DeviceBuffer input_;
  DeviceBuffer g_ = Upload(std::vector<float>(kTokens, -0.25F));
  DeviceBuffer beta_ = Upload(std::vector<float>(kTokens, 0.5F));
  DeviceBuffer cu_seqlens_ = Upload(std::vector<int32_t>{0, kTokens});
  DeviceBuffer workspace_;
  std::array<DeviceBuffer, kOperators> outputs_;
};

size_t LoadedModules() { return sim::LockedRuntime()->modules.All().size(); }

TEST(Lockstep, MakesNoHipCallAtLoad) {
  int count = 0;
  Must(hipGetDeviceCount(&count));
  EXPECT_EQ(count, kDevices + 1) << "and the A0 stepping";
}

TEST(Lockstep, AnswersQueriesWithoutLoadingCode) {
  const size_t before = LoadedModules();
  for (int device = 0; device < kDevices; ++device) {
    Must(hipSetDevice(device));
    EXPECT_TRUE(QueryGemm({.m = 8, .n = 8, .k = 8, .lda = 8, .ldb = 8, .ldc = 8}).ok());
    EXPECT_TRUE(QueryTileCopy({.rows = 1, .row_bytes = 8}).ok());
  }
  EXPECT_EQ(LoadedModules(), before);
}

// Two threads share each device, and race to be the first to use it. One of them is capturing.
TEST(Lockstep, GivesThreadsTheResultsOfCallsMadeAlone) {
  constexpr int kThreads = 2 * kDevices;
  std::vector<Calls> calls;
  for (int i = 0; i < kThreads; ++i) {
    Must(hipSetDevice(i / 2));
    calls.emplace_back(i);
  }
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      Must(hipSetDevice(i / 2));
      start.arrive_and_wait();
      EXPECT_EQ(i % 2 == 0 ? calls[i].Enqueue() : calls[i].EnqueueThroughGraph(), absl::OkStatus());
      Must(hipStreamSynchronize(calls[i].stream()));
    });
  }
  threads.clear();
  // The gated delta net has its passes in a second module.
  EXPECT_EQ(LoadedModules(), kDevices * (Calls::kOperators + 1))
      << "each is loaded once on each device";

  std::set<std::vector<uint8_t>> distinct;
  for (int i = 0; i < kThreads; ++i) {
    Must(hipSetDevice(i / 2));
    const Calls alone(i);
    ASSERT_EQ(alone.Enqueue(), absl::OkStatus());
    EXPECT_EQ(calls[i].Results(), alone.Results()) << "thread " << i;
    for (const std::vector<uint8_t>& result : alone.Results()) distinct.insert(result);
  }
  EXPECT_EQ(distinct.size(), kThreads * Calls::kOperators) << "every call has left its own result";
}

TEST(Lockstep, RefusesTheStreamOfAnotherDevice) {
  Must(hipSetDevice(0));
  const Calls calls(0);
  const auto untouched = calls.Results();
  Must(hipSetDevice(3));
  const absl::Status status = calls.Enqueue();
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
  EXPECT_THAT(status.ToString(), HasSubstr("the stream is not one of the current device 3"));
  EXPECT_EQ(calls.Results(), untouched);
}

TEST(Lockstep, ValidatesIndicesWhileAnotherThreadCaptures) {
  const Calls calls(0);
  const conformance::Stream captured = conformance::CreateStream().value();
  int device = 0;
  Must(hipGetDevice(&device));
  Must(hipStreamBeginCapture(captured.get(), hipStreamCaptureModeThreadLocal));
  std::thread([&] {
    Must(hipSetDevice(device));
    EXPECT_EQ(ValidateGdnIndices(calls.ArgsOfGdn(), calls.stream()), absl::OkStatus());
  }).join();
  hipGraph_t graph = nullptr;
  Must(hipStreamEndCapture(captured.get(), &graph));
  Must(hipGraphDestroy(graph));
}

TEST(Lockstep, RefusesTheA0SteppingByName) {
  Must(hipSetDevice(kDevices));
  for (const absl::Status& status : {TileCopy({}, nullptr), QueryTileCopy({}).status(),
                                     RequireCurrentDevice(Arch::kGfx1250).status()}) {
    EXPECT_TRUE(absl::IsFailedPrecondition(status)) << status;
    EXPECT_THAT(status.ToString(), HasSubstr("is a gfx1250 of the A0 stepping"));
  }
  Must(hipSetDevice(FindDevice(Arch::kGfx1250).value()->ordinal));
  EXPECT_EQ(TileCopy({}, nullptr), absl::OkStatus());
}

}  // namespace
}  // namespace lockstep
