"""Checks index arrays on the CPU as the caller gave them.

The library checks what reaches it, but a conversion on the way could hide a bad entry.
"""

import ctypes
import math

from ._arrays import Array
from ._views import CPU, View, readable, view


def is_on_cpu(name: str, array: Array, stream: int | None) -> bool:
    return view(name, array, stream).device[0] == CPU


def _entries(name: str, array: Array) -> list[int]:
    found = readable(name, array, None, View.is_dense)
    kind = ctypes.c_int32 if found.element_bytes == 4 else ctypes.c_int64
    return list((kind * math.prod(found.shape)).from_address(found.address))


def checked_lengths(name: str, starts: Array, tokens: int | None = None) -> list[int]:
    """The lengths of the sequences that begin at `starts`."""
    entries = _entries(name, starts)
    lengths = []
    for i, entry in enumerate(entries):
        if entry < 0:
            raise ValueError(f"{name}[{i}] = {entry} is negative")
        if tokens is not None and entry > tokens:
            raise ValueError(f"{name}[{i}] = {entry} is above the {tokens} tokens")
        if i > 0:
            if entry < entries[i - 1]:
                raise ValueError(f"{name}[{i}] = {entry} is less than the entry before it")
            lengths.append(entry - entries[i - 1])
    return lengths


def check_bound(name: str, lengths: list[int], bound_name: str, bound: int) -> None:
    for i, length in enumerate(lengths):
        if length > bound:
            raise ValueError(
                f"{name} gives sequence {i} a length of {length}, above {bound_name} = {bound}"
            )


def check_block_table(block_table: Array, lengths: list[int], pages: int, page_size: int) -> None:
    """The entries after a sequence's last page are padding, and may be anything."""
    width = block_table.shape[1]
    check_bound("cu_seqlens_k", lengths, "the slots in a row of block_table", width * page_size)
    entries = _entries("block_table", block_table)
    for row, length in enumerate(lengths):
        for column in range(-(-length // page_size)):
            if not 0 <= (page := entries[row * width + column]) < pages:
                raise ValueError(
                    f"block_table[{row}, {column}] = {page} is not one of the {pages} pages"
                )
