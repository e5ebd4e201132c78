"""Asks the packages for their peers of a call. These functions run in the worker processes."""

import functools
import sys
from types import ModuleType
from typing import Any

from tools.triton.calls import Description, call_of
from tools.triton.capture import Plan, capture
from tools.triton.packages import fla, tokenspeed, vllm
from tools.triton.variant import CompileError

# Each has load(arch), which returns its build of Triton, and offers(arch, call). One whose offers
# may be weak comes after those that can make them needless.
PACKAGES: dict[str, ModuleType] = {"tokenspeed": tokenspeed, "vllm": vllm, "fla": fla}


@functools.lru_cache(maxsize=1)
def _load(package: str, arch: str) -> Any:
    return PACKAGES[package].load(arch)


def plans_for(package: str, description: Description, has_strong_peer: bool) -> list[Plan]:
    """A call may be any that a user describes, so a peer that fails on it is only reported."""
    arch, call = description["arch"], call_of(description)
    triton = _load(package, arch)
    plans = []
    for offer in PACKAGES[package].offers(arch, call):
        if has_strong_peer and not offer.is_strong:
            continue
        try:
            plans.append(capture(triton, arch, offer, call))
        except (
            CompileError,
            triton.TritonError,
            AssertionError,
            RuntimeError,
            ValueError,
        ) as error:
            cause = str(error).strip().rpartition("\n")[2] or type(error).__name__
            print(f"warning: {offer.name} is left out of {call}: {cause}"[:999], file=sys.stderr)
    return [plan for plan in plans if plan]


def quick_plan(arch: str) -> tuple[Description, Plan]:
    description, offer = fla.quick_call(arch)
    plan = capture(_load("fla", arch), arch, offer, call_of(description))
    assert plan
    return description, plan
