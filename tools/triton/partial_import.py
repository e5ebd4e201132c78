"""Imports some modules of a package unchanged, and mocks the rest, which need PyTorch or a GPU."""

import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any
from unittest import mock


class _Finder:
    def __init__(
        self, package: str, real: Sequence[str], stubs: Mapping[str, Mapping[str, Any]]
    ) -> None:
        self.package = package
        self.real = real
        self.stubs = stubs

    def find_spec(
        self, name: str, path: Sequence[str] | None, _target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != self.package:
            return None
        found = PathFinder.find_spec(name, path)
        if found is None or any(f"{name}.".startswith(f"{each}.") for each in self.real):
            return found
        spec = ModuleSpec(name, self)  # type: ignore[arg-type]
        spec.submodule_search_locations = found.submodule_search_locations
        return spec

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        mocks = mock.MagicMock()
        vars(module).update(
            self.stubs.get(module.__name__, {}), __getattr__=lambda name: getattr(mocks, name)
        )


def restrict(package: str, real: Sequence[str], stubs: Mapping[str, Mapping[str, Any]]) -> None:
    """From now on only the `real` modules of the package, and those below them, run on import.

    The others have what `stubs` gives them, and a mock for any other name. What was imported of
    the package before is forgotten, since modules look at the chip as they load.
    """
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
    sys.meta_path.insert(0, _Finder(package, real, stubs))
