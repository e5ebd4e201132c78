"""Finds the GPUs and a ROCm that knows them. The build takes minutes, so this comes first."""

import grp
import importlib.util
import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# The major version of HIP that first knew each chip.
OLDEST_HIP = {"gfx942": 6, "gfx950": 7, "gfx1250": 7}

ASK_VERSION = """
import ctypes, sys
version = ctypes.c_int()
ctypes.CDLL(sys.argv[1]).hipRuntimeGetVersion(ctypes.byref(version))
print(version.value)
"""


class NotReadyError(Exception):
    """Says in one line what is missing."""


@dataclass
class Rocm:
    root: Path
    version: tuple[int, int]

    def __str__(self) -> str:
        return f"HIP {self.version[0]}.{self.version[1]} in {self.root}"


def check_access(device: Path) -> None:
    if os.access(device, os.R_OK | os.W_OK):
        return
    number = device.stat().st_gid
    try:
        group = grp.getgrgid(number).gr_name
    except KeyError:
        group = str(number)
    raise NotReadyError(
        f"This user may not open {device}: join the group {group} and log in again, "
        f"or start the container with --group-add {number}."
    )


def read_or_empty(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:  # A job scheduler hides the GPUs of other jobs.
        return ""


def gpu_properties(root: Path) -> list[dict[str, str]]:
    files = sorted(root.glob("sys/class/kfd/kfd/topology/nodes/*/properties"))
    nodes = [dict(re.findall(r"(\w+) (\d+)", read_or_empty(file))) for file in files]
    return [node for node in nodes if int(node.get("gfx_target_version", 0))]


def chip_of(node: dict[str, str]) -> str:
    version = int(node["gfx_target_version"])
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"


def find_chips(root: Path) -> list[str]:
    """Those of our chips that the driver lists. `root` is the file system's."""
    in_container = "pass --device /dev/kfd --device /dev/dri to a container"
    if not (root / "dev/kfd").exists():
        raise NotReadyError(f"There is no /dev/kfd: load the amdgpu driver, or {in_container}.")
    check_access(root / "dev/kfd")
    render_nodes = sorted(root.glob("dev/dri/render*"))
    if not render_nodes:
        raise NotReadyError(f"There is no render node in /dev/dri: {in_container}.")
    if not any(os.access(node, os.R_OK | os.W_OK) for node in render_nodes):
        check_access(render_nodes[0])
    present = sorted({chip_of(node) for node in gpu_properties(root)})
    if ours := [chip for chip in OLDEST_HIP if chip in present]:
        return ours
    raise NotReadyError(
        f"Lockstep runs on {', '.join(OLDEST_HIP)}, but the driver lists "
        f"{', '.join(present) or 'no GPU'}."
    )


def usual_places(root: Path) -> list[Path]:
    def newest_first(pattern: str) -> list[Path]:
        return sorted(
            root.glob(pattern),
            key=lambda path: [int(number) for number in re.findall(r"\d+", path.name)],
            reverse=True,
        )

    specs = map(importlib.util.find_spec, ["_rocm_sdk_devel", "_rocm_sdk_core"])
    packages = [
        Path(path) for spec in specs if spec for path in spec.submodule_search_locations or []
    ]
    installs = [*newest_first("opt/rocm-*"), *newest_first("opt/rocm/core*")]
    return [root / "opt/rocm", *installs, *packages, root / "usr"]


def runtime_in(place: Path) -> Path | None:
    """The library that tools/build/hip.bzl would link."""
    for directory in ["lib64", "lib/x86_64-linux-gnu", "lib"]:
        if library := min(place.glob(f"{directory}/libamdhip64.so*"), default=None):
            return library
    return None


def version_of(library: Path) -> tuple[int, int]:
    # Each runtime gets a process of its own, since two cannot share one.
    command = [sys.executable, "-I", "-c", ASK_VERSION, str(library)]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    except subprocess.TimeoutExpired:
        raise NotReadyError(f"{library} hangs as it starts") from None
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
        raise NotReadyError(f"{library} does not load ({reason})")
    version = int(result.stdout.split()[-1])
    return version // 10_000_000, version // 100_000 % 100


def find_rocm(root: Path, chips: list[str]) -> Rocm:
    """ROCM_PATH, or else the first of the usual installs that is new enough."""
    chosen = os.environ.get("ROCM_PATH")
    chip = max(chips, key=OLDEST_HIP.__getitem__)
    refusals = []
    for place in [Path(chosen).absolute()] if chosen else usual_places(root):
        if not (library := runtime_in(place)):
            continue
        try:
            rocm = Rocm(place, version_of(library))
        except NotReadyError as error:
            refusals.append(str(error))
            continue
        if rocm.version[0] >= OLDEST_HIP[chip]:
            return rocm
        refusals.append(f"{rocm} is too old")
    searched = f"ROCM_PATH, {chosen}" if chosen else "/opt/rocm*, /usr or Python's packages"
    reason = refusals[0] if refusals else f"there is no libamdhip64.so in {searched}"
    raise NotReadyError(
        f"{chip} needs ROCm {OLDEST_HIP[chip]} or later, but {reason}: "
        "install one, or set ROCM_PATH to it."
    )


def describe(root: Path, rocm: Rocm) -> str:
    """What we need in order to read the results. It has no host name and no serial number."""
    driver = read_or_empty(root / "sys/module/amdgpu/version").strip() or "that of the kernel"
    lines = [f"Linux {platform.release()}", f"amdgpu: {driver}", str(rocm)]
    keys = ["device_id", "simd_count", "num_xcc", "max_engine_clk_fcompute", "fw_version"]
    lines += [
        " ".join([chip_of(node), *(f"{key}={node.get(key)}" for key in keys)])
        for node in gpu_properties(root)
    ]
    lines += [
        f"{name}={value}"
        for name, value in sorted(os.environ.items())
        if re.fullmatch(r"(HIP|ROCR|CUDA)_VISIBLE_DEVICES|HSA_\w+|HIP_FORCE_DEV_KERNARG", name)
    ]
    return "\n".join(lines) + "\n"
