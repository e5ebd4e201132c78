/* Lockstep's C interface: LLM inference kernels for AMD's gfx942, gfx950 and gfx1250. C99 or C++.
 *
 * Calls. Each runs on the calling thread's current HIP device, through the HIP runtime that the
 * process has loaded. `stream` is a hipStream_t of that device. All functions are thread-safe.
 *   lockstep_X                   enqueues the work. It never allocates device memory, waits or
 *                                reads device memory, so a graph can capture it, and it trusts the
 *                                contents of index arrays. If it refuses, nothing was enqueued.
 *   lockstep_query_X             says what the call would do, or why it would fail. Tensors'
 *                                pointers matter only for their alignment, and may be null.
 *   lockstep_validate_X_indices  waits for the stream, then checks the index arrays' contents.
 *
 * Arguments. Zero a struct, set struct_size to its sizeof, and set the fields that you need: zero
 * is every field's default. Strides count elements. Flags are 0 or 1. Pointers to structs are host
 * pointers, which are not kept; all others are device pointers.
 *
 * Compatibility. Later releases only add functions and constants, and append fields to the structs
 * that have a struct_size. A library takes the fields that an older caller lacks as zero. It serves
 * a newer caller if the fields that it does not know are zero, and refuses the call otherwise. */
#ifndef LOCKSTEP_C_H
#define LOCKSTEP_C_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The version of this header, and of the library in use, as 1000000 major + 1000 minor + patch. */
#define LOCKSTEP_VERSION 1000000
int64_t lockstep_version(void);

/* Treat a status that you do not know as a failure. */
typedef int32_t lockstep_status;
enum {
  LOCKSTEP_OK = 0,
  LOCKSTEP_INVALID_ARGUMENT = 1, /* The message names the field. */
  LOCKSTEP_UNSUPPORTED = 2,      /* A valid request that this library does not serve. */
  LOCKSTEP_NO_DEVICE = 3,        /* No HIP runtime, no GPU, or one that cannot run the kernel. */
  LOCKSTEP_OUT_OF_MEMORY = 4,
  LOCKSTEP_RUNTIME_ERROR = 5 /* Any other failure, as of the HIP runtime. */
};

/* Such as "LOCKSTEP_UNSUPPORTED". Never null. */
const char* lockstep_status_name(lockstep_status status);

/* The message that goes with the status which this thread was given last: empty for LOCKSTEP_OK.
 * It lasts until the thread's next status. The wording may change between releases. */
const char* lockstep_last_error(void);

/* For fields in which 0 is a value other than the default: .batch = LOCKSTEP_SET(4). In an
 * assignment, C needs (lockstep_optional_int) before it. A value
 * without is_set is refused. */
typedef struct lockstep_optional_int {
  int64_t value;
  int64_t is_set;
} lockstep_optional_int;

typedef struct lockstep_optional_real {
  double value;
  int64_t is_set;
} lockstep_optional_real;

#define LOCKSTEP_SET(value) {(value), 1}

typedef int64_t lockstep_type;
enum {
  LOCKSTEP_DEFAULT_TYPE = 0, /* bf16, unless the field says otherwise. */
  LOCKSTEP_F16 = 1,
  LOCKSTEP_BF16 = 2,
  LOCKSTEP_F32 = 3,
  LOCKSTEP_I8 = 4,
  LOCKSTEP_I32 = 5,
  LOCKSTEP_F8_E4M3 = 6,      /* OCP: bias 7, largest 448. */
  LOCKSTEP_F8_E4M3_FNUZ = 7, /* Bias 8, largest 240. */
  LOCKSTEP_F4_E2M1_X2 = 8    /* Two values in a byte, the first in the low half. */
};

typedef int64_t lockstep_numerics;
enum {
  LOCKSTEP_FAST = 0,           /* The matrix units' own rounding, which differs between chips. */
  LOCKSTEP_REPRODUCIBLE = 1,   /* The same bits on every chip, whatever else is in the call. */
  LOCKSTEP_BATCH_INVARIANT = 2 /* As fast, but a row's bits do not depend on the other rows. */
};

typedef int64_t lockstep_log_base;
enum { LOCKSTEP_BASE_E = 0, LOCKSTEP_BASE_2 = 1 };

/* The answers to queries. Set struct_size; the rest is written only on success. */
typedef struct lockstep_plan {
  uint64_t struct_size;
  int64_t workspace_bytes; /* Device memory for the caller to provide, aligned to 16 bytes. */
  char kernel[128];        /* For logs: names may change. Empty if nothing would be launched. */
} lockstep_plan;

typedef struct lockstep_device {
  uint64_t struct_size;
  int64_t ordinal;
  char arch[32]; /* Such as "gfx950". */
} lockstep_device;

/* Describes the current device, or says why Lockstep cannot use it. */
lockstep_status lockstep_query_device(lockstep_device* device);

/* ---- Tile copy: a rectangle of bytes, through LDS, at any alignment. ---- */

typedef struct lockstep_tile_copy_args {
  uint64_t struct_size;
  int64_t rows;
  int64_t row_bytes;
  const void* source;
  int64_t source_stride; /* In bytes. */
  void* destination;     /* Shares no byte with the source. */
  int64_t destination_stride;
  lockstep_numerics numerics;
} lockstep_tile_copy_args;

lockstep_status lockstep_tile_copy(const lockstep_tile_copy_args* args, void* stream);
lockstep_status lockstep_query_tile_copy(const lockstep_tile_copy_args* args, lockstep_plan* plan);

/* ---- GEMM: C[m, n] = (A[m, k] * a_scale) (B[k, n] * b_scale) + bias[n], row-major. ---- */

typedef int64_t lockstep_scaling;
enum {
  LOCKSTEP_UNSCALED = 0,
  LOCKSTEP_PER_TENSOR = 1, /* One number. */
  LOCKSTEP_PER_ROW = 2,    /* [m] or [n]. */
  /* The next two must be given for both operands, or with a b_type for B alone. */
  LOCKSTEP_BLOCK_128 = 3, /* [m, ceil(k / 128)] and [ceil(n / 128), ceil(k / 128)]. */
  LOCKSTEP_MX = 4         /* e8m0 [m or n, k / 32]. */
};

typedef int64_t lockstep_scale_order;
enum {
  LOCKSTEP_ROW_MAJOR = 0,
  LOCKSTEP_TRANSPOSED = 1,      /* For 128-blocks. */
  LOCKSTEP_TILED_32X4 = 2,      /* For MX, as AITER has it on gfx1250. */
  LOCKSTEP_INTERLEAVED_32X8 = 3 /* For MX, as AITER has it on gfx950. */
};

typedef struct lockstep_gemm_scale {
  lockstep_scaling kind;
  const void* data;
  lockstep_scale_order order;
  int64_t ld; /* For block scales: the length of a stored row, or 0 for the least. */
  int64_t batch_stride;
} lockstep_gemm_scale;

/* A preshuffled operand is made of contiguous tiles. Zeros mean that it is not preshuffled. */
typedef struct lockstep_gemm_tiles {
  int64_t extent; /* Along m or n: 16 or 32. */
  int64_t depth;  /* Elements along k: 16, 32, 64 or 128 bytes' worth. */
} lockstep_gemm_tiles;

typedef struct lockstep_matrix_shape {
  int64_t m;
  int64_t n;
  int64_t k;
} lockstep_matrix_shape;

/* The products of a mixture of experts. Rows offsets[g] up to offsets[g + 1] of A and C belong to
 * group g, whose B, scales of B and bias lie g times their batch strides on. Rows of C that no
 * group owns are not written, and nothing of a group without rows is read. */
typedef struct lockstep_gemm_groups {
  uint64_t struct_size;
  int64_t count;          /* Up to 1024. */
  const int32_t* offsets; /* [count + 1]. They rise from 0 or more to m or less. */
  /* Optional, [m]: row i takes row a_indices[i] of A and of its scales, which have a_rows rows. */
  const int32_t* a_indices;
  int64_t a_rows;
} lockstep_gemm_groups;

typedef struct lockstep_gemm_args {
  uint64_t struct_size;
  int64_t m;
  int64_t n;
  int64_t k; /* For e2m1 it counts values, while strides count pairs. */
  lockstep_type input_type;
  lockstep_type output_type; /* f16, bf16 or f32; i32 from i8 without scales and bias. */
  const void* a;
  int64_t lda;
  int64_t trans_a; /* A is stored [k, m]. */
  const void* b;
  int64_t ldb;
  int64_t trans_b; /* B is stored [n, k]. */
  void* c;
  int64_t ldc;
  lockstep_gemm_scale a_scale;
  lockstep_gemm_scale b_scale;
  const void* bias;        /* Optional. */
  lockstep_type bias_type; /* f32 by default. */
  lockstep_gemm_tiles a_tiles;
  lockstep_gemm_tiles b_tiles;
  lockstep_matrix_shape instruction; /* The matrix instruction to use, or zeros for any. */
  lockstep_optional_int k_pack;      /* The instructions that one load of a lane feeds. */
  lockstep_optional_int batch;       /* 1 by default. */
  int64_t a_batch_stride;
  int64_t b_batch_stride;
  int64_t c_batch_stride;
  int64_t bias_batch_stride;
  /* The parts into which k is cut: 1 by default, up to 64, or 0 to let the library choose. */
  lockstep_optional_int split_k;
  void* workspace;
  int64_t workspace_bytes;
  lockstep_numerics numerics;
  /* For weights in e4m3, e4m3fnuz or e2m1 under an f16 or bf16 A. By default, input_type. */
  lockstep_type b_type;
  lockstep_type a_scale_type; /* f32 by default, or bf16. MX scales leave the default. */
  lockstep_type b_scale_type;
  /* Optional. Not with a batch, trans_a, a_tiles or a split_k above 1. */
  const lockstep_gemm_groups* groups;
} lockstep_gemm_args;

lockstep_status lockstep_gemm(const lockstep_gemm_args* args, void* stream);
lockstep_status lockstep_query_gemm(const lockstep_gemm_args* args, lockstep_plan* plan);
lockstep_status lockstep_validate_gemm_indices(const lockstep_gemm_args* args, void* stream);

/* Copies a row-major operand into the order of `tiles`. */
typedef struct lockstep_preshuffle_args {
  uint64_t struct_size;
  lockstep_type type;
  int64_t rows; /* As stored. */
  int64_t columns;
  int64_t k_is_row; /* It is A as [k, m] or B as [k, n]. */
  lockstep_gemm_tiles tiles;
  const void* source;
  int64_t ld;
  void* destination; /* rows * columns elements. */
} lockstep_preshuffle_args;

lockstep_status lockstep_preshuffle(const lockstep_preshuffle_args* args, void* stream);

/* ---- Attention. A query that sees no key gives o = 0 and lse = -infinity. ---- */

/* A vector of contiguous channels for each token and head. outer_stride leads from page to page,
 * from sequence to sequence of a dense batch, or from part to part of a merge. */
typedef struct lockstep_input {
  const void* data;
  int64_t token_stride;
  int64_t head_stride;
  int64_t outer_stride;
} lockstep_input;

typedef struct lockstep_output {
  void* data;
  int64_t token_stride;
  int64_t head_stride;
  int64_t outer_stride;
} lockstep_output;

/* With few queries on many keys, workgroups share the keys and merge through the workspace. */
typedef struct lockstep_kv_split {
  int64_t parts; /* 0 chooses among the counts that fit the workspace; 1 never splits. */
  void* workspace;
  int64_t workspace_bytes;
} lockstep_kv_split;

/* Request b owns page_indices[kv_indptr[b]] up to page_indices[kv_indptr[b + 1]]. */
typedef struct lockstep_page_table {
  uint64_t struct_size;
  int64_t page_size;
  int64_t pages; /* In k and in v. */
  const int32_t* page_indices;
  int64_t page_indices_size;
  const int32_t* last_page_len; /* [requests]: 1 to page_size. */
} lockstep_page_table;

/* Key j of request b is in slot j % page_size of page entries[b * row_stride + j / page_size]. An
 * entry that no query needs may hold anything. */
typedef struct lockstep_block_table {
  uint64_t struct_size;
  int64_t page_size;
  int64_t pages; /* In k and in v. */
  const int32_t* entries;
  int64_t width;
  int64_t row_stride;     /* 0 for the width. */
  const int32_t* kv_lens; /* [requests] */
} lockstep_block_table;

/* That of request b and KV head h is data[b * request_stride + h * head_stride]. */
typedef struct lockstep_device_scale {
  const float* data; /* Null for 1. */
  int64_t request_stride;
  int64_t head_stride;
} lockstep_device_scale;

/* Bit p % 8 of byte p / 8, with p = i * kv_len + j, is 1 if query i sees key j. */
typedef struct lockstep_custom_mask {
  uint64_t struct_size;
  const uint8_t* bits;
  int64_t bytes;
  const int32_t* indptr; /* [requests + 1]: each mask's first byte. One request needs none. */
} lockstep_custom_mask;

/* At position p, channels d and d + head_dim / 2 turn by (p / scale) theta^(-2 d / head_dim). */
typedef struct lockstep_rope {
  uint64_t struct_size;
  lockstep_optional_real theta;       /* 10000 by default. */
  lockstep_optional_real scale;       /* 1 by default. */
  const int32_t* q_positions;         /* Optional, [total_q]. */
  const int32_t* kv_position_offsets; /* Optional, [requests]. */
} lockstep_rope;

/* With i and j counted within a request, and i' = i + kv_len - q_len:
 *   logit(i, j) = sm_scale q_i . k_j  [+ slope (j - i)], then [cap tanh(logit / cap)],
 *                 then [- alibi_slopes[head] |j - i'|]
 *   i sees j if   (custom_mask ? its bit : !causal || j <= i')
 *                 and i' - window_left <= j <= i' + window_right */
typedef struct lockstep_prefill_args {
  uint64_t struct_size;
  int64_t q_heads;
  int64_t kv_heads; /* Divides q_heads. */
  int64_t head_dim; /* A multiple of 8, up to 256. */
  int64_t total_q;
  int64_t total_kv;                      /* 0 with a page or block table. */
  lockstep_optional_int requests;        /* 1 by default, which needs no indptr arrays. */
  const int32_t* qo_indptr;              /* [requests + 1] */
  const int32_t* kv_indptr;              /* [requests + 1] */
  const lockstep_page_table* page_table; /* Optional. */
  lockstep_optional_int max_q_len;       /* Bounds on any one request. Tight ones run faster. */
  lockstep_optional_int max_kv_len;
  lockstep_type q_type;      /* f16, bf16, or with an fp8 cache either e4m3. */
  lockstep_type kv_type;     /* That of q by default, or either e4m3. */
  lockstep_type output_type; /* That of q by default (bf16 for fp8), f32 or either e4m3. */
  lockstep_input q;
  lockstep_input k;
  lockstep_input v;
  lockstep_output o;
  lockstep_output lse; /* Optional: one f32 channel. */
  lockstep_log_base lse_base;
  lockstep_optional_real sm_scale; /* 1 / sqrt(head_dim) by default. */
  lockstep_optional_real q_scale;  /* What each stored tensor is multiplied by: 1 by default. */
  lockstep_optional_real k_scale;
  lockstep_optional_real v_scale;
  int64_t causal;
  lockstep_optional_int window_left;       /* No window by default, or with -1. */
  const lockstep_custom_mask* custom_mask; /* Optional. */
  double logits_soft_cap;                  /* 0 for no cap. */
  int64_t alibi;                           /* With the slopes of the ALiBi paper. */
  const lockstep_rope* rope;               /* Optional. */
  const float* sinks; /* Optional, [q_heads]: one more logit, whose value vector is zero. */
  lockstep_kv_split split;
  lockstep_numerics numerics;
  const lockstep_block_table* block_table; /* Optional, in place of kv_indptr and page_table. */
  lockstep_optional_int window_right;      /* No window by default, or with -1. */
  const float* alibi_slopes;               /* Optional, [q_heads]. */
  lockstep_device_scale q_descale;         /* These three multiply q_scale, k_scale and v_scale. */
  lockstep_device_scale k_descale;
  lockstep_device_scale v_descale;
  lockstep_device_scale o_descale; /* The result is divided by it. */
} lockstep_prefill_args;

lockstep_status lockstep_prefill(const lockstep_prefill_args* args, void* stream);
lockstep_status lockstep_query_prefill(const lockstep_prefill_args* args, lockstep_plan* plan);
lockstep_status lockstep_validate_prefill_indices(const lockstep_prefill_args* args, void* stream);

/* Combines attention over disjoint sets of keys into attention over their union. */
typedef struct lockstep_merge_attention_args {
  uint64_t struct_size;
  int64_t parts;
  int64_t tokens;
  int64_t heads;
  int64_t head_dim;
  lockstep_type part_type; /* f16, bf16 or f32. */
  lockstep_type output_type;
  lockstep_log_base lse_base;
  lockstep_input part_o;
  lockstep_input part_lse;
  lockstep_output o;
  lockstep_output lse; /* Optional, unless `accumulate` is set. */
  int64_t accumulate;  /* What o and lse hold counts as one more part. */
  lockstep_numerics numerics;
} lockstep_merge_attention_args;

lockstep_status lockstep_merge_attention(const lockstep_merge_attention_args* args, void* stream);

/* Sequence b owns the tokens from cu_seqlens[b] up to cu_seqlens[b + 1]. */
typedef struct lockstep_packed_sequences {
  uint64_t struct_size;
  const int32_t* cu_seqlens_q;  /* [batch + 1] */
  const int32_t* cu_seqlens_kv; /* [batch + 1] */
  int64_t total_q;
  int64_t total_kv;
} lockstep_packed_sequences;

/* DeepSeek's multi-head attention, in which q and k are wider than v. */
typedef struct lockstep_mha_args {
  uint64_t struct_size;
  lockstep_optional_int batch; /* 1 by default. */
  int64_t q_heads;
  int64_t kv_heads;
  int64_t qk_dim; /* 192, or 0 for that. */
  int64_t v_dim;  /* 128, or 0 for that. */
  int64_t q_len;  /* Of every sequence, or with `packed`, bounds on any one. */
  int64_t kv_len;
  const lockstep_packed_sequences* packed; /* Optional. */
  lockstep_type input_type;                /* bf16 or f16. */
  lockstep_type output_type;               /* That of the input by default, or f32. */
  lockstep_input q;
  lockstep_input k;
  lockstep_input v;
  lockstep_output o;
  lockstep_output lse; /* Optional: one f32 channel. */
  lockstep_log_base lse_base;
  lockstep_optional_real sm_scale; /* 1 / sqrt(qk_dim) by default. */
  int64_t causal;                  /* Query i sees keys up to i + kv_len - q_len. */
  lockstep_kv_split split;
  lockstep_numerics numerics;
} lockstep_mha_args;

lockstep_status lockstep_mha(const lockstep_mha_args* args, void* stream);
lockstep_status lockstep_query_mha(const lockstep_mha_args* args, lockstep_plan* plan);
lockstep_status lockstep_validate_mha_indices(const lockstep_mha_args* args, void* stream);

/* DeepSeek's latent attention, for decoding: o = softmax(sm_scale q kv^T) kv[:, :v_dim]. All heads
 * share one paged cache. A field means what it does in lockstep_prefill_args. */
typedef struct lockstep_mla_args {
  uint64_t struct_size;
  int64_t q_heads;
  int64_t qk_dim; /* 576, or 0 for that. */
  int64_t v_dim;  /* 512, or 0 for that. */
  int64_t total_q;
  lockstep_optional_int requests;
  const int32_t* qo_indptr;
  const lockstep_block_table* block_table; /* Either this, or the next two. */
  const int32_t* kv_indptr;
  const lockstep_page_table* page_table;
  lockstep_optional_int max_q_len;
  lockstep_optional_int max_kv_len;
  lockstep_type q_type;      /* bf16, or the type of an fp8 cache. */
  lockstep_type kv_type;     /* bf16 or either e4m3. */
  lockstep_type output_type; /* bf16 or f32. */
  lockstep_input q;
  lockstep_input kv;
  lockstep_output o;
  lockstep_output lse;
  lockstep_log_base lse_base;
  lockstep_optional_real sm_scale; /* 1 / sqrt(qk_dim) by default. */
  lockstep_optional_real q_scale;
  lockstep_optional_real k_scale;
  lockstep_optional_real v_scale;
  lockstep_device_scale q_descale;
  lockstep_device_scale k_descale;
  lockstep_device_scale v_descale;
  int64_t causal;
  lockstep_kv_split split;
  lockstep_numerics numerics;
} lockstep_mla_args;

lockstep_status lockstep_mla(const lockstep_mla_args* args, void* stream);
lockstep_status lockstep_query_mla(const lockstep_mla_args* args, lockstep_plan* plan);
lockstep_status lockstep_validate_mla_indices(const lockstep_mla_args* args, void* stream);

/* ---- Gated delta net. In the scan, gates are f32; the other tensors are bf16, and their addresses
 * and strides are multiples of 16 bytes. Queries need cu_seqlens and state.indices to be null
 * exactly if they will be in the call. ---- */

typedef struct lockstep_gdn_batch {
  int64_t heads;     /* Of the values, the gates and the state. */
  int64_t key_heads; /* Of q and k. Divides `heads`. */
  int64_t key_dim;   /* 64, 128 or, except in the scan, 256. */
  int64_t value_dim; /* 64, 128 or 256. */
  int64_t total_tokens;
  lockstep_optional_int sequences;  /* 1 by default. */
  const int32_t* cu_seqlens;        /* [sequences + 1], or null if they are equally long. */
  lockstep_optional_int max_length; /* A bound on any one sequence. Up to 8, it is a decode. */
} lockstep_gdn_batch;

typedef int64_t lockstep_state_layout;
enum { LOCKSTEP_KEY_BY_VALUE = 0, LOCKSTEP_VALUE_BY_KEY = 1 };

/* A slot holds one sequence's state: a dense matrix for each head. */
typedef struct lockstep_gdn_state {
  lockstep_type type; /* f32 by default, or bf16. */
  lockstep_state_layout layout;
  const void* input;      /* Null for zeros. */
  void* output;           /* Optional. It may equal `input`. */
  int64_t slot_stride;    /* 0 if there is no gap between slots. */
  const int32_t* indices; /* Optional, [sequences]: slots in a pool, or -1 for padding. */
  int64_t pool_slots;     /* Only with `indices`. */
} lockstep_gdn_state;

typedef int64_t lockstep_beta_activation;
enum { LOCKSTEP_SIGMOID = 0, LOCKSTEP_TWICE_SIGMOID = 1, LOCKSTEP_NO_ACTIVATION = 2 };

/* What the kernels make g and beta of. Each tensor is f32, bf16 or f16. */
typedef struct lockstep_gdn_gates {
  uint64_t struct_size;
  lockstep_input a; /* In place of g. With a_log, g = -exp(a_log) softplus(a + dt_bias); else a. */
  lockstep_type a_type;
  const void* a_log;                         /* Optional, [heads]. */
  lockstep_type a_log_type;                  /* f32 by default. */
  const void* dt_bias;                       /* Optional, [heads], and only with a_log. */
  lockstep_type dt_bias_type;                /* f32 by default. */
  lockstep_optional_real softplus_beta;      /* 1 by default. */
  lockstep_optional_real softplus_threshold; /* 20 by default. */
  lockstep_input b;                          /* In place of beta, which is its activation. */
  lockstep_type b_type;
  lockstep_beta_activation b_activation;
} lockstep_gdn_gates;

/* A sequence's checkpoint j is its state after (j + 1) * every tokens, in the state's type and
 * layout. With `every` 1, a sequence of more than `width` tokens is a prompt, and has none. */
typedef struct lockstep_gdn_checkpoints {
  uint64_t struct_size;
  int64_t every; /* 1 for speculative decoding, or a multiple of 64 for prefix caching. */
  void* states;  /* A pool. It may equal state.input or state.output. */
  int64_t slot_stride;
  int64_t pool_slots;
  const int32_t* indices; /* [sequences, width]: each checkpoint's slot, or -1 to leave it out. */
  int64_t width;
  int64_t
      consecutive; /* If set, `indices` is [sequences], and i stands for slots from i * width. */
  const int32_t* accepted; /* Optional, [sequences]: n > 0 starts from checkpoint n - 1. */
} lockstep_gdn_checkpoints;

/* Between the entries of the index arrays, in units of 32 bits; 0 for no gaps. So 2 reads int64. */
typedef struct lockstep_gdn_index_strides {
  int64_t cu_seqlens;
  int64_t state_indices;
  int64_t checkpoint_rows;
  int64_t checkpoint_entries;
  int64_t accepted;
} lockstep_gdn_index_strides;

/* For each token:  S = exp(g) S;  S = S + beta (v - S k) k^T;  o = scale S q */
typedef struct lockstep_gdn_args {
  uint64_t struct_size;
  lockstep_gdn_batch batch;
  lockstep_input q;
  lockstep_input k;
  lockstep_input v;
  lockstep_input g;    /* One channel of f32, unless `gates` has a. */
  lockstep_input beta; /* One channel of f32, unless `gates` has b. */
  lockstep_output o;
  lockstep_gdn_state state;
  lockstep_optional_real scale; /* 1 / sqrt(key_dim) by default. */
  int64_t l2norm_qk;            /* Divides each vector x of q and k by sqrt(x . x + 1e-6). */
  void* workspace;              /* See the query. Decodes need none. */
  int64_t workspace_bytes;
  int64_t value_slice; /* A workgroup's value channels: 16, 32, 64, or 0 to choose. */
  lockstep_numerics numerics;
  lockstep_type type;                          /* Of q, k, v and o: bf16 or f16. */
  const lockstep_gdn_gates* gates;             /* Optional. */
  const lockstep_gdn_checkpoints* checkpoints; /* Optional. */
  const uint8_t* has_initial_state;            /* Optional, [sequences]: 0 starts from zeros. */
  int64_t zero_is_padding;                     /* An index of 0 means the same as -1. */
  lockstep_gdn_index_strides index_strides;
  int64_t token_by_token; /* Runs sequences of any length as decodes. */
  int64_t segment_tokens; /* Splits longer sequences. A multiple of 64, or 0 to choose. */
} lockstep_gdn_args;

lockstep_status lockstep_gdn(const lockstep_gdn_args* args, void* stream);
lockstep_status lockstep_query_gdn(const lockstep_gdn_args* args, lockstep_plan* plan);
lockstep_status lockstep_validate_gdn_indices(const lockstep_gdn_args* args, void* stream);

/* The scan over chunks of 64 tokens alone. With L a chunk's last token and E the exponential:
 *   h = S;  v_new_i = u_i - S w_i;  S = S E(g_L) diag(E(gk_L)) + sum_i E(g_L - g_i) v_new_i k_i^T
 */
typedef struct lockstep_gdn_scan_args {
  uint64_t struct_size;
  lockstep_gdn_batch batch;
  lockstep_input k;
  lockstep_input w;
  lockstep_input u;
  lockstep_input g;  /* Optional: one channel, summed from the start of each chunk. */
  lockstep_input gk; /* Likewise, with key_dim channels. */
  lockstep_log_base g_base;
  lockstep_log_base gk_base;
  lockstep_output v_new;  /* Optional. */
  void* h;                /* The state before each chunk, in bf16 and the state's layout. */
  int64_t h_chunks;       /* How many chunks h has room for. */
  int64_t h_chunk_stride; /* 0 if there is no gap between chunks. */
  int32_t* chunk_offsets; /* With cu_seqlens, [sequences + 1]: written with each first chunk. */
  lockstep_gdn_state state;
  int64_t value_slice;
  lockstep_numerics numerics;
} lockstep_gdn_scan_args;

lockstep_status lockstep_gdn_scan(const lockstep_gdn_scan_args* args, void* stream);
lockstep_status lockstep_query_gdn_scan(const lockstep_gdn_scan_args* args, lockstep_plan* plan);
lockstep_status lockstep_validate_gdn_scan_indices(const lockstep_gdn_scan_args* args,
                                                   void* stream);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif /* LOCKSTEP_C_H */
