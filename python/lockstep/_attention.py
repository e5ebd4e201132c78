"""Attention, with every option of the library's Prefill, Mha and Mla."""

from __future__ import annotations

import functools
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from ._abi import header, type_code
from ._arrays import Array, dtype_name, empty, namespace
from ._checks import FLOATS, check, check_rank, check_type, refuse
from ._indices import check_paged_lengths, check_used_lengths, checked_lengths
from ._ones import ones
from ._operator import DType, Written, operator
from ._plan import Output, Plan
from ._views import View, heads

_LATENT_VALUE_DIM = 512


def _pack_bits(rows: int, mask: Array) -> Array:
    """Each of the mask's rows starts at a byte."""
    xp = namespace(mask)
    count = math.prod(mask.shape[-2:])
    size = -(-count // 8)
    bits = xp.zeros((rows, size * 8), dtype=xp.uint8, device=mask.device)
    bits[:, :count] = xp.reshape(mask, (rows, count))
    places = xp.arange(8, dtype=xp.uint8, device=mask.device)
    return xp.sum(xp.reshape(bits, (rows * size, 8)) << places, axis=1, dtype=xp.uint8)


def _multiples(count: int, step: int, like: Array) -> Array:
    xp = namespace(like)
    return xp.arange(count, dtype=xp.int32, device=like.device) * step


def _differences(starts: Array) -> Array:
    return starts[1:] - starts[:-1]


def _ranges(starts: Array, lengths: Array | None = None) -> Array:
    """Each request's start and end in turn, so that what lies between two is a request too."""
    bounds = empty(starts, (2 * starts.shape[0] - 2,), "int32")
    bounds[::2] = starts[:-1]
    bounds[1::2] = starts[1:] if lengths is None else starts[:-1] + lengths
    return bounds


def _vector(plan: Plan, array: View | None, entries: int, may_be_longer: bool = False) -> Any:
    """Engines pass the buffers of their largest batch, which may be longer."""
    if array is None:
        return None
    if not (may_be_longer and len(array.shape) == 1 and array.shape[0] > entries):
        check(array.name, array, (entries,))
    return plan.indices(array)


def _per_head(plan: Plan, array: View | None, q_heads: int) -> View | None:
    if array is None:
        return None
    if len(array.shape) == 2 and array.shape[1] == q_heads:
        refuse("all requests share them", **{f"{array.name} by request": array.shape[0] != 1})
    else:
        check(array.name, array, (q_heads,))
    check_type(array.name, array, *FLOATS)
    return plan.readable(array, View.is_dense, "float32")


def _descale(plan: Plan, scale: View | None, requests: int, kv_heads: int) -> Any:
    if scale is None:
        return None
    check_type(scale.name, scale, *FLOATS)
    scale = plan.readable(scale, lambda view: min(view.strides, default=0) >= 0, "float32")
    axes = [(1, 0), (1, 0), *zip(scale.shape, scale.strides, strict=True)]
    steps = []
    for (size, stride), needed in zip(axes[::-1], [kv_heads, requests, *[1] * 64], strict=False):
        is_shared = size == 1 or (stride == 0 and size > 0)
        if not is_shared and size != needed:
            raise ValueError(
                f"{scale.name} has shape {scale.shape}, which does not broadcast to the "
                f"{requests} requests and {kv_heads} KV heads"
            )
        steps.append(0 if is_shared else stride)
    return {"data": scale, "head_stride": steps[0], "request_stride": steps[1]}


@dataclass
class Attention:
    """Attention for one request or a batch. Gives o, and the LSE or None.

    q is [tokens, heads, dim]. k and v are [tokens, KV heads, dim], or in pages
    [pages, page size, KV heads, dim]; pages of one token may lack that axis. Without v, k is
    DeepSeek's latent cache. With 192 and 128 channels, all three may be [batch, tokens, ...].

    The keys of a batch are given in one of four ways:
      kv_indptr                                   they lie end to end
      kv_indptr, kv_lens                          only the first so many of each count
      block_table, and kv_lens or kv_indptr       [requests, width], read in place
      kv_indptr, page_indices, last_page_len      page lists; pages of one token need no lengths

    Otherwise the arguments mean what they do in lockstep_prefill_args.
    """

    q: View
    k: View
    v: View | None
    _: KW_ONLY
    out: Written | None = None
    qo_indptr: View | None = None
    kv_indptr: View | None = None
    kv_lens: View | None = None
    block_table: View | None = None
    page_indices: View | None = None
    last_page_len: View | None = None
    q_descale: View | None = None  # They broadcast to [requests, KV heads].
    k_descale: View | None = None
    v_descale: View | None = None
    o_descale: View | None = None
    sinks: View | None = None
    alibi_slopes: View | None = None
    custom_mask: View | None = None  # bool [q_len, kv_len], or with requests of one size in front.
    packed_mask: View | None = None  # uint8
    mask_indptr: View | None = None
    q_positions: View | None = None
    kv_position_offsets: View | None = None
    max_q_len: int | None = None
    max_kv_len: int | None = None
    causal: bool = False
    window_left: int = -1
    window_right: int = -1
    sm_scale: float | None = None
    q_scale: float | None = None
    k_scale: float | None = None
    v_scale: float | None = None
    logits_soft_cap: float | None = None
    alibi: bool = False
    rope: bool = False
    rope_theta: float | None = None
    rope_scale: float | None = None
    kv_heads_first: bool = False  # k and v have their heads before their tokens.
    out_dtype: DType | None = None
    return_lse: bool = False
    lse_heads_first: bool = False  # [heads, tokens]
    lse_base_2: bool = False
    split_parts: int = 0

    RESULTS: ClassVar[int] = 2
    C_NAMES: ClassVar[dict[str, str]] = {
        "o": "out",
        "output_type": "the output's type",
        "q_type": "q's type",
        "input_type": "q's type",
        "kv_type": "k's type",
        "block_table.entries": "block_table",
        "block_table.kv_lens": "kv_lens",
        "page_table.page_indices": "page_indices",
        "page_table.page_indices_size": "the length of page_indices",
        "page_table.last_page_len": "last_page_len",
        "packed.cu_seqlens_q": "qo_indptr",
        "packed.cu_seqlens_kv": "kv_indptr",
        "packed.total_q": "the tokens of q",
        "packed.total_kv": "the tokens of k",
        "total_q": "the tokens of q",
        "total_kv": "the tokens of k",
        "q_len": "max_q_len",
        "kv_len": "max_kv_len",
        "custom_mask.indptr": "mask_indptr",
        "rope.theta": "rope_theta",
        "rope.scale": "rope_scale",
        "split.parts": "split_parts",
    }

    @property
    def _is_paged(self) -> bool:
        return self.block_table is not None or self.page_indices is not None

    def _output_shape(self) -> tuple[int, ...]:
        return *self.q.shape[:-1], _LATENT_VALUE_DIM if self.v is None else self.v.shape[-1]

    def outputs(self) -> list[Output | None]:
        axes = ["tokens", "heads", "channels"]
        if self.v is not None and len(self.v.shape) == 0:
            check_rank("v", self.v, *axes)
        if len(self.q.shape) != 4 or self.qo_indptr is not None:
            check_rank("q", self.q, *axes)
        shape = self._output_shape()
        dtype = dtype_name(self.q.dtype)
        dtype = self.out_dtype or ("bfloat16" if dtype.startswith("float8") else dtype)
        is_ragged = self.qo_indptr is not None
        lse_shape = (*shape[:-3], shape[-2], shape[-3]) if self.lse_heads_first else shape[:-1]
        return [
            Output("out", shape, dtype, is_ragged) if self.out is None else None,
            Output("lse", lse_shape, "float32", is_ragged) if self.return_lse else None,
        ]

    def _cache(self, plan: Plan, cache: View) -> View:
        """As [pages or sequences,] tokens, heads, channels."""
        rank = len(cache.shape)
        outer = ["pages"] if self._is_paged else ["batch"] * (len(self.q.shape) - 3)
        if not (self._is_paged and rank == 3):
            check_rank(cache.name, cache, *outer, "tokens", "heads", "channels")
        cache = plan.readable(cache, View.has_rows)
        if self._is_paged and rank == 3:
            return cache.arranged(
                (cache.shape[0], 1, *cache.shape[1:]), (cache.strides[0], *cache.strides)
            )
        return cache.swapped(-3, -2) if self.kv_heads_first else cache

    def describe(self, plan: Plan, out: View, lse: View | None) -> None:
        q, k = plan.readable(self.q, View.has_rows), self._cache(plan, self.k)
        v = self.v and self._cache(plan, self.v)
        if k.shape[-1] != q.shape[-1]:
            raise ValueError(f"k has {k.shape[-1]} channels, but q has {q.shape[-1]}")
        if v and (v.shape[:-1] != k.shape[:-1] or v.dtype != k.dtype):
            raise ValueError(
                f"v is {v.dtype} with {v.shape[:-1]} tokens and heads, but k is "
                f"{k.dtype} with {k.shape[:-1]}"
            )
        check("out", out, self._output_shape(), self.out_dtype or out.dtype)
        if not out.has_rows():
            raise ValueError(f"out has strides {out.strides}, but its channels must be contiguous")
        if lse and self.lse_heads_first:
            lse = lse.swapped(-1, -2)
        shared = {
            "q_heads": q.shape[-2],
            "output_type": type_code("out", out.dtype),
            "q": heads(q),
            "o": heads(out),
            "lse": heads(lse, has_channels=False),
            "lse_base": header.LOCKSTEP_BASE_2 if self.lse_base_2 else header.LOCKSTEP_BASE_E,
            "sm_scale": self.sm_scale,
            "causal": self.causal,
            "split": {"parts": self.split_parts, **plan.workspace},
            "numerics": plan.numerics,
        }
        if v and v.shape[-1] != q.shape[-1]:
            self._describe_mha(plan, q, k, v, shared)
            return
        check_rank("q", q, "tokens", "heads", "channels")
        shared |= self._requests(plan, k)
        shared |= self._scales(plan, shared["requests"], k.shape[-2])
        shared |= {
            "total_q": q.shape[0],
            "q_type": type_code("q", q.dtype),
            "kv_type": type_code("k", k.dtype),
        }
        if v:
            self._describe_prefill(plan, k, v, shared)
            return
        self._refuse_options("latent attention is plain or causal")
        if k.shape[-2] != 1:
            raise ValueError(f"k has {k.shape[-2]} heads, but a latent cache has one")
        plan.launch("mla", qk_dim=q.shape[-1], v_dim=out.shape[-1], kv=heads(k), **shared)

    def _requests(self, plan: Plan, k: View) -> dict[str, Any]:
        """The fields that say which tokens and pages belong to which request."""
        fields: dict[str, Any] = {"max_q_len": self.max_q_len, "max_kv_len": self.max_kv_len}
        if self.last_page_len and not self.page_indices:
            raise ValueError("last_page_len needs page_indices")
        if self.qo_indptr is None:
            if self._is_paged or self.kv_indptr or self.kv_lens:
                raise ValueError("a batch's keys need qo_indptr")
            return fields | {"requests": 1}
        check_rank("qo_indptr", self.qo_indptr, "requests + 1")
        requests = max(self.qo_indptr.shape[0] - 1, 0)
        if self.kv_lens and self.block_table:
            check_rank("kv_lens", self.kv_lens, "requests")
            requests = self.kv_lens.shape[0]
        elif self.kv_indptr is None:
            raise ValueError("qo_indptr needs kv_indptr, or block_table and kv_lens")
        if self.kv_lens and not self._is_paged:
            return self._partly_used(plan, requests, k.shape[0])
        fields["requests"] = requests
        fields["qo_indptr"] = _vector(plan, self.qo_indptr, requests + 1, self._is_paged)
        if self.block_table:
            return fields | {"block_table": self._block_table(plan, self.block_table, k, requests)}
        fields["kv_indptr"] = _vector(plan, self.kv_indptr, requests + 1, self._is_paged)
        if self.page_indices:
            fields["page_table"] = self._page_table(plan, self.page_indices, k, requests)
        return fields

    def _partly_used(self, plan: Plan, requests: int, tokens: int) -> dict[str, Any]:
        """The unused keys after each request go to one that has no queries."""
        assert self.qo_indptr and self.kv_indptr and self.kv_lens
        for array, entries in ((self.kv_indptr, requests + 1), (self.kv_lens, requests)):
            check(array.name, plan.integers(array), (entries,))
        scales = (self.q_descale, self.k_descale, self.v_descale, self.o_descale)
        refuse(
            "with kv_lens on ragged keys, nothing else may be given by request",
            descales=any(
                x and len(x.shape) > 1 and x.shape[-2] > 1 and x.strides[-2] for x in scales
            ),
            custom_mask=bool(self.custom_mask or self.packed_mask),
            kv_position_offsets=bool(self.kv_position_offsets),
        )
        check_queries = functools.partial(checked_lengths, "qo_indptr", tokens=self.q.shape[0])
        check_keys = functools.partial(check_used_lengths, tokens=tokens, bound=self.max_kv_len)
        plan.require(check_queries, plan.integers(self.qo_indptr))
        plan.require(check_keys, self.kv_indptr, self.kv_lens)
        shape = (2 * requests,)
        return {
            "requests": max(2 * requests - 1, 0),
            "max_q_len": self.max_q_len,
            "qo_indptr": plan.derive("qo_indptr", shape, "int32", _ranges, self.qo_indptr),
            "kv_indptr": plan.derive(
                "kv_indptr", shape, "int32", _ranges, self.kv_indptr, self.kv_lens
            ),
        }

    def _block_table(self, plan: Plan, table: View, k: View, requests: int) -> dict[str, Any]:
        if self.page_indices:
            raise ValueError("give block_table or page_indices, not both")
        if len(table.shape) != 2 or table.shape[0] < requests:
            raise ValueError(f"block_table has shape {table.shape}, not [{requests}, pages]")
        lengths = self.kv_lens
        if lengths is None:
            starts = self.kv_indptr
            assert starts is not None
            check("kv_indptr", plan.integers(starts), (requests + 1,))
            room = table.shape[1] * k.shape[1]
            plan.require(functools.partial(check_paged_lengths, room, self.max_kv_len), starts)
            lengths = plan.derive("kv_lens", (requests,), starts.dtype, _differences, starts)
        # Rows that overlap, as when one is expanded, are none of the library's.
        if requests > 1 and table.strides[0] < table.shape[1]:
            table = plan.copy(plan.integers(table), "int32")
        table = plan.indices(table)
        return {
            "pages": k.shape[0],
            "page_size": k.shape[1],
            "entries": table,
            "width": table.shape[1],
            "row_stride": table.strides[0] if requests > 1 else 0,
            "kv_lens": plan.indices(lengths),
        }

    def _page_table(self, plan: Plan, pages: View, k: View, requests: int) -> dict[str, Any]:
        check_rank("page_indices", pages, "pages")
        if self.kv_lens:
            raise ValueError("page_indices takes last_page_len, not kv_lens")
        last = _vector(plan, self.last_page_len, requests, may_be_longer=True)
        if last is None and k.shape[1] != 1:
            raise ValueError(f"pages of {k.shape[1]} tokens need last_page_len")
        make_ones = functools.partial(ones, requests)
        return {
            "pages": k.shape[0],
            "page_size": k.shape[1],
            "page_indices": plan.indices(pages),
            "page_indices_size": pages.shape[0],
            "last_page_len": last or plan.derive("", (requests,), "int32", make_ones, self.q),
        }

    def _scales(self, plan: Plan, requests: int, kv_heads: int) -> dict[str, Any]:
        return {
            "q_scale": self.q_scale,
            "k_scale": self.k_scale,
            "v_scale": self.v_scale,
            "q_descale": _descale(plan, self.q_descale, requests, kv_heads),
            "k_descale": _descale(plan, self.k_descale, requests, kv_heads),
            "v_descale": _descale(plan, self.v_descale, requests, kv_heads),
        }

    def _mask(self, plan: Plan, k: View, requests: int) -> dict[str, Any] | None:
        mask, bits = self.custom_mask, self.packed_mask
        if mask and bits:
            raise ValueError("give custom_mask or packed_mask, not both")
        if self.mask_indptr and not bits:
            raise ValueError("mask_indptr needs packed_mask")
        starts = _vector(plan, self.mask_indptr, requests + 1)
        single = (self.q.shape[0], k.shape[0]) if self.qo_indptr is None else None
        if mask:
            q_len = self.q.shape[0] // max(requests, 1)
            check("custom_mask", mask, single or (requests, q_len, *mask.shape[-1:]), "bool")
            size = -(-math.prod(mask.shape[-2:]) // 8)
            pack = functools.partial(_pack_bits, requests)
            bits = plan.derive("custom_mask", (requests * size,), "uint8", pack, mask)
            if not single:
                make = functools.partial(_multiples, requests + 1, size)
                starts = plan.derive("mask_indptr", (requests + 1,), "int32", make, mask)
        elif bits:
            size = -(-math.prod(single) // 8) if single else math.prod(bits.shape)
            check("packed_mask", bits, (size,), "uint8")
            bits = plan.readable(bits, View.is_dense)
        return {"bits": bits, "bytes": bits.shape[0], "indptr": starts} if bits else None

    def _rope(self, plan: Plan, requests: int) -> dict[str, Any] | None:
        fields = {
            "theta": self.rope_theta,
            "scale": self.rope_scale,
            "q_positions": _vector(plan, self.q_positions, self.q.shape[0]),
            "kv_position_offsets": _vector(plan, self.kv_position_offsets, requests),
        }
        if not self.rope and any(value is not None for value in fields.values()):
            raise ValueError("rope_theta, rope_scale and positions need rope")
        return fields if self.rope else None

    def _describe_prefill(self, plan: Plan, k: View, v: View, shared: dict[str, Any]) -> None:
        requests, q_heads = shared["requests"], shared["q_heads"]
        plan.launch(
            "prefill",
            kv_heads=k.shape[-2],
            head_dim=k.shape[-1],
            total_kv=0 if self._is_paged else k.shape[0],
            k=heads(k),
            v=heads(v),
            window_left=self.window_left,
            window_right=self.window_right,
            custom_mask=self._mask(plan, k, requests),
            logits_soft_cap=self.logits_soft_cap,
            alibi=self.alibi,
            alibi_slopes=_per_head(plan, self.alibi_slopes, q_heads),
            rope=self._rope(plan, requests),
            sinks=_per_head(plan, self.sinks, q_heads),
            o_descale=_descale(plan, self.o_descale, requests, k.shape[-2]),
            **shared,
        )

    def _refuse_options(self, reason: str) -> None:
        """Those that only Prefill has. A window that hides nothing is none."""
        longest = self.max_kv_len or (math.inf if self._is_paged else max(self.k.shape[:-1]))
        has_right = not self.causal and 0 <= self.window_right < (self.max_q_len or math.inf)
        refuse(
            reason,
            window_left=0 <= self.window_left < longest,
            window_right=has_right,
            custom_mask=bool(self.custom_mask or self.packed_mask or self.mask_indptr),
            logits_soft_cap=bool(self.logits_soft_cap),
            alibi=self.alibi,
            alibi_slopes=bool(self.alibi_slopes),
            rope=self.rope or bool(self.q_positions or self.kv_position_offsets),
            rope_theta=self.rope_theta is not None,
            rope_scale=self.rope_scale is not None,
            sinks=bool(self.sinks),
            o_descale=bool(self.o_descale),
        )

    def _describe_mha(self, plan: Plan, q: View, k: View, v: View, shared: dict[str, Any]) -> None:
        reason = "it needs as many channels in v as in q"
        self._refuse_options(reason)
        refuse(
            reason,
            block_table=bool(self.block_table),
            page_indices=bool(self.page_indices),
            **{f"{x}_scale": getattr(self, f"{x}_scale") not in (None, 1) for x in "qkv"},
            **{f"{x}_descale": bool(getattr(self, f"{x}_descale")) for x in "qkv"},
        )
        check_type("k", k, q.dtype)
        if k.shape[:-3] != q.shape[:-3]:
            raise ValueError(f"k has a batch of {k.shape[0]}, but q of {q.shape[0]}")
        requests = self._requests(plan, k)
        q_len, kv_len, batch = q.shape[-3], k.shape[-3], math.prod(q.shape[:-3])
        packed = None
        if self.qo_indptr:
            packed = {
                "cu_seqlens_q": requests["qo_indptr"],
                "cu_seqlens_kv": requests["kv_indptr"],
                "total_q": q_len,
                "total_kv": kv_len,
            }
            batch = requests["requests"]
            q_len = q_len if self.max_q_len is None else self.max_q_len
            kv_len = kv_len if requests.get("max_kv_len") is None else requests["max_kv_len"]
        plan.launch(
            "mha",
            batch=batch,
            kv_heads=k.shape[-2],
            qk_dim=q.shape[-1],
            v_dim=v.shape[-1],
            q_len=q_len,
            kv_len=kv_len,
            packed=packed,
            input_type=type_code("q", q.dtype),
            k=heads(k),
            v=heads(v),
            **shared,
        )


ATTENTION = operator("attention", Attention)
