"""Checks of arguments, whose errors name them."""

from collections.abc import Sequence
from typing import Any

from ._arrays import dtype_name

FLOATS = ("float32", "bfloat16", "float16")
INTEGERS = ("int32", "int64")


def refuse(reason: str, **given: bool) -> None:
    """Raises for the first argument that was given."""
    for name, is_given in given.items():
        if is_given:
            raise NotImplementedError(f"{name} is not supported: {reason}")


def check_rank(name: str, tensor: Any, *axes: str) -> None:
    if len(tensor.shape) != len(axes):
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}, not [{', '.join(axes)}]")


def check_type(name: str, tensor: Any, *dtypes: str) -> None:
    if dtype_name(tensor.dtype) not in dtypes:
        raise ValueError(f"{name} is {dtype_name(tensor.dtype)}, not {' or '.join(dtypes)}")


def check(name: str, tensor: Any, shape: Sequence[int], *dtypes: str) -> None:
    if tuple(tensor.shape) != tuple(shape):
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}, not {tuple(shape)}")
    if dtypes:
        check_type(name, tensor, *dtypes)
