"""The bench's calls, and their operands as tools/bench/peers/triton/plan.cc lays them out."""

import itertools
import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.triton.fake_torch import Tensor, operand

ROOT = Path(__file__).parents[2]
WORKLOAD = ROOT / "tools/bench/calls/serving.json"
SCALE_BLOCK = 128

# One line of list_calls. The manifest repeats it, so that the bench finds the call's peers.
Description = dict[str, Any]


@dataclass(frozen=True)
class Gemm:
    m: int
    n: int
    k: int
    type: str
    scaling: str  # "none", "tensor", "rows", "blocks" or "mx".
    output: str

    def operands(self) -> tuple[Tensor, Tensor]:
        return operand("a", self.type, self.m, self.k), operand("b", self.type, self.n, self.k)

    def block_scales(self) -> tuple[Tensor, Tensor]:
        columns, blocks = (math.ceil(extent / SCALE_BLOCK) for extent in (self.n, self.k))
        return operand("a_scale", "f32", self.m, blocks), operand("b_scale", "f32", columns, blocks)


@dataclass(frozen=True)
class Attention:
    queries: list[int]  # Of each request.
    keys: list[int]
    heads: int
    kv_heads: int
    d_qk: int
    d_v: int
    type: str
    kv_type: str
    output: str
    page_size: int  # 0 without pages.
    causal: bool
    scale: float
    window_left: int
    soft_cap: float
    has_sinks: bool
    has_kv_scales: bool

    def q(self) -> Tensor:
        return operand("q", self.type, sum(self.queries), self.heads, self.d_qk)

    def cache(self, page_size: int) -> tuple[Tensor, Tensor]:
        slots = [sum(self.keys)]
        if page_size:
            slots = [sum(math.ceil(keys / page_size) for keys in self.keys), page_size]
        return (
            operand("k", self.kv_type, *slots, self.kv_heads, self.d_qk),
            operand("v", self.kv_type, *slots, self.kv_heads, self.d_v),
        )

    def block_table(self, page_size: int) -> Tensor:
        return operand("block_table", "i32", len(self.keys), math.ceil(max(self.keys) / page_size))

    def kv_lengths(self) -> Tensor:
        return operand("kv_lengths", "i32", len(self.keys))

    def query_starts(self) -> Tensor:
        return operand("query_starts", "i32", len(self.keys) + 1)

    def key_starts(self) -> Tensor:
        return operand("key_starts", "i32", len(self.keys) + 1)

    def host_query_starts(self) -> list[int]:
        return [0, *itertools.accumulate(self.queries)]

    def sinks(self) -> Tensor | None:
        return operand("sinks", "f32", self.heads) if self.has_sinks else None

    def layout_remarks(self, page_size: int) -> tuple[str, ...]:
        """For a peer whose cache has pages of that size."""
        if page_size == self.page_size:
            return ()
        return (f"it reads pages of {page_size}" if page_size else "it reads keys without pages",)


@dataclass(frozen=True)
class Gdn:
    lengths: list[int]
    heads: int
    key_heads: int
    d_k: int
    d_v: int
    is_scan: bool
    has_pool: bool
    # The lengths of a small call on which the outputs of a whole operator are checked.
    stand_in: list[int]

    @property
    def is_ragged(self) -> bool:
        return len(set(self.lengths)) > 1

    def tokens(self, name: str, data_type: str, *shape: int) -> Tensor:
        """Sequences of unequal length are packed into one."""
        batch = (1, sum(self.lengths)) if self.is_ragged else (len(self.lengths), self.lengths[0])
        return operand(name, data_type, *batch, *shape)

    def keys(self, name: str) -> Tensor:
        return self.tokens(name, "bf16", self.key_heads, self.d_k)

    def values(self, name: str) -> Tensor:
        return self.tokens(name, "bf16", self.heads, self.d_v)

    def gates(self, name: str) -> Tensor:
        return self.tokens(name, "f32", self.heads)

    def states(self, name: str) -> Tensor:
        return operand(name, "f32", len(self.lengths), self.heads, self.d_k, self.d_v)

    def table(self, name: str, *shape: int) -> Tensor | None:
        """Only a ragged batch has tables. By default one has the start of each sequence."""
        return operand(name, "i32", *(shape or [len(self.lengths) + 1])) if self.is_ragged else None


Call = Gemm | Attention | Gdn
_KINDS = {"gemm": Gemm, "attention": Attention, "gdn_fwd_h": Gdn, "gdn": Gdn}


def call_of(description: Description) -> Call:
    fields = {key: value for key, value in description.items() if key not in ("arch", "op")}
    call: Call = _KINDS[description["op"]](**fields)
    return call


def list_calls(files: list[Path], all_cases: bool) -> list[Description]:
    """Those of the bench's own cases, of the workload and of the files, for all chips."""
    command = [
        *[str(ROOT / "tools/bazel"), "run", "//tools/bench/peers/triton:list_calls", "--"],
        *(["--all"] if all_cases else []),
        *(str(file.resolve()) for file in [WORKLOAD, *files]),
    ]
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("PYTHONPATH", "PYTHONPYCACHEPREFIX")
    }
    listing = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE)
    if listing.returncode:
        sys.exit(listing.returncode)  # It has said why.
    return [json.loads(line) for line in dict.fromkeys(listing.stdout.splitlines())]
