"""Stands in for vLLM's own kernels. States are [heads, value, key], and slot 0 pads a batch."""

import math
from typing import Any

from . import aiter
from ._arrays import Array, as_float32, namespace
from ._checks import refuse
from ._conventions import shape
from ._entry import entry
from ._gdn import GATED_DELTA_RULE, PACKED_DECODE
from ._gdn_sequences import CHUNK_TOKENS
from ._merge import MERGE_PAIR
from ._numerics import Numerics
from ._snapshots import snapshot_table

_STATE_NAMES = {
    "pool": "initial_state",
    "state_indices": "ssm_state_indices",
    "checkpoint_indices": "ssm_state_indices",
    "accepted": "num_accepted_tokens",
    "max_length": "the width of ssm_state_indices",
}
_merge = entry(
    MERGE_PAIR, prefix="prefix_output", suffix="suffix_output", out="output", out_lse="output_lse"
)
_chunk = entry(GATED_DELTA_RULE, checkpoints="checkpoint_state", out="core_attn_out")
_recurrent = entry(GATED_DELTA_RULE, **_STATE_NAMES)
_gating = entry(
    GATED_DELTA_RULE,
    **_STATE_NAMES,
    g="a",
    beta="b",
    softplus_beta="beta",
    softplus_threshold="threshold",
)
_packed = entry(PACKED_DECODE, **_STATE_NAMES)
_FP8_PER_TENSOR = 1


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
    seq_threshold_3D: int | None = None,
    num_par_softmax_segments: int | None = None,
    softmax_segm_output: Array | None = None,
    softmax_segm_max: Array | None = None,
    softmax_segm_expsum: Array | None = None,
    alibi_slopes: Array | None = None,
    output_scale: Array | None = None,
    qq_bias: None = None,
    sinks: Array | None = None,
    mm_prefix_range: None = None,
    rswa_prefix_lens: None = None,
    rswa_window: None = None,
    use_alibi_sqrt: bool = False,
    kv_quant_mode: int = 0,
    k_scale_cache: None = None,
    v_scale_cache: None = None,
    chunk_lookback: int = -1,
    use_td: bool = False,
    mm_prefix_clamp_sliding_window: bool = False,
    window_aware_segments: bool = True,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> Array:
    """k and v are [pages, page size, KV heads, dim], as in lockstep.aiter's function of this name.

    The arguments about segments, `seq_threshold_3D` and `use_td` tell vLLM's Triton kernel how to
    divide and load its work, and ours needs none of them.
    """
    refuse(
        "no kernel has it",
        mm_prefix_range=mm_prefix_range is not None,
        rswa_prefix_lens=rswa_prefix_lens is not None,
        use_alibi_sqrt=use_alibi_sqrt and alibi_slopes is not None,
        kv_quant_mode=kv_quant_mode > _FP8_PER_TENSOR,
        k_scale_cache=k_scale_cache is not None,
        v_scale_cache=v_scale_cache is not None,
        chunk_lookback=chunk_lookback != -1,
    )
    if type(causal) is not bool and getattr(causal, "shape", ()):
        refuse("all requests share it", **{"causal by request": True})
    # vLLM reads only the left side, which without `causal` also bounds the right.
    if window_size is not None:
        window_size = (window_size[0], window_size[0])
    if not kv_quant_mode:
        k_descale = v_descale = None
    return aiter.unified_attention(
        q, k, v, out, cu_seqlens_q, max_seqlen_q, seqused_k, max_seqlen_k, softmax_scale, causal,
        window_size, block_table, softcap, q_descale, k_descale, v_descale, None, alibi_slopes,
        output_scale, qq_bias, sinks, numerics=numerics, stream=stream,
    )  # fmt: skip


def merge_attn_states(
    output: Array,
    prefix_output: Array,
    prefix_lse: Array,
    suffix_output: Array,
    suffix_lse: Array,
    output_lse: Array | None = None,
    prefill_tokens_with_context: int | None = None,
    output_scale: None = None,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> None:
    """Outputs are [tokens, heads, dim], and their natural LSEs [heads, tokens].

    An LSE of either infinity marks a part without keys. `output` may be `prefix_output`. Tokens
    from `prefill_tokens_with_context` on take only the suffix.
    """
    if output_scale is not None:
        refuse("the output is f16, bf16 or f32", output_scale=True)
    if output is None:
        raise ValueError("output is None")
    if prefill_tokens_with_context is not None:
        if prefill_tokens_with_context < 0:
            raise ValueError("prefill_tokens_with_context is negative")
        count, xp = shape("prefix_lse", prefix_lse, 2)[1], namespace(prefix_lse)
        tokens = xp.arange(count, device=prefix_lse.device)
        prefix_lse = xp.where(tokens < prefill_tokens_with_context, prefix_lse, -math.inf)
    _merge(
        prefix_output, prefix_lse, suffix_output, suffix_lse, out=output, out_lse=output_lse,
        lse_heads_first=True, numerics=numerics, stream=stream,
    )  # fmt: skip


def chunk_gated_delta_rule(
    q: Array,
    k: Array,
    v: Array,
    g: Array,
    beta: Array,
    scale: float | None = None,
    initial_state: Array | None = None,
    output_final_state: bool = False,
    cu_seqlens: Array | None = None,
    chunk_indices: Array | None = None,
    chunk_offsets: Array | None = None,
    use_qk_l2norm_in_kernel: bool = False,
    core_attn_out: Array | None = None,
    checkpoint_state: Array | None = None,
    checkpoint_offsets: Array | None = None,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> tuple[Array, Array | None]:
    """States are [N, HV, V, K]. q and k are [B, T, H, K], v [B, T, HV, V], g and beta [B, T, HV].

    Gives o, and with `output_final_state` the states in f32. `checkpoint_state[n]` gets the state
    after `checkpoint_offsets[n]` tokens, if that is a positive multiple of 64. `chunk_indices` and
    `chunk_offsets` follow from `cu_seqlens`, and the kernels need neither.
    """
    out, table, snapshots = core_attn_out, None, None
    if out is not None and out.shape != v.shape:
        size = math.prod(v.shape)
        if math.prod(out.shape) < size or not out.is_contiguous():
            raise ValueError(f"core_attn_out is no contiguous buffer of {size} elements or more")
        out = out.view(-1)[:size].view(v.shape)
    if checkpoint_state is not None or checkpoint_offsets is not None:
        chunks = checkpoint_offsets
        if chunks is not None:
            chunks = chunks // CHUNK_TOKENS * (chunks % CHUNK_TOKENS == 0)
        table = snapshot_table("checkpoint_offsets", chunks, checkpoint_state, k)
        # Checkpoints have the type of the final state.
        snapshots = as_float32(checkpoint_state)
        initial_state = None if initial_state is None else as_float32(initial_state)
    results: tuple[Array, Array | None] = _chunk(
        q, k, v, g, beta, state_v_first=True, out=out, cu_seqlens=cu_seqlens,
        initial_state=initial_state, checkpoints=snapshots, checkpoint_indices=table,
        checkpoint_every=0 if table is None else CHUNK_TOKENS, scale=scale,
        output_final_state=output_final_state, l2norm_qk=use_qk_l2norm_in_kernel,
        numerics=numerics, stream=stream,
    )  # fmt: skip
    if checkpoint_state is not None and snapshots is not checkpoint_state:
        checkpoint_state[...] = snapshots
    return results


def _width(pool: Any, is_in_place: bool, indices: Any, accepted: Any) -> int | None:
    """How many tokens' states a sequence stores, or None if only its last."""
    if not is_in_place:
        refuse("states stay in their pool", inplace_final_state=True)
    if pool is None or indices is None:
        raise ValueError(
            "initial_state and ssm_state_indices must name a pool of [value, key] states and its "
            "slots. flash-linear-attention's function, on [key, value], is in lockstep.fla"
        )
    found: Any = getattr(indices, "shape", ())
    if len(found) == 2:
        width: int = found[1]
        return width
    return None if accepted is None else 1


def fused_recurrent_gated_delta_rule(
    q: Array,
    k: Array,
    v: Array,
    g: Array,
    beta: Array | None = None,
    scale: float | None = None,
    initial_state: Array | None = None,
    inplace_final_state: bool = True,
    cu_seqlens: Array | None = None,
    ssm_state_indices: Array | None = None,
    num_accepted_tokens: Array | None = None,
    use_qk_l2norm_in_kernel: bool = False,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> tuple[Array, Array]:
    """`initial_state` is a pool, [slots, HV, V, K], which changes in place. Gives o and the pool.

    `ssm_state_indices` has each sequence's slot. As [N, tokens], it has a slot for the state after
    each token, and a sequence starts from that of its last accepted token, or else its first.
    """
    width = _width(initial_state, inplace_final_state, ssm_state_indices, num_accepted_tokens)
    is_plain = width is None
    o, _ = _recurrent(
        q, k, v, g, beta, state_v_first=True, cu_seqlens=cu_seqlens, pool=initial_state,
        state_indices=ssm_state_indices, checkpoint_indices=None if is_plain else ssm_state_indices,
        accepted=num_accepted_tokens, update_pool=is_plain, zero_is_padding=True,
        checkpoint_every=0 if is_plain else 1, scale=scale, l2norm_qk=use_qk_l2norm_in_kernel,
        max_length=width, token_by_token=True, numerics=numerics, stream=stream,
    )  # fmt: skip
    return o, initial_state


def fused_sigmoid_gating_delta_rule_update(
    A_log: Array,
    a: Array,
    b: Array,
    dt_bias: Array,
    q: Array,
    k: Array,
    v: Array,
    beta: float = 1.0,
    threshold: float = 20.0,
    scale: float | None = None,
    initial_state: Array | None = None,
    inplace_final_state: bool = True,
    cu_seqlens: Array | None = None,
    ssm_state_indices: Array | None = None,
    num_accepted_tokens: Array | None = None,
    use_qk_l2norm_in_kernel: bool = False,
    is_kda: bool = False,
    beta_scale: float = 1.0,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> tuple[Array, Array]:
    """`initial_state` is a pool, [slots, HV, V, K], as in fused_recurrent_gated_delta_rule.

    The kernel computes g = -exp(A_log) softplus(a + dt_bias), with the softplus's `beta` and
    `threshold`, and takes `beta_scale` sigmoid(b) as the rule's beta. a and b are [tokens, HV].
    """
    if is_kda or beta_scale not in (1, 2):
        refuse("a head has one gate for all channels", is_kda=is_kda)
        refuse("it is 1 or 2", beta_scale=True)
    width = _width(initial_state, inplace_final_state, ssm_state_indices, num_accepted_tokens)
    is_plain = width is None
    o, _ = _gating(
        q, k, v, a, b, state_v_first=True, cu_seqlens=cu_seqlens, pool=initial_state,
        state_indices=ssm_state_indices, A_log=A_log, dt_bias=dt_bias,
        checkpoint_indices=None if is_plain else ssm_state_indices, accepted=num_accepted_tokens,
        update_pool=is_plain, zero_is_padding=True, checkpoint_every=0 if is_plain else 1,
        scale=scale, l2norm_qk=use_qk_l2norm_in_kernel, softplus_beta=beta,
        softplus_threshold=threshold,
        beta_activation="sigmoid" if beta_scale == 1 else "twice_sigmoid", max_length=width,
        token_by_token=True, numerics=numerics, stream=stream,
    )  # fmt: skip
    return o, initial_state


def fused_recurrent_gated_delta_rule_packed_decode(
    mixed_qkv: Array,
    a: Array,
    b: Array,
    A_log: Array,
    dt_bias: Array,
    scale: float,
    initial_state: Array,
    out: Array,
    ssm_state_indices: Array,
    use_qk_l2norm_in_kernel: bool = False,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> tuple[Array, Array]:
    """`initial_state` is a pool, [slots, HV, V, K]. Gives `out`, [B, 1, HV, V], and the pool.

    Each sequence has one token, whose q, k and v lie in one row of `mixed_qkv`.
    """
    _packed(
        mixed_qkv, a, b, A_log, dt_bias, initial_state, out, ssm_state_indices, scale=scale,
        l2norm_qk=use_qk_l2norm_in_kernel, zero_is_padding=True, numerics=numerics, stream=stream,
    )  # fmt: skip
    return out, initial_state
