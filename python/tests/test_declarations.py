"""What the package reads in lockstep_c.h, against what a compiler reads."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import lockstep
import pytest
from lockstep._abi import header
from lockstep._declarations import Prototype, parse
from lockstep._packing import Packed

HEADER = Path(lockstep.__file__).with_name("lockstep_c.h")
# Erased<T> is T as ctypes has it: without const, and with void* for pointers to numbers.
PRELUDE = """
#include <cstddef>
#include <type_traits>
template <class T> struct Erase { using type = T; };
template <class T> using Erased = typename Erase<T>::type;
template <class T> struct Erase<T*> {
  using U = std::remove_const_t<T>;
  using type = std::conditional_t<std::is_class_v<U> || std::is_same_v<U, char>, U*, void*>;
};
template <class R, class... P> struct Erase<R(P...)> { using type = Erased<R>(Erased<P>...); };
"""
SPELLINGS = {
    ctypes.c_char: "char",
    ctypes.c_char_p: "char*",
    ctypes.c_void_p: "void*",
    ctypes.c_int32: "int32_t",
    ctypes.c_int64: "int64_t",
    ctypes.c_uint64: "uint64_t",
    ctypes.c_double: "double",
}


def spell(kind):
    if isinstance(kind, Prototype):
        return f"{spell(kind.result)}({', '.join(map(spell, kind.parameters))})"
    if issubclass(kind, ctypes.Array):
        return f"{spell(kind._type_)}[{kind._length_}]"
    if issubclass(kind, ctypes._Pointer):
        return f"{spell(kind._type_)}*"
    return kind.__name__ if issubclass(kind, ctypes.Structure) else SPELLINGS[kind]


def claims(name, declared):
    if isinstance(declared, int):
        yield f"{name} == {declared}"
    elif isinstance(declared, Prototype):
        yield f"std::is_same_v<Erased<decltype({name})>, {spell(declared)}>"
    else:
        yield f"std::is_same_v<{name}, {spell(declared)}>"
        yield f"sizeof({name}) == {ctypes.sizeof(declared)}"
        for field, kind in getattr(declared, "_fields_", ()):
            yield f"offsetof({name}, {field}) == {getattr(declared, field).offset}"
            yield f"std::is_same_v<Erased<decltype({name}::{field})>, {spell(kind)}>"


def compiler_errors(declarations):
    lines = [f"static_assert({x});" for each in declarations.items() for x in claims(*each)]
    command = [os.environ["CXX"], "-std=c++17", "-fsyntax-only", "-include", HEADER, "-xc++", "-"]
    source = PRELUDE + "\n".join(lines)
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert bool(result.returncode) == bool(result.stderr)
    return result.stderr


def test_the_compiler_agrees():
    assert compiler_errors(vars(header)) == ""


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("int64_t lda;", ""),
        ("double logits_soft_cap;", "int64_t logits_soft_cap;"),
        ("LOCKSTEP_MX = 4", "LOCKSTEP_MX = 5"),
        ("lockstep_gemm(const lockstep_gemm_args*", "lockstep_gemm(const lockstep_plan*"),
    ],
)
def test_the_compiler_would_notice_a_misreading(right, wrong):
    assert "static assertion" in compiler_errors(parse(HEADER.read_text().replace(right, wrong)))


def test_no_name_is_missed():
    code = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.DOTALL)
    names = set(re.findall(r"\blockstep_\w+", code, re.IGNORECASE))
    assert names - set(vars(header)) == {"LOCKSTEP_C_H", "LOCKSTEP_SET"}


@pytest.mark.parametrize(
    "code",
    [
        "typedef struct s { int64_t a, b; } s;",
        "typedef struct s { int64_t a : 3; } s;",
        "typedef struct s { long a; } s;",
        "typedef struct s { union { int64_t a; } b; } s;",
        "enum { A, B };",
        "int64_t global;",
    ],
)
def test_unknown_c_is_refused(code):
    with pytest.raises(ValueError, match=r"lockstep_c\.h: "):
        parse(code)


def test_packing_agrees_with_the_declarations():
    values = {"rope": {"theta": 5}, "window_left": 0, "q": {"head_stride": 7}, "causal": True}
    packed = Packed("lockstep_prefill_args", values)
    args = header.lockstep_prefill_args.from_address(packed.address)
    assert (args.struct_size, args.causal, args.q.head_stride) == (ctypes.sizeof(args), 1, 7)
    assert (args.rope[0].struct_size, args.rope[0].theta.value) == (ctypes.sizeof(args.rope[0]), 5)
    assert (args.window_left.is_set, args.requests.is_set, bool(args.page_table)) == (1, 0, False)


@pytest.mark.parametrize("field", ["total_q", "window_left"])
def test_integers_do_not_wrap(field):
    with pytest.raises(ValueError, match=f"{field} = {2**64 + 1} does not fit"):
        Packed("lockstep_prefill_args", {field: 2**64 + 1})


def test_the_package_sets_every_field_of_every_call():
    source = "".join(module.read_text() for module in HEADER.parent.glob("_*.py"))
    words = set(re.findall(r'"(\w+)"|(\w+)=', source))
    mentioned = {word for pair in words for word in pair}
    answers = (
        "lockstep_plan",
        "lockstep_device",
        "lockstep_optional_int",
        "lockstep_optional_real",
    )
    structs = [kind for name, kind in vars(header).items() if name not in answers]
    fields = {field for kind in structs for field, _ in getattr(kind, "_fields_", ())}
    # These get their names from others.
    derived = {"a_scale_type", "b_scale_type", "a_log_type", "dt_bias_type"}
    assert fields - mentioned == derived
