"""The lengths of last pages that hold one token, which callers do not pass but kernels read."""

from typing import Any

from ._arrays import Array, is_torch, namespace

_LEAST = 4096

# By device. None is ever freed, since a captured graph may still read it.
_kept: dict[Any, list[Array]] = {}


def ones(count: int, like: Array) -> Array:
    """At least that many, as int32 on the device of `like`."""
    xp = namespace(like)
    if is_torch(like):
        kept = _kept.setdefault(like.device, [])
        if kept and kept[-1].numel() >= count:
            return kept[-1]
        if like.device.type == "cpu" or not xp.cuda.is_current_stream_capturing():
            # A copy from the host has arrived when it returns, so that any stream may read it.
            on_host = xp.ones(max(2 * count, _LEAST), dtype=xp.int32, device="cpu")
            kept.append(on_host.to(like.device))
            return kept[-1]
    return xp.ones((count,), dtype=xp.int32, device=like.device)
