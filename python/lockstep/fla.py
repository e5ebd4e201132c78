"""Stands in for flash-linear-attention's gated delta rule, whose states are [key, value]."""

from typing import Any

from ._arrays import Array, adopt, is_compiling
from ._checks import INTEGERS, check, refuse
from ._conventions import accept_model_keywords, shape
from ._entry import entry
from ._gdn import GATED_DELTA_RULE
from ._gdn_sequences import CHUNK_TOKENS
from ._indices import checked_lengths
from ._numerics import Numerics

_gated_delta_rule = entry(GATED_DELTA_RULE, l2norm_qk="use_qk_l2norm_in_kernel")
_NOT_AN_ENGINE = (
    ". vLLM and SGLang keep states as [value, key], and their functions of this name are in "
    "lockstep.vllm and lockstep.sglang"
)


def _activation(
    use_sigmoid: bool, allow_neg_eigval: bool, use_gate: bool, a_log: Any, dt_bias: Any
) -> str | None:
    """That of beta. It also checks the arguments of g's."""
    if allow_neg_eigval and not use_sigmoid:
        raise ValueError("allow_neg_eigval needs use_beta_sigmoid_in_kernel")
    if use_gate and a_log is None:
        raise ValueError("use_gate_in_kernel needs A_log")
    if not use_gate and (a_log is not None or dt_bias is not None):
        raise ValueError("A_log and dt_bias need use_gate_in_kernel")
    return ("twice_sigmoid" if allow_neg_eigval else "sigmoid") if use_sigmoid else None


def _longest(cu_seqlens_cpu: Array, cu_seqlens: Array | None) -> int | None:
    if cu_seqlens is None:
        raise ValueError("cu_seqlens_cpu needs cu_seqlens")
    starts = adopt("cu_seqlens_cpu", cu_seqlens_cpu)
    check("cu_seqlens_cpu", starts, shape("cu_seqlens", cu_seqlens, 1), *INTEGERS)
    if "cpu" not in str(starts.device):
        raise ValueError("cu_seqlens_cpu is not on the CPU")
    # A graph must serve other contents too.
    if is_compiling():
        return None
    return max(checked_lengths("cu_seqlens_cpu", starts), default=0)


def chunk_gated_delta_rule(
    q: Array,
    k: Array,
    v: Array,
    g: Array,
    beta: Array,
    scale: float | None = None,
    initial_state: Array | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    state_v_first: bool | None = None,
    cu_seqlens: Array | None = None,
    cu_seqlens_cpu: Array | None = None,
    chunk_indices: None = None,
    cp_context: None = None,
    *,
    use_gate_in_kernel: bool = False,
    A_log: Array | None = None,
    dt_bias: Array | None = None,
    chunk_size: int = CHUNK_TOKENS,
    transpose_state_layout: bool = False,
    head_first: bool = False,
    pool: Array | None = None,
    state_indices: Array | None = None,
    has_initial_state: Array | None = None,
    checkpoint_every: int = 0,
    checkpoint_indices: Array | None = None,
    checkpoints: Array | None = None,
    out: Array | None = None,
    numerics: Numerics | None = None,
    stream: int | None = None,
    **model_keywords: Any,
) -> tuple[Array, Array | None]:
    """States are [N, HV, K, V], or with `state_v_first` [N, HV, V, K], as engines keep them.

    q and k are [B, T, H, K] and v is [B, T, HV, V], in bf16 or f16. g, the log of each token's
    decay, and beta are [B, T, HV]. Gives o, and with `output_final_state` the states in f32.

    With `pool`, sequence n starts from and ends in slot `state_indices[n]`, unless that is -1. Its
    state after (j + 1) * `checkpoint_every` tokens goes to slot `checkpoint_indices[n, j]` of
    `checkpoints`, or else of `pool`.
    """
    if model_keywords:
        accept_model_keywords("chunk_gated_delta_rule", model_keywords, _NOT_AN_ENGINE)
    if chunk_indices is not None:
        refuse(f"the kernels find their own chunks{_NOT_AN_ENGINE}", chunk_indices=True)
    if cp_context is not None or chunk_size != CHUNK_TOKENS or head_first:
        refuse("a sequence stays on one device", cp_context=cp_context is not None)
        refuse("chunks have 64 tokens", chunk_size=chunk_size != CHUNK_TOKENS)
        refuse("tensors are [B, T, H, ...]", head_first=head_first)
    if state_v_first is None and (pool is not None or checkpoints is not None):
        raise ValueError("a pool needs state_v_first, which is True for those of vLLM and SGLang")
    activation = _activation(
        use_beta_sigmoid_in_kernel, allow_neg_eigval, use_gate_in_kernel, A_log, dt_bias
    )
    results: tuple[Array, Array | None] = _gated_delta_rule(
        q, k, v, g, beta, state_v_first=state_v_first or transpose_state_layout, out=out,
        cu_seqlens=cu_seqlens, initial_state=initial_state, pool=pool, state_indices=state_indices,
        has_initial_state=has_initial_state, A_log=A_log, dt_bias=dt_bias, checkpoints=checkpoints,
        checkpoint_indices=checkpoint_indices, output_final_state=output_final_state,
        checkpoint_every=checkpoint_every, scale=scale, l2norm_qk=use_qk_l2norm_in_kernel,
        beta_activation=activation,
        max_length=None if cu_seqlens_cpu is None else _longest(cu_seqlens_cpu, cu_seqlens),
        numerics=numerics, stream=stream,
    )  # fmt: skip
    return results


def fused_recurrent_gated_delta_rule(
    q: Array,
    k: Array,
    v: Array,
    g: Array | None = None,
    gk: None = None,
    gv: None = None,
    beta: Array | None = None,
    scale: float | None = None,
    initial_state: Array | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_gate_in_kernel: bool = False,
    A_log: Array | None = None,
    dt_bias: Array | None = None,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    state_v_first: bool = False,
    cu_seqlens: Array | None = None,
    *,
    transpose_state_layout: bool = False,
    numerics: Numerics | None = None,
    stream: int | None = None,
    **model_keywords: Any,
) -> tuple[Array, Array | None]:
    """States are [N, HV, K, V], or with `state_v_first` [N, HV, V, K].

    As chunk_gated_delta_rule, but token by token, which suits decodes.
    """
    if model_keywords:
        accept_model_keywords("fused_recurrent_gated_delta_rule", model_keywords, _NOT_AN_ENGINE)
    if gk is not None or gv is not None:
        refuse("a head has one gate for all channels", gk=gk is not None, gv=gv is not None)
    activation = _activation(
        use_beta_sigmoid_in_kernel, allow_neg_eigval, use_gate_in_kernel, A_log, dt_bias
    )
    results: tuple[Array, Array | None] = _gated_delta_rule(
        q, k, v, g, beta, state_v_first=state_v_first or transpose_state_layout,
        cu_seqlens=cu_seqlens, initial_state=initial_state, A_log=A_log, dt_bias=dt_bias,
        output_final_state=output_final_state, scale=scale, l2norm_qk=use_qk_l2norm_in_kernel,
        beta_activation=activation, token_by_token=True, numerics=numerics, stream=stream,
    )  # fmt: skip
    return results
