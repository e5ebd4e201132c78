"""Makes a function of an operator, and finds each call its way."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from . import _devices, _numerics
from ._arrays import Array, WrongTypeError, adopt, is_torch
from ._inquiries import Answered, inquiry
from ._operator import Operator


@functools.cache
def _run_directly() -> Any:
    from ._torch_eager import run_directly

    return run_directly


def _checked_tensors(operator: Operator, given: Sequence[Any], stream: int | None) -> list[Array]:
    tensors: list[Array] = []
    for (name, _, is_optional), tensor in zip(operator.tensors, given, strict=True):
        tensors.append(None if tensor is None and is_optional else adopt(name, tensor))
        if tensor is not None and is_torch(tensors[0]) and not is_torch(tensors[-1]):
            raise WrongTypeError(f"{name} is not PyTorch's, as {operator.names[0]} is")
    if stream is not None and is_torch(tensors[0]):
        raise ValueError("PyTorch's tensors use its current stream: see torch.cuda.stream()")
    return tensors


def _run_op(
    operator: Operator, names: str, given: Any, options: Any, numerics: Any, stream: int | None
) -> list[Array]:
    from . import _torch_ops

    tensors = _checked_tensors(operator, given, stream)
    if numerics is not None:
        _numerics.code(numerics)
    return _torch_ops.call(operator, names, tensors, operator.checked_options(options), numerics)


def _run_plainly(
    operator: Operator, tensors: Any, options: Any, numerics: Any, stream: int | None
) -> list[Array]:
    options = operator.checked_options(options)
    plan = _devices.make_plan(operator, tensors, options, numerics, stream)
    question = inquiry.get()
    if question is None:
        return _devices.run(plan, operator.names[0], tensors, stream)
    if question == "validate" and plan.validator:
        _devices.run(plan, operator.names[0], tensors, stream, runs=False)
    raise Answered(plan.kernel, plan.workspace_bytes)


def _call(
    operator: Operator, names: str, given: Any, options: Any, numerics: Any, stream: int | None
) -> list[Array]:
    torch = sys.modules.get("torch")
    if torch is not None and torch.compiler.is_compiling():
        return _run_op(operator, names, given, options, numerics, stream)
    try:
        is_asked = inquiry.get() is not None
        if torch is not None and stream is None and not is_asked:
            results: list[Array] | None = _run_directly()(operator, given, options, numerics)
            if results is not None:
                return results
        tensors = _checked_tensors(operator, given, stream)
        if is_asked or not is_torch(tensors[0]):
            return _run_plainly(operator, tensors, options, numerics, stream)
        return _run_op(operator, "", tensors, options, numerics, stream)
    except (ValueError, NotImplementedError) as error:
        operator.reword(error, names)
        raise


def entry(operator: Operator, **names: str) -> Callable[..., Any]:
    """A function with the operator's arguments, `numerics` and `stream`. It gives the results.

    In its errors, `names` replaces our names of arguments by those that the caller knows. Like a
    dataclass's constructor it is made from text, since nothing else binds keywords as quickly.
    """
    fields = dataclasses.fields(operator.arguments)
    parameters = [
        field.name if field.default is dataclasses.MISSING else f"{field.name}={field.default!r}"
        for field in fields
    ]
    parameters.insert(sum(not field.kw_only for field in fields), "*")
    tensors, options = (
        "".join(f"{name}, " for name, _, _ in group)
        for group in (operator.tensors, operator.options)
    )
    wording = ",".join(f"{ours}={theirs}" for ours, theirs in names.items())
    source = f"""
def make(operator):
    def {operator.name}({", ".join(parameters)}, numerics=None, stream=None):
        results = _call(operator, {wording!r}, ({tensors}), ({options}), numerics, stream)
        return {"tuple(results)" if operator.results > 1 else "results[0]"}
    return {operator.name}
"""
    made: dict[str, Any] = {}
    exec(compile(source, __file__ + f":{operator.name}", "exec"), globals(), made)
    function: Callable[..., Any] = made["make"](operator)
    function.__doc__, function.__qualname__ = operator.arguments.__doc__, operator.name
    return function
