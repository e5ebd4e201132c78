"""The simulator among threads, signals and forks."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import lockstep
import numpy as np
import pytest


def multiply(m, k, n, value=1, out=None):
    """Every element of the result is k times `value`."""
    a, b = np.full((m, k), value, np.int8), np.ones((n, k), np.int8)
    with lockstep.simulator("gfx950"):
        return lockstep.gemm(a, b.T, out=out)


def wait_for_a_kernel():
    deadline = time.monotonic() + 60
    while not any(thread.name == "lockstep-simulator" for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_threads_fill_columns_of_one_array():
    whole = np.zeros((64, 4, 32), np.int32)
    together = threading.Barrier(4)

    def fill(part):
        together.wait()
        multiply(64, 2048, 32, part + 1, whole[:, part])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(4)))
    assert (whole == 2048 * np.arange(1, 5)[:, None]).all()


def test_a_write_between_the_rows_of_out_survives_the_call():
    whole = np.zeros((256, 512), np.int32)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(multiply, 256, 4096, 256, out=whole[:, :256])
        wait_for_a_kernel()
        whole[:, 256:] = 7
        assert not whole[:, :256].any()
        call.result()
    assert (whole[:, :256] == 4096).all() and (whole[:, 256:] == 7).all()


def test_ctrl_c_stops_a_workgroup_and_spoils_nothing():
    # One workgroup, which would run for minutes.
    a, out = np.ones((16, 1 << 22), np.float16), np.zeros((16, 16), np.float32)

    def press():
        wait_for_a_kernel()
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)
        return time.monotonic()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ThreadPoolExecutor(1) as pool, lockstep.simulator("gfx950"):
            pressed = pool.submit(press)
            with pytest.raises(KeyboardInterrupt):
                lockstep.gemm(a, a.T, out=out, numerics="reproducible")
            assert time.monotonic() - pressed.result() < 2
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not out.any()
    assert (multiply(3, 5, 2) == 5).all()


def child():
    assert (multiply(200, 64, 200) == 64).all()


@pytest.mark.parametrize("during_a_kernel", [False, True])
def test_a_forked_child_simulates(during_a_kernel):
    process = multiprocessing.get_context("fork").Process(target=child)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(multiply, 256, 4096, 256)
        if during_a_kernel:
            wait_for_a_kernel()
        else:
            call.result()
        process.start()
        process.join(60)
        process.kill()
        assert process.exitcode == 0
        assert (call.result() == 4096).all()
