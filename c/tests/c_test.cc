// What all calls of the C library share, and the tile copy.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <string>
#include <thread>

#include "c/lockstep_c.h"
#include "c/tests/c_interface.h"
#include "lockstep.h"

namespace lockstep {
namespace {

TEST_F(CInterface, TileCopy) {
  const TileCopyArgs cpp = {5, 33, Tensor(), 40, Tensor(), 50};
  const lockstep_tile_copy_args c = {sizeof(c), 5, 33, cpp.source, 40, cpp.destination, 50};
  ExpectSameCall(lockstep_tile_copy, c, TileCopy, cpp);
  ExpectSamePlan(lockstep_query_tile_copy, c, QueryTileCopy, cpp);
}

TEST_F(CInterface, EnqueuesOnTheGivenStream) {
  const lockstep_tile_copy_args c = {sizeof(c), 1, 100, Tensor(), 100, Tensor(), 100};
  hipStream_t stream = nullptr;
  hipGraph_t graph = nullptr;
  ASSERT_EQ(hipStreamCreate(&stream), hipSuccess);
  const std::string captured = MemoryAfter([&] {
    ASSERT_EQ(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), hipSuccess);
    EXPECT_EQ(lockstep_tile_copy(&c, stream), LOCKSTEP_OK) << lockstep_last_error();
    ASSERT_EQ(hipStreamEndCapture(stream, &graph), hipSuccess);
  });
  EXPECT_TRUE(captured == MemoryAfter([] {})) << "The copy ran outside the graph.";
  EXPECT_EQ(hipGraphDestroy(graph), hipSuccess);
  EXPECT_EQ(hipStreamDestroy(stream), hipSuccess);
}

TEST_F(CInterface, ServesNewerCallersUnlessTheyUseNewFields) {
  struct {
    lockstep_tile_copy_args args = {.struct_size = sizeof(args) + 8, .rows = 1, .row_bytes = 8};
    int64_t new_option = 0;
    lockstep_plan plan = {.struct_size = sizeof(plan) + 8};
    int64_t new_answer = 7;
    int64_t beyond = 7;
  } newer;
  ASSERT_EQ(lockstep_query_tile_copy(&newer.args, &newer.plan), LOCKSTEP_OK);
  EXPECT_STRNE(newer.plan.kernel, "");
  EXPECT_EQ(newer.plan.struct_size, sizeof(lockstep_plan) + 8);
  EXPECT_EQ(newer.new_answer, 0);
  EXPECT_EQ(newer.beyond, 7);
  newer.new_option = 1;
  ExpectRefusal(lockstep_query_tile_copy(&newer.args, &newer.plan), LOCKSTEP_UNSUPPORTED,
                "at byte 64");
}

TEST(CArguments, BadOnesAreNamed) {
  using Args = lockstep_gemm_args;
  const auto refuses = [](const Args& args, const char* message) {
    ExpectRefusal(lockstep_gemm(&args, nullptr), LOCKSTEP_INVALID_ARGUMENT, message);
  };
  refuses({}, "args.struct_size = 0");
  refuses({.struct_size = 64}, "args.struct_size = 64");
  refuses({.struct_size = sizeof(Args) + 4}, "args.struct_size");
  refuses({.struct_size = UINT64_MAX - 7}, "args.struct_size");
  refuses({.struct_size = sizeof(Args), .input_type = 258}, "input_type = 258");
  refuses({.struct_size = sizeof(Args), .trans_a = 2}, "trans_a = 2");
  refuses({.struct_size = sizeof(Args), .batch = {4}}, "batch.is_set = 0");
  refuses({.struct_size = sizeof(Args), .split_k = LOCKSTEP_SET(int64_t{1} << 32)}, "split_k");
  refuses({.struct_size = sizeof(Args), .numerics = -1}, "numerics = -1");
  ExpectRefusal(lockstep_gemm(nullptr, nullptr), LOCKSTEP_INVALID_ARGUMENT, "args is null");

  const lockstep_rope untagged = {};
  lockstep_prefill_args prefill = {.struct_size = sizeof(prefill)};
  ExpectRefusal(lockstep_query_prefill(&prefill, nullptr), LOCKSTEP_INVALID_ARGUMENT,
                "plan is null");
  prefill.rope = &untagged;
  ExpectRefusal(lockstep_prefill(&prefill, nullptr), LOCKSTEP_INVALID_ARGUMENT, "rope.struct_size");
  prefill = {.struct_size = sizeof(prefill),
             .q_heads = 1,
             .kv_heads = 1,
             .head_dim = 64,
             .logits_soft_cap = 1e-60};
  ExpectRefusal(lockstep_prefill(&prefill, nullptr), LOCKSTEP_INVALID_ARGUMENT, "logits_soft_cap");
}

TEST_F(CInterface, MessagesBelongToAThreadAndItsLatestCall) {
  EXPECT_EQ(lockstep_mha(nullptr, nullptr), LOCKSTEP_INVALID_ARGUMENT);
  lockstep_device device = {.struct_size = sizeof(device)};
  std::thread([&] { EXPECT_EQ(lockstep_query_device(&device), LOCKSTEP_OK); }).join();
  EXPECT_THAT(device.arch, ::testing::StartsWith("gfx"));
  EXPECT_STREQ(lockstep_last_error(), "args is null");
  EXPECT_EQ(lockstep_query_device(&device), LOCKSTEP_OK);
  EXPECT_STREQ(lockstep_last_error(), "");
}

}  // namespace
}  // namespace lockstep
