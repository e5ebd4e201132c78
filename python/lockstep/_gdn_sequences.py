"""The sequences and states of the gated delta rule, and of its scan."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

from ._abi import header, type_code
from ._checks import FLOATS, check_rank, check_type
from ._indices import checked_lengths
from ._plan import Output, Plan
from ._views import View

CHUNK_TOKENS = 64
_STATE_TYPES = ("float32", "bfloat16")
C_NAMES = {
    "o": "out",
    "batch.cu_seqlens": "cu_seqlens",
    "batch.max_length": "max_length",
    "batch.key_dim": "the channels of k",
    "batch.value_dim": "the channels of v",
    "batch.key_heads": "the heads of k",
    "state.indices": "state_indices",
    "state.input": "initial_state",
    "state.output": "pool",
    "gates.a": "g",
    "gates.b": "beta",
    "gates.a_log": "A_log",
    "gates.dt_bias": "dt_bias",
    "gates.softplus_beta": "softplus_beta",
    "gates.softplus_threshold": "softplus_threshold",
    "checkpoints.states": "checkpoints",
    "checkpoints.every": "checkpoint_every",
    "checkpoints.indices": "checkpoint_indices",
    "checkpoints.accepted": "accepted",
}


def has_vectors(tensor: View) -> bool:
    """Of [B, T, heads, channels]. Only heads and sequences may share an input."""
    return tensor.has_rows() and (tensor.shape[1] <= 1 or tensor.strides[1] >= tensor.shape[3])


def has_distinct_tokens(gate: View) -> bool:
    return min(gate.strides) >= 0 and (gate.shape[1] <= 1 or gate.strides[1] > 0)


def _has_dense_slots(pool: View) -> bool:
    one = pool.arranged(pool.shape[-3:], pool.strides[-3:])
    return one.is_dense() and (pool.shape[-4] <= 1 or pool.strides[-4] >= math.prod(one.shape))


def slot_stride(pool: View) -> int:
    return pool.strides[-4] if pool.shape[-4] > 1 else 0


@dataclass
class Sequences:
    """What the whole operator and the scan share."""

    k: View
    v: View
    cu_seqlens: View | None
    state_v_first: bool

    def __post_init__(self) -> None:
        check_rank("k", self.k, "B", "T", "H", "K")
        check_rank("v", self.v, "B", "T", "HV", "V")
        self.count = self.k.shape[0]
        if self.cu_seqlens is not None:
            check_rank("cu_seqlens", self.cu_seqlens, "N + 1")
            if self.count != 1 or self.cu_seqlens.shape[0] == 0:
                raise ValueError("with cu_seqlens, which has N + 1 entries, B must be 1")
            self.count = self.cu_seqlens.shape[0] - 1
        key_dim, (value_heads, value_dim) = self.k.shape[3], self.v.shape[2:]
        matrix = (value_dim, key_dim) if self.state_v_first else (key_dim, value_dim)
        self.slot_shape = (value_heads, *matrix)

    def final_state(self, is_wanted: bool) -> Output | None:
        return Output("state", (self.count, *self.slot_shape), "float32") if is_wanted else None

    def batch(self, plan: Plan, starts: View | None, max_length: int | None) -> dict[str, Any]:
        tokens = self.k.shape[0] * self.k.shape[1]
        if self.cu_seqlens:
            check_starts = functools.partial(checked_lengths, "cu_seqlens", tokens=tokens)
            plan.require(check_starts, self.cu_seqlens)
        return {
            "heads": self.v.shape[2],
            "key_heads": self.k.shape[2],
            "key_dim": self.k.shape[3],
            "value_dim": self.v.shape[3],
            "total_tokens": tokens,
            "sequences": self.count,
            "cu_seqlens": starts,
            "max_length": max_length,
        }

    def check_slots(self, pool: View, *outer: int) -> None:
        if pool.shape != (*outer, *self.slot_shape):
            layout = "value, key" if self.state_v_first else "key, value"
            raise ValueError(
                f"{pool.name} has shape {pool.shape}, not {(*outer, *self.slot_shape)}, "
                f"which ends in [heads, {layout}]"
            )

    def check_pool(self, pool: View, *outer: int) -> None:
        self.check_slots(pool, *outer)
        check_type(pool.name, pool, *_STATE_TYPES)
        if not _has_dense_slots(pool):
            raise ValueError(f"{pool.name} has strides {pool.strides}, but a slot must be dense")

    def state(
        self, plan: Plan, initial: View | None, pool: View | None, final: View | None,
        indices: View | None,
    ) -> tuple[dict[str, Any], View | None]:  # fmt: skip
        """The fields of lockstep_gdn_state, and the tensor that gives them their type."""
        if final and (pool or indices):
            raise ValueError("output_final_state is for a call without pool and state_indices")
        if indices and not (pool or initial):
            raise ValueError("state_indices needs pool")
        given = pool or initial
        slots = given.shape[0] if given and given.shape and indices else self.count
        if pool:
            self.check_pool(pool, slots)
        if initial:
            self.check_slots(initial, slots)
            check_type(initial.name, initial, *FLOATS)
        output = pool or final
        if initial and output:
            stride = slot_stride(output)
            initial = plan.readable(
                initial, lambda x: _has_dense_slots(x) and slot_stride(x) == stride, output.dtype
            )
            if slot_stride(initial) != stride:
                raise ValueError("initial_state has other strides than pool")
        elif initial:
            dtype = initial.dtype if initial.dtype in _STATE_TYPES else "float32"
            initial = plan.readable(initial, _has_dense_slots, dtype)
        typed = output or initial
        is_value_major = self.state_v_first
        return {
            "type": typed and type_code(typed.name, typed.dtype),
            "layout": header.LOCKSTEP_VALUE_BY_KEY
            if is_value_major
            else header.LOCKSTEP_KEY_BY_VALUE,
            "input": initial or pool,
            "output": output,
            "slot_stride": typed and slot_stride(typed),
            "indices": indices,
            "pool_slots": indices and slots,
        }, typed


def check_by_sequence(array: View | None, sequences: int, most_axes: int = 1) -> None:
    """Engines pass the buffers of their largest batch, which may have more rows."""
    if array and not (
        1 <= len(array.shape) <= most_axes
        and array.shape[0] >= sequences
        and 0 not in array.shape[1:]
    ):
        raise ValueError(
            f"{array.name} has shape {array.shape}, but there are {sequences} sequences"
        )
