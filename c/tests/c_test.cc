// Makes each call through the shipped C library and through C++, and demands the same bytes. Fields
// have values that differ from their defaults and their neighbours', so a lost one shows.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "c/lockstep_c.h"
#include "lockstep.h"

namespace lockstep {
namespace {

using ::testing::HasSubstr;

constexpr size_t kBytes = 1 << 19;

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

void ExpectRefusal(lockstep_status status, lockstep_status expected, const char* message) {
  EXPECT_STREQ(lockstep_status_name(status), lockstep_status_name(expected)) << message;
  EXPECT_THAT(lockstep_last_error(), HasSubstr(message));
}

TEST_F(CInterface, TileCopy) {
  const TileCopyArgs cpp = {5, 33, Tensor(), 40, Tensor(), 50};
  const lockstep_tile_copy_args c = {sizeof(c), 5, 33, cpp.source, 40, cpp.destination, 50};
  ExpectSameCall(lockstep_tile_copy, c, TileCopy, cpp);
  ExpectSamePlan(lockstep_query_tile_copy, c, QueryTileCopy, cpp);
}

TEST_F(CInterface, GemmWithBatchBiasAndSplit) {
  const GemmArgs cpp = {
      .m = 8,
      .n = 24,
      .k = 256,
      .input_type = DataType::kF16,
      .output_type = DataType::kF32,
      .a = Tensor(),
      .lda = 16,
      .trans_a = true,
      .b = Tensor(),
      .ldb = 32,
      .c = Tensor(),
      .ldc = 40,
      .a_scale = {.kind = Scaling::kPerRow, .data = Tensor(), .batch_stride = 9},
      .b_scale = {.kind = Scaling::kPerTensor, .data = Tensor(), .batch_stride = 3},
      .bias = Tensor(),
      .bias_type = DataType::kBf16,
      .batch = 2,
      .a_batch_stride = 4096,
      .b_batch_stride = 8192,
      .c_batch_stride = 400,
      .bias_batch_stride = 30,
      .split_k = 2,
      .workspace = Tensor(),
      .workspace_bytes = kBytes};
  const lockstep_gemm_args c = {
      .struct_size = sizeof(c),
      .m = 8,
      .n = 24,
      .k = 256,
      .input_type = LOCKSTEP_F16,
      .output_type = LOCKSTEP_F32,
      .a = cpp.a,
      .lda = 16,
      .trans_a = 1,
      .b = cpp.b,
      .ldb = 32,
      .c = cpp.c,
      .ldc = 40,
      .a_scale = {.kind = LOCKSTEP_PER_ROW, .data = cpp.a_scale.data, .batch_stride = 9},
      .b_scale = {.kind = LOCKSTEP_PER_TENSOR, .data = cpp.b_scale.data, .batch_stride = 3},
      .bias = cpp.bias,
      .bias_type = LOCKSTEP_BF16,
      .batch = LOCKSTEP_SET(2),
      .a_batch_stride = 4096,
      .b_batch_stride = 8192,
      .c_batch_stride = 400,
      .bias_batch_stride = 30,
      .split_k = LOCKSTEP_SET(2),
      .workspace = cpp.workspace,
      .workspace_bytes = kBytes};
  ExpectSameCall(lockstep_gemm, c, Gemm, cpp);
  ExpectSamePlan(lockstep_query_gemm, c, QueryGemm, cpp);
}

TEST_F(CInterface, GemmWithTilesAndBlockScales) {
  const GemmArgs cpp = {.m = 32,
                        .n = 16,
                        .k = 256,
                        .input_type = DataType::kF8E4M3Fnuz,
                        .a = Tensor(),
                        .lda = 256,
                        .b = Tensor(),
                        .ldb = 256,
                        .trans_b = true,
                        .c = Tensor(),
                        .ldc = 16,
                        .numerics = Numerics::kReproducible,
                        .a_scale = {Scaling::kBlock128, Tensor(), ScaleOrder::kTransposed, 35},
                        .b_scale = {Scaling::kBlock128, Tensor()},
                        .a_tiles = {32, 16},
                        .b_tiles = {16, 64}};
  lockstep_gemm_args c = {
      .struct_size = sizeof(c),
      .m = 32,
      .n = 16,
      .k = 256,
      .input_type = LOCKSTEP_F8_E4M3_FNUZ,
      .a = cpp.a,
      .lda = 256,
      .b = cpp.b,
      .ldb = 256,
      .trans_b = 1,
      .c = cpp.c,
      .ldc = 16,
      .a_scale = {LOCKSTEP_BLOCK_128, cpp.a_scale.data, LOCKSTEP_TRANSPOSED, 35},
      .b_scale = {LOCKSTEP_BLOCK_128, cpp.b_scale.data},
      .a_tiles = {32, 16},
      .b_tiles = {16, 64},
      .numerics = LOCKSTEP_REPRODUCIBLE};
  ExpectSameCall(lockstep_gemm, c, Gemm, cpp);
  ExpectSamePlan(lockstep_query_gemm, c, QueryGemm, cpp);

  c.k_pack = LOCKSTEP_SET(2);
  ExpectRefusal(lockstep_gemm(&c, nullptr), LOCKSTEP_UNSUPPORTED, "k_pack");
  c.numerics = LOCKSTEP_FAST;
  c.instruction = {3, 5, 7};
  ExpectRefusal(lockstep_gemm(&c, nullptr), LOCKSTEP_UNSUPPORTED, "3x5x7");
}

TEST_F(CInterface, GemmWithGroupsAndQuantisedWeights) {
  const GemmArgs cpp = {
      .m = 3,
      .n = 16,
      .k = 64,
      .a = Tensor(),
      .lda = 64,
      .b = Tensor(),
      .ldb = 64,
      .trans_b = true,
      .c = Tensor(),
      .ldc = 16,
      .a_scale = {.kind = Scaling::kPerRow, .data = Tensor(), .type = DataType::kBf16},
      .b_scale = {.kind = Scaling::kPerRow, .data = Tensor(), .type = DataType::kBf16},
      .b_batch_stride = 1030,
      .b_type = DataType::kF8E4M3,
      .groups = GemmGroups{2, Indices({0, 1, 3}), Indices({4, 0, 4}), 5}};
  lockstep_gemm_groups groups = {sizeof(groups), 2, cpp.groups->offsets, cpp.groups->a_indices, 5};
  const lockstep_gemm_args c = {.struct_size = sizeof(c),
                                .m = 3,
                                .n = 16,
                                .k = 64,
                                .a = cpp.a,
                                .lda = 64,
                                .b = cpp.b,
                                .ldb = 64,
                                .trans_b = 1,
                                .c = cpp.c,
                                .ldc = 16,
                                .a_scale = {LOCKSTEP_PER_ROW, cpp.a_scale.data},
                                .b_scale = {LOCKSTEP_PER_ROW, cpp.b_scale.data},
                                .b_batch_stride = 1030,
                                .b_type = LOCKSTEP_F8_E4M3,
                                .a_scale_type = LOCKSTEP_BF16,
                                .b_scale_type = LOCKSTEP_BF16,
                                .groups = &groups};
  ExpectSameCall(lockstep_gemm, c, Gemm, cpp);
  ExpectSamePlan(lockstep_query_gemm, c, QueryGemm, cpp);
  EXPECT_EQ(lockstep_validate_gemm_indices(&c, nullptr), LOCKSTEP_OK) << lockstep_last_error();
  groups.a_rows = 4;
  ExpectRefusal(lockstep_validate_gemm_indices(&c, nullptr), LOCKSTEP_INVALID_ARGUMENT,
                "a_indices[0] = 4");
}

TEST_F(CInterface, Preshuffle) {
  const PreshuffleArgs cpp = {DataType::kI8, 64, 32, true, {16, 32}, Tensor(), 48, Tensor()};
  const lockstep_preshuffle_args c = {sizeof(c), LOCKSTEP_I8,    64, 32, 1, {16, 32}, cpp.source,
                                      48,        cpp.destination};
  ExpectSameCall(lockstep_preshuffle, c, Preshuffle, cpp);
}

TEST_F(CInterface, PrefillWithDefaults) {
  const PrefillArgs cpp = {.q_heads = 2,
                           .kv_heads = 1,
                           .head_dim = 64,
                           .total_q = 5,
                           .total_kv = 9,
                           .q = InputHeads::TokenMajor(Tensor(), 5, 2, 64),
                           .k = InputHeads::TokenMajor(Tensor(), 9, 1, 64),
                           .v = InputHeads::TokenMajor(Tensor(), 9, 1, 64),
                           .o = OutputHeads::HeadMajor(Tensor(), 5, 2, 64)};
  const lockstep_prefill_args c = {.struct_size = sizeof(c),
                                   .q_heads = 2,
                                   .kv_heads = 1,
                                   .head_dim = 64,
                                   .total_q = 5,
                                   .total_kv = 9,
                                   .q = In(cpp.q),
                                   .k = In(cpp.k),
                                   .v = In(cpp.v),
                                   .o = Out(cpp.o)};
  ExpectSameCall(lockstep_prefill, c, Prefill, cpp);
}

TEST_F(CInterface, PrefillWithEveryOption) {
  const PrefillArgs cpp = {.q_heads = 2,
                           .kv_heads = 1,
                           .head_dim = 64,
                           .total_q = 5,
                           .requests = 2,
                           .qo_indptr = Indices({0, 2, 5}),
                           .kv_indptr = Indices({0, 1, 3}),
                           .page_table = PageTable{8, 6, Indices({4, 0, 2}), 3, Indices({7, 3})},
                           .max_q_len = 3,
                           .max_kv_len = 11,
                           .q_type = DataType::kF16,
                           .kv_type = DataType::kF8E4M3,
                           .output_type = DataType::kF32,
                           .q = InputHeads::TokenMajor(Tensor(), 5, 2, 64),
                           .k = InputHeads::TokenMajor(Tensor(), 8, 1, 64),
                           .v = InputHeads::TokenMajor(Tensor(), 8, 1, 80),
                           .o = OutputHeads::HeadMajor(Tensor(), 5, 2, 64),
                           .lse = OutputLse::TokenMajor(Tensor<float>(), 5, 2, 1),
                           .lse_base = LseBase::kTwo,
                           .sm_scale = 0.03F,
                           .q_scale = 0.5,
                           .k_scale = 0.75,
                           .v_scale = 3,
                           .window_left = 6,
                           .custom_mask = CustomMask{Tensor<uint8_t>(), 7, Indices({0, 2, 7})},
                           .logits_soft_cap = 4,
                           .alibi = true,
                           .rope = Rope{500, 2, Indices({9, 8, 7, 6, 5}), Indices({1, 20})},
                           .sinks = Tensor<float>(),
                           .split = {2, Tensor(), kBytes}};
  const lockstep_page_table table = {
      sizeof(table), 8, 6, cpp.page_table->page_indices, 3, cpp.page_table->last_page_len};
  const lockstep_custom_mask mask = {sizeof(mask), cpp.custom_mask->bits, 7,
                                     cpp.custom_mask->indptr};
  const lockstep_rope rope = {sizeof(rope), LOCKSTEP_SET(500), LOCKSTEP_SET(2),
                              cpp.rope->q_positions, cpp.rope->kv_position_offsets};
  lockstep_prefill_args c = {.struct_size = sizeof(c),
                             .q_heads = 2,
                             .kv_heads = 1,
                             .head_dim = 64,
                             .total_q = 5,
                             .requests = LOCKSTEP_SET(2),
                             .qo_indptr = cpp.qo_indptr,
                             .kv_indptr = cpp.kv_indptr,
                             .page_table = &table,
                             .max_q_len = LOCKSTEP_SET(3),
                             .max_kv_len = LOCKSTEP_SET(11),
                             .q_type = LOCKSTEP_F16,
                             .kv_type = LOCKSTEP_F8_E4M3,
                             .output_type = LOCKSTEP_F32,
                             .q = In(cpp.q),
                             .k = In(cpp.k),
                             .v = In(cpp.v),
                             .o = Out(cpp.o),
                             .lse = Out(cpp.lse),
                             .lse_base = LOCKSTEP_BASE_2,
                             .sm_scale = LOCKSTEP_SET(0.03),
                             .q_scale = LOCKSTEP_SET(0.5),
                             .k_scale = LOCKSTEP_SET(0.75),
                             .v_scale = LOCKSTEP_SET(3),
                             .window_left = LOCKSTEP_SET(6),
                             .custom_mask = &mask,
                             .logits_soft_cap = 4,
                             .alibi = 1,
                             .rope = &rope,
                             .sinks = cpp.sinks,
                             .split = {2, cpp.split.workspace, kBytes}};
  ExpectSameCall(lockstep_prefill, c, Prefill, cpp);
  ExpectSamePlan(lockstep_query_prefill, c, QueryPrefill, cpp);

  EXPECT_EQ(lockstep_validate_prefill_indices(&c, nullptr), LOCKSTEP_OK) << lockstep_last_error();
  c.max_kv_len = LOCKSTEP_SET(10);
  ExpectRefusal(lockstep_validate_prefill_indices(&c, nullptr), LOCKSTEP_INVALID_ARGUMENT,
                "max_kv_len = 10");
  c.max_q_len = LOCKSTEP_SET(2);
  ExpectRefusal(lockstep_validate_prefill_indices(&c, nullptr), LOCKSTEP_INVALID_ARGUMENT,
                "max_q_len = 2");
}

lockstep_device_scale Scale(const DeviceScale& scale) {
  return {scale.data, scale.request_stride, scale.head_stride};
}

lockstep_block_table Table(const BlockTable& t) {
  return {sizeof(lockstep_block_table),
          t.page_size,
          t.pages,
          t.entries,
          t.width,
          t.row_stride,
          t.kv_lens};
}

TEST_F(CInterface, PrefillForServing) {
  const PrefillArgs cpp = {
      .q_heads = 2,
      .kv_heads = 2,
      .head_dim = 72,
      .total_q = 5,
      .requests = 2,
      .qo_indptr = Indices({0, 2, 5}),
      .q = InputHeads::TokenMajor(Tensor(), 5, 2, 72),
      .k = InputHeads::TokenMajor(Tensor(), 8, 2, 72),
      .v = InputHeads::TokenMajor(Tensor(), 8, 2, 72),
      .o = OutputHeads::TokenMajor(Tensor(), 5, 2, 72),
      .block_table = BlockTable{8, 6, Indices({4, -1, -1, 0, 2}), 2, 3, Indices({7, 11})},
      .window_right = 1,
      .alibi_slopes = Tensor<float>(),
      .q_descale = {Tensor<float>(), 1, 2},
      .k_descale = {Tensor<float>(), 3, 4},
      .v_descale = {Tensor<float>(), 5, 6},
      .o_descale = {Tensor<float>(), 7, 8}};
  const lockstep_block_table table = Table(*cpp.block_table);
  const lockstep_prefill_args c = {.struct_size = sizeof(c),
                                   .q_heads = 2,
                                   .kv_heads = 2,
                                   .head_dim = 72,
                                   .total_q = 5,
                                   .requests = LOCKSTEP_SET(2),
                                   .qo_indptr = cpp.qo_indptr,
                                   .q = In(cpp.q),
                                   .k = In(cpp.k),
                                   .v = In(cpp.v),
                                   .o = Out(cpp.o),
                                   .block_table = &table,
                                   .window_right = LOCKSTEP_SET(1),
                                   .alibi_slopes = cpp.alibi_slopes,
                                   .q_descale = Scale(cpp.q_descale),
                                   .k_descale = Scale(cpp.k_descale),
                                   .v_descale = Scale(cpp.v_descale),
                                   .o_descale = Scale(cpp.o_descale)};
  ExpectSameCall(lockstep_prefill, c, Prefill, cpp);
}

TEST_F(CInterface, Mla) {
  const MlaArgs cpp = {
      .q_heads = 2,
      .total_q = 5,
      .requests = 2,
      .qo_indptr = Indices({0, 2, 5}),
      .block_table = BlockTable{8, 6, Indices({4, -1, 0, 2}), 2, 0, Indices({7, 11})},
      .max_q_len = 3,
      .max_kv_len = 11,
      .kv_type = DataType::kF8E4M3,
      .output_type = DataType::kF32,
      .q = InputHeads::TokenMajor(Tensor(), 5, 2, 576),
      .kv = InputHeads::TokenMajor(Tensor(), 8, 1, 576),
      .o = OutputHeads::HeadMajor(Tensor(), 5, 2, 512),
      .lse = OutputLse::TokenMajor(Tensor<float>(), 5, 2, 1),
      .lse_base = LseBase::kTwo,
      .sm_scale = 0.5,
      .q_scale = 2,
      .k_scale = 3,
      .v_scale = 5,
      .q_descale = {Tensor<float>(), 1},
      .k_descale = {Tensor<float>(), 2},
      .v_descale = {Tensor<float>(), 3},
      .causal = true,
      .split = {2, Tensor(), kBytes}};
  const lockstep_block_table table = Table(*cpp.block_table);
  lockstep_mla_args c = {.struct_size = sizeof(c),
                         .q_heads = 2,
                         .total_q = 5,
                         .requests = LOCKSTEP_SET(2),
                         .qo_indptr = cpp.qo_indptr,
                         .block_table = &table,
                         .max_q_len = LOCKSTEP_SET(3),
                         .max_kv_len = LOCKSTEP_SET(11),
                         .kv_type = LOCKSTEP_F8_E4M3,
                         .output_type = LOCKSTEP_F32,
                         .q = In(cpp.q),
                         .kv = In(cpp.kv),
                         .o = Out(cpp.o),
                         .lse = Out(cpp.lse),
                         .lse_base = LOCKSTEP_BASE_2,
                         .sm_scale = LOCKSTEP_SET(0.5),
                         .q_scale = LOCKSTEP_SET(2),
                         .k_scale = LOCKSTEP_SET(3),
                         .v_scale = LOCKSTEP_SET(5),
                         .q_descale = Scale(cpp.q_descale),
                         .k_descale = Scale(cpp.k_descale),
                         .v_descale = Scale(cpp.v_descale),
                         .causal = 1,
                         .split = {2, cpp.split.workspace, kBytes}};
  ExpectSameCall(lockstep_mla, c, Mla, cpp);
  ExpectSamePlan(lockstep_query_mla, c, QueryMla, cpp);

  EXPECT_EQ(lockstep_validate_mla_indices(&c, nullptr), LOCKSTEP_OK) << lockstep_last_error();
  c.max_kv_len = LOCKSTEP_SET(10);
  ExpectRefusal(lockstep_validate_mla_indices(&c, nullptr), LOCKSTEP_INVALID_ARGUMENT,
                "kv_lens[1]");
}

// A field that the conversion forgets would let its bad value pass.
TEST_F(CInterface, PrefillReadsEveryField) {
  using Args = lockstep_prefill_args;
  // A negative integer, a NaN and a misaligned pointer.
  constexpr uint64_t kBad = 0xFFF9'0000'0000'0001;
  const Args good = {.struct_size = sizeof(good),
                     .q_heads = 1,
                     .kv_heads = 1,
                     .head_dim = 64,
                     .total_q = 2,
                     .total_kv = 2,
                     .q = {Tensor(), 64, 64},
                     .k = {Tensor(), 64, 64},
                     .v = {Tensor(), 64, 64},
                     .o = {Tensor(), 64, 64},
                     .lse = {Tensor(), 1, 1}};
  lockstep_plan plan = {.struct_size = sizeof(plan)};
  ASSERT_EQ(lockstep_query_prefill(&good, &plan), LOCKSTEP_OK) << lockstep_last_error();
  const std::set<size_t> host_pointers = {offsetof(Args, page_table), offsetof(Args, custom_mask),
                                          offsetof(Args, rope), offsetof(Args, block_table)};
  for (size_t offset = 0; offset < sizeof(Args); offset += sizeof(kBad)) {
    if (host_pointers.contains(offset)) continue;
    Args args = good;
    std::memcpy(reinterpret_cast<char*>(&args) + offset, &kBad, sizeof(kBad));
    EXPECT_EQ(lockstep_query_prefill(&args, &plan), LOCKSTEP_INVALID_ARGUMENT) << "byte " << offset;
  }
}

TEST_F(CInterface, MergeAttention) {
  const MergeAttentionArgs cpp = {.parts = 3,
                                  .tokens = 5,
                                  .heads = 2,
                                  .head_dim = 64,
                                  .part_type = DataType::kF16,
                                  .output_type = DataType::kF32,
                                  .lse_base = LseBase::kTwo,
                                  .part_o = InputHeads::TokenMajor(Tensor(), 5, 2, 64),
                                  .part_lse = InputLse::TokenMajor(Tensor<float>(), 5, 2, 1),
                                  .o = OutputHeads::HeadMajor(Tensor(), 5, 2, 64),
                                  .lse = OutputLse::HeadMajor(Tensor<float>(), 5, 2, 1),
                                  .accumulate = true};
  const lockstep_merge_attention_args c = {sizeof(c),
                                           3,
                                           5,
                                           2,
                                           64,
                                           LOCKSTEP_F16,
                                           LOCKSTEP_F32,
                                           LOCKSTEP_BASE_2,
                                           In(cpp.part_o),
                                           In(cpp.part_lse),
                                           Out(cpp.o),
                                           Out(cpp.lse),
                                           1};
  ExpectSameCall(lockstep_merge_attention, c, MergeAttention, cpp);
}

TEST_F(CInterface, Mha) {
  const MhaArgs cpp = {.batch = 2,
                       .q_heads = 2,
                       .kv_heads = 1,
                       .q_len = 3,
                       .kv_len = 7,
                       .packed = PackedSequences{Indices({0, 2, 5}), Indices({0, 7, 11}), 5, 11},
                       .output_type = DataType::kF32,
                       .q = InputHeads::TokenMajor(Tensor(), 5, 2, 192),
                       .k = InputHeads::TokenMajor(Tensor(), 11, 1, 192),
                       .v = InputHeads::TokenMajor(Tensor(), 11, 1, 128),
                       .o = OutputHeads::HeadMajor(Tensor(), 5, 2, 128),
                       .lse = OutputLse::TokenMajor(Tensor<float>(), 5, 2, 1),
                       .lse_base = LseBase::kTwo,
                       .sm_scale = 0.5,
                       .causal = true,
                       .split = {2, Tensor(), kBytes}};
  lockstep_packed_sequences packed = {sizeof(packed), cpp.packed->cu_seqlens_q,
                                      cpp.packed->cu_seqlens_kv, 5, 11};
  const lockstep_mha_args c = {.struct_size = sizeof(c),
                               .batch = LOCKSTEP_SET(2),
                               .q_heads = 2,
                               .kv_heads = 1,
                               .v_dim = 128,
                               .q_len = 3,
                               .kv_len = 7,
                               .packed = &packed,
                               .output_type = LOCKSTEP_F32,
                               .q = In(cpp.q),
                               .k = In(cpp.k),
                               .v = In(cpp.v),
                               .o = Out(cpp.o),
                               .lse = Out(cpp.lse),
                               .lse_base = LOCKSTEP_BASE_2,
                               .sm_scale = LOCKSTEP_SET(0.5),
                               .causal = 1,
                               .split = {2, cpp.split.workspace, kBytes}};
  ExpectSameCall(lockstep_mha, c, Mha, cpp);
  ExpectSamePlan(lockstep_query_mha, c, QueryMha, cpp);

  EXPECT_EQ(lockstep_validate_mha_indices(&c, nullptr), LOCKSTEP_OK) << lockstep_last_error();
  packed.total_kv = 10;
  ExpectRefusal(lockstep_validate_mha_indices(&c, nullptr), LOCKSTEP_INVALID_ARGUMENT,
                "cu_seqlens_kv[2]");
}

TEST_F(CInterface, Gdn) {
  const GdnArgs cpp = {.batch = {2, 1, 64, 128, 9, 3, Indices({0, 4, 4, 9}), 5},
                       .q = InputHeads::TokenMajor(Tensor(), 9, 1, 64),
                       .k = InputHeads::TokenMajor(Tensor(), 9, 1, 72),
                       .v = InputHeads::TokenMajor(Tensor(), 9, 2, 128),
                       .g = Heads<const float>::TokenMajor(Tensor<float>(), 9, 2, 1),
                       .beta = Heads<const float>::HeadMajor(Tensor<float>(), 9, 2, 1),
                       .o = OutputHeads::HeadMajor(Tensor(), 9, 2, 128),
                       .state = {DataType::kBf16, GdnStateLayout::kValueByKey, Tensor(), Tensor(),
                                 16400, Indices({3, -1, 0}), 4},
                       .scale = 0.25,
                       .l2norm_qk = true,
                       .workspace = Tensor(),
                       .workspace_bytes = kBytes,
                       .value_slice = 64};
  lockstep_gdn_args c = {
      .struct_size = sizeof(c),
      .batch = {2, 1, 64, 128, 9, LOCKSTEP_SET(3), cpp.batch.cu_seqlens, LOCKSTEP_SET(5)},
      .q = In(cpp.q),
      .k = In(cpp.k),
      .v = In(cpp.v),
      .g = In(cpp.g),
      .beta = In(cpp.beta),
      .o = Out(cpp.o),
      .state = {LOCKSTEP_BF16, LOCKSTEP_VALUE_BY_KEY, cpp.state.input, cpp.state.output, 16400,
                cpp.state.indices, 4},
      .scale = LOCKSTEP_SET(0.25),
      .l2norm_qk = 1,
      .workspace = cpp.workspace,
      .workspace_bytes = kBytes,
      .value_slice = 64};
  ExpectSameCall(lockstep_gdn, c, Gdn, cpp);
  ExpectSamePlan(lockstep_query_gdn, c, QueryGdn, cpp);

  EXPECT_EQ(lockstep_validate_gdn_indices(&c, nullptr), LOCKSTEP_OK) << lockstep_last_error();
  c.batch.max_length = LOCKSTEP_SET(4);
  ExpectRefusal(lockstep_validate_gdn_indices(&c, nullptr), LOCKSTEP_INVALID_ARGUMENT,
                "max_length");
}

TEST_F(CInterface, GdnForServing) {
  void* const pool = Tensor();
  GdnArgs cpp = {.batch = {2, 1, 64, 64, 134, 2, Indices({0, 0, 3, 0, 134, 0})},
                 .q = InputHeads::TokenMajor(Tensor(), 134, 1, 64),
                 .k = InputHeads::TokenMajor(Tensor(), 134, 1, 64),
                 .v = InputHeads::TokenMajor(Tensor(), 134, 2, 64),
                 .o = OutputHeads::TokenMajor(Tensor(), 134, 2, 64),
                 .state = {DataType::kBf16, GdnStateLayout::kValueByKey, pool, pool, 0,
                           Indices({4, 9, 9, 0}), 5},
                 .l2norm_qk = true,
                 .workspace = Tensor(),
                 .workspace_bytes = kBytes,
                 .type = DataType::kF16,
                 .gates = {InputHeads::TokenMajor(Tensor(), 134, 2, 1), DataType::kF16, Tensor(),
                           DataType::kBf16, Tensor(), DataType::kF16, 2, 0.5,
                           InputHeads::HeadMajor(Tensor(), 134, 2, 1), DataType::kF32,
                           GdnBetaActivation::kTwiceSigmoid},
                 .checkpoints = {1, pool, 0, 5, Indices({1, 9, 2, 9, 3, 9, 9, 0, 9, 0, 9, 0}), 3,
                                 false, Indices({2, 9, 9, 9, 0})},
                 .has_initial_state = reinterpret_cast<const uint8_t*>(Indices({1})),
                 .zero_is_padding = true,
                 .index_strides = {2, 3, 7, 2, 4},
                 .segment_tokens = 128};
  const lockstep_gdn_gates gates = {sizeof(gates),   In(cpp.gates.a), LOCKSTEP_F16,
                                    cpp.gates.a_log, LOCKSTEP_BF16,   cpp.gates.dt_bias,
                                    LOCKSTEP_F16,    LOCKSTEP_SET(2), LOCKSTEP_SET(0.5),
                                    In(cpp.gates.b), LOCKSTEP_F32,    LOCKSTEP_TWICE_SIGMOID};
  lockstep_gdn_checkpoints checkpoints = {
      sizeof(checkpoints), 1, pool, 0, 5, cpp.checkpoints.indices, 3, 0, cpp.checkpoints.accepted};
  lockstep_gdn_args c = {
      .struct_size = sizeof(c),
      .batch = {2, 1, 64, 64, 134, LOCKSTEP_SET(2), cpp.batch.cu_seqlens},
      .q = In(cpp.q),
      .k = In(cpp.k),
      .v = In(cpp.v),
      .o = Out(cpp.o),
      .state = {LOCKSTEP_BF16, LOCKSTEP_VALUE_BY_KEY, pool, pool, 0, cpp.state.indices, 5},
      .l2norm_qk = 1,
      .workspace = cpp.workspace,
      .workspace_bytes = kBytes,
      .type = LOCKSTEP_F16,
      .gates = &gates,
      .checkpoints = &checkpoints,
      .has_initial_state = cpp.has_initial_state,
      .zero_is_padding = 1,
      .index_strides = {2, 3, 7, 2, 4},
      .segment_tokens = 128};
  ExpectSamePlan(lockstep_query_gdn, c, QueryGdn, cpp);
  c.segment_tokens = cpp.segment_tokens = 0;
  c.token_by_token = 1;
  cpp.token_by_token = true;
  ExpectSameCall(lockstep_gdn, c, Gdn, cpp);
  ExpectSamePlan(lockstep_query_gdn, c, QueryGdn, cpp);

  EXPECT_EQ(lockstep_validate_gdn_indices(&c, nullptr), LOCKSTEP_OK) << lockstep_last_error();
  checkpoints.consecutive = 1;
  ExpectRefusal(lockstep_validate_gdn_indices(&c, nullptr), LOCKSTEP_INVALID_ARGUMENT,
                "checkpoints.indices[0] = 1");
}

TEST_F(CInterface, GdnScan) {
  const GdnScanArgs cpp = {.batch = {2, 1, 64, 64, 9, 2, Indices({0, 4, 9})},
                           .k = InputHeads::TokenMajor(Tensor(), 9, 1, 64),
                           .w = InputHeads::TokenMajor(Tensor(), 9, 2, 64),
                           .u = InputHeads::HeadMajor(Tensor(), 9, 2, 64),
                           .g = Heads<const float>::TokenMajor(Tensor<float>(), 9, 2, 1),
                           .gk = Heads<const float>::TokenMajor(Tensor<float>(), 9, 2, 64),
                           .gk_base = GdnGateBase::kTwo,
                           .v_new = OutputHeads::TokenMajor(Tensor(), 9, 2, 64),
                           .h = Tensor(),
                           .h_chunks = 2,
                           .h_chunk_stride = 8208,
                           .chunk_offsets = Tensor<int32_t>(),
                           .state = {.input = Tensor(), .output = Tensor()},
                           .value_slice = 64};
  lockstep_gdn_scan_args c = {.struct_size = sizeof(c),
                              .batch = {2, 1, 64, 64, 9, LOCKSTEP_SET(2), cpp.batch.cu_seqlens},
                              .k = In(cpp.k),
                              .w = In(cpp.w),
                              .u = In(cpp.u),
                              .g = In(cpp.g),
                              .gk = In(cpp.gk),
                              .gk_base = LOCKSTEP_BASE_2,
                              .v_new = Out(cpp.v_new),
                              .h = cpp.h,
                              .h_chunks = 2,
                              .h_chunk_stride = 8208,
                              .chunk_offsets = cpp.chunk_offsets,
                              .state = {.input = cpp.state.input, .output = cpp.state.output},
                              .value_slice = 64};
  ExpectSameCall(lockstep_gdn_scan, c, GdnScan, cpp);
  ExpectSamePlan(lockstep_query_gdn_scan, c, QueryGdnScan, cpp);

  EXPECT_EQ(lockstep_validate_gdn_scan_indices(&c, nullptr), LOCKSTEP_OK) << lockstep_last_error();
  c.h_chunks = 1;
  ExpectRefusal(lockstep_validate_gdn_scan_indices(&c, nullptr), LOCKSTEP_INVALID_ARGUMENT,
                "h_chunks");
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
