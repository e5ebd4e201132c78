"""Turns the text of lockstep_c.h into ctypes declarations. It refuses C that it does not know."""

import ctypes
import operator
import re
from typing import Any, ClassVar, NamedTuple

_BUILT_IN_TYPES = {
    "void": None,
    "char": ctypes.c_char,
    "uint8_t": ctypes.c_uint8,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}
_NOT_DECLARATIONS = r"/\*.*?\*/|^#ifdef __cplusplus$.*?^#endif$|^#[^\n]*"
_SEMICOLON_OUTSIDE_BRACES = r";(?![^{}]*\})"


class _Optional(ctypes.Structure):
    """A value, and whether it is set."""


class Struct(ctypes.Structure):
    """Tags its own size. It takes None for any default, and a dict for a struct within it."""

    _types: ClassVar[dict[str, Any]]

    def __init__(self, **values: Any) -> None:
        if "struct_size" in self._types:
            self.struct_size = ctypes.sizeof(self)
        for name, value in values.items():
            kind = self._types[name]
            if value is None:
                continue
            is_optional = issubclass(kind, _Optional)
            scalar = kind._types["value"] if is_optional else kind
            # ctypes would wrap it around.
            if scalar is ctypes.c_int64 and abs(operator.index(value)) >= 2**63:
                raise ValueError(f"{name} = {value} does not fit 64 bits")
            if is_optional:
                value = kind(value, 1)
            elif isinstance(value, dict):
                value = kind(**value)
            elif isinstance(value, Struct) and kind is not type(value):
                value = ctypes.pointer(value)
            setattr(self, name, value)


class Prototype(NamedTuple):
    result: Any
    parameters: list[Any]


def _match(pattern: str, text: str) -> re.Match[str]:
    if match := re.fullmatch(pattern, text.strip()):
        return match
    raise ValueError(f"lockstep_c.h: cannot read `{text.strip()}`")


def _variable(text: str, declared: dict[str, Any]) -> tuple[str, Any]:
    """The name and the type of a field or parameter."""
    base, star, name, length = _match(r"(?:const )?(\w+)(\*?) (\w+)(?:\[(\d+)\])?", text).groups()
    if base not in _BUILT_IN_TYPES and base not in declared:
        raise ValueError(f"lockstep_c.h: unknown type in `{text.strip()}`")
    kind: Any = declared.get(base, _BUILT_IN_TYPES.get(base))
    if star and kind is ctypes.c_char:
        kind = ctypes.c_char_p
    elif star:
        # Only structs are on the host. Device addresses come as integers.
        kind = ctypes.POINTER(kind) if kind and issubclass(kind, Struct) else ctypes.c_void_p
    return name, kind * int(length) if length else kind


def _struct(name: str, body: str, declared: dict[str, Any]) -> type:
    types = dict(_variable(field, declared) for field in body.split(";")[:-1])
    base = _Optional if name.startswith("lockstep_optional_") else Struct
    return type(name, (base,), {"_fields_": list(types.items()), "_types": types})


def parse(header: str) -> dict[str, Any]:
    """Gives each constant's value, each type, and each function's Prototype, by its name in C."""
    defines = re.findall(r"^#define (\w+) (\d+)\b", header, re.MULTILINE)
    declared: dict[str, Any] = {name: int(value) for name, value in defines}
    code = " ".join(re.sub(_NOT_DECLARATIONS, " ", header, flags=re.DOTALL | re.MULTILINE).split())
    for statement in filter(None, map(str.strip, re.split(_SEMICOLON_OUTSIDE_BRACES, code))):
        if statement.startswith("typedef struct "):
            name, body = _match(r"typedef struct (\w+) \{(.*)\} \1", statement).groups()
            declared[name] = _struct(name, body, declared)
        elif statement.startswith("typedef "):
            name, kind = _variable(statement.removeprefix("typedef "), declared)
            declared[name] = kind
        elif statement.startswith("enum "):
            for constant in _match(r"enum \{(.*?),? ?\}", statement)[1].split(","):
                name, value = _match(r"(\w+) = (-?\w+)", constant).groups()
                declared[name] = int(value, 0)
        else:
            head, parameters = _match(r"([^(]+)\((?:void|(.+))\)", statement).groups("")
            name, result = _variable(head, declared)
            kinds = [_variable(each, declared)[1] for each in parameters.split(",") if each]
            declared[name] = Prototype(result, kinds)
    return declared
