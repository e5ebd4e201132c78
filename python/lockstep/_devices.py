"""Takes a call to the device and the stream that its tensors belong to."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from . import _numerics
from ._abi import Library
from ._arrays import Array, is_torch, namespace
from ._operator import Operator
from ._plan import WORKSPACE, Plan
from ._simulator import Simulation, simulate, simulated
from ._views import CPU, META, View, view


@functools.cache
def _library() -> Library:
    return Library("liblockstep.so.1")


@contextlib.contextmanager
def _entered(
    name: str, like: Array, device: tuple[int, int], stream: int | None
) -> Iterator[Simulation | int]:
    """Makes the device current, and gives the simulation or the stream."""
    kind, ordinal = device
    if kind == CPU or (kind == META and simulated.get() is not None):
        if stream is not None:
            raise ValueError("CPU tensors have no stream")
        if (chip := simulated.get()) is None:
            raise RuntimeError(
                f"{name} is on the CPU. Move the tensors to an AMD GPU, or simulate one, "
                'slowly, within `with lockstep.simulator("gfx950"):`'
            )
        with simulate(chip) as simulation:
            yield simulation
    elif kind == META:
        yield 0
    elif is_torch(like):
        cuda = namespace(like).cuda
        with cuda.device(ordinal):
            yield cuda.current_stream(ordinal).cuda_stream
    else:
        if stream is None:
            # Nothing would order the library's later work, or its reuse of memory, after ours.
            raise ValueError(f"{name} is not PyTorch's, so stream= must name its stream")
        if (current := _library().current_device().ordinal) != ordinal:
            raise ValueError(f"{name} is on GPU {ordinal}, but GPU {current} is current")
        yield stream


def _views(operator: Operator, tensors: Sequence[Array], stream: int | None) -> list[Any]:
    views: list[Any] = []
    for slot, ((name, kind, _), tensor) in enumerate(zip(operator.tensors, tensors, strict=True)):
        views.append(found := None if tensor is None else view(name, tensor, stream))
        if found is None:
            continue
        found.slot, first = slot, views[0]
        if found.device != first.device:
            raise ValueError(
                f"{name} is on {found.device_name}, but {first.name} on {first.device_name}"
            )
        if kind == "Written" and found.is_read_only:
            raise ValueError(f"{name} is read-only")
    return views


def make_plan(
    operator: Operator,
    tensors: Sequence[Array],
    options: Sequence[Any],
    numerics: str | None,
    stream: int | None,
) -> Plan:
    views = _views(operator, tensors, stream)
    mode = _numerics.code(_numerics.default if numerics is None else numerics)
    arguments = operator.bind(views, options)
    outputs = arguments.outputs()
    with _entered(views[0].name, tensors[0], views[0].device, stream) as target:
        library = target.library if isinstance(target, Simulation) else _library()
        plan = Plan(library, tensors[0], views[0], len(tensors), mode)
        results = [output and plan.allocate(output) for output in outputs]
        if operator.out is not None and views[operator.out]:
            results[0] = views[operator.out]
        plan.results = [result.slot if result else None for result in results]
        plan.written = [slot for slot in operator.written if views[slot]]
        arguments.describe(plan, *results)
    return plan


def _simulate(plan: Plan, views: dict[int, View], simulation: Simulation, runs: bool) -> None:
    """The outputs change only if the kernels succeed."""
    copies = simulation.upload(list(views.values()))
    addresses = {slot: copies[each] for slot, each in views.items()}
    if plan.workspace_bytes:
        addresses[WORKSPACE] = simulation.allocate(plan.workspace_bytes)
    plan.point_at(addresses)
    simulation.finish(lambda: plan.enqueue(0, validates=True, runs=runs))
    for slot in views.keys() & {*plan.written, *plan.results} if runs else ():
        simulation.download(views[slot], addresses[slot])


def run(
    plan: Plan, name: str, tensors: Sequence[Array], stream: int | None, runs: bool = True
) -> list[Array]:
    """Gives the results. Without `runs`, it only checks the contents of the index arrays."""
    if plan.device[0] == META:
        raise ValueError(f"{name} is on the meta device")
    with _entered(name, tensors[0], plan.device, stream) as target:
        arrays = plan.prepare(tensors)
        # Waiting costs nothing in a simulation.
        if isinstance(target, Simulation) or not runs:
            for check in plan.checks:
                check(arrays)
        results = [None if slot is None else arrays[slot] for slot in plan.results]
        slots = {slot for _, _, slot, _ in plan.patches}
        if isinstance(target, Simulation):
            slots.discard(WORKSPACE)
        elif plan.allocate_workspace:
            arrays.append(plan.allocate_workspace())
        views = {slot: view(name, arrays[slot], stream) for slot in slots}
        if isinstance(target, Simulation):
            _simulate(plan, views, target, runs)
        else:
            plan.point_at({slot: each.address for slot, each in views.items()})
            plan.enqueue(target, validates=not runs, runs=runs)
    return results
