"""The gated delta rule's scan over chunks, with every option of the library's GdnScan."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from ._abi import header
from ._checks import FLOATS, check, check_rank, check_type
from ._gdn_sequences import (
    C_NAMES,
    CHUNK_TOKENS,
    Sequences,
    check_by_sequence,
    has_distinct_tokens,
    has_vectors,
)
from ._operator import Written, operator
from ._plan import Output, Plan
from ._views import View, heads


def _has_aligned_vectors(tensor: View) -> bool:
    offsets = [stride * tensor.element_bytes for stride in tensor.strides[:-1]]
    return has_vectors(tensor) and all(each % 16 == 0 for each in [tensor.address, *offsets])


@dataclass
class GatedDeltaScan:
    """States are [heads, value, key] with `state_v_first`, and otherwise [heads, key, value].

    The scan over chunks alone, on bf16 k, w and u [B, T, heads, channels]. g [B, T, HV] and
    gk [B, T, HV, K] are f32, and summed within chunks. Gives h [chunks, HV, ...], v_new, the final
    state or None, and with `cu_seqlens` each sequence's first chunk in h. States are given as to
    gated_delta_rule.
    """

    k: View
    w: View
    u: View
    g: View | None = None
    gk: View | None = None
    _: KW_ONLY
    state_v_first: bool
    cu_seqlens: View | None = None
    initial_state: View | None = None
    pool: Written | None = None
    state_indices: View | None = None
    output_final_state: bool = False
    return_v_new: bool = True
    g_base_2: bool = False
    gk_base_2: bool = False
    max_length: int | None = None
    value_slice: int = 0

    RESULTS: ClassVar[int] = 4
    C_NAMES: ClassVar[dict[str, str]] = C_NAMES

    def outputs(self) -> list[Output | None]:
        check_rank("u", self.u, "B", "T", "HV", "V")
        sequences = Sequences(self.k, self.u, self.cu_seqlens, self.state_v_first)
        batch, tokens = self.k.shape[:2]
        is_ragged = self.cu_seqlens is not None
        chunks = batch * ((tokens + CHUNK_TOKENS - 1) // CHUNK_TOKENS)
        if is_ragged:
            chunks = tokens // CHUNK_TOKENS + sequences.count
        v_new = Output("v_new", tuple(self.u.shape), "bfloat16", is_ragged)
        return [
            Output("h", (chunks, *sequences.slot_shape), "bfloat16", is_ragged),
            v_new if self.return_v_new else None,
            sequences.final_state(self.output_final_state),
            Output("chunk_offsets", (sequences.count + 1,), "int32") if is_ragged else None,
        ]

    def describe(
        self, plan: Plan, h: View, v_new: View | None, final: View | None, offsets: View | None
    ) -> None:
        k, u = self.k, self.u
        sequences = Sequences(k, u, self.cu_seqlens, self.state_v_first)
        per_head = (*k.shape[:2], u.shape[2])
        check_type("k", k, "bfloat16")
        check("u", u, (*per_head, u.shape[3]), "bfloat16")
        check("w", self.w, (*per_head, k.shape[3]), "bfloat16")
        g, gk = self.g, self.gk
        if g:
            check("g", g, per_head, *FLOATS)
            g = plan.readable(g, has_distinct_tokens, "float32")
        if gk:
            check("gk", gk, self.w.shape, *FLOATS)
            gk = plan.readable(gk, has_vectors, "float32")
        check_by_sequence(self.state_indices, sequences.count)
        starts, indices = (x and plan.indices(x) for x in (self.cu_seqlens, self.state_indices))
        bases = {False: header.LOCKSTEP_BASE_E, True: header.LOCKSTEP_BASE_2}
        plan.launch(
            "gdn_scan",
            batch=sequences.batch(plan, starts, self.max_length),
            **{x.name: heads(plan.readable(x, _has_aligned_vectors)) for x in (k, self.w, u)},
            g=heads(g, has_channels=False),
            gk=heads(gk),
            g_base=bases[self.g_base_2],
            gk_base=bases[self.gk_base_2],
            v_new=heads(v_new),
            h=h,
            h_chunks=h.shape[0],
            h_chunk_stride=h.strides[0],
            chunk_offsets=offsets,
            state=sequences.state(plan, self.initial_state, self.pool, final, indices)[0],
            value_slice=self.value_slice,
            numerics=plan.numerics,
        )


GATED_DELTA_SCAN = operator("gated_delta_scan", GatedDeltaScan)
