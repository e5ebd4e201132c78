"""Products, as layers and mixtures of experts have them."""

from typing import Any

from . import ops
from ._arrays import Array
from ._conventions import shape
from ._entry import entry
from ._gemm import LINEAR
from ._numerics import Numerics

_grouped_mm = entry(LINEAR, x="mat_a", weight="mat_b", offsets="offs")


def linear(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    weight_scale: Array | None = None,
    x_scale: Array | None = None,
    out_dtype: Any = None,
    out: Array | None = None,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> Array:
    """`weight` is [n, k] and x is [..., k]. Gives x @ weight.T + bias.

    `weight_scale` is as a checkpoint stores it: one number, [n], [n, 1], [ceil(n / 128),
    ceil(k / 128)], or for MX [n, k / 32]. `x_scale` is one number, or has x's rows and 1,
    ceil(k / 128) or k / 32 columns. An f16 or bf16 x may meet fp8 or MXFP4 weights.
    """
    return ops.linear(
        x, weight, bias, weight_scale=weight_scale, x_scale=x_scale, out=out, out_dtype=out_dtype,
        numerics=numerics, stream=stream,
    )  # fmt: skip


def grouped_linear(
    x: Array,
    weight: Array,
    offsets: Array,
    bias: Array | None = None,
    *,
    weight_scale: Array | None = None,
    x_scale: Array | None = None,
    x_indices: Array | None = None,
    out_dtype: Any = None,
    out: Array | None = None,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> Array:
    """`weight` is [experts, n, k] and x is [m, k]. Rows offsets[e]:offsets[e + 1] go to expert e.

    `offsets` may lack its first entry, 0, which costs a copy. `weight_scale` and `bias` are as in
    `linear`, with the experts in front. With `x_indices` [m], row i takes row x_indices[i] of x.
    """
    if offsets is None:
        raise ValueError("offsets is None")
    return ops.linear(
        x, weight, bias, weight_scale=weight_scale, x_scale=x_scale, offsets=offsets,
        x_indices=x_indices, out=out, out_dtype=out_dtype, numerics=numerics, stream=stream,
    )  # fmt: skip


def grouped_mm(
    mat_a: Array,
    mat_b: Array,
    offs: Array,
    bias: Array | None = None,
    out_dtype: Any = None,
    *,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> Array:
    """`mat_b` is [experts, k, n] and `mat_a` [m, k], as in torch._grouped_mm.

    `offs` has the end of each expert's rows.
    """
    if offs is None:
        raise NotImplementedError("offs is None; lockstep.gemm takes batches")
    # grouped_linear would take one more entry for the first expert's start.
    if (count := shape("offs", offs, 1)[0]) != (experts := shape("mat_b", mat_b, 3)[0]):
        raise ValueError(f"offs has {count} entries, but mat_b has {experts} experts")
    return _grouped_mm(
        mat_a, mat_b, bias, offsets=offs, out_dtype=out_dtype, weight_is_transposed=True,
        numerics=numerics, stream=stream,
    )  # fmt: skip


def gemm(
    a: Array,
    b: Array,
    a_scale: Array | None = None,
    b_scale: Array | None = None,
    bias: Array | None = None,
    *,
    out_dtype: Any = None,
    out: Array | None = None,
    numerics: Numerics | None = None,
    stream: int | None = None,
) -> Array:
    """b is [k, n] and a is [m, k]. Gives (a * a_scale) @ (b * b_scale) + bias.

    For a layer's weight and scales, which are stored the other way round, use `linear`. All may
    have a batch axis in front. Transposed views are read in place. A scale lies as its operand
    does, and its shape says what it covers: the tensor, a row of a or column of b, or a block.
    """
    result = ops.gemm(
        a, b, a_scale, b_scale, bias, out=out, out_dtype=out_dtype, numerics=numerics, stream=stream
    )
    return result if out is None else out
