"""Flags for the device compiler that only some kernels want."""

visibility("//...")

# By default LLVM puts an MFMA's accumulators in VGPRs. With 256 a lane it then shuttles values
# between the two register files in the main loop, and spills. For gfx942 and gfx950.
ACCUMULATORS_IN_AGPRS = ["-mllvm", "-amdgpu-mfma-vgpr-form=0"]

# LLVM would pair f32 instructions that a schedule has placed apart. On gfx942 and gfx950 the packed
# ones cannot even run under an MFMA.
NO_PAIRING = ["-fno-slp-vectorize"]

# Vectors of floats too then take an instruction for each, which can run under another wave's MFMA.
NO_PACKED_F32 = ["-Xclang", "-target-feature", "-Xclang", "-packed-fp32-ops"]

# LLVM would fold the widening of an f16 into an FMA. Reproducible mode keeps to the plain FMA.
NO_MIXED_FMA = ["-Xclang", "-target-feature", "-Xclang", "-fma-mix-insts"]

# On gfx1250, for schedules that were tuned without dual-issue instructions.
NO_DUAL_ISSUE = ["-mllvm", "-amdgpu-enable-vopd=0"]

# LLVM would restructure branches that the whole wave takes together, as if lanes could part, and
# then copy the registers that a rare branch changes on the usual path too.
PLAIN_UNIFORM_BRANCHES = ["-mllvm", "-structurizecfg-skip-uniform-regions"]

# Before its branches on constants are folded, an unrolled loop has more blocks than LLVM will inline
# further functions into.
INLINE_WITHOUT_LIMIT = ["-mllvm", "-amdgpu-inline-max-bb=0"]

# That is clang's default today. Reproducible mode depends on it.
KEEP_DENORMALS = ["-fno-gpu-flush-denormals-to-zero"]

# On gfx950 a packed FMA must not take its low half from a high one. See docs/internals/errata.md.
BROADCAST_LOW_HALVES_ONLY = ["-DLOCKSTEP_BROADCAST_LOW_HALVES_ONLY"]

# A wave starts with its kernel's first two arguments in scalar registers, unless they are structs.
PRELOAD_TWO_ARGUMENTS = ["-mllvm", "-amdgpu-kernarg-preload-count=2"]
