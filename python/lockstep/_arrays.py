"""Works with the caller's tensors, in the caller's own library."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

# A PyTorch tensor, or any array that has __dlpack__.
Array: TypeAlias = Any


def is_torch(array: Array) -> bool:
    return hasattr(array, "__torch_function__")


def adopt(value: Any) -> Any:
    """Lends a library to a DLPack tensor that names none. Other values stay as they are."""
    if value is None or isinstance(value, (int, float, str)) or is_torch(value):
        return value
    if hasattr(value, "__array_namespace__") or not hasattr(value, "__dlpack__"):
        return value
    for name in ("torch", "numpy"):
        if importlib.util.find_spec(name):
            return importlib.import_module(name).from_dlpack(value)
    raise TypeError(
        f"{type(value).__name__} has no __array_namespace__, so allocating the results "
        "needs PyTorch or NumPy"
    )


def namespace(array: Array) -> Any:
    if is_torch(array):
        return sys.modules["torch"]
    if not hasattr(array, "__array_namespace__"):
        raise TypeError(
            f"{type(array).__name__} is neither a PyTorch tensor nor an array of the array API "
            "standard, as NumPy's are from version 2"
        )
    return array.__array_namespace__()


def dtype_name(dtype: Any) -> str:
    """Such as "bfloat16", from any library's type."""
    return dtype.__name__ if isinstance(dtype, type) else str(dtype).rpartition(".")[2]


def empty(like: Array, shape: Sequence[int], dtype: str | None = None) -> Array:
    """A dense array in the library and on the device of `like`, by default of its type."""
    xp = namespace(like)
    if dtype is not None and not hasattr(xp, dtype):
        raise NotImplementedError(f"{xp.__name__} has no {dtype}; ask for another output type")
    kind = like.dtype if dtype is None else getattr(xp, dtype)
    return xp.empty(tuple(shape), dtype=kind, device=like.device)


def dense_copy(array: Array, dtype: str | None = None) -> Array:
    copy = empty(array, array.shape, dtype)
    copy[...] = array
    return copy


def converted(array: Array, dtype: str) -> Array:
    return array if dtype_name(array.dtype) == dtype else dense_copy(array, dtype)


def check_rank(name: str, array: Array, *axes: str) -> None:
    namespace(array)
    if len(array.shape) != len(axes):
        raise ValueError(f"{name} has shape {tuple(array.shape)}, not [{', '.join(axes)}]")


def check(name: str, array: Array, shape: Sequence[int], *dtypes: str) -> None:
    namespace(array)
    if tuple(array.shape) != tuple(shape):
        raise ValueError(f"{name} has shape {tuple(array.shape)}, not {tuple(shape)}")
    if dtypes and dtype_name(array.dtype) not in dtypes:
        raise ValueError(f"{name} is {dtype_name(array.dtype)}, not {' or '.join(dtypes)}")
