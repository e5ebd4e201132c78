"""A wheel may call itself manylinux_2_28 only if it is."""

import os
import runpy
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
needs_beyond_glibc = runpy.run_path(str(ROOT / "python/build_hook.py"))["needs_beyond_glibc"]


def link(library, source, *options):
    flags = ["-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld", f"-Wl,-soname,{library.name}"]
    command = [os.environ["CXX"], *flags, "-o", library, *options, "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    return library


@pytest.mark.parametrize(
    ("name", "version", "needs"),
    [
        ("libc.so.6", "GLIBC_2.2.5", []),
        ("libm.so.6", "GLIBC_2.28", []),
        ("libm.so.6", "GLIBC_2.29", ["GLIBC_2.29"]),
        ("libc.so.6", "GLIBC_ABI_DT_RELR", ["GLIBC_ABI_DT_RELR"]),
        ("libLLVM.so.22.1", "LLVM_22.1", ["libLLVM.so.22.1"]),
    ],
)
def test_needs(tmp_path, name, version, needs):
    script = tmp_path / "versions"
    script.write_text(f"{version} {{ global: f; }};")
    needed = link(tmp_path / name, "void f(void) {}", f"-Wl,--version-script={script}")
    ours = link(tmp_path / "ours.so", "void f(void); void g(void) { f(); }", needed)
    assert needs_beyond_glibc(ROOT, [ours]) == needs
