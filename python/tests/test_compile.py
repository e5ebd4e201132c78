import subprocess
import sys

import lockstep
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode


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


def engine_step(x, weight, starts, pool):
    """The calls that write to the engine's own tensors, with the bounds as tensors."""
    tokens, requests = x.shape[0], starts.shape[0] - 1
    q, k, v = lockstep.linear(x[:, None], weight).view(tokens, 3, 2, 64).unbind(1)
    lengths, slots = starts.diff(), torch.arange(requests) + 1
    out = torch.zeros_like(q)
    lockstep.unified_attention(
        q, k[None], v[None], out, starts, lengths.max(), lengths, lengths.max(), None, True, None,
        slots[:, None] * 0, 0, None, None, None,
    )  # fmt: skip
    o, lse = lockstep.mha_batch_prefill_func(
        q, k, v, starts, starts, torch.arange(tokens), lengths.max(), tokens, return_lse=True
    )
    lockstep.merge_attn_states(out, out, lse, o, lse)
    o, _ = lockstep.fused_sigmoid_gating_delta_rule_update(
        weight[0, :2], lse.T, lse.T, weight[1, :2], q[None], k[None], out[None], initial_state=pool,
        cu_seqlens=starts, ssm_state_indices=slots, use_qk_l2norm_in_kernel=True,
    )  # fmt: skip
    experts = weight.view(3, 64, 128)[:requests]
    return lockstep.grouped_linear(o.view(tokens, 128), experts, starts)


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


def test_a_graph_updates_the_engines_tensors(one_chip):
    compiled = torch.compile(engine_step, fullgraph=True, dynamic=True)
    for given in (arguments(0, 5, 12), arguments(0, 3, 21)):
        before = torch.randn(4, 2, 64, 64)
        pools = before.clone(), before.clone()
        # A bound that is not read may lead to another kernel, which this mode does not show.
        previous = lockstep.set_numerics("reproducible")
        try:
            assert_same(compiled(*given, pools[0]), engine_step(*given, pools[1]))
        finally:
            lockstep.set_numerics(previous)
        assert_same(*pools)
        assert not torch.equal(pools[0], before)


def test_errors_within_a_graph_have_the_callers_names(one_chip):
    compiled = torch.compile(lockstep.flash_attn_varlen_func, fullgraph=True, backend="eager")
    q, starts = torch.ones(4, 1, 64, dtype=torch.bfloat16), torch.tensor([0, 4])
    with pytest.raises(ValueError, match="above max_seqlen_k = 3"):
        compiled(q, q, q, starts, starts, 4, 3)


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
    assert sum(target.startswith("lockstep.") for target in targets) == 5
    with lockstep.simulator("gfx942"):
        assert_same(program.module()(*given), layer(*given))


def test_ops_keep_the_promises_of_their_schemas_and_shape_functions(one_chip):
    calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function.namespace == "lockstep":
                calls.append((function, args))
            return function(*args, **kwargs or {})

    with Recorder():
        layer(*arguments(0, 5, 12))
        engine_step(*arguments(0, 5, 12), torch.randn(4, 2, 64, 64))
    assert len(calls) == 11
    for op, args in calls:
        # The check of the schema cannot follow the merge's two names for one tensor.
        tests = ["test_faketensor"] + ["test_schema"] * ("merge_pair" not in op.name())
        torch.library.opcheck(op, args, test_utils=tests)


def test_backward_is_refused(one_chip):
    x = torch.ones(2, 8, dtype=torch.bfloat16, requires_grad=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        lockstep.gemm(x, x.T).sum().backward()
