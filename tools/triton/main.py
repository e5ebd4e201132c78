"""Compiles Triton kernels for AMD GPUs, without one, and describes how to launch them."""

import argparse
import itertools
import json
import os
import sys
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from tools.triton import attention, gemm, probes
from tools.triton.calls import Description, list_calls
from tools.triton.capture import Plan
from tools.triton.chips import CHIPS
from tools.triton.plans import PACKAGES, plans_for, quick_plan
from tools.triton.variant import CompileError, Kernel, Variant, compile_variant

OPS = ["gemm", "attention", "gdn_fwd_h", "gdn", "probe"]
OUR_KERNELS = {"gemm": gemm, "attention": attention, "probe": probes}
MANIFEST = "triton_manifest.json"
MOST_PROCESSES = 8


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/triton/compile.sh", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("directory", type=Path, help="new, empty, or from an earlier run")
    parser.add_argument(
        "--sweep", action="store_true", help="add the peers of the default cases and the workload"
    )
    parser.add_argument("--all", action="store_true", help="and those of bench --all")
    parser.add_argument(
        "--calls", action="append", type=Path, metavar="FILE", help="and those of these calls"
    )
    parser.add_argument("--arch", action="append", choices=CHIPS, help="only this chip")
    parser.add_argument("--op", action="append", choices=OPS, help="only this operator")
    arguments = parser.parse_args()
    if (arguments.all or arguments.calls) and not arguments.sweep:
        parser.error("--all and --calls need --sweep")
    directory = arguments.directory
    is_free = not directory.exists() or (directory.is_dir() and not any(directory.iterdir()))
    if not is_free and not (directory / MANIFEST).is_file():
        parser.error(f"{directory} is neither an empty directory nor one from an earlier run")
    arguments.arch = list(dict.fromkeys(arguments.arch or CHIPS))
    arguments.op = list(dict.fromkeys(arguments.op or OPS))
    return arguments


def choose_variants(arguments: argparse.Namespace) -> list[Variant]:
    variants: list[Variant] = []
    for arch, op in itertools.product(arguments.arch, arguments.op):
        if module := OUR_KERNELS.get(op):
            variants += module.quick_set(arch)
            if arguments.sweep:
                variants += [replace(variant, in_sweep=True) for variant in module.sweep(arch)]
    return variants


def choose_calls(arguments: argparse.Namespace) -> list[Description]:
    calls = list_calls(arguments.calls or [], arguments.all) if arguments.sweep else []
    return [call for call in calls if call["arch"] in arguments.arch and call["op"] in arguments.op]


@dataclass
class CompiledSet:
    kernels: dict[str, Kernel] = field(default_factory=dict)  # By file.
    calls: list[Description] = field(default_factory=list)
    plans: list[dict[str, Any]] = field(default_factory=list)

    def add_kernel(self, kernel: Kernel, in_sweep: bool) -> None:
        if kernel.file not in self.kernels:
            self.kernels[kernel.file] = replace(
                kernel, entry={"in_sweep": in_sweep, **kernel.entry}
            )
            print(f"[{len(self.kernels)}] {kernel.file}", file=sys.stderr)

    def add_plan(self, call: int, plan: Plan, in_sweep: bool) -> None:
        self.plans.append({"call": call, **plan.entry})
        for kernel in plan.kernels:
            self.add_kernel(kernel, in_sweep)


def compile_set(arguments: argparse.Namespace, pool: Executor) -> CompiledSet:
    calls = choose_calls(arguments)
    compiled = CompiledSet(calls=list(calls))
    quick_plans = pool.map(quick_plan, arguments.arch if "gdn_fwd_h" in arguments.op else [])
    for kernel in pool.map(compile_variant, choose_variants(arguments)):
        compiled.add_kernel(kernel, kernel.entry["in_sweep"])
    for call, plan in quick_plans:
        compiled.add_plan(len(compiled.calls), plan, in_sweep=False)
        compiled.calls.append(call)

    has_strong_peer = [False] * len(calls)
    for package in PACKAGES:
        results = pool.map(plans_for, itertools.repeat(package), calls, has_strong_peer)
        for index, plans in enumerate(results):
            for plan in plans:
                compiled.add_plan(index, plan, in_sweep=True)
                has_strong_peer[index] |= plan.entry["is_strong"]
    return compiled


def write_set(compiled: CompiledSet, packages: list[str], directory: Path) -> None:
    """The directory changes only once every file is written."""
    manifest = {
        "versions": {package: metadata.version(package) for package in packages},
        "kernels": [kernel.entry for kernel in compiled.kernels.values()],
        "calls": compiled.calls,
        "plans": compiled.plans,
    }
    files = {name: kernel.code for name, kernel in compiled.kernels.items()}
    files[MANIFEST] = json.dumps(manifest, separators=(",", ":")).encode()
    with tempfile.TemporaryDirectory(dir=directory) as staging:
        for index, contents in enumerate(files.values()):
            Path(staging, str(index)).write_bytes(contents)
        for index, name in enumerate(files):
            (directory / name).parent.mkdir(exist_ok=True)
            Path(staging, str(index)).replace(directory / name)


def main() -> None:
    pool = ProcessPoolExecutor(min(MOST_PROCESSES, len(os.sched_getaffinity(0))))
    try:
        arguments = parse_arguments()
        arguments.directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=arguments.directory).close()  # Fails before the work, not after.
        used = PACKAGES.values() if arguments.sweep else [PACKAGES["fla"]]
        packages = ["triton", *(name for package in used for name in package.DISTRIBUTIONS)]
        write_set(compile_set(arguments, pool), packages, arguments.directory)
    except (CompileError, OSError) as error:
        sys.exit(f"lockstep: {error}")
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
