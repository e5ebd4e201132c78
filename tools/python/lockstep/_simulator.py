"""Runs calls on CPU tensors through the simulator."""

import contextlib
import contextvars
import ctypes
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from ._abi import Library, Struct
from ._views import View

_HOST_TO_DEVICE, _DEVICE_TO_HOST = 1, 2
# A copy keeps this much of its address, which decides the kernel, as it would on a GPU.
_ALIGNMENT = 256

_ordinal: contextvars.ContextVar[int | None] = contextvars.ContextVar("ordinal", default=None)


@functools.cache
def _library() -> Library:
    try:
        library = Library("liblockstep_simulated.so")
    except OSError as error:
        raise RuntimeError(
            f"the simulator needs LLVM 22 and abseil, as where it was built: {error}"
        ) from error
    library.functions.hipGetErrorString.restype = ctypes.c_char_p
    return library


def _hip(function: str, *arguments: Any) -> None:
    functions = _library().functions
    if error := getattr(functions, function)(*arguments):
        raise RuntimeError(f"simulator: {functions.hipGetErrorString(error).decode()}")


def _find_device(arch: str) -> int:
    count = ctypes.c_int()
    _hip("hipGetDeviceCount", ctypes.byref(count))
    archs = []
    for ordinal in range(count.value):
        _hip("hipSetDevice", ordinal)
        archs.append(_library().current_device().arch.decode())
    if arch not in archs:
        raise ValueError(f"the simulator has no {arch!r}, only {', '.join(archs)}")
    return archs.index(arch)


@contextlib.contextmanager
def simulator(arch: Literal["gfx942", "gfx950", "gfx1250"]) -> Iterator[None]:
    """Within the block, this thread's calls on CPU tensors run that chip's machine code."""
    token = _ordinal.set(_find_device(arch))
    try:
        yield
    finally:
        _ordinal.reset(token)


def _copy(destination: int, source: int, size: int, direction: int) -> None:
    pointers = ctypes.c_void_p(destination), ctypes.c_void_p(source)
    _hip("hipMemcpy", *pointers, ctypes.c_size_t(size), direction)


def _overlapping_groups(views: Sequence[View]) -> Iterator[tuple[list[View], int]]:
    """Each group in order of address, and its end. Views that alias must do so on the device."""
    group: list[View] = []
    end = 0
    for view in sorted(views, key=lambda each: each.address):
        if group and view.address >= end:
            yield group, end
            group = []
        group.append(view)
        end = max(end, view.address + view.span_bytes)
    if group:
        yield group, end


class Simulation:
    """One call's memory on the simulated device."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup

    def allocate(self, size: int) -> int:
        pointer = ctypes.c_void_p()
        _hip("hipMalloc", ctypes.byref(pointer), ctypes.c_size_t(size))
        self._cleanup.callback(_hip, "hipFree", pointer)
        return pointer.value or 0

    def upload(self, views: Sequence[View]) -> None:
        """Gives the views the addresses of their copies."""
        for group, end in list(_overlapping_groups([view for view in views if view.span_bytes])):
            start = group[0].address
            copy = self.allocate(start % _ALIGNMENT + end - start) + start % _ALIGNMENT
            _copy(copy, start, end - start, _HOST_TO_DEVICE)
            for view in group:
                view.address += copy - start

    def run(self, op: str, args: Struct, workspace_in: Struct) -> None:
        library = _library()
        if size := library.workspace_bytes(op, args):
            workspace_in.workspace, workspace_in.workspace_bytes = self.allocate(size), size
        # Waiting costs nothing here.
        if op != "gemm":
            library.validate_indices(op, args)
        library.enqueue(op, args, stream=0)
        _hip("hipDeviceSynchronize")


@contextlib.contextmanager
def simulate(inputs: Sequence[View], outputs: Sequence[View]) -> Iterator[Simulation]:
    """The outputs change only if the block succeeds."""
    ordinal = _ordinal.get()
    if ordinal is None:
        raise RuntimeError(
            f"{inputs[0].name} is on the CPU. Move the tensors to an AMD GPU, or simulate one, "
            'slowly, within `with lockstep.simulator("gfx950"):`'
        )
    _hip("hipSetDevice", ordinal)
    homes = [(view, view.address) for view in outputs if view.span_bytes]
    with contextlib.ExitStack() as cleanup:
        simulation = Simulation(cleanup)
        simulation.upload([*inputs, *outputs])
        yield simulation
        for view, home in homes:
            _copy(home, view.address, view.span_bytes, _DEVICE_TO_HOST)
