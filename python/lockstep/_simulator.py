"""Runs calls on CPU tensors through the simulator."""

import contextlib
import contextvars
import ctypes
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Literal

from ._abi import Library
from ._views import View

_HOST_TO_DEVICE, _DEVICE_TO_HOST = 1, 2
# A copy keeps this much of its address, which decides the kernel, as it would on a GPU.
_ALIGNMENT = 256

# The ordinal of the simulated device, within simulator().
simulated: contextvars.ContextVar[int | None] = contextvars.ContextVar("simulated", default=None)


class _ForkSafeLock:
    """Lets one thread at a time use the simulator, whose faults belong to a device, not a call.

    A fork takes the lock too. Its child would otherwise inherit locks that no thread will release.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._is_usable = True
        os.register_at_fork(
            before=self._lock.acquire,
            after_in_parent=self._end_fork,
            after_in_child=self._end_fork_in_child,
        )

    def _end_fork(self) -> bool:
        """False if Ctrl-C ended the wait for the lock, after which Python forks all the same."""
        try:
            self._lock.release()
        except RuntimeError:
            return False
        return True

    def _end_fork_in_child(self) -> None:
        self._is_usable &= self._end_fork()

    def take(self) -> contextlib.AbstractContextManager[bool]:
        if not self._is_usable:
            raise RuntimeError("the simulator was in use when this process was forked")
        return self._lock


_lock = _ForkSafeLock()


@functools.cache
def _library() -> Library:
    try:
        library = Library("liblockstep_simulated.so")
    except OSError as error:
        raise RuntimeError(f"cannot load the simulator: {error}") from error
    library.functions.hipGetErrorString.restype = ctypes.c_char_p
    library.functions.lockstep_simulated_allow_interrupts()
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
    with _lock.take():
        token = simulated.set(_find_device(arch))
    try:
        yield
    finally:
        simulated.reset(token)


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


def _run_interruptibly(work: Callable[[], None]) -> None:
    """Python handles signals only between its own instructions, so another thread does the work."""
    outcome: Future[None] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                work()
            except Exception as error:
                outcome.set_exception(error)
            else:
                outcome.set_result(None)

    interrupt = _library().functions.lockstep_simulated_interrupt
    try:
        interrupt(0)
        threading.Thread(target=run, name="lockstep-simulator").start()
        outcome.result()
    finally:
        interrupt(1)
        # The kernel must have stopped before its memory is freed, even after a second Ctrl-C.
        while not (outcome.cancel() or outcome.done()):
            with contextlib.suppress(KeyboardInterrupt):
                outcome.exception()


class Simulation:
    """One call's memory on the simulated device."""

    def __init__(self, ordinal: int, cleanup: contextlib.ExitStack) -> None:
        self.library = _library()
        self._ordinal = ordinal
        self._cleanup = cleanup

    def allocate(self, size: int) -> int:
        pointer = ctypes.c_void_p()
        _hip("hipMalloc", ctypes.byref(pointer), ctypes.c_size_t(size))
        self._cleanup.callback(_hip, "hipFree", pointer)
        return pointer.value or 0

    def upload(self, views: Sequence[View]) -> dict[View, int]:
        """Gives the addresses of the views' copies."""
        addresses: dict[View, int] = {}
        for group, end in _overlapping_groups(views):
            start = group[0].address
            copy = self.allocate(start % _ALIGNMENT + end - start) + start % _ALIGNMENT
            _copy(copy, start, end - start, _HOST_TO_DEVICE)
            addresses |= {view: view.address + copy - start for view in group}
        return addresses

    def download(self, view: View, address: int) -> None:
        # What lies between a view's rows is not ours, and may have changed since the upload.
        for offset, size in view.runs():
            _copy(view.address + offset, address + offset, size, _DEVICE_TO_HOST)

    def finish(self, enqueue: Callable[[], None]) -> None:
        """Waits for the kernels that `enqueue` starts."""

        def work() -> None:
            _hip("hipSetDevice", self._ordinal)
            enqueue()
            _hip("hipDeviceSynchronize")

        _run_interruptibly(work)


@contextlib.contextmanager
def simulate(ordinal: int) -> Iterator[Simulation]:
    with _lock.take(), contextlib.ExitStack() as cleanup:
        _hip("hipSetDevice", ordinal)
        yield Simulation(ordinal, cleanup)
