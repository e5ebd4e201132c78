"""LLM inference kernels for AMD Instinct GPUs, on PyTorch's tensors or any DLPack library's."""

import sys

from ._attention import flash_attn_varlen_func, single_prefill_with_kv_cache
from ._gdn import chunk_gated_delta_rule
from ._gemm import gemm
from ._simulator import simulator

__all__ = [
    "chunk_gated_delta_rule",
    "flash_attn_varlen_func",
    "gemm",
    "simulator",
    "single_prefill_with_kv_cache",
]

# A program that was exported earlier needs the ops before any call has registered them.
if "torch" in sys.modules:
    from . import _torch_ops  # noqa: F401
