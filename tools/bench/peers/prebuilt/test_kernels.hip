// The plainest kernels that a description can launch: one thread for each element of the output.
#define TEST_KERNEL                         \
  extern "C" [[gnu::visibility("default")]] \
  __attribute__((global, amdgpu_flat_work_group_size(1, 64)))

// B is in tiles of 16 rows by 16 bytes if `is_shuffled`.
TEST_KERNEL void Gemm(__bf16* c, int n, const __bf16* a, const __bf16* b, long k,
                      bool is_shuffled) {
  const int row = __builtin_amdgcn_workgroup_id_y();
  const int column = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  if (column >= n) return;
  float sum = 0;
#pragma nounroll
  for (int i = 0; i < k; ++i) {
    const long in_tiles = column / 16 * 16 * k + i / 8 * 128 + column % 16 * 8 + i % 8;
    sum += static_cast<float>(a[row * k + i]) *
           static_cast<float>(b[is_shuffled ? in_tiles : column * k + i]);
  }
  c[row * n + column] = static_cast<__bf16>(sum);
}

// fp8 with e8m0 scales for blocks of 128. Those of A are transposed.
TEST_KERNEL void BlockScaledGemm(__bf16* c, const unsigned char* a, const unsigned char* b,
                                 const unsigned char* a_scale, const unsigned char* b_scale, int m,
                                 int n, int k) {
  const int row = __builtin_amdgcn_workgroup_id_y();
  const int column = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  float sum = 0;
#pragma nounroll
  for (int i = 0; i < k; ++i) {
    const int exponent = a_scale[i / 128 * m + row] + b_scale[column / 128 * (k / 128) + i / 128];
    sum += __builtin_ldexpf(__builtin_amdgcn_cvt_f32_fp8(a[row * k + i], 0) *
                                __builtin_amdgcn_cvt_f32_fp8(b[column * k + i], 0),
                            exponent - 2 * 127);
  }
  c[row * n + column] = static_cast<__bf16>(sum);
}

// One head of 64 channels without a mask. The logits are small enough to need no maximum.
TEST_KERNEL void Attention(__bf16* o, const __bf16* q, const __bf16* k, const __bf16* v,
                           const int* qo_indptr, const int* kv_indptr, float sm_scale) {
  const int request = __builtin_amdgcn_workgroup_id_y();
  const int query = qo_indptr[request] + __builtin_amdgcn_workgroup_id_x();
  const int channel = __builtin_amdgcn_workitem_id_x();
  if (query >= qo_indptr[request + 1]) return;
  float sum = 0;
  float weights = 0;
  for (int key = kv_indptr[request]; key < kv_indptr[request + 1]; ++key) {
    float logit = 0;
#pragma nounroll
    for (int i = 0; i < 64; ++i)
      logit += static_cast<float>(q[query * 64 + i]) * static_cast<float>(k[key * 64 + i]);
    const float weight = __builtin_amdgcn_exp2f(logit * sm_scale / __builtin_logf(2));
    sum += weight * static_cast<float>(v[key * 64 + channel]);
    weights += weight;
  }
  o[query * 64 + channel] = static_cast<__bf16>(sum * __builtin_amdgcn_rcpf(weights));
}
