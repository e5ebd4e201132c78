// Attention through the C library.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <set>

#include "c/lockstep_c.h"
#include "c/tests/c_interface.h"
#include "lockstep.h"

namespace lockstep {
namespace {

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

}  // namespace
}  // namespace lockstep
