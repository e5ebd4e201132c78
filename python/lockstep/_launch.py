"""Takes a call to the device and the stream that its tensors belong to."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ._abi import Library
from ._arrays import Array, empty, is_torch, namespace
from ._declarations import Struct
from ._simulator import Simulation, simulate
from ._views import CPU, View, view


@functools.cache
def _library() -> Library:
    return Library("liblockstep.so.1")


@dataclass
class _Gpu:
    like: Array
    stream: int

    def run(self, op: str, args: Struct, workspace_in: Struct) -> None:
        library = _library()
        if size := library.workspace_bytes(op, args):
            # Freed on return. Allocators hand memory on in the order of their current stream.
            workspace = view("workspace", empty(self.like, (size,), "uint8"), self.stream)
            workspace_in.workspace, workspace_in.workspace_bytes = workspace.address, size
        library.enqueue(op, args, self.stream)


@contextlib.contextmanager
def launch(
    stream: int | None, inputs: Sequence[View | None], outputs: Sequence[View | None]
) -> Iterator[_Gpu | Simulation]:
    """Within the block, the views have the addresses that the device knows them by."""
    reads, writes = ([each for each in views if each] for views in (inputs, outputs))
    first = reads[0]
    for each in reads + writes:
        if each.device != first.device:
            raise ValueError(
                f"{each.name} is on {each.device_name}, but {first.name} on {first.device_name}"
            )
    for each in writes:
        if each.is_read_only:
            raise ValueError(f"{each.name} is read-only")

    ordinal = first.device[1]
    if first.device[0] == CPU:
        if stream is not None:
            raise ValueError("CPU tensors have no stream")
        with simulate(reads, writes) as simulation:
            yield simulation
    elif is_torch(first.array):
        cuda = namespace(first.array).cuda
        with cuda.device(ordinal):
            yield _Gpu(first.array, cuda.current_stream(ordinal).cuda_stream)
    else:
        if stream is None:
            # Nothing would order the library's later work, or its reuse of memory, after ours.
            raise ValueError(f"{first.name} is not PyTorch's, so stream= must name its stream")
        if (current := _library().current_device().ordinal) != ordinal:
            raise ValueError(f"{first.name} is on GPU {ordinal}, but GPU {current} is current")
        yield _Gpu(first.array, stream)
