"""Attention, with the arguments of FlashInfer and of flash-attn."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, Literal

from ._abi import Numerics, header, numerics_code, type_code
from ._arrays import Array, check, check_rank, dtype_name, empty, namespace
from ._dispatch import dispatch, refuse
from ._indices import check_block_table, check_bound, checked_lengths, is_on_cpu
from ._launch import launch
from ._registry import custom_op
from ._views import View, heads, readable, view


def single_prefill_with_kv_cache(
    q: Array,
    k: Array,
    v: Array,
    scale_q: None = None,
    scale_k: None = None,
    scale_v: None = None,
    o_dtype: Any = None,
    custom_mask: Array | None = None,
    packed_custom_mask: Array | None = None,
    causal: bool = False,
    kv_layout: Literal["NHD", "HND"] = "NHD",
    pos_encoding_mode: Literal["NONE", "ROPE_LLAMA", "ALIBI"] = "NONE",
    use_fp16_qk_reduction: bool = False,
    sm_scale: float | None = None,
    window_left: int = -1,
    logits_soft_cap: float | None = None,
    rope_scale: float | None = None,
    rope_theta: float | None = None,
    backend: str = "auto",
    return_lse: bool = False,
    kv_cache_sf: None = None,
    k_scale: float | None = None,
    v_scale: float | None = None,
    *,
    numerics: Numerics = "fast",
    stream: int | None = None,
) -> Array | tuple[Array, Array]:
    """Attention for one request, as in FlashInfer.

    q is [q_len, q_heads, dim]. k and v are [kv_len, kv_heads, dim], or with "HND",
    [kv_heads, kv_len, dim]. Gives o, and with `return_lse` also the LSE, [q_len, q_heads], in base
    2. A custom mask takes the place of `causal`.
    """
    refuse(
        "it belongs to fp8 queries or an fp4 cache",
        scale_q=scale_q is not None,
        scale_k=scale_k is not None,
        scale_v=scale_v is not None,
        kv_cache_sf=kv_cache_sf is not None,
    )
    refuse("q.k is always summed in f32", use_fp16_qk_reduction=use_fp16_qk_reduction)
    refuse('there is only "auto"', backend=backend != "auto")
    refuse(
        "as a tensor, reading it would wait for the device; pass a float",
        k_scale=not isinstance(k_scale, (numbers.Real, type(None))),
        v_scale=not isinstance(v_scale, (numbers.Real, type(None))),
    )
    if kv_layout not in ("NHD", "HND"):
        raise ValueError(f"kv_layout = {kv_layout!r} is neither NHD nor HND")
    if pos_encoding_mode not in ("NONE", "ROPE_LLAMA", "ALIBI"):
        raise ValueError(
            f"pos_encoding_mode = {pos_encoding_mode!r} is not NONE, ROPE_LLAMA or ALIBI"
        )
    has_rope_options = rope_scale not in (None, 1) or rope_theta not in (None, 1e4)
    if has_rope_options and pos_encoding_mode != "ROPE_LLAMA":
        raise ValueError('rope_scale and rope_theta need pos_encoding_mode = "ROPE_LLAMA"')
    if custom_mask is not None and packed_custom_mask is not None:
        raise ValueError("give custom_mask or packed_custom_mask, not both")
    soft_cap = max(logits_soft_cap or 0.0, 0.0)
    refuse(
        "with ALIBI, FlashInfer scales the capped logits twice",
        logits_soft_cap=soft_cap > 0 and pos_encoding_mode == "ALIBI",
    )
    o, lse = dispatch(
        run_single_prefill, stream, q, k, v,
        None if o_dtype is None else dtype_name(o_dtype), bool(return_lse), custom_mask,
        packed_custom_mask, bool(causal), kv_layout == "HND", pos_encoding_mode, sm_scale,
        window_left, soft_cap, rope_scale, rope_theta, 1.0 if k_scale is None else k_scale,
        1.0 if v_scale is None else v_scale, numerics,
    )  # fmt: skip
    return (o, lse) if return_lse else o


def flash_attn_varlen_func(
    q: Array,
    k: Array,
    v: Array,
    cu_seqlens_q: Array,
    cu_seqlens_k: Array,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Array | None = None,
    *,
    numerics: Numerics = "fast",
    stream: int | None = None,
) -> Array | tuple[Array, Array, Array]:
    """Attention for sequences that lie end to end, as in flash-attn.

    q, k and v are [tokens, heads, dim]; with `block_table`, k and v are
    [pages, page_size, heads, dim]. Gives o, and with `return_attn_probs` also the natural LSE,
    [heads, tokens], and an empty dropout mask. Every call is `deterministic`.
    """
    refuse("these kernels are for inference", dropout_p=dropout_p != 0)
    refuse("only the C and C++ interfaces take them", alibi_slopes=alibi_slopes is not None)
    left, right = window_size
    refuse(
        "its right side must be 0, or hide no key",
        window_size=not causal and 0 < right < max_seqlen_k,
    )
    o, lse, dropout_mask = dispatch(
        run_varlen_attention, stream, q, k, v, bool(return_attn_probs),
        cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, block_table, softmax_scale,
        bool(causal) or right == 0, max(left, -1), max(softcap, 0.0), numerics,
    )  # fmt: skip
    return (o, lse, dropout_mask) if return_attn_probs else o


@dataclass
class _Tensors:
    """The last axes of each are tokens, heads and channels. lse has no channels."""

    q: View
    k: View
    v: View
    o: View
    lse: View | None

    def __post_init__(self) -> None:
        dim = self.q.shape[-1]
        if self.k.shape[-1] != dim:
            raise ValueError(f"k has {self.k.shape[-1]} channels, but q has {dim}")
        if self.v.shape[:-1] != self.k.shape[:-1] or self.v.dtype != self.k.dtype:
            raise ValueError(
                f"v is {self.v.dtype} with {self.v.shape[:-1]} tokens and heads, but k is "
                f"{self.k.dtype} with {self.k.shape[:-1]}"
            )

    @property
    def is_mha(self) -> bool:
        return self.q.shape[-1] != self.v.shape[-1]

    def shared_fields(self) -> dict[str, Any]:
        return {
            "q_heads": self.q.shape[-2],
            "kv_heads": self.k.shape[-2],
            "output_type": type_code("o", self.o.dtype),
            "q": heads(self.q),
            "k": heads(self.k),
            "v": heads(self.v),
            "o": heads(self.o),
            "lse": self.lse and heads(self.lse, has_channels=False),
        }

    def prefill_args(self, **fields: Any) -> Any:
        return header.lockstep_prefill_args(
            head_dim=self.q.shape[-1],
            total_q=self.q.shape[0],
            total_kv=0 if fields.get("page_table") else self.k.shape[0],
            q_type=type_code("q", self.q.dtype),
            kv_type=type_code("k", self.k.dtype),
            **self.shared_fields(),
            **fields,
        )

    def mha_args(self, **fields: Any) -> Any:
        check("k", self.k.array, self.k.array.shape, self.q.dtype)
        return header.lockstep_mha_args(
            qk_dim=self.q.shape[-1],
            v_dim=self.v.shape[-1],
            input_type=type_code("q", self.q.dtype),
            **self.shared_fields(),
            **fields,
        )


def _swap_first_axes(tensor: View) -> None:
    tensor.shape = (tensor.shape[1], tensor.shape[0], *tensor.shape[2:])
    tensor.strides = (tensor.strides[1], tensor.strides[0], *tensor.strides[2:])


def _inputs(q: Array, k: Array, v: Array, stream: int | None) -> tuple[View, View, View]:
    return (
        readable("q", q, stream, View.has_rows),
        readable("k", k, stream, View.has_rows),
        readable("v", v, stream, View.has_rows),
    )


_ONLY_EQUAL_WIDTHS = "it needs as many channels in v as in q"


def _pack_bits(mask: Array) -> Array:
    xp = namespace(mask)
    count = math.prod(mask.shape)
    bits = xp.zeros((-(-count // 8) * 8,), dtype=xp.uint8, device=mask.device)
    bits[:count] = xp.reshape(mask, (count,))
    places = xp.arange(8, dtype=xp.uint8, device=mask.device)
    return xp.sum(xp.reshape(bits, (bits.shape[0] // 8, 8)) << places, axis=1, dtype=xp.uint8)


def single_prefill_outputs(
    q: Array, k: Array, v: Array, o_dtype: str | None, return_lse: bool, *_: Any
) -> tuple[Array, Array]:
    for name, tensor in (("q", q), ("k", k), ("v", v)):
        check_rank(name, tensor, "tokens", "heads", "channels")
    o = empty(q, (*q.shape[:2], v.shape[2]), o_dtype)
    return o, empty(q, q.shape[:2] if return_lse else (0,), "float32")


@custom_op(
    single_prefill_outputs,
    "(Tensor q, Tensor k, Tensor v, str? o_dtype, bool return_lse, Tensor? custom_mask,"
    " Tensor? packed_custom_mask, bool causal, bool is_head_major, str pos_encoding_mode,"
    " float? sm_scale, SymInt window_left, float logits_soft_cap, float? rope_scale,"
    " float? rope_theta, float k_scale, float v_scale, str numerics) -> (Tensor, Tensor)",
)
def run_single_prefill(
    q: Array, k: Array, v: Array, o_dtype: str | None, return_lse: bool, custom_mask: Array | None,
    packed_custom_mask: Array | None, causal: bool, is_head_major: bool, pos_encoding_mode: str,
    sm_scale: float | None, window_left: int, logits_soft_cap: float, rope_scale: float | None,
    rope_theta: float | None, k_scale: float, v_scale: float, numerics: str,
    stream: int | None = None,
) -> tuple[Array, Array]:  # fmt: skip
    o, lse = single_prefill_outputs(q, k, v, o_dtype, return_lse)
    t = _Tensors(
        *_inputs(q, k, v, stream),
        view("o", o, stream),
        view("lse", lse, stream) if return_lse else None,
    )
    if is_head_major:
        _swap_first_axes(t.k)
        _swap_first_axes(t.v)
    q_len, kv_len = t.q.shape[0], t.k.shape[0]

    mask = None
    if custom_mask is not None:
        check("custom_mask", custom_mask, (q_len, kv_len), "bool")
        mask = view("custom_mask", _pack_bits(custom_mask), stream)
    elif packed_custom_mask is not None:
        check("packed_custom_mask", packed_custom_mask, (-(-q_len * kv_len // 8),), "uint8")
        mask = readable("packed_custom_mask", packed_custom_mask, stream, View.is_dense)
    elif causal and q_len > kv_len:
        raise ValueError(f"a causal request has {q_len} queries, but only {kv_len} keys")

    options = {
        "lse_base": header.LOCKSTEP_BASE_2,
        "causal": causal,
        "numerics": numerics_code(numerics),
    }
    with launch(stream, [t.q, t.k, t.v, mask], [t.o, t.lse]) as device:
        if t.is_mha:
            refuse(
                _ONLY_EQUAL_WIDTHS,
                custom_mask=mask is not None,
                pos_encoding_mode=pos_encoding_mode != "NONE",
                window_left=window_left != -1,
                logits_soft_cap=logits_soft_cap != 0,
                k_scale=k_scale != 1,
                v_scale=v_scale != 1,
            )
            args = t.mha_args(q_len=q_len, kv_len=kv_len, sm_scale=sm_scale, **options)
        else:
            rope = header.lockstep_rope(theta=rope_theta, scale=rope_scale)
            bits = mask and header.lockstep_custom_mask(bits=mask.address, bytes=mask.shape[0])
            args = t.prefill_args(
                sm_scale=sm_scale,
                k_scale=k_scale,
                v_scale=v_scale,
                window_left=window_left,
                custom_mask=bits,
                logits_soft_cap=logits_soft_cap,
                alibi=pos_encoding_mode == "ALIBI",
                rope=rope if pos_encoding_mode == "ROPE_LLAMA" else None,
                **options,
            )
        device.run("mha" if t.is_mha else "prefill", args, args.split)
    return o, lse


def _page_lists(block_table: Array, cu_seqlens: Array, page_size: int) -> tuple[Array, ...]:
    """Closes up the padded rows, without reading any length on the host.

    Gives where each sequence's pages start, the pages, and the slots used in each last page.
    """
    xp = namespace(block_table)
    sequences, width = block_table.shape
    lengths = cu_seqlens[1:] - cu_seqlens[:-1]
    starts = xp.zeros_like(cu_seqlens)
    starts[1:] = xp.cumsum((lengths + page_size - 1) // page_size, axis=0)
    entries = xp.arange(sequences * width, dtype=xp.int32, device=block_table.device)
    rows = xp.clip(xp.searchsorted(starts, entries, side="right") - 1, 0, sequences - 1)
    pages = block_table[rows, xp.clip(entries - starts[rows], 0, width - 1)]
    return starts, pages, (lengths - 1) % page_size + 1


def varlen_attention_outputs(
    q: Array, k: Array, v: Array, return_lse: bool, *_: Any
) -> tuple[Array, Array, Array]:
    check_rank("q", q, "tokens", "heads", "channels")
    tokens, q_heads = q.shape[:2]
    lse = empty(q, (q_heads, tokens) if return_lse else (0,), "float32")
    return empty(q, (tokens, q_heads, v.shape[-1])), lse, empty(q, (0,))


@custom_op(
    varlen_attention_outputs,
    "(Tensor q, Tensor k, Tensor v, bool return_lse, Tensor cu_seqlens_q, Tensor cu_seqlens_k,"
    " SymInt max_seqlen_q, SymInt max_seqlen_k, Tensor? block_table, float? softmax_scale,"
    " bool causal, SymInt window_left, float softcap, str numerics) -> (Tensor, Tensor, Tensor)",
)
def run_varlen_attention(
    q: Array, k: Array, v: Array, return_lse: bool, cu_seqlens_q: Array, cu_seqlens_k: Array,
    max_seqlen_q: int, max_seqlen_k: int, block_table: Array | None, softmax_scale: float | None,
    causal: bool, window_left: int, softcap: float, numerics: str, stream: int | None = None,
) -> tuple[Array, Array, Array]:  # fmt: skip
    kv_axes = ("tokens",) if block_table is None else ("pages", "page_size")
    check_rank("k", k, *kv_axes, "heads", "channels")
    check_rank("v", v, *kv_axes, "heads", "channels")
    check_rank("cu_seqlens_q", cu_seqlens_q, "sequences + 1")
    sequences = max(cu_seqlens_q.shape[0] - 1, 0)
    check("cu_seqlens_q", cu_seqlens_q, (sequences + 1,), "int32")
    check("cu_seqlens_k", cu_seqlens_k, (sequences + 1,), "int32")
    o, lse, dropout_mask = varlen_attention_outputs(q, k, v, return_lse)
    t = _Tensors(
        *_inputs(q, k, v, stream),
        view("o", o, stream),
        view("lse", lse, stream) if return_lse else None,
    )
    if t.lse:
        _swap_first_axes(t.lse)

    if block_table is not None:
        check_rank("block_table", block_table, "sequences", "pages")
        check("block_table", block_table, (sequences, block_table.shape[1]), "int32")
        if k.shape[1] == 0:
            raise ValueError("the pages of k have no slots")
    if is_on_cpu("cu_seqlens_q", cu_seqlens_q, stream):
        lengths = checked_lengths("cu_seqlens_q", cu_seqlens_q, q.shape[0])
        check_bound("cu_seqlens_q", lengths, "max_seqlen_q", max_seqlen_q)
    if is_on_cpu("cu_seqlens_k", cu_seqlens_k, stream):
        tokens = k.shape[0] if block_table is None else None
        lengths = checked_lengths("cu_seqlens_k", cu_seqlens_k, tokens)
        check_bound("cu_seqlens_k", lengths, "max_seqlen_k", max_seqlen_k)
        if block_table is not None and is_on_cpu("block_table", block_table, stream):
            check_block_table(block_table, lengths, *k.shape[:2])

    pages = last_page_len = None
    if block_table is not None:
        cu_seqlens_k, page_list, last = _page_lists(block_table, cu_seqlens_k, k.shape[1])
        pages, last_page_len = view("block_table", page_list, stream), view("last", last, stream)
        max_seqlen_k = min(max_seqlen_k, block_table.shape[1] * k.shape[1])
    q_starts = readable("cu_seqlens_q", cu_seqlens_q, stream, View.is_dense)
    kv_starts = readable("cu_seqlens_k", cu_seqlens_k, stream, View.is_dense)

    options = {
        "sm_scale": softmax_scale,
        "causal": causal,
        "numerics": numerics_code(numerics),
    }
    inputs = [t.q, t.k, t.v, q_starts, kv_starts, pages, last_page_len]
    with launch(stream, inputs, [t.o, t.lse]) as device:
        if t.is_mha:
            refuse(
                _ONLY_EQUAL_WIDTHS,
                block_table=pages is not None,
                window_size=0 <= window_left < max_seqlen_k,
                softcap=softcap != 0,
            )
            packed = header.lockstep_packed_sequences(
                cu_seqlens_q=q_starts.address,
                cu_seqlens_kv=kv_starts.address,
                total_q=t.q.shape[0],
                total_kv=t.k.shape[0],
            )
            args = t.mha_args(
                batch=sequences, q_len=max_seqlen_q, kv_len=max_seqlen_k, packed=packed, **options
            )
        else:
            args = t.prefill_args(
                requests=sequences,
                qo_indptr=q_starts.address,
                kv_indptr=kv_starts.address,
                page_table=pages and last_page_len and _page_table(t.k, pages, last_page_len),
                max_q_len=max_seqlen_q,
                max_kv_len=max_seqlen_k,
                window_left=window_left,
                logits_soft_cap=softcap,
                **options,
            )
        device.run("mha" if t.is_mha else "prefill", args, args.split)
    if return_lse:
        # flash-attn's mark of a query that sees no key.
        lse = namespace(lse).where(lse == -math.inf, -lse, lse)
    return o, lse, dropout_mask


def _page_table(k: View, pages: View, last_page_len: View) -> Any:
    return header.lockstep_page_table(
        pages=k.shape[0],
        page_size=k.shape[1],
        page_indices=pages.address,
        page_indices_size=pages.shape[0],
        last_page_len=last_page_len.address,
    )
