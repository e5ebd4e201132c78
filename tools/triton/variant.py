"""One specialisation of a Triton kernel, and its compilation for a chip that need not be here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

WAVE_SIZES = {"gfx942": 64, "gfx950": 64, "gfx1250": 32}
LDS_BYTES = {"gfx942": 64 << 10, "gfx950": 160 << 10, "gfx1250": 320 << 10}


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
    multiplies_matrices: bool = True
    # Only for a probe, which brings its own problem: rows of words.
    inputs: tuple[list[int], ...] = ()
    expected: tuple[list[int], ...] = ()

    @property
    def file(self) -> str:
        return f"{self.arch}/{self.name}.hsaco"


def _hints(argument: Argument) -> list[list[str | int]]:
    hints: list[list[str | int]] = []
    if argument.multiple_of > 1:
        hints.append(["tt.divisibility", argument.multiple_of])
    if argument.buffer:
        hints.append(["tt.pointer_range", 32])
    return hints


def compile_variant(variant: Variant) -> tuple[bytes, dict[str, object]]:
    """Returns the code object and its launch description."""
    kernel = variant.load_kernel()
    passed = {n: variant.arguments[n] for n in kernel.arg_names if n not in variant.constants}
    source = ASTSource(
        kernel,
        signature={n: passed[n].type if n in passed else "constexpr" for n in kernel.arg_names},
        constexprs={n: v for n, v in variant.constants.items() if n in kernel.arg_names},
        attrs={(kernel.arg_names.index(n),): _hints(argument) for n, argument in passed.items()},
    )
    wave_size = WAVE_SIZES[variant.arch]
    compiled = triton.compile(
        source,
        target=GPUTarget("hip", variant.arch, wave_size),
        options={"enable_fp_fusion": True, **variant.options},
    )

    metadata = compiled.metadata
    matrix_instruction = "v_wmma" if variant.arch == "gfx1250" else "v_mfma"
    needs_matrix = variant.op != "probe" and variant.multiplies_matrices
    if needs_matrix and matrix_instruction not in compiled.asm["amdgcn"]:
        raise CompileError(f"{variant.file} has no {matrix_instruction} instruction")
    if metadata.shared > LDS_BYTES[variant.arch]:
        raise CompileError(f"{variant.file} needs {metadata.shared} bytes of LDS")
    if metadata.global_scratch_size:
        raise CompileError(f"{variant.file} needs a workspace")
    return compiled.asm["hsaco"], {
        "op": variant.op,
        "name": variant.name,
        "arch": variant.arch,
        "in_sweep": variant.in_sweep,
        "symbol": metadata.name,
        "threads": metadata.num_warps * wave_size,
        "lds_bytes": metadata.shared,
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
