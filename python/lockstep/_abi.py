"""The C library, as the package's copy of lockstep_c.h declares it."""

import ctypes
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from ._declarations import Prototype, parse

# Every struct and constant, by its name in C.
header = SimpleNamespace(**parse(Path(__file__).with_name("lockstep_c.h").read_text("utf-8")))

VERSION = ".".join(str(header.LOCKSTEP_VERSION // unit % 1000) for unit in (10**6, 1000, 1))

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
                function.restype = declaration.result
                # A plain address is the quickest pointer to pass.
                function.argtypes = [
                    ctypes.c_void_p if hasattr(kind, "contents") else kind
                    for kind in declaration.parameters
                ]

    def function(self, name: str) -> Any:
        """None if the header has no such function, as for an operator without index arrays."""
        return getattr(self.functions, name) if hasattr(header, name) else None

    def fail(self, status: int) -> NoReturn:
        message = self.functions.lockstep_last_error().decode(errors="replace")
        raise _ERRORS.get(status, RuntimeError)(message)

    def ask(self, query: Any, kind: Any, *arguments: int) -> Any:
        """The query's answer, which is a struct of that kind."""
        answer = kind(ctypes.sizeof(kind))
        if status := query(*arguments, ctypes.addressof(answer)):
            self.fail(status)
        return answer

    def current_device(self) -> Any:
        return self.ask(self.functions.lockstep_query_device, header.lockstep_device)
