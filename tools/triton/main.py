"""Compiles Triton kernels for AMD GPUs, without one, and describes how to launch them."""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from tools.triton import attention, gdn, gdn_stages, gemm, probes
from tools.triton.variant import WAVE_SIZES, CompileError, Variant, compile_variant

OPS = {"gemm": gemm, "attention": attention, "gdn_fwd_h": gdn, "gdn": gdn_stages, "probe": probes}
MANIFEST = "triton_manifest.json"
MOST_PROCESSES = 8


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/triton/compile.sh", description=__doc__)
    parser.add_argument("directory", type=Path, help="new, empty, or from an earlier run")
    parser.add_argument("--sweep", action="store_true", help="add the configurations for bench")
    parser.add_argument("--arch", action="append", choices=WAVE_SIZES, help="only this chip")
    parser.add_argument("--op", action="append", choices=OPS, help="only this operator")
    arguments = parser.parse_args()
    directory = arguments.directory
    is_free = not directory.exists() or (directory.is_dir() and not any(directory.iterdir()))
    if not is_free and not (directory / MANIFEST).is_file():
        parser.error(f"{directory} is neither an empty directory nor one from an earlier run")
    return arguments


def choose_variants(arguments: argparse.Namespace) -> list[Variant]:
    variants: list[Variant] = []
    for arch in dict.fromkeys(arguments.arch or WAVE_SIZES):
        for op in dict.fromkeys(arguments.op or OPS):
            variants += OPS[op].quick_set(arch)
            if arguments.sweep:
                variants += [replace(variant, in_sweep=True) for variant in OPS[op].sweep(arch)]
    return variants


def write_set(variants: list[Variant], directory: Path) -> None:
    """The directory changes only once every kernel has compiled."""
    directory.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=directory).close()  # Fails now rather than after the work.
    files: dict[str, bytes] = {}
    kernels = []
    pool = ProcessPoolExecutor(min(MOST_PROCESSES, len(os.sched_getaffinity(0))))
    try:
        for variant, (code, launch) in zip(
            variants, pool.map(compile_variant, variants), strict=True
        ):
            files[variant.file] = code
            kernels.append(launch)
            print(f"[{len(kernels)}/{len(variants)}] {variant.file}", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    versions = {package: metadata.version(package) for package in ["triton", "fla-core"]}
    files[MANIFEST] = json.dumps({"versions": versions, "kernels": kernels}).encode()

    with tempfile.TemporaryDirectory(dir=directory) as staging:
        for index, contents in enumerate(files.values()):
            Path(staging, str(index)).write_bytes(contents)
        for index, name in enumerate(files):
            (directory / name).parent.mkdir(exist_ok=True)
            Path(staging, str(index)).replace(directory / name)


def main() -> None:
    try:
        arguments = parse_arguments()
        write_set(choose_variants(arguments), arguments.directory)
    except (CompileError, OSError) as error:
        sys.exit(f"lockstep: {error}")


if __name__ == "__main__":
    main()
