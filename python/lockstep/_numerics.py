"""The mode of numerics, and its default."""

import os
from typing import Literal

from ._abi import header

Numerics = Literal["fast", "reproducible", "batch_invariant"]

_CODES: dict[str, int] = {
    "fast": header.LOCKSTEP_FAST,
    "reproducible": header.LOCKSTEP_REPRODUCIBLE,
    "batch_invariant": header.LOCKSTEP_BATCH_INVARIANT,
}


def code(mode: str, name: str = "numerics") -> int:
    if not isinstance(mode, str) or mode not in _CODES:
        raise ValueError(f"{name} = {mode!r} is none of {', '.join(_CODES)}")
    return _CODES[mode]


# An engine's workers are processes of their own, which only the environment reaches.
default = os.environ.get("LOCKSTEP_NUMERICS") or "fast"
code(default, "LOCKSTEP_NUMERICS")


def set_numerics(numerics: Numerics) -> str:
    """Sets the mode of this process's calls that name none, and gives the one before."""
    global default
    code(numerics)
    previous, default = default, numerics
    return previous
