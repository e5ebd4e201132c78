"""Runs a package's own launcher on fake tensors, and records the launches that it makes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any
from unittest import mock

from tools.triton import fake_torch
from tools.triton.calls import Call, Gdn
from tools.triton.chips import CHIPS
from tools.triton.fake_torch import Storage, Tensor
from tools.triton.variant import CompileError, Kernel, describe_kernel

# The tensors that a launcher wrote, by the bench's names for them. Empty if it declined the call.
Outputs = dict[str, Tensor]


@dataclass(frozen=True)
class Offer:
    """One way in which a package serves a call."""

    name: str
    launch: Callable[[Any], Outputs]  # Takes the call.
    is_strong: bool = True
    # Clauses that start with "it": how it differs from our call, or why it is weak.
    remarks: tuple[str, ...] = ()
    # How the bench must lay out the operands; see TritonLayout in manifest.h.
    layout: Mapping[str, int] = field(default_factory=dict)
    main_launch: int = 0  # The one that does the bulk of the work.


def pretend_chip(triton: Any, arch: str) -> None:
    """Gives that build of Triton a driver with one such chip, and launchers a PyTorch."""
    chip = CHIPS[arch]
    target = triton.backends.compiler.GPUTarget("hip", arch, chip.wave_size)
    properties = {"max_shared_mem": chip.lds_bytes, "multiprocessor_count": chip.compute_units}
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: target,
            get_current_device=lambda: arch,
            get_current_stream=lambda _device: 0,
            utils=SimpleNamespace(get_device_properties=lambda _device: properties),
        )
    )
    fake_torch.install()


@dataclass(frozen=True)
class _Launch:
    kernel: Kernel
    grid: list[int]
    arguments: list[tuple[str, Any]]  # Those that are no constants, with Triton's types.


def _record(triton: Any, arch: str, offer: Offer, call: Call) -> list[_Launch]:
    launches = []
    run = triton.JITFunction.run

    def compile_only(function: Any, *args: Any, grid: Any, **kwargs: Any) -> None:
        compiled = run(function, *args, grid=grid, **{**kwargs, "warmup": True})
        bound = function.signature.bind(
            *args, **{name: value for name, value in kwargs.items() if name in function.arg_names}
        )
        bound.apply_defaults()
        extents = grid(bound.arguments) if callable(grid) else grid
        name = f"{compiled.metadata.name.strip('_')}_{compiled.hash[:12]}"
        launches.append(
            _Launch(
                describe_kernel(compiled, "package", name, arch),
                [*extents, 1, 1][:3],
                [
                    (kind, bound.arguments[parameter])
                    for parameter, kind in compiled.src.signature.items()
                    if kind != "constexpr"
                ],
            )
        )

    with mock.patch.object(triton.JITFunction, "run", compile_only):
        for name, tensor in offer.launch(call).items():
            if tensor.offset or not tensor.is_contiguous():
                raise CompileError(f"the launcher's {name} is not contiguous")
            tensor.storage.operand = name
    return launches


def _describe(launches: list[_Launch]) -> dict[str, object]:
    scratch: dict[Storage, str] = {}

    def argument(kind: str, value: Any) -> dict[str, object]:
        if isinstance(value, Tensor):
            name = value.storage.operand or scratch.setdefault(
                value.storage, f"scratch {len(scratch)}"
            )
            return {"tensor": name, "offset": value.offset}
        if kind not in ("i32", "i64", "fp32"):
            raise CompileError(f"the bench passes no argument of type {kind}")
        return {kind: value}

    described = [
        {
            "kernel": launch.kernel.entry["name"],
            "grid": launch.grid,
            "arguments": [argument(*each) for each in launch.arguments],
        }
        for launch in launches
    ]
    return {
        "launches": described,
        "scratch": {name: storage.size for storage, name in scratch.items()},
    }


@dataclass(frozen=True)
class Plan:
    entry: dict[str, Any]  # In the manifest.
    kernels: list[Kernel]


def capture(triton: Any, arch: str, offer: Offer, call: Call) -> Plan | None:
    """None if the launcher declines the call."""
    launches = _record(triton, arch, offer, call)
    if not launches:
        return None
    entry = {
        "name": offer.name,
        "is_strong": offer.is_strong,
        "remark": "; ".join(offer.remarks),
        "layout": dict(offer.layout),
        "main_kernel": launches[offer.main_launch].kernel.entry["name"],
        **_describe(launches),
    }
    if isinstance(call, Gdn) and call.stand_in:
        small = _record(triton, arch, offer, replace(call, lengths=call.stand_in))
        entry.update({f"stand_in_{key}": value for key, value in _describe(small).items()})
        launches += small
    return Plan(entry, [launch.kernel for launch in launches])
