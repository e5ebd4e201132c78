"""TokenSpeed's Gluon kernels, for gfx950 and gfx1250."""

import functools
import importlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

from tools.triton.calls import SCALE_BLOCK, Attention, Call, Gemm
from tools.triton.capture import Offer, Outputs, pretend_chip
from tools.triton.fake_torch import DATA_TYPES

DISTRIBUTIONS = ["tokenspeed-kernel-amd", "tokenspeed-triton"]
PAGE_SIZE = 64  # The only one that all its paged kernels take.
HALF_TYPES = ("bf16", "f16")


def load(arch: str) -> Any:
    triton = importlib.import_module("tokenspeed_triton")
    pretend_chip(triton, arch)
    return triton


def _module(arch: str, name: str) -> Any:
    return importlib.import_module(f"tokenspeed_kernel_amd.ops.{arch}.{name}")


def _gfx950_gemms(call: Gemm) -> Iterator[Offer]:
    if call.type not in HALF_TYPES or call.output != call.type:
        return
    mm = _module("gfx950", "gemm.fp16.mm")
    launcher = mm.gluon_mm_a16w16_gfx950
    if mm.supports_gluon_mm_a16w16_decode_gfx950(call.m, call.n, call.k):
        launcher = mm.launch_gluon_mm_a16w16_decode_gfx950

    def launch(call: Gemm) -> Outputs:
        c = launcher(*call.operands(), DATA_TYPES[call.output])
        return {} if c is None else {"c": c}

    yield Offer("TokenSpeed's GEMM", launch)


def _block_scaled_gemm(call: Gemm) -> Outputs:
    launcher = _module("gfx1250", "gemm.mxfp8").launch_gluon_mm_fp8_blockscale_gfx1250
    operands = (*call.operands(), *call.block_scales())
    return {"c": launcher(*operands, DATA_TYPES[call.output], block_size=[SCALE_BLOCK] * 2)}


def _gfx1250_gemms(call: Gemm) -> Iterator[Offer]:
    if call.output != "bf16" or call.k % 128:
        return
    if call.type == "bf16":
        mm = _module("gfx1250", "gemm.fp16.mm")

        def launch_flat(call: Gemm) -> Outputs:
            return {"c": mm.gluon_wmma_tdm_dense_gfx1250(*call.operands(), split_k=None)}

        def launch_tall(call: Gemm) -> Outputs:
            with mock.patch.object(mm, "_LARGEM_SHAPES", {(call.k, call.n)}):
                return {"c": mm.gluon_mm_a16w16_largem_gfx1250(*call.operands())}

        if mm.use_gluon_wmma_dense_gfx1250(call.m, call.k, call.n):
            yield Offer("TokenSpeed's GEMM", launch_flat)
        elif call.m >= mm._LARGEM_MIN_M:
            is_listed = mm.use_gluon_largem_gfx1250(call.m, call.k, call.n)
            remark = "it was tuned on other weight shapes, to which its launcher keeps it"
            yield Offer("TokenSpeed's GEMM", launch_tall, remarks=() if is_listed else (remark,))
    elif (call.type, call.scaling) == ("e4m3", "blocks") and call.m <= 16 and call.n % 128 == 0:
        yield Offer("TokenSpeed's block-scaled GEMM", _block_scaled_gemm)


def _launcher(arch: str, family: str, kernel: str) -> Any:
    module = _module(arch, f"attention.{family}.{kernel}")
    return getattr(module, f"launch_gluon_{family}_{kernel}_{arch}")


def _options(call: Attention) -> dict[str, Any]:
    return {"window_left": call.window_left, "sinks": call.sinks(), "softmax_scale": call.scale}


def _prefill(arch: str, call: Attention) -> Outputs:
    starts = (call.query_starts(), call.host_query_starts())
    launcher = _launcher(arch, "mha", "prefill")
    return {"o": launcher(call.q(), *call.cache(0), *starts, max(call.queries), **_options(call))}


def _pages(call: Attention) -> tuple[Any, ...]:
    return (*call.cache(PAGE_SIZE), call.block_table(PAGE_SIZE), call.kv_lengths())


def _extend(arch: str, call: Attention) -> Outputs:
    o = _launcher(arch, "mha", "extend")(
        *(call.q(), call.query_starts(), call.key_starts(), *_pages(call)),
        is_causal=call.causal,
        max_seqlen_q=max(call.queries),
        max_seqlen_k=max(call.keys),
        **_options(call),
    )
    return {"o": o}


def _decode(arch: str, call: Attention) -> Outputs:
    launcher = _launcher(arch, "mha", "decode")
    return {"o": launcher(call.q(), *_pages(call), max(call.keys), **_options(call))}


def _decode_with_waits(arch: str, call: Attention) -> Outputs:
    """gfx1250's launcher lets 4 or 5 copies stay in flight where the loop reads the third last."""
    module = _module(arch, "attention.mha.decode")
    choose = module.get_config
    with mock.patch.object(
        module, "get_config", lambda **call: choose(**call)._replace(hot_wait_count=2)
    ):
        return _decode(arch, call)


def _mla_prefill(arch: str, kernel: str, call: Attention) -> Outputs:
    o = _launcher(arch, "mla", kernel)(
        *(call.q(), *call.cache(0), call.query_starts(), call.key_starts()),
        *(max(call.queries), max(call.keys), call.scale),
        is_causal=call.causal,
        logit_cap=0.0,
        return_lse=False,
    )
    return {"o": o}


def _attentions(arch: str, call: Attention) -> Iterator[Offer]:
    def offer(name: str, page_size: int, launch: Callable[..., Outputs], *bound: str) -> Offer:
        remarks = call.layout_remarks(page_size)
        layout = {"page_size": page_size}
        return Offer(
            f"TokenSpeed's {name}", functools.partial(launch, *bound), True, remarks, layout
        )

    # Some launchers take a soft cap and scales, only to ignore them.
    if call.type not in HALF_TYPES or call.soft_cap or call.has_kv_scales:
        return
    if call.kv_type != call.type or call.output != call.type:
        return
    is_plain = call.window_left < 0 and not call.has_sinks
    if (call.d_qk, call.d_v) == (192, 128) and call.type == "bf16" and is_plain:
        yield offer("MLA prefill", 0, _mla_prefill, arch, "prefill")
        if arch == "gfx950":
            yield offer("MLA prefill with 8 waves", 0, _mla_prefill, arch, "prefill_8wave")
    if call.d_qk != call.d_v or call.d_v not in (64, 128):
        return
    if call.causal and call.queries == call.keys:
        yield offer("prefill", 0, _prefill, arch)
    elif set(call.queries) == {1} and arch == "gfx950":
        yield offer("decode", PAGE_SIZE, _decode, arch)
    elif set(call.queries) == {1} and is_plain:
        decode = offer("decode", PAGE_SIZE, _decode_with_waits, arch)
        remark = "it waits for each tile to arrive, which with its launcher's setting it does not"
        yield replace(decode, remarks=(*decode.remarks, remark))
    elif arch == "gfx950" and (call.causal or call.window_left < 0):
        yield offer("extend", PAGE_SIZE, _extend, arch)


def offers(arch: str, call: Call) -> Iterator[Offer]:
    if arch == "gfx942":
        return
    if isinstance(call, Gemm):
        yield from _gfx950_gemms(call) if arch == "gfx950" else _gfx1250_gemms(call)
    if isinstance(call, Attention):
        yield from _attentions(arch, call)
