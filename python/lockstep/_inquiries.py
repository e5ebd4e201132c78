"""Asks about a call without making it."""

import contextvars
from collections.abc import Callable
from typing import Any, Literal, NamedTuple


class KernelPlan(NamedTuple):
    kernel: str  # For logs: names may change. Empty if nothing would be launched.
    workspace_bytes: int


class Answered(BaseException):
    """Leaves the function that was asked about, with the answer."""


inquiry: contextvars.ContextVar[Literal["query", "validate"] | None] = contextvars.ContextVar(
    "inquiry", default=None
)


def _ask(question: Literal["query", "validate"], call: Callable[[], Any]) -> KernelPlan:
    token = inquiry.set(question)
    try:
        call()
    except Answered as answer:
        return KernelPlan(*answer.args)
    finally:
        inquiry.reset(token)
    raise ValueError("the function is not Lockstep's, and calls none that is")


def query(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> KernelPlan:
    """The kernel that `function(*args, **kwargs)` would use. It raises what that call would.

    Nothing runs, so the tensors may be on PyTorch's meta device.
    """
    return _ask("query", lambda: function(*args, **kwargs))


def validate(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Checks the call and the contents of its index arrays, for which it waits for the stream."""
    _ask("validate", lambda: function(*args, **kwargs))
