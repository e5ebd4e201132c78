"""Takes PyTorch's path to a GPU, on the runtime of the benchmark of host time."""

import ctypes
import runpy
from pathlib import Path
from types import SimpleNamespace

import torch

benchmark = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "benchmarks/host_time.py"))


class Launch(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int64),
        ("stream", ctypes.c_uint64),
        ("arguments", ctypes.c_uint64 * 128),
    )


def check_addresses_and_stream(launch):
    import lockstep

    tensors = [torch.empty(8, 64, dtype=torch.bfloat16) for _ in range(4)]
    for x, weight in (tensors[:2], tensors[2:]):
        before = launch.count
        y = lockstep.linear(x, weight)
        assert (launch.count, launch.stream) == (before + 1, benchmark.STREAM)
        assert {x.data_ptr(), weight.data_ptr(), y.data_ptr()} <= set(launch.arguments)


def check_tensor_operations(calls):
    for name, call in calls.items():
        call()
        with torch.profiler.profile() as profile:
            call()
        operations = [event.name for event in profile.events() if event.cpu_parent is None]
        # An output, and a workspace.
        only_allocates = len(operations) <= 2 and set(operations) <= {"aten::empty", "aten::zeros"}
        assert only_allocates == (name != "merge_attn_states"), (name, operations)


def check_times(calls):
    times = benchmark.microseconds(benchmark.empty_ops() | calls, repeats=100)
    limit = 2 * times["empty op: q, k, v, out"]
    assert max(times.values()) <= limit, times


def main():
    runtime = benchmark.pretend_gpu("gfx950")
    calls = benchmark.engine_calls()
    with torch.no_grad():
        check_addresses_and_stream(Launch.in_dll(runtime, "idle_launch"))
        check_times(calls)
        check_tensor_operations(calls)


if __name__ == "__main__":
    main()
