"""Combines attention over disjoint sets of keys into attention over their union."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

from ._abi import header, type_code
from ._arrays import Array, dtype_name, is_torch, namespace, with_infinities_as
from ._checks import FLOATS, check, check_rank, check_type
from ._operator import DType, Written, operator
from ._plan import Output, Plan
from ._views import View, heads, view


def _fields(plan: Plan, parts: View, part_lse: View, out: View, lse: View | None) -> dict[str, Any]:
    if not out.has_rows():
        raise ValueError(f"out has strides {out.strides}, but its channels must be contiguous")
    return {
        "parts": parts.shape[0],
        "tokens": parts.shape[1],
        "heads": parts.shape[2],
        "head_dim": parts.shape[3],
        "part_type": type_code(parts.name, parts.dtype),
        "output_type": type_code("out", out.dtype),
        "part_o": heads(parts),
        "part_lse": heads(part_lse, has_channels=False),
        "o": heads(out),
        "lse": heads(lse, has_channels=False),
        "numerics": plan.numerics,
    }


@dataclass
class MergeAttention:
    """Merges results that lie in one tensor. Gives o, and the LSE or None.

    `parts` is [parts, tokens, heads, dim], and `part_lse` [parts, tokens, heads] in f32. With
    `accumulate`, what `out` and `out_lse` hold counts as one more part.
    """

    parts: View
    part_lse: View
    _: KW_ONLY
    out: Written | None = None
    out_lse: Written | None = None
    accumulate: bool = False
    out_dtype: DType | None = None
    return_lse: bool = False
    lse_base_2: bool = False

    RESULTS: ClassVar[int] = 2
    C_NAMES: ClassVar[dict[str, str]] = {"o": "out", "lse": "out_lse", "part_o": "parts"}

    def outputs(self) -> list[Output | None]:
        check_rank("parts", self.parts, "parts", "tokens", "heads", "channels")
        shape, dtype = tuple(self.parts.shape[1:]), self.out_dtype or dtype_name(self.parts.dtype)
        return [
            Output("out", shape, dtype) if self.out is None else None,
            Output("lse", shape[:2], "float32") if self.return_lse else None,
        ]

    def describe(self, plan: Plan, out: View, lse: View | None) -> None:
        shape = self.parts.shape
        if self.out_lse and lse:
            raise ValueError("give out_lse or return_lse, not both")
        if self.accumulate and not (self.out and self.out_lse):
            raise ValueError("accumulate needs out and out_lse")
        check("part_lse", self.part_lse, shape[:3], "float32")
        check("out", out, shape[1:], self.out_dtype or out.dtype)
        if self.out_lse:
            check("out_lse", self.out_lse, shape[1:3], "float32")
        parts = plan.readable(self.parts, View.has_rows)
        part_lse = plan.readable(self.part_lse, lambda x: min(x.strides) >= 0)
        plan.launch(
            "merge_attention",
            accumulate=self.accumulate,
            lse_base=header.LOCKSTEP_BASE_2 if self.lse_base_2 else header.LOCKSTEP_BASE_E,
            **_fields(plan, parts, part_lse, out, self.out_lse or lse),
        )


def _empty_as_minus_infinity(lse: Array) -> Array:
    """flash-attn marks a query that saw no key with plus infinity."""
    marked = with_infinities_as(lse, -math.inf)
    return marked.contiguous() if is_torch(lse) else namespace(lse).ascontiguousarray(marked)


def _address(array: Array) -> int:
    return int(array.data_ptr()) if is_torch(array) else view("", array, None).address


def _check_apart(extents: list[tuple[int, int, View]]) -> None:
    """Takes each tensor's address, span and layout."""
    for first, second in itertools.combinations(extents, 2):
        if max(first[0], second[0]) >= min(first[0] + first[1], second[0] + second[1]):
            continue
        # The rows of two views of one buffer may still alternate.
        runs = sorted(
            (address + offset, size, layout.name)
            for address, _, layout in (first, second)
            for offset, size in layout.runs()
        )
        for (start, size, name), (following, _, other) in itertools.pairwise(runs):
            if following < start + size and name != other:
                raise ValueError(f"{first[2].name} overlaps {second[2].name}")


def _start(
    layouts: list[tuple[int, View]], out: Array, lse: Array, suffix: Array, prefix: Array,
    prefix_lse: Array,
) -> None:  # fmt: skip
    """The library would find an overlap only after these copies."""
    pairs = zip((out, lse, suffix), layouts, strict=True)
    _check_apart([(_address(array), span, layout) for array, (span, layout) in pairs])
    out[...] = prefix
    lse[...] = prefix_lse


@dataclass
class MergePair:
    """Merges two results from separate tensors, the first of which may be `out`."""

    prefix: View
    prefix_lse: View
    suffix: View
    suffix_lse: View
    _: KW_ONLY
    out: Written | None = None
    out_lse: Written | None = None
    lse_heads_first: bool = False

    RESULTS: ClassVar[int] = 2
    C_NAMES: ClassVar[dict[str, str]] = {
        "o": "out",
        "lse": "out_lse",
        "part_o": "suffix",
        "part_lse": "suffix_lse",
    }

    def outputs(self) -> list[Output | None]:
        check_rank("prefix", self.prefix, "tokens", "heads", "channels")
        out = Output("out", tuple(self.prefix.shape), dtype_name(self.prefix.dtype))
        lse = Output("lse", tuple(self.prefix_lse.shape), "float32")
        return [out if self.out is None else None, lse if self.out_lse is None else None]

    def describe(self, plan: Plan, out: View, lse: View | None) -> None:
        shape = self.prefix.shape
        lse_shape = (shape[1], shape[0]) if self.lse_heads_first else shape[:2]
        lse = lse or self.out_lse
        assert lse is not None
        check_type("prefix", self.prefix, *FLOATS)
        check("suffix", self.suffix, shape, self.prefix.dtype)
        check("out", out, shape, *FLOATS)
        for each in (self.prefix_lse, self.suffix_lse, lse):
            check(each.name, each, lse_shape, "float32")
        for each in (out, lse):
            axes = zip(each.shape, each.strides, strict=True)
            if each.span_bytes and any(size > 1 and step == 0 for size, step in axes):
                raise ValueError(f"{each.name} has strides {each.strides}, so it overlaps itself")
        first, second = (
            plan.derive(each.name, lse_shape, "float32", _empty_as_minus_infinity, each)
            for each in (self.prefix_lse, self.suffix_lse)
        )
        suffix = plan.readable(self.suffix, View.has_rows).with_axis(0)
        by_token = (each.swapped(0, 1) if self.lse_heads_first else each for each in (second, lse))
        part_lse, merged_lse = by_token
        fields = _fields(plan, suffix, part_lse.with_axis(0), out, merged_lse)
        # The kernel adds the suffix to the prefix in `out`, so the call must be sound before that.
        plan.probe("merge_attention", **fields | {"tokens": 0})
        layouts = [(x.span_bytes, replace(x, capsule=None)) for x in (out, lse, suffix)]
        plan.do(functools.partial(_start, layouts), out, lse, suffix, self.prefix, first)
        plan.launch("merge_attention", accumulate=True, **fields)


MERGE_ATTENTION = operator("merge_attention", MergeAttention)
MERGE_PAIR = operator("merge_pair", MergePair)
