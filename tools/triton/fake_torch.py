"""As much of PyTorch as a launcher needs to choose a kernel and its arguments.

A tensor has a shape and a place in its storage, but no elements. It has no method that would
compute, so a launcher that needs work beside its Triton kernels fails rather than look fast.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any
from unittest import mock

DEVICE = SimpleNamespace(type="cuda", index=0)


@dataclass(frozen=True)
class DataType:
    torch_name: str
    itemsize: int

    def __str__(self) -> str:
        return f"torch.{self.torch_name}"


# By Lockstep's names.
DATA_TYPES = {
    "f16": DataType("float16", 2),
    "bf16": DataType("bfloat16", 2),
    "f32": DataType("float32", 4),
    "i32": DataType("int32", 4),
    "e4m3": DataType("float8_e4m3fn", 1),
    "e4m3fnuz": DataType("float8_e4m3fnuz", 1),
}
_LARGEST = {
    DATA_TYPES["e4m3"]: 448.0,
    DATA_TYPES["e4m3fnuz"]: 240.0,
    DATA_TYPES["f32"]: float.fromhex("0x1.fffffep127"),
}


@dataclass(eq=False)
class Storage:
    size: int  # In bytes.
    operand: str | None = None  # The bench's name for it. Without one, it is scratch.


def _shape_of(sizes: Sequence[Any]) -> tuple[int, ...]:
    """PyTorch takes a shape as one argument or as several."""
    return tuple(sizes if isinstance(sizes[0], int) else sizes[0])


def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True, eq=False)
class Tensor:
    storage: Storage
    dtype: DataType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0  # In bytes.

    device = DEVICE
    is_cuda = True

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> int:
        return math.prod(self.shape)

    def element_size(self) -> int:
        return self.dtype.itemsize

    def stride(self, axis: int | None = None) -> int | tuple[int, ...]:
        return self.strides if axis is None else self.strides[axis]

    def data_ptr(self) -> int:
        """Triton looks only at its alignment."""
        return self.offset

    def ptr_range(self) -> int:
        """Triton uses buffer instructions if this is under 2 GiB."""
        return self.storage.size

    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, _dense_strides(self.shape), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in axes)

    def contiguous(self) -> "Tensor":
        if not self.is_contiguous():
            raise NotImplementedError("the launcher copies a tensor")
        return self

    def to(self, dtype: DataType) -> "Tensor":
        if dtype != self.dtype:
            raise NotImplementedError("the launcher converts a tensor")
        return self

    def view(self, *sizes: Any) -> "Tensor":
        shape = _shape_of(sizes)
        shape = tuple(self.numel() // -math.prod(shape) if size == -1 else size for size in shape)
        return replace(self.contiguous(), shape=shape, strides=_dense_strides(shape))

    reshape = view

    def unsqueeze(self, axis: int) -> "Tensor":
        return self.view(*self.shape[:axis], 1, *self.shape[axis:])

    def squeeze(self, axis: int) -> "Tensor":
        return self.view(*self.shape[:axis], *self.shape[axis + 1 :])

    def permute(self, *axes: int) -> "Tensor":
        return replace(
            self,
            shape=tuple(self.shape[axis] for axis in axes),
            strides=tuple(self.strides[axis] for axis in axes),
        )

    def __getitem__(self, index: slice | tuple[slice, ...]) -> "Tensor":
        shape, strides, offset = list(self.shape), list(self.strides), self.offset
        for axis, part in enumerate(index if isinstance(index, tuple) else (index,)):
            kept = range(shape[axis])[part]
            offset += kept.start * strides[axis] * self.element_size()
            shape[axis] = len(kept)
            strides[axis] *= kept.step
        return replace(self, shape=tuple(shape), strides=tuple(strides), offset=offset)

    def new_empty(self, *sizes: Any, dtype: DataType | None = None) -> "Tensor":
        return empty(*sizes, dtype=dtype or self.dtype)

    # The bench clears scratch before it starts the clock.
    new_zeros = new_empty


def empty(*sizes: Any, dtype: DataType, **_: Any) -> Tensor:
    shape = _shape_of(sizes)
    return Tensor(Storage(math.prod(shape) * dtype.itemsize), dtype, shape, _dense_strides(shape))


def operand(name: str, data_type: str, *shape: int) -> Tensor:
    """A tensor that the bench supplies under that name."""
    tensor = empty(shape, dtype=DATA_TYPES[data_type])
    tensor.storage.operand = name
    return tensor


def install() -> None:
    """Takes the place of PyTorch. Other names are mocks, for annotations and base classes."""
    torch = mock.MagicMock(
        __version__="2.9.0",
        Tensor=Tensor,
        empty=empty,
        zeros=empty,
        empty_like=lambda tensor, dtype=None: tensor.new_empty(tensor.shape, dtype=dtype),
        float=DATA_TYPES["f32"],
        finfo=lambda dtype: SimpleNamespace(min=-_LARGEST[dtype], max=_LARGEST[dtype]),
        is_grad_enabled=lambda: False,
        **{data_type.torch_name: data_type for data_type in DATA_TYPES.values()},
    )
    torch.cuda.device_count = lambda: 1
    # Launchers then keep no scratch from one call to the next.
    torch.cuda.is_current_stream_capturing = lambda: True
    sys.modules.update({"torch": torch, "torch.nn": torch.nn})
