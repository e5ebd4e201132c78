"""The gated delta rule, with the arguments of flash-linear-attention."""

from typing import Any

from ._abi import Numerics, header, numerics_code
from ._arrays import Array, check, check_rank, converted, dtype_name, empty, namespace
from ._dispatch import dispatch, refuse
from ._indices import checked_lengths, is_on_cpu
from ._launch import launch
from ._registry import custom_op
from ._views import View, heads, readable, view

_FLOATS = ("float32", "bfloat16", "float16")
_INTEGERS = ("int32", "int64")
_ALIGNMENT = 16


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
    state_v_first: bool = False,
    cu_seqlens: Array | None = None,
    cu_seqlens_cpu: Array | None = None,
    chunk_indices: None = None,
    cp_context: None = None,
    *,
    use_gate_in_kernel: bool = False,
    A_log: Array | None = None,  # noqa: N803
    dt_bias: Array | None = None,
    chunk_size: int = 64,
    transpose_state_layout: bool = False,
    head_first: bool = False,
    numerics: Numerics = "fast",
    stream: int | None = None,
) -> tuple[Array, Array | None]:
    """Prefill of a gated delta net, as in flash-linear-attention.

    q and k are [B, T, H, K] and v is [B, T, HV, V], in bf16. g, the log of each token's decay, and
    beta are [B, T, HV]. Gives o, and with `output_final_state` the state in f32: [N, HV, K, V] for
    N sequences, or with `state_v_first`, [N, HV, V, K].
    """
    refuse("the kernels find their own chunks", chunk_indices=chunk_indices is not None)
    refuse("a sequence stays on one device", cp_context=cp_context is not None)
    refuse("chunks have 64 tokens", chunk_size=chunk_size != 64)
    refuse("tensors are [B, T, H, ...]", head_first=head_first)
    if allow_neg_eigval and not use_beta_sigmoid_in_kernel:
        raise ValueError("allow_neg_eigval needs use_beta_sigmoid_in_kernel")
    if use_gate_in_kernel and A_log is None:
        raise ValueError("use_gate_in_kernel needs A_log")
    if not use_gate_in_kernel and (A_log is not None or dt_bias is not None):
        raise ValueError("A_log and dt_bias need use_gate_in_kernel")
    if cu_seqlens is None and cu_seqlens_cpu is not None:
        raise ValueError("cu_seqlens_cpu needs cu_seqlens")
    beta_limit = (2.0 if allow_neg_eigval else 1.0) if use_beta_sigmoid_in_kernel else None
    o, final_state = dispatch(
        run_gated_delta_rule, stream, q, k, v, cu_seqlens,
        bool(output_final_state), bool(state_v_first or transpose_state_layout), g, beta,
        initial_state, cu_seqlens_cpu, A_log, dt_bias, beta_limit, scale,
        bool(use_qk_l2norm_in_kernel), numerics,
    )  # fmt: skip
    return o, final_state if output_final_state else None


def _state_shape(q: Array, v: Array, cu_seqlens: Array | None, v_first: bool) -> tuple[int, ...]:
    check_rank("q", q, "B", "T", "H", "K")
    check_rank("v", v, "B", "T", "HV", "V")
    sequences = q.shape[0]
    if cu_seqlens is not None:
        check_rank("cu_seqlens", cu_seqlens, "N + 1")
        if sequences != 1 or cu_seqlens.shape[0] == 0:
            raise ValueError("with cu_seqlens, which has N + 1 entries, B must be 1")
        sequences = cu_seqlens.shape[0] - 1
    matrix = (v.shape[3], q.shape[3]) if v_first else (q.shape[3], v.shape[3])
    return sequences, v.shape[2], *matrix


def gated_delta_rule_outputs(
    q: Array, k: Array, v: Array, cu_seqlens: Array | None, output_final_state: bool,
    state_v_first: bool, *_: Any,
) -> tuple[Array, Array]:  # fmt: skip
    state_shape = _state_shape(q, v, cu_seqlens, state_v_first)
    return empty(q, v.shape), empty(q, state_shape if output_final_state else (0,), "float32")


def _softplus(x: Array) -> Array:
    xp = namespace(x)
    return xp.logaddexp(x, xp.zeros_like(x))


def _floats(name: str, array: Array, shape: tuple[int, ...]) -> Array:
    check(name, array, shape, *_FLOATS)
    return converted(array, "float32")


def _log_decay(g: Array, a_log: Array, dt_bias: Array | None) -> Array:
    if dt_bias is not None:
        g = g + _floats("dt_bias", dt_bias, g.shape[2:])
    return -namespace(g).exp(_floats("A_log", a_log, g.shape[2:])) * _softplus(g)


def _longest(cu_seqlens_cpu: Array, sequences: int, tokens: int) -> int:
    check("cu_seqlens_cpu", cu_seqlens_cpu, (sequences + 1,), *_INTEGERS)
    if not is_on_cpu("cu_seqlens_cpu", cu_seqlens_cpu, None):
        raise ValueError("cu_seqlens_cpu is not on the CPU")
    return max(checked_lengths("cu_seqlens_cpu", cu_seqlens_cpu, tokens), default=0)


def _has_aligned_vectors(tensor: View) -> bool:
    offsets = [stride * tensor.element_bytes for stride in tensor.strides[:-1]]
    is_aligned = all(offset % _ALIGNMENT == 0 for offset in [tensor.address, *offsets])
    return is_aligned and tensor.has_rows() and tensor.strides[1] >= tensor.shape[3]


def _has_distinct_tokens(gate: View) -> bool:
    return min(gate.strides) >= 0 and gate.strides[1] > 0


def _is_aligned_block(state: View) -> bool:
    return state.is_dense() and state.address % _ALIGNMENT == 0


@custom_op(
    gated_delta_rule_outputs,
    "(Tensor q, Tensor k, Tensor v, Tensor? cu_seqlens, bool output_final_state,"
    " bool state_v_first, Tensor g, Tensor beta, Tensor? initial_state, Tensor? cu_seqlens_cpu,"
    " Tensor? a_log, Tensor? dt_bias, float? beta_limit, float? scale, bool l2norm_qk,"
    " str numerics) -> (Tensor, Tensor)",
)
def run_gated_delta_rule(
    q: Array, k: Array, v: Array, cu_seqlens: Array | None, output_final_state: bool,
    state_v_first: bool, g: Array, beta: Array, initial_state: Array | None,
    cu_seqlens_cpu: Array | None, a_log: Array | None, dt_bias: Array | None,
    beta_limit: float | None, scale: float | None, l2norm_qk: bool, numerics: str,
    stream: int | None = None,
) -> tuple[Array, Array]:  # fmt: skip
    state_shape = _state_shape(q, v, cu_seqlens, state_v_first)
    if dtype_name(q.dtype) != "bfloat16":
        raise NotImplementedError(f"q is {dtype_name(q.dtype)}, but the kernels take bfloat16")
    check("k", k, q.shape, "bfloat16")
    check("v", v, (*q.shape[:2], *v.shape[2:]), "bfloat16")
    g, beta = _floats("g", g, v.shape[:3]), _floats("beta", beta, v.shape[:3])
    if a_log is not None:
        g = _log_decay(g, a_log, dt_bias)
    if beta_limit is not None:
        beta = beta_limit * namespace(beta).exp(-_softplus(-beta))

    starts = state = None
    if cu_seqlens is not None:
        check("cu_seqlens", cu_seqlens, cu_seqlens.shape, *_INTEGERS)
        if is_on_cpu("cu_seqlens", cu_seqlens, stream):
            checked_lengths("cu_seqlens", cu_seqlens, q.shape[1])
        starts = readable("cu_seqlens", converted(cu_seqlens, "int32"), stream, View.is_dense)
    if initial_state is not None:
        initial_state = _floats("initial_state", initial_state, state_shape)
        state = readable("initial_state", initial_state, stream, _is_aligned_block)
    vectors = {"q": q, "k": k, "v": v}
    inputs = [readable(name, x, stream, _has_aligned_vectors) for name, x in vectors.items()]
    gates = [readable(n, x, stream, _has_distinct_tokens) for n, x in (("g", g), ("beta", beta))]

    o, final_state = gated_delta_rule_outputs(
        q, k, v, cu_seqlens, output_final_state, state_v_first
    )
    o_view = view("o", o, stream)
    final_view = view("final_state", final_state, stream) if output_final_state else None
    sequences = state_shape[0]
    longest = None if cu_seqlens_cpu is None else _longest(cu_seqlens_cpu, sequences, q.shape[1])
    with launch(stream, [*inputs, *gates, starts, state], [o_view, final_view]) as device:
        args = header.lockstep_gdn_args(
            batch=header.lockstep_gdn_batch(
                heads=v.shape[2],
                key_heads=q.shape[2],
                key_dim=q.shape[3],
                value_dim=v.shape[3],
                total_tokens=q.shape[0] * q.shape[1],
                sequences=sequences,
                cu_seqlens=starts and starts.address,
                max_length=longest,
            ),
            **{each.name: heads(each) for each in [*inputs, o_view]},
            **{each.name: heads(each, has_channels=False) for each in gates},
            state=header.lockstep_gdn_state(
                layout=header.LOCKSTEP_VALUE_BY_KEY
                if state_v_first
                else header.LOCKSTEP_KEY_BY_VALUE,
                input=state and state.address,
                output=final_view and final_view.address,
            ),
            scale=scale,
            l2norm_qk=l2norm_qk,
            numerics=numerics_code(numerics),
        )
        device.run("gdn", args, args)
    return o, final_state
