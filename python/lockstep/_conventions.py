"""Reads the forms in which other libraries' callers pass their arguments."""

from typing import Any

from ._arrays import Array, WrongTypeError, adopt, dtype_name, is_compiling

# What transformers hands down to every layer, and which is none of a kernel's business.
_MODEL_KEYWORDS = frozenset(
    [
        "cache_position",
        "logits_to_keep",
        "max_length_k",
        "max_length_q",
        "num_items_in_batch",
        "output_hidden_states",
        "output_router_logits",
        "position_ids",
        "return_dict",
        "use_cache",
    ]
)
# These would be, so they must be None or False.
_REQUESTS = frozenset(
    ["cu_seq_lens_k", "cu_seq_lens_q", "is_causal", "output_attentions", "seq_idx"]
)


def accept_model_keywords(function: str, keywords: dict[str, Any], advice: str = "") -> None:
    for name, value in keywords.items():
        if name not in _MODEL_KEYWORDS and name not in _REQUESTS:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{advice}")
        if name in _REQUESTS and value is not None and value is not False:
            raise NotImplementedError(f"{name} is not supported by {function}()")


def shape(name: str, tensor: Array, axes: int) -> Any:
    found = (tensor if hasattr(tensor, "shape") else adopt(name, tensor)).shape
    if len(found) != axes:
        raise ValueError(f"{name} has shape {tuple(found)}, not {axes} axes")
    return found


def longest(name: str, bound: Any) -> Any:
    """A bound on lengths. Reading one from a GPU would wait for it, so there it is None."""
    if type(bound) is int or not hasattr(bound, "__dlpack__"):
        return bound
    if len(bound.shape) != 0 or not dtype_name(bound.dtype).startswith("int"):
        raise WrongTypeError(
            f"{name} is {dtype_name(bound.dtype)} with shape {tuple(bound.shape)}, not one integer"
        )
    return int(bound) if not is_compiling() and "cpu" in str(bound.device) else None


def window(window_size: Any, max_kv_len: Any = None) -> tuple[int, int]:
    """The keys that a query sees to its left and right, or -1 for all.

    To flash-attn, a right side of `max_kv_len` or more is all, even for queries before every key.
    """
    if window_size is None:
        return -1, -1
    if not isinstance(window_size, (tuple, list)) or len(window_size) not in (2, 3):
        raise WrongTypeError(f"window_size = {window_size!r} is not (left, right)")
    if len(window_size) == 3 and window_size[2]:
        raise NotImplementedError("window_size[2] is not supported: no keys escape a window")
    left, right = window_size[0], window_size[1]
    try:
        if right is not None and right > 0 and max_kv_len is not None and right >= max_kv_len:
            right = -1
        return -1 if left is None or left < 0 else left, -1 if right is None or right < 0 else right
    except TypeError:
        raise WrongTypeError(f"window_size = {window_size!r} is not (left, right)") from None


def fp8_scale(tensor: Any, scale: Any) -> Any:
    """The scale if the tensor is in fp8, and otherwise None."""
    return scale if scale is not None and "float8" in str(getattr(tensor, "dtype", "")) else None


def soft_cap(name: str, cap: Any) -> Any:
    """0 or less is no cap."""
    try:
        return None if cap is None or cap <= 0 else cap
    except TypeError:
        raise WrongTypeError(f"{name} is a {type(cap).__name__}, not float") from None
