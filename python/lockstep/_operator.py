"""An operator of the library, as a dataclass of its arguments.

The fields' annotations say which are tensors, and give the schema of its PyTorch custom op.
"""

import dataclasses
import numbers
import re
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol, TypeAlias

from ._arrays import WrongTypeError, dtype_name
from ._plan import Output, Plan
from ._views import View

Written: TypeAlias = View  # A tensor that the call changes.
DType: TypeAlias = str  # Given as any library's type, or by name.

_SCHEMA_TYPES = {
    "View": "Tensor",
    "Written": "Tensor(!)",
    "int": "SymInt",
    "float": "float",
    "bool": "bool",
    "str": "str",
    "DType": "str",
    "tuple[int, ...]": "int[]",
}


class Arguments(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]
    RESULTS: ClassVar[int]
    C_NAMES: ClassVar[dict[str, str]]  # What the library's messages call the arguments.

    def outputs(self) -> Sequence[Output | None]:
        """What to allocate. It uses only shapes and types, and may see a compiler's tensors."""

    def describe(self, plan: Plan, *results: Any) -> None:
        """Takes a View of each result, or None. `out` stands for the first."""


def _checked(name: str, kind: str, value: Any) -> Any:
    # It equals an integer, and so would find that integer's plan if there were one.
    if kind in ("int", "bool") and isinstance(value, float) and value.is_integer():
        value = int(value)
    if kind == "bool" and (value is None or isinstance(value, int) or _is_flag(value)):
        return bool(value)
    if value is None:
        raise WrongTypeError(f"{name} is None, not {kind}")
    if kind == "DType":
        return dtype_name(value)
    if kind == "int" and type(value).__name__ == "SymInt":
        return value
    if kind == "int" and isinstance(value, (int, numbers.Integral)):
        number = value if isinstance(value, int) else int(value)
        if not -(2**63) < number < 2**63:
            raise ValueError(f"{name} = {number} does not fit 64 bits")
        return number
    if kind == "float" and isinstance(value, (int, float, numbers.Real)):
        return float(value)
    if kind == "str" and isinstance(value, str):
        return value
    if kind == "tuple[int, ...]" and isinstance(value, (tuple, list)):
        return tuple([_checked(name, "int", each) for each in value])
    raise WrongTypeError(f"{name} is a {type(value).__name__}, not {kind}")


def _is_flag(value: Any) -> bool:
    """True for NumPy's."""
    return type(value).__name__ in ("bool", "bool_")


class Operator:
    def __init__(self, name: str, arguments: type[Arguments]) -> None:
        self.name, self.arguments = name, arguments
        self.results = arguments.RESULTS
        # Each as its name, its type, and whether it may be None.
        fields = [
            (field.name, str(field.type).removesuffix(" | None"), "None" in str(field.type))
            for field in dataclasses.fields(arguments)
        ]
        self.tensors = [field for field in fields if field[1] in ("View", "Written")]
        self.options = [field for field in fields if field not in self.tensors]
        self.names = [field[0] for field in self.tensors + self.options]
        self.written = [i for i, field in enumerate(self.tensors) if field[1] == "Written"]
        self.out = self.names.index("out") if "out" in self.names else None

    def checked_options(self, options: Sequence[Any]) -> tuple[Any, ...]:
        """As Python's own types, which a custom op takes and a plan may be kept under."""
        checked = [
            None if value is None and is_optional else _checked(name, kind, value)
            for (name, kind, is_optional), value in zip(self.options, options, strict=True)
        ]
        return tuple(checked)

    def bind(self, tensors: Sequence[Any], options: Sequence[Any]) -> Arguments:
        return self.arguments(**dict(zip(self.names, (*tensors, *options), strict=True)))

    def schema(self, writes: bool) -> str:
        types = _SCHEMA_TYPES if writes else _SCHEMA_TYPES | {"Written": "Tensor"}
        parameters = [
            f"{types[kind].replace('!', f'a{i}!')}{'?' * is_optional} {name}"
            for i, (name, kind, is_optional) in enumerate(self.tensors + self.options)
        ]
        results = ", ".join(["Tensor"] * self.results)
        return f"({', '.join(parameters)}, str? numerics, str names) -> ({results})"

    def reword(self, error: Exception, names: str) -> None:
        """Puts the caller's names into the message. `names` is as in "ours=theirs,..."."""
        message = str(error)
        theirs = dict(pair.split("=") for pair in names.split(",") if pair)
        for words in filter(None, (self.arguments.C_NAMES, theirs)):
            choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
            pattern = rf"(?<![\w.])({choices})(?!\w)"
            message = re.sub(pattern, lambda match, words=words: words[match[0]], message)  # type: ignore[misc]
        error.args = (message,)


# Those that become PyTorch custom ops, should the caller use PyTorch.
OPERATORS: list[Operator] = []


def operator(name: str, arguments: type[Arguments]) -> Operator:
    OPERATORS.append(Operator(name, arguments))
    return OPERATORS[-1]
