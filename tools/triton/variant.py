"""Compiles one specialisation of our own kernels, and describes any kernel for the manifest."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from tools.triton.chips import CHIPS


class CompileError(Exception):
    """The compiler's result is of no use as a peer."""


@dataclass(frozen=True)
class Argument:
    """An argument that is passed at run time, with the promise that Triton's JIT would derive."""

    type: str
    multiple_of: int = 1
    buffer: bool = False  # The tensor is under 2 GiB, which allows buffer instructions.


INT = Argument("i32")
ALIGNED_INT = Argument("i32", 16)
FLOAT = Argument("fp32")


def pointer(element: str, *, buffer: bool = True) -> Argument:
    return Argument(f"*{element}", 16, buffer)


@dataclass(frozen=True)
class Variant:
    op: str
    name: str
    arch: str
    load_kernel: Callable[[], Any]
    arguments: dict[str, Argument]
    constants: dict[str, int | str | None]
    options: dict[str, int]
    in_sweep: bool = False
    # Only for a probe, which brings its own problem: rows of words.
    inputs: tuple[list[int], ...] = ()
    expected: tuple[list[int], ...] = ()


@dataclass(frozen=True)
class Kernel:
    code: bytes
    entry: dict[str, Any]  # In the manifest.

    @property
    def file(self) -> str:
        return f"{self.entry['arch']}/{self.entry['name']}.hsaco"


def describe_kernel(compiled: Any, op: str, name: str, arch: str) -> Kernel:
    """With what any launch needs to know of it."""
    metadata = compiled.metadata
    if metadata.shared > CHIPS[arch].lds_bytes:
        raise CompileError(f"{name} needs {metadata.shared} bytes of LDS on {arch}")
    if metadata.global_scratch_size:
        raise CompileError(f"{name} needs a workspace on {arch}")
    # TokenSpeed's Triton declares LDS in the code object, where others ask for it at the launch.
    declares_lds = re.search(r"\.amdhsa_group_segment_fixed_size [1-9]", compiled.asm["amdgcn"])
    entry = {
        "op": op,
        "name": name,
        "arch": arch,
        "symbol": metadata.name,
        "threads": metadata.num_warps * CHIPS[arch].wave_size,
        "lds_bytes": 0 if declares_lds else metadata.shared,
    }
    return Kernel(compiled.asm["hsaco"], entry)


def _hints(argument: Argument) -> list[list[str | int]]:
    hints: list[list[str | int]] = []
    if argument.multiple_of > 1:
        hints.append(["tt.divisibility", argument.multiple_of])
    if argument.buffer:
        hints.append(["tt.pointer_range", 32])
    return hints


def compile_variant(variant: Variant) -> Kernel:
    kernel = variant.load_kernel()
    passed = {n: variant.arguments[n] for n in kernel.arg_names if n not in variant.constants}
    source = ASTSource(
        kernel,
        signature={n: passed[n].type if n in passed else "constexpr" for n in kernel.arg_names},
        constexprs={n: v for n, v in variant.constants.items() if n in kernel.arg_names},
        attrs={(kernel.arg_names.index(n),): _hints(argument) for n, argument in passed.items()},
    )
    compiled = triton.compile(
        source,
        target=GPUTarget("hip", variant.arch, CHIPS[variant.arch].wave_size),
        options=variant.options,
    )

    matrix_instruction = "v_wmma" if variant.arch == "gfx1250" else "v_mfma"
    if variant.op != "probe" and matrix_instruction not in compiled.asm["amdgcn"]:
        raise CompileError(f"{variant.name} has no {matrix_instruction} on {variant.arch}")
    described = describe_kernel(compiled, variant.op, variant.name, variant.arch)
    entry = {
        **described.entry,
        "in_sweep": variant.in_sweep,
        "arguments": [
            {"name": name, "type": argument.type, "multiple_of": argument.multiple_of}
            for name, argument in passed.items()
        ],
        "constants": {
            name: value if isinstance(value, str) else int(value or 0)
            for name, value in variant.constants.items()
        },
        "options": variant.options,
        "inputs": [word for row in variant.inputs for word in row],
        "expected": [word for row in variant.expected for word in row],
    }
    return Kernel(described.code, entry)
