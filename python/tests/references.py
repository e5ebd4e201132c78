"""The operators' mathematics in float64, and the errors that the kernels may have."""

import itertools
import math

import torch
import torch.nn.functional as F

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6])


def int32(*entries):
    return torch.tensor(entries, dtype=torch.int32)


def starts_of(lengths):
    return int32(0, *itertools.accumulate(lengths))


def integers(*shape, dtype=torch.bfloat16):
    """With these and scales that are powers of two, every product is exact."""
    return torch.randint(-3, 4, shape).to(dtype)


def powers(*shape):
    return 2.0 ** torch.randint(-2, 3, shape)


def mxfp4(*shape):
    """Gives the values, their packed codes, and their scales as bytes."""
    codes, scales = torch.randint(16, shape), powers(*shape[:-1], shape[-1] // 32)
    packed = (codes[..., ::2] + 16 * codes[..., 1::2]).byte()
    return E2M1[codes] * scales.repeat_interleave(32, -1), packed, (scales.log2() + 127).byte()


def qkv(q_len, kv_len, dtype=torch.bfloat16, dim=64, v_dim=None):
    shapes = (q_len, 4, dim), (kv_len, 2, dim), (kv_len, 2, v_dim or dim)
    return [torch.randn(shape).to(dtype) for shape in shapes]


def rotated(x, positions, scale, theta):
    half = x.shape[-1] // 2
    speeds = theta ** (-torch.arange(half, dtype=torch.float64) / half)
    angles = positions.double()[:, None, None] / scale * speeds
    turned = torch.complex(*x.double().split(half, -1)) * torch.exp(1j * angles)
    return torch.cat([turned.real, turned.imag], -1).to(x.dtype)


def attention(
    q, k, v, causal=False, scale=None, left=-1, right=-1, cap=0, mask=None, alibi=False,
    slopes=None, sinks=None,
):  # fmt: skip
    """Gives o, the natural LSE, and the weighted mean of |v|, which scales rounding errors."""
    k, v = (x.double().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    logits = torch.einsum("ihd,jhd->hij", q.double(), k) * (scale or q.shape[-1] ** -0.5)
    distance = torch.arange(len(k)) - torch.arange(len(q))[:, None]
    if alibi:
        logits += 2.0 ** (-2 * torch.arange(1, 5))[:, None, None] * distance
    if cap:
        logits = cap * torch.tanh(logits / cap)
    distance -= len(k) - len(q)
    if slopes is not None:
        logits -= slopes.double()[:, None, None] * distance.abs()
    keep = mask if mask is not None else (distance <= 0) | (not causal)
    keep = keep & ((distance >= -left) | (left < 0)) & ((distance <= right) | (right < 0))
    logits = logits.masked_fill(~keep, -math.inf)
    lse = logits.logsumexp(-1)
    if sinks is not None:
        lse = lse.logaddexp(sinks.double()[:, None])
    weights = (logits - lse[..., None]).exp().nan_to_num()
    o, size = (torch.einsum("hij,jhd->ihd", weights, x) for x in (v, v.abs()))
    return o, lse.T, size


def batch_attention(q, k, v, q_lens, kv_lens, **options):
    parts = zip(q.split(q_lens), k.split(kv_lens), v.split(kv_lens), strict=True)
    results = zip(*(attention(*part, **options) for part in parts), strict=True)
    return tuple(torch.cat(each) for each in results)


def assert_attention(o, lse, expected, dtype=torch.bfloat16):
    # The weights and the output are each rounded once, by at most half of eps.
    assert o.shape == expected[0].shape
    assert ((o.double() - expected[0]).abs() <= torch.finfo(dtype).eps * expected[2]).all()
    if lse is not None:
        torch.testing.assert_close(lse, expected[1].float(), atol=2e-3, rtol=0)


def paged(lengths, page_size, *tensors):
    """Scatters the requests' tokens over pages. Gives the block table, and each tensor's pool."""
    counts = [-(-length // page_size) for length in lengths]
    free = torch.randperm(sum(counts) + 2).int()[2:].split(counts)
    table = torch.full((len(lengths), max(counts) + 1), -1, dtype=torch.int32)
    pools = [torch.full((sum(counts) + 2, page_size, *x.shape[1:]), math.nan) for x in tensors]
    for row, pages in enumerate(free):
        table[row, : len(pages)] = pages
        places = torch.arange(lengths[row])
        for pool, x in zip(pools, tensors, strict=True):
            pool[pages[places // page_size], places % page_size] = x.split(lengths)[row].float()
    return table, *(pool.to(x.dtype) for pool, x in zip(pools, tensors, strict=True))


def page_lists(table, lengths, page_size):
    """kv_indptr, the pages, and the lengths of the last ones."""
    return (
        starts_of((table >= 0).sum(1).tolist()),
        table[table >= 0],
        (int32(*lengths) - 1) % page_size + 1,
    )


def gdn_inputs(batch, tokens, dtype=torch.bfloat16, key_dim=64):
    q, k = F.normalize(torch.randn(2, batch, tokens, 1, key_dim), dim=-1).to(dtype)
    v = torch.randn(batch, tokens, 2, 128).to(dtype)
    g = -0.05 * torch.rand(batch, tokens, 2)
    return q, k, v, g, torch.rand(batch, tokens, 2).to(dtype)


def recurrence(tensors, state=None, scale=None):
    """Gives o and the last state, which is [batch, heads, key, value]."""
    q, k, v, g, beta = (x.double() for x in tensors)
    q, k = (x.expand(-1, -1, 2, -1) for x in (q, k))
    state = (torch.zeros(len(q), 2, q.shape[3], 128) if state is None else state).double()
    o = torch.empty_like(v)
    for t in range(q.shape[1]):
        state = state * g[:, t, :, None, None].exp()
        change = beta[:, t, :, None] * (v[:, t] - torch.einsum("bhk,bhkv->bhv", k[:, t], state))
        state = state + k[:, t, :, :, None] * change[:, :, None]
        o[:, t] = (scale or q.shape[3] ** -0.5) * torch.einsum("bhk,bhkv->bhv", q[:, t], state)
    return o, state


def assert_gdn(results, expected):
    """At flash-linear-attention's own tolerance."""
    for result, exact in zip(results, expected, strict=True):
        assert result.shape == exact.shape
        assert (result - exact).norm() <= 0.005 * exact.norm()
