"""Attention and its masks, as transformers' interfaces call them."""

import functools
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from transformers import PreTrainedModel
from transformers.masking_utils import sdpa_mask

from . import ops
from ._checks import refuse

_MHA_DIMS = (192, 128)
# Models pass these for a bias, a paged cache, or a choice of keys that the mask then lacks.
_UNSUPPORTED_KEYWORDS = ("position_bias", "head_mask", "cache", "indices", "block_indices")


class _Band(NamedTuple):
    """A mask that the tuned kernels can apply: each sequence's run of keys, and a window in it."""

    starts: torch.Tensor
    lengths: torch.Tensor
    left: int
    right: int


def _find_band(mask: torch.Tensor, window: int | None) -> _Band | None:
    """Takes [batch, queries, keys]. It waits for the device, once in a step."""
    queries, keys = mask.shape[1:]
    is_used = mask.any(1).int()
    starts, lengths = is_used.argmax(1).int(), is_used.sum(1, dtype=torch.int32)
    key = torch.arange(keys, device=mask.device) - starts[:, None, None]
    own_key = torch.arange(-queries, 0, device=mask.device)[:, None] + lengths[:, None, None]
    in_run = (key >= 0) & (key < lengths[:, None, None])
    # transformers counts a query's own key in a causal window, and not in a two-sided one.
    for left, right in [(-1, 0), (-1, -1)] if window is None else [(window - 1, 0), (window,) * 2]:
        band = in_run.expand_as(mask)
        band = band if left < 0 else band & (key >= own_key - left)
        band = band if right < 0 else band & (key <= own_key + right)
        if torch.equal(band, mask):
            return _Band(starts, lengths, left, right)
    return None


@functools.cache
def _models(config_class: type) -> list[Any]:
    classes: list[Any] = [PreTrainedModel]
    for each in classes:
        classes.extend(each.__subclasses__())
    return [each for each in classes if each.config_class is config_class]


def _calls_us(config_class: type) -> bool:
    """transformers lets any model be loaded with our name, even one with attention of its own."""
    models = _models(config_class)
    return not models or any(each._can_set_attn_implementation() for each in models)


def _knows_sdpa(config_class: type) -> bool:
    """Whether the model expects a mask that may be boolean, or None for a causal one."""
    return config_class is type(None) or any(each._supports_sdpa for each in _models(config_class))


torch.compiler.assume_constant_result(_calls_us)
torch.compiler.assume_constant_result(_knows_sdpa)


def make_mask(config: Any = None, **arguments: Any) -> torch.Tensor | None:
    """The mask of PyTorch's attention or else of eager, with a note if it is a band.

    A model that changes the mask makes a new tensor, and so drops the note.
    """
    if config is not None and not _calls_us(type(config)):
        raise NotImplementedError(
            f'attn_implementation="lockstep" is not supported: {config.model_type} models do not '
            "use transformers' AttentionInterface"
        )
    is_additive = not _knows_sdpa(type(config))
    if is_additive:
        arguments |= {"allow_is_causal_skip": False, "allow_is_bidirectional_skip": False}
    is_seen = sdpa_mask(**arguments)
    mask: Any = is_seen
    if is_additive:
        mask = torch.zeros_like(is_seen, dtype=arguments["dtype"])
        mask.masked_fill_(~is_seen, torch.finfo(mask.dtype).min)
    if mask is not None and mask.numel() and not torch.compiler.is_compiling():
        mask.lockstep_band = _find_band(is_seen[:, 0], arguments.get("local_size"))
    return mask


def _as_ragged(*caches: torch.Tensor) -> tuple[list[torch.Tensor], int]:
    """Views [batch, heads, keys, dim] as [tokens, heads, dim], and gives a sequence's stride."""
    batch, heads, keys, _ = caches[0].shape
    steps = {divmod(x.stride(0), max(x.stride(2), 1)) for x in caches} if batch > 1 else {(keys, 0)}
    (rows, rest), *others = steps
    if others or rest or rows < keys:
        return [x.transpose(1, 2).flatten(0, 1) for x in caches], keys
    tokens = (batch - 1) * rows + keys
    views = [
        x.as_strided((tokens, heads, x.shape[3]), (x.stride(2), x.stride(1), x.stride(3)))
        for x in caches
    ]
    return views, rows


def _multiples(count: int, step: int, like: torch.Tensor) -> torch.Tensor:
    return torch.arange(count, dtype=torch.int32, device=like.device) * step


def _as_bool(mask: torch.Tensor, shape: tuple[int, int, int]) -> torch.Tensor:
    if mask.ndim != 4:
        raise ValueError(f"attention_mask has shape {tuple(mask.shape)}, not 4 axes")
    refuse("all heads share a mask", **{"attention_mask by head": mask.shape[1] != 1})
    if mask.dtype != torch.bool:
        is_seen = mask == 0
        only_hides = torch.all(is_seen | (mask <= torch.finfo(mask.dtype).min / 2))
        if torch.compiler.is_compiling():
            torch._assert_async(only_hides, "attention_mask with a bias is not supported")
        else:
            refuse("it may only hide keys", **{"attention_mask with a bias": not only_hides})
        mask = is_seen
    return mask[:, 0, :, : shape[2]].expand(shape)


def attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    """Takes [batch, heads, tokens, dim]. As with PyTorch's attention, the mask has any window."""
    refuse("these kernels are for inference", dropout=dropout != 0)
    refuse(
        'use attn_implementation="eager"',
        output_attentions=bool(kwargs.get("output_attentions")),
        **{name: kwargs.get(name) is not None for name in _UNSUPPORTED_KEYWORDS},
    )
    if torch.is_autocast_enabled(query.device.type):
        dtype = torch.get_autocast_dtype(query.device.type)
        query, key, value = query.to(dtype), key.to(dtype), value.to(dtype)
    if query.dtype not in (torch.bfloat16, torch.float16):
        raise NotImplementedError(
            f"query is {query.dtype}; load the model with dtype=torch.bfloat16 or torch.float16"
        )
    batch, q_heads, queries, qk_dim = query.shape
    v_dim = value.shape[3]
    band = getattr(attention_mask, "lockstep_band", None)
    is_general = attention_mask is not None and band is None
    is_packed = kwargs.get("cu_seq_lens_q") is not None and not is_general
    if is_causal is None:
        is_causal = getattr(module, "is_causal", None)
    if is_causal is None:
        # PyTorch's attention then takes the layer to be causal, and eager does not.
        is_causal = _knows_sdpa(type(getattr(module, "config", None)))
    if attention_mask is None and is_causal and queries > 1 and not is_packed:
        # Without a mask, further keys are the empty part of a static cache.
        key, value = key[:, :, :queries], value[:, :, :queries]
    keys = key.shape[2]

    has_options = is_general or softcap or s_aux is not None or (band and band.left >= 0)
    width = -(-max(qk_dim, v_dim) // 8) * 8
    if (qk_dim, v_dim) != (width, width) and ((qk_dim, v_dim) != _MHA_DIMS or has_options):
        query, key, value = (F.pad(x, (0, width - x.shape[3])) for x in (query, key, value))

    options: dict[str, Any] = {"causal": is_causal}
    if is_packed:
        refuse("packed sequences are one row", **{"cu_seq_lens_q with a batch": batch != 1})
        options |= {"qo_indptr": kwargs["cu_seq_lens_q"], "kv_indptr": kwargs["cu_seq_lens_k"]}
    elif attention_mask is not None or batch > 1:
        options |= {"qo_indptr": _multiples(batch + 1, queries, query), "max_q_len": queries}
    if band:
        options |= {"causal": band.right == 0, "window_left": band.left, "window_right": band.right}
    if attention_mask is not None and is_general:
        # Each sequence's keys are one page.
        options |= {
            "custom_mask": _as_bool(attention_mask, (batch, queries, keys)),
            "block_table": _multiples(batch, 1, query)[:, None],
            "kv_lens": query.new_full((batch,), keys, dtype=torch.int32),
            "kv_heads_first": True,
        }
    elif band and not is_packed:
        (key, value), rows = _as_ragged(key, value)
        starts = F.pad(band.starts + _multiples(batch, rows, query), (0, 1), value=key.shape[0])
        options |= {"kv_indptr": starts, "kv_lens": band.lengths}
    elif batch > 1:
        (key, value), rows = _as_ragged(key, value)
        options["kv_indptr"] = _multiples(batch + 1, rows, query).clamp(max=key.shape[0])
        if rows != keys:
            options["kv_lens"] = query.new_full((batch,), keys, dtype=torch.int32)
    else:
        key, value = key[0].transpose(0, 1), value[0].transpose(0, 1)
    o, _ = ops.attention(
        query.transpose(1, 2).flatten(0, 1),
        key,
        value,
        sinks=s_aux,
        sm_scale=qk_dim**-0.5 if scaling is None else scaling,
        logits_soft_cap=softcap,
        **options,
    )
    return o.view(batch, queries, q_heads, -1)[..., :v_dim].contiguous(), None
