"""Matrix products, with quantised inputs and their scales."""

import math
from dataclasses import dataclass
from typing import Any

from ._abi import Numerics, header, numerics_code, type_code
from ._arrays import Array, adopt, check, dtype_name, empty, namespace
from ._dispatch import dispatch
from ._launch import launch
from ._registry import custom_op
from ._views import View, readable, view

_FP4 = ("float4_e2m1fn_x2", "uint8")
_MX_SCALES = ("float8_e8m0fnu", "uint8")
_BLOCK_SCALINGS = (header.LOCKSTEP_BLOCK_128, header.LOCKSTEP_MX)
_AUTOMATIC_SPLIT = 0
_OPERANDS = "Tensor a, Tensor b, Tensor? a_scale, Tensor? b_scale, Tensor? bias"


def gemm(
    a: Array,
    b: Array,
    a_scale: Array | None = None,
    b_scale: Array | None = None,
    bias: Array | None = None,
    *,
    out_dtype: Any = None,
    out: Array | None = None,
    numerics: Numerics = "fast",
    stream: int | None = None,
) -> Array:
    """(a * a_scale) @ (b * b_scale) + bias, summed in f32, or for int8 in int32.

    a is [m, k], b is [k, n] and bias is [n]. a, b and their scales may have a batch axis in front.
    Transposed views, such as `weight.T`, are read in place. A scale lies as its operand does, and
    its shape says what it covers: the tensor, a row of a or column of b, or a block.
    """
    dtype = None if out_dtype is None else dtype_name(out_dtype)
    if out is None:
        return dispatch(run_gemm, stream, a, b, a_scale, b_scale, bias, dtype, numerics)
    target = adopt(out)
    if dtype is not None and dtype != dtype_name(target.dtype):
        raise ValueError(f"out is {dtype_name(target.dtype)}, but out_dtype is {dtype}")
    dispatch(run_gemm_out, stream, a, b, a_scale, b_scale, bias, target, numerics)
    return out


def _output_shape(a: Array, b: Array) -> tuple[int, ...]:
    for name, operand in (("a", a), ("b", b)):
        namespace(operand)
        if len(operand.shape) not in (2, 3):
            raise ValueError(f"{name} has shape {tuple(operand.shape)}, not 2 or 3 axes")
    return *(a.shape[:-2] or b.shape[:-2]), a.shape[-2], b.shape[-1]


def gemm_output(
    a: Array, b: Array, a_scale: Array | None, b_scale: Array | None, bias: Array | None,
    out_dtype: str | None, *_: Any,
) -> Array:  # fmt: skip
    shape = _output_shape(a, b)
    dtype = dtype_name(a.dtype)
    if dtype == "int8" and a_scale is None and b_scale is None and bias is None:
        dtype = "int32"
    elif dtype in ("int8", *_FP4) or dtype.startswith("float8"):
        dtype = "bfloat16"
    return empty(a, shape, out_dtype or dtype)


def _storage(matrix: View) -> tuple[bool, int] | None:
    """Whether it is stored transposed, and its leading dimension. None if it has neither order."""
    (rows, columns), (down, across) = matrix.shape[-2:], matrix.strides[-2:]
    if rows == 0 or columns == 0:
        return False, columns
    if min(matrix.strides) < 0:
        return None
    if (across == 1 or columns == 1) and (down >= columns or rows == 1):
        return False, down if rows > 1 else columns
    if (down == 1 or rows == 1) and (across >= rows or columns == 1):
        return True, across if columns > 1 else rows
    return None


@dataclass
class _Matrix:
    view: View
    is_transposed: bool
    ld: int

    @property
    def batch_stride(self) -> int:
        return self.view.strides[0] if len(self.view.shape) == 3 else 0


def _matrix(name: str, array: Array, stream: int | None, may_transpose: bool = True) -> _Matrix:
    def suits(candidate: View) -> bool:
        storage = _storage(candidate)
        return storage is not None and (may_transpose or not storage[0])

    found = readable(name, array, stream, suits)
    storage = _storage(found)
    assert storage is not None
    return _Matrix(found, *storage)


@dataclass
class _Scale:
    kind: int
    matrix: _Matrix

    def fields(self) -> Any:
        is_blocked = self.kind in _BLOCK_SCALINGS
        is_transposed = is_blocked and self.matrix.is_transposed
        return header.lockstep_gemm_scale(
            kind=self.kind,
            data=self.matrix.view.address,
            order=header.LOCKSTEP_TRANSPOSED if is_transposed else header.LOCKSTEP_ROW_MAJOR,
            ld=self.matrix.ld if is_blocked else 0,
            batch_stride=self.matrix.batch_stride,
        )


def _scale_shapes(rows: int, k: int, shared_rows: int, is_mx: bool) -> dict[int, tuple[int, int]]:
    if is_mx:
        return {header.LOCKSTEP_MX: (rows, k // 32)}
    blocks = (-(-rows // shared_rows), -(-k // 128))
    return {
        header.LOCKSTEP_PER_TENSOR: (1, 1),
        header.LOCKSTEP_PER_ROW: (rows, 1),
        header.LOCKSTEP_BLOCK_128: blocks,
    }


def _scales(
    a_scale: Array | None, b_scale: Array | None, shape: tuple[int, ...], k: int, stream: int | None
) -> dict[str, _Scale]:
    """Turns each scale to [m or n, blocks of k], and finds its kind from its type and shape."""
    *batch, m, n = shape
    given, kinds = {}, {}
    for name, scale, rows in (("a_scale", a_scale, m), ("b_scale", b_scale, n)):
        if scale is None:
            continue
        xp, original, is_b = namespace(scale), tuple(scale.shape), name == "b_scale"
        check(name, scale, original, "float32", *_MX_SCALES)
        if len(original) < 2:
            given[name] = xp.reshape(scale, (math.prod(original), 1))
        else:
            given[name] = scale.mT if is_b else scale
        shapes = _scale_shapes(rows, k, 128 if is_b else 1, dtype_name(scale.dtype) in _MX_SCALES)
        turned = tuple(given[name].shape)
        kinds[name] = [kind for kind, last in shapes.items() if turned in (last, (*batch, *last))]
        if not kinds[name]:
            known = " or ".join(str(last[::-1] if is_b else last) for last in shapes.values())
            raise ValueError(f"{name} has shape {original}, not {known}")

    # A shape may have two readings, which mean the same. But block scales come in pairs.
    needs_blocks = any(each == [header.LOCKSTEP_BLOCK_128] for each in kinds.values())
    scales = {}
    for name, scale in given.items():
        kind = kinds[name][-1 if needs_blocks else 0]
        if kind in _BLOCK_SCALINGS:
            matrix = _matrix(name, scale, stream, may_transpose=kind == header.LOCKSTEP_BLOCK_128)
        else:
            matrix = _Matrix(readable(name, scale, stream, View.is_dense), False, 0)
        scales[name] = _Scale(kind, matrix)
    return scales


@custom_op(gemm_output, f"({_OPERANDS}, str? out_dtype, str numerics) -> Tensor")
def run_gemm(
    a: Array, b: Array, a_scale: Array | None, b_scale: Array | None, bias: Array | None,
    out_dtype: str | None, numerics: str, stream: int | None = None,
) -> Array:  # fmt: skip
    out = gemm_output(a, b, a_scale, b_scale, bias, out_dtype)
    run_gemm_out(a, b, a_scale, b_scale, bias, out, numerics, stream)
    return out


@custom_op(lambda *_: None, f"({_OPERANDS}, Tensor(a!) out, str numerics) -> ()")
def run_gemm_out(
    a: Array, b: Array, a_scale: Array | None, b_scale: Array | None, bias: Array | None,
    out: Array, numerics: str, stream: int | None = None,
) -> None:  # fmt: skip
    shape = _output_shape(a, b)
    *batch, m, n = shape
    dtype = dtype_name(a.dtype)
    check("b", b, (*(batch if len(b.shape) == 3 else ()), a.shape[-1], n), dtype)
    check("out", out, shape)
    is_fp4 = dtype in _FP4
    k = a.shape[-1] * (2 if is_fp4 else 1)

    # Both as [m or n, k], which the fastest kernels read, and which a copy then has.
    left, right = _matrix("a", a, stream), _matrix("b", b.mT, stream)
    scales = _scales(a_scale, b_scale, shape, k, stream)
    bias_view = None
    if bias is not None:
        check("bias", bias, (n,))
        bias_view = readable("bias", bias, stream, View.is_dense)
    out_view = view("out", out, stream)
    storage = _storage(out_view)
    if storage is None or storage[0]:
        raise ValueError(f"out has strides {out_view.strides}, but its rows must be contiguous")
    result = _Matrix(out_view, *storage)

    inputs = [left.view, right.view, bias_view, *(scale.matrix.view for scale in scales.values())]
    with launch(stream, inputs, [out_view]) as device:
        args = header.lockstep_gemm_args(
            m=m,
            n=n,
            k=k,
            input_type=type_code("a", _FP4[0] if is_fp4 else dtype),
            output_type=type_code("out", out_view.dtype),
            a=left.view.address,
            lda=left.ld,
            trans_a=left.is_transposed,
            b=right.view.address,
            ldb=right.ld,
            trans_b=not right.is_transposed,
            c=out_view.address,
            ldc=result.ld,
            **{name: scale.fields() for name, scale in scales.items()},
            bias=bias_view and bias_view.address,
            bias_type=bias_view and type_code("bias", bias_view.dtype),
            batch=math.prod(batch),
            a_batch_stride=left.batch_stride,
            b_batch_stride=right.batch_stride,
            c_batch_stride=result.batch_stride,
            split_k=_AUTOMATIC_SPLIT,
            numerics=numerics_code(numerics),
        )
        device.run("gemm", args, args)
