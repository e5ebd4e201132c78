"""Flash attention's forward pass over [batch, token, head, channel], and configurations to try."""

import math
from typing import NamedTuple

import triton
import triton.language as tl

from tools.triton.variant import FLOAT, INT, Variant, pointer

LOG2_E = tl.constexpr(math.log2(math.e))
XCDS = tl.constexpr(8)


@triton.jit
def _load_rows(at: tl.tensor, inside: tl.tensor, masked: tl.constexpr) -> tl.tensor:
    return tl.load(at, mask=inside[:, None], other=0) if masked else tl.load(at)


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    lse: tl.tensor,
    page_table: tl.tensor,
    scale: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    heads: tl.tensor,
    kv_heads: tl.tensor,
    d_qk: tl.constexpr,
    d_v: tl.constexpr,
    causal: tl.constexpr,
    block_m: tl.constexpr,
    block_n: tl.constexpr,
    page_size: tl.constexpr,
) -> None:
    tl.assume(heads > 0)
    tl.assume(kv_heads > 0)
    group = heads // kv_heads
    request = tl.program_id(2)
    head = tl.program_id(0)
    if heads % XCDS == 0:  # Heads that share keys then share an L2 cache.
        head = head % XCDS * (heads // XCDS) + head // XCDS
    kv_head = head // group
    first_row = (tl.num_programs(1) - 1 - tl.program_id(1)) * block_m  # The longest first.
    rows = first_row + tl.arange(0, block_m)
    q_rows = (request * queries + rows) * heads + head
    first_kv_row = request * keys * kv_heads + kv_head

    # A tile's width is a power of two, so 192 channels are taken as 128 and 64.
    channels = tl.arange(0, d_v)[None, :]
    q_at = q + q_rows[:, None] * d_qk
    q_tile = _load_rows(q_at + channels, rows < queries, True)
    if d_qk > d_v:
        more_channels = d_v + tl.arange(0, d_qk - d_v)[None, :]
        q_more = _load_rows(q_at + more_channels, rows < queries, True)

    if causal:
        seen_by_all = max(0, first_row + keys - queries + 1)
        seen_by_any = min(keys, first_row + block_m + keys - queries)
    else:
        seen_by_all = keys
        seen_by_any = keys
    unmasked = seen_by_all // block_n * block_n

    scale *= LOG2_E
    top = tl.full((block_m,), -1e30, tl.float32)  # Finite, so that a row without keys has no NaN.
    weight = tl.zeros((block_m,), tl.float32)
    total = tl.zeros((block_m, d_v), tl.float32)
    for masked in tl.static_range(2):
        end = seen_by_any if masked else unmasked
        for first in range(unmasked if masked else 0, end, block_n):
            columns = first + tl.arange(0, block_n)
            inside = columns < keys
            if page_size:
                entry = page_table + request * tl.cdiv(keys, page_size) + columns // page_size
                pages = tl.load(entry, mask=inside, other=0) if masked else tl.load(entry)
                kv_rows = ((pages * page_size + columns % page_size) * kv_heads + kv_head)[:, None]
            else:
                kv_rows = (first_kv_row + columns * kv_heads)[:, None]
            k_at = k + kv_rows * d_qk
            scores = tl.dot(q_tile, _load_rows(k_at + channels, inside, masked).T)
            if d_qk > d_v:
                scores = tl.dot(q_more, _load_rows(k_at + more_channels, inside, masked).T, scores)
            if masked:
                keep = inside[None, :]
                if causal:
                    keep = keep & (columns[None, :] <= rows[:, None] + keys - queries)
                scores = tl.where(keep, scores, -math.inf)
            new_top = tl.maximum(top, tl.max(scores, 1) * scale)
            shares = tl.exp2(scores * scale - new_top[:, None])
            fade = tl.exp2(top - new_top)
            top = new_top
            weight = weight * fade + tl.sum(shares, 1)
            v_tile = _load_rows(v + kv_rows * d_v + channels, inside, masked)
            total = tl.dot(shares.to(v_tile.dtype), v_tile, total * fade[:, None])

    total *= tl.where(weight > 0, 1 / weight, 0)[:, None]
    tl.store(
        o + q_rows[:, None] * d_v + channels,
        total.to(o.dtype.element_ty),
        mask=(rows < queries)[:, None],
    )
    tl.store(
        lse + (request * heads + head) * queries + rows,
        (top + tl.log2(weight)) / LOG2_E,
        mask=rows < queries,
    )


class Config(NamedTuple):
    block_m: int
    block_n: int
    warps: int
    stages: int


class Form(NamedTuple):
    d_qk: int
    d_v: int
    causal: bool
    page_size: int = 0


QUICK_FORMS = [Form(128, 128, False), Form(192, 128, True), Form(256, 256, True)]
# Where only vLLM's untuned prefill would be left: wide heads, and on gfx942 pages.
WIDE = Form(256, 256, True)
SWEEP_FORMS = {"gfx942": [WIDE, Form(128, 128, True, 16)], "gfx950": [WIDE], "gfx1250": [WIDE]}

CONFIGS = {
    "gfx942": [Config(128, 64, 4, 1), Config(128, 32, 4, 2)],
    "gfx950": [Config(128, 64, 4, 1), Config(256, 64, 8, 2)],
    "gfx1250": [Config(128, 64, 4, 2), Config(128, 64, 8, 2)],
}


def _load_kernel() -> triton.JITFunction:
    return attention


def _variant(arch: str, form: Form, config: Config) -> Variant:
    return Variant(
        op="attention",
        name=(
            f"attention_{'causal' if form.causal else 'full'}_d{form.d_qk}"
            f"_{config.block_m}x{config.block_n}_w{config.warps}_s{config.stages}"
            + (f"_pages{form.page_size}" if form.page_size else "")
        ),
        arch=arch,
        load_kernel=_load_kernel,
        arguments={
            **dict.fromkeys(["q", "k", "v", "o"], pointer("bf16")),
            **dict.fromkeys(["queries", "keys", "heads", "kv_heads"], INT),
            "lse": pointer("fp32"),
            "page_table": pointer("i32"),
            "scale": FLOAT,
        },
        constants={
            **form._asdict(),
            **dict.fromkeys([] if form.page_size else ["page_table"]),
            "block_m": config.block_m,
            "block_n": config.block_n,
        },
        options={"num_warps": config.warps, "num_stages": config.stages},
    )


def quick_set(arch: str) -> list[Variant]:
    config = Config(64, 32, 4, 1 if arch == "gfx942" else 2)  # Small tiles compile fastest.
    return [_variant(arch, form, config) for form in QUICK_FORMS]


def sweep(arch: str) -> list[Variant]:
    return [_variant(arch, form, config) for form in SWEEP_FORMS[arch] for config in CONFIGS[arch]]
