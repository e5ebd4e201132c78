"""The chips, each of which has a package of its name. common/runtime/arch.h lists them for C++."""

visibility("//...")

CHIPS = ["gfx942", "gfx950", "gfx1250"]
