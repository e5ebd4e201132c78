"""The installed package, and the manual's examples. It needs only NumPy."""

import ast
import graphlib
import importlib.metadata
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import lockstep
import pytest
from lockstep._abi import header

ROOT = Path(__file__).parents[2]
PACKAGE = Path(lockstep.__file__).parent
EXAMPLES = [
    block
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    if "import lockstep" in block
]


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_it_is_a_manylinux_wheel_outside_the_checkout():
    assert ROOT not in PACKAGE.parents
    wheel = importlib.metadata.distribution("lockstep").read_text("WHEEL")
    assert re.findall(r"Tag: (.*)", wheel) == ["py3-none-manylinux_2_28_x86_64"]


def test_it_has_the_version_of_the_header():
    major, minor, patch = map(int, importlib.metadata.version("lockstep").split("."))
    assert (major * 1000 + minor) * 1000 + patch == header.LOCKSTEP_VERSION
    assert lockstep.__version__ == f"{major}.{minor}.{patch}"


def test_it_loads_nothing_but_itself_and_glibc():
    program = """
import ctypes, lockstep
print(open("/proc/self/maps").read(), "then")
with lockstep.simulator("gfx950"):
    ctypes.CDLL(lockstep.__path__[0] + "/liblockstep.so.1")
    print(open("/proc/self/maps").read())
"""
    # -S hides every other package.
    maps = python("-S", "-c", program).split(" then\n")
    before, after = ({Path(file) for file in re.findall(r" (/.*)", each)} for each in maps)
    glibc = r"lib(c|m|dl|pthread|rt)[.-]"
    loaded = {file for file in after - before if not re.match(glibc, file.name)}
    assert loaded == {PACKAGE / "liblockstep.so.1", PACKAGE / "liblockstep_simulated.so"}


def test_its_imports_point_one_way():
    imports = {
        module.stem: {
            node.module or alias.name
            for node in ast.walk(ast.parse(module.read_text()))
            if isinstance(node, ast.ImportFrom) and node.level
            for alias in node.names
        }
        for module in PACKAGE.glob("*.py")
    }
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert "__init__" not in set().union(*imports.values()) and set(order) == set(imports)


def test_the_manual_has_examples_with_and_without_pytorch():
    assert {"import torch" in example for example in EXAMPLES} == {False, True}


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manual(example):
    if "import torch" in example and not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    python("-c", example)
