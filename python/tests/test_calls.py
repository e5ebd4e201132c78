"""What all functions share: plans that are kept, inquiries, numerics, and the path to a GPU."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import lockstep
import pytest
import torch
from lockstep import linear, query, validate
from references import int32, integers, qkv

HERE = Path(__file__).parent


def test_a_plan_serves_only_the_calls_that_it_suits(one_chip):
    """Each call differs from an earlier one in one thing, or only in its tensors' addresses."""
    whole, weight = integers(2, 8, 72), integers(16, 64)
    flat = whole.flatten()
    inputs = [whole[0, :, :64], whole[1, :, :64], whole[0, :, 1:65], whole[0, :4, :64]]
    for x in [*inputs, flat[:512].view(8, 64), flat[:512].view(64, 8).T]:
        for dtype in (torch.bfloat16, torch.float32):
            expected = (x.float() @ weight.float().T).to(dtype)
            torch.testing.assert_close(linear(x, weight, out_dtype=dtype), expected, atol=0, rtol=0)
    with pytest.raises(ValueError, match="weight is float16"):
        linear(inputs[0], weight.half(), out_dtype=torch.float32)
    with pytest.raises(ValueError, match="overlaps x"):
        for out in (torch.empty(8, 16, dtype=torch.bfloat16), flat[:128].view(8, 16)):
            linear(inputs[0], weight, out=out)


def test_a_plan_for_the_cpu_does_not_serve_the_meta_device(one_chip):
    x, weight = integers(4, 64), integers(8, 64)
    linear(x, weight)
    assert linear(x.to("meta"), weight.to("meta")).is_meta
    with pytest.raises(ValueError, match="weight is on the meta device"):
        linear(x, weight.to("meta"))


def test_the_librarys_choice_of_gemm_follows_each_argument(one_chip):
    flat = torch.empty(4096 * 4096 + 1, dtype=torch.bfloat16)
    x, unaligned = flat[:-1].view(4096, 4096), flat[1:].view(4096, 4096)
    calls = [(x, x.T), (unaligned, x.T), (x, x), (x.T, x), (x[:1], x.T)]
    kernels = [query(lockstep.gemm, *call).kernel for call in calls * 2]
    assert len(set(kernels)) == len(calls) and kernels[:5] == kernels[5:]


def test_a_plan_keeps_no_tensor(one_chip):
    x = integers(3, 16)
    references = sys.getrefcount(x)
    linear(x, x)
    assert sys.getrefcount(x) == references


def test_autograd_sees_that_out_has_changed(one_chip):
    x, out = integers(4, 8), torch.ones(4, 4)
    product = (torch.ones(4, 4, requires_grad=True) * out).sum()
    linear(x, x, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    with torch.inference_mode():
        assert torch.equal(linear(x, x, out=torch.empty(4, 4)), out)


def test_query_names_the_kernel_or_raises_the_reason(one_chip):
    q, k, v = (x.to("meta") for x in qkv(1, 50_000, dim=128))
    prefill = lockstep.single_prefill_with_kv_cache
    plan = query(prefill, q, k, v)
    assert "general" not in plan.kernel and plan.workspace_bytes > 0
    assert query(prefill, q, k, v, pos_encoding_mode="ALIBI").kernel.endswith("general")
    assert query(prefill, q[:0], k, v) == ("", 0)
    with pytest.raises(NotImplementedError, match="head_dim = 100"):
        query(prefill, *(x[..., :100] for x in (q, k, v)))
    with pytest.raises(ValueError, match="not Lockstep's"):
        query(torch.add, q, q)


def test_inquiries_run_nothing(one_chip):
    x, weight, out = integers(4, 16), integers(2, 8, 16), torch.ones(4, 8)
    for ask in (query, validate):
        ask(lockstep.grouped_linear, x, weight, torch.tensor([0, 1, 4]), out=out)
        ask(
            lockstep.merge_attn_states,
            out[None],
            x[None, :, :8],
            out[:, :1],
            x[None, :, 8:],
            out[:, :1],
        )
    assert (out == 1).all()
    query(lockstep.grouped_linear, x, weight, int32(0, 1, 5))
    with pytest.raises(ValueError, match=r"offsets\[2\] = 5"):
        validate(lockstep.grouped_linear, x, weight, int32(0, 1, 5))


def public_functions():
    modules = [x for x in map(vars(lockstep).get, lockstep.__all__) if inspect.ismodule(x)]
    for module in [lockstep, *modules]:
        for name, function in inspect.getmembers(module, inspect.isfunction):
            home = function.__module__
            is_own = module is lockstep or home in (module.__name__, "lockstep._entry")
            if is_own and not name.startswith("_") and name != "entry":
                yield name, function


def test_every_operator_takes_numerics():
    others = {
        name for name, f in public_functions() if "numerics" not in inspect.signature(f).parameters
    }
    assert others == {"query", "validate", "simulator"}


def test_the_default_numerics_can_be_set(one_chip):
    x = torch.randn(8, 512).bfloat16()
    compiled = torch.compile(linear, fullgraph=True, backend="eager")
    modes = ("fast", "reproducible")
    fast, reproducible = (linear(x, x, out_dtype="float32", numerics=mode) for mode in modes)
    assert not torch.equal(fast, reproducible)
    for function in (linear, compiled):
        assert torch.equal(function(x, x, out_dtype="float32"), fast)
        previous = lockstep.set_numerics("reproducible")
        try:
            assert torch.equal(function(x, x, out_dtype="float32"), reproducible)
            assert torch.equal(function(x, x, out_dtype="float32", numerics="fast"), fast)
        finally:
            lockstep.set_numerics(previous)
    with pytest.raises(ValueError, match="numerics = 'exact'"):
        lockstep.set_numerics("exact")


@pytest.mark.parametrize(
    ("mode", "output"), [("reproducible",) * 2, ("x", "LOCKSTEP_NUMERICS = 'x'")]
)
def test_the_environment_sets_the_default_numerics(mode, output):
    command = [sys.executable, "-c", "import lockstep; print(lockstep.set_numerics('fast'))"]
    environment = os.environ | {"LOCKSTEP_NUMERICS": mode}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert output in result.stdout + result.stderr


def test_the_path_to_a_gpu():
    subprocess.run([sys.executable, HERE / "idle_gpu.py"], check=True)
