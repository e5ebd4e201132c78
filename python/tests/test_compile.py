import subprocess
import sys

import lockstep
import pytest
import torch


def layer(x, weight, starts):
    """Every entry point, on tokens of 2 heads with 64 channels. The rest is only views."""
    tokens = x.shape[0]
    q, k, v = lockstep.gemm(x, weight.T).view(tokens, 3, 2, 64).unbind(1)
    o, lse = lockstep.single_prefill_with_kv_cache(
        q, k, v, causal=True, return_lse=True, o_dtype=torch.bfloat16, sm_scale=0.1
    )
    o, packed_lse, _ = lockstep.flash_attn_varlen_func(
        o, k, v, starts, starts, tokens, tokens, window_size=(4, 0), return_attn_probs=True
    )
    o, state = lockstep.chunk_gated_delta_rule(
        *(q[None], k[None], o[None], lse[None], lse[None]),
        use_gate_in_kernel=True,
        A_log=weight[0, :2],
        cu_seqlens=starts,
        output_final_state=True,
        use_qk_l2norm_in_kernel=True,
        use_beta_sigmoid_in_kernel=True,
    )
    out = x.new_empty(tokens, 64)
    lockstep.gemm(o.view(tokens, 128), weight[:128], out=out)
    return out, packed_lse, state


def arguments(*starts):
    x, weight = torch.randn(starts[-1], 64).bfloat16(), torch.randn(384, 64).bfloat16() / 8
    return x, weight, torch.tensor(starts, dtype=torch.int32)


def assert_same(results, expected):
    torch.testing.assert_close(results, expected, atol=0, rtol=0)


def test_one_graph_serves_every_length(one_chip):
    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    first, second = arguments(0, 5, 12), arguments(0, 3, 9, 21)
    assert_same(compiled(*first), layer(*first))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same(compiled(*second), layer(*second))


def test_the_ops_register_themselves_within_a_trace():
    program = """
import lockstep, torch
x = torch.ones(2, 8, dtype=torch.bfloat16)
with lockstep.simulator("gfx950"):
    assert (torch.compile(lockstep.gemm, fullgraph=True, backend="eager")(x, x.T) == 8).all()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_export_needs_no_device_and_keeps_the_ops():
    class Layer(torch.nn.Module):
        forward = staticmethod(layer)

    given = arguments(0, 5, 12)
    program = torch.export.export(Layer(), given)
    targets = [str(node.target) for node in program.graph.nodes]
    assert len({target for target in targets if target.startswith("lockstep.")}) == 5
    with lockstep.simulator("gfx942"):
        assert_same(program.module()(*given), layer(*given))


def test_ops_keep_the_promises_of_their_schemas_and_shape_functions(one_chip):
    calls = []

    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if getattr(function, "namespace", "") == "lockstep":
                calls.append((function, args))
            return function(*args, **kwargs or {})

    with Recorder():
        layer(*arguments(0, 5, 12))
    assert len(calls) == 5
    for op, args in calls:
        torch.library.opcheck(op, args, test_utils=["test_schema", "test_faketensor"])


def test_backward_is_refused(one_chip):
    x = torch.ones(2, 8, dtype=torch.bfloat16, requires_grad=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        lockstep.gemm(x, x.T).sum().backward()
