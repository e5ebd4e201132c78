"""Works with the caller's tensors, in the caller's own library."""

import importlib
import importlib.util
import math
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

# A PyTorch tensor, or any array that has __dlpack__.
Array: TypeAlias = Any


class WrongTypeError(TypeError, ValueError):
    """A bad argument is a ValueError, and one of the wrong Python type a TypeError as well."""


def is_torch(array: Array) -> bool:
    return hasattr(array, "__torch_function__")


def is_compiling() -> bool:
    """Whether PyTorch is tracing a graph, in which tensors have no contents."""
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.compiler.is_compiling())


def adopt(name: str, value: Any) -> Array:
    """Lends a library to a DLPack tensor that names none, and refuses what is no tensor."""
    if is_torch(value) and value.layout != sys.modules["torch"].strided:
        raise ValueError(f"{name} has the layout {value.layout}, not torch.strided")
    if is_torch(value) or hasattr(value, "__array_namespace__"):
        return value
    if not hasattr(value, "__dlpack__"):
        raise WrongTypeError(f"{name} is a {type(value).__name__}, not a tensor")
    for library in ("torch", "numpy"):
        if importlib.util.find_spec(library):
            lender = importlib.import_module(library)
            # NumPy before version 2 would only give another array without a namespace.
            if library == "torch" or hasattr(lender.ndarray, "__array_namespace__"):
                return lender.from_dlpack(value)
    raise WrongTypeError(
        f"{name} has no __array_namespace__, as NumPy's arrays have from version 2, so allocating "
        "the results needs PyTorch or NumPy"
    )


def namespace(array: Array) -> Any:
    return sys.modules["torch"] if is_torch(array) else array.__array_namespace__()


def dtype_name(dtype: Any) -> str:
    """Such as "bfloat16", from any library's type."""
    return dtype.__name__ if isinstance(dtype, type) else str(dtype).rpartition(".")[2]


def dtype_of(like: Array, name: str) -> Any:
    """The type of that name, in the library of `like`."""
    if name == dtype_name(like.dtype):
        return like.dtype
    xp = namespace(like)
    if not hasattr(xp, name):
        raise NotImplementedError(f"{xp.__name__} has no {name}; ask for another output type")
    return getattr(xp, name)


def empty(like: Array, shape: Sequence[int], dtype: str | None = None) -> Array:
    """A dense array in the library and on the device of `like`, by default of its type."""
    kind = like.dtype if dtype is None else dtype_of(like, dtype)
    return namespace(like).empty(tuple(shape), dtype=kind, device=like.device)


def dense_copy(array: Array, dtype: str | None = None) -> Array:
    copy = empty(array, array.shape, dtype)
    copy[...] = array
    return copy


def as_float32(array: Array) -> Array:
    return array if dtype_name(array.dtype) == "float32" else dense_copy(array, "float32")


def with_infinities_as(array: Array, value: float) -> Array:
    return namespace(array).nan_to_num(array, nan=math.nan, posinf=value, neginf=value)
