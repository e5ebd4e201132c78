"""Loads fla-core's kernels without PyTorch or a GPU, both of which importing the package needs."""

import functools
import runpy
import sys
from importlib import metadata
from types import SimpleNamespace
from typing import Any
from unittest import mock

import triton

# Only host code uses these.
_PLACEHOLDERS = [
    "torch",
    "torch.nn",
    "fla",
    "fla.backends",
    "fla.ops.common.chunk_scaled_dot_kkt",
    "fla.ops.gated_delta_rule.chunk_fwd_wy",
    "fla.ops.utils",
    "fla.ops.utils.graph",
    "fla.ops.utils.index",
]
# What fla.utils finds to be false on an AMD GPU.
_OTHER_PLATFORMS = [
    "IS_INTEL",
    "IS_NPU",
    "IS_NVIDIA_BLACKWELL",
    "IS_NVIDIA_HOPPER",
    "IS_TF32_SUPPORTED",
    "IS_TMA_SUPPORTED",
]


def _run(module: str) -> dict[str, Any]:
    path = metadata.distribution("fla-core").locate_file(module.replace(".", "/") + ".py")
    return runpy.run_path(str(path), run_name=module)


def _undecorated(*_: Any, **__: Any) -> Any:
    return lambda function: function


@functools.cache
def load_kernel(module: str, name: str) -> Any:
    """The kernel's file runs unchanged, except that nothing is autotuned."""
    modules: dict[str, Any] = {placeholder: mock.MagicMock() for placeholder in _PLACEHOLDERS}
    modules["fla.utils"] = mock.MagicMock(
        autotune_cache_kwargs={}, **dict.fromkeys(_OTHER_PLATFORMS, False)
    )
    modules["fla.ops.utils.cache"] = SimpleNamespace(fla_cache_autotune=_undecorated)
    with (
        mock.patch.dict(sys.modules, modules),
        mock.patch.multiple(triton, autotune=_undecorated, heuristics=_undecorated),
    ):
        for helper in ["fla.ops.utils.op", "fla.ops.utils.solve_tril"]:
            sys.modules[helper] = SimpleNamespace(**_run(helper))  # type: ignore[assignment]
        return _run(module)[name]
