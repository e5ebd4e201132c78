"""The gated delta rule, with every option of the library's Gdn."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from ._abi import header, type_code
from ._arrays import dtype_name
from ._checks import FLOATS, check, check_rank, check_type
from ._gdn_sequences import (
    C_NAMES,
    CHUNK_TOKENS,
    Sequences,
    check_by_sequence,
    has_distinct_tokens,
    has_vectors,
    slot_stride,
)
from ._operator import Written, operator
from ._plan import Output, Plan
from ._views import View, heads

_ACTIVATIONS = {
    None: header.LOCKSTEP_NO_ACTIVATION,
    "sigmoid": header.LOCKSTEP_SIGMOID,
    "twice_sigmoid": header.LOCKSTEP_TWICE_SIGMOID,
}


def _strided(plan: Plan, array: View | None) -> tuple[View | None, list[int]]:
    """An index array that the kernels read in place, and its strides in units of 32 bits."""
    if array is None:
        return None, [0, 0]

    def is_forward(view: View) -> bool:
        return all(
            step > 0 or size <= 1 for size, step in zip(view.shape, view.strides, strict=True)
        )

    array = plan.readable(plan.integers(array), is_forward)
    pairs = zip(array.shape, array.strides, strict=True)
    return array, [(step if size > 1 else 1) * array.element_bytes // 4 for size, step in pairs]


@dataclass
class GatedDeltaRule:
    """States are [heads, value, key] with `state_v_first`, and otherwise [heads, key, value].

    q and k are [B, T, H, K] and v is [B, T, HV, V], in bf16 or f16. g and beta are [B, T, HV] or
    [B * T, HV], and None stands for 0 and 1. Gives o, and the final state in f32 or None.

    Sequences start from `initial_state`, or else from `pool`, where they end unless `update_pool`
    is off. `state_indices` names their slots in either; of a table, the first column does.

    Checkpoints go to `checkpoints`, or else to `pool`, at the slots of `checkpoint_indices`
    [N, width]. If `checkpoints` is [rows, width, ...], the indices are [N] and name its rows.

    Otherwise the arguments mean what they do in lockstep_gdn_args.
    """

    q: View
    k: View
    v: View
    g: View | None
    beta: View | None
    _: KW_ONLY
    state_v_first: bool
    out: Written | None = None
    cu_seqlens: View | None = None
    initial_state: View | None = None
    pool: Written | None = None
    state_indices: View | None = None
    has_initial_state: View | None = None
    A_log: View | None = None
    dt_bias: View | None = None
    checkpoints: Written | None = None
    checkpoint_indices: View | None = None
    accepted: View | None = None
    output_final_state: bool = False
    update_pool: bool = True
    zero_is_padding: bool = False
    checkpoint_every: int = 0
    scale: float | None = None
    l2norm_qk: bool = False
    softplus_beta: float | None = None
    softplus_threshold: float | None = None
    beta_activation: str | None = None  # Or "sigmoid" or "twice_sigmoid".
    max_length: int | None = None
    token_by_token: bool = False
    value_slice: int = 0
    segment_tokens: int = 0

    RESULTS: ClassVar[int] = 2
    C_NAMES: ClassVar[dict[str, str]] = C_NAMES

    def outputs(self) -> list[Output | None]:
        check_rank("q", self.q, "B", "T", "H", "K")
        sequences = Sequences(self.k, self.v, self.cu_seqlens, self.state_v_first)
        is_ragged = self.cu_seqlens is not None
        out = Output("out", tuple(self.v.shape), dtype_name(self.q.dtype), is_ragged)
        return [out if self.out is None else None, sequences.final_state(self.output_final_state)]

    def _gate(self, plan: Plan, gate: View | None, function: str) -> View:
        """As [B, T, HV]."""
        batch, tokens, value_heads = shape = self.v.shape[:3]
        if gate is None:
            return plan.allocate(Output("", shape, "float32"), function)
        check_type(gate.name, gate, *FLOATS)
        if (
            len(gate.shape) == 2
            and gate.shape[0] >= batch * tokens
            and gate.shape[1] == value_heads
        ):
            gate = plan.readable(gate, lambda x: min(x.strides) >= 0 and x.strides[0] > 0)
            return gate.arranged(shape, (tokens * gate.strides[0], *gate.strides))
        check(gate.name, gate, shape)
        return plan.readable(gate, has_distinct_tokens)

    def _gates(self, plan: Plan) -> dict[str, Any]:
        if self.beta_activation not in _ACTIVATIONS:
            raise ValueError(f"beta_activation = {self.beta_activation!r} names no activation")
        if self.A_log is None and (self.softplus_beta, self.softplus_threshold) != (None, None):
            raise ValueError("softplus_beta and softplus_threshold need A_log")
        if (self.A_log and not self.g) or (self.beta_activation and not self.beta):
            raise ValueError("A_log needs g, and an activation needs beta")
        g, beta = self._gate(plan, self.g, "zeros"), self._gate(plan, self.beta, "ones")
        gates: dict[str, Any] = {
            "softplus_beta": self.softplus_beta,
            "softplus_threshold": self.softplus_threshold,
        }
        fields: dict[str, Any] = {"gates": gates}
        for name, given in (("a_log", self.A_log), ("dt_bias", self.dt_bias)):
            if given:
                check(given.name, given, self.v.shape[2:3], *FLOATS)
                gates[name] = plan.readable(given, View.is_dense)
                gates[f"{name}_type"] = type_code(given.name, given.dtype)
        if g.dtype == "float32" and not self.A_log:
            fields["g"] = heads(g, has_channels=False)
        else:
            gates |= {"a": heads(g, has_channels=False), "a_type": type_code("g", g.dtype)}
        if beta.dtype == "float32" and not self.beta_activation:
            fields["beta"] = heads(beta, has_channels=False)
        else:
            gates |= {
                "b": heads(beta, has_channels=False),
                "b_type": type_code("beta", beta.dtype),
                "b_activation": _ACTIVATIONS[self.beta_activation],
            }
        return fields

    def _checkpoints(
        self, plan: Plan, sequences: Sequences, state: dict[str, Any], typed: View | None
    ) -> tuple[dict[str, Any] | None, dict[str, int]]:
        """The fields of lockstep_gdn_checkpoints, and the strides of its index arrays."""
        pool = self.checkpoints or self.pool
        if not self.checkpoint_indices:
            if self.checkpoints or self.checkpoint_every or self.accepted:
                raise ValueError(
                    "checkpoints, checkpoint_every and accepted need checkpoint_indices"
                )
            if self.state_indices and state["output"] is None:
                # The library wants a pool to be written, and a table without columns writes none.
                same = {name: state[name] for name in ("slot_stride", "pool_slots")}
                return {"every": CHUNK_TOKENS, "states": state["input"], **same}, {}
            return None, {}
        if pool is None or not self.checkpoint_every:
            raise ValueError("checkpoint_indices needs checkpoint_every, and checkpoints or pool")
        has_rows = len(pool.shape) == 5
        sequences.check_pool(pool, *pool.shape[: 1 + has_rows])
        if typed:
            check_type(pool.name, pool, typed.dtype)
        state["type"] = type_code(pool.name, pool.dtype)
        check_by_sequence(self.checkpoint_indices, sequences.count, most_axes=1 if has_rows else 2)
        check_by_sequence(self.accepted, sequences.count)
        table, strides = _strided(plan, self.checkpoint_indices)
        accepted, (accepted_stride, *_) = _strided(plan, self.accepted)
        slots, width = pool.shape[0], math.prod(self.checkpoint_indices.shape[1:])
        step = slot_stride(pool) or math.prod(sequences.slot_shape)
        if has_rows:
            width, gap = divmod(pool.strides[0], step) if slots > 1 else (pool.shape[1], 0)
            if gap or width < pool.shape[1]:
                raise ValueError(
                    f"checkpoints has strides {pool.strides}, which are no whole slots"
                )
            # A longer sequence would store its checkpoints between the rows.
            if width != pool.shape[1] and (self.max_length or math.inf) > pool.shape[1]:
                raise ValueError("checkpoints has gaps between its rows, which needs max_length")
            slots = max((slots - 1) * width + pool.shape[1], 0)
        fields = {
            "every": self.checkpoint_every,
            "states": pool,
            "slot_stride": step,
            "pool_slots": slots,
            "indices": table,
            "width": width,
            "consecutive": has_rows,
            "accepted": accepted,
        }
        return fields, {
            "checkpoint_rows": strides[0],
            "checkpoint_entries": strides[1] if len(strides) > 1 else 0,
            "accepted": accepted_stride,
        }

    def describe(self, plan: Plan, out: View, final: View | None) -> None:
        q, k, v = self.q, self.k, self.v
        if q.dtype not in ("bfloat16", "float16"):
            raise NotImplementedError(f"q is {q.dtype}, but the kernels take bfloat16 and float16")
        check("k", k, q.shape, q.dtype)
        check("v", v, (*q.shape[:2], *v.shape[2:]), q.dtype)
        check("out", out, v.shape, q.dtype)
        if not out.has_rows():
            raise ValueError(f"out has strides {out.strides}, but its channels must be contiguous")
        sequences = Sequences(k, v, self.cu_seqlens, self.state_v_first)
        check_by_sequence(self.state_indices, sequences.count, most_axes=2)
        starts, (start_stride, *_) = _strided(plan, self.cu_seqlens)
        indices, (index_stride, *_) = _strided(plan, self.state_indices)
        state, typed = sequences.state(plan, self.initial_state, self.pool, final, indices)
        if self.pool and not self.update_pool:
            state["output"] = None
        checkpoints, strides = self._checkpoints(plan, sequences, state, typed)
        if flags := self.has_initial_state:
            check_by_sequence(flags, sequences.count)
            check_type(flags.name, flags, "bool", "uint8")
            flags = plan.readable(flags, View.is_dense)
        plan.launch(
            "gdn",
            batch=sequences.batch(plan, starts, self.max_length),
            **{
                name: heads(plan.readable(x, has_vectors))
                for name, x in zip("qkv", (q, k, v), strict=True)
            },
            **self._gates(plan),
            o=heads(out),
            state=state,
            scale=self.scale,
            l2norm_qk=self.l2norm_qk,
            value_slice=self.value_slice,
            numerics=plan.numerics,
            type=type_code("q", q.dtype),
            checkpoints=checkpoints,
            has_initial_state=flags,
            zero_is_padding=self.zero_is_padding,
            index_strides={"cu_seqlens": start_stride, "state_indices": index_stride, **strides},
            token_by_token=self.token_by_token,
            segment_tokens=self.segment_tokens,
            **plan.workspace,
        )


@dataclass
class PackedDecode:
    """States are [heads, value, key]. One token for each sequence, whose q, k and v share a row."""

    mixed_qkv: View
    a: View
    b: View
    A_log: View
    dt_bias: View
    pool: Written
    out: Written
    state_indices: View
    _: KW_ONLY
    scale: float | None = None
    l2norm_qk: bool = False
    zero_is_padding: bool = False

    RESULTS: ClassVar[int] = 1
    C_NAMES: ClassVar[dict[str, str]] = C_NAMES | {"gates.a": "a", "gates.b": "b"}

    def outputs(self) -> list[Output | None]:
        return [None]

    def describe(self, plan: Plan, out: View) -> None:
        check_rank("mixed_qkv", self.mixed_qkv, "B", "2 H K + HV V")
        check_rank("pool", self.pool, "slots", "HV", "V", "K")
        (batch, width), (value_heads, value_dim, key_dim) = (
            self.mixed_qkv.shape,
            self.pool.shape[1:],
        )
        key_heads, rest = divmod(width - value_heads * value_dim, max(2 * key_dim, 1))
        if key_heads < 1 or rest:
            raise ValueError(
                f"mixed_qkv has rows of {width}, which are no q, k and v of pool {self.pool.shape}"
            )
        row = plan.readable(self.mixed_qkv, View.has_rows)

        def part(count: int, channels: int, start: int) -> View:
            strides = (row.strides[0], row.strides[0], channels, 1)
            return row.arranged((batch, 1, count, channels), strides, start)

        GatedDeltaRule(
            part(key_heads, key_dim, 0),
            part(key_heads, key_dim, key_heads * key_dim),
            part(value_heads, value_dim, 2 * key_heads * key_dim),
            self.a,
            self.b,
            state_v_first=True,
            pool=self.pool,
            state_indices=self.state_indices,
            A_log=self.A_log,
            dt_bias=self.dt_bias,
            zero_is_padding=self.zero_is_padding,
            scale=self.scale,
            l2norm_qk=self.l2norm_qk,
            beta_activation="sigmoid",
        ).describe(plan, out, None)


GATED_DELTA_RULE = operator("gated_delta_rule", GatedDeltaRule)
PACKED_DECODE = operator("packed_decode", PackedDecode)
