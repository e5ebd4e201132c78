"""Turns the text of lockstep_c.h into ctypes declarations. It refuses C that it does not know."""

import ctypes
import re
from typing import Any, NamedTuple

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
        is_struct = kind and issubclass(kind, ctypes.Structure)
        kind = ctypes.POINTER(kind) if is_struct else ctypes.c_void_p
    return name, kind * int(length) if length else kind


def _struct(name: str, body: str, declared: dict[str, Any]) -> type:
    fields = [_variable(field, declared) for field in body.split(";")[:-1]]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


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
