"""Stands in for SGLang's own kernels. States are [heads, value, key], and slot -1 pads a batch."""

from typing import Any

from ._arrays import Array
from ._checks import FLOATS, INTEGERS, check, refuse
from ._conventions import shape
from ._entry import entry
from ._gdn import GATED_DELTA_RULE, PACKED_DECODE
from ._gdn_sequences import CHUNK_TOKENS
from ._merge import MERGE_PAIR
from ._numerics import Numerics
from ._snapshots import snapshot_table

_merge = entry(
    MERGE_PAIR, prefix="prefix_output", suffix="suffix_output", out="output", out_lse="output_lse"
)
_chunk = entry(
    GATED_DELTA_RULE,
    pool="initial_state",
    state_indices="initial_state_indices",
    checkpoints="track_state",
)
_gating = entry(
    GATED_DELTA_RULE,
    g="a",
    beta="b",
    pool="initial_state_source",
    state_indices="initial_state_indices",
    checkpoints="intermediate_states_buffer",
    checkpoint_indices="intermediate_state_indices",
    max_length="the steps of intermediate_states_buffer",
)
_packed = entry(PACKED_DECODE, pool="initial_state", state_indices="ssm_state_indices")
# They belong to KDA, to trees of speculative tokens, and to other forms of intermediate states.
_UNSUPPORTED_KEYWORDS = frozenset(
    [
        "cache_ring",
        "replayssm_rawv",
        "replayssm_rawk",
        "replayssm_g",
        "replayssm_beta",
        "ring_indices",
        "match_cutedsl_decode",
        "round_beta_to_input_dtype",
        "u_states_buffer",
        "k_states_buffer",
        "g_states_buffer",
    ]
)


def merge_state(
    prefix_output: Array,
    prefix_lse: Array,
    suffix_output: Array,
    suffix_lse: Array,
    output: Array | None = None,
    output_lse: Array | None = None,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> tuple[Array, Array]:
    """Outputs are [tokens, heads, dim], and their natural LSEs [tokens, heads]. Gives the two."""
    o, lse = _merge(
        prefix_output, prefix_lse, suffix_output, suffix_lse, out=output, out_lse=output_lse,
        numerics=numerics, stream=stream,
    )  # fmt: skip
    return o, lse if output_lse is None else output_lse


def chunk_gated_delta_rule(
    q: Array,
    k: Array,
    v: Array,
    g: Array,
    beta: Array,
    scale: float | None = None,
    initial_state: Array | None = None,
    initial_state_indices: Array | None = None,
    cu_seqlens: Array | None = None,
    head_first: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    inplace_update: bool = True,
    chunk_indices: Array | None = None,
    chunk_offsets: Array | None = None,
    out: None = None,
    output_indices: None = None,
    track_state: Array | None = None,
    track_chunk_idx: Array | None = None,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> tuple[Array, None, None]:
    """`initial_state` is a pool, [slots, HV, V, K], which changes in place. Gives o, None, None.

    `track_state[n]` gets the state before chunk `track_chunk_idx[n]`; the other chunks' states are
    not kept. `chunk_indices` and `chunk_offsets` follow from `cu_seqlens`, and are not needed.
    """
    if head_first or out is not None or output_indices is not None:
        refuse("tensors are [B, T, H, ...]", head_first=head_first)
        refuse("tokens keep their order", out=out is not None, output_indices=True)
    table = snapshots = None
    if track_state is not None or track_chunk_idx is not None:
        table = snapshot_table("track_chunk_idx", track_chunk_idx, track_state, k)
        if initial_state is None or initial_state_indices is None:
            raise ValueError("track_state needs initial_state and initial_state_indices")
        # The pool changes before track_state is written, so a misfit must show now.
        sequences = shape("initial_state_indices", initial_state_indices, 1)[0]
        check("initial_state_indices", initial_state_indices, (sequences,), *INTEGERS)
        slot_shape = shape("initial_state", initial_state, 4)[1:]
        check("track_state", track_state, (sequences, *slot_shape), *FLOATS)
        # Before chunk 0 is the initial state. Checkpoints have the type of the pool.
        snapshots = initial_state[initial_state_indices.clamp(0, initial_state.shape[0] - 1)]
        snapshots.masked_fill_((initial_state_indices < 0)[:, None, None, None], 0)
    o, _ = _chunk(
        q, k, v, g, beta, state_v_first=True, cu_seqlens=cu_seqlens, pool=initial_state,
        state_indices=initial_state_indices, checkpoints=snapshots, checkpoint_indices=table,
        update_pool=inplace_update, checkpoint_every=0 if table is None else CHUNK_TOKENS,
        scale=scale, l2norm_qk=use_qk_l2norm_in_kernel, numerics=numerics, stream=stream,
    )  # fmt: skip
    if track_state is not None and track_chunk_idx is not None and snapshots is not None:
        track_state.copy_(snapshots.where((track_chunk_idx >= 0)[:, None, None, None], track_state))
    return o, None, None


def fused_sigmoid_gating_delta_rule_update(
    A_log: Array,
    a: Array,
    dt_bias: Array,
    softplus_beta: float,
    softplus_threshold: float,
    q: Array,
    k: Array,
    v: Array,
    b: Array,
    initial_state_source: Array | None,
    initial_state_indices: Array | None,
    scale: float | None = None,
    use_qk_l2norm_in_kernel: bool = False,
    cu_seqlens: Array | None = None,
    is_kda: bool = False,
    lower_bound: None = None,
    disable_state_update: bool = False,
    intermediate_states_buffer: Array | None = None,
    intermediate_state_indices: Array | None = None,
    cache_steps: int | None = None,
    retrieve_parent_token: None = None,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
    **unsupported: Any,
) -> Array:
    """`initial_state_source` is a pool, [slots, HV, V, K], which changes in place. Gives o.

    The kernel computes g = -exp(A_log) softplus(a + dt_bias) and beta = sigmoid(b). The state after
    token t goes to `intermediate_states_buffer[intermediate_state_indices[n], t]`, whose own shape
    says what `cache_steps` does.
    """
    for name, value in unsupported.items():
        if name not in _UNSUPPORTED_KEYWORDS:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        refuse("no kernel has it", **{name: value is not None and value is not False})
    if is_kda or lower_bound is not None or retrieve_parent_token is not None:
        refuse("a head has one softplus gate", is_kda=is_kda, lower_bound=lower_bound is not None)
        refuse("speculative tokens form a chain, not a tree", retrieve_parent_token=True)
    buffer, steps = intermediate_states_buffer, None
    if buffer is not None:
        steps = shape("intermediate_states_buffer", buffer, 5)[1]
    o, _ = _gating(
        q, k, v, a, b, state_v_first=True, cu_seqlens=cu_seqlens, pool=initial_state_source,
        state_indices=initial_state_indices, A_log=A_log, dt_bias=dt_bias, checkpoints=buffer,
        checkpoint_indices=None if buffer is None else intermediate_state_indices,
        update_pool=not disable_state_update, checkpoint_every=0 if buffer is None else 1,
        scale=scale, l2norm_qk=use_qk_l2norm_in_kernel, softplus_beta=softplus_beta,
        softplus_threshold=softplus_threshold, beta_activation="sigmoid", max_length=steps,
        token_by_token=True, numerics=numerics, stream=stream,
    )  # fmt: skip
    return o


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
    """`initial_state` is a pool, [slots, HV, V, K]. As in lockstep.vllm, but slot 0 is a slot."""
    _packed(
        mixed_qkv, a, b, A_log, dt_bias, initial_state, out, ssm_state_indices, scale=scale,
        l2norm_qk=use_qk_l2norm_in_kernel, numerics=numerics, stream=stream,
    )  # fmt: skip
    return out, initial_state
