"""Registers the PyTorch custom ops. Each op allocates its results by its own shape function."""

from collections.abc import Callable
from typing import Any

import torch

from . import _attention, _gdn, _gemm


def _register(run: Callable[..., Any], outputs: Callable[..., Any], schema: str) -> None:
    def shapes(first: Any, *rest: Any) -> Any:
        # One meta tensor, such as a weight that was never loaded, brings the whole call here.
        if not first.is_meta and any(isinstance(x, torch.Tensor) and x.is_meta for x in rest):
            raise ValueError(f"some tensors are on the meta device, and some on {first.device}")
        return outputs(first, *rest)

    name = f"lockstep::{run.__name__.removeprefix('run_')}"
    mutated = ["out"] if "Tensor(a!) out" in schema else []
    torch.library.custom_op(name, run, mutates_args=mutated, schema=schema).register_fake(shapes)


_register(
    _attention.run_single_prefill,
    _attention.single_prefill_outputs,
    "(Tensor q, Tensor k, Tensor v, str? o_dtype, bool return_lse, Tensor? custom_mask,"
    " Tensor? packed_custom_mask, bool causal, bool is_head_major, str pos_encoding_mode,"
    " float? sm_scale, SymInt window_left, float logits_soft_cap, float? rope_scale,"
    " float? rope_theta, float k_scale, float v_scale, str numerics) -> (Tensor, Tensor)",
)
_register(
    _attention.run_varlen_attention,
    _attention.varlen_attention_outputs,
    "(Tensor q, Tensor k, Tensor v, bool return_lse, Tensor cu_seqlens_q, Tensor cu_seqlens_k,"
    " SymInt max_seqlen_q, SymInt max_seqlen_k, Tensor? block_table, float? softmax_scale,"
    " bool causal, SymInt window_left, float softcap, str numerics) -> (Tensor, Tensor, Tensor)",
)
_register(
    _gdn.run_gated_delta_rule,
    _gdn.gated_delta_rule_outputs,
    "(Tensor q, Tensor k, Tensor v, Tensor? cu_seqlens, bool output_final_state,"
    " bool state_v_first, Tensor g, Tensor beta, Tensor? initial_state, Tensor? cu_seqlens_cpu,"
    " Tensor? a_log, Tensor? dt_bias, float? beta_limit, float? scale, bool l2norm_qk,"
    " str numerics) -> (Tensor, Tensor)",
)
_GEMM = "Tensor a, Tensor b, Tensor? a_scale, Tensor? b_scale, Tensor? bias"
_register(_gemm.run_gemm, _gemm.gemm_output, f"({_GEMM}, str? out_dtype, str numerics) -> Tensor")
_register(_gemm.run_gemm_out, lambda *_: None, f"({_GEMM}, Tensor(a!) out, str numerics) -> ()")


def call(name: str, *args: Any) -> Any:
    return getattr(torch.ops.lockstep, name).default(*args)
