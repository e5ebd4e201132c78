"""Layers and mixtures of experts, with tensors as checkpoints store them. Every result is exact."""

import lockstep
import pytest
import torch
from lockstep import grouped_linear, grouped_mm, linear
from references import int32, integers, mxfp4, powers

FP8 = torch.float8_e4m3fn


def expanded(scale, n, k):
    return scale.float().repeat_interleave(128, -2)[..., :n, :].repeat_interleave(128, -1)[..., :k]


@pytest.mark.parametrize(
    "make",
    [
        lambda: integers(72),
        lambda: integers(5, 72),
        lambda: integers(6, 1, 72),
        lambda: integers(2, 3, 80)[..., 8:],
        lambda: integers(3, 2, 72).transpose(0, 1),
        lambda: integers(72, 4).T,
        lambda: integers(2, 0, 72),
    ],
)
def test_leading_axes(one_chip, make):
    x, weight, bias = make(), integers(40, 72), integers(40)
    expected = x.float() @ weight.float().T + bias
    assert torch.equal(linear(x, weight, bias), expected.bfloat16())
    out = torch.empty(expected.shape)
    assert linear(x, weight, bias, out=out) is out and torch.equal(out, expected)


def test_leading_axes_make_one_product(one_chip):
    x, weight = integers(64, 1, 4096), integers(4096, 4096).to("meta")
    folded = lockstep.query(linear, x.to("meta"), weight)
    assert folded == lockstep.query(linear, x[:, 0].to("meta"), weight)
    assert folded != lockstep.query(lockstep.gemm, x.to("meta"), weight.T)


@pytest.mark.parametrize("scale_type", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("n", "k"), [(256, 256), (144, 272)])
@pytest.mark.parametrize("is_weight_only", [False, True])
def test_block_scales(one_chip, is_weight_only, n, k, scale_type):
    x, weight = integers(2, 3, k), integers(n, k, dtype=FP8)
    scale = torch.tensor([[1, 2, 4], [0.5, 0.25, 8]])[:, : -(-k // 128)].contiguous().to(scale_type)
    x_scale = None if is_weight_only else powers(2, 3, scale.shape[1])
    exact = x.float() if is_weight_only else x * x_scale.repeat_interleave(128, -1)[..., :k]
    y = linear(
        x if is_weight_only else x.to(FP8), weight, weight_scale=scale, x_scale=x_scale,
        out_dtype=torch.float32,
    )  # fmt: skip
    assert torch.equal(y, exact @ (weight.float() * expanded(scale, n, k)).T)


@pytest.mark.parametrize("dtype", [torch.int8, FP8])
@pytest.mark.parametrize(
    ("x_shape", "weight_shape"),
    [((), (1,)), ((2, 3, 1), (32, 1)), ((2, 3), (32,)), ((6, 1), (1, 1)), ((6,), ())],
)
def test_outer_scales(one_chip, dtype, x_shape, weight_shape):
    x, weight = integers(2, 3, 32, dtype=dtype), integers(32, 32, dtype=dtype)
    x_scale, scale = powers(*x_shape), powers(*weight_shape).bfloat16()
    exact = (x.float().view(6, 32) * x_scale.view(-1, 1)) @ (weight.float() * scale.view(-1, 1)).T
    y = linear(x, weight, weight_scale=scale, x_scale=x_scale)
    assert torch.equal(y, exact.view(2, 3, 32).bfloat16())


def test_mxfp4(each_chip):
    (x, packed_x, x_scale), (weight, packed, scale) = mxfp4(5, 160), mxfp4(24, 160)
    for given in (packed, packed.view(24, 5, 16)):
        y = linear(x.bfloat16(), given, weight_scale=scale, out_dtype=torch.float32)
        assert torch.equal(y, x @ weight.T)
    y = linear(packed_x, packed, weight_scale=scale, x_scale=x_scale, out_dtype=torch.float32)
    assert torch.equal(y, x @ weight.T)


OFFSETS, EXPERT_OF_ROW = int32(0, 3, 3, 4, 9), torch.tensor([0, 0, 0, 2, 3, 3, 3, 3, 3])


def by_expert(x, weight):
    return torch.einsum("mk,mnk->mn", x[:9].float(), weight.float()[EXPERT_OF_ROW])


@pytest.mark.parametrize("offsets", [OFFSETS, OFFSETS.long(), OFFSETS[1:], OFFSETS[1:].long()])
def test_groups(one_chip, offsets):
    x, weight, bias = integers(11, 64), integers(4, 24, 64), integers(4, 24)
    y = grouped_linear(x, weight, offsets, bias, out_dtype=torch.float32)
    assert torch.equal(y[:9], by_expert(x, weight) + bias[EXPERT_OF_ROW]) and not y[9:].any()


def test_groups_of_gathered_tokens_on_mxfp4_blocks(each_chip):
    x, (weight, packed, scale), rows = integers(4, 160), mxfp4(4, 24, 160), torch.randint(4, (9,))
    y = grouped_linear(
        x,
        packed.view(4, 24, 5, 16),
        OFFSETS,
        weight_scale=scale,
        x_indices=rows,
        out_dtype="float32",
    )
    assert torch.equal(y, by_expert(x[rows], weight))


@pytest.mark.parametrize("shape", [(), (4,), (4, 256), (4, 256, 1), (4, 2, 2)])
def test_groups_with_scales(one_chip, shape):
    x, weight, scale = integers(9, 256, dtype=FP8), integers(4, 256, 256, dtype=FP8), powers(*shape)
    is_blocked = shape == (4, 2, 2)
    x_scale = powers(9, 2 if is_blocked else 1)
    full = expanded(scale, 256, 256) if is_blocked else scale.view(len(scale.view(-1)[:4]), -1, 1)
    exact = x.float() * x_scale.repeat_interleave(256 // x_scale.shape[1], 1)
    y = grouped_linear(x, weight, OFFSETS, weight_scale=scale, x_scale=x_scale, out_dtype="float32")
    assert torch.equal(y, by_expert(exact, weight.float() * full))


@pytest.mark.parametrize("make", [lambda: integers(4, 24, 64).mT, lambda: integers(4, 64, 24)])
def test_grouped_mm_is_pytorchs(one_chip, make):
    a, b = integers(9, 64), make()
    assert torch.equal(
        grouped_mm(a, b, offs=OFFSETS[1:]), torch._grouped_mm(a, b, offs=OFFSETS[1:])
    )
    with pytest.raises(ValueError, match="offs has 4 entries, but mat_b has 3 experts"):
        grouped_mm(a, b[:3], offs=OFFSETS[1:])


def test_refusals_leave_out_alone(one_chip):
    x, weight, out = integers(9, 256), integers(384, 256, dtype=FP8), torch.ones(9, 384)
    experts = weight.expand(4, -1, -1)
    for function, args, options, error, message in [
        (linear, (x, weight.T), {"out": None}, ValueError, r"weight has shape \(256, 384\)"),
        (linear, (x, weight[0]), {}, ValueError, r"not \[n, k\]"),
        (linear, (x.to_sparse(), weight), {}, ValueError, "x has the layout"),
        (linear, (x, weight.half()), {}, ValueError, "weight is float16"),
        (linear, (x, weight, x[0]), {}, ValueError, "bias has shape"),
        (linear, (x, weight), {"weight_scale": powers(2, 3)}, ValueError, r"or \(3, 2\)"),
        (linear, (x, weight), {"weight_scale": 2.0}, TypeError, "weight_scale is a float"),
        (linear, (x, weight), {"x_scale": powers(8)}, ValueError, "x_scale has shape"),
        (linear, (x, weight), {"x_scale": powers(9, 2)}, ValueError, "x_scale has no block"),
        (linear, (x, weight), {"out_dtype": torch.half}, ValueError, "out is float32"),
        (grouped_linear, (x, experts, OFFSETS[2:]), {}, ValueError, "offsets has shape"),
        (grouped_linear, (x, experts, OFFSETS * 2), {}, ValueError, r"offsets\[4\] = 18"),
        (grouped_linear, (x, experts, OFFSETS[1:] * 2), {}, ValueError, r"offsets\[3\] = 18"),
        (grouped_linear, (x, experts, OFFSETS), {"x_indices": EXPERT_OF_ROW + 6}, ValueError,
         r"x_indices\[4\] = 9"),
    ]:  # fmt: skip
        with pytest.raises(error, match=message):
            function(*args, **{"out": out} | options)
    assert (out == 1).all()


def test_a_lazily_negated_view_is_not_read_as_its_base(one_chip):
    x, weight = torch.randn(2, 8, 64).bfloat16()
    plain = lockstep.linear(x, weight)
    assert torch.equal(lockstep.linear(torch._neg_view(x), weight), lockstep.linear(-x, weight))
    assert torch.equal(lockstep.linear(x, weight), plain)
