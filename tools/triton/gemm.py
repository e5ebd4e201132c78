"""C[m, n] = A[m, k] * B[n, k] transposed, and the configurations to try."""

from typing import NamedTuple

import triton
import triton.language as tl

from tools.triton.variant import ALIGNED_INT, INT, Variant, pointer

XCDS = tl.constexpr(8)
SCALE_BLOCK = tl.constexpr(128)
MX_BLOCK = tl.constexpr(32)


@triton.jit
def _tile_of(rows: tl.tensor, columns: tl.tensor, group_m: tl.constexpr) -> tl.tuple:
    """Consecutive workgroups land on different XCDs; this gives each XCD a compact patch."""
    tiles = rows * columns
    xcd = tl.program_id(0) % XCDS
    tile = xcd * (tiles // XCDS) + min(xcd, tiles % XCDS) + tl.program_id(0) // XCDS
    first_row = tile // (group_m * columns) * group_m
    height = min(rows - first_row, group_m)
    in_group = tile % (group_m * columns)
    return first_row + in_group % height, in_group // height


@triton.jit
def gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    a_scale: tl.tensor | None,
    b_scale: tl.tensor | None,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    block_m: tl.constexpr,
    block_n: tl.constexpr,
    block_k: tl.constexpr,
    group_m: tl.constexpr,
    even_k: tl.constexpr,
    b_by_k: tl.constexpr,
    descriptors: tl.constexpr,
    scaling: tl.constexpr,  # "none", "rows", "blocks", or an MX format.
) -> None:
    tile_m, tile_n = _tile_of(tl.cdiv(m, block_m), tl.cdiv(n, block_n), group_m)
    tl.assume(tile_m >= 0)
    tl.assume(tile_n >= 0)
    tl.assume(n > 0)
    tl.assume(k > 0)
    rows = tile_m * block_m + tl.arange(0, block_m)
    columns = tile_n * block_n + tl.arange(0, block_n)
    sum_type: tl.constexpr = tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32
    total = tl.zeros((block_m, block_n), sum_type)

    # Two 4-bit values are one element of storage.
    packing: tl.constexpr = 2 if scaling == "e2m1" else 1
    span: tl.constexpr = block_k // packing
    width = k // packing
    steps = tl.cdiv(k, block_k)
    # Rows past the edge wrap round, so that only the store needs their mask.
    depths = tl.arange(0, span)
    if descriptors:
        tl.static_assert(not b_by_k)
        a_tiles = tl.make_tensor_descriptor(a, [m, width], [width, 1], [block_m, span])
        b_tiles = tl.make_tensor_descriptor(b, [n, width], [width, 1], [block_n, span])
    a_at = a + (rows % m)[:, None] * width + depths[None, :]
    if b_by_k:
        b_at = b + depths[:, None] * n + (columns % n)[None, :]
    else:
        b_at = b + (columns % n)[None, :] * width + depths[:, None]

    for step in range(steps):
        if descriptors:
            a_tile = a_tiles.load([tile_m * block_m, step * span])
            b_tile = b_tiles.load([tile_n * block_n, step * span]).T
        elif even_k:
            a_tile = tl.load(a_at)
            b_tile = tl.load(b_at)
        else:
            inside = depths < width - step * span
            a_tile = tl.load(a_at, mask=inside[None, :], other=0)
            b_tile = tl.load(b_at, mask=inside[:, None], other=0)
        if scaling == "none" or scaling == "rows":
            total = tl.dot(a_tile, b_tile, total, out_dtype=sum_type)
        elif scaling == "blocks":
            tl.static_assert(block_k == SCALE_BLOCK)
            of_rows = tl.load(a_scale + rows % m * steps + step)
            of_columns = tl.load(b_scale + columns % n // SCALE_BLOCK * steps + step)
            total += tl.dot(a_tile, b_tile) * (of_rows[:, None] * of_columns[None, :])
        else:
            blocks = step * (block_k // MX_BLOCK) + tl.arange(0, block_k // MX_BLOCK)
            pitch = steps * (block_k // MX_BLOCK)
            of_rows = tl.load(a_scale + (rows % m)[:, None] * pitch + blocks[None, :])
            of_columns = tl.load(b_scale + (columns % n)[:, None] * pitch + blocks[None, :])
            total = tl.dot_scaled(a_tile, of_rows, scaling, b_tile, of_columns, scaling, total)
        a_at += span
        b_at += span * n if b_by_k else span

    if scaling == "rows":
        of_rows = tl.load(a_scale + rows % m)
        of_columns = tl.load(b_scale + columns % n)
        total = total.to(tl.float32) * of_rows[:, None] * of_columns[None, :]
    tl.store(
        c + rows[:, None] * n + columns[None, :],
        total.to(c.dtype.element_ty),
        mask=(rows < m)[:, None] & (columns < n)[None, :],
    )


class Config(NamedTuple):
    block_m: int
    block_n: int
    row_bytes: int  # Of one step along k.
    warps: int
    stages: int = 2
    descriptors: bool = False  # Tiles come by tensor DMA.
    instruction_rows: int = 16


class Types(NamedTuple):
    name: str  # As `lockstep bench` prints it.
    operand: str
    operand_bits: int
    output: str
    scaling: str = "none"


BF16 = Types("bf16", "bf16", 16, "bf16")
F16 = Types("f16", "fp16", 16, "fp16")
INT8 = Types("int8", "i8", 8, "i32")
SCALED_INT8 = Types("scaled i8", "i8", 8, "bf16", "rows")
MXFP4 = Types("mxfp4", "u8", 4, "bf16", "e2m1")
MX_FORMATS = ("e2m1", "e4m3")


def _fp8(arch: str, name: str, scaling: str) -> Types:
    return Types(name, "fp8e4b8" if arch == "gfx942" else "fp8e4nv", 8, "bf16", scaling)


def _block_scaled_fp8(arch: str) -> Types:
    return _fp8(arch, "block-scaled fp8", "blocks")


# A square tile, which is also that of the quick set, then a tall one and a flat one. The bench
# tries at most two of them on a problem.
CONFIGS = {
    "gfx942": [Config(128, 128, 128, 4), Config(256, 256, 128, 8), Config(16, 64, 512, 4)],
    "gfx950": [Config(128, 128, 128, 4), Config(256, 256, 128, 8), Config(16, 64, 512, 4, 3)],
    "gfx1250": [
        Config(128, 128, 256, 4, 2, descriptors=True),
        Config(256, 256, 256, 4, 2, descriptors=True),
        Config(16, 64, 512, 4, 4, descriptors=True),
    ],
}

# With one scale block a step, and registers for a second set of sums.
BLOCK_SCALED_CONFIGS = [Config(128, 128, 128, 4), Config(16, 64, 128, 4, 3)]
MXFP4_CONFIGS = [Config(128, 128, 128, 4), Config(16, 64, 256, 4)]


def _load_kernel() -> triton.JITFunction:
    return gemm


class Access(NamedTuple):
    """What is known about the operands. The default is the fastest."""

    even_k: bool = True
    aligned: bool = True
    buffers: bool = True
    b_by_k: bool = False  # B is stored as [k, n].

    def suffix(self) -> str:
        marks = {
            "_tail": not self.even_k,
            "_unaligned": not self.aligned,
            "_global": not self.buffers,
            "_kn": self.b_by_k,
        }
        return "".join(mark for mark, applies in marks.items() if applies)


def _variant(arch: str, types: Types, config: Config, access: Access) -> Variant:
    block_k = config.row_bytes * 8 // types.operand_bits
    scales = ["a_scale", "b_scale"]
    extent = ALIGNED_INT if access.aligned else INT
    # With kpack 2, these give wrong answers on the simulator.
    is_large_and_narrow = types.operand_bits == 8 and config.block_m == config.block_n == 256
    return Variant(
        op="gemm",
        name=(
            f"gemm_{types.name.replace(' ', '_').replace('-', '_')}"
            f"_{config.block_m}x{config.block_n}x{block_k}_w{config.warps}"
            f"_s{config.stages}{'_dma' if config.descriptors else ''}{access.suffix()}"
        ),
        arch=arch,
        load_kernel=_load_kernel,
        arguments={
            "a": pointer(types.operand, buffer=access.buffers),
            "b": pointer(types.operand, buffer=access.buffers),
            "c": pointer(types.output, buffer=access.buffers),
            **dict.fromkeys(scales, pointer("u8" if types.scaling in MX_FORMATS else "fp32")),
            "m": INT,
            "n": extent,
            "k": extent,
        },
        constants={
            **dict.fromkeys(scales if types.scaling == "none" else []),
            "type": types.name,
            "block_m": config.block_m,
            "block_n": config.block_n,
            "block_k": block_k,
            "group_m": 4,
            "even_k": access.even_k,
            "b_by_k": access.b_by_k,
            "descriptors": config.descriptors,
            "scaling": types.scaling,
        },
        options={
            "num_warps": config.warps,
            "num_stages": config.stages,
            "matrix_instr_nonkdim": config.instruction_rows,
            "kpack": 2 if arch == "gfx942" and not is_large_and_narrow else 1,
        },
    )


def _witnesses(arch: str) -> list[Variant]:
    """Matrix instructions that Lockstep's kernels use and AITER's picks do not."""
    fp8 = _fp8(arch, "scaled fp8", "rows")
    if arch == "gfx1250":
        return [_variant(arch, fp8, Config(32, 32, 64, 4), Access())]
    types = [F16] if arch == "gfx942" else [F16, fp8, _fp8(arch, "mxfp8", "e4m3"), MXFP4]
    square = Config(64, 64, 128, 4, instruction_rows=32)
    return [_variant(arch, each, square, Access()) for each in types]


def quick_set(arch: str) -> list[Variant]:
    """Each takes another way to memory, so that few kernels meet many instructions."""
    small = Config(16, 32, 64, 2)
    deep = Config(64, 64, 128, 4, instruction_rows=16 if arch == "gfx1250" else 32)
    unaligned = Access(even_k=False, aligned=False, buffers=False)
    return [
        _variant(arch, BF16, CONFIGS[arch][0], Access(even_k=False)),
        _variant(arch, F16, small, unaligned),
        _variant(arch, INT8, small, unaligned),
        _variant(arch, INT8, deep, Access(buffers=False, b_by_k=True)),
        _variant(arch, _block_scaled_fp8(arch), Config(64, 64, 128, 4), Access()),
        *_witnesses(arch),
    ]


def sweep(arch: str) -> list[Variant]:
    def loaded_best(choices: list[Config]) -> list[Config]:
        return [config._replace(descriptors=arch == "gfx1250") for config in choices]

    configs = {
        BF16: CONFIGS[arch],
        SCALED_INT8: CONFIGS[arch],
        _fp8(arch, "scaled fp8", "rows"): CONFIGS[arch],
        _block_scaled_fp8(arch): loaded_best(BLOCK_SCALED_CONFIGS),
        MXFP4: loaded_best(MXFP4_CONFIGS),
    }
    return [
        _variant(arch, types, config, Access())
        for types, choices in configs.items()
        for config in choices
    ]
