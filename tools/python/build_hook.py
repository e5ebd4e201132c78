"""Builds the wheel's shared libraries with Bazel. pyproject.toml hands this file to Hatchling."""

import contextlib
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_LIBRARIES = ("liblockstep.so.1", "liblockstep_simulated.so")


class BazelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("Lockstep has no editable install; use `pip install .`")
        self._staging = tempfile.TemporaryDirectory(prefix="lockstep-wheel-")
        self._build(Path(self.root), Path(self._staging.name))
        for name in _LIBRARIES:
            build_data["force_include"][f"{self._staging.name}/{name}"] = f"lockstep/{name}"
        # ctypes needs no particular Python.
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()

    @staticmethod
    def _build(root: Path, destination: Path) -> None:
        with contextlib.ExitStack() as cleanup:
            bazel = [str(root / "tools/bazel")]
            # pip's temporary clone should leave neither a server nor a cache behind.
            if not (root / "bazel-bin").exists():
                outputs = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lockstep-"))
                bazel += ["--batch", f"--output_base={outputs}"]
                cleanup.callback(_remove_output_links, root)
            targets = [f"//c:{name}" for name in _LIBRARIES]
            # pip's own modules are not for the programs that the build may install and run.
            environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
            subprocess.run([*bazel, "build", *targets], cwd=root, env=environment, check=True)
            for name in _LIBRARIES:
                shutil.copyfile(root / "bazel-bin/c" / name, destination / name)


def _remove_output_links(root: Path) -> None:
    for link in root.glob("bazel-*"):
        if link.is_symlink():
            link.unlink()
