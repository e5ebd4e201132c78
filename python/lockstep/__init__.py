"""LLM inference kernels for AMD Instinct GPUs, on PyTorch's tensors or any DLPack library's.

Several libraries use one name for different functions. Each has a module here: aiter, fla,
flash_attn, flashinfer, sglang and vllm. `lockstep.transformers` must be imported by name.
"""

import sys

from . import aiter, fla, flash_attn, flashinfer, ops, sglang, vllm
from ._abi import VERSION
from ._inquiries import KernelPlan, query, validate
from ._linear import gemm, grouped_linear, grouped_mm, linear
from ._numerics import set_numerics
from ._simulator import simulator
from .aiter import mha_batch_prefill_func, mla_decode_fwd, unified_attention
from .fla import chunk_gated_delta_rule
from .flash_attn import flash_attn_varlen_func
from .flashinfer import single_prefill_with_kv_cache
from .vllm import (
    fused_recurrent_gated_delta_rule,
    fused_sigmoid_gating_delta_rule_update,
    merge_attn_states,
)

__version__ = VERSION

__all__ = [
    "KernelPlan",
    "aiter",
    "chunk_gated_delta_rule",
    "fla",
    "flash_attn",
    "flash_attn_varlen_func",
    "flashinfer",
    "fused_recurrent_gated_delta_rule",
    "fused_sigmoid_gating_delta_rule_update",
    "gemm",
    "grouped_linear",
    "grouped_mm",
    "linear",
    "merge_attn_states",
    "mha_batch_prefill_func",
    "mla_decode_fwd",
    "ops",
    "query",
    "set_numerics",
    "sglang",
    "simulator",
    "single_prefill_with_kv_cache",
    "unified_attention",
    "validate",
    "vllm",
]

# A program that was exported earlier needs the ops before any call has registered them.
if "torch" in sys.modules:
    from . import _torch_ops  # noqa: F401
