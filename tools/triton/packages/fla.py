"""fla-core's gated delta rule: the recurrent kernel, the chunked kernels, and their scan alone."""

import functools
import importlib
import math
from collections.abc import Iterator
from importlib import metadata
from typing import Any, NamedTuple
from unittest import mock

import triton

from tools.triton import partial_import
from tools.triton.calls import Call, Description, Gdn
from tools.triton.capture import Offer, Outputs, pretend_chip
from tools.triton.chips import CHIPS
from tools.triton.variant import CompileError

DISTRIBUTIONS = ["fla-core"]
CHUNK = 64  # Up to one chunk, the peer is the recurrent kernel.

_CHUNKED = "fla.ops.gated_delta_rule.chunk_fwd"
_L2NORM = "fla.modules.norm.l2norm"
_RECURRENT = "fla.ops.gated_delta_rule.fused_recurrent"
_SCAN = "fla.ops.common.chunk_delta_h"
_SCAN_KERNEL = "chunk_gated_delta_rule_fwd_kernel_h_blockdim64"


class Config(NamedTuple):
    blocks: dict[str, int]
    warps: int
    stages: int = 3


# For a batch whose workgroups all run at once, and for a larger one.
_SCAN_CONFIGS = {
    "gfx942": (Config({"BV": 32}, 2, 2), Config({"BV": 32}, 2, 1)),
    "gfx950": (Config({"BV": 16}, 2, 2), Config({"BV": 64}, 4, 2)),
    "gfx1250": (Config({"BV": 16}, 2, 3), Config({"BV": 64}, 4, 2)),
}
# The choice for each kernel, while a launcher runs.
_chosen: dict[str, Config] = {}


class _FixedChoice:
    """Takes the place of the autotuner, which needs a GPU."""

    def __init__(self, function: Any, configs: list[Any], **_: Any) -> None:
        self.function = function
        self.arg_names = function.arg_names
        self.choices = [Config(each.kwargs, each.num_warps, each.num_stages) for each in configs]

    def __getitem__(self, grid: Any) -> Any:
        return functools.partial(self.run, grid=grid)

    def run(self, *args: Any, **kwargs: Any) -> None:
        name = self.function.__name__
        blocks, warps, stages = _chosen[name]
        if _chosen[name] not in self.choices:
            raise CompileError(f"the autotuner of {name} does not try {_chosen[name]}")
        self.function.run(*args, **kwargs, **blocks, num_warps=warps, num_stages=stages)


def load(arch: str) -> Any:
    pretend_chip(triton, arch)
    partial_import.restrict(
        "fla",
        real=[
            *[_CHUNKED, _L2NORM, _RECURRENT, _SCAN],
            *(f"fla.ops.common.{name}" for name in ["chunk_o", "gate"]),
            "fla.ops.gated_delta_rule.chunk_fwd_intra",
            *(f"fla.ops.utils.{name}" for name in ["constant", "cumsum", "op", "solve_tril"]),
            "fla.ops.utils.softplus",
            "fla.utils",
        ],
        stubs={
            "fla": {"__version__": metadata.version("fla-core")},
            "fla.backends": {"dispatch": lambda function: function},
            "fla.ops.utils.cache": {
                "fla_cache_autotune": lambda **options: functools.partial(_FixedChoice, **options)
            },
        },
    )
    return triton


def _configs(arch: str, call: Gdn) -> dict[str, Config]:
    """Of the autotuner's choices, those that did best in the timing model."""
    few, many = _SCAN_CONFIGS[arch]
    busy_states = call.heads * sum(call.lengths) / max(call.lengths)
    has_few = busy_states * call.d_v / few.blocks["BV"] <= 2 * CHIPS[arch].compute_units
    output = (
        Config({"BK": 128, "BV": 128}, 8) if arch == "gfx942" else Config({"BK": 64, "BV": 64}, 4)
    )
    return {
        "l2norm_fwd_kernel": Config({"BT": 32}, 4),
        "chunk_local_cumsum_scalar_kernel": Config({}, 1),
        "chunk_gated_delta_rule_fwd_kernel_intra_sub_chunk": Config({"BK": 64}, 1, 2),
        "chunk_gated_delta_rule_fwd_kernel_inter_solve": Config({"BK": 64, "BV": 64}, 2),
        _SCAN_KERNEL: few if has_few else many,
        "chunk_fwd_kernel_o": output,
    }


def _chunk_options(call: Gdn) -> dict[str, Any]:
    """An engine makes the tables once for all layers, so that is not timed."""
    chunks = sum(math.ceil(length / CHUNK) for length in call.lengths)
    return {
        "initial_state": call.states("initial_state"),
        "output_final_state": True,
        "cu_seqlens": call.table("cu_seqlens"),
        "chunk_indices": call.table("chunk_indices", chunks, 2),
        "chunk_offsets": call.table("chunk_offsets"),
    }


def _scan(configs: dict[str, Config], call: Gdn) -> Outputs:
    with mock.patch.dict(_chosen, configs):
        h, v_new, final_state = importlib.import_module(_SCAN).chunk_gated_delta_rule_fwd_h(
            call.keys("k"),
            call.tokens("w", "bf16", call.heads, call.d_k),
            call.values("u"),
            call.gates("g"),
            **_chunk_options(call),
        )
    return {"h": h, "v_new": v_new, "final_state": final_state}


def _chunked(configs: dict[str, Config], call: Gdn) -> Outputs:
    normalise = importlib.import_module(_L2NORM).l2norm_fwd
    with mock.patch.dict(_chosen, configs):
        _, o, _, final_state, *_ = importlib.import_module(_CHUNKED).chunk_gated_delta_rule_fwd(
            *(normalise(call.keys(name))[0] for name in "qk"),
            *(call.values("v"), call.gates("g"), call.gates("beta")),
            scale=call.d_k**-0.5,
            **_chunk_options(call),
        )
    return {"o": o, "final_state": final_state}


def _recurrent(value_by_key: bool, call: Gdn) -> Outputs:
    o, _ = importlib.import_module(_RECURRENT).fused_recurrent_gated_delta_rule_fwd(
        *(call.keys("q"), call.keys("k"), call.values("v"), call.gates("g")),
        beta=call.gates("beta"),
        scale=call.d_k**-0.5,
        initial_state=call.states("final_state"),
        inplace_final_state=True,
        use_qk_l2norm_in_kernel=True,
        state_v_first=value_by_key,
        cu_seqlens=call.table("cu_seqlens"),
    )
    return {"o": o}


def offers(arch: str, call: Call) -> Iterator[Offer]:
    if not isinstance(call, Gdn):
        return
    remarks = ("it takes the states in the batch's order, not from a pool",) * call.has_pool
    if not call.is_scan and max(call.lengths) <= CHUNK:
        name = "fla-core's recurrent kernel"
        yield Offer(name, functools.partial(_recurrent, False), True, remarks, {"in_place": True})
        remarks += ("it keeps the states as [value, key]",)
        layout = {"in_place": True, "value_by_key": True}
        yield Offer(
            f"{name}, values first", functools.partial(_recurrent, True), True, remarks, layout
        )
        return
    remarks += ("it runs one of its autotuner's configurations, picked with the model",)
    configs = _configs(arch, call)
    if call.is_scan:
        yield Offer("fla-core's scan", functools.partial(_scan, configs), remarks=remarks)
    else:
        launch = functools.partial(_chunked, configs)
        yield Offer("fla-core's chunked kernels", launch, remarks=remarks, main_launch=-2)


def quick_call(arch: str) -> tuple[Description, Offer]:
    """The quick set's scan. `lockstep triton` poses this call; see trials.cc."""
    sizes = {"lengths": [1, 70, 0, 197], "heads": 4, "key_heads": 2, "d_k": 128, "d_v": 128}
    kind = {"arch": arch, "op": "gdn_fwd_h", "is_scan": True, "has_pool": False, "stand_in": []}
    launch = functools.partial(_scan, {_SCAN_KERNEL: Config({"BV": 32}, 4, 2)})
    return {**kind, **sizes}, Offer("fla-core's scan", launch)
