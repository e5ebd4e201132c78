"""Other libraries' arrays, on the CPU and on a device."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lockstep
import numpy as np
import pytest
import torch

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def test_cpu_tensors_are_simulated_only_on_request():
    a = np.ones((2, 2), np.float16)
    with lockstep.simulator("gfx942"), ThreadPoolExecutor(1) as other_thread:
        assert (lockstep.gemm(a, a) == 2).all()
        with pytest.raises(RuntimeError, match="a is on the CPU"):
            other_thread.submit(lockstep.gemm, a, a).result()
    for tensor in (a, torch.from_numpy(a)):
        with pytest.raises(RuntimeError, match=r"lockstep\.simulator"):
            lockstep.gemm(tensor, tensor)
    with pytest.raises(ValueError, match="only gfx942, gfx950, gfx1250"), lockstep.simulator("x"):
        pass


def test_numpy_gives_the_bits_of_pytorch(one_chip):
    q, k, v = torch.randn(3, 9, 2, 64).half()
    mask = torch.rand(9, 9) < 0.5
    starts, table = torch.tensor([0, 4, 9]).int(), torch.tensor([[2, 0], [1, 0]]).int()

    def results(convert):
        tensors = [convert(x) for x in (q, k, v)]
        pages = [x.reshape(3, 3, 2, 64) for x in tensors[1:]]
        lengths = convert(starts), convert(starts), 5, 5
        return [
            lockstep.single_prefill_with_kv_cache(*tensors, custom_mask=convert(mask)),
            *lockstep.flash_attn_varlen_func(
                tensors[0], *pages, *lengths, block_table=convert(table), return_attn_probs=True
            ),
        ]

    for array, tensor in zip(results(torch.Tensor.numpy), results(torch.clone), strict=True):
        np.testing.assert_array_equal(array, tensor.numpy(), strict=True)


def test_numpy_views(one_chip):
    a = np.arange(12, dtype=np.int8).reshape(3, 4)
    a.flags.writeable = False
    assert (lockstep.gemm(a[::-1], a.T) == a[::-1].astype(int) @ a.T).all()
    with pytest.raises(ValueError, match="out is read-only"):
        lockstep.gemm(a, a.T, out=np.frombuffer(bytes(36), np.int32).reshape(3, 3))
    scale = np.ones(1, np.float32)
    with pytest.raises(NotImplementedError, match="numpy has no bfloat16"):
        lockstep.gemm(a, a.T, scale)
    assert lockstep.gemm(a, a.T, scale, out_dtype=np.float32).dtype == np.float32
    with pytest.raises(ValueError, match="no stream"):
        lockstep.gemm(a, a.T, stream=5)
    with pytest.raises(TypeError, match="a is a list, not a tensor"):
        lockstep.gemm([[1]], a)


def test_tensors_that_have_nothing_but_dlpack(one_chip):
    class Bare:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    a, out = torch.ones(2, 3, dtype=torch.bfloat16), torch.zeros(2, 2)
    assert (lockstep.gemm(Bare(a), Bare(a.T)) == 3).all()
    lockstep.gemm(a, Bare(a.T), out=Bare(out), out_dtype=torch.float32)
    assert (out == 3).all()


def test_device_arrays_use_the_runtime_that_is_loaded(tmp_path):
    runtime = shutil.copy(ROOT / "bazel-bin/c/liblockstep_sim.so", tmp_path / "libamdhip64-1f.so.7")
    subprocess.run([sys.executable, HERE / "device_arrays.py", runtime], check=True)
