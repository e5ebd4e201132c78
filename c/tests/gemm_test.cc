// GEMM through the C library.
#include <gtest/gtest.h>

#include "c/lockstep_c.h"
#include "c/tests/c_interface.h"
#include "lockstep.h"

namespace lockstep {
namespace {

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

}  // namespace
}  // namespace lockstep
