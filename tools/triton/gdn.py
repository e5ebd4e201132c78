"""The kernel behind fla-core's chunk_gated_delta_rule_fwd_h, and the configurations to try."""

import functools
import runpy
import sys
from importlib import metadata
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

from tools.triton.variant import INT, Variant, pointer


def _run_fla_file(path: str) -> dict[str, Any]:
    return runpy.run_path(str(metadata.distribution("fla-core").locate_file(f"fla/{path}")))


@functools.cache
def _load_kernel() -> Any:
    """Importing fla needs PyTorch and probes for a GPU; the two files of the kernel need neither.

    They run unchanged, with placeholders for the modules that only their host code uses.
    """
    other_platforms = ["IS_INTEL", "IS_NPU", "IS_NVIDIA_BLACKWELL", "IS_NVIDIA_HOPPER"]
    modules: dict[str, Any] = {
        name: mock.MagicMock()
        for name in ["torch", "fla", "fla.backends", "fla.ops.utils", "fla.ops.utils.graph"]
    }
    modules["fla.utils"] = mock.MagicMock(
        autotune_cache_kwargs={}, **dict.fromkeys(other_platforms, False)
    )
    modules["fla.ops.utils.cache"] = SimpleNamespace(fla_cache_autotune=lambda **_: lambda f: f)
    with mock.patch.dict(sys.modules, modules):
        sys.modules["fla.ops.utils.op"] = mock.Mock(exp2=_run_fla_file("ops/utils/op.py")["exp2"])
        scan = _run_fla_file("ops/common/chunk_delta_h.py")
    return scan["chunk_gated_delta_rule_fwd_kernel_h_blockdim64"].fn


class Config(NamedTuple):
    block_v: int
    warps: int
    stages: int


class Form(NamedTuple):
    heads: int
    key_heads: int
    variable_length: bool


def _variant(arch: str, form: Form, config: Config) -> Variant:
    sequence_tables = ["cu_seqlens", "chunk_offsets"]
    return Variant(
        op="gdn_fwd_h",
        name=(
            f"gdn_fwd_h_{form.heads}_{form.key_heads}{'_varlen' if form.variable_length else ''}"
            f"_v{config.block_v}_w{config.warps}_s{config.stages}"
        ),
        arch=arch,
        load_kernel=_load_kernel,
        arguments={
            **dict.fromkeys(["k", "v", "w", "v_new", "h"], pointer("bf16")),
            **dict.fromkeys(["g", "h0", "ht"], pointer("fp32")),
            **dict.fromkeys(sequence_tables, pointer("i32")),
            "T": INT,
        },
        constants={
            **dict.fromkeys(["gk"] if form.variable_length else ["gk", *sequence_tables]),
            "H": form.key_heads,
            "HV": form.heads,
            "K": 128,
            "V": 128,
            "BT": 64,
            "BV": config.block_v,
            "USE_G": True,
            "USE_GK": False,
            "USE_INITIAL_STATE": True,
            "STORE_FINAL_STATE": True,
            "SAVE_NEW_VALUE": True,
            "STATE_V_FIRST": False,
            "IS_VARLEN": form.variable_length,
        },
        options={"num_warps": config.warps, "num_stages": config.stages},
    )


def quick_set(arch: str) -> list[Variant]:
    return [_variant(arch, Form(4, 2, True), Config(32, 4, 2))]


def sweep(arch: str) -> list[Variant]:
    """Part of the space that fla-core's autotuner searches."""
    deepest = 1 if arch == "gfx942" else 3  # Its LDS has no room for three stages.
    configs = [Config(16, 4, 2), Config(16, 4, deepest), Config(32, 4, 2), Config(64, 4, 2)]
    forms = [Form(32, 16, False), Form(8, 2, False)]
    return [_variant(arch, form, config) for form in forms for config in configs]
