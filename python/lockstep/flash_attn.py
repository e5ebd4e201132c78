"""Stands in for flash-attn 2."""

import math
from typing import Any

from ._arrays import Array, WrongTypeError, empty, with_infinities_as
from ._attention import ATTENTION
from ._checks import refuse
from ._conventions import accept_model_keywords, longest, soft_cap, window
from ._entry import entry
from ._numerics import Numerics

_attention = entry(
    ATTENTION,
    qo_indptr="cu_seqlens_q",
    kv_indptr="cu_seqlens_k",
    kv_lens="seqused_k",
    max_q_len="max_seqlen_q",
    max_kv_len="max_seqlen_k",
    sm_scale="softmax_scale",
    logits_soft_cap="softcap",
    window_left="window_size",
    window_right="window_size",
    sinks="s_aux",
)
_NOT_AITER = "AITER's function of this name has other arguments, and is in lockstep.aiter"


def flash_attn_varlen_func(
    q: Array,
    k: Array,
    v: Array,
    cu_seqlens_q: Array,
    cu_seqlens_k: Array | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, ...] | None = (-1, -1),
    softcap: float | None = 0.0,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Array | None = None,
    *,
    seqused_k: Array | None = None,
    out: Array | None = None,
    return_softmax_lse: bool = False,
    s_aux: Array | None = None,
    q_descale: Array | None = None,
    k_descale: Array | None = None,
    v_descale: Array | None = None,
    numerics: Numerics | None = None,
    stream: int | None = None,
    **model_keywords: Any,
) -> Any:
    """q, k and v are [tokens, heads, dim], or with `block_table` k and v are [pages, size, ...].

    Gives o. `return_softmax_lse` adds the natural LSE, [heads, tokens], and `return_attn_probs`
    that and an empty dropout mask. `s_aux` has each head's sink. Every call is `deterministic`.
    """
    if model_keywords:
        accept_model_keywords("flash_attn_varlen_func", model_keywords, f". {_NOT_AITER}")
    # AITER's order puts min_seqlen_q, dropout_p and softmax_scale in these three places.
    if causal is None or isinstance(causal, float):
        raise WrongTypeError(f"causal = {causal} is not a bool. {_NOT_AITER}")
    if type(dropout_p) is int and (dropout_p != 0 or softmax_scale == 0):
        raise WrongTypeError(
            f"dropout_p = {dropout_p} with softmax_scale = {softmax_scale} is no call of "
            f"flash-attn. {_NOT_AITER}"
        )
    if dropout_p != 0:
        refuse("these kernels are for inference", dropout_p=True)
    max_kv_len = longest("max_seqlen_k", max_seqlen_k)
    left, right = window(window_size, max_kv_len)
    o, lse = _attention(
        q, k, v, out=out, qo_indptr=cu_seqlens_q, kv_indptr=cu_seqlens_k, kv_lens=seqused_k,
        block_table=block_table, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale,
        sinks=s_aux, alibi_slopes=alibi_slopes, max_q_len=longest("max_seqlen_q", max_seqlen_q),
        max_kv_len=max_kv_len, causal=causal or right == 0,
        window_left=left, window_right=right, sm_scale=softmax_scale,
        logits_soft_cap=soft_cap("softcap", softcap),
        return_lse=return_attn_probs or return_softmax_lse, lse_heads_first=True,
        numerics=numerics, stream=stream,
    )  # fmt: skip
    if lse is None:
        return o
    # flash-attn's mark of a query that sees no key.
    lse = with_infinities_as(lse, math.inf)
    return (o, lse, empty(o, (0,))) if return_attn_probs else (o, lse)
