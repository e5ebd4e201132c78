"""The attention that vLLM and SGLang call, against float64."""

import math

import lockstep
import pytest
import torch
from references import (
    assert_attention,
    batch_attention,
    int32,
    page_lists,
    paged,
    qkv,
    starts_of,
)

# A decode, a chunk of a prompt, speculative tokens, and two requests that pad the batch.
Q_LENS, KV_LENS = [1, 20, 3, 1, 0], [70, 37, 3, 0, 0]
PER_HEAD = torch.tensor([0.5, 0.25, 0.125, 1.0])
FP8 = {
    "gfx942": torch.float8_e4m3fnuz,
    "gfx950": torch.float8_e4m3fn,
    "gfx1250": torch.float8_e4m3fn,
}


def unified_arguments(q, k, v, page_size=16):
    table, k_cache, v_cache = paged(KV_LENS, page_size, k, v)
    return {
        "q": q, "k": k_cache, "v": v_cache, "out": torch.ones(q.shape, dtype=torch.bfloat16),
        "cu_seqlens_q": starts_of(Q_LENS), "max_seqlen_q": 20, "seqused_k": int32(*KV_LENS),
        "max_seqlen_k": 70, "softmax_scale": None, "causal": True, "window_size": (-1, -1),
        "block_table": table, "softcap": 0, "q_descale": None, "k_descale": None, "v_descale": None,
    }  # fmt: skip


@pytest.mark.parametrize("unified", [lockstep.unified_attention, lockstep.vllm.unified_attention])
@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"window_size": None, "softcap": None}, {}),
        ({"softmax_scale": 0.3, "softcap": 2.0}, {"scale": 0.3, "cap": 2.0}),
        ({"window_size": (7, 0), "sinks": PER_HEAD.bfloat16()}, {"left": 7, "sinks": PER_HEAD}),
        ({"alibi_slopes": PER_HEAD}, {"slopes": PER_HEAD}),
        ({"causal": False, "window_size": (4, 4)}, {"causal": False, "left": 4, "right": 4}),
    ],
)
def test_unified_attention(one_chip, unified, given, meant):
    tensors = qkv(25, 110)
    arguments = unified_arguments(*tensors) | given
    assert unified(**arguments) is arguments["out"]
    expected = batch_attention(*tensors, Q_LENS, KV_LENS, **{"causal": True} | meant)
    assert_attention(arguments["out"], None, expected)


def test_unified_attention_reads_what_engines_keep(one_chip):
    """Indices in int64 or columns, buffers for a larger batch, freed pages, and padded tokens."""
    q, k, v = qkv(25, 110)
    arguments = unified_arguments(torch.cat([q, q[:2]]), k, v)
    table = arguments["block_table"].long().repeat(2, 1)
    table[0, :3] = 2**30
    lengths = torch.stack([arguments["seqused_k"].long()] * 3, 1)[:, 1]
    starts = starts_of([*Q_LENS, 0, 0]).long()
    arguments |= {"block_table": table, "seqused_k": lengths, "cu_seqlens_q": starts}
    out = lockstep.unified_attention(**arguments | {"window_size": (7, 0)})
    assert_attention(out[:25], None, batch_attention(q, k, v, Q_LENS, KV_LENS, causal=True, left=7))
    assert (out[25:] == 1).all()


def test_unified_attention_in_fp8(each_chip):
    q, k, v = (x.to(FP8[each_chip]) for x in qkv(25, 110, dim=128))
    k_descale, v_descale = torch.tensor([0.5, 2]).expand(5, 2), 1 + torch.rand(5, 2)
    scales = {"q_descale": torch.tensor(0.25), "k_descale": k_descale, "v_descale": v_descale}
    out = lockstep.unified_attention(
        **unified_arguments(q, k, v) | scales, output_scale=torch.tensor([4.0])
    )
    k = k.double() * k_descale[0, :, None]
    v = v.double() * v_descale.repeat_interleave(int32(*KV_LENS), 0)[..., None] / 4
    assert_attention(out, None, batch_attention(q.double() / 4, k, v, Q_LENS, KV_LENS, causal=True))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"qq_bias": PER_HEAD}, NotImplementedError, "qq_bias"),
        ({"shuffled_kv_cache": True}, NotImplementedError, "shuffled_kv_cache"),
        ({"causal": torch.ones(5)}, TypeError, "causal is a Tensor"),
        ({"k_descale": 2.0}, TypeError, "k_descale is a float"),
        ({"v_descale": torch.ones(4, 2)}, ValueError, "v_descale has shape"),
        ({"output_scale": torch.zeros(1)}, ValueError, r"output_scale\[0, 0\] = 0"),
        ({"sinks": PER_HEAD[1:]}, ValueError, "sinks has shape"),
        ({"max_seqlen_k": 69}, ValueError, r"seqused_k\[0\] = 70 .* max_seqlen_k"),
        ({"max_seqlen_q": 2**64}, ValueError, "max_seqlen_q = .* does not fit"),
        ({"cu_seqlens_q": int32(0, 1)}, ValueError, "cu_seqlens_q has shape"),
        ({"block_table": int32([0])}, ValueError, "block_table has shape"),
        ({"block_table": torch.full((5, 6), 99)}, ValueError, r"block_table\[0, 0\] = 99"),
        ({"q": None}, TypeError, "q is a NoneType"),
    ],
)
def test_unified_attention_refuses_and_writes_nothing(one_chip, options, error, message):
    arguments = unified_arguments(*qkv(25, 110)) | options
    with pytest.raises(error, match=message):
        lockstep.unified_attention(**arguments)
    assert (arguments["out"] == 1).all()


@pytest.mark.parametrize("form", ["pages of 1", "pages of 16", "block table"])
def test_batch_prefill(each_chip, form):
    q, k, v = qkv(25, 110, dim=128)
    page_size = 1 if form == "pages of 1" else 16
    table, *cache = paged(KV_LENS, page_size, k, v)
    starts, pages, last = page_lists(table, KV_LENS, page_size)
    options = {"kv_last_page_lens": last}
    if form == "pages of 1":
        cache, options = [x[:, 0] for x in cache], {}
    elif form == "block table":
        pages, options = table, {"block_table": table, "seqlen_k": int32(*KV_LENS)}
    o, lse = lockstep.mha_batch_prefill_func(
        q, *cache, starts_of(Q_LENS), starts, pages, 20, 70, logits_soft_cap=9.0, causal=True,
        window_size=(30, -1), return_lse=True, sink_ptr=PER_HEAD, **options,
    )  # fmt: skip
    meant = {"causal": True, "cap": 9, "left": 30, "sinks": PER_HEAD}
    assert_attention(o, lse.T, batch_attention(q, k, v, Q_LENS, KV_LENS, **meant))


def test_larger_pages_need_their_last_lengths(one_chip):
    q, k, v = qkv(25, 110)
    table, *cache = paged(KV_LENS, 16, k, v)
    lists = page_lists(table, KV_LENS, 16)[:2]
    with pytest.raises(ValueError, match="pages of 16 tokens need kv_last_page_lens"):
        lockstep.mha_batch_prefill_func(q, *cache, starts_of(Q_LENS), *lists, 20, 70)


def test_varlen_in_the_order_of_aiter(one_chip):
    tensors = qkv(25, 110)
    lengths = starts_of(Q_LENS), starts_of(KV_LENS), 20, 70
    o, lse = lockstep.aiter.flash_attn_varlen_func(
        *tensors, *lengths, 0, 0.0, 0.3, 2.0, True, (7, 0, 0), return_lse=True
    )
    meant = {"causal": True, "scale": 0.3, "cap": 2, "left": 7}
    assert_attention(o, lse.T, batch_attention(*tensors, Q_LENS, KV_LENS, **meant))
    with pytest.raises(ValueError, match="flash-attn's function"):
        lockstep.aiter.flash_attn_varlen_func(*tensors, *lengths, 0.0, 0.3, True)


@pytest.mark.parametrize(("is_fp8", "page_size"), [(False, 1), (True, 1), (False, 16)])
def test_mla_decode(each_chip, is_fp8, page_size):
    q_lens, kv_lens = [1, 2, 1], [50, 19, 0]
    dtype = FP8[each_chip] if is_fp8 else torch.bfloat16
    q, kv = torch.randn(4, 16, 576).to(dtype), torch.randn(69, 1, 576).to(dtype)
    table, cache = paged(kv_lens, page_size, kv)
    o = torch.empty(4, 16, 512, dtype=torch.bfloat16)
    _, lse = lockstep.mla_decode_fwd(
        q, cache, o, starts_of(q_lens), *page_lists(table, kv_lens, page_size), 2, page_size,
        sm_scale=0.05, q_scale=torch.tensor([0.5]), kv_scale=torch.tensor(2.0), return_lse=True,
        work_meta_data=torch.zeros(10),
    )  # fmt: skip
    q, kv = (q.double() / 2, kv.double() * 2) if is_fp8 else (q, kv)
    expected = batch_attention(q, kv, kv[..., :512], q_lens, kv_lens, causal=True, scale=0.05)
    assert_attention(o, lse, expected)


def test_mla_decode_as_sglang_gives_the_caches_scale_for_bf16_queries_too(one_chip):
    q, kv = torch.randn(1, 16, 576).bfloat16(), torch.randn(9, 1, 576).to(FP8["gfx950"])
    o, scale = torch.empty(1, 16, 512, dtype=torch.bfloat16), torch.tensor([0.25])
    lockstep.mla_decode_fwd(
        q, kv[:, None], o, int32(0, 1), int32(0, 9), torch.arange(9), None, 1, sm_scale=0.2,
        q_scale=scale, kv_scale=scale,
    )  # fmt: skip
    kv = kv.double() / 4
    assert_attention(o, None, batch_attention(q, kv, kv[..., :512], [1], [9], scale=0.2))


@pytest.mark.parametrize(("right", "meant"), [(3, 3), (4, -1)])
def test_a_right_window_of_the_most_keys_is_none(one_chip, right, meant):
    tensors, starts = qkv(20, 4), (int32(0, 20), int32(0, 4))
    expected = batch_attention(*tensors, [20], [4], right=meant)
    for function, pages in [
        (lockstep.flash_attn_varlen_func, ()),
        (lockstep.aiter.flash_attn_varlen_func, ()),
        (lockstep.mha_batch_prefill_func, (torch.arange(4),)),
    ]:
        o = function(*tensors, *starts, *pages, 20, 4, window_size=(-1, right))
        assert_attention(o, None, expected)


def test_vllms_causal_by_request_is_refused(one_chip):
    q, k, v = qkv(2, 2)
    with pytest.raises(NotImplementedError, match="causal by request"):
        lockstep.vllm.unified_attention(
            q, k[:, None], v[:, None], torch.empty_like(q), int32(0, 1, 2), 1, int32(1, 1), 1, None,
            int32(1, 0), None, int32([0], [1]), 0, None, None, None,
        )  # fmt: skip


def two_parts():
    """The results over a prefix, which the last request lacks, and a suffix; and over both."""
    q, k, v = qkv(7, 30)
    starts = int32(0, 4, 7)
    prefix = lockstep.flash_attn_varlen_func(
        q, k[:10], v[:10], starts, int32(0, 10, 10), 4, 10, return_softmax_lse=True
    )
    suffix = lockstep.flash_attn_varlen_func(
        q, k[10:], v[10:], starts, int32(0, 8, 20), 4, 12, return_softmax_lse=True
    )
    assert (prefix[1][:, 4:] == math.inf).all()
    o, lse, size = batch_attention(q, k, v, [4, 3], [18, 12])
    # The merge rounds once more.
    return prefix, suffix, (o, lse, 1.5 * size)


@pytest.mark.parametrize("in_place", [False, True])
def test_merge_attn_states(each_chip, in_place):
    prefix, suffix, expected = two_parts()
    o, lse = prefix[0][:] if in_place else torch.empty_like(prefix[0]), torch.empty(4, 9)[:, 2:]
    assert lockstep.merge_attn_states(o, *prefix, *suffix, lse) is None
    assert_attention(o, lse.T, expected)


def test_merge_takes_only_the_suffix_for_tokens_without_context(one_chip):
    prefix, suffix, expected = two_parts()
    o = torch.empty_like(prefix[0])
    prefix[0][2:] = math.nan
    lockstep.merge_attn_states(o, *prefix, *suffix, prefill_tokens_with_context=2)
    assert_attention(o[:2], None, [x[:2] for x in expected])
    assert torch.equal(o[2:], suffix[0][2:])


def test_merge_state(one_chip):
    prefix, suffix, expected = two_parts()
    result = lockstep.sglang.merge_state(prefix[0], prefix[1].T, suffix[0], suffix[1].T)
    assert_attention(*result, expected)


def test_merge_refuses_and_writes_nothing(one_chip):
    o, lse = torch.ones(3, 4, 12), torch.zeros(4, 3)
    for arguments, error, message in [
        ((o, o * 2, lse, o * 3, lse), NotImplementedError, "head_dim = 12"),
        ((o, o * 2, lse.T, o * 3, lse), ValueError, "prefix_lse has shape"),
        ((o[..., :8], o[..., :8] * 2, lse, o[..., :8], lse), ValueError, "overlaps suffix_output"),
    ]:
        with pytest.raises(error, match=message):
            lockstep.merge_attn_states(*arguments)
    assert (o == 1).all()


def test_a_merge_within_one_buffer(one_chip):
    buffer, prefix, lse = torch.ones(4, 4, 16), torch.full((3, 4, 8), 3.0), torch.zeros(4, 3)
    with pytest.raises(ValueError, match="output overlaps suffix_output"):
        lockstep.merge_attn_states(buffer[:3, :, :8], prefix, lse, buffer[1:, :, :8], lse)
    with pytest.raises(ValueError, match="output_lse has strides"):
        lockstep.merge_attn_states(buffer[:3, :, :8], prefix, lse, prefix, lse, lse[0].expand(4, 3))
    assert (buffer == 1).all()
    lockstep.merge_attn_states(buffer[:3, :, :8], prefix, lse, buffer[:3, :, 8:], lse)
    assert (buffer[:3, :, :8] == 2).all() and (buffer[..., 8:] == 1).all()
