"""Registers the PyTorch custom ops.

Importing this does it, since the first call may come while torch.compile traces: that runs imports,
but cannot trace a registration.
"""

import re
from collections.abc import Callable
from typing import Any

import torch

from ._registry import CUSTOM_OPS, CustomOp


def _name(run: Callable[..., Any]) -> str:
    return run.__name__.removeprefix("run_")


def _register(op: CustomOp) -> None:
    def shapes(first: Any, *rest: Any) -> Any:
        # One meta tensor, such as a weight that was never loaded, brings the whole call here.
        if not first.is_meta and any(isinstance(x, torch.Tensor) and x.is_meta for x in rest):
            raise ValueError(f"some tensors are on the meta device, and some on {first.device}")
        return op.outputs(first, *rest)

    mutated = re.findall(r"!\)\?? (\w+)", op.schema)
    torch.library.custom_op(
        f"lockstep::{_name(op.run)}", op.run, mutates_args=mutated, schema=op.schema
    ).register_fake(shapes)


for _op in CUSTOM_OPS:
    _register(_op)


def call(run: Callable[..., Any], *args: Any) -> Any:
    return getattr(torch.ops.lockstep, _name(run)).default(*args)
