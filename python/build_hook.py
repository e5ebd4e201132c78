"""Builds the wheel's shared libraries with Bazel. pyproject.toml hands this file to Hatchling."""

import contextlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_LIBRARIES = ("liblockstep.so.1", "liblockstep_simulated.so")
_GLIBC_MINOR = 28
_GLIBC_LIBRARY = r"(libc|libm|libdl|libpthread|librt|ld-linux-x86-64)\.so\.\d"


class BazelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("Lockstep has no editable install; use `pip install .`")
        self._staging = tempfile.TemporaryDirectory(prefix="lockstep-wheel-")
        root, staging = Path(self.root), Path(self._staging.name)
        _build(root, staging)
        for name in _LIBRARIES:
            build_data["force_include"][str(staging / name)] = f"lockstep/{name}"
        system = f"manylinux_2_{_GLIBC_MINOR}"
        if needs := needs_beyond_glibc(root, [staging / name for name in _LIBRARIES]):
            self.app.display_warning(f"The wheel is for this machine: it needs {', '.join(needs)}.")
            system = "linux"
        # ctypes needs no particular Python.
        build_data["tag"] = f"py3-none-{system}_{platform.machine()}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()


def _build(root: Path, destination: Path) -> None:
    # pip's own modules are not for the programs that the build may install and run.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    # Installing them takes a Python with pip, and this may be the only one.
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    with contextlib.ExitStack() as cleanup:
        bazel = [str(root / "tools/bazel")]
        # pip's temporary clone should leave neither a server nor a cache behind.
        if not (root / "bazel-bin").exists():
            outputs = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lockstep-"))
            bazel += ["--batch", f"--output_base={outputs}"]
            cleanup.callback(_remove_output_links, root)
        targets = [f"//c:{name}" for name in _LIBRARIES]
        subprocess.run([*bazel, "build", *targets], cwd=root, env=environment, check=True)
        for name in _LIBRARIES:
            shutil.copyfile(root / "bazel-bin/c" / name, destination / name)


def _remove_output_links(root: Path) -> None:
    for link in root.glob("bazel-*"):
        if link.is_symlink():
            link.unlink()


def needs_beyond_glibc(root: Path, libraries: list[Path]) -> list[str]:
    """The libraries and symbol versions that the oldest supported glibc lacks.

    There are none with the pinned tools, but a user may name another compiler or LLVM.
    """
    script = 'source "$0" && "$(need_part build)/bin/llvm-readelf" --dynamic --version-info "$@"'
    command = ["bash", "-c", script, str(root / "tools/build/install.sh"), *map(str, libraries)]
    linkage = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    needs = re.findall(r"\(NEEDED\).*\[(.+)\]", linkage) + re.findall(r"Name: (GLIBC_\S+)", linkage)

    def is_met(need: str) -> bool:
        if version := re.fullmatch(r"GLIBC_2\.(\d+)(\.\d+)?", need):
            return int(version[1]) <= _GLIBC_MINOR
        return re.fullmatch(_GLIBC_LIBRARY, need) is not None

    return sorted({need for need in needs if not is_met(need)})
