"""Against the token-by-token recurrence in float64, at flash-linear-attention's own tolerance."""

import pytest
import torch
import torch.nn.functional as F
from lockstep import chunk_gated_delta_rule


def inputs(batch, tokens):
    q, k = F.normalize(torch.randn(2, batch, tokens, 1, 64), dim=-1).bfloat16()
    v = torch.randn(batch, tokens, 2, 128).bfloat16()
    g = -0.05 * torch.rand(batch, tokens, 2)
    return q, k, v, g, torch.rand(batch, tokens, 2).bfloat16()


def recurrence(tensors, state=None, scale=1 / 8):
    q, k, v, g, beta = (x.double() for x in tensors)
    q, k = (x.expand(-1, -1, 2, -1) for x in (q, k))
    state = (torch.zeros(len(q), 2, 64, 128) if state is None else state).double()
    o = torch.empty_like(v)
    for t in range(q.shape[1]):
        state = state * g[:, t, :, None, None].exp()
        change = beta[:, t, :, None] * (v[:, t] - torch.einsum("bhk,bhkv->bhv", k[:, t], state))
        state = state + k[:, t, :, :, None] * change[:, :, None]
        o[:, t] = scale * torch.einsum("bhk,bhkv->bhv", q[:, t], state)
    return o, state


def assert_near(results, expected):
    for result, exact in zip(results, expected, strict=True):
        assert result.shape == exact.shape
        assert (result - exact).norm() <= 0.005 * exact.norm()


def test_dense_batch(each_chip):
    tensors, state = inputs(2, 70), torch.randn(2, 2, 64, 128).bfloat16()
    o, final = chunk_gated_delta_rule(*tensors, initial_state=state, output_final_state=True)
    assert (o.dtype, final.dtype) == (torch.bfloat16, torch.float32)
    assert_near((o, final), recurrence(tensors, state))


@pytest.mark.parametrize("layout", ["state_v_first", "transpose_state_layout"])
def test_packed_sequences_with_transposed_states(one_chip, layout):
    tensors, state = inputs(1, 75), torch.randn(3, 2, 64, 128)
    before, starts = state.clone(), torch.tensor([0, 9, 9, 75])
    o, final = chunk_gated_delta_rule(
        *tensors, 0.5, state.mT, True, cu_seqlens=starts, cu_seqlens_cpu=starts, **{layout: True}
    )
    assert torch.equal(state, before)
    for n in range(3):
        own = slice(starts[n], starts[n + 1])
        expected = recurrence([x[:, own] for x in tensors], state[n : n + 1], scale=0.5)
        assert_near((o[:, own], final[n : n + 1].mT), expected)


@pytest.mark.parametrize("allow_neg_eigval", [False, True])
def test_activations_in_kernel(one_chip, allow_neg_eigval):
    q, k, v, _, _ = inputs(1, 30)
    q, k = q * 3, k * 5
    g, beta = torch.randn(2, 1, 30, 2).bfloat16()
    a_log, dt_bias = torch.tensor([-2.0, -3.0]), torch.tensor([0.5, -1.0])
    o, final = chunk_gated_delta_rule(
        *(q, k, v, g, beta),
        use_qk_l2norm_in_kernel=True,
        use_beta_sigmoid_in_kernel=True,
        allow_neg_eigval=allow_neg_eigval,
        use_gate_in_kernel=True,
        A_log=a_log,
        dt_bias=dt_bias,
    )
    assert final is None
    q, k = (F.normalize(x.double(), dim=-1) for x in (q, k))
    g = -a_log.exp() * F.softplus(g + dt_bias)
    beta = beta.double().sigmoid() * (2 if allow_neg_eigval else 1)
    assert_near([o], recurrence((q, k, v, g, beta))[:1])


def test_views_that_the_kernels_cannot_read(one_chip):
    q, k, v, g, beta = inputs(1, 20)
    tensors = q[:, :1].expand_as(q), F.pad(k, (1, 0))[..., 1:], v, g[:, :1].expand_as(g), beta
    assert_near(chunk_gated_delta_rule(*tensors, output_final_state=True), recurrence(tensors))


def test_no_tokens_keep_the_state(one_chip):
    state = torch.randn(2, 2, 64, 128)
    assert torch.equal(chunk_gated_delta_rule(*inputs(2, 0), None, state, True)[1], state)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"chunk_indices": torch.zeros(1, 2)}, NotImplementedError, "chunk_indices"),
        ({"cp_context": object()}, NotImplementedError, "cp_context"),
        ({"chunk_size": 32}, NotImplementedError, "chunk_size"),
        ({"head_first": True}, NotImplementedError, "head_first"),
        ({"allow_neg_eigval": True}, ValueError, "use_beta_sigmoid_in_kernel"),
        ({"use_gate_in_kernel": True}, ValueError, "A_log"),
        ({"dt_bias": torch.zeros(2)}, ValueError, "use_gate_in_kernel"),
        ({"cu_seqlens_cpu": torch.tensor([0, 8])}, ValueError, "needs cu_seqlens"),
        ({"cu_seqlens": torch.tensor([0, 9])}, ValueError, "cu_seqlens"),
        ({"cu_seqlens": torch.tensor([0, 2**32 + 8])}, ValueError, r"\[1\] = 4294967304 is above"),
        ({"cu_seqlens": torch.tensor([-(2**32), 8])}, ValueError, "-4294967296 is negative"),
        ({"cu_seqlens": torch.tensor([0, 6, 4, 8])}, ValueError, r"\[2\] = 4 is less"),
        (
            {"cu_seqlens": torch.tensor([0, 4, 8]), "cu_seqlens_cpu": torch.tensor([0, 8, 4])},
            ValueError,
            r"cu_seqlens_cpu\[2\] = 4 is less",
        ),
        ({"scale": 1e-60}, ValueError, "scale = 1e-60"),
        ({"initial_state": torch.zeros(1, 2, 128, 64)}, ValueError, "initial_state has shape"),
        ({"q": inputs(1, 8)[0].half()}, NotImplementedError, "q is float16"),
        ({"g": torch.zeros(1, 8, 1)}, ValueError, "g has shape"),
        ({"misspelt": 1}, TypeError, "misspelt"),
    ],
)
def test_refuses(one_chip, options, error, message):
    tensors = dict(zip(["q", "k", "v", "g", "beta"], inputs(1, 8), strict=True))
    with pytest.raises(error, match=message):
        chunk_gated_delta_rule(**tensors | options)
