"""The gated delta net as vLLM and SGLang call it, against the recurrence in float64.

Keys and values have 128 channels each, so that only the results can tell a state's layout.
"""

import lockstep
import pytest
import torch
import torch.nn.functional as F
from lockstep import sglang, vllm
from references import assert_gdn, int32, recurrence, starts_of


class Layer:
    """One projection's q, k and v for sequences of those lengths, and a pool of [value, key]."""

    def __init__(self, *lengths, dtype=torch.float32, beta_scale=1):
        tokens = sum(lengths)
        self.starts = starts_of(lengths)
        self.mixed = torch.randn(tokens, 4 * 128).bfloat16()
        q, k, v = self.mixed.view(1, tokens, 4, 128).split([1, 1, 2], 2)
        a, b = torch.randn(tokens, 4).bfloat16().chunk(2, 1)
        a_log, dt_bias = torch.tensor([-2.0, -3.0]), torch.tensor([0.5, -1.0]).bfloat16()
        self.gates = {"A_log": a_log, "dt_bias": dt_bias, "a": a, "b": b}
        self.g = (-a_log.exp() * F.softplus(a.float() + dt_bias))[None]
        self.beta = beta_scale * b.float().sigmoid()[None]
        self.vectors = {"q": q, "k": k, "v": v, "use_qk_l2norm_in_kernel": True}
        self.exact = [F.normalize(q.double(), dim=-1), F.normalize(k.double(), dim=-1), v]
        self.pool = torch.randn(8, 2, 128, 128).to(dtype)
        self.before = self.pool.clone()

    def after(self, sequence, slot, tokens=None):
        """The sequence's o and state, after its first so many tokens."""
        start, end = self.starts[sequence : sequence + 2].tolist()
        own = slice(start, end if tokens is None else start + tokens)
        state = None if slot is None else self.before[slot : slot + 1].mT
        o, state = recurrence([x[:, own] for x in (*self.exact, self.g, self.beta)], state)
        return o[0], state[0].mT

    def check(self, o, sequence, slot, state=None):
        start, end = self.starts[sequence : sequence + 2].tolist()
        expected = self.after(sequence, slot)
        assert_gdn([o.flatten(0, 1)[start:end]], expected[:1])
        if state is not None:
            assert_gdn([state], expected[1:])

    def assert_only_changed(self, *slots):
        others = [slot for slot in range(8) if slot not in slots]
        assert torch.equal(self.pool[others], self.before[others])


def vllm_gating(layer, slots, **options):
    o, pool = lockstep.fused_sigmoid_gating_delta_rule_update(
        **layer.gates, **layer.vectors, initial_state=layer.pool, cu_seqlens=layer.starts,
        ssm_state_indices=slots, **options,
    )  # fmt: skip
    assert pool is layer.pool
    return o


def vllm_recurrent(layer, slots, **options):
    return lockstep.fused_recurrent_gated_delta_rule(
        **layer.vectors, g=layer.g, beta=layer.beta, initial_state=layer.pool,
        cu_seqlens=layer.starts.long(), ssm_state_indices=slots.long(), **options,
    )[0]  # fmt: skip


def sglang_gating(layer, slots, **options):
    return sglang.fused_sigmoid_gating_delta_rule_update(
        **layer.gates, **layer.vectors, softplus_beta=1.0, softplus_threshold=20.0,
        initial_state_source=layer.pool, initial_state_indices=slots, cu_seqlens=layer.starts,
        **options,
    )  # fmt: skip


def packed(engine):
    def decode(layer, slots):
        out = torch.empty(len(slots), 1, 2, 128, dtype=torch.bfloat16)
        engine.fused_recurrent_gated_delta_rule_packed_decode(
            layer.mixed, **layer.gates, scale=128**-0.5, initial_state=layer.pool, out=out,
            ssm_state_indices=slots, use_qk_l2norm_in_kernel=True,
        )  # fmt: skip
        return out

    return decode


@pytest.mark.parametrize(
    ("decode", "slots"),
    [
        (vllm_gating, [5, 0, 2, -1]),
        (vllm_recurrent, [5, 0, 2, 0]),
        (packed(vllm), [5, 0, 2, 0]),
        (sglang_gating, [0, -1, 2, -1]),
        (packed(sglang), [0, -1, 2, -1]),
    ],
)
def test_decode(each_chip, decode, slots):
    layer = Layer(1, 1, 1, 1, dtype=torch.bfloat16 if each_chip == "gfx942" else torch.float32)
    o = decode(layer, int32(*slots))
    for sequence in (0, 2):
        layer.check(o, sequence, slots[sequence], layer.pool[slots[sequence]])
    assert o.isfinite().all()
    layer.assert_only_changed(slots[0], slots[2])


def test_beta_scale(one_chip):
    layer = Layer(1, beta_scale=2)
    layer.check(vllm_gating(layer, int32(3), beta_scale=2.0), 0, 3, layer.pool[3])


@pytest.mark.parametrize("decode", [vllm_gating, vllm_recurrent])
@pytest.mark.parametrize("accepted", [None, int32(3, 1, 1)])
def test_vllm_speculation(one_chip, decode, accepted):
    layer, table = Layer(3, 2, 0), int32([4, 1, 6], [2, 7, 3], [0, 0, 0])
    o = decode(layer, table, num_accepted_tokens=accepted)
    for sequence, first, slots in ((0, 4 if accepted is None else 6, [4, 1, 6]), (1, 2, [2, 7])):
        layer.check(o, sequence, first)
        for token, slot in enumerate(slots):
            assert_gdn([layer.pool[slot]], layer.after(sequence, first, token + 1)[1:])
    layer.assert_only_changed(4, 1, 6, 2, 7)


def test_a_second_step_starts_from_the_last_accepted_token(one_chip):
    first, second, table = Layer(3, 3), Layer(3, 2), int32([4, 1, 6], [2, 7, 3])
    vllm_gating(first, table, num_accepted_tokens=int32(1, 1))
    second.pool, second.before = first.pool, first.pool.clone()
    o = vllm_gating(second, table, num_accepted_tokens=int32(2, 3))
    second.check(o, 0, 1, second.pool[6])
    second.check(o, 1, 3, second.pool[7])


@pytest.mark.parametrize("keeps_steps", [False, True])
def test_sglang_verification(one_chip, keeps_steps):
    layer, steps = Layer(3, 3), torch.zeros(4, 3, 2, 128, 128)
    options = {"intermediate_states_buffer": steps, "intermediate_state_indices": int32(2, 0, 1)}
    o = sglang_gating(
        layer,
        int32(5, 0),
        disable_state_update=True,
        cache_ring=False,
        **options if keeps_steps else {},
    )
    layer.assert_only_changed()
    for sequence, (slot, row) in enumerate([(5, 2), (0, 0)]):
        layer.check(o, sequence, slot)
        for token in range(3 if keeps_steps else 0):
            assert_gdn([steps[row, token]], layer.after(sequence, slot, token + 1)[1:])
    assert not steps[1::2].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_vllm_prefill(one_chip, dtype):
    layer, buffer = Layer(140, 70, 70, dtype=dtype), torch.empty(300, 2, 128, dtype=torch.bfloat16)
    snapshots = torch.zeros(3, 2, 128, 128, dtype=dtype)
    o, final = vllm.chunk_gated_delta_rule(
        **layer.vectors, g=layer.g, beta=layer.beta, initial_state=layer.pool[:3],
        output_final_state=True, cu_seqlens=layer.starts, chunk_indices=torch.zeros(7, 2),
        chunk_offsets=torch.zeros(4), core_attn_out=buffer, checkpoint_state=snapshots,
        checkpoint_offsets=int32(128, 0, 65),
    )  # fmt: skip
    assert o.data_ptr() == buffer.data_ptr() and not snapshots[1:].any()
    for sequence in range(3):
        layer.check(o, sequence, sequence, final[sequence])
    assert_gdn([snapshots[0]], layer.after(0, 0, 128)[1:])
    layer.assert_only_changed()


@pytest.mark.parametrize(("dtype", "in_place"), [(torch.float32, False), (torch.bfloat16, True)])
def test_sglang_prefill(one_chip, dtype, in_place):
    layer, snapshots = Layer(70, 20, 9, dtype=dtype), torch.zeros(3, 2, 128, 128)
    o, _, _ = sglang.chunk_gated_delta_rule(
        **layer.vectors, g=layer.g, beta=layer.beta, initial_state=layer.pool,
        initial_state_indices=int32(6, 0, 3), cu_seqlens=layer.starts, inplace_update=in_place,
        track_state=snapshots, track_chunk_idx=int32(1, 0, -1),
    )  # fmt: skip
    for sequence, slot in enumerate([6, 0, 3]):
        layer.check(o, sequence, slot, layer.pool[slot] if in_place else None)
    assert_gdn([snapshots[0]], layer.after(0, 6, 64)[1:])
    assert torch.equal(snapshots[1], layer.before[0].float()) and not snapshots[2].any()
    layer.assert_only_changed(*[6, 0, 3] if in_place else [])


@pytest.mark.parametrize(
    ("decode", "slots", "options", "error", "message"),
    [
        (vllm_gating, int32(1, 8), {}, ValueError, r"ssm_state_indices\[1\] = 8"),
        (vllm_gating, int32(1, 1), {}, ValueError, "repeats"),
        (vllm_gating, int32(1), {}, ValueError, "ssm_state_indices has shape"),
        (vllm_gating, int32([1], [2]), {}, ValueError, "the width of ssm_state_indices = 1"),
        (vllm_gating, None, {}, ValueError, r"lockstep\.fla"),
        (vllm_gating, int32(1, 2), {"is_kda": True}, NotImplementedError, "is_kda"),
        (vllm_gating, int32(1, 2), {"beta_scale": 3}, NotImplementedError, "beta_scale"),
        (vllm_gating, int32(1, 2), {"inplace_final_state": False}, NotImplementedError, "inplace"),
        (vllm_recurrent, int32(1, 2), {"output_final_state": True}, TypeError, "output_final"),
        (sglang_gating, int32(1, -2), {}, ValueError, r"initial_state_indices\[1\] = -2"),
        (sglang_gating, int32(1, 2), {"cache_ring": True}, NotImplementedError, "cache_ring"),
        (sglang_gating, int32(1, 2), {"retrieve_parent_token": 1}, NotImplementedError, "tree"),
    ],
)
def test_refusals_leave_the_pool_alone(one_chip, decode, slots, options, error, message):
    layer = Layer(2, 1)
    with pytest.raises(error, match=message):
        decode(layer, slots, **options)
    layer.assert_only_changed()


@pytest.mark.parametrize("shape", [(2, 2, 128, 64), (3, 2, 128, 128)])
def test_a_track_state_that_does_not_fit_leaves_the_pool_alone(one_chip, shape):
    layer = Layer(5, 3)
    with pytest.raises(ValueError, match="track_state has shape"):
        sglang.chunk_gated_delta_rule(
            **layer.vectors, g=layer.g, beta=layer.beta, initial_state=layer.pool,
            initial_state_indices=int32(1, 2), cu_seqlens=layer.starts,
            track_state=torch.zeros(shape), track_chunk_idx=int32(*[0] * shape[0]),
        )  # fmt: skip
    layer.assert_only_changed()


def test_a_transposed_view_of_a_pool_is_refused(one_chip):
    layer = Layer(1)
    layer.pool = layer.pool.mT
    with pytest.raises(ValueError, match="initial_state has strides"):
        vllm_gating(layer, int32(1))
