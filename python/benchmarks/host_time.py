"""Measures the host's time for a call under PyTorch, beside that of an empty custom op.

Usage: tools/bazel build //c:libidle_runtime.so && python python/benchmarks/host_time.py [ARCH]

It needs no GPU. CPU tensors pass for a GPU's, and the HIP runtime's launches do nothing, so a real
call takes longer by what the runtime and PyTorch's GPU allocator take.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

RUNTIME = Path(__file__).parents[2] / "bazel-bin/c/libidle_runtime.so"
STREAM = 0x5EA0


def pretend_gpu(arch: str) -> ctypes.CDLL:
    """Comes before Lockstep is imported, and lasts for the life of the process."""
    os.environ["LOCKSTEP_IDLE_ARCH"] = arch
    torch.set_num_threads(1)  # Filling a result with zeros would wait for other threads.
    torch.version.hip = "6"
    torch.Tensor.is_cpu, torch.Tensor.is_cuda = False, True
    torch._C._cuda_getDevice = lambda: -1  # The ordinal that a CPU tensor gives.
    torch._C._cuda_getCurrentRawStream = lambda _: STREAM
    torch.cuda.current_stream = lambda _: SimpleNamespace(cuda_stream=STREAM)
    return ctypes.CDLL(str(RUNTIME), ctypes.RTLD_GLOBAL)


def engine_calls() -> dict[str, Callable[[], Any]]:
    """Calls of a decode step with 16 requests, as engines make them."""
    import lockstep

    def bf16(*shape: int) -> Any:
        return torch.empty(shape, dtype=torch.bfloat16)

    n = 16
    starts, slots = torch.arange(n + 1, dtype=torch.int32), torch.arange(n, dtype=torch.int32)
    lengths, table = slots + 4000, torch.zeros(n, 256, dtype=torch.int32)
    long_lengths, pages, scale = lengths.long(), table.flatten(), torch.ones(())
    q, out, k, v = bf16(n, 32, 128), bf16(n, 32, 128), bf16(64, 16, 8, 128), bf16(64, 16, 8, 128)
    rows_k, rows_v = k.flatten(0, 1), v.flatten(0, 1)
    latent_q, latent, latent_o = bf16(n, 16, 576), bf16(4096, 1, 1, 576), bf16(n, 16, 512)
    x, weight, y = bf16(n, 4096), bf16(4096, 4096), bf16(n, 4096)
    x8, weight8 = (torch.empty_like(each, dtype=torch.float8_e4m3fn) for each in (x, weight))
    x_scale, weight_scale = torch.ones(n, 32), torch.ones(32, 32)
    experts, routed = bf16(n, 256, 4096), bf16(n, 256)
    gdn_q, gdn_v, gate, per_head = bf16(1, n, 16, 128), bf16(1, n, 32, 128), bf16(n, 32), bf16(32)
    pool, mixed, gdn_out = torch.empty(n, 32, 128, 128), bf16(n, 8192), bf16(n, 1, 32, 128)
    lse, prefix = torch.zeros(32, n), bf16(n, 32, 128)

    def unified(seqused_k: Any) -> Callable[[], Any]:
        return lambda: lockstep.unified_attention(
            q=q, k=k, v=v, out=out, cu_seqlens_q=starts, max_seqlen_q=1, seqused_k=seqused_k,
            max_seqlen_k=4096, softmax_scale=0.1, causal=True, window_size=(-1, -1),
            block_table=table, softcap=0, q_descale=None, k_descale=scale, v_descale=scale,
        )  # fmt: skip

    return {
        "unified_attention": unified(lengths),
        "unified_attention, int64 lengths": unified(long_lengths),
        "mha_batch_prefill_func": lambda: lockstep.mha_batch_prefill_func(
            q, rows_k, rows_v, starts, starts, pages, 1, 4096, causal=True, out=out
        ),
        "flash_attn_varlen_func": lambda: lockstep.flash_attn_varlen_func(
            q, rows_k, rows_v, starts, starts, 1, 1024, causal=True
        ),
        "single_prefill_with_kv_cache": lambda: lockstep.single_prefill_with_kv_cache(
            q, rows_k, rows_v, causal=True
        ),
        "mla_decode_fwd": lambda: lockstep.mla_decode_fwd(
            latent_q, latent, latent_o, starts, starts, pages, slots, 1, sm_scale=0.1
        ),
        "merge_attn_states": lambda: lockstep.merge_attn_states(out, prefix, lse, q, lse),
        "linear": lambda: lockstep.linear(x, weight),
        "linear, fp8 blocks": lambda: lockstep.linear(
            x8, weight8, weight_scale=weight_scale, x_scale=x_scale
        ),
        "grouped_linear": lambda: lockstep.grouped_linear(x, experts, starts, out=routed),
        "gemm": lambda: lockstep.gemm(x, weight, out=y),
        "fused_sigmoid_gating_delta_rule_update": lambda: (
            lockstep.fused_sigmoid_gating_delta_rule_update(
                A_log=per_head, a=gate, b=gate, dt_bias=per_head, q=gdn_q, k=gdn_q, v=gdn_v,
                initial_state=pool, cu_seqlens=starts, ssm_state_indices=slots,
                use_qk_l2norm_in_kernel=True,
            )
        ),
        "fused_recurrent_gated_delta_rule_packed_decode": lambda: (
            lockstep.vllm.fused_recurrent_gated_delta_rule_packed_decode(
                mixed, gate, gate, per_head, per_head, 0.1, pool, gdn_out, slots, True
            )
        ),
        "chunk_gated_delta_rule": lambda: lockstep.chunk_gated_delta_rule(
            gdn_q, gdn_q, gdn_v, gate, gate, cu_seqlens=starts
        ),
    }  # fmt: skip


def empty_ops() -> dict[str, Callable[[], Any]]:
    def returns(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(x)

    def writes(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, out: torch.Tensor) -> None:
        pass

    torch.library.custom_op("empty::returns", returns, mutates_args=())
    torch.library.custom_op("empty::writes", writes, mutates_args=["out"])
    x, ops = torch.empty(16), torch.ops.empty
    return {
        "empty op: a tensor in, one out": lambda: ops.returns.default(x),
        "empty op: q, k, v, out": lambda: ops.writes.default(x, x, x, x),
    }


def microseconds(calls: dict[str, Callable[[], Any]], repeats: int = 200) -> dict[str, float]:
    """The least of 15 rounds, in this thread's CPU time. The calls take turns."""
    least = dict.fromkeys(calls, float("inf"))
    for _ in range(15):
        for name, call in calls.items():
            start = time.thread_time()
            for _ in range(repeats):
                call()
            least[name] = min(least[name], (time.thread_time() - start) / repeats * 1e6)
    return least


def main() -> None:
    pretend_gpu(sys.argv[1] if len(sys.argv) > 1 else "gfx950")
    calls = engine_calls()
    from lockstep._torch_eager import forget_plans

    def without_a_plan(call: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: (forget_plans(), call())

    with torch.no_grad():
        times = microseconds(empty_ops() | calls)
        afresh = {name: without_a_plan(call) for name, call in calls.items()}
        first_times = microseconds(afresh, repeats=10)
    unit = next(iter(times.values()))
    print(f"{'Call':48}{'us':>6}{'ratio':>7}{'us without a plan':>20}")
    for name, spent in times.items():
        first = f"{first_times[name]:20.0f}" if name in first_times else ""
        print(f"{name:48}{spent:6.1f}{spent / unit:7.2f}{first}")


if __name__ == "__main__":
    main()
