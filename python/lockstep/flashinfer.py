"""Stands in for FlashInfer."""

from typing import Any, Literal

from ._arrays import Array
from ._attention import ATTENTION
from ._checks import refuse
from ._conventions import shape, soft_cap
from ._entry import entry
from ._numerics import Numerics

_attention = entry(
    ATTENTION,
    packed_mask="packed_custom_mask",
    k_descale="k_scale",
    v_descale="v_scale",
    alibi="pos_encoding_mode",
    rope="pos_encoding_mode",
    out_dtype="o_dtype",
)


def single_prefill_with_kv_cache(
    q: Array,
    k: Array,
    v: Array,
    scale_q: None = None,
    scale_k: None = None,
    scale_v: None = None,
    o_dtype: Any = None,
    custom_mask: Array | None = None,
    packed_custom_mask: Array | None = None,
    causal: bool = False,
    kv_layout: Literal["NHD", "HND"] = "NHD",
    pos_encoding_mode: Literal["NONE", "ROPE_LLAMA", "ALIBI"] = "NONE",
    use_fp16_qk_reduction: bool = False,
    sm_scale: float | None = None,
    window_left: int = -1,
    logits_soft_cap: float | None = None,
    rope_scale: float | None = None,
    rope_theta: float | None = None,
    backend: str = "auto",
    return_lse: bool = False,
    kv_cache_sf: None = None,
    k_scale: float | Array | None = None,
    v_scale: float | Array | None = None,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> Array | tuple[Array, Array]:
    """q, k and v are [tokens, heads, dim], or with "HND" k and v are [heads, tokens, dim].

    Attention for one request. Gives o, and with `return_lse` also the LSE, [q_len, heads], in base
    2. A custom mask takes the place of `causal`.
    """
    refuse(
        "it belongs to fp8 queries or an fp4 cache",
        scale_q=scale_q is not None,
        scale_k=scale_k is not None,
        scale_v=scale_v is not None,
        kv_cache_sf=kv_cache_sf is not None,
    )
    if use_fp16_qk_reduction:
        refuse("q.k is always summed in f32", use_fp16_qk_reduction=True)
    if backend != "auto":
        refuse('there is only "auto"', backend=True)
    if kv_layout not in ("NHD", "HND"):
        raise ValueError(f"kv_layout = {kv_layout!r} is neither NHD nor HND")
    if pos_encoding_mode not in ("NONE", "ROPE_LLAMA", "ALIBI"):
        raise ValueError(
            f"pos_encoding_mode = {pos_encoding_mode!r} is not NONE, ROPE_LLAMA or ALIBI"
        )
    rope, alibi = pos_encoding_mode == "ROPE_LLAMA", pos_encoding_mode == "ALIBI"
    if not rope and (rope_scale not in (None, 1) or rope_theta not in (None, 1e4)):
        raise ValueError('rope_scale and rope_theta need pos_encoding_mode = "ROPE_LLAMA"')
    cap = soft_cap("logits_soft_cap", logits_soft_cap)
    if alibi and cap is not None:
        refuse("with ALIBI, FlashInfer scales the capped logits twice", logits_soft_cap=True)
    q_len, kv_len = shape("q", q, 3)[0], shape("k", k, 3)[1 if kv_layout == "HND" else 0]
    if causal and custom_mask is None and packed_custom_mask is None and q_len > kv_len:
        raise ValueError(f"a causal request has {q_len} queries, but only {kv_len} keys")
    k_on_device, v_on_device = hasattr(k_scale, "__dlpack__"), hasattr(v_scale, "__dlpack__")
    o, lse = _attention(
        q, k, v, custom_mask=custom_mask, packed_mask=packed_custom_mask,
        k_descale=k_scale if k_on_device else None, v_descale=v_scale if v_on_device else None,
        causal=causal, window_left=window_left, sm_scale=sm_scale,
        k_scale=None if k_on_device else k_scale, v_scale=None if v_on_device else v_scale,
        logits_soft_cap=cap, alibi=alibi, rope=rope, rope_theta=rope_theta if rope else None,
        rope_scale=rope_scale if rope else None, kv_heads_first=kv_layout == "HND",
        out_dtype=o_dtype, return_lse=return_lse, lse_base_2=True, numerics=numerics, stream=stream,
    )  # fmt: skip
    return (o, lse) if return_lse else o
