"""Against the token-by-token recurrence in float64, at flash-linear-attention's own tolerance."""

import pytest
import torch
import torch.nn.functional as F
from lockstep import chunk_gated_delta_rule, fla
from references import assert_gdn, gdn_inputs, int32, recurrence


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_dense_batch(each_chip, dtype):
    tensors, state = gdn_inputs(2, 70, dtype), torch.randn(2, 2, 64, 128).bfloat16()
    o, final = chunk_gated_delta_rule(*tensors, initial_state=state, output_final_state=True)
    assert (o.dtype, final.dtype) == (dtype, torch.float32)
    assert_gdn((o, final), recurrence(tensors, state))


@pytest.mark.parametrize("layout", ["state_v_first", "transpose_state_layout"])
def test_packed_sequences_with_transposed_states(one_chip, layout):
    tensors, state = gdn_inputs(1, 75), torch.randn(3, 2, 64, 128)
    before, starts = state.clone(), torch.tensor([0, 9, 9, 75])
    o, final = chunk_gated_delta_rule(
        *tensors, 0.5, state.mT, True, cu_seqlens=starts, cu_seqlens_cpu=starts, **{layout: True}
    )
    assert torch.equal(state, before)
    for n in range(3):
        own = slice(starts[n], starts[n + 1])
        expected = recurrence([x[:, own] for x in tensors], state[n : n + 1], scale=0.5)
        assert_gdn((o[:, own], final[n : n + 1].mT), expected)


@pytest.mark.parametrize("allow_neg_eigval", [False, True])
@pytest.mark.parametrize("rule", [chunk_gated_delta_rule, fla.fused_recurrent_gated_delta_rule])
def test_activations_in_kernel(one_chip, rule, allow_neg_eigval):
    q, k, v, _, _ = gdn_inputs(1, 30)
    q, k = q * 3, k * 5
    g, beta = torch.randn(2, 1, 30, 2).bfloat16()
    a_log, dt_bias = torch.tensor([-2.0, -3.0]), torch.tensor([0.5, -1.0])
    o, final = rule(
        *(q, k, v, g),
        beta=beta,
        use_cache=True,
        output_attentions=False,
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
    assert_gdn([o], recurrence((q, k, v, g, beta))[:1])


def test_recurrent_rule_needs_no_gates(one_chip):
    (q, k, v, g, _), state = gdn_inputs(2, 3), torch.randn(2, 2, 64, 128)
    results = fla.fused_recurrent_gated_delta_rule(
        q, k, v, initial_state=state, output_final_state=True
    )
    assert_gdn(results, recurrence((q, k, v, g * 0, g * 0 + 1), state))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pool_and_checkpoints(one_chip, dtype):
    tensors = gdn_inputs(1, 150)
    pool = torch.randn(6, 3, 2, 64, 128).to(dtype)[:, 1]
    before = pool.clone()
    o, final = chunk_gated_delta_rule(
        *tensors, cu_seqlens=torch.tensor([0, 130, 145, 148]), pool=pool, state_v_first=False,
        state_indices=torch.tensor([4, 0, -1]), has_initial_state=torch.tensor([True, False, True]),
        checkpoint_every=64, checkpoint_indices=int32([-1, 2], [5, 5], [-1, -1]),
    )  # fmt: skip

    def part(start, end, state=None):
        return recurrence([x[:, start:end] for x in tensors], state)

    assert final is None and (o[:, 148:] == 0).all()
    assert_gdn((o[:, :130], pool[4:5]), part(0, 130, before[4:5]))
    assert_gdn([pool[2:3]], part(0, 128, before[4:5])[1:])
    assert_gdn((o[:, 130:145], pool[:1]), part(130, 145))
    assert_gdn([o[:, 145:148]], part(145, 148)[:1])
    assert torch.equal(pool[1::2], before[1::2])


def test_views_that_the_kernels_cannot_read(one_chip):
    q, k, v, g, beta = gdn_inputs(1, 20)
    tensors = q[:, :1].expand_as(q), F.pad(k, (1, 0))[..., 1:], v, g[:, :1].expand_as(g), beta
    assert_gdn(chunk_gated_delta_rule(*tensors, output_final_state=True), recurrence(tensors))


def test_no_tokens_keep_the_state(one_chip):
    state = torch.randn(2, 2, 64, 128)
    assert torch.equal(chunk_gated_delta_rule(*gdn_inputs(2, 0), None, state, True)[1], state)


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
        (
            {"cu_seqlens": torch.tensor([0, 2**32 + 8])},
            ValueError,
            r"\[1\] = 4294967304 does not fit",
        ),
        ({"cu_seqlens": torch.tensor([-(2**32), 8])}, ValueError, "-4294967296 does not fit"),
        ({"cu_seqlens": torch.tensor([0, 6, 4, 8])}, ValueError, r"\[2\] = 4 is less"),
        (
            {"cu_seqlens": torch.tensor([0, 4, 8]), "cu_seqlens_cpu": torch.tensor([0, 8, 4])},
            ValueError,
            r"cu_seqlens_cpu\[2\] = 4 is less",
        ),
        ({"scale": 1e-60}, ValueError, "scale = 1e-60"),
        ({"initial_state": torch.zeros(1, 2, 128, 64)}, ValueError, "initial_state has shape"),
        ({"q": gdn_inputs(1, 8)[0].float()}, NotImplementedError, "q is float32"),
        ({"pool": torch.zeros(1, 2, 64, 128)}, ValueError, "a pool needs state_v_first"),
        ({"state_indices": int32(0)}, ValueError, "state_indices needs pool"),
        ({"checkpoint_every": 64}, ValueError, "need checkpoint_indices"),
        # What vLLM and SGLang pass, with their states the other way round.
        ({"chunk_offsets": None}, TypeError, r"lockstep\.vllm"),
        ({"initial_state_indices": int32(0)}, TypeError, r"lockstep\.sglang"),
        ({"g": torch.zeros(1, 8, 1)}, ValueError, "g has shape"),
        ({"misspelt": 1}, TypeError, "misspelt"),
    ],
)
def test_refuses(one_chip, options, error, message):
    tensors = dict(zip(["q", "k", "v", "g", "beta"], gdn_inputs(1, 8), strict=True))
    with pytest.raises(error, match=message):
        chunk_gated_delta_rule(**tensors | options)
