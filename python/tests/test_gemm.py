"""Small integers and scales that are powers of two make every result exact."""

import warnings

import pytest
import torch
from lockstep import gemm
from references import integers, mxfp4, powers


def test_linear_layer(each_chip):
    x, weight, bias = integers(5, 72), torch.nn.Parameter(integers(40, 72)), integers(40)
    expected = x.float() @ weight.float().T + bias
    torch.testing.assert_close(gemm(x, weight.T, bias=bias), expected.bfloat16(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (integers(16, 8).T, integers(16, 24)),
        lambda: (integers(8, 40)[:, 3:19], integers(32, 48)[::2, ::2]),
        lambda: (integers(1, 16).expand(8, 16), integers(16, 1)),
        lambda: (integers(1, 1), integers(1, 7)),
        lambda: (integers(3, 8, 16), integers(24, 16).T),
        lambda: (integers(8, 16), integers(3, 16, 24)),
        lambda: (integers(8, 3, 16).transpose(0, 1), integers(3, 16, 24)),
        lambda: (integers(2, 8192), integers(16, 8192).T),  # Splits k.
        lambda: (integers(4, 0), integers(0, 5)),
        lambda: (integers(0, 4), integers(4, 5)),
        lambda: (integers(0, 3, 4), integers(4, 5)),
    ],
)
def test_shapes_and_strides(one_chip, make):
    a, b = make()
    assert torch.equal(gemm(a, b, out_dtype=torch.float32), a.float() @ b.float())


def test_int8_gives_int32(one_chip):
    a = torch.full((2, 1111), 127, dtype=torch.int8)
    c = gemm(a, a.T)
    assert c.dtype == torch.int32 and (c == 17_919_319).all()


@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn, torch.float8_e4m3fnuz])
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((), (1,)), ((8, 1), (1, 24)), ((1, 1), (24,)), ((2, 8, 1), (2, 1, 24)), ((2, 1, 1), ())],
)
def test_outer_scales(one_chip, dtype, a_shape, b_shape):
    a, b = integers(2, 8, 32, dtype=dtype), integers(24, 32, dtype=dtype).T
    a_scale, b_scale = powers(*a_shape), powers(*b_shape)
    expected = (a.float() * a_scale) @ (b.float() * b_scale)
    assert torch.equal(gemm(a, b, a_scale, b_scale), expected.bfloat16())


@pytest.mark.parametrize(("k", "blocks"), [(128, 1), (272, 3)])
@pytest.mark.parametrize("transposed", [False, True])
def test_block_scales(one_chip, k, blocks, transposed):
    a, b = integers(8, k, dtype=torch.float8_e4m3fn), integers(144, k, dtype=torch.float8_e4m3fn).T
    a_scale = powers(blocks, 8).T if transposed else powers(8, blocks)
    b_scale = powers(2, blocks).T if transposed else powers(blocks, 2)
    a_full = a_scale.repeat_interleave(128, 1)[:, :k]
    b_full = b_scale.repeat_interleave(128, 0).repeat_interleave(128, 1)[:k, :144]
    expected = (a.float() * a_full) @ (b.float() * b_full)
    assert torch.equal(gemm(a, b, a_scale, b_scale, out_dtype=torch.float32), expected)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_mxfp4(each_chip, as_bytes):
    (x, w), packed, exponents = mxfp4(2, 8, 128)
    if not as_bytes:
        packed = packed.view(torch.float4_e2m1fn_x2)
        exponents = exponents.view(torch.float8_e8m0fnu)
    b_scale = exponents[1].T.contiguous()
    c = gemm(packed[0], packed[1].T, exponents[0], b_scale, out_dtype=torch.float32)
    assert torch.equal(c, x @ w.T)


def test_a_checkpoints_square_scales_draw_a_warning(one_chip):
    a, weight = (integers(rows, 256, dtype=torch.float8_e4m3fn) for rows in (8, 256))
    with pytest.warns(UserWarning, match=r"lockstep\.linear"):
        gemm(a, weight.T, powers(8, 2), powers(2, 2))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gemm(a, weight.T, powers(8, 2), powers(2, 2).T)


def test_out_may_be_a_view(one_chip):
    a, b, whole = integers(4, 16), integers(16, 8), torch.full((4, 20), 99.0)
    out = whole[:, 3:11]
    assert gemm(a, b, out=out) is out
    assert torch.equal(whole, torch.nn.functional.pad(a.float() @ b.float(), (3, 9), value=99))


def test_out_may_lie_between_the_rows_of_an_input_but_not_on_them(one_chip):
    whole, b = integers(5, 32), integers(16, 16)
    a = whole[1:, :16]
    with pytest.raises(ValueError, match="overlaps a"):
        gemm(a, b, out=whole.flatten()[17:145].view(4, 32)[:, :16])
    assert torch.equal(gemm(a, b, out=whole[:4, 16:]), (a.float() @ b.float()).bfloat16())


def test_refusals_leave_out_alone(one_chip):
    a, b, out = integers(8, 8), integers(8, 8), torch.ones(8, 8)
    for args, options, error, message in [
        ((a[0], b), {}, ValueError, "a has shape"),
        ((a, b[1:]), {}, ValueError, r"b has shape \(7, 8\)"),
        ((a.expand(2, 8, 8), b.expand(3, 8, 8)), {}, ValueError, "b has shape"),
        ((a, b.to("meta")), {}, ValueError, "meta device"),
        ((a, b.half()), {}, ValueError, "b is float16"),
        ((a.float(), b.float()), {}, ValueError, "input_type f32"),
        ((a, b, powers(1, 8)), {}, ValueError, r"a_scale has shape \(1, 8\)"),
        ((a, b, None, a.half()), {}, ValueError, "b_scale is float16"),
        ((a, b), {"bias": a[0, 1:]}, ValueError, "bias has shape"),
        ((a, b), {"out_dtype": torch.float16}, ValueError, "out_dtype"),
        ((a, b), {"out": out.T}, ValueError, "out has strides"),
        ((a, b), {"out": out[1:]}, ValueError, "out has shape"),
        ((a, b), {"out": a}, ValueError, "overlaps"),
    ]:
        with pytest.raises(error, match=message):
            gemm(*args, **{"out": out} | options)
    assert (out == 1).all()
