"""vLLM's unified attention and its block-scaled fp8 GEMM."""

import functools
import importlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Generic, TypeVar
from unittest import mock

import triton

from tools.triton import partial_import
from tools.triton.calls import SCALE_BLOCK, Attention, Call, Gemm
from tools.triton.capture import Offer, Outputs, pretend_chip
from tools.triton.chips import CHIPS
from tools.triton.fake_torch import DATA_TYPES, DEVICE, operand

DISTRIBUTIONS = ["vllm"]
DEFAULT_PAGE_SIZE = 16

_ATTENTION = "vllm.v1.attention.ops.triton_unified_attention"
_BACKEND = "vllm.v1.attention.backends.triton_attn"
_FP8 = "vllm.model_executor.layers.quantization.utils.fp8_utils"
_Metadata = TypeVar("_Metadata")


class _MetadataBuilder(Generic[_Metadata]):
    def __init__(self, _cache: Any, _layers: Any, config: Any, _device: Any) -> None:
        self.vllm_config = config


def load(arch: str) -> Any:
    pretend_chip(triton, arch)
    chip = CHIPS[arch]
    platform = SimpleNamespace(
        is_rocm=lambda: True,
        is_cuda=lambda: False,
        is_xpu=lambda: False,
        is_device_capability_family=lambda _family: False,
        fp8_dtype=lambda: DATA_TYPES[chip.fp8],
        num_compute_units=lambda: chip.compute_units,
    )
    partial_import.restrict(
        "vllm",
        real=[
            *[_ATTENTION, _BACKEND, _FP8],
            "vllm.utils.math_utils",
            "vllm.v1.attention.ops.triton_attention_helpers",
            "vllm.v1.kv_cache_interface",
        ],
        stubs={
            "vllm.envs": {"VLLM_BATCH_INVARIANT": False},
            "vllm.platforms": {"current_platform": platform},
            "vllm.platforms.rocm": {
                "get_cdna_version": lambda: chip.cdna_version,
                **{
                    f"on_{each}": functools.partial(str.__eq__, each, arch)
                    for each in ["gfx1100", "gfx1201", "gfx1250"]
                },
            },
            "vllm.triton_utils": {"triton": triton, "tl": triton.language},
            "vllm.utils.platform_utils": {
                "get_device_name_as_file_name": lambda: f"AMD_Instinct_{chip.product}"
            },
            "vllm.v1.attention.backend": {"AttentionMetadataBuilder": _MetadataBuilder},
            "vllm.v1.attention.backends.utils": {
                "get_num_attention_heads_from_layers": lambda config, _layers: config.heads
            },
        },
    )
    return triton


def _split_settings(call: Attention) -> dict[str, Any]:
    """The backend decides when and how finely keys are split, and owns the scratch for that."""
    config = mock.MagicMock(heads=call.heads)
    config.model_config.rswa_window = None
    config.scheduler_config.max_num_seqs = len(call.keys)
    # A server splits calls with several queries only if it is set up to speculate on so many.
    config.speculative_config.num_speculative_tokens = max(call.queries) - 1
    config.speculative_config.speculator_config.parallel_drafting = False
    cache = mock.MagicMock(num_kv_heads=call.kv_heads, head_size=call.d_qk)
    builder = importlib.import_module(_BACKEND).TritonAttentionMetadataBuilder
    step = mock.MagicMock(
        num_actual_tokens=sum(call.queries),
        seq_lens=call.kv_lengths(),
        mm_req_doc_ranges=None,
    )
    metadata = builder(cache, [], config, DEVICE).build(0, step)
    names = ["seq_threshold_3D", "num_par_softmax_segments"]
    names += ["softmax_segm_output", "softmax_segm_max", "softmax_segm_expsum"]
    return {name: getattr(metadata, name) for name in names}


def _attention(page_size: int, call: Attention) -> Outputs:
    module = importlib.import_module(_ATTENTION)
    o = operand("o", call.output, sum(call.queries), call.heads, call.d_v)
    is_quantised = call.kv_type != call.type
    module.unified_attention(
        *(call.q(), *call.cache(page_size), o),
        cu_seqlens_q=call.query_starts(),
        max_seqlen_q=max(call.queries),
        seqused_k=call.kv_lengths(),
        max_seqlen_k=max(call.keys),
        softmax_scale=call.scale,
        causal=call.causal,
        window_size=(call.window_left, 0 if call.window_left >= 0 else -1),
        block_table=call.block_table(page_size),
        softcap=call.soft_cap,
        q_descale=None,
        k_descale=operand("k_scale", "f32", 1),
        v_descale=operand("v_scale", "f32", 1),
        sinks=call.sinks(),
        kv_quant_mode=module.KVQuantMode["FP8_PER_TENSOR" if is_quantised else "NONE"],
        **_split_settings(call),
    )
    return {"o": o}


def _attentions(arch: str, call: Attention) -> Iterator[Offer]:
    if call.type not in ("bf16", "f16") or call.d_qk != call.d_v:
        return
    if call.kv_type != CHIPS[arch].fp8 and (call.kv_type != call.type or call.has_kv_scales):
        return
    if call.window_left >= 0 and not call.causal:
        return  # Its window would then have a right edge too.
    page_size = call.page_size or DEFAULT_PAGE_SIZE
    remarks = call.layout_remarks(page_size)
    is_decode = max(call.queries) <= importlib.import_module(_ATTENTION).MAX_3D_QUERY_LEN
    if not is_decode:
        remarks += ("it has no prefill tile for this chip, and uses that of decoding",)
    elif arch != "gfx942":
        remarks += ("it has only its general settings for this chip",)
    launch = functools.partial(_attention, page_size)
    is_tuned = is_decode and arch == "gfx942"
    yield Offer("vLLM's unified attention", launch, is_tuned, remarks, {"page_size": page_size})


def _gemms(arch: str, call: Gemm) -> Iterator[Offer]:
    # On gfx1250 the launcher falls back to PyTorch.
    if (call.type, call.scaling) != (CHIPS[arch].fp8, "blocks") or arch == "gfx1250":
        return
    module = importlib.import_module(_FP8)
    blocks = [SCALE_BLOCK] * 2

    def launch(call: Gemm) -> Outputs:
        operands = (*call.operands(), *call.block_scales())
        return {"c": module.w8a8_triton_block_scaled_mm(*operands, blocks, DATA_TYPES[call.output])}

    is_tuned = module.get_w8a8_block_fp8_configs(call.n, call.k, *blocks) is not None
    remarks = () if is_tuned else ("it has no tuned configuration for this chip and shape",)
    yield Offer("vLLM's block-scaled GEMM", launch, is_tuned, remarks)


def offers(arch: str, call: Call) -> Iterator[Offer]:
    if isinstance(call, Gemm):
        yield from _gemms(arch, call)
    if isinstance(call, Attention):
        yield from _attentions(arch, call)
