"""Small kernels that lead the compiler to instructions which the large ones lack.

The compiler picks the instructions, and Python's integers give the expected results. Each probe
turns a row of x and a row of y into several rows of 32-bit words.
"""

import functools
import math
import random
import struct
from collections.abc import Callable

import triton
import triton.language as tl
from triton.language import core

from tools.triton.chips import CHIPS
from tools.triton.variant import Variant, pointer

WIDTH = tl.constexpr(128)
WORD = 1 << 32


def _signed(value: int, bits: int = 32) -> int:
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half


@triton.jit
def _store_rows(at: tl.tensor, rows: tl.tuple) -> None:
    for row in tl.static_range(len(rows)):
        tl.store(at + row * WIDTH, rows[row].to(tl.uint32))


@triton.jit
def _arithmetic(x: tl.tensor, y: tl.tensor) -> tl.tuple:
    sx, sy = x.to(tl.int32), y.to(tl.int32)
    x24, y24 = x & 0xFFFFFF, y & 0xFFFFFF
    pair = x.to(tl.uint64) << 32 | y
    return (
        tl.minimum(x, y),
        tl.maximum(x, y),
        tl.minimum(sx, sy),
        tl.maximum(sx, sy),
        sx >> (sy & 31),
        ~x,
        (x >> 5) & 0x7FF,
        x >> 7 | y << 25,
        x24 * y24,
        (x >> 8) * (y >> 8) + x,
        (sx >> 8) * (sy >> 8),
        (sx >> 9) * (sy >> 9) + sy,
        (x * 1234) ^ y,
        pair >> (x & 63),
        (x.to(tl.uint64) * y + pair) >> 32,
        (pair * (pair >> 3)) >> 32,
        tl.where(x < y, x - y, 7),
        tl.where(x > 5000, x, y),
        tl.where(x < 5000, x, y),
        tl.where(sx > -9, x, y),
        tl.where(sx < 77, x, y),
        tl.where(x == 5000, x, y),
        tl.where((x < 9) | (sy < -3), x, 3),
        tl.where(~((x < 9000) | (sy < sx)), y, 3),
        tl.where((x < 900) ^ (sy < 5), x, 3),
        (x & 0xFFF) * 37 + y,
        (pair * (y.to(tl.uint64) << 33 | x)) >> 29,
        (pair - 77777) >> 17,
        (sx >= sy).to(tl.uint32) << (x & 7),
        (x >= y).to(tl.uint32) << (y & 7),
        (sx ^ sy) * -321,
        ((x | y) * 777) ^ x,
        tl.where(x < 32, y, x - 32),
        tl.where(y == 0x8000, x, 5),
    )


def _arithmetic_model(x: int, y: int) -> list[int]:
    sx, sy = _signed(x), _signed(y)
    pair = x * WORD + y
    return [
        min(x, y),
        max(x, y),
        min(sx, sy),
        max(sx, sy),
        sx // 2 ** (y % 32),
        -1 - x,
        x // 2**5 % 2**11,
        x // 2**7 + y * 2**25,
        (x % 2**24) * (y % 2**24),
        (x // 2**8) * (y // 2**8) + x,
        (sx // 2**8) * (sy // 2**8),
        (sx // 2**9) * (sy // 2**9) + sy,
        (x * 1234) ^ y,
        pair // 2 ** (x % 64),
        (x * y + pair) // WORD,
        pair * (pair // 8) // WORD,
        x - y if x < y else 7,
        x if x > 5000 else y,
        x if x < 5000 else y,
        x if sx > -9 else y,
        x if sx < 77 else y,
        x if x == 5000 else y,
        x if x < 9 or sy < -3 else 3,
        3 if x < 9000 or sy < sx else y,
        x if (x < 900) != (sy < 5) else 3,
        x % 2**12 * 37 + y,
        pair * (y * 2**33 + x) // 2**29,
        (pair - 77777) // 2**17,
        (sx >= sy) * 2 ** (x % 8),
        (x >= y) * 2 ** (y % 8),
        (x ^ y) * -321,
        ((x | y) * 777) ^ x,
        y if x < 32 else x - 32,
        x if y == 0x8000 else 5,
    ]


@triton.jit
def vector_arithmetic(inputs: tl.tensor, outputs: tl.tensor) -> None:
    i = tl.arange(0, WIDTH)
    _store_rows(outputs + i, _arithmetic(tl.load(inputs + i), tl.load(inputs + WIDTH + i)))


@triton.jit
def scalar_arithmetic(inputs: tl.tensor, outputs: tl.tensor) -> None:
    i = tl.program_id(0)
    _store_rows(outputs + i, _arithmetic(tl.load(inputs + i), tl.load(inputs + WIDTH + i)))


@triton.jit
def _steps(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    total = y
    pair = x.to(tl.uint64) << 32 | y
    while pair > (y.to(tl.uint64) << 20):
        pair //= 7
        total += pair.to(tl.uint32)
    if pair * 3 < x.to(tl.uint64) * y:
        total //= x | 1
    if x < y:
        while x > 5000:
            x = x // 3
            total += x
    elif y.to(tl.int32) > 40:
        while y >= x % 64 + 1:
            y = y // 5
            total ^= y
    return total


def _steps_model(x: int, y: int) -> list[int]:
    total = y
    pair = x * WORD + y
    while pair > y * 2**20:
        pair //= 7
        total = (total + pair) % WORD
    if pair * 3 < x * y:
        total //= x | 1
    if x < y:
        while x > 5000:
            x //= 3
            total += x
    elif _signed(y) > 40:
        while y > x % 64:
            y //= 5
            total ^= y
    return [total]


@triton.jit
def divergent_branches(inputs: tl.tensor, outputs: tl.tensor) -> None:
    i = tl.arange(0, WIDTH)
    x, y = tl.load(inputs + i), tl.load(inputs + WIDTH + i)
    tl.store(outputs + i, tl.map_elementwise(_steps, x, y))


@triton.jit
def uniform_branches(inputs: tl.tensor, outputs: tl.tensor) -> None:
    i = tl.program_id(0)
    tl.store(outputs + i, _steps(tl.load(inputs + i), tl.load(inputs + WIDTH + i)))


@triton.jit
def _unknown_zero(inputs: tl.tensor) -> tl.tensor:
    """The first x is 0. Times a lane's index, it rules out buffer instructions."""
    return tl.load(inputs).to(tl.int32).to(tl.int64) * 16


@core.extern
def _lane(_semantic: object = None) -> tl.tensor:
    return core.extern_elementwise(
        "", "", [], {(): ("__ockl_lane_u32", tl.uint32)}, is_pure=True, _semantic=_semantic
    )


@triton.jit
def lanes_and_halves(inputs: tl.tensor, outputs: tl.tensor) -> None:
    i = tl.arange(0, WIDTH)
    x, y = tl.load(inputs + i), tl.load(inputs + WIDTH + i)
    tl.store(outputs + i, x + _lane())
    halves = (outputs + WIDTH).to(tl.pointer_type(tl.uint16)) + _unknown_zero(inputs) * i
    tl.store(halves + 2 * i, ((x + y) >> 16).to(tl.uint16))
    tl.debug_barrier()  # Keeps the two stores from merging.
    tl.store(halves + 2 * i + 1, y.to(tl.uint16))
    tl.store(outputs + 2 * WIDTH + i, x)
    tl.debug_barrier()
    keeps_x = (x < y) | (y < 5000) | (x == 1)
    tl.store(outputs + _unknown_zero(inputs) + 2 * WIDTH + i, y, mask=~keeps_x)


def _lanes_and_halves_model(wave_size: int, i: int, x: int, y: int) -> list[int]:
    halves = (x + y) % WORD // 2**16 + y * 2**16
    return [x + i % wave_size, halves, x if x < y or y < 5000 or x == 1 else y]


@triton.jit
def wide_words(inputs: tl.tensor, outputs: tl.tensor) -> None:
    """Loads of 8, 16 and 32 bytes. Reversing the 64-bit words takes them through LDS."""
    i = tl.arange(0, WIDTH)
    hidden = _unknown_zero(inputs) * i
    pairs = inputs.to(tl.pointer_type(tl.uint64)) + i
    moved = tl.gather(tl.load(pairs + hidden), WIDTH - 1 - i, 0)
    plain = tl.load(pairs)
    four = tl.arange(0, 4)[None, :]
    quads = tl.load(inputs + (hidden + i // 2 * 4)[:, None] + four)
    uniform = tl.zeros((WIDTH,), tl.uint32)
    for j in tl.static_range(8):
        uniform = uniform * 3 + tl.load(inputs + WIDTH + j)
    weighted = tl.sum(quads * (2 * four + 1).to(tl.uint32), 1)
    _store_rows(outputs + i, (moved, moved >> 32, plain ^ (plain >> 32) * 3, weighted, uniform))


def _wide_words_model(i: int, _x: int, _y: int) -> list[int]:
    xs, ys = _inputs()
    words = xs + ys
    mirror = 2 * (len(xs) - 1 - i)
    return [
        words[mirror],
        words[mirror + 1],
        words[2 * i] ^ words[2 * i + 1] * 3,
        sum(words[i // 2 * 4 + j] * (2 * j + 1) for j in range(4)),
        sum(ys[j] * 3 ** (7 - j) for j in range(8)),
    ]


@core.extern
def _native(name: tl.constexpr, x: tl.tensor, _semantic: object = None) -> tl.tensor:
    symbol = f"__ocml_native_{name.value}_f32"
    return core.extern_elementwise(
        "", "", [x], {(tl.float32,): (symbol, tl.float32)}, is_pure=True, _semantic=_semantic
    )


@triton.jit
def floats(inputs: tl.tensor, outputs: tl.tensor) -> None:
    """Each result is exact, or is rounded far more coarsely than its instruction errs."""
    i = tl.arange(0, WIDTH)
    x, y = tl.load(inputs + i), tl.load(inputs + WIDTH + i)
    a, b = (x % 61).to(tl.float32) - 30, (y % 59).to(tl.float32) - 29
    low, high = (x & 0x3FFF).to(tl.uint16), (y & 0x3FFF).to(tl.uint16)
    half, other = low.to(tl.float16, bitcast=True), high.to(tl.float16, bitcast=True)
    long = (x % 8191 + 1).to(tl.float32)
    wide = tl.fma(a.to(tl.float64), x.to(tl.float64), b.to(tl.float64)) * 0.25
    rows = (
        (_native("sin", a / 8) * 256 + 512.5).to(tl.int32),
        (_native("cos", b / 8) * 256 + 512.5).to(tl.int32),
        (tl.rsqrt(a + 31) * 256 + 0.5).to(tl.int32),
        half.to(tl.float32).to(tl.uint32, bitcast=True),
        tl.fma(other.to(tl.float32), 4.0, a * 0).to(tl.uint32, bitcast=True),
        long.to(tl.float16, fp_downcast_rounding="rtz").to(tl.uint16, bitcast=True),
        wide.to(tl.float32).to(tl.uint32, bitcast=True),
        tl.where(a <= b, x, y),
        tl.where(a + 1 != b, x, y),
        tl.where(a + 2 >= b, x, y),
        tl.where(a + 3 > b, 1, y),
        (a * 37 + 1000).to(tl.int32),
        tl.zeros_like(x) + tl.sum(a, 0).to(tl.int32),
    )
    _store_rows(outputs + i, rows)


def _bits(layout: str, value: float) -> int:
    return int.from_bytes(struct.pack("<" + layout, value), "little")


def _floats_model(_i: int, x: int, y: int) -> list[int]:
    a, b = x % 61 - 30, y % 59 - 29
    half, other = struct.unpack("<2e", struct.pack("<2H", x & 0x3FFF, y & 0x3FFF))
    long = x % 8191 + 1
    cut = max(long.bit_length() - 11, 0)
    return [
        int(math.sin(a / 8) * 256 + 512.5),
        int(math.cos(b / 8) * 256 + 512.5),
        int(256 / math.sqrt(a + 31) + 0.5),
        _bits("f", half),
        _bits("f", other * 4),
        _bits("e", long >> cut << cut),
        _bits("f", (a * x + b) / 4),
        x if a <= b else y,
        x if a + 1 != b else y,
        x if a + 2 >= b else y,
        1 if a + 3 > b else y,
        a * 37 + 1000,
        sum(each % 61 - 30 for each in _inputs()[0]),
    ]


@triton.jit
def f32_product(inputs: tl.tensor, outputs: tl.tensor) -> None:
    """The inputs as a 16 x 16 matrix of small integers, times another made from it."""
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    words = tl.load(inputs + at)
    a, b = (words % 61).to(tl.float32), (words % 59).to(tl.float32)
    tl.store(outputs + at, tl.dot(a, b, input_precision="ieee").to(tl.uint32))


def _f32_product_model(i: int, _x: int, _y: int) -> list[int]:
    xs, ys = _inputs()
    words = xs + ys
    return [
        sum(words[at // 16 * 16 + k] % 61 * (words[k * 16 + at % 16] % 59) for k in range(16))
        for at in (i, len(xs) + i)
    ]


@triton.jit
def narrow_words(inputs: tl.tensor, outputs: tl.tensor) -> None:
    """Bytes and halves through memory."""
    i = tl.arange(0, WIDTH)
    halves = outputs.to(tl.pointer_type(tl.uint16))
    singles = (outputs + WIDTH).to(tl.pointer_type(tl.uint8))
    for j in tl.static_range(4):
        word = tl.load(inputs.to(tl.pointer_type(tl.uint16)) + 2 * i + j % 2)
        tl.store(halves + 2 * i + 1 - j % 2, word)
        tl.store(singles + 4 * i + j, (word + j).to(tl.uint8))
        tl.debug_barrier()  # Keeps the accesses from merging.


def _narrow_words_model(_i: int, x: int, _y: int) -> list[int]:
    return [x >> 16 | x << 16, sum((((x >> j % 2 * 16) + j) % 256) << 8 * j for j in range(4))]


@triton.jit
def widened_fnuz(inputs: tl.tensor, outputs: tl.tensor) -> None:
    i = tl.arange(0, WIDTH)
    four = tl.arange(0, 4)[None, :]
    codes = tl.load(inputs.to(tl.pointer_type(tl.uint8)) + 4 * i[:, None] + four) & 0x7F
    values = (codes.to(tl.float8e4b8, bitcast=True).to(tl.float32) * 1024).to(tl.uint32)
    tl.store(outputs + i, tl.sum(values * (2 * four + 1).to(tl.uint32), 1))


def _widened_fnuz_model(_i: int, x: int, _y: int) -> list[int]:
    def times_1024(code: int) -> int:
        exponent, fraction = code >> 3 & 15, code & 7
        return (fraction + 8) << (exponent - 1) if exponent else fraction

    return [sum(times_1024(x >> 8 * j) * (2 * j + 1) for j in range(4))]


def _inputs() -> tuple[list[int], list[int]]:
    """Every pair of some edge values, then random words."""
    edges = [0, 1, 4999, 5000, 5001, 0x8000, 1 << 23, WORD // 2 - 1, WORD // 2, WORD - 1]
    pairs = [(x, y) for x in edges for y in edges]
    words = random.Random(1)
    while len(pairs) < WIDTH.value:
        pairs.append((words.getrandbits(32), words.getrandbits(32)))
    return [x for x, _ in pairs], [y for _, y in pairs]


def _load_kernel(name: str) -> triton.JITFunction:
    return globals()[name]


def _variant(arch: str, name: str, model: Callable[[int, int, int], list[int]]) -> Variant:
    xs, ys = _inputs()
    columns = [model(i, x, y) for i, (x, y) in enumerate(zip(xs, ys, strict=True))]
    is_uniform = name in ("scalar_arithmetic", "uniform_branches")
    buffer = name == "narrow_words"
    return Variant(
        op="probe",
        name=f"probe_{name}",
        arch=arch,
        load_kernel=functools.partial(_load_kernel, name),
        arguments=dict.fromkeys(["inputs", "outputs"], pointer("u32", buffer=buffer)),
        constants={"workgroups": len(xs) if is_uniform else 1},
        options={"num_warps": 1 if is_uniform else len(xs) // CHIPS[arch].wave_size},
        inputs=([_signed(x) for x in xs], [_signed(y) for y in ys]),
        expected=tuple([_signed(word) for word in row] for row in zip(*columns, strict=True)),
    )


def quick_set(arch: str) -> list[Variant]:
    return [
        _variant(arch, "vector_arithmetic", lambda _, x, y: _arithmetic_model(x, y)),
        _variant(arch, "scalar_arithmetic", lambda _, x, y: _arithmetic_model(x, y)),
        _variant(arch, "divergent_branches", lambda _, x, y: _steps_model(x, y)),
        _variant(arch, "uniform_branches", lambda _, x, y: _steps_model(x, y)),
        _variant(arch, "wide_words", _wide_words_model),
        _variant(arch, "floats", _floats_model),
        _variant(arch, "f32_product", _f32_product_model),
        _variant(arch, "narrow_words", _narrow_words_model),
        # For the other chips Triton widens fp8 with instructions that Lockstep does not use.
        *([_variant(arch, "widened_fnuz", _widened_fnuz_model)] if arch == "gfx942" else []),
        _variant(
            arch,
            "lanes_and_halves",
            functools.partial(_lanes_and_halves_model, CHIPS[arch].wave_size),
        ),
    ]


def sweep(_arch: str) -> list[Variant]:
    return []
