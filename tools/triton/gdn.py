"""The kernel behind fla-core's chunk_gated_delta_rule_fwd_h, and the configurations to try."""

import functools
from typing import NamedTuple

from tools.triton.fla_loader import load_kernel
from tools.triton.variant import INT, Variant, pointer


class Config(NamedTuple):
    block_v: int
    warps: int
    stages: int


class Form(NamedTuple):
    heads: int
    key_heads: int
    variable_length: bool


# Those of the benchmark's default cases.
SWEPT_FORMS = [Form(32, 16, False), Form(8, 2, False)]


def _variant(arch: str, form: Form, config: Config) -> Variant:
    sequence_tables = ["cu_seqlens", "chunk_offsets"]
    return Variant(
        op="gdn_fwd_h",
        name=(
            f"gdn_fwd_h_{form.heads}_{form.key_heads}{'_varlen' if form.variable_length else ''}"
            f"_v{config.block_v}_w{config.warps}_s{config.stages}"
        ),
        arch=arch,
        load_kernel=functools.partial(
            load_kernel,
            "fla.ops.common.chunk_delta_h",
            "chunk_gated_delta_rule_fwd_kernel_h_blockdim64",
        ),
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
    configs = [
        *(Config(block_v, 4, stages) for block_v in [16, 32] for stages in [2, deepest]),
        Config(16, 2, 2),
        Config(32, 8, 2),
        Config(64, 4, 2),
        Config(64, 8, 2),
    ]
    return [_variant(arch, form, config) for form in SWEPT_FORMS for config in configs]
