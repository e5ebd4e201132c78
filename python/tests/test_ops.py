"""What only lockstep.ops offers."""

import math

import lockstep
import pytest
import torch
from lockstep import ops
from references import (
    assert_attention,
    assert_gdn,
    attention,
    batch_attention,
    gdn_inputs,
    int32,
    integers,
    mxfp4,
    paged,
    qkv,
    recurrence,
    rotated,
    starts_of,
)


def test_ragged_masks_and_rope_positions(one_chip):
    q, k, v = qkv(6, 16)
    masks, q_at = torch.rand(2, 3, 8) < 0.7, torch.randint(99, (6,))
    packed = (masks.view(6, 8).long() << torch.arange(8)).sum(1).byte()
    kv_at = torch.cat([torch.arange(8) + 5, torch.arange(8) + 40])
    parts = rotated(q, q_at, 1, 1e4).split(3), rotated(k, kv_at, 1, 1e4).split(8), v.split(8)
    expected = [attention(*each, mask=mask) for *each, mask in zip(*parts, masks, strict=True)]
    for options in ({"custom_mask": masks}, {"packed_mask": packed, "mask_indptr": int32(0, 3, 6)}):
        o, lse = ops.attention(
            q, k, v, qo_indptr=int32(0, 3, 6), kv_indptr=int32(0, 8, 16), rope=True,
            q_positions=q_at, kv_position_offsets=int32(5, 40), return_lse=True, **options,
        )  # fmt: skip
        assert_attention(o, lse, [torch.cat(each) for each in zip(*expected, strict=True)])


def test_a_dense_batch_of_deepseek_prompts(one_chip):
    q, k, v = qkv(10, 24, dim=192, v_dim=128)
    o, lse = ops.attention(
        *(x.unflatten(0, (2, -1)) for x in (q, k, v)), causal=True, return_lse=True
    )
    expected = batch_attention(q, k, v, [5, 5], [12, 12], causal=True)
    assert_attention(o.flatten(0, 1), lse.flatten(0, 1), expected)


def test_latent_attention_on_a_block_table_in_parts(one_chip):
    q, kv = torch.randn(2, 8, 576).bfloat16(), torch.randn(300, 1, 576).bfloat16()
    table, cache = paged([260, 40], 16, kv)
    batch = {"qo_indptr": int32(0, 1, 2), "kv_lens": int32(260, 40), "block_table": table}
    o, _ = ops.attention(q, cache, None, split_parts=3, **batch)
    assert_attention(o, None, batch_attention(q, kv, kv[..., :512], [1, 1], [260, 40]))
    assert (
        lockstep.query(ops.attention, q, cache, None, split_parts=1, **batch).workspace_bytes == 0
    )
    with pytest.raises(NotImplementedError, match="sinks"):
        ops.attention(q, cache, None, sinks=torch.ones(8), **batch)


def test_merge_attention(one_chip):
    q, k, v = qkv(5, 30)
    parts = [attention(q, *each) for each in zip(k.split(10), v.split(10), strict=True)]
    o, lse, _ = (torch.stack(each).float() for each in zip(*parts, strict=True))
    lse /= math.log(2)
    merged, merged_lse = ops.merge_attention(o[:2], lse[:2], return_lse=True, lse_base_2=True)
    ops.merge_attention(
        o[2:], lse[2:], out=merged, out_lse=merged_lse, accumulate=True, lse_base_2=True
    )
    expected = attention(q, k, v)
    torch.testing.assert_close(
        (merged, merged_lse * math.log(2)), [x.float() for x in expected[:2]]
    )


def test_preshuffled_operands(one_chip):
    x, weight = integers(32, 64), integers(48, 64)
    shuffled, expected = ops.preshuffle(weight, 16, 8), (x.float() @ weight.float().T).bfloat16()
    assert torch.equal(shuffled.flatten(), weight.view(3, 16, 8, 8).transpose(1, 2).flatten())
    assert torch.equal(ops.linear(x, shuffled, weight_tiles=(16, 8)), expected)
    a, b = ops.preshuffle(x, 32, 16), ops.preshuffle(weight.T, 16, 32, k_is_row=True)
    assert torch.equal(ops.gemm(a, b, a_tiles=[32, 16], b_tiles=(16, 32)), expected)


def test_tiled_scales(one_chip):
    (x, a, a_scale), (weight, b, b_scale) = mxfp4(32, 256), mxfp4(64, 256)
    a_scale, b_scale = (
        s.view(-1, 32, 2, 4).transpose(1, 2).reshape(-1, 8) for s in (a_scale, b_scale)
    )
    orders = {"a_scale_order": "tiled_32x4", "b_scale_order": "tiled_32x4"}
    assert torch.equal(
        ops.gemm(a, b.T, a_scale, b_scale, out_dtype="float32", **orders), x @ weight.T
    )


def test_choices_of_gemm(one_chip):
    a, b, bias = integers(2, 8, 512), integers(16, 512).T, integers(2, 16)
    y = ops.gemm(a, b, bias=bias, split_k=2, instruction=(16, 16, 32), out_dtype="float32")
    assert torch.equal(y, a.float() @ b.float() + bias[:, None])
    assert lockstep.query(ops.gemm, a, b, split_k=2).workspace_bytes > 0
    with pytest.raises(NotImplementedError, match="k_pack 7"):
        ops.gemm(a, b, k_pack=7)


def test_tile_copy(one_chip):
    source = torch.randn(9, 40)[:, 3:30]
    assert torch.equal(ops.tile_copy(source), source)


def test_choices_of_the_gated_delta_rule(one_chip):
    tensors = gdn_inputs(1, 140)
    options = {"state_v_first": False, "output_final_state": True, "value_slice": 32}
    assert_gdn(ops.gated_delta_rule(*tensors, **options), recurrence(tensors))
    whole, split = (
        lockstep.query(ops.gated_delta_rule, *tensors, segment_tokens=tokens, **options)
        for tokens in (192, 64)
    )
    assert split.workspace_bytes > whole.workspace_bytes
    assert_gdn(ops.gated_delta_rule(*tensors, segment_tokens=64, **options), recurrence(tensors))


def test_scan(one_chip):
    _, k, u, g, _ = gdn_inputs(1, 80)
    w, initial = (torch.randn(1, 80, 2, 64) / 64).bfloat16(), torch.randn(2, 2, 64, 128)
    chunks = [slice(0, 64), slice(64, 70), slice(70, 80)]
    g = torch.cat([g[:, chunk].cumsum(1) for chunk in chunks], 1)
    h, v_new, final, firsts = ops.gated_delta_scan(
        k, w, u, g / math.log(2), state_v_first=False, cu_seqlens=starts_of([70, 10]).long(),
        initial_state=initial, output_final_state=True, g_base_2=True,
    )  # fmt: skip
    assert firsts.tolist() == [0, 2, 3]
    states = list(initial.double())
    for index, (sequence, chunk) in enumerate(zip([0, 0, 1], chunks, strict=True)):
        state, gates = states[sequence], g[0, chunk].double()
        new = u[0, chunk] - torch.einsum("thk,hkv->thv", w[0, chunk].double(), state)
        assert_gdn([h[index], v_new[0, chunk]], [state, new])
        change = torch.einsum(
            "tk,thv->hkv", k[0, chunk, 0].double(), new * (gates[-1] - gates).exp()[..., None]
        )
        states[sequence] = state * gates[-1].exp()[:, None, None] + change
    assert_gdn([final], [torch.stack(states)])
