"""Lays a call's structs out in one array of words, whose addresses later calls replace."""

import array
import ctypes
import enum
import functools
from typing import Any, NamedTuple

from ._abi import header
from ._views import View

_WORD_BYTES = 8
# A null pointer means that there is no such tensor, so this stands for one without memory.
ANY_ADDRESS = 256


class _Kind(enum.Enum):
    INTEGER = enum.auto()
    REAL = enum.auto()
    ADDRESS = enum.auto()
    OPTIONAL = enum.auto()
    STRUCT = enum.auto()
    POINTER = enum.auto()


class _Field(NamedTuple):
    kind: _Kind
    word: int
    inner: Any = None  # The layout of its struct.
    target: int = 0  # Where the struct lies that it points to.


class _Layout(NamedTuple):
    fields: dict[str, _Field]
    size: int  # In bytes, without the structs that it points to.
    words: int  # With them.


@functools.cache
def _layout(struct: Any) -> _Layout:
    fields, end = {}, ctypes.sizeof(struct) // _WORD_BYTES
    scalars = {ctypes.c_double: _Kind.REAL, ctypes.c_void_p: _Kind.ADDRESS}
    for name, kind in struct._fields_:
        word = getattr(struct, name).offset // _WORD_BYTES
        if hasattr(kind, "contents"):
            fields[name] = _Field(_Kind.POINTER, word, _layout(kind._type_), end)
            end += _layout(kind._type_).words
        elif issubclass(kind, ctypes.Structure):
            is_optional = kind.__name__.startswith("lockstep_optional_")
            fields[name] = _Field(
                _Kind.OPTIONAL if is_optional else _Kind.STRUCT, word, _layout(kind)
            )
        else:
            fields[name] = _Field(scalars.get(kind, _Kind.INTEGER), word)
    return _Layout(fields, ctypes.sizeof(struct), end)


class Later:
    """A field whose value is not known yet. Packing says which word it is."""

    word = -1


class Packed:
    """Takes None for any default, a dict for a struct, and a View for a device address."""

    def __init__(self, struct: str, values: dict[str, Any]) -> None:
        layout = _layout(getattr(header, struct))
        self.words = array.array("q", bytes(layout.words * _WORD_BYTES))
        self.address = self.words.buffer_info()[0]
        self.views: list[tuple[int, View]] = []  # Each with the word that holds its address.
        self._reals = memoryview(self.words).cast("B").cast("d")
        self._pack(layout, 0, values)

    def _pack(self, layout: _Layout, start: int, values: dict[str, Any]) -> None:
        words = self.words
        if "struct_size" in layout.fields:
            words[start] = layout.size
        for name, value in values.items():
            if value is None:
                continue
            kind, word, inner, target = layout.fields[name]
            word += start
            if kind is _Kind.OPTIONAL:
                words[word + 1] = 1
                kind = inner.fields["value"].kind
            if isinstance(value, Later):
                value.word = word
            elif kind is _Kind.INTEGER:
                if abs(value) >= 2**63:
                    raise ValueError(f"{name} = {value} does not fit 64 bits")
                words[word] = value
            elif kind is _Kind.ADDRESS:
                words[word] = value.address or ANY_ADDRESS
                if 0 not in value.shape:
                    self.views.append((word, value))
            elif kind is _Kind.STRUCT:
                self._pack(inner, word, value)
            elif kind is _Kind.REAL:
                self._reals[word] = value
            else:
                words[word] = self.address + (start + target) * _WORD_BYTES
                self._pack(inner, start + target, value)
