"""Stands in for AITER's attention, as vLLM and SGLang call it.

Every LSE is a natural logarithm, and minus infinity for a query that sees no key.
"""

from typing import Any

from ._arrays import Array, empty
from ._attention import ATTENTION
from ._checks import refuse
from ._conventions import fp8_scale, longest, shape, soft_cap, window
from ._entry import entry
from ._numerics import Numerics

_NAMES = {
    "qo_indptr": "cu_seqlens_q",
    "max_q_len": "max_seqlen_q",
    "max_kv_len": "max_seqlen_k",
    "sm_scale": "softmax_scale",
    "window_left": "window_size",
    "window_right": "window_size",
}
_unified = entry(
    ATTENTION, **_NAMES, kv_lens="seqused_k", logits_soft_cap="softcap", o_descale="output_scale"
)
_batch_prefill = entry(
    ATTENTION,
    **_NAMES,
    page_indices="kv_page_indices",
    last_page_len="kv_last_page_lens",
    kv_lens="seqlen_k",
    sinks="sink_ptr",
)
_varlen = entry(ATTENTION, **_NAMES, kv_indptr="cu_seqlens_k", sinks="sink_ptr")
_mla = entry(
    ATTENTION,
    k="kv_buffer",
    kv="kv_buffer",
    out="o",
    page_indices="kv_indices",
    last_page_len="kv_last_page_lens",
    max_q_len="max_seqlen_q",
    q_descale="q_scale",
    k_descale="kv_scale",
    v_descale="kv_scale",
)


def unified_attention(
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    cu_seqlens_q: Array,
    max_seqlen_q: int,
    seqused_k: Array,
    max_seqlen_k: int,
    softmax_scale: float | None,
    causal: bool,
    window_size: tuple[int, ...] | None,
    block_table: Array,
    softcap: float | None,
    q_descale: Array | None,
    k_descale: Array | None,
    v_descale: Array | None,
    q_scales: None = None,
    alibi_slopes: Array | None = None,
    output_scale: Array | None = None,
    qq_bias: None = None,
    sinks: Array | None = None,
    shuffled_kv_cache: bool = False,
    skip_reduce: bool = False,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> Array:
    """k and v are [pages, page size, KV heads, dim], and q and `out` [tokens, heads, dim].

    Request b has `seqused_k[b]` keys, in the pages of row b of `block_table`. The descales
    broadcast to [requests, KV heads], and the result is divided by `output_scale`. Gives `out`.
    """
    if q_scales is not None or qq_bias is not None or shuffled_kv_cache or skip_reduce:
        refuse(
            "no kernel has it",
            q_scales=q_scales is not None,
            qq_bias=qq_bias is not None,
            shuffled_kv_cache=shuffled_kv_cache,
            skip_reduce=skip_reduce,
        )
    if block_table is None or seqused_k is None:
        raise ValueError("block_table and seqused_k must both be given")
    left, right = window(window_size)
    return _unified(
        q, k, v, out=out, qo_indptr=cu_seqlens_q, kv_lens=seqused_k, block_table=block_table,
        q_descale=q_descale, k_descale=k_descale, v_descale=v_descale, o_descale=output_scale,
        sinks=sinks, alibi_slopes=alibi_slopes, max_q_len=longest("max_seqlen_q", max_seqlen_q),
        max_kv_len=longest("max_seqlen_k", max_seqlen_k), causal=causal, window_left=left,
        window_right=right, sm_scale=softmax_scale, logits_soft_cap=soft_cap("softcap", softcap),
        numerics=numerics, stream=stream,
    )[0]  # fmt: skip


def _returned(o: Array, lse: Array | None, return_attn_probs: bool) -> Any:
    if return_attn_probs:
        return (o, empty(o, (0,))) if lse is None else (o, lse, empty(o, (0,)))
    return o if lse is None else (o, lse)


def mha_batch_prefill_func(
    q: Array,
    k: Array,
    v: Array,
    cu_seqlens_q: Array,
    kv_indptr: Array,
    kv_page_indices: Array,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    logits_soft_cap: float = 0.0,
    causal: bool = False,
    window_size: tuple[int, ...] | None = (-1, -1),
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_lse: bool = False,
    return_attn_probs: bool = False,
    out: Array | None = None,
    kv_last_page_lens: Array | None = None,
    block_table: Array | None = None,
    seqlen_k: Array | None = None,
    q_descale: Array | None = None,
    k_descale: Array | None = None,
    v_descale: Array | None = None,
    kv_block_descale: None = None,
    sink_ptr: Array | None = None,
    sink_size: int = 0,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> Any:
    """k and v are [pages, page size, KV heads, dim], or for pages of 1, [pages, KV heads, dim].

    Request b owns `kv_page_indices[kv_indptr[b]:kv_indptr[b + 1]]`. `block_table` and `seqlen_k`
    take the place of those lists. Gives o, and with `return_lse` also the LSE, [heads, tokens].
    """
    if dropout_p != 0 or kv_block_descale is not None or sink_size:
        refuse(
            "no kernel has it",
            dropout_p=dropout_p != 0,
            kv_block_descale=kv_block_descale is not None,
            sink_size=sink_size != 0,
        )
    if block_table is not None:
        kv_indptr = kv_page_indices = kv_last_page_lens = None
    if (block_table is None) != (seqlen_k is None):
        raise ValueError("block_table and seqlen_k go together")
    max_kv_len = longest("max_seqlen_k", max_seqlen_k)
    left, right = window(window_size, max_kv_len)
    o, lse = _batch_prefill(
        q, k, v, out=out, qo_indptr=cu_seqlens_q, kv_indptr=kv_indptr, kv_lens=seqlen_k,
        block_table=block_table, page_indices=kv_page_indices, last_page_len=kv_last_page_lens,
        q_descale=q_descale, k_descale=k_descale, v_descale=v_descale, sinks=sink_ptr,
        alibi_slopes=alibi_slopes, max_q_len=longest("max_seqlen_q", max_seqlen_q),
        max_kv_len=max_kv_len, causal=causal, window_left=left, window_right=right,
        sm_scale=softmax_scale,
        logits_soft_cap=soft_cap("logits_soft_cap", logits_soft_cap), return_lse=return_lse,
        lse_heads_first=True, numerics=numerics, stream=stream,
    )  # fmt: skip
    return _returned(o, lse, return_attn_probs)


def flash_attn_varlen_func(
    q: Array,
    k: Array,
    v: Array,
    cu_seqlens_q: Array,
    cu_seqlens_k: Array,
    max_seqlen_q: int,
    max_seqlen_k: int,
    min_seqlen_q: int | None = 0,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    logits_soft_cap: float = 0.0,
    causal: bool = False,
    window_size: tuple[int, ...] | None = (-1, -1, 0),
    bias: None = None,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_lse: bool = False,
    return_attn_probs: bool = False,
    how_v3_bf16_cvt: int = 1,
    block_table: Array | None = None,
    out: Array | None = None,
    cu_seqlens_q_padded: None = None,
    cu_seqlens_k_padded: None = None,
    sink_ptr: Array | None = None,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> Any:
    """q, k and v are [tokens, heads, dim], or with `block_table` k and v are [pages, size, ...].

    The arguments are AITER's, not flash-attn's. Gives o, and with `return_lse` also the LSE,
    [heads, tokens].
    """
    if isinstance(min_seqlen_q, float):
        raise ValueError(
            f"min_seqlen_q = {min_seqlen_q} is no integer. flash-attn's function of this name has "
            "other arguments, and is lockstep.flash_attn_varlen_func"
        )
    refuse(
        "no kernel has it",
        min_seqlen_q=bool(min_seqlen_q),
        dropout_p=dropout_p != 0,
        bias=bias is not None,
        # The other two round to the nearest, with ties to even or away.
        how_v3_bf16_cvt=how_v3_bf16_cvt not in (0, 1),
        cu_seqlens_q_padded=cu_seqlens_q_padded is not None,
        cu_seqlens_k_padded=cu_seqlens_k_padded is not None,
    )
    max_kv_len = longest("max_seqlen_k", max_seqlen_k)
    left, right = window(window_size, max_kv_len)
    o, lse = _varlen(
        q, k, v, out=out, qo_indptr=cu_seqlens_q, kv_indptr=cu_seqlens_k, block_table=block_table,
        sinks=sink_ptr, alibi_slopes=alibi_slopes, max_q_len=longest("max_seqlen_q", max_seqlen_q),
        max_kv_len=max_kv_len, causal=causal or right == 0,
        window_left=left, window_right=right, sm_scale=softmax_scale,
        logits_soft_cap=soft_cap("logits_soft_cap", logits_soft_cap), return_lse=return_lse,
        lse_heads_first=True, numerics=numerics, stream=stream,
    )  # fmt: skip
    return _returned(o, lse, return_attn_probs)


def mla_decode_fwd(
    q: Array,
    kv_buffer: Array,
    o: Array,
    qo_indptr: Array,
    kv_indptr: Array,
    kv_indices: Array,
    kv_last_page_lens: Array | None,
    max_seqlen_q: int,
    page_size: int = 1,
    nhead_kv: int = 1,
    sm_scale: float | None = None,
    logit_cap: float = 0.0,
    num_kv_splits: int | None = None,
    num_kv_splits_indptr: Array | None = None,
    work_meta_data: Array | None = None,
    work_indptr: Array | None = None,
    work_info_set: Array | None = None,
    reduce_indptr: Array | None = None,
    reduce_final_map: Array | None = None,
    reduce_partial_map: Array | None = None,
    q_scale: Array | None = None,
    kv_scale: Array | None = None,
    intra_batch_mode: bool = False,
    return_logits: bool = False,
    return_lse: bool = False,
    g_kv_indptr: None = None,
    cp_world_size: int = 1,
    cp_rank: int = 0,
    causal: bool = True,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> tuple[Array, Array | None]:
    """`kv_buffer` is [pages, page size, 1, 576], q [tokens, heads, 576] and o [tokens, heads, 512].

    Gives o, and with `return_lse` the LSE, [tokens, heads]. The arguments from `num_kv_splits` to
    `reduce_partial_map`, and `intra_batch_mode`, tell AITER how to divide the work. Our kernel
    divides it by the lengths themselves, and needs none of them.

    As in AITER, `q_scale` and `kv_scale` apply only to a tensor in fp8. SGLang relies on that.
    """
    if return_logits or g_kv_indptr is not None or cp_world_size != 1 or cp_rank or logit_cap:
        refuse(
            "no kernel has it",
            logit_cap=soft_cap("logit_cap", logit_cap) is not None,
            return_logits=return_logits,
            g_kv_indptr=g_kv_indptr is not None,
            cp_world_size=cp_world_size != 1,
            cp_rank=cp_rank != 0,
        )
    _, slots, kv_heads, _ = shape("kv_buffer", kv_buffer, 4)
    if page_size not in (1, slots) or nhead_kv != kv_heads:
        raise ValueError(
            f"page_size = {page_size} and nhead_kv = {nhead_kv}, but kv_buffer has pages of "
            f"{slots} tokens and {kv_heads} heads"
        )
    q_scale, kv_scale = fp8_scale(q, q_scale), fp8_scale(kv_buffer, kv_scale)
    results: tuple[Array, Array | None] = _mla(
        q, kv_buffer, None, out=o, qo_indptr=qo_indptr, kv_indptr=kv_indptr,
        page_indices=kv_indices, last_page_len=None if slots == 1 else kv_last_page_lens,
        q_descale=q_scale, k_descale=kv_scale, v_descale=kv_scale,
        max_q_len=longest("max_seqlen_q", max_seqlen_q), causal=causal, sm_scale=sm_scale,
        return_lse=return_lse, numerics=numerics, stream=stream,
    )  # fmt: skip
    return results
