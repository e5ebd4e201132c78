"""Writes reference vectors: seeded inputs, float64 results, and a public library's error on them.

Usage: python make_vectors.py CASES.json OUT_DIR   (needs a CUDA GPU, torch, safetensors, fla-core)
docs/call-files.md describes the files.
"""

import json
import math
import sys
import zlib
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

Case = dict[str, Any]
Tensors = dict[str, Tensor]
Vector = tuple[Tensors, Tensors, Tensors, str]  # inputs, exact results, peer results, peer name

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i8": torch.int8,
    "e4m3": torch.float8_e4m3fn,
}
CHUNK = 64


def normal(*shape: int, dtype: torch.dtype = torch.float32, std: float = 1.0) -> Tensor:
    return (torch.randn(*shape) * std).to(dtype).cuda()


def offsets(lengths: list[int]) -> Tensor:
    return torch.tensor([0, *lengths]).cumsum(0).int().cuda()


def spans(indptr: Tensor) -> list[slice]:
    bounds = indptr.tolist()
    return [slice(a, b) for a, b in pairwise(bounds)]


def gemm(case: Case) -> Vector:
    m, n, k = case["m"], case["n"], case["k"]
    dtype, params = DTYPES[case["dtype"]], case["params"]
    if dtype == torch.int8:
        a, b = (torch.randint(-128, 128, (rows, k), dtype=dtype).cuda() for rows in (m, n))
    else:
        a, b = normal(m, k, dtype=dtype), normal(n, k, dtype=dtype)
    inputs = {"a": a.T if params["trans_a"] else a, "b": b if params["trans_b"] else b.T}
    exact = a.double() @ b.double().T
    if params["out_dtype"] == "i32":
        return inputs, {"c": exact.int()}, {"c": torch._int_mm(a, b.T)}, "cuBLAS"
    if not case.get("scaled"):
        return inputs, {"c": exact}, {"c": a @ b.T}, "cuBLAS"
    row, col = (torch.rand(size).cuda() * 0.02 + 0.001 for size in (m, n))
    bias = normal(n, dtype=torch.bfloat16, std=0.01)
    inputs |= {"a_scale": row, "b_scale": col, "bias": bias}
    exact = exact * row.double()[:, None] * col.double() + bias.double()
    if dtype == torch.int8:
        peer = (torch._int_mm(a, b.T) * row[:, None] * col + bias).bfloat16()
    else:
        peer = torch._scaled_mm(a, b.T, row[:, None], col[None, :], bias, out_dtype=torch.bfloat16)
    return inputs, {"c": exact}, {"c": peer}, "PyTorch on CUDA"


def rotate(x: Tensor, first_position: int, theta: float) -> Tensor:
    half = x.shape[-1] // 2
    position = torch.arange(x.shape[0], device=x.device, dtype=torch.float64) + first_position
    frequency = theta ** (-torch.arange(half, device=x.device, dtype=torch.float64) / half)
    angle = (position[:, None] * frequency)[:, None, :]
    low, high = x.double()[..., :half], x.double()[..., half:]
    return torch.cat(
        [low * angle.cos() - high * angle.sin(), high * angle.cos() + low * angle.sin()], -1
    )


def attend(q: Tensor, k: Tensor, v: Tensor, params: Case) -> tuple[Tensor, Tensor, Tensor]:
    """One sequence: float64 output, float64 log-sum-exp, and PyTorch's fused output."""
    dtype, shift, group = q.dtype, len(k) - len(q), q.shape[1] // k.shape[1]
    if "rope_theta" in params:
        q, k = rotate(q, shift, params["rope_theta"]), rotate(k, 0, params["rope_theta"])
    q = q.transpose(0, 1)
    k, v = (x.repeat_interleave(group, 1).transpose(0, 1) for x in (k, v))
    behind = torch.arange(q.shape[1]).cuda()[:, None] + shift - torch.arange(k.shape[1]).cuda()
    visible = torch.ones_like(behind, dtype=torch.bool)
    if params["causal"]:
        visible &= behind >= 0
    if "window_left" in params:
        visible &= behind <= params["window_left"]
    scale, cap = params["sm_scale"], params.get("logits_soft_cap")
    logits = q.double() @ k.double().mT * scale
    if cap:
        logits = cap * torch.tanh(logits / cap)
    logits = logits.masked_fill(~visible, -math.inf)
    exact = logits.softmax(-1).nan_to_num(0.0) @ v.double()
    fused = [x.to(dtype)[None].contiguous() for x in (q, k, v)]
    if cap:
        from torch.nn.attention.flex_attention import create_block_mask, flex_attention

        mask = create_block_mask(lambda b, h, i, j: visible[i, j], None, None, *visible.shape)
        peer = torch.compile(flex_attention, dynamic=False)(
            *fused, lambda s, b, h, i, j: cap * torch.tanh(s / cap), mask, scale
        )
    else:
        peer = F.scaled_dot_product_attention(*fused, attn_mask=visible, scale=scale)
    peer = peer[0].masked_fill(~visible.any(-1)[:, None], 0)
    return exact.transpose(0, 1), logits.logsumexp(-1).T, peer.transpose(0, 1)


def attention(case: Case) -> Vector:
    dtype, params = DTYPES[case["dtype"]], case["params"]
    (qo_heads, kv_heads), (qk_dim, vo_dim) = case["heads"], case["dims"]
    params.setdefault("sm_scale", qk_dim**-0.5)
    qo_indptr, kv_indptr = offsets(case["qo_lens"]), offsets(case["kv_lens"])
    std = case.get("std", 1.0)
    q = normal(sum(case["qo_lens"]), qo_heads, qk_dim, dtype=dtype, std=std)
    k = normal(sum(case["kv_lens"]), kv_heads, qk_dim, dtype=dtype, std=std)
    v = normal(sum(case["kv_lens"]), kv_heads, vo_dim, dtype=dtype)
    exact = torch.zeros(len(q), qo_heads, vo_dim, dtype=torch.float64).cuda()
    lse, peer = torch.full_like(exact[..., 0], -math.inf), torch.zeros_like(exact)
    for rows, keys in zip(spans(qo_indptr), spans(kv_indptr), strict=True):
        if len(q[rows]) and len(k[keys]):
            exact[rows], lse[rows], peer[rows] = attend(q[rows], k[keys], v[keys], params)
    inputs = {"q": q, "k": k, "v": v, "qo_indptr": qo_indptr, "kv_indptr": kv_indptr}
    return inputs, {"o": exact, "lse": lse}, {"o": peer}, "PyTorch fused attention"


def delta_inputs(case: Case) -> Tensors:
    tokens, (key_heads, value_heads), dim = sum(case["lens"]), case["heads"], 128
    inputs = {
        "q": normal(tokens, key_heads, dim, dtype=torch.bfloat16),
        "k": normal(tokens, key_heads, dim, dtype=torch.bfloat16),
        "v": normal(tokens, value_heads, dim, dtype=torch.bfloat16),
        "g": F.logsigmoid(normal(tokens, value_heads)) * case["decay"],
        "beta": normal(tokens, value_heads).sigmoid(),
        "cu_seqlens": offsets(case["lens"]),
    }
    if case.get("initial_state"):
        inputs["initial_state"] = normal(len(case["lens"]), value_heads, dim, dim, std=0.1)
    return inputs


def start_states(inputs: Tensors) -> Tensor:
    zeros = torch.zeros(len(inputs["cu_seqlens"]) - 1, inputs["g"].shape[1], 128, 128).cuda()
    return inputs.get("initial_state", zeros).double()


def gdn(case: Case) -> Vector:
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    inputs = delta_inputs(case)
    scale = case["params"].setdefault("scale", 128**-0.5)
    q, k, v, g, beta = (inputs[name].double() for name in ("q", "k", "v", "g", "beta"))
    q, k = (x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt() for x in (q, k))
    q, k = (x.repeat_interleave(v.shape[1] // x.shape[1], 1) for x in (q, k))
    out, states = torch.zeros_like(v), start_states(inputs)
    for state, span in zip(states, spans(inputs["cu_seqlens"]), strict=True):
        for t in range(span.start, span.stop):
            state *= g[t].exp()[:, None, None]
            surprise = beta[t][:, None] * (v[t] - torch.einsum("hk,hkv->hv", k[t], state))
            state += k[t][:, :, None] * surprise[:, None, :]
            out[t] = scale * torch.einsum("hk,hkv->hv", q[t], state)
    peer_out, peer_state = chunk_gated_delta_rule(
        *(inputs[name][None] for name in ("q", "k", "v", "g", "beta")),
        scale=scale,
        initial_state=inputs.get("initial_state"),
        output_final_state=True,
        use_qk_l2norm_in_kernel=True,
        cu_seqlens=inputs["cu_seqlens"].long(),
    )
    peer = {"o": peer_out[0], "final_state": peer_state}
    return inputs, {"o": out, "final_state": states}, peer, "flash-linear-attention"


def gdn_fwd_h(case: Case) -> Vector:
    from fla.ops.common.chunk_delta_h import chunk_gated_delta_rule_fwd_h

    raw = delta_inputs(case)
    keys = F.normalize(raw["k"].float(), dim=-1).bfloat16()
    k = keys.double().repeat_interleave(raw["v"].shape[1] // keys.shape[1], 1)
    g, w, u = torch.zeros_like(raw["g"]), torch.zeros_like(k).bfloat16(), torch.zeros_like(raw["v"])
    v_new, snapshots, states = torch.zeros_like(k), [], start_states(raw)
    for state, span in zip(states, spans(raw["cu_seqlens"]), strict=True):
        for first in range(span.start, span.stop, CHUNK):
            c = slice(first, min(first + CHUNK, span.stop))
            g[c] = raw["g"][c].cumsum(0)
            kc, vc = k[c].transpose(0, 1), raw["v"][c].double().transpose(0, 1)
            gc, bc = g[c].double().T[..., None], raw["beta"][c].double().T[..., None]
            system = (bc * (kc @ kc.mT) * (gc - gc.mT).tril().exp()).tril(-1)
            system += torch.eye(kc.shape[1]).cuda()
            w[c] = torch.linalg.solve(system, bc * gc.exp() * kc).transpose(0, 1)
            u[c] = torch.linalg.solve(system, bc * vc).transpose(0, 1)
            snapshots.append(state.clone())
            fresh = u[c].double().transpose(0, 1) - w[c].double().transpose(0, 1) @ state
            v_new[c] = fresh.transpose(0, 1)
            state.copy_(state * gc[:, -1:].exp() + kc.mT @ (fresh * (gc[:, -1:] - gc).exp()))
    peer_h, peer_v, peer_state = chunk_gated_delta_rule_fwd_h(
        k=keys[None],
        w=w[None],
        u=u[None],
        g=g[None] / math.log(2),
        initial_state=raw.get("initial_state"),
        output_final_state=True,
        cu_seqlens=raw["cu_seqlens"].long(),
    )
    inputs = {"k": keys, "w": w, "u": u, "g": g}
    inputs |= {name: raw[name] for name in ("cu_seqlens", "initial_state") if name in raw}
    exact = {"h": torch.stack(snapshots), "v_new": v_new, "final_state": states}
    return (
        inputs,
        exact,
        {"h": peer_h[0], "v_new": peer_v[0], "final_state": peer_state},
        "flash-linear-attention",
    )


OPERATORS = {
    "gemm": gemm,
    "prefill": attention,
    "mha": attention,
    "gdn": gdn,
    "gdn_fwd_h": gdn_fwd_h,
}


def write(name: str, case: Case, folder: Path) -> None:
    torch.manual_seed(zlib.crc32(name.encode()))
    inputs, exact, peer, peer_name = OPERATORS[case["op"]](case)
    errors = {
        key: float((value.double() - exact[key].double()).norm() / exact[key].double().norm())
        for key, value in peer.items()
    }
    results = {
        f"expected.{key}": x.float() if x.is_floating_point() else x for key, x in exact.items()
    }
    metadata = {
        "op": case["op"],
        "params": json.dumps(case["params"]),
        "peer": f"{peer_name}, {torch.cuda.get_device_name()}, torch {torch.__version__}",
        "peer_error": json.dumps(errors),
    }
    tensors = {key: x.contiguous().cpu() for key, x in (inputs | results).items()}
    save_file(tensors, folder / f"{name}.safetensors", metadata)
    print(name, {key: f"{error:.2e}" for key, error in errors.items()}, flush=True)


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    for case_name, description in json.loads(Path(sys.argv[1]).read_text()).items():
        write(case_name, description, Path(sys.argv[2]))
