// The gated delta net through the C library.
#include <gtest/gtest.h>

#include <cstdint>

#include "c/lockstep_c.h"
#include "c/tests/c_interface.h"
#include "lockstep.h"

namespace lockstep {
namespace {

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

}  // namespace
}  // namespace lockstep
