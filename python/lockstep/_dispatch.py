"""Takes a public function's call to the function that runs it, or refuses it."""

from collections.abc import Callable
from typing import Any

from ._arrays import adopt, is_torch


def dispatch(run: Callable[..., Any], stream: int | None, *args: Any) -> Any:
    """Calls `run`: through its custom op for PyTorch's tensors, which a compiler can trace."""
    args = tuple(adopt(arg) for arg in args)
    if not is_torch(args[0]):
        return run(*args, stream=stream)
    if stream is not None:
        raise ValueError("PyTorch's tensors use its current stream: see torch.cuda.stream()")
    from ._torch_ops import call

    return call(run, *args)


def refuse(reason: str, **given: bool) -> None:
    """Raises for the first argument that was given."""
    for name, is_given in given.items():
        if is_given:
            raise NotImplementedError(f"{name} is not supported: {reason}")
