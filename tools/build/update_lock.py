#!/usr/bin/env python3
"""Solves the parts of the pinned environment with micromamba, and writes environment.lock.

Usage: tools/build/update_lock.py [PART...]   (default: all; other parts keep their lines)
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

LOCK = Path(__file__).with_name("environment.lock")
HEADER = (
    "# Written by update_lock.py. Each line has a part, a conda-forge package, "
    "its SHA-256 and MD5.\n"
)
BAZEL_VERSION = (LOCK.parents[2] / ".bazelversion").read_text().strip()

# A part is installed when something first needs it, into a prefix of its own.
PARTS = {
    # Apart from the rest, since it needs another abseil than the one that we link.
    "bazel": [f"bazel={BAZEL_VERSION}"],
    "build": [
        "clang-23=23.1.3",
        # conda-forge has no lld 23, nor the headers of LLVM 23.
        "lld=22.1.2",
        "llvmdev=22.1.2",
        "sysroot_linux-64=2.28",
        # LLVM's static libraries need this version or a later one.
        "libstdcxx-devel_linux-64=14",
        "libgcc-devel_linux-64=14",
        # The last that conda-forge built as static libraries, which the C library links in.
        "libabseil-static=20220623.0",
        "gmock=1.17.0",
        "nlohmann_json=3.12.0",
    ],
    # For machines without ROCm. This is the smallest Triton that has HIP's headers, those of 6.1.
    "hip_headers": ["triton=3.1.0=*py311*"],
    "hip_runtime": ["hip-runtime-amd=6.3.3"],
    "lint": [
        "buildifier=8.5.1",
        "clang-tools=22.1.0",
        # It precompiles headers for clang-tidy.
        "clang-22=22.1.0",
        "libllvm22=22.1.2",
        "codespell=2.4.1",
        "mypy=2.3.0",
        "ruff=0.16.9",
        "shellcheck=0.11.0",
        "python=3.11",
    ],
    # What only CI needs.
    "ci": ["cmake=4", "make", "python=3.11", "pip"],
    # The ends of the range of versions that the wheel supports.
    "python_oldest": ["python=3.10", "pip"],
    "python_newest": ["python=3.15", "pip"],
    "torch": [
        "python=3.11",
        "pytorch=2.13.0=cpu_generic*",
        "transformers=5.17.0",
        "numpy=2",
        "pytest",
        "hatchling",
        "pip",
    ],
    # They run with the libraries and the Java of the part "bazel".
    "bazel8": ["bazel=8.7.0"],
    "bazel9": ["bazel=9.0.0"],
}
WITHOUT_DEPENDENCIES = {"hip_headers", "bazel8", "bazel9"}


def micromamba(*arguments: str) -> Any:
    command = ["micromamba", *arguments, "--json", "--override-channels", "--channel=conda-forge"]
    # The oldest machine that the packages must run on.
    machine = {"CONDA_OVERRIDE_GLIBC": "2.28", "CONDA_OVERRIDE_ARCHSPEC": "x86_64"}
    result = subprocess.run(
        command, env=os.environ | machine, stdout=subprocess.PIPE, text=True, check=False
    )
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout}")
    return json.loads(result.stdout)


def solve(part: str) -> list[str]:
    if part in WITHOUT_DEPENDENCIES:
        builds = micromamba("search", *PARTS[part])["result"]["pkgs"]
        packages = [max(builds, key=lambda build: build["build_number"])]
    else:
        with tempfile.TemporaryDirectory() as scratch:
            plan = micromamba("create", "--dry-run", f"--prefix={scratch}/prefix", *PARTS[part])
        packages = plan["actions"]["LINK"]
    print(f"{part}: {len(packages)} packages, {sum(p['size'] for p in packages) / 1e6:.0f} MB")
    # Clients link them in this order, which has dependencies first.
    return [f"{part} {p['subdir']}/{p['fn']} {p['sha256']} {p['md5']}\n" for p in packages]


def main() -> None:
    chosen = sys.argv[1:] or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        sys.exit(f"No such part: {', '.join(sorted(unknown))}. There are {', '.join(PARTS)}.")
    old = LOCK.read_text().splitlines(keepends=True) if LOCK.exists() else []
    lines = [HEADER]
    for part in PARTS:
        lines += solve(part) if part in chosen else [x for x in old if x.split()[0] == part]
    LOCK.write_text("".join(lines))


if __name__ == "__main__":
    main()
