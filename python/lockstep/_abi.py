"""The C library, as the package's copy of lockstep_c.h declares it."""

import ctypes
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

from ._declarations import Prototype, Struct, parse

# Every struct and constant, by its name in C.
header = SimpleNamespace(**parse(Path(__file__).with_name("lockstep_c.h").read_text("utf-8")))

Numerics = Literal["fast", "reproducible", "batch_invariant"]

_NUMERICS: dict[str, int] = {
    "fast": header.LOCKSTEP_FAST,
    "reproducible": header.LOCKSTEP_REPRODUCIBLE,
    "batch_invariant": header.LOCKSTEP_BATCH_INVARIANT,
}
_TYPES: dict[str, int] = {
    "float16": header.LOCKSTEP_F16,
    "bfloat16": header.LOCKSTEP_BF16,
    "float32": header.LOCKSTEP_F32,
    "int8": header.LOCKSTEP_I8,
    "int32": header.LOCKSTEP_I32,
    "float8_e4m3fn": header.LOCKSTEP_F8_E4M3,
    "float8_e4m3fnuz": header.LOCKSTEP_F8_E4M3_FNUZ,
    "float4_e2m1fn_x2": header.LOCKSTEP_F4_E2M1_X2,
}
_ERRORS = {
    header.LOCKSTEP_INVALID_ARGUMENT: ValueError,
    header.LOCKSTEP_UNSUPPORTED: NotImplementedError,
    header.LOCKSTEP_OUT_OF_MEMORY: MemoryError,
}


def numerics_code(name: str) -> int:
    if name not in _NUMERICS:
        raise ValueError(f"numerics = {name!r} is none of {', '.join(_NUMERICS)}")
    return _NUMERICS[name]


def type_code(name: str, dtype: str) -> int:
    if dtype not in _TYPES:
        raise NotImplementedError(f"{name} is {dtype}, which no kernel takes")
    return _TYPES[dtype]


class Library:
    """One of the package's shared libraries. Failures are raised as built-in exceptions."""

    def __init__(self, file: str) -> None:
        self.functions = ctypes.CDLL(str(Path(__file__).with_name(file)))
        for name, declaration in vars(header).items():
            if isinstance(declaration, Prototype):
                function = getattr(self.functions, name)
                function.restype, function.argtypes = declaration

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self.functions, function)(*arguments):
            message = self.functions.lockstep_last_error().decode(errors="replace")
            raise _ERRORS.get(status, RuntimeError)(message)

    def current_device(self) -> Any:
        device = header.lockstep_device()
        self._call("lockstep_query_device", device)
        return device

    def workspace_bytes(self, op: str, args: Struct) -> int:
        plan = header.lockstep_plan()
        self._call(f"lockstep_query_{op}", args, plan)
        return int(plan.workspace_bytes)

    def validate_indices(self, op: str, args: Struct) -> None:
        """Does nothing for an operator that has no index arrays."""
        if hasattr(header, function := f"lockstep_validate_{op}_indices"):
            self._call(function, args, None)

    def enqueue(self, op: str, args: Struct, stream: int) -> None:
        self._call(f"lockstep_{op}", args, stream)
