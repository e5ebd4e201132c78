"""Checks index arrays as the caller gave them.

The library checks what reaches it, but a conversion on the way could hide a bad entry.
"""

import itertools
import math

from ._arrays import Array, namespace


def check_fits_32_bits(name: str, array: Array) -> None:
    entries = namespace(array).reshape(array, (math.prod(array.shape),)).tolist()
    for i, entry in enumerate(entries):
        if not -(2**31) <= entry < 2**31:
            raise ValueError(f"{name}[{i}] = {entry} does not fit 32 bits")


def checked_lengths(name: str, starts: Array, tokens: int | None = None) -> list[int]:
    """The lengths of the sequences that begin at `starts`."""
    entries = starts.tolist()
    for i, entry in enumerate(entries):
        if entry < 0:
            raise ValueError(f"{name}[{i}] = {entry} is negative")
        if tokens is not None and entry > tokens:
            raise ValueError(f"{name}[{i}] = {entry} is above the {tokens} tokens")
        if i > 0 and entry < entries[i - 1]:
            raise ValueError(f"{name}[{i}] = {entry} is less than the entry before it")
    return [end - start for start, end in itertools.pairwise(entries)]


def check_paged_lengths(room: int, bound: int | None, starts: Array) -> None:
    for i, length in enumerate(checked_lengths("kv_indptr", starts)):
        for name, most in (("the slots in a row of block_table", room), ("max_kv_len", bound)):
            if most is not None and length > most:
                raise ValueError(
                    f"kv_indptr gives request {i} a length of {length}, above {name} = {most}"
                )


def check_used_lengths(starts: Array, used: Array, tokens: int, bound: int | None) -> None:
    rooms = checked_lengths("kv_indptr", starts, tokens)
    for i, (length, room) in enumerate(zip(used.tolist(), rooms, strict=True)):
        if not 0 <= length <= room:
            raise ValueError(f"kv_lens[{i}] = {length} is not from 0 to the {room} of kv_indptr")
        if bound is not None and length > bound:
            raise ValueError(f"kv_lens[{i}] = {length} is above max_kv_len = {bound}")
