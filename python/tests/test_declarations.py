"""What the package reads in lockstep_c.h, against what a compiler reads."""

import ctypes
import gc
import os
import re
import subprocess
from pathlib import Path

import lockstep
import pytest
from lockstep._abi import header
from lockstep._declarations import Prototype, parse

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


def test_a_struct_keeps_those_that_it_points_to():
    args = header.lockstep_prefill_args(rope=header.lockstep_rope(theta=5), window_left=0)
    gc.collect()
    others = [header.lockstep_rope(theta=6) for _ in range(100)]
    assert (args.rope[0].theta.value, others[0].theta.value) == (5, 6)
    assert (args.window_left.is_set, args.requests.is_set) == (1, 0)


@pytest.mark.parametrize("field", ["total_q", "window_left"])
def test_integers_do_not_wrap(field):
    with pytest.raises(ValueError, match=f"{field} = {2**64 + 1} does not fit"):
        header.lockstep_prefill_args(**{field: 2**64 + 1})
