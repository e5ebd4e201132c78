"""The library's copies."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from . import _matrices
from ._arrays import dtype_name
from ._checks import check, check_rank
from ._operator import Written, operator
from ._plan import Output, Plan
from ._views import View


def _like(source: View) -> Output:
    check_rank("source", source, "rows", "columns")
    return Output("out", tuple(source.shape), dtype_name(source.dtype))


@dataclass
class Preshuffle:
    """A matrix of the same shape, whose memory has the order of tiles of `extent` by `depth`.

    `source` is [m or n, k], or with `k_is_row` [k, m or n]. AITER's shuffle_weight has an extent
    of 16, and a depth of 16 bytes' worth.
    """

    source: View
    extent: int
    depth: int
    _: KW_ONLY
    k_is_row: bool = False

    RESULTS: ClassVar[int] = 1
    C_NAMES: ClassVar[dict[str, str]] = {}

    def outputs(self) -> list[Output | None]:
        return [_like(self.source)]

    def describe(self, plan: Plan, out: View) -> None:
        source = _matrices.readable(plan, self.source, may_transpose=False)
        plan.launch(
            "preshuffle",
            type=source.type_code,
            rows=out.shape[0],
            columns=out.shape[1],
            k_is_row=self.k_is_row,
            tiles={"extent": self.extent, "depth": self.depth},
            source=source.view,
            ld=source.ld,
            destination=out,
        )


@dataclass
class TileCopy:
    """Copies a matrix through LDS, with the chip's asynchronous copies."""

    source: View
    _: KW_ONLY
    out: Written | None = None

    RESULTS: ClassVar[int] = 1
    C_NAMES: ClassVar[dict[str, str]] = {"destination": "out"}

    def outputs(self) -> list[Output | None]:
        output = _like(self.source)
        return [output if self.out is None else None]

    def describe(self, plan: Plan, out: View) -> None:
        check("out", out, self.source.shape, self.source.dtype)
        source, destination = (
            _matrices.in_place(each, "its rows must be contiguous") for each in (self.source, out)
        )
        size = self.source.element_bytes
        plan.launch(
            "tile_copy",
            rows=out.shape[0],
            row_bytes=out.shape[1] * size,
            source=source.view,
            source_stride=source.ld * size,
            destination=out,
            destination_stride=destination.ld * size,
            numerics=plan.numerics,
        )


PRESHUFFLE = operator("preshuffle", Preshuffle)
TILE_COPY = operator("tile_copy", TileCopy)
