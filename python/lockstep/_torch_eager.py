"""Runs calls on PyTorch's tensors from plans that earlier calls made.

Each call of a model's step pays for every line here, as python/benchmarks/host_time.py shows.
"""

import threading
from collections.abc import Sequence
from typing import Any

import torch

from . import _devices, _numerics
from ._operator import Operator
from ._plan import Plan
from ._simulator import simulated
from ._views import ROCM

_MOST_PLANS = 2048
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)

# The public forms of these take microseconds. Builds without a GPU lack the first two.
_current_device: Any = getattr(torch._C, "_cuda_getDevice", None)
_current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_tracing = torch._C._is_tracing
_is_grad_enabled = torch.is_grad_enabled
_mark_changed = torch.autograd.graph.increment_version


class _Thread(threading.local):
    """A call writes its addresses into its plan, so threads do not share them."""

    def __init__(self) -> None:
        self.plans: dict[Any, Plan] = {}


_thread = _Thread()


def forget_plans() -> None:
    _thread.plans.clear()


def _key(
    operator: Operator, tensors: Sequence[Any], options: tuple[Any, ...], numerics: str | None
) -> tuple[Any, ...]:
    """All that a plan depends on. Alignment decides among the kernels."""
    return (
        operator,
        options,
        _numerics.default if numerics is None else numerics,
        simulated.get(),
        *[
            t
            if t is None
            else (type(t), t.shape, t.stride(), t.dtype, t.device, t.data_ptr() & 15, t.is_neg())
            for t in tensors
        ],
    )


def _run(operator: Operator, plan: Plan, tensors: Sequence[Any]) -> list[Any]:
    kind, ordinal = plan.device
    if kind != ROCM or ordinal != _current_device():
        return _devices.run(plan, operator.names[0], tensors, None)
    arrays = list(tensors)
    for step in plan.steps:
        arrays.append(step(arrays))
    if plan.allocate_workspace:
        arrays.append(plan.allocate_workspace())
    for words, index, slot, offset in plan.patches:
        words[index] = arrays[slot].data_ptr() + offset
    stream = _current_stream(ordinal)
    for function, arguments in plan.launches:
        if status := function(arguments, stream):
            plan.library.fail(status)
    return [None if slot is None else arrays[slot] for slot in plan.results]


def _plan(
    operator: Operator, tensors: Sequence[Any], options: tuple[Any, ...], numerics: str | None
) -> Plan:
    plans, key = _thread.plans, _key(operator, tensors, options, numerics)
    if key not in plans:
        if len(plans) >= _MOST_PLANS:
            forget_plans()
        plans[key] = _devices.make_plan(operator, tensors, options, numerics, None)
    return plans[key]


def run(
    operator: Operator, tensors: Sequence[Any], options: tuple[Any, ...], numerics: str | None
) -> list[Any]:
    """For the custom op, which PyTorch calls with plain tensors."""
    return _run(operator, _plan(operator, tensors, options, numerics), tensors)


def run_directly(
    operator: Operator, tensors: Sequence[Any], options: tuple[Any, ...], numerics: str | None
) -> list[Any] | None:
    """Gives None where PyTorch has a part to play, or an argument needs a closer look."""
    if type(tensors[0]) not in _PLAIN_TYPES or _dispatch_modes() or _is_tracing():
        return None
    try:
        if _is_grad_enabled():
            for tensor in tensors:
                if tensor is not None and tensor.requires_grad:
                    return None
        plan = _thread.plans.get(_key(operator, tensors, options, numerics))
    except (AttributeError, TypeError, RuntimeError):
        return None
    if plan is None:
        for (_, _, is_optional), tensor in zip(operator.tensors, tensors, strict=True):
            if tensor is None and is_optional:
                continue
            # The dispatcher carries out a view's pending negation.
            if type(tensor) not in _PLAIN_TYPES or tensor.is_meta or tensor.is_neg():
                return None
        plan = _plan(operator, tensors, operator.checked_options(options), numerics)
    results = _run(operator, plan, tensors)
    for slot in plan.written:
        _mark_changed(tensors[slot])
    return results
