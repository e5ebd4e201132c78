"""How the operands of a product, and their scales, lie in memory."""

from typing import Any, NamedTuple

from ._abi import header, type_code
from ._checks import check_type
from ._plan import Plan
from ._views import View

FP4 = ("float4_e2m1fn_x2", "uint8")
MX_SCALES = ("float8_e8m0fnu", "uint8")
_BLOCK_SCALINGS = (header.LOCKSTEP_BLOCK_128, header.LOCKSTEP_MX)
_MX_ORDERS = {
    "tiled_32x4": header.LOCKSTEP_TILED_32X4,
    "interleaved_32x8": header.LOCKSTEP_INTERLEAVED_32X8,
}


class Matrix(NamedTuple):
    view: View
    is_transposed: bool
    ld: int

    @property
    def batch_stride(self) -> int:
        return self.view.strides[0] if len(self.view.shape) == 3 else 0

    @property
    def type_code(self) -> int:
        return type_code(self.view.name, FP4[0] if self.view.dtype in FP4 else self.view.dtype)


def stored(view: View) -> Matrix | None:
    """None if it has neither order."""
    (rows, columns), (down, across) = view.shape[-2:], view.strides[-2:]
    if rows == 0 or columns == 0:
        return Matrix(view, False, columns)
    if min(view.strides) < 0:
        return None
    if (across == 1 or columns == 1) and (down >= columns or rows == 1):
        return Matrix(view, False, down if rows > 1 else columns)
    if (down == 1 or rows == 1) and (across >= rows or columns == 1):
        return Matrix(view, True, across if columns > 1 else rows)
    return None


def readable(plan: Plan, view: View, may_transpose: bool = True) -> Matrix:
    """Takes [m or n, k], which the fastest kernels read, and which a copy then has."""
    matrix = stored(view)
    if matrix is None or (matrix.is_transposed and not may_transpose):
        matrix = stored(plan.copy(view))
    assert matrix is not None
    return matrix


def in_place(view: View, reason: str, may_transpose: bool = False) -> Matrix:
    matrix = stored(view)
    if matrix is None or (matrix.is_transposed and not may_transpose):
        raise ValueError(f"{view.name} has strides {view.strides}, but {reason}")
    return matrix


class Scale(NamedTuple):
    view: View  # As [batch,] rows, blocks of k.
    given_shape: tuple[int, ...]
    rows: int
    rows_per_block: int
    order: str | None


def _shapes(scale: Scale, k: int) -> dict[int, tuple[int, int]]:
    if scale.view.dtype in MX_SCALES:
        return {header.LOCKSTEP_MX: (scale.rows, k // 32)}
    blocks = (-(-scale.rows // scale.rows_per_block), -(-k // 128))
    return {
        header.LOCKSTEP_PER_TENSOR: (1, 1),
        header.LOCKSTEP_PER_ROW: (scale.rows, 1),
        header.LOCKSTEP_BLOCK_128: blocks,
    }


def _kinds(scale: Scale, batch: tuple[int, ...], k: int) -> list[int]:
    """What its type and shape may stand for."""
    view = scale.view
    check_type(view.name, view, "float32", "bfloat16", *MX_SCALES)
    shapes = _shapes(scale, k)
    if scale.order is not None:
        if scale.order not in _MX_ORDERS:
            raise ValueError(f"{view.name}_order is {scale.order!r}, not {' or '.join(_MX_ORDERS)}")
        check_type(view.name, view, *MX_SCALES)
        padded = -(-scale.rows // 32) * 32
        shapes = {header.LOCKSTEP_MX: (padded, max(view.shape[-1], k // 32))}
    kinds = [kind for kind, last in shapes.items() if view.shape in (last, (*batch, *last))]
    if not kinds:
        as_given = (last[::-1] if view.is_turned else last for last in shapes.values())
        known = " or ".join(map(str, dict.fromkeys(as_given)))
        raise ValueError(f"{view.name} has shape {scale.given_shape}, not {known}")
    return kinds


def scale_fields(
    plan: Plan, scales: dict[str, Scale], batch: tuple[int, ...], k: int
) -> dict[str, Any]:
    """Takes a_scale and b_scale, and gives their fields of lockstep_gemm_args."""
    kinds = {name: _kinds(scale, batch, k) for name, scale in scales.items()}
    # A shape may have two readings, which mean the same. But block scales come in pairs.
    needs_blocks = any(each == [header.LOCKSTEP_BLOCK_128] for each in kinds.values())
    fields: dict[str, Any] = {}
    for name, scale in scales.items():
        kind = kinds[name][-1 if needs_blocks else 0]
        if kind in _BLOCK_SCALINGS:
            matrix = readable(plan, scale.view, may_transpose=kind == header.LOCKSTEP_BLOCK_128)
        else:
            matrix = Matrix(plan.readable(scale.view, View.is_dense), False, 0)
        order = header.LOCKSTEP_TRANSPOSED if matrix.is_transposed else header.LOCKSTEP_ROW_MAJOR
        fields[name] = {
            "kind": kind,
            "data": matrix.view,
            "order": _MX_ORDERS[scale.order] if scale.order else order,
            "ld": matrix.ld,
            "batch_stride": matrix.batch_stride,
        }
        if kind != header.LOCKSTEP_MX:
            fields[f"{name}_type"] = matrix.type_code
    return fields
