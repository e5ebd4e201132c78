"""Plugs Lockstep into Hugging Face's transformers."""

import sys

import torch
import transformers
from transformers.integrations.moe import ExpertsInterface

from . import fla
from ._linear import grouped_linear
from ._transformers_attention import attention, make_mask

_GATED_DELTA_RULES = {
    "torch_chunk_gated_delta_rule": fla.chunk_gated_delta_rule,
    "torch_recurrent_gated_delta_rule": fla.fused_recurrent_gated_delta_rule,
}


def _experts(
    module: torch.nn.Module, hidden: torch.Tensor, experts: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    """Takes [tokens, channels], and each token's experts and their weights as [tokens, choices]."""
    tokens, choices = experts.shape
    sorted_experts, order = experts.flatten().sort()
    # Choices beyond the last expert belong to another device. They come last, and stay zero.
    firsts = torch.arange(module.num_experts + 1, device=experts.device)
    offsets = torch.searchsorted(sorted_experts, firsts, out_int32=True)

    def project(name: str, x: torch.Tensor, rows: torch.Tensor | None = None) -> torch.Tensor:
        weight = getattr(module, name)
        bias = getattr(module, f"{name}_bias") if module.has_bias else None
        weight = weight.mT if module.is_transposed else weight
        return grouped_linear(x, weight, offsets, bias, x_indices=rows)

    rows = (order // choices).int()
    if module.has_gate:
        inner = module._apply_gate(project("gate_up_proj", hidden, rows))
    else:
        inner = module.act_fn(project("up_proj", hidden, rows))
    results = project("down_proj", inner)
    by_token = torch.empty_like(results).index_copy_(0, order, results).view(tokens, choices, -1)
    return (by_token * weights[..., None]).sum(1).to(hidden.dtype)


def register() -> None:
    """Offers `attn_implementation="lockstep"` and `experts_implementation="lockstep"`."""
    transformers.AttentionInterface.register("lockstep", attention)
    transformers.AttentionMaskInterface.register("lockstep", make_mask)
    ExpertsInterface.register("lockstep", _experts)


def use_gated_delta_rule(model: torch.nn.Module) -> None:
    """Puts our gated delta net into a model such as Qwen3-Next.

    transformers has no switch for that, so this replaces two functions of the model's module, and
    other models of the same architecture in this process use ours too.
    """
    modules = {sys.modules[type(layer).__module__] for layer in model.modules()}
    found = [each for each in modules if all(hasattr(each, name) for name in _GATED_DELTA_RULES)]
    if not found:
        raise ValueError(f"model is a {type(model).__name__}, which has no gated delta net")
    for module in found:
        for name, function in _GATED_DELTA_RULES.items():
            setattr(module, name, function)
