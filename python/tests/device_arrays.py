"""Takes the path of a real GPU: the shipped library, device pointers and streams, no PyTorch.

Usage: device_arrays.py RUNTIME. test_arrays.py gives it the simulator under a ROCm wheel's name.
"""

import ctypes
import sys
import types

import lockstep
import numpy as np
import pytest
from lockstep._views import ROCM, open_capsule

hip = None


def call(function, *arguments):
    assert getattr(hip, function)(*arguments) == 0, function


class DeviceArray:
    """A NumPy array describes it, and the device holds it."""

    def __init__(self, host, device):
        self.host, self.device, self.shape, self.dtype = host, device, host.shape, host.dtype
        self.pointer, self.streams = ctypes.c_void_p(), []
        if hip:
            call("hipMalloc", ctypes.byref(self.pointer), ctypes.c_size_t(host.nbytes))

    def copy(self, is_upload):
        host = ctypes.c_void_p(self.host.ctypes.data)
        ends = (self.pointer, host) if is_upload else (host, self.pointer)
        call("hipMemcpy", *ends, ctypes.c_size_t(self.host.nbytes), 1 if is_upload else 2)
        return self

    def __array_namespace__(self):
        def empty(shape, dtype, device):
            return DeviceArray(np.empty(shape, dtype), device)

        return types.SimpleNamespace(empty=empty, int32=np.int32, uint8=np.uint8)

    def __dlpack_device__(self):
        return ROCM, self.device

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.host.__dlpack__()
        tensor, _ = open_capsule(capsule)
        tensor.data, tensor.device_type = self.pointer.value or 0, ROCM
        return capsule


def main():
    global hip
    random = np.random.default_rng(0)
    # So deep that k is split, which takes a workspace.
    x, y = (random.integers(-99, 99, shape, np.int8) for shape in ((2, 16384), (16384, 16)))
    with pytest.raises(RuntimeError, match="has loaded no HIP runtime"):
        lockstep.gemm(DeviceArray(x, 1), DeviceArray(y, 1), stream=0)

    hip = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL)
    with pytest.raises(ValueError, match="a is on GPU 1, but GPU 0 is current"):
        lockstep.gemm(DeviceArray(x, 1), DeviceArray(y, 1), stream=0)
    call("hipSetDevice", 1)
    a, b = (DeviceArray(each, 1).copy(is_upload=True) for each in (x, y))
    with pytest.raises(ValueError, match="b is on the CPU, but a on GPU 1"):
        lockstep.gemm(a, y)
    with pytest.raises(ValueError, match="must name its stream"):
        lockstep.gemm(a, b)

    expected = x.astype(np.int32) @ y
    assert (lockstep.gemm(a, b, stream=0).copy(is_upload=False).host == expected).all()
    stream = ctypes.c_void_p()
    call("hipStreamCreate", ctypes.byref(stream))
    assert (lockstep.gemm(a, b, stream=stream.value).copy(is_upload=False).host == expected).all()
    assert a.streams[0] == 0 and a.streams[-1] == stream.value
    call("hipStreamDestroy", stream)
    with pytest.raises((RuntimeError, ValueError), match="stream"):
        lockstep.gemm(a, b, stream=stream.value)

    experts, out = DeviceArray(y.T[None].copy(), 1), DeviceArray(expected.copy(), 1)
    offsets = DeviceArray(np.array([0, 3], np.int32), 1).copy(is_upload=True)
    with pytest.raises(ValueError, match=r"offsets\[1\] = 3"):
        lockstep.validate(lockstep.grouped_linear, a, experts, offsets, out=out, stream=0)

    # The package's own simulator keeps apart from the process's runtime.
    with lockstep.simulator("gfx942"):
        assert (lockstep.gemm(x, y) == expected).all()
    assert (lockstep.gemm(a, b, stream=0).copy(is_upload=False).host == expected).all()
    assert "torch" not in sys.modules


if __name__ == "__main__":
    main()
