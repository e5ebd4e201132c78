"""Registers the PyTorch custom ops, through which compilers, autograd and tensor subclasses go.

Importing this does it, since the first call may come while torch.compile traces: that runs imports,
but cannot trace a registration.
"""

from collections.abc import Sequence
from typing import Any

import torch

from . import _torch_eager
from ._arrays import empty
from ._operator import OPERATORS, Operator

# A schema has no optional results, and no result of ours has this type.
_ABSENT = "bool"


def _register(operator: Operator) -> None:
    count = len(operator.tensors)

    def returned(like: Any, results: Sequence[Any]) -> Any:
        tensors = [empty(like, (0,), _ABSENT) if each is None else each for each in results]
        return tuple(tensors) if len(tensors) > 1 else tensors[0]

    def run(*args: Any) -> Any:
        *options, numerics, names = args[count:]
        try:
            results = _torch_eager.run(
                operator, args[:count], operator.checked_options(options), numerics
            )
        except (ValueError, NotImplementedError) as error:
            operator.reword(error, names)
            raise
        if operator.out is not None and args[operator.out] is not None:
            results[0] = None
        return returned(args[0], results)

    def shapes(*args: Any) -> Any:
        first = args[0]
        # One meta tensor, such as a weight that was never loaded, brings the whole call here.
        for name, tensor in zip(operator.names, args[:count], strict=False):
            if tensor is not None and tensor.is_meta and not first.is_meta:
                raise ValueError(f"{name} is on the meta device, and others on {first.device}")
        outputs = operator.bind(args[:count], args[count:-2]).outputs()
        return returned(first, [each and empty(first, each.shape, each.dtype) for each in outputs])

    # Inductor fails on an op that may write to tensors but is given none, so that has its own.
    torch.library.custom_op(
        f"lockstep::{operator.name}", run, mutates_args=(), schema=operator.schema(writes=False)
    ).register_fake(shapes)
    if operator.written:
        torch.library.custom_op(
            f"lockstep::{operator.name}_out",
            run,
            mutates_args=[operator.names[slot] for slot in operator.written],
            schema=operator.schema(writes=True),
        ).register_fake(shapes)


for _operator in OPERATORS:
    _register(_operator)


def call(
    operator: Operator,
    names: str,
    tensors: Sequence[Any],
    options: Sequence[Any],
    numerics: str | None,
) -> list[Any]:
    writes = any(tensors[slot] is not None for slot in operator.written)
    op = getattr(torch.ops.lockstep, f"{operator.name}_out" if writes else operator.name).default
    returned = op(*tensors, *options, numerics, names)
    results = [
        None if each.dtype == torch.bool else each
        for each in (returned if operator.results > 1 else [returned])
    ]
    if operator.out is not None and tensors[operator.out] is not None:
        results[0] = tensors[operator.out]
    return results
