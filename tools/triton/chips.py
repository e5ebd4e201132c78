"""What compilers and launchers ask about a chip. The figures are those of tools/sim/device.cc."""

from typing import NamedTuple


class Chip(NamedTuple):
    product: str
    wave_size: int
    compute_units: int
    lds_bytes: int
    cdna_version: int
    fp8: str  # Its own e4m3 format.


CHIPS = {
    "gfx942": Chip("MI300X", 64, 304, 64 << 10, 3, "e4m3fnuz"),
    "gfx950": Chip("MI355X", 64, 256, 160 << 10, 4, "e4m3"),
    "gfx1250": Chip("MI455X", 32, 256, 320 << 10, 5, "e4m3"),
}
