"""The other stages of fla-core's chunk_gated_delta_rule, and the configurations to try."""

import functools
from typing import NamedTuple

from tools.triton.fla_loader import load_kernel
from tools.triton.gdn import SWEPT_FORMS, Form
from tools.triton.variant import FLOAT, INT, Variant, pointer

_INTRA = "fla.ops.gated_delta_rule.chunk_fwd_intra"


class Stage(NamedTuple):
    name: str
    module: str
    kernel: str
    bf16_tensors: list[str]
    f32_tensors: list[str]


class Config(NamedTuple):
    blocks: dict[str, int]
    warps: int
    stages: int = 2


L2NORM = Stage("l2norm", "fla.modules.norm.l2norm", "l2norm_fwd_kernel", ["x", "y"], ["rstd"])
CUMSUM = Stage("cumsum", "fla.ops.utils.cumsum", "chunk_local_cumsum_scalar_kernel", [], ["s", "o"])
INVERT = Stage(
    "invert",
    _INTRA,
    "chunk_gated_delta_rule_fwd_kernel_intra_sub_chunk",
    ["k", "A"],
    ["g", "beta", "Ai"],
)
SOLVE = Stage(
    "solve",
    _INTRA,
    "chunk_gated_delta_rule_fwd_kernel_inter_solve",
    ["k", "v", "A", "w", "u"],
    ["g", "beta", "Ai"],
)
OUTPUT = Stage(
    "output", "fla.ops.common.chunk_o", "chunk_fwd_kernel_o", ["q", "k", "v", "h", "o"], ["g"]
)


def _variant(arch: str, stage: Stage, form: Form, config: Config) -> Variant:
    blocks = "".join(f"_{name[1:].lower()}{size}" for name, size in config.blocks.items())
    constants: dict[str, int | str | None] = {
        **dict.fromkeys(["cu_seqlens", "chunk_indices", "g_gamma"]),
        **dict.fromkeys(["IS_VARLEN", "REVERSE", "STATE_V_FIRST", "USE_G_GAMMA", "USE_GRAPH"], 0),
        **dict.fromkeys(["HAS_SCALE", "USE_G"], 1),
        **dict.fromkeys(["D", "BD", "K", "V"], 128),
        "H": form.heads if stage is CUMSUM else form.key_heads,
        "HV": form.heads,
        "key_heads": form.key_heads,
        "BC": 16,
        "BT": 64,
        **config.blocks,
    }
    if stage is CUMSUM:
        # fla-core compiles this stage for each batch size, which only orders the workgroups. Chunks
        # do not depend on each other, so whole chunks of any batch may pass as one sequence.
        constants["B"] = 1
    return Variant(
        op=f"gdn_{stage.name}",
        name=(
            f"gdn_{stage.name}_{form.heads}_{form.key_heads}{blocks}"
            f"_w{config.warps}_s{config.stages}"
        ),
        arch=arch,
        load_kernel=functools.partial(load_kernel, stage.module, stage.kernel),
        arguments={
            **dict.fromkeys(stage.bf16_tensors, pointer("bf16")),
            **dict.fromkeys(stage.f32_tensors, pointer("fp32")),
            **dict.fromkeys(["eps", "scale"], FLOAT),
            **dict.fromkeys(["B", "T"], INT),
        },
        constants=constants,
        options={"num_warps": config.warps, "num_stages": config.stages},
        multiplies_matrices=stage not in (L2NORM, CUMSUM),
    )


def quick_set(_arch: str) -> list[Variant]:
    return []


def sweep(arch: str) -> list[Variant]:
    """Part of the space that fla-core's autotuner searches."""
    deepest = 2 if arch == "gfx942" else 3  # Its LDS has no room for three stages.
    choices = [
        (L2NORM, Config({"BT": 32}, 4)),
        (L2NORM, Config({"BT": 128}, 4)),
        (CUMSUM, Config({}, 1)),
        (INVERT, Config({"BK": 32}, 1)),
        (INVERT, Config({"BK": 64}, 1)),
        (SOLVE, Config({"BK": 64, "BV": 64}, 2)),
        (SOLVE, Config({"BK": 64, "BV": 64}, 4, 1)),
        (SOLVE, Config({"BK": 128, "BV": 64}, 4)),
        (OUTPUT, Config({"BK": 64, "BV": 64}, 4, deepest)),
        (OUTPUT, Config({"BK": 128, "BV": 128}, 8, deepest)),
    ]
    return [
        _variant(arch, stage, form, config) for form in SWEPT_FORMS for stage, config in choices
    ]
