"""Against float64, with the conventions of FlashInfer and flash-attn written out."""

import itertools
import math

import pytest
import torch
from lockstep import flash_attn_varlen_func, simulator, single_prefill_with_kv_cache
from references import assert_attention, attention, batch_attention, paged, qkv, rotated


def prefill(q, k, v, **options):
    o, lse = single_prefill_with_kv_cache(q, k, v, return_lse=True, **options)
    return o, lse * math.log(2)


@pytest.mark.parametrize(
    ("dtype", "dim", "v_dim"),
    [(torch.float16, 128, 128), (torch.bfloat16, 256, 256), (torch.bfloat16, 192, 128)],
)
def test_prefill(each_chip, dtype, dim, v_dim):
    q, k, v = qkv(19, 45, dtype, dim, v_dim)
    o, lse = prefill(q, k, v, causal=True)
    assert o.dtype == dtype
    assert_attention(o, lse, attention(q, k, v, causal=True), dtype)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({}, {}),
        ({"sm_scale": 0.3}, {"scale": 0.3}),
        ({"window_left": 0, "causal": True}, {"left": 0, "causal": True}),
        ({"window_left": 7}, {"left": 7}),
        ({"logits_soft_cap": 1.5}, {"cap": 1.5}),
        ({"pos_encoding_mode": "ALIBI"}, {"alibi": True}),
        ({"k_scale": 2.0}, {"scale": 0.25}),
        ({"k_scale": torch.tensor(2.0)}, {"scale": 0.25}),
    ],
)
def test_prefill_options(one_chip, given, meant):
    q, k, v = qkv(11, 37)
    assert_attention(*prefill(q, k, v, **given), attention(q, k, v, **meant))


def test_prefill_splits_many_keys(one_chip):
    q, k, v = qkv(1, 3000)
    assert_attention(*prefill(q, k, v), attention(q, k, v))


def test_prefill_rope(one_chip):
    q, k, v = qkv(11, 37)
    at = torch.arange(37)
    result = prefill(q, k, v, pos_encoding_mode="ROPE_LLAMA", rope_scale=2, rope_theta=500)
    assert_attention(*result, attention(rotated(q, at[26:], 2, 500), rotated(k, at, 2, 500), v))


def test_prefill_masks_replace_causal(one_chip):
    q, k, v = qkv(11, 37)
    mask = (torch.rand(37, 11) < 0.5).T
    mask[3] = False
    number = sum(int(bit) << place for place, bit in enumerate(mask.flatten()))
    packed = torch.tensor(list(number.to_bytes(51, "little")), dtype=torch.uint8)
    for options in ({"custom_mask": mask}, {"packed_custom_mask": packed}):
        assert_attention(*prefill(q, k, v, causal=True, **options), attention(q, k, v, mask=mask))


def test_prefill_fp8_cache_in_hnd_with_f32_output(one_chip):
    q, k, v = qkv(11, 37)
    k, v = (x.transpose(0, 1).contiguous().to(torch.float8_e4m3fn) for x in (k, v))
    o, lse = prefill(q, k, v, kv_layout="HND", k_scale=0.5, v_scale=3.0, o_dtype=torch.float32)
    assert o.dtype == torch.float32
    k, v = k.double().transpose(0, 1), v.double().transpose(0, 1)
    assert_attention(o, lse, attention(q, k * 0.5, v * 3))


def test_prefill_reads_any_view(one_chip):
    fused = torch.randn(20, 8, 129).bfloat16()
    q, k, v = fused[:, :4, 1:65], fused[:, 4:6, 0:128:2], fused[:1, 6:, :64].expand(20, 2, 64)
    assert_attention(*prefill(q, k, v), attention(q, k, v))


def test_prefill_of_nothing(one_chip):
    assert single_prefill_with_kv_cache(*qkv(0, 5)).shape == (0, 4, 64)
    o, lse = prefill(*qkv(3, 0))
    assert (o == 0).all() and (lse == -math.inf).all()


def test_reproducible_numerics_give_the_same_bits_on_every_chip():
    tensors, results = qkv(9, 40), {"fast": set(), "reproducible": set()}
    for chip, numerics in itertools.product(["gfx942", "gfx950", "gfx1250"], results):
        with simulator(chip):
            o = single_prefill_with_kv_cache(*tensors, o_dtype=torch.float32, numerics=numerics)
        results[numerics].add(o.numpy().tobytes())
    assert len(results["reproducible"]) == 1
    assert len(results["fast"]) > 1


MASK = torch.ones(5, 5, dtype=torch.bool)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        *(({name: MASK}, NotImplementedError, name) for name in ("scale_q", "scale_k", "scale_v")),
        ({"kv_cache_sf": (MASK, MASK)}, NotImplementedError, "kv_cache_sf"),
        ({"use_fp16_qk_reduction": True}, NotImplementedError, "use_fp16_qk_reduction"),
        ({"backend": "fa3"}, NotImplementedError, "backend"),
        ({"k_scale": torch.ones(3)}, ValueError, "k_scale has shape"),
        ({"sm_scale": "1"}, TypeError, "sm_scale is a str"),
        ({"window_left": 1.5}, TypeError, "window_left is a float"),
        ({"pos_encoding_mode": "ALIBI", "logits_soft_cap": 9}, NotImplementedError, "soft_cap"),
        ({"pos_encoding_mode": "rope"}, ValueError, "pos_encoding_mode"),
        ({"rope_theta": 5e5}, ValueError, "ROPE_LLAMA"),
        ({"kv_layout": "nhd"}, ValueError, "kv_layout"),
        ({"custom_mask": MASK, "packed_custom_mask": MASK}, ValueError, "not both"),
        ({"custom_mask": MASK[1:]}, ValueError, r"custom_mask has shape \(4, 5\)"),
        ({"custom_mask": MASK.float()}, ValueError, "custom_mask is float32"),
        ({"o_dtype": torch.float16}, ValueError, "the output's type f16"),
        ({"sm_scale": math.nan}, ValueError, "sm_scale"),
        ({"logits_soft_cap": math.nan}, ValueError, "logits_soft_cap"),
        ({"logits_soft_cap": 1e-60}, ValueError, "logits_soft_cap = 1e-60"),
        ({"k_scale": 1e-60}, ValueError, "k_scale = 1e-60"),
        ({"v_scale": 1e-38}, ValueError, "v_scale = 1e-38"),
        ({"pos_encoding_mode": "ROPE_LLAMA", "rope_scale": 1e-60}, ValueError, "scale = 1e-60"),
        ({"numerics": "exact"}, ValueError, "numerics"),
        ({"stream": 7}, ValueError, "current stream"),
    ],
)
def test_prefill_refuses_options(one_chip, options, error, message):
    with pytest.raises(error, match=message):
        single_prefill_with_kv_cache(*qkv(5, 5), **options)


@pytest.mark.parametrize(
    "options", [{"logits_soft_cap": 2.0**-100}, {"sm_scale": 1e-30, "k_scale": 1e-30}]
)
def test_logits_that_vanish_give_the_mean(each_chip, options):
    q, k, v = qkv(5, 8)
    o = single_prefill_with_kv_cache(q, k, v, o_dtype=torch.float32, **options)
    torch.testing.assert_close(o, v.float().mean(0).repeat_interleave(2, 0).expand_as(o))


def test_prefill_refuses_tensors(one_chip):
    q, k, v = qkv(5, 5)
    for tensors, options, error, message in [
        ((q[None], k, v), {}, ValueError, "q has shape"),
        ((q, k[..., :32], v), {}, ValueError, "k has 32 channels"),
        ((q, k, v[1:]), {}, ValueError, "v is"),
        ((q, k, v.half()), {}, ValueError, "v is float16"),
        ((q[:, :3], k, v), {}, ValueError, "does not divide"),
        ((q.double(), k, v), {}, NotImplementedError, "float64"),
        (qkv(5, 5, dim=100), {}, NotImplementedError, "head_dim = 100"),
        (qkv(6, 5), {"causal": True}, ValueError, "only 5 keys"),
        (qkv(5, 5, dim=192, v_dim=128), {"window_left": 2}, NotImplementedError, "window_left"),
    ]:
        with pytest.raises(error, match=message):
            single_prefill_with_kv_cache(*tensors, **options)


Q_STARTS = torch.tensor([0, 5, 5, 14, 17], dtype=torch.int32)
KV_STARTS = torch.tensor([0, 40, 43, 47, 47], dtype=torch.int32)
LENGTHS = Q_STARTS, KV_STARTS, 9, 40
SLOPES = torch.tensor([0.5, 0.25, 0.125, 1.0])


def assert_varlen_near(result, q, k, v, **meant):
    o, lse, dropout_mask = result
    assert dropout_mask.numel() == 0
    expected_o, expected_lse, size = batch_attention(q, k, v, [5, 0, 9, 3], [40, 3, 4, 0], **meant)
    assert_attention(o, lse.T, (expected_o, expected_lse.nan_to_num(neginf=math.inf), size))


@pytest.mark.parametrize(("dim", "v_dim"), [(128, 128), (192, 128)])
def test_varlen(each_chip, dim, v_dim):
    tensors = qkv(17, 47, dim=dim, v_dim=v_dim)
    result = flash_attn_varlen_func(*tensors, *LENGTHS, causal=True, return_attn_probs=True)
    assert_varlen_near(result, *tensors, causal=True)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"softmax_scale": 0.3, "deterministic": True}, {"scale": 0.3}),
        ({"window_size": (3, 0)}, {"left": 3, "causal": True}),
        ({"window_size": (3, 5), "causal": True}, {"left": 3, "causal": True}),
        ({"window_size": (3, 40)}, {"left": 3}),
        ({"window_size": (3, 2)}, {"left": 3, "right": 2}),
        ({"window_size": [3, 2, 0]}, {"left": 3, "right": 2}),
        ({"window_size": None, "softcap": None, "s_aux": None, "use_cache": True}, {}),
        ({"softcap": 1.5}, {"cap": 1.5}),
        ({"alibi_slopes": SLOPES}, {"slopes": SLOPES}),
        ({"s_aux": SLOPES.bfloat16()}, {"sinks": SLOPES}),
        ({"k_descale": torch.tensor([2.0])}, {"scale": 0.25}),
    ],
)
def test_varlen_options(one_chip, given, meant):
    tensors = qkv(17, 47)
    result = flash_attn_varlen_func(*tensors, *LENGTHS, return_attn_probs=True, **given)
    assert_varlen_near(result, *tensors, **meant)
    assert torch.equal(flash_attn_varlen_func(*tensors, *LENGTHS, **given), result[0])


@pytest.mark.parametrize("page_size", [4, 16])
def test_varlen_block_table(each_chip, page_size):
    q, k, v = qkv(17, 47)
    table, *cache = paged([40, 3, 4, 0], page_size, k, v)
    options = {"causal": True, "return_attn_probs": True, "block_table": table}
    assert_varlen_near(flash_attn_varlen_func(q, *cache, *LENGTHS, **options), q, k, v, causal=True)
    used = KV_STARTS.diff()
    result = flash_attn_varlen_func(q, *cache, Q_STARTS, None, 9, 40, seqused_k=used, **options)
    assert_varlen_near(result, q, k, v, causal=True)


@pytest.mark.parametrize(("dim", "v_dim"), [(64, 64), (192, 128)])
def test_varlen_uses_only_the_first_keys_of_each_sequence(one_chip, dim, v_dim):
    q, k, v = qkv(17, 47, dim=dim, v_dim=v_dim)
    starts, used = KV_STARTS + 100 * torch.arange(5), KV_STARTS.diff()
    places = torch.arange(47) + 100 * torch.arange(4).repeat_interleave(used)
    roomy = [x.new_full((447, *x.shape[1:]), math.nan).index_copy(0, places, x) for x in (k, v)]
    out = torch.empty(17, 4, v_dim, dtype=torch.bfloat16)
    o, lse = flash_attn_varlen_func(
        q, *roomy, Q_STARTS, starts, 9, 40, causal=True, seqused_k=used, out=out,
        return_softmax_lse=True,
    )  # fmt: skip
    assert o is out
    assert_varlen_near((o, lse, o[:0]), q, k, v, causal=True)


def test_varlen_takes_int64_and_tensors_as_bounds(one_chip):
    tensors = qkv(17, 47)
    lengths = Q_STARTS.long(), KV_STARTS.long(), Q_STARTS.diff().max(), torch.tensor(40)
    assert_varlen_near(flash_attn_varlen_func(*tensors, *lengths, return_attn_probs=True), *tensors)


def test_varlen_gives_zeros_for_tokens_that_no_sequence_owns(one_chip):
    q, k, v = qkv(20, 47)
    # This fills what is allocated with NaN.
    torch.use_deterministic_algorithms(True)
    try:
        o, lse = flash_attn_varlen_func(q, k, v, *LENGTHS, return_softmax_lse=True)
    finally:
        torch.use_deterministic_algorithms(False)
    assert (o[17:] == 0).all() and (lse[:, 17:] == 0).all()


@pytest.mark.parametrize(
    "rest", [(1,), (0, 0.0), (0, 0.0, None), (0, 0.0, 1.0), (0, 0.0, 0.1, 0.0, True)]
)
def test_varlen_refuses_the_order_of_aiter(one_chip, rest):
    with pytest.raises(TypeError, match=r"is in lockstep\.aiter"):
        flash_attn_varlen_func(*qkv(17, 47), *LENGTHS, *rest)


@pytest.mark.parametrize(
    ("lengths", "options", "error", "message"),
    [
        (LENGTHS, {"dropout_p": 0.1}, NotImplementedError, "dropout_p"),
        (LENGTHS, {"alibi_slopes": torch.ones(4, 4)}, NotImplementedError, "alibi_slopes"),
        (LENGTHS, {"window_size": (3, 3, 1)}, NotImplementedError, "window_size"),
        (LENGTHS, {"window_size": 3}, TypeError, "window_size"),
        (LENGTHS, {"return_lse": True}, TypeError, "return_lse"),
        (LENGTHS, {"output_attentions": True}, NotImplementedError, "output_attentions"),
        (LENGTHS, {"block_table": Q_STARTS}, ValueError, "block_table has shape"),
        (
            LENGTHS,
            {"seqused_k": KV_STARTS[1:]},
            ValueError,
            r"seqused_k\[1\] = 43 is not from 0 to",
        ),
        ((Q_STARTS.float(), KV_STARTS, 9, 40), {}, ValueError, "cu_seqlens_q is float32"),
        ((Q_STARTS.long() + 2**32, KV_STARTS, 9, 40), {}, ValueError, "does not fit 32 bits"),
        ((Q_STARTS.tolist(), KV_STARTS, 9, 40), {}, TypeError, "cu_seqlens_q is a list"),
        ((Q_STARTS, KV_STARTS, 9.5, 40), {}, TypeError, "max_seqlen_q is a float"),
        ((Q_STARTS, KV_STARTS, Q_STARTS, 40), {}, TypeError, "max_seqlen_q is int32 with shape"),
        ((Q_STARTS, KV_STARTS[1:], 9, 40), {}, ValueError, "cu_seqlens_k has shape"),
        (
            (Q_STARTS * 2, KV_STARTS, 40, 40),
            {},
            ValueError,
            r"cu_seqlens_q\[3\] = 28 is above the tokens of q = 17",
        ),
        ((Q_STARTS, KV_STARTS, 8, 40), {}, ValueError, "above max_seqlen_q = 8"),
        ((Q_STARTS, KV_STARTS, 9, 39), {}, ValueError, "above max_seqlen_k = 39"),
        ((Q_STARTS, KV_STARTS.flip(0), 9, 40), {}, ValueError, r"cu_seqlens_k\[2\] = 43 is less"),
        (LENGTHS, {"softcap": 1e-60}, ValueError, "softcap = 1e-60"),
        (LENGTHS, {"softmax_scale": 1e60}, ValueError, r"softmax_scale = 1e\+60"),
    ],
)
def test_varlen_refuses(one_chip, lengths, options, error, message):
    with pytest.raises(error, match=message):
        flash_attn_varlen_func(*qkv(17, 47), *lengths, **options)


@pytest.mark.parametrize(
    ("starts", "table", "message"),
    [
        ([0, 6, 4], [[0, 1], [2, 3]], r"cu_seqlens_k\[2\] = 4 is less than the entry before"),
        ([-2, 4, 8], [[0, 1], [2, 3]], r"cu_seqlens_k\[0\] = -2 is negative"),
        ([2**31 - 2, -(2**31), 2 - 2**31], [[0, 1], [2, 3]], r"cu_seqlens_k\[1\] = -2147483648"),
        ([0, 9, 10], [[0, 1], [2, 3]], "length of 9, above the slots in a row of block_table = 8"),
        ([0, 4, 9], [[0, -1], [2, 4]], r"block_table\[1, 1\] = 4 is not one of the 4 pages"),
        ([0, 5, 9], [[0, -1], [2, 3]], r"block_table\[0, 1\] = -1"),
    ],
)
def test_varlen_refuses_pages(one_chip, starts, table, message):
    q, *cache = qkv(2, 16)
    k, v = (x.reshape(4, 4, 2, 64) for x in cache)
    q_starts, starts, table = (torch.tensor(x).int() for x in ([0, 1, 2], starts, table))
    with pytest.raises(ValueError, match=message):
        flash_attn_varlen_func(q, k, v, q_starts, starts, 1, 16, block_table=table)
