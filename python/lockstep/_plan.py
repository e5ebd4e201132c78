"""What a call does, worked out from its options and its tensors' shapes, strides and types.

A plan holds no tensor, so it serves every later call that has the same of those. The layers of a
model are such calls. It refers to arrays by slot: first the arguments, then one for each step, and
last the workspace.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._abi import Library, header
from ._arrays import Array, dense_copy, dtype_of, namespace
from ._checks import INTEGERS, check_type
from ._indices import check_fits_32_bits
from ._packing import ANY_ADDRESS, Later, Packed
from ._views import View, dense_strides

WORKSPACE = -1
_WORKSPACE_ALIGNMENT = 256
_ELEMENT_BYTES = {"float64": 8, "int64": 8, "float32": 4, "int32": 4, "bfloat16": 2, "float16": 2}

Step = Callable[[list[Array]], Array]


class Output(NamedTuple):
    """A result that the call allocates."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    # Kernels leave the rows alone that no request owns, and those must not be NaN.
    is_zeroed: bool = False


class Plan:
    def __init__(self, library: Library, like: Array, first: View, slots: int, numerics: int):
        self.library = library
        self.device = first.device
        self.numerics = numerics
        self.kernel = ""
        self.workspace_bytes = 0

        self.checks: list[Step] = []  # They read index arrays, so only validation runs them.
        self.steps: list[Step] = []
        self.patches: list[tuple[Any, int, int, int]] = []  # Words, index, slot and offset.
        self.launches: list[tuple[Any, int]] = []  # The last is the operator's own.
        self.validator: Any = None
        self.results: list[int | None] = []
        self.written: list[int] = []  # The slots of the arguments that change.
        self.allocate_workspace: Callable[[], Array] | None = None

        self._slots = slots
        self._packed: list[Packed] = []
        self._like = like

    # What a call does with the plan.

    def prepare(self, tensors: Sequence[Array]) -> list[Array]:
        arrays = list(tensors)
        for step in self.steps:
            arrays.append(step(arrays))
        return arrays

    def point_at(self, addresses: dict[int, int]) -> None:
        for words, index, slot, offset in self.patches:
            words[index] = addresses[slot] + offset

    def enqueue(self, stream: int, validates: bool = False, runs: bool = True) -> None:
        *before, own = self.launches
        if validates and self.validator:
            before.append((self.validator, own[1]))
        for function, arguments in [*before, own] if runs else before:
            if status := function(arguments, stream):
                self.library.fail(status)

    # What an operator describes its call with.

    def _view(
        self, name: str, shape: Sequence[int], dtype: str, slot: int, offset: int = 0
    ) -> View:
        shape = tuple(shape)
        return View(
            name, ANY_ADDRESS, shape, dense_strides(shape), dtype, _ELEMENT_BYTES.get(dtype, 1),
            self.device, slot=slot, offset=offset,
        )  # fmt: skip

    def _step(self, name: str, shape: Sequence[int], dtype: str, step: Step) -> View:
        self.steps.append(step)
        return self._view(name, shape, dtype, self._slots + len(self.steps) - 1)

    def _maker(self, function: str, shape: Sequence[int], dtype: str) -> Callable[[], Array]:
        like = self._like
        make = getattr(namespace(like), function)
        return functools.partial(
            make, tuple(shape), dtype=dtype_of(like, dtype), device=like.device
        )

    def allocate(self, output: Output, function: str = "empty") -> View:
        make = self._maker("zeros" if output.is_zeroed else function, output.shape, output.dtype)
        return self._step(output.name, output.shape, output.dtype, lambda _: make())

    def derive(
        self, name: str, shape: Sequence[int], dtype: str, make: Callable[..., Array], *of: View
    ) -> View:
        """A dense array that the tensors' library makes of the views' whole arrays."""
        slots = [each.slot for each in of]
        return self._step(name, shape, dtype, lambda arrays: make(*[arrays[i] for i in slots]))

    def do(self, action: Callable[..., None], *on: View) -> None:
        self.derive("", (), "", action, *on)

    def require(self, check: Callable[..., Any], *of: View) -> None:
        slots = [each.slot for each in of]
        self.checks.append(lambda arrays: check(*[arrays[i] for i in slots]))

    def copy(self, view: View, dtype: str | None = None) -> View:
        """A dense copy. The view must have all of its array's elements, in order or turned."""
        is_turned = view.is_turned

        def make(array: Array) -> Array:
            return dense_copy(array.mT if is_turned else array, dtype)

        return self.derive(view.name, view.shape, dtype or view.dtype, make, view)

    def readable(self, view: View, suits: Callable[[View], bool], dtype: str | None = None) -> View:
        """The view if that suits the kernel, or else a copy."""
        return view if dtype in (None, view.dtype) and suits(view) else self.copy(view, dtype)

    def fold(self, view: View, start: int, stop: int) -> View:
        """With those axes as one, in place if that is possible."""
        folded = view.folded(start, stop) or self.copy(view).folded(start, stop)
        assert folded is not None
        return folded

    def integers(self, view: View) -> View:
        """An index array as it is, of which the kernels read the low 32 bits."""
        check_type(view.name, view, *INTEGERS)
        if view.dtype == "int64":
            self.require(functools.partial(check_fits_32_bits, view.name), view)
        return view

    def indices(self, view: View) -> View:
        """An index array as int32 with contiguous rows."""
        self.integers(view)
        if view.dtype == "int32" and view.has_rows():
            return view
        flat = view.folded(0, len(view.shape))
        if flat is None or flat.strides[0] < 1:
            return self.copy(view, "int32")
        # Our own copy of each entry's low half costs the host less than the tensor library's.
        narrow = self._view(view.name, view.shape, "int32", WORKSPACE, self.workspace_bytes)
        self.workspace_bytes += -(-4 * flat.shape[0] // _WORKSPACE_ALIGNMENT) * _WORKSPACE_ALIGNMENT
        fields = {
            "rows": flat.shape[0],
            "row_bytes": 4,
            "source": flat,
            "source_stride": flat.strides[0] * flat.element_bytes,
            "destination": narrow,
            "destination_stride": 4,
        }
        self._add_launch("tile_copy", fields)
        return narrow

    def _add_launch(self, op: str, fields: dict[str, Any]) -> Packed:
        packed = Packed(f"lockstep_{op}_args", fields)
        self._packed.append(packed)
        self.patches += [(packed.words, word, of.slot, of.offset) for word, of in packed.views]
        packed.views = []
        self.launches.append((self.library.function(f"lockstep_{op}"), packed.address))
        return packed

    def probe(self, op: str, **fields: Any) -> None:
        """Has the library check a call that is empty, for an operator without a query."""
        packed = Packed(f"lockstep_{op}_args", fields)
        if status := self.library.function(f"lockstep_{op}")(packed.address, 0):
            self.library.fail(status)

    @functools.cached_property
    def workspace(self) -> dict[str, Later]:
        """The fields that take the workspace."""
        return {"workspace": Later(), "workspace_bytes": Later()}

    def launch(self, op: str, **fields: Any) -> None:
        """Ends the plan with the operator's own call."""
        packed = self._add_launch(op, fields)
        self.validator = self.library.function(f"lockstep_validate_{op}_indices")
        self.kernel = op
        if query := self.library.function(f"lockstep_query_{op}"):
            answer = self.library.ask(query, header.lockstep_plan, packed.address)
            self.kernel = answer.kernel.decode()
            if size := answer.workspace_bytes:
                address, length = self.workspace.values()
                packed.words[length.word] = size
                self.patches.append((packed.words, address.word, WORKSPACE, self.workspace_bytes))
                self.workspace_bytes += size
        if self.workspace_bytes:
            # Freed on return. Allocators hand memory on in the order of their current stream.
            self.allocate_workspace = self._maker("empty", (self.workspace_bytes,), "uint8")
        self._like = None
