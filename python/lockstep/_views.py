"""Finds where a tensor's elements lie."""

import ctypes
import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ._arrays import Array, WrongTypeError, dtype_name, is_torch

# DLPack's device types.
CPU, ROCM = 1, 10
META = 0  # PyTorch's tensors without memory, which serve to ask for a kernel.
_READ_ONLY = 1


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", DLTensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(eq=False, slots=True)
class View:
    """An array's elements, or a part or another arrangement of them."""

    name: str
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements.
    dtype: str
    element_bytes: int
    device: tuple[int, int]  # DLPack's type, and the ordinal.
    is_read_only: bool = False
    capsule: object = None  # Keeps the memory. It is never consumed, so it also releases it.
    slot: int = 0  # Which of a plan's arrays it belongs to.
    offset: int = 0  # From that array's address, in bytes.
    is_turned: bool = False  # Whether its last two axes are the array's, swapped.

    def arranged(self, shape: Sequence[int], strides: Sequence[int], skip: int = 0) -> "View":
        """Other axes over the same memory, from `skip` elements on."""
        skip *= self.element_bytes
        return View(
            self.name, self.address + skip, tuple(shape), tuple(strides), self.dtype,
            self.element_bytes, self.device, self.is_read_only, self.capsule, self.slot,
            self.offset + skip, self.is_turned,
        )  # fmt: skip

    def swapped(self, first: int, second: int) -> "View":
        shape, strides = list(self.shape), list(self.strides)
        for each in (shape, strides):
            each[first], each[second] = each[second], each[first]
        return self.arranged(shape, strides)

    def turned(self) -> "View":
        view = self.swapped(-1, -2)
        view.is_turned = not self.is_turned
        return view

    def with_axis(self, axis: int) -> "View":
        """With a new axis of size 1 at that place, which is counted from the front."""
        shape, strides = self.shape, self.strides
        return self.arranged(
            (*shape[:axis], 1, *shape[axis:]), (*strides[:axis], 0, *strides[axis:])
        )

    def folded(self, start: int, stop: int) -> "View | None":
        """With those axes as one. None if no single stride leads through them."""
        size = math.prod(self.shape[start:stop])
        pairs = zip(self.shape[start:stop], self.strides[start:stop], strict=True)
        axes = [(extent, stride) for extent, stride in pairs if extent != 1]
        for (_, outer), (extent, inner) in itertools.pairwise(axes):
            if outer != extent * inner and size != 0:
                return None
        return self.arranged(
            (*self.shape[:start], size, *self.shape[stop:]),
            (*self.strides[:start], axes[-1][1] if axes else 1, *self.strides[stop:]),
        )

    @property
    def span_bytes(self) -> int:
        if 0 in self.shape:
            return 0
        last = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.element_bytes

    @property
    def device_name(self) -> str:
        return {CPU: "the CPU", META: "the meta device"}.get(
            self.device[0], f"GPU {self.device[1]}"
        )

    def has_rows(self) -> bool:
        """Whether the last axis is contiguous, and no axis runs backwards."""
        return min(self.strides) >= 0 and (self.shape[-1] <= 1 or self.strides[-1] == 1)

    def is_dense(self) -> bool:
        pairs = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return all(size <= 1 or stride == dense for size, stride, dense in pairs)

    def runs(self) -> Iterator[tuple[int, int]]:
        """The offset and the size, in bytes, of each contiguous run of elements."""
        length = 1
        steps = []
        for stride, size in sorted(zip(self.strides, self.shape, strict=True)):
            if stride == length:
                length *= size
            else:
                steps.append([index * stride for index in range(size)])
        for offsets in itertools.product(*steps):
            yield sum(offsets) * self.element_bytes, length * self.element_bytes


def heads(tensor: View | None, has_channels: bool = True) -> dict[str, Any] | None:
    """The fields of a lockstep_input or lockstep_output."""
    if tensor is None:
        return None
    *outer, token, head = tensor.strides[:-1] if has_channels else tensor.strides
    return {
        "data": tensor,
        "token_stride": token,
        "head_stride": head,
        "outer_stride": outer[0] if outer else 0,
    }


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _torch_view(name: str, tensor: Array) -> View:
    """Faster than DLPack, which also refuses parameters and, in some releases, fp8."""
    torch = sys.modules["torch"]
    if tensor.is_cpu:
        device = (CPU, 0)
    elif tensor.is_cuda and torch.version.hip:
        device = (ROCM, tensor.get_device())
    elif tensor.is_meta:
        device = (META, 0)
    else:
        raise ValueError(f"{name} is on {tensor.device}, which is no AMD GPU")
    shape, dtype = tuple(tensor.shape), dtype_name(tensor.dtype)
    return View(name, tensor.data_ptr(), shape, tensor.stride(), dtype, tensor.itemsize, device)


def open_capsule(capsule: Any) -> tuple[DLTensor, int]:
    """The tensor and its flags."""
    kind = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, kind)
    if kind == b"dltensor":
        return DLTensor.from_address(pointer), 0
    if kind != b"dltensor_versioned" or _VersionedTensor.from_address(pointer).major != 1:
        raise TypeError("__dlpack__ gave no capsule of DLPack 0 or 1")
    versioned = _VersionedTensor.from_address(pointer)
    return versioned.tensor, versioned.flags


def _dlpack_view(name: str, array: Array, stream: int | None) -> View:
    if not hasattr(array, "__dlpack__"):
        raise WrongTypeError(f"{name} is a {type(array).__name__}, which has no __dlpack__")
    device_type, ordinal = array.__dlpack_device__()
    if device_type not in (CPU, ROCM):
        raise ValueError(f"{name} has DLPack device type {int(device_type)}, which is no AMD GPU")
    stream = None if device_type == CPU else stream or 0
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 1), copy=False)
    except TypeError:  # From before DLPack 1.
        capsule = array.__dlpack__(stream=stream)
    tensor, flags = open_capsule(capsule)
    shape = tuple(tensor.shape[: tensor.ndim])
    return View(
        name,
        address=tensor.data + tensor.byte_offset,
        shape=shape,
        strides=tuple(tensor.strides[: tensor.ndim]) if tensor.strides else dense_strides(shape),
        dtype=dtype_name(array.dtype),
        element_bytes=tensor.bits * tensor.lanes // 8,
        device=(int(device_type), ordinal),
        is_read_only=bool(flags & _READ_ONLY),
        capsule=capsule,
    )


def view(name: str, array: Array, stream: int | None) -> View:
    return _torch_view(name, array) if is_torch(array) else _dlpack_view(name, array, stream)
