"""Matrix products, with quantised inputs and their scales."""

from __future__ import annotations

import functools
import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from . import _matrices
from ._abi import type_code
from ._arrays import Array, dtype_name, namespace
from ._checks import check, check_rank, check_type
from ._indices import checked_lengths
from ._matrices import FP4, Matrix, Scale
from ._operator import DType, Written, operator
from ._plan import Output, Plan
from ._views import View

_AUTOMATIC_SPLIT = 0
_QUANTISED_WEIGHTS = ("float8_e4m3fn", "float8_e4m3fnuz", *FP4)
_MX_BLOCK_BYTES = 16


def _output_type(a: View, is_plain: bool) -> str:
    dtype = dtype_name(a.dtype)
    if dtype == "int8" and is_plain:
        return "int32"
    return "bfloat16" if dtype in ("int8", *FP4) or dtype.startswith("float8") else dtype


def _depth(a: View, b: View) -> tuple[int, int]:
    """k, and the elements that it takes in b. Checks that the types go together."""
    if a.dtype in ("float16", "bfloat16") and b.dtype in _QUANTISED_WEIGHTS:
        return a.shape[-1], -(-a.shape[-1] // (2 if b.dtype in FP4 else 1))
    check_type(b.name, b, *(FP4 if a.dtype in FP4 else [a.dtype]))
    return a.shape[-1] * (2 if a.dtype in FP4 else 1), a.shape[-1]


def _named(name: str, values: tuple[int, ...] | None, *fields: str) -> dict[str, int] | None:
    if values is not None and len(values) != len(fields):
        raise ValueError(f"{name} = {values} is not ({', '.join(fields)})")
    return None if values is None else dict(zip(fields, values, strict=True))


def _operand(plan: Plan, view: View, tiles: tuple[int, ...] | None) -> Matrix:
    if tiles is None:
        return _matrices.readable(plan, view)
    return _matrices.in_place(view, "a preshuffled matrix is dense", may_transpose=True)


def _as_column(scale: View) -> View:
    """For one number, or one for each row."""
    return scale.with_axis(1) if scale.shape else scale.with_axis(0).with_axis(0)


def _launch(
    plan: Plan, a: Matrix, b: Matrix, bias: View | None, out: View, k: int, **fields: Any
) -> None:
    """a and b are [m, k] and [n, k], and any of the four may have a batch axis."""
    c = _matrices.in_place(out, "its rows must be contiguous")
    bias = bias and plan.readable(bias, View.has_rows)
    plan.launch(
        "gemm",
        m=out.shape[-2],
        n=out.shape[-1],
        k=k,
        input_type=a.type_code,
        b_type=None if b.type_code == a.type_code else b.type_code,
        output_type=type_code("out", out.dtype),
        a=a.view,
        lda=a.ld,
        trans_a=a.is_transposed,
        b=b.view,
        ldb=b.ld,
        trans_b=not b.is_transposed,
        c=out,
        ldc=c.ld,
        bias=bias,
        bias_type=bias and type_code("bias", bias.dtype),
        batch=math.prod(out.shape[:-2]),
        a_batch_stride=a.batch_stride,
        b_batch_stride=b.batch_stride,
        c_batch_stride=c.batch_stride,
        bias_batch_stride=bias.strides[0] if bias and len(bias.shape) == 2 else 0,
        numerics=plan.numerics,
        **plan.workspace,
        **fields,
    )


@dataclass
class Gemm:
    """lockstep.gemm, with the library's further options.

    `a_tiles` and `b_tiles` are (extent, depth) of a preshuffled operand. MX scales in the order
    "tiled_32x4" or "interleaved_32x8" are [m or n, k / 32] with their padding, for b too.
    `instruction` is (m, n, k). `split_k` is 0 to let the library choose.
    """

    a: View
    b: View
    a_scale: View | None = None
    b_scale: View | None = None
    bias: View | None = None
    _: KW_ONLY
    out: Written | None = None
    out_dtype: DType | None = None
    a_tiles: tuple[int, ...] | None = None
    b_tiles: tuple[int, ...] | None = None
    a_scale_order: str | None = None
    b_scale_order: str | None = None
    instruction: tuple[int, ...] | None = None
    k_pack: int | None = None
    split_k: int = _AUTOMATIC_SPLIT

    RESULTS: ClassVar[int] = 1
    C_NAMES: ClassVar[dict[str, str]] = {"c": "out"}

    def _output_shape(self) -> tuple[int, ...]:
        a, b = self.a, self.b
        for name, operand in (("a", a), ("b", b)):
            if len(operand.shape) not in (2, 3):
                raise ValueError(f"{name} has shape {tuple(operand.shape)}, not 2 or 3 axes")
        return *(a.shape[:-2] or b.shape[:-2]), a.shape[-2], b.shape[-1]

    def outputs(self) -> list[Output | None]:
        is_plain = self.a_scale is None and self.b_scale is None and self.bias is None
        dtype = self.out_dtype or _output_type(self.a, is_plain)
        return [Output("out", self._output_shape(), dtype) if self.out is None else None]

    def _warn_of_a_checkpoint(self, b: Matrix, scale: View) -> None:
        """Square scales have the same shape either way, so only their strides can tell."""
        rows, columns = (0, 0, *scale.shape)[-2:]
        is_row_major = rows == columns > 1 and scale.strides[-1] == 1
        if is_row_major and not b.is_transposed and self.b_scale_order is None:
            warnings.warn(
                "b is a transposed view, but its square b_scale is not. gemm reads b_scale as "
                "[blocks of k, blocks of n]; for a checkpoint's weight and scales, use "
                "lockstep.linear",
                stacklevel=1,
            )

    def describe(self, plan: Plan, out: View) -> None:
        shape = self._output_shape()
        batch, (m, n) = shape[:-2], shape[-2:]
        k, stored_k = _depth(self.a, self.b)
        check("b", self.b, (*(batch if len(self.b.shape) == 3 else ()), stored_k, n))
        check("out", out, shape)
        if self.out_dtype not in (None, out.dtype):
            raise ValueError(f"out is {out.dtype}, but out_dtype is {self.out_dtype}")
        if self.bias:
            check("bias", self.bias, (*batch, n) if len(self.bias.shape) == 2 else (n,))
        a, b = _operand(plan, self.a, self.a_tiles), _operand(plan, self.b.turned(), self.b_tiles)

        scales = {}
        for name, given, rows, order in (
            ("a_scale", self.a_scale, m, self.a_scale_order),
            ("b_scale", self.b_scale, n, self.b_scale_order),
        ):
            if given is None:
                if order is not None:
                    raise ValueError(f"{name}_order needs {name}")
                continue
            is_b = name == "b_scale"
            view = _as_column(given) if len(given.shape) < 2 else given
            if is_b and len(given.shape) >= 2 and order is None:
                view = given.turned()
                self._warn_of_a_checkpoint(b, given)
            scales[name] = Scale(view, given.shape, rows, 128 if is_b else 1, order)
        _launch(
            plan, a, b, self.bias, out, k,
            a_tiles=_named("a_tiles", self.a_tiles, "extent", "depth"),
            b_tiles=_named("b_tiles", self.b_tiles, "extent", "depth"),
            instruction=_named("instruction", self.instruction, "m", "n", "k"),
            k_pack=self.k_pack,
            split_k=self.split_k,
            **_matrices.scale_fields(plan, scales, batch, k),
        )  # fmt: skip


def _from_zero(ends: Array) -> Array:
    xp = namespace(ends)
    offsets = xp.zeros((ends.shape[0] + 1,), dtype=xp.int32, device=ends.device)
    offsets[1:] = ends
    return offsets


def _check_ends(rows: int, ends: Array) -> None:
    checked_lengths("offsets", ends, rows)


@dataclass
class Linear:
    """lockstep.linear, or with `offsets` lockstep.grouped_linear, with further options.

    `weight_tiles` and `weight_scale_order` are as `b_tiles` and `b_scale_order` of gemm.
    """

    x: View
    weight: View
    bias: View | None = None
    _: KW_ONLY
    weight_scale: View | None = None
    x_scale: View | None = None
    offsets: View | None = None
    x_indices: View | None = None
    out: Written | None = None
    out_dtype: DType | None = None
    weight_is_transposed: bool = False  # It is [k, n].
    weight_tiles: tuple[int, ...] | None = None
    weight_scale_order: str | None = None

    RESULTS: ClassVar[int] = 1
    C_NAMES: ClassVar[dict[str, str]] = {
        "c": "out",
        "b": "weight",
        "overlaps a": "overlaps x",
        "rows of a": "rows of x",
        "a_scale": "x_scale",
        "b_scale": "weight_scale",
        "b_tiles": "weight_tiles",
        "input_type": "x's type",
        "b_type": "weight's type",
        "output_type": "the output's type",
        "groups.offsets": "offsets",
        "groups.a_indices": "x_indices",
        "groups.count": "the number of experts",
    }

    @property
    def _experts(self) -> tuple[int, ...]:
        return () if self.offsets is None else (self.weight.shape[0],)

    def _has_mx_blocks(self) -> bool:
        """Whether the weight is [..., n, k / 32, 16], as gpt-oss stores it."""
        shape = self.weight.shape
        return (
            len(shape) == (3 if self.offsets is None else 4)
            and dtype_name(self.weight.dtype) in FP4
            and shape[-1] == _MX_BLOCK_BYTES
            and not self.weight_is_transposed
        )

    def _output_shape(self) -> tuple[int, ...]:
        is_grouped = self.offsets is not None
        axes = ["experts"] * is_grouped + (["k", "n"] if self.weight_is_transposed else ["n", "k"])
        if not self._has_mx_blocks():
            check_rank("weight", self.weight, *axes)
        if is_grouped or len(self.x.shape) == 0:
            check_rank("x", self.x, "m", "k")
        rows = self.x.shape[:-1]
        if self.x_indices is not None:
            check_rank("x_indices", self.x_indices, "m")
            rows = self.x_indices.shape
        return *rows, self.weight.shape[axes.index("n")]

    def outputs(self) -> list[Output | None]:
        is_plain = self.x_scale is None and self.weight_scale is None and self.bias is None
        dtype = self.out_dtype or _output_type(self.x, is_plain)
        output = Output("out", self._output_shape(), dtype, is_zeroed=self.offsets is not None)
        return [output if self.out is None else None]

    def _groups(self, plan: Plan, rows: int) -> dict[str, Any] | None:
        offsets = self.offsets
        if offsets is None:
            if self.x_indices:
                raise ValueError("x_indices needs offsets")
            return None
        (count,) = self._experts
        if offsets.shape == (count,):
            plan.require(functools.partial(_check_ends, rows), plan.integers(offsets))
            offsets = plan.derive("offsets", (count + 1,), "int32", _from_zero, offsets)
        elif offsets.shape != (count + 1,):
            raise ValueError(f"offsets has shape {offsets.shape}, not ({count + 1},) or ({count},)")
        return {
            "count": count,
            "offsets": plan.indices(offsets),
            "a_indices": self.x_indices and plan.indices(self.x_indices),
            "a_rows": self.x_indices and self.x.shape[0],
        }

    def _scales(self, plan: Plan, rows: int, n: int) -> dict[str, Scale]:
        scales = {}
        if given := self.x_scale:
            if given.shape[:-1] == self.x.shape[:-1] != ():
                view = plan.fold(given, 0, len(given.shape) - 1)
            elif given.shape == self.x.shape[:-1] or math.prod(given.shape) == 1:
                view = _as_column(plan.fold(given, 0, len(given.shape)))
            elif len(given.shape) == 1:
                view = given.with_axis(0) if len(self.x.shape) == 1 else _as_column(given)
            elif len(given.shape) == 2:
                view = given
            else:
                raise ValueError(f"x_scale has shape {given.shape}, but x has {self.x.shape}")
            scales["a_scale"] = Scale(view, given.shape, rows, 1, None)
        if given := self.weight_scale:
            view = given
            if math.prod(given.shape) == 1:
                view = _as_column(given.arranged((), ()))
            while len(view.shape) < 2 + len(self._experts) and math.prod(given.shape) != 1:
                view = view.with_axis(len(view.shape))
            scales["b_scale"] = Scale(view, given.shape, n, 128, self.weight_scale_order)
        elif self.weight_scale_order is not None:
            raise ValueError("weight_scale_order needs weight_scale")
        return scales

    def describe(self, plan: Plan, out: View) -> None:
        shape, experts = self._output_shape(), self._experts
        n, weight = shape[-1], self.weight
        if self._has_mx_blocks():
            weight = plan.fold(weight, len(weight.shape) - 2, len(weight.shape))
        elif self.weight_is_transposed:
            weight = weight.turned()
        k, stored_k = _depth(self.x, weight)
        if weight.shape[-1] != stored_k:
            raise ValueError(
                f"weight has shape {self.weight.shape}, but x has rows of {k} values, which take "
                f"{stored_k} of its elements"
            )
        check("out", out, shape, self.out_dtype or out.dtype)
        rows = out.folded(0, len(shape) - 1)
        if rows is None:
            raise ValueError(f"out has strides {out.strides}, but its rows must be evenly spaced")
        if self.bias:
            check("bias", self.bias, (*experts, n) if len(self.bias.shape) == 2 else (n,))
        x = plan.fold(self.x, 0, len(self.x.shape) - 1)
        _launch(
            plan,
            _matrices.readable(plan, x, may_transpose=False),
            _operand(plan, weight, self.weight_tiles),
            self.bias,
            rows,
            k,
            b_tiles=_named("weight_tiles", self.weight_tiles, "extent", "depth"),
            groups=self._groups(plan, rows.shape[0]),
            split_k=_AUTOMATIC_SPLIT,
            **_matrices.scale_fields(plan, self._scales(plan, x.shape[0], n), experts, k),
        )


GEMM = operator("gemm", Gemm)
LINEAR = operator("linear", Linear)
