"""The part of lockstep_c.h that this package calls."""

import ctypes
import functools
import operator
from pathlib import Path
from typing import Any, Literal

Numerics = Literal["fast", "reproducible", "batch_invariant"]

_NUMERICS = {"fast": 0, "reproducible": 1, "batch_invariant": 2}
_TYPES = {
    "float16": 1,
    "bfloat16": 2,
    "float32": 3,
    "int8": 4,
    "int32": 5,
    "float8_e4m3fn": 6,
    "float8_e4m3fnuz": 7,
    "float4_e2m1fn_x2": 8,
}
_ERRORS = {1: ValueError, 2: NotImplementedError, 4: MemoryError}
BASE_E, BASE_2 = 0, 1
PER_TENSOR, PER_ROW, BLOCK_128, MX = 1, 2, 3, 4


def numerics_code(name: str) -> int:
    if name not in _NUMERICS:
        raise ValueError(f"numerics = {name!r} is none of {', '.join(_NUMERICS)}")
    return _NUMERICS[name]


def type_code(name: str, dtype: str) -> int:
    if dtype not in _TYPES:
        raise NotImplementedError(f"{name} is {dtype}, which no kernel takes")
    return _TYPES[dtype]


class OptionalInt(ctypes.Structure):
    _fields_ = (("value", ctypes.c_int64), ("is_set", ctypes.c_int64))


class OptionalReal(ctypes.Structure):
    _fields_ = (("value", ctypes.c_double), ("is_set", ctypes.c_int64))


class Struct(ctypes.Structure):
    """Tags its own size, and takes None for any default. It keeps the structs that it points to."""

    def __init__(self, **values: Any) -> None:
        types = _field_types(type(self))
        if "struct_size" in types:
            self.struct_size = ctypes.sizeof(self)
        self._parts = values
        for name, value in values.items():
            kind = types[name]
            if value is None:
                continue
            # ctypes would wrap it around.
            if kind in (ctypes.c_int64, OptionalInt) and abs(operator.index(value)) >= 2**63:
                raise ValueError(f"{name} = {value} does not fit 64 bits")
            if kind in (OptionalInt, OptionalReal):
                value = kind(value, 1)
            elif kind is ctypes.c_void_p and isinstance(value, Struct):
                value = ctypes.addressof(value)
            setattr(self, name, value)


@functools.cache
def _field_types(struct: type[Struct]) -> dict[str, Any]:
    return {field[0]: field[1] for field in struct._fields_}


def _struct(c_name: str, *groups: tuple[Any, str]) -> Any:
    """Each group is a type and the names of the consecutive fields that have it."""
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type(c_name, (Struct,), {"_fields_": fields})


_INT, _POINTER = ctypes.c_int64, ctypes.c_void_p
_SIZE = (ctypes.c_uint64, "struct_size")

Plan = _struct("lockstep_plan", _SIZE, (_INT, "workspace_bytes"), (ctypes.c_char * 128, "kernel"))
Device = _struct("lockstep_device", _SIZE, (_INT, "ordinal"), (ctypes.c_char * 32, "arch"))
GemmScale = _struct(
    "lockstep_gemm_scale", (_INT, "kind"), (_POINTER, "data"), (_INT, "order ld batch_stride")
)
GemmArgs = _struct(
    "lockstep_gemm_args",
    _SIZE,
    (_INT, "m n k input_type output_type"),
    (_POINTER, "a"),
    (_INT, "lda trans_a"),
    (_POINTER, "b"),
    (_INT, "ldb trans_b"),
    (_POINTER, "c"),
    (_INT, "ldc"),
    (GemmScale, "a_scale b_scale"),
    (_POINTER, "bias"),
    (_INT, "bias_type"),
    (_INT * 2, "a_tiles b_tiles"),
    (_INT * 3, "instruction"),
    (OptionalInt, "k_pack batch"),
    (_INT, "a_batch_stride b_batch_stride c_batch_stride bias_batch_stride"),
    (OptionalInt, "split_k"),
    (_POINTER, "workspace"),
    (_INT, "workspace_bytes numerics"),
)
Heads = _struct(
    "lockstep_input", (_POINTER, "data"), (_INT, "token_stride head_stride outer_stride")
)
KvSplit = _struct(
    "lockstep_kv_split", (_INT, "parts"), (_POINTER, "workspace"), (_INT, "workspace_bytes")
)
PageTable = _struct(
    "lockstep_page_table",
    _SIZE,
    (_INT, "page_size pages"),
    (_POINTER, "page_indices"),
    (_INT, "page_indices_size"),
    (_POINTER, "last_page_len"),
)
CustomMask = _struct(
    "lockstep_custom_mask", _SIZE, (_POINTER, "bits"), (_INT, "bytes"), (_POINTER, "indptr")
)
Rope = _struct(
    "lockstep_rope",
    _SIZE,
    (OptionalReal, "theta scale"),
    (_POINTER, "q_positions kv_position_offsets"),
)
PrefillArgs = _struct(
    "lockstep_prefill_args",
    _SIZE,
    (_INT, "q_heads kv_heads head_dim total_q total_kv"),
    (OptionalInt, "requests"),
    (_POINTER, "qo_indptr kv_indptr page_table"),
    (OptionalInt, "max_q_len max_kv_len"),
    (_INT, "q_type kv_type output_type"),
    (Heads, "q k v o lse"),
    (_INT, "lse_base"),
    (OptionalReal, "sm_scale q_scale k_scale v_scale"),
    (_INT, "causal"),
    (OptionalInt, "window_left"),
    (_POINTER, "custom_mask"),
    (ctypes.c_double, "logits_soft_cap"),
    (_INT, "alibi"),
    (_POINTER, "rope sinks"),
    (KvSplit, "split"),
    (_INT, "numerics"),
)
PackedSequences = _struct(
    "lockstep_packed_sequences",
    _SIZE,
    (_POINTER, "cu_seqlens_q cu_seqlens_kv"),
    (_INT, "total_q total_kv"),
)
MhaArgs = _struct(
    "lockstep_mha_args",
    _SIZE,
    (OptionalInt, "batch"),
    (_INT, "q_heads kv_heads qk_dim v_dim q_len kv_len"),
    (_POINTER, "packed"),
    (_INT, "input_type output_type"),
    (Heads, "q k v o lse"),
    (_INT, "lse_base"),
    (OptionalReal, "sm_scale"),
    (_INT, "causal"),
    (KvSplit, "split"),
    (_INT, "numerics"),
)
GdnBatch = _struct(
    "lockstep_gdn_batch",
    (_INT, "heads key_heads key_dim value_dim total_tokens"),
    (OptionalInt, "sequences"),
    (_POINTER, "cu_seqlens"),
    (OptionalInt, "max_length"),
)
GdnState = _struct(
    "lockstep_gdn_state",
    (_INT, "type layout"),
    (_POINTER, "input output"),
    (_INT, "slot_stride"),
    (_POINTER, "indices"),
    (_INT, "pool_slots"),
)
GdnArgs = _struct(
    "lockstep_gdn_args",
    _SIZE,
    (GdnBatch, "batch"),
    (Heads, "q k v g beta o"),
    (GdnState, "state"),
    (OptionalReal, "scale"),
    (_INT, "l2norm_qk"),
    (_POINTER, "workspace"),
    (_INT, "workspace_bytes value_slice numerics"),
)


class Library:
    """One of the package's shared libraries. Failures are raised as built-in exceptions."""

    def __init__(self, file: str) -> None:
        self.functions = ctypes.CDLL(str(Path(__file__).with_name(file)))
        self.functions.lockstep_last_error.restype = ctypes.c_char_p

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self.functions, function)(*arguments):
            message = self.functions.lockstep_last_error().decode(errors="replace")
            raise _ERRORS.get(status, RuntimeError)(message)

    def current_device(self) -> Any:
        device = Device()
        self._call("lockstep_query_device", ctypes.byref(device))
        return device

    def workspace_bytes(self, op: str, args: Struct) -> int:
        plan = Plan()
        self._call(f"lockstep_query_{op}", ctypes.byref(args), ctypes.byref(plan))
        return int(plan.workspace_bytes)

    def validate_indices(self, op: str, args: Struct) -> None:
        self._call(f"lockstep_validate_{op}_indices", ctypes.byref(args), None)

    def enqueue(self, op: str, args: Struct, stream: int) -> None:
        self._call(f"lockstep_{op}", ctypes.byref(args), ctypes.c_void_p(stream))
