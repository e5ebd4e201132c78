"""The functions that become PyTorch custom ops, should the caller use PyTorch."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

_Run = TypeVar("_Run", bound=Callable[..., Any])


class CustomOp(NamedTuple):
    run: Callable[..., Any]
    outputs: Callable[..., Any]  # Takes the arguments of `run`, and only allocates its results.
    schema: str


CUSTOM_OPS: list[CustomOp] = []


def custom_op(outputs: Callable[..., Any], schema: str) -> Callable[[_Run], _Run]:
    """Offers `run_x` as `torch.ops.lockstep.x`. The schema has all its arguments but `stream`."""

    def add(run: _Run) -> _Run:
        CUSTOM_OPS.append(CustomOp(run, outputs, schema))
        return run

    return add
